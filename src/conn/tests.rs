use mysql_common::packets::AuthPlugin;
use openssl::rsa::{Padding, Rsa};

use super::scripted::{PASSWORD, Script, Server, Way};
use super::{Error, Result};
use crate::protocol::replies::Payloads;

const NONCE: &[u8; 20] = b"abcdefghijklmnopqrst";

fn switch(plugin: &str, data: &[u8]) -> Vec<u8> {
    [b"\xfe", plugin.as_bytes(), b"\0", data].concat()
}

/// The outcome, and the client's answers to the challenges.
fn log_in(way: Way, challenges: Payloads) -> (Result<()>, Payloads) {
    let server = Server::start(Script { way, challenges, ..Script::default() });
    (server.open().map(drop), server.record.login.lock().split_off(1))
}

#[test]
fn a_close_at_any_point_of_a_login_is_a_lost_connection() {
    let server =
        Server::start(Script { challenges: vec![switch("mysql_native_password", NONCE)], ..Script::default() });
    server.at_every_cut(|arm, is_cut| {
        arm();
        assert_eq!(server.open().err(), is_cut.then(Error::gone_away));
    });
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
