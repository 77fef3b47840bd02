//! From the server's greeting to its OK. This file decides where a password may go.

use std::path::PathBuf;
use std::time::Instant;

use mysql_common::collations::{Collation, CollationId};
use mysql_common::constants::CapabilityFlags;
use openssl::rsa::{Padding, Rsa};

use super::auth::Authenticator;
use super::connection::{Connection, Limit};
use super::error::{Error, Result};
use super::tls::Handshake;
use super::transport::{Address, Transport};
use crate::config::{Charset, Config, Secret};
use crate::protocol::handshake::{Greeting, Response, Step};
use crate::protocol::{Event, Violation};
use crate::sys::wait::Wait;

const PACKET_LIMIT: Limit = Limit::Sane(16 << 10);
/// Enough for an account with several plugins.
const MOST_STEPS: usize = 12;
/// 1,024 rounds times two to this power. No deadline can stop them, and other logins wait meanwhile.
const MOST_PARSEC_COST: u8 = 10;
const PLUGIN_FAILED: u16 = 2061;

// What caching_sha2_password says, and what it and sha256_password answer to get the public key.
const SHA2_ACCEPTED: &[u8] = &[3];
const SHA2_WANTS_PASSWORD: u8 = 4;
const SHA2_KEY_REQUEST: u8 = 2;
const SHA256_KEY_REQUEST: u8 = 1;

/// Gives the connection, ready for commands.
pub fn log_in(
    config: &Config,
    password: &Secret,
    address: &Address,
    tls: Option<Handshake>,
    socket_folders: &[PathBuf],
    wait: &Wait,
) -> Result<(Connection, Greeting)> {
    let mut connection = Connection::new(Transport::connect(address, wait)?, address.clone());
    let packet = receive(&mut connection, wait)?;
    let greeting = Greeting::parse(&packet)?;
    let tls = tls.filter(|_| greeting.offers_tls || config.server.tls.as_ref().is_some_and(|tls| !tls.is_optional));
    if tls.is_some() && !greeting.offers_tls {
        return Err(Error::tls("TLS was asked for, but the server does not offer it"));
    }
    let mut authenticator = Authenticator::new(config, password, socket_folders);
    let mut response = Response::parse(&authenticator.answer(&packet)?).expect("the crate wrote it");
    if !config.session.multi_statements {
        response.set(CapabilityFlags::CLIENT_MULTI_STATEMENTS, false);
    }
    response.set(CapabilityFlags::CLIENT_INTERACTIVE, config.session.interactive);
    if greeting.takes_attributes {
        let program = std::env::args_os().next().unwrap_or_default();
        response.add_attributes(&[
            ("_client_name", "rustpool"),
            ("_client_version", env!("CARGO_PKG_VERSION")),
            ("_os", std::env::consts::OS),
            ("_platform", std::env::consts::ARCH),
            ("_pid", &std::process::id().to_string()),
            ("pool", &config.name),
            ("program_name", &program.to_string_lossy()),
        ]);
    }
    match &config.server.charset {
        Charset::Forced(_) => {}
        Charset::Asked(name) => response.set_collation(default_collation(name).ok_or_else(Error::unknown_charset)?),
        Charset::Servers => response.set_collation(greeting.collation),
    }
    let features = response.settle_features();
    let privacy = match (&tls, address) {
        (Some(_), _) => Privacy::Encrypted,
        (None, Address::Unix(_)) => Privacy::Local,
        (None, Address::Tcp { .. }) => Privacy::None,
    };
    if let Some(handshake) = tls {
        response.set(CapabilityFlags::CLIENT_SSL, true);
        connection.codec.continue_with(response.tls_request())?;
        connection = connection.encrypt(handshake, wait)?;
    }
    connection.codec.continue_with(&response.payload())?;
    Login {
        config,
        password,
        connection: &mut connection,
        wait,
        authenticator,
        privacy,
        nonce: greeting.nonce.clone(),
    }
    .authenticate()?;
    if connection.codec.has_surplus() {
        return Err(Error::gone_away());
    }
    connection.codec.agree(features);
    connection.id = greeting.connection_id;
    connection.opened = Instant::now();
    Ok((connection, greeting))
}

/// As in pdo_mysql, whose choice for utf8mb4 is older than MySQL 8's.
fn default_collation(charset: &str) -> Option<u8> {
    let charset = if charset == "utf8" { "utf8mb3" } else { charset };
    (1..=u8::MAX).find(|id| {
        let id = CollationId::from(u16::from(*id));
        let collation = Collation::from(id);
        collation.charset() == charset && (collation.is_default() || id == CollationId::UTF8MB4_GENERAL_CI)
    })
}

