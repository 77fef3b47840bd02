use std::sync::atomic::Ordering::SeqCst;

use mysql_common::constants::ColumnType::MYSQL_TYPE_BLOB;
use mysql_common::packets::AuthPlugin;
use openssl::rsa::{Padding, Rsa};

use super::scripted::{PASSWORD, Script, Server, Way};
use super::*;
use crate::protocol::replies::*;
use crate::sys::wait::{Blocking, Interrupted, Scheduler, Until, Wait};

const WAIT: Wait = Wait { scheduler: &Blocking, deadline: None, timeout: Some(std::time::Duration::from_secs(60)) };
const NONCE: &[u8; 20] = b"abcdefghijklmnopqrst";

fn answering(answer: fn(&str) -> Option<Payloads>) -> (Server, Connection) {
    let server = Server::start(Script { answer, ..Script::default() });
    let connection = server.open().unwrap();
    (server, connection)
}

fn run(connection: &mut Connection, sql: &str) -> std::result::Result<(), u16> {
    connection.run(&WAIT, sql.as_bytes(), |_| {}).map_err(|error| error.code)
}

fn settle(connection: &mut Connection) -> std::result::Result<(), Unfit> {
    while connection.advance()? != Progress::Done {
        connection.ready(&WAIT).unwrap();
    }
    Ok(())
}

fn switch(plugin: &str, data: &[u8]) -> Vec<u8> {
    [b"\xfe", plugin.as_bytes(), b"\0", data].concat()
}

/// The outcome, and the client's answers to the challenges.
fn log_in(way: Way, challenges: Payloads) -> (Result<()>, Payloads) {
    let server = Server::start(Script { way, challenges, ..Script::default() });
    (server.open().map(drop), server.record.login.lock().split_off(1))
}

/// Runs `case` with the server hanging up after each number of bytes that it would have sent.
fn at_every_cut(server: &Server, mut case: impl FnMut(&dyn Fn(), bool)) {
    let left = &server.record.bytes_left;
    left.store(usize::MAX, SeqCst);
    case(&|| left.store(usize::MAX, SeqCst), false);
    for bytes in 0..usize::MAX - left.load(SeqCst) {
        left.store(usize::MAX, SeqCst);
        case(&|| left.store(bytes, SeqCst), true);
    }
}

#[test]
fn a_close_at_any_point_of_a_login_is_a_lost_connection() {
    let server =
        Server::start(Script { challenges: vec![switch("mysql_native_password", NONCE)], ..Script::default() });
    drop(server.open());
    at_every_cut(&server, |arm, is_cut| {
        arm();
        assert_eq!(server.open().err(), is_cut.then(Error::gone_away));
    });
}

#[test]
fn a_close_at_any_point_of_a_reset_breaks_the_connection() {
    let server = Server::start(Script::default());
    at_every_cut(&server, |arm, is_cut| {
        let mut connection = server.open().unwrap();
        connection.prepare(&WAIT, b"SELECT 1").unwrap();
        run(&mut connection, "SET @a = 1").unwrap();
        arm();
        assert_eq!(connection.clean(), Ok(Cleanup::Reset));
        assert_eq!(settle(&mut connection).err(), is_cut.then_some(Unfit::Broken));
    });
}

#[test]
fn only_a_close_before_the_pings_answer_lets_a_statement_move_and_no_write_was_sent() {
    let server =
        Server::start(Script { answer: |sql| (sql == "SELECT 1").then(|| text_result(&[b"1"])), ..Script::default() });
    for sql in ["SELECT 1", "DELETE FROM t"] {
        let mut faults = Vec::new();
        at_every_cut(&server, |arm, is_cut| {
            let mut connection = server.open().unwrap();
            arm();
            assert_eq!(connection.clean(), Ok(Cleanup::Ping));
            assert_eq!(run(&mut connection, sql).err(), is_cut.then_some(2006));
            let is_queued = connection.channel.codec.unanswered() > 1;
            assert!(!is_queued || sql == "SELECT 1");
            faults.extend(connection.fault());
        });
        let (in_ping, after) = faults.split_at(framed(1, &[ok(0, USUAL)]).len());
        assert!(in_ping.iter().all(|fault| *fault == Fault::PingFailed), "{faults:?}");
        assert!(!after.is_empty() && after.iter().all(|fault| *fault == Fault::Lost), "{faults:?}");
    }
}

