//! What a PDO and a mysqli link both do with their lease.

use std::time::{Duration, Instant};

use super::coroutine::Caller;
use super::garbage::Collector;
use super::zend::response;
use crate::client::{Call, Lease, LeaseError};
use crate::conn;

/// Goes to the server. With `slow_after`, also gives what that took, without the wait for a connection.
pub fn call<R>(
    lease: &Lease,
    caller: Caller,
    mut work: impl FnMut(&mut Call) -> conn::Result<R>,
) -> (Result<R, LeaseError>, Duration) {
    let pool = lease.pool();
    let mut spent = Duration::ZERO;
    let work = |call: &mut Call| {
        let started = pool.config().slow_after.map(|_| Instant::now());
        let outcome = work(call);
        spent += started.map(|started| started.elapsed()).unwrap_or_default();
        outcome
    };
    let outcome = if lease.is_between() && !pool.is_inherited() {
        lease.with(&Collector::for_call(caller, pool, lease.timeout()), work)
    } else {
        lease.with(&caller, work)
    };
    (outcome, spent)
}

pub fn release(lease: &Lease) {
    if response::is_about_to_end() { lease.release_before_response() } else { lease.release() }
}
