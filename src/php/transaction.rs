//! `RustPool::transaction()`.

use ext_php_rs::types::Zval;

use super::errors::PDO_EXCEPTION;
use super::lender::while_lent;
use super::pdo::Handle;
use super::zend::exception::{self, property};
use super::zend::{Php, Thrown, call, class_of, owned};
use crate::client::commands;
use crate::conn::Error;

const RETRIED: [u16; 2] = [Error::DEADLOCK, Error::LOCK_WAIT_TIMEOUT];
/// Reflection can make a chain of previous exceptions a circle.
const MOST_CAUSES: usize = 32;

pub fn run(get: impl Fn() -> Php<Zval>, work: &Zval, attempts: i64) -> Php<Zval> {
    for _ in 1..attempts {
        if let Ok(result) = attempt(&get()?, work) {
            return Ok(result);
        }
        let thrown = exception::catch().ok_or(Thrown)?;
        if !is_lock_conflict(&thrown) {
            return Err(exception::rethrow(thrown));
        }
    }
    attempt(&get()?, work)
}

fn attempt(connection: &Zval, work: &Zval) -> Php<Zval> {
    while_lent(connection, |pdo, handle| {
        // Otherwise, after a deadlock that `work` swallowed, the rest of it would commit by itself.
        let begun = handle.run(b"START TRANSACTION", commands::begin_all_or_nothing);
        begun.map_err(|failure| pdo.throw(handle, failure))?;
        let result = call(work, &[owned(connection)]).inspect_err(|_| roll_back(handle))?;
        let committed = handle.run(b"COMMIT", |call| commands::end_transaction(call, true));
        committed.map(|_| result).map_err(|failure| pdo.throw(handle, failure))
    })
}

/// The pool would do it a moment later; this way the locks are gone when the caller sees the throw.
fn roll_back(handle: &Handle) {
    // Not for an `exit` or a destroyed Fiber, which must not wait.
    let Some(thrown) = exception::catch() else { return };
    if handle.lease.check().is_ok() {
        let _the_pool_resets_it_anyway = handle.run(b"ROLLBACK", |call| commands::end_transaction(call, false));
    }
    if exception::check().is_ok() {
        exception::rethrow(thrown);
    }
}

/// Looks through the causes too, as libraries wrap PDO's exception in their own.
fn is_lock_conflict(thrown: &Zval) -> bool {
    let causes =
        std::iter::successors(Some(owned(thrown)), |cause| Some(property(cause, "previous")).filter(Zval::is_object));
    let from_pdo = causes
        .take(MOST_CAUSES)
        .filter(|cause| class_of(cause).is_some_and(|class| class.instance_of(PDO_EXCEPTION.get())));
    let mut codes = from_pdo.filter_map(|cause| property(&cause, "errorInfo").array()?.get_index(1)?.long());
    codes.any(|code| RETRIED.map(i64::from).contains(&code))
}
