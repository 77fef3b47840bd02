//! Owns every lease of PHP's thread, because a fatal error skips stack frames and a suspended coroutine may never
//! resume.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::mem::ManuallyDrop;
use std::rc::Rc;
use std::sync::Arc;
use std::time::Instant;

use super::holders::Holder;
use super::lease::Lease;
use super::pool::Pool;
use crate::pool::Waiter;
use crate::sys::reclaim::FramesGone;

thread_local! {
    // Never dropped: at exit, a forked child's copy must not touch the parent's pools.
    static LEASES: ManuallyDrop<RefCell<BTreeMap<Waiter, Rc<Lease>>>> =
        const { ManuallyDrop::new(RefCell::new(BTreeMap::new())) };
}

pub(super) fn add(id: Waiter, lease: Rc<Lease>) {
    LEASES.with(|leases| leases.borrow_mut().insert(id, lease));
}

pub(super) fn find(id: Waiter) -> Option<Rc<Lease>> {
    LEASES.with(|leases| leases.borrow().get(&id).cloned())
}

pub(super) fn remove(id: Waiter) -> Option<Rc<Lease>> {
    LEASES.with(|leases| leases.borrow_mut().remove(&id))
}

/// Ends every lease, at the end of a request.
pub fn sweep(proof: &FramesGone) {
    // Newest first, so that nothing is granted to a waiter that is about to be swept.
    while let Some((_, lease)) = LEASES.with(|leases| leases.borrow_mut().pop_last()) {
        lease.reclaim(proof);
    }
}

pub fn is_any_holding() -> bool {
    LEASES.with(|leases| leases.borrow().values().any(|lease| lease.is_holding()))
}

/// Those that have passed `leak_after` since the last call.
pub(super) fn take_new_leaks() -> Vec<Rc<Lease>> {
    let now = Instant::now();
    LEASES.with(|leases| leases.borrow().values().filter(|lease| lease.take_leak(now)).cloned().collect())
}

/// Those of this pool's connections, oldest first.
pub(super) fn holders(pool: &Arc<Pool>) -> Vec<Holder> {
    let is_holder = |lease: &&Rc<Lease>| lease.is_holding() && Arc::ptr_eq(lease.pool(), pool);
    // Holders tend to be older than waiters, so this stops before it has walked a long queue.
    let count = pool.usage().in_use;
    LEASES.with(|leases| leases.borrow().values().filter(is_holder).take(count).map(|it| it.to_holder()).collect())
}
