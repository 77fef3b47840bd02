//! Counts the borrowings that one request or coroutine has at once under one account.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::mem::ManuallyDrop;

/// An account's index, and the coroutine.
type Caller = (usize, Option<usize>);

#[derive(Clone, Copy, Default)]
pub struct Counts {
    pub open: usize,
    pub pinned: usize,
}

thread_local! {
    // Never dropped, as leases are still released after the thread's destructors have run.
    static COUNTS: ManuallyDrop<RefCell<BTreeMap<Caller, Counts>>> =
        const { ManuallyDrop::new(RefCell::new(BTreeMap::new())) };
}

/// One borrowing, which counts until it is dropped.
pub struct Neighbour {
    caller: Caller,
    is_pinned: bool,
}

impl Neighbour {
    pub fn new(account: usize, coroutine: Option<usize>) -> Self {
        let caller = (account, coroutine);
        COUNTS.with(|all| all.borrow_mut().entry(caller).or_default().open += 1);
        Self { caller, is_pinned: false }
    }

    pub fn set_pinned(&mut self, is_pinned: bool) {
        if std::mem::replace(&mut self.is_pinned, is_pinned) == is_pinned {
            return;
        }
        COUNTS.with(|all| {
            let mut all = all.borrow_mut();
            let counts = all.entry(self.caller).or_default();
            counts.pinned = if is_pinned { counts.pinned + 1 } else { counts.pinned - 1 };
        });
    }

    /// The caller's other borrowings. Those outside all coroutines count for each, as they wait for it.
    pub fn others(&self) -> Counts {
        let of = |caller| COUNTS.with(|all| all.borrow().get(&caller).copied().unwrap_or_default());
        let (account, coroutine) = self.caller;
        let own = of(self.caller);
        let outer = if coroutine.is_some() { of((account, None)) } else { Counts::default() };
        Counts { open: own.open + outer.open - 1, pinned: own.pinned + outer.pinned - usize::from(self.is_pinned) }
    }
}

impl Drop for Neighbour {
    fn drop(&mut self) {
        self.set_pinned(false);
        COUNTS.with(|all| {
            let mut all = all.borrow_mut();
            let counts = all.entry(self.caller).or_default();
            counts.open -= 1;
            if counts.open == 0 {
                all.remove(&self.caller);
            }
        });
    }
}
