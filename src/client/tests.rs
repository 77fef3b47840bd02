//! Leases of real pools, on a scripted server.

use std::rc::Rc;
use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;
use std::time::Duration;

use mysql_common::constants::ColumnType::MYSQL_TYPE_BLOB;

use super::{BorrowError, Lease, LeaseError, Pool, Request, Source, attach, commands, registry};
use crate::config::{Dialect, Environment, Spec, Value};
use crate::conn::scripted::{Script, Server};
use crate::conn::{Error, Fault};
use crate::protocol::replies::*;
use crate::stats::meter::Stat;
use crate::sys::wait::Blocking;

/// Only ends a test that has failed.
const LIMIT: Duration = Duration::from_secs(60);
const AUTO: (&str, &str) = ("reset", "auto");
const MULTIPLEX: (&str, &str) = ("multiplex", "1");

fn answering(answer: fn(&str) -> Option<Payloads>) -> Server {
    Server::start(Script { answer, ..Script::default() })
}

/// Of one connection.
fn pool(server: &Server, options: &[(&'static str, &str)]) -> Arc<Pool> {
    let options =
        options.iter().chain(&[("timeout", "60")]).map(|(key, it)| ((*key).into(), Value::Text((*it).into())));
    let spec = Spec { dsn: server.dsn.clone().into(), dialect: Dialect::Strict, max: 1, options: options.collect() };
    let environment = || Environment { shared_dir: server.folder.path().into(), ..Environment::default() };
    registry::find_by_spec(spec, String::new, environment).ok().unwrap()
}

fn try_get(pool: &Arc<Pool>, timeout: Duration) -> Result<Rc<Lease>, BorrowError> {
    Lease::borrow(pool, &Blocking, None, Some(timeout), Source::named("a test"))
}

fn get(pool: &Arc<Pool>) -> Rc<Lease> {
    try_get(pool, LIMIT).unwrap()
}

/// Zero for an error of the pool's own.
fn code(error: LeaseError) -> u16 {
    if let LeaseError::Server(error) = error { error.code } else { 0 }
}

fn run(lease: &Lease, sql: &str) -> Result<(), u16> {
    lease.with(&Blocking, |call| commands::run(call, sql.as_bytes(), |_| {})).map_err(code)
}

fn run_native(lease: &Lease, sql: &str) -> Result<(), u16> {
    let held = lease.with(&Blocking, |call| commands::prepare(call, sql.as_bytes())).map_err(code)?.held.unwrap();
    let execute = |call: &mut super::Call| {
        commands::start(call, Request::Prepared(&held, &[], Default::default()))?;
        call.next_result().map(drop)
    };
    lease.with(&Blocking, execute).map_err(code)
}

/// Borrows, runs the statements and returns.
fn borrow(pool: &Arc<Pool>, statements: &[&str]) {
    let lease = get(pool);
    for sql in statements {
        assert_eq!(run(&lease, sql), Ok(()), "{sql}");
    }
    lease.release();
}

/// What the server is sent from a lease's return until the next one has begun.
fn return_trip(server: &Server, lease: &Lease) -> (Vec<String>, Rc<Lease>) {
    server.commands();
    lease.release();
    let next = get(lease.pool());
    (server.commands(), next)
}

#[test]
fn a_lease_is_the_only_holder_until_its_return_and_none_after_it() {
    let server = Server::start(Script::default());
    let pool = pool(&server, &[]);
    let first = get(&pool);
    assert!(matches!(try_get(&pool, Duration::ZERO), Err(BorrowError::TimedOut(doing)) if doing.starts_with("1 of 1")));
    first.release();
    let second = get(&pool);
    first.release();
    assert_eq!([run(&first, "DO 1"), run(&second, "DO 1")], [Err(0), Ok(())]);
    assert_eq!(pool.usage().in_use, 1);
}

#[test]
fn a_lease_that_is_released_during_its_call_ends_after_that() {
    let server = Server::start(Script::default());
    let lease = get(&pool(&server, &[]));
    let in_use = lease.with(&Blocking, |call| {
        lease.release();
        assert_eq!(run(&lease, "DO 2"), Err(0));
        commands::run(call, b"DO 1", |_| {}).map(|()| lease.pool().usage().in_use)
    });
    assert_eq!((in_use.ok(), lease.is_returned(), lease.pool().usage().in_use), (Some(1), true, 0));
}

#[test]
fn a_close_at_any_point_of_a_return_trip_costs_the_next_borrower_nothing() {
    // The second needs a reset too, as the next borrower does not send that setting.
    for first in ["SELECT 1", "SET NAMES latin1"] {
        let server = Server::start(Script::default());
        let pool = pool(&server, &[AUTO]);
        server.at_every_cut(|arm, is_cut| {
            let lease = get(&pool);
            run(&lease, first).unwrap();
            arm();
            lease.release();
            let next = get(&pool);
            assert!(next.with(&Blocking, |call| attach::attach(call, false)).is_ok());
            if is_cut {
                server.record.bytes_left.store(usize::MAX, SeqCst);
                server.commands();
                assert_eq!(run(&next, "DELETE FROM t"), Ok(()));
                assert_eq!(server.commands(), ["DELETE FROM t"]);
            }
            next.with(&Blocking, |call| Err::<(), _>(call.fail(Fault::Lost, Error::gone_away()))).err().unwrap();
        });
        assert!(pool.meter().count(Stat::Broken) >= 2 * 11);
    }
}

#[test]
fn a_statement_whose_reply_is_cut_is_not_sent_again() {
    let server = Server::start(Script::default());
    let pool = pool(&server, &[AUTO]);
    server.at_every_cut(|arm, is_cut| {
        let lease = get(&pool);
        server.commands();
        arm();
        assert_eq!(run(&lease, "SELECT 1").err(), is_cut.then_some(2006));
        assert_eq!(server.commands(), ["SELECT 1"]);
        // So that no return trip's replies are counted.
        lease.with(&Blocking, |call| Err::<(), _>(call.fail(Fault::Lost, Error::gone_away()))).err().unwrap();
    });
}

#[test]
fn a_change_that_only_the_ping_reports_reaches_no_borrower() {
    let server = answering(|command| (command == "ping").then(|| vec![tracked(&[(2, b"1".into())])]));
    let lease = get(&pool(&server, &[AUTO]));
    run(&lease, "SELECT 1").unwrap();
    assert_eq!(return_trip(&server, &lease).0[..3], ["ping", "SET @rustpool_canary = 1", "reset"]);
}

#[test]
fn a_change_that_mysql_has_held_back_is_not_taken_for_a_settings_own() {
    let server = answering(|command| (command == "ping").then(|| vec![tracked(&[(2, b"1".into())])]));
    let lease = get(&pool(&server, &[MULTIPLEX]));
    run(&lease, "DO 1").and_then(|()| run(&lease, "SET NAMES latin1")).unwrap();
    assert!(!lease.is_between());
}

#[test]
fn without_a_tracker_a_transaction_or_a_write_still_ends_in_a_reset() {
    for (has_tracker, sql, resets) in
        [(false, "SELECT 1", 0), (false, "BEGIN", 1), (false, "UPDATE t SET a = 1", 1), (true, "UPDATE t SET a = 1", 0)]
    {
        let answer = |sql: &str| (sql == "BEGIN").then(|| vec![ok(0, IN_TRANSACTION)]);
        let server = Server::start(Script { has_tracker, answer, ..Script::default() });
        let pool = pool(&server, &[AUTO]);
        borrow(&pool, &[sql]);
        assert_eq!((get(&pool).in_transaction(), pool.meter().count(Stat::Resets)), (false, resets), "{sql}");
    }
}

#[test]
fn a_server_that_refuses_or_ignores_the_reset_has_rolled_back_before_it_and_loses_the_connection() {
    let refusing = |command: &str| match command {
        "BEGIN" => Some(vec![ok(0, IN_TRANSACTION)]),
        "reset" => Some(vec![error(1047)]),
        _ => None,
    };
    let ignoring = |command: &str| match command {
        "BEGIN" => Some(vec![ok(0, IN_TRANSACTION)]),
        "reset" => Some(vec![ok(0, USUAL)]),
        _ => None,
    };
    for answer in [refusing, ignoring] {
        let server = answering(answer);
        let lease = get(&pool(&server, &[]));
        run(&lease, "BEGIN").unwrap();
        let (commands, next) = return_trip(&server, &lease);
        assert_eq!(commands[..3], ["ROLLBACK AND NO CHAIN NO RELEASE", "SET @rustpool_canary = 1", "reset"]);
        assert_eq!(next.pool().meter().count(Stat::Created), 2);
    }
}

#[test]
fn a_preamble_that_two_borrowers_have_sent_is_run_ahead() {
    let server = Server::start(Script::default());
    let pool = pool(&server, &[]);
    let statements = ["use d", "SET NAMES latin1", "SET time_zone = 'UTC'", "DO 1"];
    borrow(&pool, &statements);
    borrow(&pool, &statements);
    let lease = get(&pool);
    server.commands();
    statements.iter().for_each(|sql| run(&lease, sql).unwrap());
    assert_eq!(server.commands(), ["DO 1"]);
}

#[test]
fn an_execution_is_sent_again_only_if_the_prepare_shows_another_id() {
    let server = answering(|command| (command == "execute 4").then(|| vec![error(1243)]));
    let pool = pool(&server, &[]);
    let mut lease = get(&pool);
    run_native(&lease, "DO 1").unwrap();
    run(&lease, "CALL p()").unwrap();
    lease = return_trip(&server, &lease).1;
    assert_eq!(run_native(&lease, "DO 1"), Ok(()));
    assert_eq!(server.commands(), ["prepare DO 1", "execute 2", "execute 3"]);
    assert_eq!(run_native(&lease, "DO 1"), Err(1243));
    assert_eq!(server.commands(), ["close", "prepare DO 1", "execute 4"]);
}

#[test]
fn under_multiplex_settings_and_the_insert_id_follow_their_lease() {
    let server = Server::start(Script::default());
    let pool = pool(&server, &[MULTIPLEX]);
    let [one, other] = [get(&pool), get(&pool)];
    server.commands();
    ["SET NAMES latin1", "INSERT t", "DO 1"].iter().for_each(|sql| run(&one, sql).unwrap());
    assert_eq!(server.commands(), ["SET NAMES latin1", "INSERT t", "DO 1"], "nothing between its own statements");

    run(&other, "DO 2").unwrap();
    let commands = server.commands();
    assert_eq!(commands[0], "SELECT CAST(LAST_INSERT_ID() AS BINARY) LIMIT 1");
    assert!(commands.contains(&"reset".into()) && !commands.contains(&"SET NAMES latin1".into()), "{commands:?}");

    run(&one, "DO 3").unwrap();
    assert_eq!(server.commands(), ["ping", "DO LAST_INSERT_ID(7)", "SET NAMES latin1", "DO 3"]);
    assert_eq!(pool.meter().count(Stat::Created), 1);
}

#[test]
fn under_multiplex_a_pin_keeps_others_waiting_until_it_ends() {
    let server = answering(|sql| (sql == "BEGIN").then(|| vec![ok(0, IN_TRANSACTION)]));
    let pool = pool(&server, &[MULTIPLEX]);
    let one = get(&pool);
    let other = try_get(&pool, Duration::ZERO).unwrap();
    run(&one, "BEGIN").unwrap();
    let outcome = other.with(&Blocking, |call| call.ping());
    assert!(
        matches!(outcome, Err(LeaseError::NoConnection(super::BorrowError::TimedOut(doing), ..)) if doing.contains("pinned by a transaction"))
    );
    assert_eq!([run(&one, "COMMIT"), run(&other, "DO 1")], [Ok(()), Ok(())]);
}

#[test]
fn under_multiplex_only_an_unread_insert_id_is_lost_with_its_connection() {
    for (sql, expected) in [("INSERT t", Err(2006)), ("SELECT 1", Ok(()))] {
        let server = Server::start(Script::default());
        let pool = pool(&server, &[MULTIPLEX]);
        let [one, other] = [get(&pool), get(&pool)];
        run(&one, sql).unwrap();
        server.record.bytes_left.store(0, SeqCst);
        assert_eq!([run(&other, "DO 1"), run(&one, "DO 1")], [Ok(()), expected], "{sql}");
    }
}

#[test]
fn a_connection_moves_to_another_pool_with_its_return_trip() {
    let server = Server::start(Script::default());
    // Pools that differ in a timer are apart, as those of two workers are.
    let pools = ["100", "200"].map(|seconds| pool(&server, &[("host_max", "1"), ("keepalive", seconds)]));
    for pool in pools.iter().cycle().take(6) {
        borrow(pool, &["SET NAMES latin1", "DO 1"]);
    }
    let total = |stat| pools.iter().map(|pool| pool.meter().count(stat)).sum::<u64>();
    assert_eq!([Stat::Created, Stat::HandOvers, Stat::Resets].map(total), [1, 5, 6]);
}

#[test]
fn an_error_in_mid_result_ends_that_reply_and_keeps_the_connection() {
    let server = answering(|sql| {
        (sql == "SELECT 1").then(|| [head(&[MYSQL_TYPE_BLOB]), vec![strings(&[b"a"]), error(1317)]].concat())
    });
    let lease = get(&pool(&server, &[]));
    let outcome = lease.with(&Blocking, |call| {
        commands::start(call, Request::Text(b"SELECT 1"))?;
        let mut result = call.next_result()?.unwrap();
        Ok((call.buffer_rows(&mut result, usize::MAX).map_err(|error| error.code), result.advance()))
    });
    assert_eq!((outcome.ok(), run(&lease, "DO 1")), (Some((Err(1317), false)), Ok(())));
}

#[test]
fn a_malformed_or_surplus_reply_is_an_error_and_ends_the_connection() {
    let answer = |sql: &str| match sql {
        "bad" => Some([head(&[MYSQL_TYPE_BLOB]), vec![vec![9]]].concat()),
        "twice" => Some(vec![ok(1, USUAL), ok(2, USUAL)]),
        _ => None,
    };
    for (sql, first) in [("bad", Err(2027)), ("twice", Ok(()))] {
        let server = answering(answer);
        let lease = get(&pool(&server, &[]));
        assert_eq!([run(&lease, sql), run(&lease, "DO 1")], [first, Err(2006)]);
        assert!(!lease.is_connected());
    }
}