/// What keeps others from reading the transport.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Privacy {
    None,
    Local,
    Encrypted,
}

struct Login<'a> {
    config: &'a Config,
    password: &'a Secret,
    connection: &'a mut Connection,
    wait: &'a Wait<'a>,
    authenticator: Authenticator<'a>,
    privacy: Privacy,
    nonce: Vec<u8>,
}

impl Login<'_> {
    fn authenticate(&mut self) -> Result<()> {
        for _ in 0..MOST_STEPS {
            let packet = receive(self.connection, self.wait)?;
            let answer = match Step::parse(&packet)? {
                Step::Accepted => return Ok(()),
                Step::Switch { plugin, data } => self.switch(plugin, data, &packet)?,
                Step::More(SHA2_ACCEPTED) => continue,
                Step::More([SHA2_WANTS_PASSWORD, ..]) if self.privacy == Privacy::None => {
                    self.encrypted_password(SHA2_KEY_REQUEST)?
                }
                Step::More([b'P', cost, salt @ ..]) if salt.len() == 18 && *cost > MOST_PARSEC_COST => {
                    return Err(Error::client(
                        PLUGIN_FAILED,
                        "The server asks for more rounds of parsec than a login may take",
                    ));
                }
                Step::More(_) => self.authenticator.answer(&packet)?,
            };
            self.connection.codec.continue_with(&answer)?;
        }
        Err(Violation::Malformed("the login does not end").into())
    }

    fn switch(&mut self, plugin: &[u8], data: &[u8], packet: &[u8]) -> Result<Vec<u8>> {
        self.authenticator.forget_plugin();
        self.nonce = data.strip_suffix(&[0]).unwrap_or(data).into();
        let password = self.password.reveal();
        match plugin {
            b"mysql_clear_password" if self.privacy == Privacy::None => Err(Error::client(
                PLUGIN_FAILED,
                "The account uses mysql_clear_password, which is allowed only over TLS or a unix socket",
            )),
            b"mysql_native_password" | b"caching_sha2_password" | b"mysql_clear_password" => {
                self.authenticator.answer(packet)
            }
            // The crate drops a last zero, which here can be a part of the nonce.
            b"client_ed25519" | b"parsec" if data.len() == 32 => self.authenticator.answer(&[packet, &[0]].concat()),
            // The crate lacks this one. Unlike the others, it does not trust a unix socket.
            b"sha256_password" if self.privacy == Privacy::Encrypted || password.is_empty() => {
                Ok([password.as_bytes(), &[0]].concat())
            }
            b"sha256_password" => self.encrypted_password(SHA256_KEY_REQUEST),
            other => Err(Error::client(
                Error::AUTHENTICATION,
                format!("The server requested authentication method unknown to the client [{}]", other.escape_ascii()),
            )),
        }
    }

    /// The password under the server's RSA key, which is the configured one or else is asked for.
    fn encrypted_password(&mut self, key_request: u8) -> Result<Vec<u8>> {
        let failed = |why: String| Error::client(PLUGIN_FAILED, why);
        let key = match &self.config.session.server_public_key {
            Some(path) => {
                std::fs::read(path).map_err(|why| failed(format!("Cannot read the server's public key: {why}")))?
            }
            None => {
                self.connection.codec.continue_with(&[key_request])?;
                receive(self.connection, self.wait)?.into_iter().skip(1).collect()
            }
        };
        let key = Rsa::public_key_from_pem(&key).or_else(|_| Rsa::public_key_from_pem_pkcs1(&key));
        let key = key.map_err(|_| failed("The server's public key is not an RSA key in PEM; use TLS".into()))?;
        let password = self.password.reveal().bytes().chain([0]);
        let masked: Vec<_> = password.zip(self.nonce.iter().cycle()).map(|(byte, mask)| byte ^ mask).collect();
        let mut encrypted = vec![0; key.size() as usize];
        key.public_encrypt(&masked, &mut encrypted, Padding::PKCS1_OAEP)
            .map_err(|_| failed("The password is too long for the server's public key; use TLS".into()))?;
        Ok(encrypted)
    }
}

fn receive(connection: &mut Connection, wait: &Wait) -> Result<Vec<u8>> {
    connection.codec.expect_packet();
    match connection.next(wait, PACKET_LIMIT)? {
        Event::Packet(payload) => Ok(payload),
        _ => unreachable!("a packet was expected"),
    }
}
