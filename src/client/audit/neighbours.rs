//! Counts the borrowings that one request or coroutine has at once under one account.

use std::collections::BTreeMap;

use crate::sys::scope::{PerRequest, Visit};

/// An account's index, and the coroutine.
type Caller = (usize, Option<usize>);

#[derive(Clone, Copy, Default)]
pub struct Counts {
    pub open: usize,
    pub pinned: usize,
}

thread_local! {
    static COUNTS: PerRequest<BTreeMap<Caller, Counts>> = const { PerRequest::new() };
}

/// One borrowing, which counts until it is dropped.
pub struct Neighbour {
    caller: Caller,
    /// The caller's, and then those that wait for it.
    coroutines: Vec<usize>,
    is_pinned: bool,
}

impl Neighbour {
    pub fn new(account: usize, coroutines: Vec<usize>) -> Self {
        let caller = (account, coroutines.first().copied());
        COUNTS.visit(|all| all.entry(caller).or_default().open += 1);
        Self { caller, coroutines, is_pinned: false }
    }

    pub fn set_pinned(&mut self, is_pinned: bool) {
        if std::mem::replace(&mut self.is_pinned, is_pinned) == is_pinned {
            return;
        }
        COUNTS.visit(|all| {
            let counts = all.entry(self.caller).or_default();
            counts.pinned = if is_pinned { counts.pinned + 1 } else { counts.pinned.saturating_sub(1) };
        });
    }

    /// The other borrowings of the caller, and of all that wait for it. What runs outside all coroutines does.
    pub fn others(&self) -> Counts {
        let mut sum = Counts::default();
        for coroutine in self.coroutines.iter().copied().map(Some).chain([None]) {
            let counts = COUNTS.visit(|all| all.get(&(self.caller.0, coroutine)).copied()).unwrap_or_default();
            sum.open += counts.open;
            sum.pinned += counts.pinned;
        }
        Counts { open: sum.open - 1, pinned: sum.pinned - usize::from(self.is_pinned) }
    }
}

impl Drop for Neighbour {
    fn drop(&mut self) {
        self.set_pinned(false);
        COUNTS.visit(|all| {
            let counts = all.entry(self.caller).or_default();
            // In a forked child it may outlast the request's counts.
            counts.open = counts.open.saturating_sub(1);
            if counts.open == 0 {
                all.remove(&self.caller);
            }
        });
    }
}