#[test]
fn a_ping_waits_for_the_next_read_only_while_coroutines_keep_following_it() {
    struct Suspending;
    impl Scheduler for Suspending {
        fn wait(&self, until: Until) -> std::result::Result<(), Interrupted> {
            Blocking.wait(until)
        }
    }
    let (server, mut connection) = answering(|sql| (sql == "SELECT 1").then(|| text_result(&[b"1"])));
    // Whether the return before this statement has left its ping unwritten.
    let mut follow = |scheduler: &dyn Scheduler, sql: &str| {
        assert_eq!(connection.clean(), Ok(Cleanup::Ping));
        let is_held_back = connection.channel.codec.has_unsent();
        assert_eq!(connection.run(&Wait::until(scheduler, None), sql.as_bytes(), |_| {}), Ok(()));
        assert_eq!(server.commands(), ["ping", sql]);
        is_held_back
    };
    assert!(!(0..50).any(|_| follow(&Blocking, "SELECT 1")));
    assert!((0..5000).position(|_| follow(&Suspending, "SELECT 1")) >= Some(8));
    follow(&Suspending, "DELETE FROM t");
    assert!(!follow(&Suspending, "SELECT 1"));
}

#[test]
fn a_change_that_only_the_ping_reports_reaches_no_borrower() {
    let (server, mut connection) = answering(|command| (command == "ping").then(|| vec![tracked(&[(2, b"1".into())])]));
    connection.clean().unwrap();
    assert_eq!((settle(&mut connection), &server.commands()[1][..]), (Ok(()), "reset"));
    connection.clean().unwrap();
    assert_eq!((run(&mut connection, "DO 1"), connection.fault()), (Err(2006), Some(Fault::PingFailed)));
}

#[test]
fn without_a_tracker_a_transaction_or_a_write_still_ends_in_a_reset() {
    for (has_tracker, sql, expected) in [
        (false, "SELECT 1", Cleanup::Ping),
        (false, "BEGIN", Cleanup::Reset),
        (false, "UPDATE t SET a = 1", Cleanup::Reset),
        (true, "UPDATE t SET a = 1", Cleanup::Ping),
    ] {
        let answer = |sql: &str| (sql == "BEGIN").then(|| vec![ok(0, IN_TRANSACTION)]);
        let server = Server::start(Script { has_tracker, answer, ..Script::default() });
        let mut connection = server.open().unwrap();
        run(&mut connection, sql).unwrap();
        assert_eq!((connection.in_transaction(), connection.clean()), (sql == "BEGIN", Ok(expected)), "{sql}");
        assert_eq!((settle(&mut connection), connection.in_transaction()), (Ok(()), false));
    }
}

#[test]
fn a_server_that_refuses_the_reset_has_rolled_back_before_it() {
    let (server, mut connection) = answering(|command| match command {
        "BEGIN" => Some(vec![ok(0, IN_TRANSACTION)]),
        "reset" => Some(vec![error(1047)]),
        _ => None,
    });
    run(&mut connection, "BEGIN").unwrap();
    connection.clean().unwrap();
    assert_eq!(settle(&mut connection), Err(Unfit::Unresettable));
    assert_eq!(server.commands()[1..3], ["ROLLBACK AND NO CHAIN NO RELEASE", "reset"]);
}

