//! Which preamble the next borrower is expected to send.

use std::collections::VecDeque;
use std::sync::Arc;

use super::settings::{Home, Settings};

/// The longest cycle of borrowers that is foreseen.
const LONGEST_CYCLE: usize = 4;
/// In borrowers.
const LONGEST_PAUSE: usize = 256;

/// The settings that a borrower has sent before its first other statement. Tenants that do alike have the same.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Preamble {
    /// It has a `USE`.
    pub has_use: bool,
    /// `None` for the tenant's own.
    pub database: Option<Arc<str>>,
    pub sets: Arc<[Arc<[u8]>]>,
}

impl Preamble {
    pub fn settings(&self, home: &Home) -> Settings {
        let own = if self.has_use { home.database.clone().filter(|name| name.is_ascii()) } else { None };
        let database = self.database.clone().or(own).or(home.settings().database);
        Settings { database, sets: self.sets.clone() }
    }
}

#[derive(Default)]
pub struct Forecast {
    /// Newest first.
    history: VecDeque<Preamble>,
    /// For how many borrowers after a costly miss nothing is expected, and how many have come since.
    pause: usize,
    since_miss: usize,
}

impl Forecast {
    pub fn note(&mut self, preamble: Preamble) {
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

    /// Only ever one that two borrowers have sent.
    pub fn next(&self) -> Option<&Preamble> {
        let history = &self.history;
        if self.since_miss < self.pause {
            return None;
        }
        for length in (1..=LONGEST_CYCLE.min(history.len() / 2)).rev() {
            if (0..length).all(|at| history[at] == history[at + length]) {
                return Some(&history[length - 1]);
            }
        }
        let count = |preamble: &Preamble| history.iter().filter(|other| *other == preamble).count();
        history.iter().find(|preamble| count(preamble) >= 2 && 2 * count(preamble) > history.len())
    }
}
