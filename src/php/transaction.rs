//! `RustPool::transaction()`.

use ext_php_rs::types::Zval;

use super::errors::PDO_EXCEPTION;
use super::lender::while_lent;
use super::pdo::{Handle, PDO, Pdo};
use super::zend::exception::{self, property};
use super::zend::{Php, Thrown, call, call_method_of, class_of, owned};
use crate::client::commands;
use crate::conn::Error;

const RETRIED: [u16; 2] = [Error::DEADLOCK, Error::LOCK_WAIT_TIMEOUT];
/// Reflection can make a chain of previous exceptions a circle.
const MOST_CAUSES: usize = 32;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Step {
    Begin,
    Commit,
    Rollback,
}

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
        run_step(connection, pdo, handle, Step::Begin)?;
        // Otherwise, after a deadlock that `work` swallowed, the rest of it would commit by itself.
        handle.lease.require_all_or_nothing();
        let result = call(work, &[owned(connection)]).inspect_err(|_| roll_back(connection, pdo, handle))?;
        run_step(connection, pdo, handle, Step::Commit).map(|()| result)
    })
}

/// Calls PDO's own method, so that tracers see the step. Where that method would refuse, as it does a commit after
/// `work` has committed or has left rows unread, the statement is sent without it. Throws in every error mode.
fn run_step(connection: &Zval, pdo: Pdo, handle: &Handle, step: Step) -> Php<()> {
    let (method, sql) = match step {
        Step::Begin => ("begintransaction", "START TRANSACTION"),
        Step::Commit => ("commit", "COMMIT"),
        Step::Rollback => ("rollback", "ROLLBACK"),
    };
    if handle.is_ready() && handle.in_transaction() == (step != Step::Begin) {
        return pdo.in_exception_mode(|| call_method_of(PDO.get(), connection, method, &[])).map(drop);
    }
    let sent = handle.run(sql.as_bytes(), |call| commands::run(call, sql.as_bytes(), |_| {}));
    sent.map_err(|failure| pdo.throw(handle, failure))
}

/// The pool would do it a moment later; this way the locks are gone when the caller sees the throw.
fn roll_back(connection: &Zval, pdo: Pdo, handle: &Handle) {
    // Not for an `exit` or a destroyed Fiber, which must not wait.
    let Some(thrown) = exception::catch() else { return };
    if handle.lease.check().is_ok() && run_step(connection, pdo, handle, Step::Rollback).is_err() {
        // Its failure says less than what `work` has thrown, and the pool resets the connection anyway.
        let failure = exception::catch();
        if let Some(other) = failure.filter(|it| !is_pdo_exception(it)) {
            exception::rethrow(other);
        }
    }
    if exception::check().is_ok() {
        exception::rethrow(thrown);
    }
}

fn is_pdo_exception(thrown: &Zval) -> bool {
    class_of(thrown).is_some_and(|class| class.instance_of(PDO_EXCEPTION.get()))
}

/// Looks through the causes too, as libraries wrap PDO's exception in their own.
fn is_lock_conflict(thrown: &Zval) -> bool {
    let causes =
        std::iter::successors(Some(owned(thrown)), |cause| Some(property(cause, "previous")).filter(Zval::is_object));
    let from_pdo = causes.take(MOST_CAUSES).filter(is_pdo_exception);
    let mut codes = from_pdo.filter_map(|cause| property(&cause, "errorInfo").array()?.get_index(1)?.long());
    codes.any(|code| RETRIED.map(i64::from).contains(&code))
}