#[test]
fn a_reset_brings_back_the_most_used_statements_and_lets_unused_ones_go() {
    let (server, mut connection) = answering(|_| None);
    let mut borrow = |numbers: &[usize]| {
        numbers.iter().for_each(|number| _ = connection.prepare(&WAIT, format!("SELECT {number}").as_bytes()).unwrap());
        run(&mut connection, "SET @a = 1").unwrap();
        server.commands();
        connection.clean().and_then(|_| settle(&mut connection)).unwrap();
        let restored = server.commands().into_iter().filter_map(|it| it.strip_prefix("prepare SELECT ")?.parse().ok());
        restored.collect::<Vec<usize>>()
    };
    assert_eq!(borrow(&[vec![0, 0], (1..=20).collect()].concat()), (6..=20).chain([0]).collect::<Vec<_>>());
    assert_eq!([borrow(&[]).len(), borrow(&[]).len(), borrow(&[]).len()], [16, 1, 0]);
}

#[test]
fn settings_that_are_a_minute_old_are_confirmed_together_and_keep_their_statements() {
    let (server, mut connection) = answering(|_| None);
    let borrow = |connection: &mut Connection| {
        ["use d", "SET NAMES latin1", "SET time_zone = 'UTC'"].iter().for_each(|sql| run(connection, sql).unwrap());
        connection.prepare(&WAIT, b"SELECT 1").unwrap();
        let commands = server.commands();
        connection.clean().and_then(|_| settle(connection)).unwrap();
        assert_eq!(server.commands(), ["ping"]);
        commands
    };
    assert_eq!(borrow(&mut connection), ["SET NAMES latin1", "SET time_zone = 'UTC'", "prepare SELECT 1"]);
    connection.remembered.expire();
    assert_eq!(borrow(&mut connection), ["ping", "USE `d`", "SET NAMES latin1", "SET time_zone = 'UTC'"]);
    assert_eq!(borrow(&mut connection), [""; 0]);
}

#[test]
fn a_change_that_mysql_has_held_back_is_not_taken_for_a_settings_own() {
    let (_server, mut connection) =
        answering(|command| (command == "ping").then(|| vec![tracked(&[(2, b"1".into())])]));
    run(&mut connection, "DO 1").and_then(|()| run(&mut connection, "SET NAMES latin1")).unwrap();
    assert_eq!(connection.clean(), Ok(Cleanup::Reset));
}

#[test]
fn a_close_at_any_point_of_putting_a_connection_right_lets_the_borrower_move_with_nothing_sent() {
    let server = Server::start(Script::default());
    let mut faults = Vec::new();
    at_every_cut(&server, |arm, _| {
        let mut connection = server.open().unwrap();
        run(&mut connection, "SET NAMES latin1").unwrap();
        connection.clean().and_then(|_| settle(&mut connection)).unwrap();
        arm();
        let _cut_or_not = run(&mut connection, "DELETE FROM t");
        faults.extend(connection.fault().map(|fault| (fault, server.commands().contains(&"DELETE FROM t".into()))));
    });
    faults.dedup();
    assert_eq!(faults, [(Fault::PingFailed, false), (Fault::Lost, true)]);
}

#[test]
fn a_warning_of_a_prepare_calls_for_a_reset_only_until_an_execution() {
    let (server, mut connection) =
        answering(|it| it.starts_with("prepare").then(|| vec![vec![0, 1, 0, 0, 0, 0, 0, 0, 0, 0, 1, 0]]));
    connection.prepare(&WAIT, b"DO 1").unwrap();
    assert_eq!((connection.clean(), settle(&mut connection)), (Ok(Cleanup::Reset), Ok(())));
    assert_eq!(server.commands().iter().filter(|it| it.starts_with("prepare") || *it == "reset").count(), 2);
    let prepared = connection.prepare(&WAIT, b"DO 1").unwrap().unwrap();
    connection.start(&WAIT, Request::Prepared(&prepared, &[])).and_then(|()| connection.finish_reply(&WAIT)).unwrap();
    assert_eq!(connection.clean(), Ok(Cleanup::Ping));
}

#[test]
fn an_error_in_mid_result_ends_that_reply_and_keeps_the_connection() {
    let (_server, mut connection) = answering(|sql| {
        (sql == "SELECT 1").then(|| [head(&[MYSQL_TYPE_BLOB]), vec![strings(&[b"a"]), error(1317)]].concat())
    });
    connection.start(&WAIT, Request::Text(b"SELECT 1")).unwrap();
    let mut result = connection.next_result(&WAIT).unwrap().unwrap();
    assert_eq!(connection.buffer_rows(&WAIT, &mut result, usize::MAX).map_err(|error| error.code), Err(1317));
    assert_eq!(
        (result.advance(), run(&mut connection, "DO 1"), connection.clean()),
        (false, Ok(()), Ok(Cleanup::Reset))
    );
}

