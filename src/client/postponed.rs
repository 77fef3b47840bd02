//! At the end of a request, a connection is returned after the response. A server on the same machine would otherwise
//! take the worker's core for the reset first.

use std::sync::Arc;
use std::time::Instant;

use super::pool::{Entry, Pool};
use crate::sys::scope::{PerThread, Visit};

type Returns = Vec<(Arc<Pool>, Entry)>;

thread_local! {
    static RETURNS: PerThread<Returns> = const { PerThread::new() };
}

pub(super) fn postpone(pool: &Arc<Pool>, entry: Entry) {
    RETURNS.visit(|returns| returns.push((pool.clone(), entry)));
}

/// After the response, and before anything asks for a connection.
pub fn write_postponed() {
    while let Some((pool, entry)) = RETURNS.visit(Vec::pop) {
        if pool.is_inherited() {
            std::mem::forget((pool, entry));
        } else {
            pool.put(entry, Instant::now());
        }
    }
}
