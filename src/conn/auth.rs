//! Has the mysql crate answer the server's packets during a login.
//!
//! The crate blocks, and takes no stream but one that it opens. So for each answer it connects to a
//! private socket, is sent all that the server has said so far, and runs until it wants more.
//! It never waits for the network, and its 8 MiB of buffers last for a moment.

use std::fmt::Display;
use std::fs::File;
use std::io::{self, Read};
use std::net::{Ipv4Addr, SocketAddr, TcpListener};
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixListener;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::PathBuf;
use std::sync::Arc;
use std::thread;
use std::time::Duration;

use mysql::DriverError::CouldNotConnect;
use mysql::OptsBuilder;
use mysql::consts::{CapabilityFlags, DEFAULT_MAX_ALLOWED_PACKET};
use mysql_common::io::{BufMutExt, ParseBuf};
use r2d2::ManageConnection;
use r2d2_mysql::MySqlConnectionManager;
use rustix::io::retry_on_intr;
use rustix::net::sockopt::socket_peercred;
use rustix::net::{SendFlags, Shutdown, SocketFlags};
use tempfile::TempPath;

use super::error::{Error, Result};
use crate::config::{Config, Secret};
use crate::protocol::handshake::Step;
use crate::protocol::{LARGEST_PAYLOAD, Violation};

/// Reached only if the socket's other end fails.
const CRATE_TIMEOUT: Option<Duration> = Some(Duration::from_secs(5));
const STACK_BYTES: usize = 512 << 10;
/// caching_sha2_password's request for the password itself.
const SHA2_WANTS_PASSWORD: u8 = 4;

/// How the crate reaches the private socket, and so how it is told from a stranger.
enum Route {
    /// The kernel names the peer's process.
    Unix(TempPath),
    /// For a process that can write to no folder. The crate cannot connect to an abstract unix socket.
    /// It binds `source`, which no other socket can have at the same time.
    Loopback { port: u16, source: SocketAddr },
}

impl Route {
    fn options(&self, options: OptsBuilder) -> OptsBuilder {
        match self {
            Self::Unix(path) => options.socket(Some(path.to_string_lossy())),
            Self::Loopback { port, source } => {
                options.ip_or_hostname(Some("127.0.0.1")).tcp_port(*port).bind_address(Some(*source))
            }
        }
    }

    fn is_from_crate(&self, stream: &OwnedFd) -> bool {
        match self {
            Self::Unix(_) => socket_peercred(stream).is_ok_and(|peer| peer.pid == rustix::process::getpid()),
            Self::Loopback { source, .. } => rustix::net::getpeername(stream) == Ok(Some((*source).into())),
        }
    }
}

pub struct Authenticator<'a> {
    options: OptsBuilder,
    password: Secret,
    /// Where a unix socket may be made, in order.
    folders: &'a [PathBuf],
    /// The server's payloads so far, the greeting first.
    payloads: Vec<Vec<u8>>,
}

