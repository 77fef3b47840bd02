//! Decides whether a read goes to a replica, and to which. Whatever goes wrong there, the primary runs it.

use std::rc::Rc;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use super::call::Call;
use super::lease::{Lease, LeaseError};
use super::pool::{BorrowError, Passwords, Pool};
use super::primary::Primary;
use super::replica::{self, Answer, Miss, Read};
use super::replica_setup;
use super::request::Request;
use crate::conn::{Error, Result};
use crate::pool::LoginError;
use crate::replication::Unfit;
use crate::session::Intent;
use crate::sql::{self, Shape};
use crate::stats::log::{self, Line};
use crate::stats::meter::Stat;

const NO_CONNECTION: &str = "no connection to it has come in time";

/// `None` unless the pool has replicas, and the session lets this statement run on one.
pub fn shape(call: &Call, request: Request, intent: Intent) -> Option<Shape> {
    if call.pool.replicas.is_empty() || !call.session.may_read_elsewhere(intent) {
        return None;
    }
    match request {
        Request::Command { .. } => None,
        Request::Prepared(held, _, style) if style.opens_cursor || !held.statement.fits(&call.session.settings) => None,
        _ => Some(Shape::of(call.read(request.sql()))),
    }
}

/// True if a replica has run it, so that its result is ready. The session must be attached.
pub fn try_replica(call: &mut Call, request: Request, intent: Intent, shape: Shape) -> Result<bool> {
    let pool = call.pool;
    let read_times = &pool.backend().memory.read_times;
    let least = pool.config().replica_after;
    let Some(expected_time) = read_times.lock().expected(shape, least) else { return Ok(false) };
    if sql::depends_on_server(call.read(request.sql())) {
        return Ok(false);
    }
    // A view can read a user variable through a function.
    if call.session.settings.may_copy_system_variable() || call.pooled.server.init_settings.may_copy_system_variable() {
        return Ok(false);
    }
    let Some(replica) = choose(call) else { return Ok(false) };
    let miss = match run(call, replica, request, expected_time)? {
        Ok(Answer { result, found_rows, took }) => {
            note_success(replica, "serves reads again");
            replica.meter().add(Stat::ReplicaReads, 1);
            read_times.lock().note(shape, took, least);
            call.accept_result(intent, result, found_rows);
            return Ok(true);
        }
        Err(miss) => miss,
    };
    match miss {
        Miss::Cancelled => return Err(Error::cancelled()),
        Miss::Unfit(cause) => note_failure(replica, "reads go to the primary", &cause),
        Miss::OfRead => read_times.lock().keep_on_primary(shape, Instant::now()),
        Miss::ByChance => {}
    }
    replica.meter().add(Stat::ReplicaFallbacks, 1);
    Ok(false)
}

/// The next that is healthy and has room. With none, the read counts against the one whose turn it was.
fn choose<'a>(call: &Call<'a>) -> Option<&'a Arc<Pool>> {
    let Pool { replicas, next_replica, .. } = call.pool;
    let first = next_replica.fetch_add(1, Relaxed) % replicas.len();
    if is_primary_fit(call) {
        for position in (first..replicas.len()).chain(0..first) {
            let replica = &replicas[position];
            let (room, waiting) = replica.vacancy();
            if room > waiting && replica.backend().memory.health.lock().admits(Instant::now()) {
                next_replica.store(position + 1, Relaxed);
                return Some(replica);
            }
        }
    }
    replicas[first].meter().add(Stat::ReplicaFallbacks, 1);
    None
}

fn is_primary_fit(call: &Call) -> bool {
    if !call.pool.backend().memory.health.lock().admits(Instant::now()) {
        return false;
    }
    replica_setup::check_primary(&call.pooled.server).map_err(|cause| note_unfit_primary(call.pool, &cause)).is_ok()
}

/// Fails only if the primary's connection has.
fn run(
    call: &mut Call,
    replica: &Arc<Pool>,
    request: Request,
    expected_time: Duration,
) -> Result<std::result::Result<Answer, Miss>> {
    let scheduler = call.wait.scheduler;
    // A password's closure cannot run in the middle of a statement.
    let password = call.pool.backend().connector.last_password();
    let passwords: Rc<Passwords> = Rc::new(move || Ok(password.clone()));
    let lease = match Lease::borrow(replica, scheduler, Some(passwords), replica.config().timeout, call.source.clone())
    {
        Ok(lease) => lease,
        Err(error) => return Ok(Err(miss_of_borrow(error))),
    };
    let outcome = lease.with(scheduler, |of_replica| {
        if let Err(cause) = replica_setup::check_replica(&of_replica.pooled.server, &call.pooled.server) {
            return Ok(Err(cause.into()));
        }
        // Only now, as the position has to be later than that connection's login.
        let primary = match Primary::ask(call)? {
            Ok(primary) => primary,
            Err(cause) => {
                note_unfit_primary(call.pool, &cause);
                return Ok(Err(Miss::ByChance));
            }
        };
        note_success(call.pool, "replicas are used again");
        if primary.view.reads_more_than_commits() {
            return Ok(Err(Miss::OfRead));
        }
        Ok(replica::run(of_replica, &Read { request, session: call.session, primary: &primary, expected_time }))
    });
    lease.release();
    match outcome {
        Ok(outcome) => Ok(outcome),
        Err(LeaseError::Server(error)) if call.is_broken() => Err(error),
        Err(LeaseError::Server(error)) => Ok(Err(Miss::of_error(error, call.pooled.server.dialect))),
        Err(LeaseError::Misuse(_) | LeaseError::NoConnection(..)) => Ok(Err(Miss::Cancelled)),
    }
}

fn miss_of_borrow(error: BorrowError) -> Miss {
    match error {
        BorrowError::TimedOut(_) | BorrowError::Deadlock(_) => Unfit::new(NO_CONNECTION).into(),
        BorrowError::Connect(error) => Unfit(error.to_failure().text).into(),
        BorrowError::Cancelled => Miss::Cancelled,
    }
}

fn note_unfit_primary(primary: &Pool, cause: &Unfit) {
    note_failure(primary, "replicas are not used", cause);
}

fn note_failure(pool: &Pool, effect: &str, cause: &Unfit) {
    let is_new = pool.backend().memory.health.lock().note_failure(cause, Instant::now());
    if is_new {
        write_log(pool, &format!("{effect}, as {}", cause.0));
    }
}

fn note_success(pool: &Pool, effect: &str) {
    let has_recovered = pool.backend().memory.health.lock().note_success();
    if has_recovered {
        write_log(pool, effect);
    }
}

fn write_log(pool: &Pool, text: &str) {
    log::write_background(Line::new(format!("RustPool {}: {text}", pool.config().name), true));
}
