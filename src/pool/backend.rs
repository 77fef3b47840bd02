//! What the pool needs of the things that it holds.

use std::sync::Arc;
use std::time::Instant;

use zeroize::Zeroizing;

use super::outage::Failure;
use super::tenant::Tenant;
use crate::config::{Config, Secret};
use crate::host::cap::Trace;
use crate::stats::meter::Reason;
use crate::sys::socket::Socket;
use crate::sys::wait::{Interrupted, Scheduler, Wait};

/// Opens and closes the connections of one group. The pool calls it outside its lock.
pub trait Backend: Send + Sync + 'static {
    type Connection: Pooled;
    type Error: LoginError;

    /// Whether `open` can do without a password, because an earlier one has worked and has not been refused since.
    fn has_password(&self) -> bool;

    /// A hash of what decides which server a login of this process would reach and accept. May read files.
    fn route(&self, config: &Config) -> u64;

    /// Logs in. `orphan` is a connection of a process that has died, whose statement has to be stopped first.
    fn open(
        &self,
        tenant: &Arc<Tenant>,
        password: Option<&Secret>,
        orphan: Option<Trace>,
        scheduler: &dyn Scheduler,
    ) -> Result<Self::Connection, Self::Error>;

    /// The connection may be in any state, parked too. False if its statement may still be running on the server.
    fn close(&self, connection: Self::Connection, scheduler: &dyn Scheduler) -> bool;

    /// Reads what `Pooled::pack` has written in another process, perhaps for another tenant.
    fn unpack(&self, tenant: &Arc<Tenant>, socket: Socket, bytes: &[u8]) -> Option<Self::Connection>;
}

/// Why a login has failed.
pub trait LoginError: Clone + Send + 'static {
    /// For a login that the pool could not carry out.
    fn from_message(message: String) -> Self;

    /// For a caller that needs a certain server, which so many logins have not reached.
    fn other_server(logins: usize) -> Self;

    /// Whether the account has too many connections.
    fn is_account_limit(&self) -> bool;

    /// What to log if no caller hears of it.
    fn to_failure(&self) -> Failure;
}

/// A connection. The pool calls no method but `status` under its lock.
pub trait Pooled: Send + 'static {
    /// Makes no system call.
    fn status(&self) -> Status;

    /// Begins to move a parked session off, writes what is unsent, reads the replies that have come, and checks for a
    /// close behind them. Never waits.
    fn advance(&mut self) -> Result<(), Reason>;

    /// Queues a command that shows whether the server is still there. `advance` follows.
    fn keep_alive(&mut self) -> Result<(), Reason>;

    /// Waits until `advance` can get further.
    fn wait(&self, wait: &Wait) -> Result<(), Interrupted>;

    /// Its replies have not come in time, and it will be closed. True if that is to be logged as a lost connection.
    fn give_up(&mut self) -> bool;

    /// Its socket, and at most `room` bytes from which another process carries on. Called only with `Mobility::Now`.
    /// They may hold keys, and must be unpacked once at most.
    fn pack(self, room: usize) -> (Socket, Zeroizing<Vec<u8>>);

    /// What tells it apart on its server. The first word is never zero, and the last is `Status::server`.
    fn trace(&self) -> Trace;
}

#[derive(Clone, Copy, Debug)]
pub struct Status {
    pub progress: Progress,
    /// A session under `multiplex` is still on it.
    pub is_parked: bool,
    /// Nobody else can use it after that session, so that to take it away costs a login.
    pub closes_without_session: bool,
    /// Another tenant may have it.
    pub is_shareable: bool,
    pub mobility: Mobility,
    /// A statement of its last borrower is still running, and must be allowed to finish.
    pub has_work_running: bool,
    /// The server's number for it.
    pub id: u32,
    pub opened: Instant,
    /// A deadline of its own, which counts beside `max_lifetime`.
    pub expires: Option<Instant>,
    /// Tells the servers behind one address apart.
    pub server: u64,
    /// `Backend::route` at its login.
    pub route: u64,
}

impl Status {
    /// Whether a borrower may have it as it is.
    pub fn is_ready(&self) -> bool {
        self.progress == Progress::Done && !self.is_parked
    }
}

/// How far the commands between two borrowers have got.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Progress {
    Done,
    /// All is written. The replies can stay unread until the connection is needed.
    Awaited,
    /// The server, or a parked session that has begun to leave, gets no further until `advance` is called.
    Stalled,
}

/// Whether a connection can go to another process.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mobility {
    /// Its unread replies go along.
    Now,
    /// Once its progress is `Done`.
    Later,
    Never,
}
