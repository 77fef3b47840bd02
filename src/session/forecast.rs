//! Which preamble the next borrower is expected to send.

use std::collections::VecDeque;

use super::preamble::Preamble;

/// The longest cycle of borrowers that is foreseen.
const LONGEST_CYCLE: usize = 4;
/// In borrowers.
const LONGEST_PAUSE: usize = 256;

#[derive(Default)]
pub struct Forecast {
    /// Newest first.
    history: VecDeque<Preamble>,
    /// For how many borrowers after a costly miss nothing is expected, and how many have come since.
    pause: usize,
    since_miss: usize,
    /// The newest, which a miss does not clear, and how many in a row have differed from the one before.
    last: Option<Preamble>,
    changes: usize,
}

impl Forecast {
    pub fn note(&mut self, preamble: Preamble) {
        let has_changed = self.last.replace(preamble.clone()).is_some_and(|last| last != preamble);
        self.changes = if has_changed { self.changes.saturating_add(1) } else { 0 };
        self.history.truncate(2 * LONGEST_CYCLE - 1);
        self.history.push_front(preamble);
        self.since_miss = self.since_miss.saturating_add(1);
    }

    /// The server has refused what was expected, or a wrong expectation has cost a connection.
    pub fn note_costly_miss(&mut self) {
        self.pause =
            if self.since_miss > self.pause + LONGEST_PAUSE { 1 } else { LONGEST_PAUSE.min(2 * self.pause + 1) };
        self.since_miss = 0;
        self.history.clear();
    }

    /// Whether the next is likely to differ from the last.
    pub fn is_changing(&self) -> bool {
        self.changes >= 2
    }

    /// Only ever what two borrowers have sent.
    pub fn next(&self) -> Option<Preamble> {
        let history = &self.history;
        if self.since_miss < self.pause {
            return None;
        }
        for length in (1..=LONGEST_CYCLE.min(history.len() / 2)).rev() {
            if (0..length).all(|at| history[at] == history[at + length]) {
                return Some(history[length - 1].clone());
            }
        }
        let count = |preamble: &Preamble| history.iter().filter(|other| *other == preamble).count();
        let usual = history.iter().find(|preamble| self.is_most(count(preamble)));
        usual.cloned().or_else(|| history.iter().take(2).find_map(|preamble| self.usual_beginning(preamble)))
    }

    /// As much of this one as most have begun with. The rest may have a value that changes in each request.
    fn usual_beginning(&self, preamble: &Preamble) -> Option<Preamble> {
        for length in (0..=preamble.sets.len()).rev() {
            let sets = &preamble.sets[..length];
            let alike: Vec<_> = self.history.iter().filter(|other| other.sets.starts_with(sets)).collect();
            if !self.is_most(alike.len()) {
                continue;
            }
            let has_same_use = |other: &&Preamble| other.has_use && other.database == preamble.database;
            if alike.iter().all(has_same_use) {
                return Some(Preamble { sets: sets.into(), ..preamble.clone() });
            }
            return (length > 0).then(|| Preamble { sets: sets.into(), ..Preamble::default() });
        }
        None
    }

    fn is_most(&self, count: usize) -> bool {
        count >= 2 && 2 * count > self.history.len()
    }
}