#[test]
fn a_malformed_or_surplus_reply_is_an_error_and_ends_the_connection() {
    let answer = |sql: &str| match sql {
        "bad" => Some([head(&[MYSQL_TYPE_BLOB]), vec![vec![9]]].concat()),
        "twice" => Some(vec![ok(1, USUAL), ok(2, USUAL)]),
        _ => None,
    };
    for (sql, first) in [("bad", Err(2027)), ("twice", Ok(()))] {
        let (_server, mut connection) = answering(answer);
        assert_eq!([run(&mut connection, sql), run(&mut connection, "DO 1")], [first, Err(2006)]);
        assert_eq!(connection.unfit(), Some(Unfit::Broken));
    }
}

#[test]
fn a_password_goes_in_clear_over_tls_or_a_unix_socket_but_never_over_plain_tcp() {
    let (in_clear, key) = ([PASSWORD.as_bytes(), b"\0"].concat(), Rsa::generate(1024).unwrap());
    let (clear_plugin, sha2) = (switch("mysql_clear_password", b""), switch("caching_sha2_password", NONCE));
    for way in [Way::Unix, Way::Tls] {
        assert_eq!(log_in(way, vec![clear_plugin.clone()]), (Ok(()), vec![in_clear.clone()]));
        assert_eq!(log_in(way, vec![sha2.clone(), vec![1, 4]]).1[1], in_clear);
    }

    let (refusal, answers) = log_in(Way::Tcp, vec![clear_plugin]);
    assert!(refusal.unwrap_err().text().contains("only over TLS or a unix socket") && answers.is_empty());
    let public = [vec![1], key.public_key_to_pem().unwrap()].concat();
    for challenges in [vec![sha2, vec![1, 4, 9], public.clone()], vec![switch("sha256_password", NONCE), public]] {
        let (outcome, answers) = log_in(Way::Tcp, challenges);
        let mut masked = [0; 128];
        let length = key.private_decrypt(answers.last().unwrap(), &mut masked, Padding::PKCS1_OAEP).unwrap();
        let sent: Vec<_> = masked[..length].iter().zip(NONCE).map(|(byte, mask)| byte ^ mask).collect();
        assert_eq!((outcome, sent, answers.contains(&in_clear)), (Ok(()), in_clear.clone(), false));
    }
}

#[test]
fn an_ed25519_nonce_that_ends_in_zero_is_signed_whole() {
    let nonce = [&[7; 31][..], &[0]].concat();
    let signature = AuthPlugin::Ed25519.gen_data(Some(PASSWORD), &nonce).unwrap().to_vec();
    assert_eq!(log_in(Way::Tcp, vec![switch("client_ed25519", &nonce)]), (Ok(()), vec![signature]));
}

#[test]
fn a_login_that_cannot_be_done_names_the_cause() {
    let parsec = |cost| vec![switch("parsec", &[7; 32]), [&[1, b'P', cost][..], &[0; 18]].concat()];
    assert_eq!(log_in(Way::Tcp, parsec(0)).1[1].len(), 96);
    for (challenges, cause) in [
        (vec![switch("dialog", b"")], "unknown to the client [dialog]"),
        (vec![vec![0xfe]], "[mysql_old_password]"),
        (vec![switch("sha256_password", NONCE), vec![1]], "not an RSA key"),
        (vec![vec![1]], "Unexpected packet"),
        (parsec(20), "more rounds"),
        (vec![switch("mysql_native_password", NONCE); 20], "does not end"),
        (vec![vec![1; 20_000]], "too large"),
    ] {
        let message = log_in(Way::Tcp, challenges).0.unwrap_err().text().into_owned();
        assert!(message.contains(cause), "{message}");
    }
}
