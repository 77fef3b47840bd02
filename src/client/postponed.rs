//! At the end of a request, a connection is returned after the response. A server on the same machine would otherwise
//! take the worker's core for the reset first.

use std::cell::RefCell;
use std::mem::ManuallyDrop;
use std::sync::Arc;
use std::time::Instant;

use super::pool::{Entry, Pool};

type Returns = Vec<(Arc<Pool>, Entry)>;

thread_local! {
    // Never dropped: at exit, a forked child's copy must not touch the parent's pools.
    static RETURNS: ManuallyDrop<RefCell<Returns>> = const { ManuallyDrop::new(RefCell::new(Vec::new())) };
}

pub(super) fn postpone(pool: &Arc<Pool>, entry: Entry) {
    RETURNS.with(|returns| returns.borrow_mut().push((pool.clone(), entry)));
}

/// After the response, and before anything asks for a connection.
pub fn write_postponed() {
    while let Some((pool, entry)) = RETURNS.with(|returns| returns.borrow_mut().pop()) {
        if pool.is_inherited() {
            std::mem::forget((pool, entry));
        } else {
            pool.put(entry, Instant::now());
        }
    }
}
