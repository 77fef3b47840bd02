//! The named locks that a session may hold. It never counts fewer than the server does.

use super::settings::Scope;
use crate::sql::LockFunction;

/// Further locks are only counted.
const MOST_NAMES: usize = 256;

/// Two that are equal name the same lock. Two that differ may do so too.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Name {
    pub literal: Vec<u8>,
    /// If the literal's meaning depends on the settings.
    pub scope: Option<Scope>,
}

#[derive(Clone, Debug)]
pub struct LockCall {
    pub function: LockFunction,
    pub name: Option<Name>,
    /// Where the row shows what it has returned.
    pub column: Option<usize>,
}

/// The server counts each time that a lock is taken, and so does this.
#[derive(Clone, Default)]
struct Count {
    named: Vec<Name>,
    unnamed: usize,
    /// A statement may have taken any number.
    is_in_doubt: bool,
}

#[derive(Default)]
pub struct Locks {
    present: Count,
    /// The calls of the running statement, and the count before it.
    calls: Vec<LockCall>,
    before: Count,
}

impl Locks {
    pub fn may_hold_any(&self) -> bool {
        self.present.is_in_doubt || self.present.unnamed > 0 || !self.present.named.is_empty()
    }

    /// Whether the running statement's row can tell more.
    pub fn awaits_row(&self) -> bool {
        !self.calls.is_empty()
    }

    /// Until a statement has succeeded, it may have taken each lock and released none.
    pub fn will_run(&mut self, calls: Vec<LockCall>) {
        self.calls = calls;
        if self.calls.is_empty() {
            return;
        }
        self.before = self.present.clone();
        for call in self.calls.iter().filter(|call| call.function == LockFunction::Get) {
            self.present.take(call.name.as_ref());
        }
    }

    /// A statement calls `GET_LOCK()` for an unknown number of times.
    pub fn lose_count(&mut self) {
        self.present.is_in_doubt = true;
    }

    /// The running statement has succeeded.
    pub fn note_success(&mut self) {
        self.recount(|_| None);
    }

    /// `is_one` tells whether the cell of a column is 1, if it can be read.
    pub fn note_row(&mut self, is_one: impl Fn(usize) -> Option<bool>) {
        self.recount(is_one);
        self.calls.clear();
    }

    fn recount(&mut self, is_one: impl Fn(usize) -> Option<bool>) {
        if self.calls.is_empty() {
            return;
        }
        self.present = self.before.clone();
        for call in &self.calls {
            let has_succeeded = call.column.and_then(&is_one);
            match call.function {
                LockFunction::Get if has_succeeded == Some(false) => {}
                LockFunction::Get => self.present.take(call.name.as_ref()),
                LockFunction::Release => self.present.release(call.name.as_ref(), has_succeeded == Some(true)),
                LockFunction::ReleaseAll => self.present = Count::default(),
            }
        }
    }
}

impl Count {
    fn take(&mut self, name: Option<&Name>) {
        match name {
            Some(name) if self.named.len() < MOST_NAMES => self.named.push(name.clone()),
            _ => self.unnamed += 1,
        }
    }

    fn release(&mut self, name: Option<&Name>, has_succeeded: bool) {
        if let Some(at) = self.named.iter().position(|held| Some(held) == name) {
            // The server has released it, or else never gave it.
            self.named.swap_remove(at);
        } else if has_succeeded {
            // It may have been any of the named ones.
            self.unnamed = (self.unnamed + self.named.len()).saturating_sub(1);
            self.named.clear();
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The server takes `a` and `A` for one lock. Another session holds `c`.
    #[test]
    fn a_held_lock_is_never_missed_and_with_each_result_read_the_count_is_exact() {
        let mut rng = fastrand::Rng::with_seed(24);
        let mut times_free = 0;
        for round in 0..4000 {
            let reads_all = round % 2 == 0;
            let mut locks = Locks::default();
            let mut held: Vec<u8> = Vec::new();
            for _ in 0..12 {
                let mut calls = Vec::new();
                let mut row = Vec::new();
                for column in 0..rng.usize(1..3) {
                    let letter = rng.choice(*b"aAbc").unwrap();
                    let lock = letter.to_ascii_lowercase();
                    let function = if rng.u8(..5) < 2 { LockFunction::Get } else { LockFunction::Release };
                    row.push(match (function, held.iter().position(|it| *it == lock)) {
                        (LockFunction::Get, _) if lock != b'c' => (held.push(lock), true).1,
                        (LockFunction::Release, Some(at)) => (held.remove(at), true).1,
                        _ => false,
                    });
                    let name = (rng.u8(..4) > 0).then(|| Name { literal: vec![letter], scope: None });
                    calls.push(LockCall { function, name, column: Some(column) });
                }
                locks.will_run(calls);
                locks.note_success();
                if reads_all || rng.bool() {
                    locks.note_row(|column| Some(row[column]));
                }
                assert!(locks.may_hold_any() || held.is_empty());
                assert!(!reads_all || locks.may_hold_any() != held.is_empty());
                times_free += usize::from(!reads_all && !locks.may_hold_any());
            }
        }
        assert!(times_free > 1000);
    }
}