impl<'a> Authenticator<'a> {
    /// It gives the password in clear to a plugin that asks for that. The caller must keep such
    /// requests from it when the real transport is not private.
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
            .read_timeout(CRATE_TIMEOUT)
            .write_timeout(CRATE_TIMEOUT)
            // It would give its own name as the client's.
            .connect_attrs::<String, String>(None)
            .additional_capabilities(capabilities);
        Self { options, password: password.clone(), folders, payloads: Vec::new() }
    }

    /// The answer to the server's next packet, which must be one that has an answer.
    pub fn answer(&mut self, payload: &[u8]) -> Result<Vec<u8>> {
        // Not through the crate, so that the password never crosses the loopback interface.
        if !self.payloads.is_empty() && asks_for_password(payload) {
            return Ok([self.password.reveal().as_bytes(), &[0]].concat());
        }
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
        let cannot_run =
            |cause: &dyn Display| Error::client(Error::CANNOT_CONNECT, format!("Cannot run the login: {cause}"));
        let (listener, route) = self.listen()?;
        let listener = Arc::new(listener);
        let if_listening = Arc::downgrade(&listener);
        let options = route.options(self.options.clone());
        // The crate gets the new thread, and so a heap of its own. Among the connections' memory, its buffers would
        // leave touched pages behind at each login.
        let client = thread::Builder::new().stack_size(STACK_BYTES).spawn(move || {
            let outcome = run_crate(options);
            // Ends the `accept` if the crate has not connected.
            if let Some(listener) = if_listening.upgrade() {
                let _best_effort = rustix::net::shutdown(listener, Shutdown::Both);
            }
            outcome
        });
        let client = client.map_err(|error| cannot_run(&error))?;
        let served = self.serve(listener, &route);
        let outcome = client.join().expect("it catches its panics")?;
        let mut stream = match (served, &outcome) {
            // After any failure but the EINVAL of our own shutdown, the crate has only found the listener closed.
            (Err(error), _) if error.kind() != io::ErrorKind::InvalidInput => return Err(cannot_run(&error)),
            (_, Some(mysql::Error::DriverError(cause @ CouldNotConnect(_)))) => return Err(cannot_run(cause)),
            (served, _) => File::from(served.map_err(|error| cannot_run(&error))?),
        };
        let mut written = Vec::with_capacity(1024);
        match stream.read_to_end(&mut written) {
            // A reset only shows that the crate has stopped before the end of the packets.
            Err(error) if error.kind() != io::ErrorKind::ConnectionReset => Err(cannot_run(&error)),
            _ => Ok((written, outcome)),
        }
    }

    /// It owns the listener, whose close ends the crate's wait if `accept` fails.
    fn serve(&self, listener: Arc<OwnedFd>, route: &Route) -> io::Result<OwnedFd> {
        let stream = loop {
            let stream = retry_on_intr(|| rustix::net::accept_with(&listener, SocketFlags::CLOEXEC))?;
            if route.is_from_crate(&stream) {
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
        let mut rest = &packets[..];
        while !rest.is_empty() {
            let sent = retry_on_intr(|| rustix::net::send(&stream, rest, SendFlags::NOSIGNAL))?;
            rest = &rest[sent..];
        }
        rustix::net::shutdown(&stream, Shutdown::Write)?;
        Ok(stream)
    }

    fn listen(&self) -> Result<(OwnedFd, Route)> {
        let mut failures = Vec::new();
        for parent in self.folders {
            match tempfile::Builder::new().prefix(".rustpool").make_in(parent, |path| UnixListener::bind(path)) {
                Ok(socket) => {
                    let (listener, path) = socket.into_parts();
                    return Ok((listener.into(), Route::Unix(path)));
                }
                Err(error) => failures.push(format!("{}: {error}", parent.display())),
            }
        }
        listen_on_loopback().map_err(|error| {
            failures.push(format!("127.0.0.1: {error}"));
            let message = format!("Cannot make the login's socket (see rustpool.shared_dir): {}", failures.join("; "));
            Error::client(Error::CANNOT_CONNECT, message)
        })
    }
}

/// Gives the error at which the crate has stopped.
fn run_crate(options: OptsBuilder) -> std::result::Result<Option<mysql::Error>, Violation> {
    // The crate would abort the process if it could not have its two buffers.
    let mut room = [Vec::<u8>::new(), Vec::new()];
    for buffer in &mut room {
        buffer.try_reserve(DEFAULT_MAX_ALLOWED_PACKET)?;
    }
    drop(std::hint::black_box(room));
    // It panics on some malformed packets.
    let connect = || MySqlConnectionManager::new(options).connect().err();
    Ok(catch_unwind(AssertUnwindSafe(connect)).unwrap_or_default())
}

fn listen_on_loopback() -> io::Result<(OwnedFd, Route)> {
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
    let port = listener.local_addr()?.port();
    // The port is free on the other loopback addresses, and a stranger cannot guess which one to take first.
    let mut random = [0; 3];
    openssl::rand::rand_bytes(&mut random)?;
    let source = Ipv4Addr::new(127, random[0].clamp(1, 254), random[1], random[2]);
    Ok((listener.into(), Route::Loopback { port, source: (source, port).into() }))
}

fn asks_for_password(payload: &[u8]) -> bool {
    match Step::parse(payload) {
        Ok(Step::Switch { plugin, .. }) => plugin == b"mysql_clear_password",
        Ok(Step::More(data)) => data.first() == Some(&SHA2_WANTS_PASSWORD),
        _ => false,
    }
}
