//! Has the mysql crate answer the server's packets during a login.
//!
//! The crate blocks, and takes no stream but one that it opens. So for each answer it connects to a
//! private unix socket, is sent all that the server has said so far, and runs until it wants more.
//! It never waits for the network, and its 8 MiB of buffers last for a moment.

use std::io::{self, Read, Write};
use std::net::Shutdown;
use std::os::unix::net::{UnixListener, UnixStream};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::PathBuf;
use std::sync::Arc;
use std::thread;
use std::time::Duration;

use mysql::OptsBuilder;
use mysql::consts::{CapabilityFlags, DEFAULT_MAX_ALLOWED_PACKET};
use mysql_common::io::{BufMutExt, ParseBuf};
use r2d2::ManageConnection;
use r2d2_mysql::MySqlConnectionManager;
use rustix::net::sockopt::socket_peercred;
use tempfile::TempPath;

use super::error::{Error, Result};
use crate::config::{Config, Secret};
use crate::protocol::{LARGEST_PAYLOAD, Violation};

/// Reached only if the socket's other end fails.
const CRATE_TIMEOUT: Option<Duration> = Some(Duration::from_secs(5));
const STACK_BYTES: usize = 128 << 10;

pub struct Authenticator<'a> {
    options: OptsBuilder,
    /// Where the socket may be made, in order.
    folders: &'a [PathBuf],
    /// The server's payloads so far, the greeting first.
    payloads: Vec<Vec<u8>>,
}

impl<'a> Authenticator<'a> {
    /// The crate sends the password in clear wherever a plugin allows that on a unix socket. The
    /// caller must keep such requests from it when the real transport is not private.
    pub fn new(config: &Config, password: &Secret, folders: &'a [PathBuf]) -> Self {
        let (server, session) = (&config.server, &config.session);
        let mut capabilities = CapabilityFlags::CLIENT_SESSION_TRACK;
        capabilities.set(CapabilityFlags::CLIENT_FOUND_ROWS, session.found_rows);
        capabilities.set(CapabilityFlags::CLIENT_IGNORE_SPACE, session.ignore_space);
        let options = OptsBuilder::new()
            .user(Some(&server.user))
            .pass(Some(password.reveal()))
            .db_name(server.database.as_ref())
            .prefer_socket(false)
            // Left unset, the crate would ask for the server's.
            .max_allowed_packet(Some(LARGEST_PAYLOAD))
            .compress(session.compress.then(mysql::Compression::default))
            .enable_cleartext_plugin(true)
            .read_timeout(CRATE_TIMEOUT)
            .write_timeout(CRATE_TIMEOUT)
            // It would give its own name as the client's.
            .connect_attrs::<String, String>(None)
            .additional_capabilities(capabilities);
        Self { options, folders, payloads: Vec::new() }
    }

    /// The answer to the server's next packet, which must be one that has an answer.
    pub fn answer(&mut self, payload: &[u8]) -> Result<Vec<u8>> {
        self.payloads.push(payload.into());
        let (written, outcome) = self.replay()?;
        let mut rest = ParseBuf(&written);
        while let Some((length, number)) = rest.checked_eat_u24_le().zip(rest.checked_eat_u8())
            && let Some(payload) = rest.checked_eat(length as usize)
        {
            if usize::from(number) == 2 * self.payloads.len() - 1 {
                return Ok(payload.into());
            }
        }
        Err(match outcome {
            Some(mysql::Error::DriverError(why)) => Error::client(Error::AUTHENTICATION, why.to_string()),
            _ => Violation::Malformed("a packet of the login cannot be answered").into(),
        })
    }

    /// The crate follows one switch of plugin only, but MariaDB tries each that an account has.
    pub fn forget_plugin(&mut self) {
        self.payloads.truncate(1);
    }

    /// What the crate wrote, and why it stopped.
    fn replay(&self) -> Result<(Vec<u8>, Option<mysql::Error>)> {
        let (listener, path) = self.listen()?;
        // The crate would abort the process if it could not have its two buffers.
        let mut room = [Vec::<u8>::new(), Vec::new()];
        room.iter_mut().try_for_each(|room| room.try_reserve(DEFAULT_MAX_ALLOWED_PACKET)).map_err(Violation::from)?;
        drop(std::hint::black_box(room));
        let manager = MySqlConnectionManager::new(self.options.clone().socket(Some(path.to_string_lossy())));
        let listener = Arc::new(listener);
        let if_listening = Arc::downgrade(&listener);
        let exchange = thread::scope(|scope| {
            let serving =
                thread::Builder::new().stack_size(STACK_BYTES).spawn_scoped(scope, || self.serve(listener))?;
            // It panics on some malformed packets.
            let outcome = catch_unwind(AssertUnwindSafe(|| manager.connect().err())).unwrap_or_default();
            // Ends the `accept` if the crate could not connect.
            if_listening.upgrade().map(|listener| rustix::net::shutdown(listener, rustix::net::Shutdown::Both));
            let mut written = Vec::with_capacity(1024);
            let mut stream = match (serving.join().map_err(|_| io::ErrorKind::Other)?, &outcome) {
                // Our shutdown has ended it, and the crate knows the cause.
                (Err(error), Some(cause)) if error.kind() == io::ErrorKind::InvalidInput => {
                    return Err(io::Error::other(cause.to_string()));
                }
                (served, _) => served?,
            };
            match stream.read_to_end(&mut written) {
                // The crate has stopped before the end of the packets.
                Err(error) if error.kind() != io::ErrorKind::ConnectionReset => Err(error),
                _ => Ok((written, outcome)),
            }
        });
        exchange.map_err(|error| Error::client(Error::CANNOT_CONNECT, format!("Cannot run the login: {error}")))
    }

    /// It owns the listener, whose close ends the crate's wait if `accept` fails.
    fn serve(&self, listener: Arc<UnixListener>) -> io::Result<UnixStream> {
        let mut stream = loop {
            let (stream, _) = listener.accept()?;
            if socket_peercred(&stream)?.pid == rustix::process::getpid() {
                break stream;
            }
        };
        let mut packets = Vec::new();
        // The crate's answers take the odd numbers.
        for (number, payload) in (0..).step_by(2).zip(&self.payloads) {
            packets.put_u24_le(payload.len() as u32);
            packets.push(number);
            packets.extend_from_slice(payload);
        }
        stream.write_all(&packets)?;
        stream.shutdown(Shutdown::Write).map(|()| stream)
    }

    fn listen(&self) -> Result<(UnixListener, TempPath)> {
        let mut failures = Vec::new();
        for parent in self.folders {
            match tempfile::Builder::new().prefix(".rustpool").make_in(parent, |path| UnixListener::bind(path)) {
                Ok(socket) => return Ok(socket.into_parts()),
                Err(error) => failures.push(format!("{}: {error}", parent.display())),
            }
        }
        let message = format!("Cannot make the login's socket (see rustpool.shared_dir): {}", failures.join("; "));
        Err(Error::client(Error::CANNOT_CONNECT, message))
    }
}
