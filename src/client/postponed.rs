//! At the end of a request, a reset is written after the response. A server on the same machine would otherwise
//! take the worker's core for it first.

use std::cell::RefCell;
use std::mem::ManuallyDrop;
use std::sync::Arc;

use super::backend::reason;
use super::pool::Pool;
use crate::db::Connection;

thread_local! {
    // One for each connection. Never dropped: at exit, a forked child's copy must not touch the parent's pools.
    static POOLS: ManuallyDrop<RefCell<Vec<Arc<Pool>>>> = const { ManuallyDrop::new(RefCell::new(Vec::new())) };
}

/// For one that is about to be returned.
pub(super) fn postpone(pool: &Arc<Pool>, connection: &mut Connection) {
    // Another process may be waiting for it, and it cannot move with bytes to write.
    if pool.config().host_max.is_none() && connection.postpone_reset() {
        POOLS.with(|pools| pools.borrow_mut().push(pool.clone()));
    }
}

pub fn write_postponed() {
    while let Some(pool) = POOLS.with(|pools| pools.borrow_mut().pop()) {
        if pool.is_inherited() {
            std::mem::forget(pool);
            continue;
        }
        pool.with_idle(|it| it.is_reset_postponed(), |it| it.write_postponed().map_err(reason));
    }
}
