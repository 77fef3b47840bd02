//! Takes a connection's keys from OpenSSL once its handshake is over.

use std::io;

use once_cell::sync::Lazy;
use openssl::ex_data::Index;
use openssl::md_ctx::MdCtx;
use openssl::nid::Nid;
use openssl::pkey::PKey;
use openssl::ssl::{Ssl, SslRef, SslVersion};
use parking_lot::Mutex;

use super::key::{Aead, Key, NONCE_BYTES, Wiped};

/// The names of TLS 1.3's first secrets for data: the client's, and the server's.
const NAMES: [&str; 2] = ["CLIENT_TRAFFIC_SECRET_0", "SERVER_TRAFFIC_SECRET_0"];

static SECRETS: Lazy<Index<Ssl, Mutex<[Wiped; 2]>>> = Lazy::new(|| Ssl::new_ex_index().expect("out of memory"));

pub struct Keys {
    pub writing: Key,
    pub reading: Key,
}

/// Before the handshake. Its context needs `note` as its keylog callback.
pub fn collect(ssl: &mut SslRef) {
    ssl.set_ex_data(*SECRETS, Mutex::default());
}

/// OpenSSL gives TLS 1.3's secrets in no other way than as lines for a log. They stay in memory.
pub fn note(ssl: &SslRef, line: &str) {
    let Some(secrets) = ssl.ex_data(*SECRETS) else { return };
    let Some(side) = NAMES.iter().position(|name| line.starts_with(name)) else { return };
    let digits = line.rsplit(' ').next().unwrap_or_default();
    let mut secret = Wiped::zeros(digits.len() / 2);
    if hex::decode_to_slice(digits, &mut secret.0).is_ok() {
        secrets.lock()[side] = secret;
    }
}

/// `None` without `collect`, and for another version or cipher than `Key` knows. OpenSSL must not use them afterwards.
pub fn take(ssl: &SslRef) -> Option<Keys> {
    let [client, server] = std::mem::take(&mut *ssl.ex_data(*SECRETS)?.lock());
    let aead = match ssl.current_cipher()?.cipher_nid()? {
        Nid::AES_128_GCM => Aead::Aes128Gcm,
        Nid::AES_256_GCM => Aead::Aes256Gcm,
        Nid::CHACHA20_POLY1305 => Aead::ChaCha20Poly1305,
        _ => return None,
    };
    match ssl.version2()? {
        SslVersion::TLS1_3 if !client.0.is_empty() && !server.0.is_empty() => {
            Some(Keys { writing: Key::of_tls13(aead, client).ok()?, reading: Key::of_tls13(aead, server).ok()? })
        }
        SslVersion::TLS1_2 => of_tls12(ssl, aead),
        _ => None,
    }
}

/// RFC 5246, 6.3.
fn of_tls12(ssl: &SslRef, aead: Aead) -> Option<Keys> {
    let session = ssl.session()?;
    let mut master = Wiped::zeros(session.master_key_len());
    session.master_key(&mut master.0);
    let mut randoms = [0; 64];
    ssl.server_random(&mut randoms[..32]);
    ssl.client_random(&mut randoms[32..]);
    let key_bytes = aead.cipher().key_length();
    let iv_bytes = if aead == Aead::ChaCha20Poly1305 { NONCE_BYTES } else { 4 };
    let seed = [&b"key expansion"[..], &randoms].concat();
    let block = prf(aead, &master, &seed, 2 * (key_bytes + iv_bytes)).ok()?;
    let (keys, ivs) = block.0.split_at(2 * key_bytes);
    let key =
        |side: usize| Key::of_tls12(aead, &keys[side * key_bytes..][..key_bytes], &ivs[side * iv_bytes..][..iv_bytes]);
    Some(Keys { writing: key(0), reading: key(1) })
}

/// At least `length` bytes of P_hash (RFC 5246, 5). The bindings lack OpenSSL's own, so its HMAC is chained here.
fn prf(aead: Aead, secret: &Wiped, seed: &[u8], length: usize) -> io::Result<Wiped> {
    let size = aead.hash().size();
    let key = PKey::hmac(&secret.0)?;
    let hmac = |parts: &[&[u8]], output: &mut [u8]| {
        let mut context = MdCtx::new()?;
        context.digest_sign_init(Some(aead.hash()), &key)?;
        for part in parts {
            context.digest_sign_update(part)?;
        }
        context.digest_sign_final(Some(output))
    };
    let mut output = Wiped::zeros(length.next_multiple_of(size));
    let mut link = Wiped(seed.into());
    for piece in output.0.chunks_mut(size) {
        let mut next = Wiped::zeros(size);
        hmac(&[&link.0], &mut next.0)?;
        hmac(&[&next.0, seed], piece)?;
        link = next;
    }
    Ok(output)
}
