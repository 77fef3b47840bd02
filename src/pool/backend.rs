//! What the pool needs of the things that it holds. `db` describes each call.

use std::os::fd::BorrowedFd;
use std::sync::Arc;
use std::time::Instant;

use crate::config::{Config, Secret};
use crate::db::{self, Cleanup, Connection, Connector, Mobility, Progress, Resets, Trace, Unfit};
use crate::sys::socket::Socket;
use crate::sys::wait::{Interrupted, Scheduler, Wait};

pub trait Backend: Send + Sync + 'static {
    type Connection: Poolable;

    fn has_password(&self) -> bool;
    /// First kills `orphan`.
    fn open(
        &self,
        config: &Arc<Config>,
        password: Option<&Secret>,
        orphan: Option<Trace>,
        scheduler: &dyn Scheduler,
    ) -> db::Result<Self::Connection>;
    fn close(&self, connection: Self::Connection, scheduler: &dyn Scheduler) -> bool;
}

/// Those that only touch a field, down to `is_offered`, are called under the pool's lock too.
pub trait Poolable: Sized + Send + 'static {
    fn progress(&self) -> Progress;
    fn is_shareable(&self) -> bool;
    fn mobility(&self) -> Mobility;
    fn opened(&self) -> Instant;
    fn id(&self) -> u32;
    fn take_resets(&mut self) -> Resets;
    fn is_offered(&self) -> bool;
    fn vacate(&mut self) -> Result<(), Unfit>;
    fn trace(&self) -> Option<Trace>;
    fn pack(&self, room: usize) -> (BorrowedFd<'_>, Vec<u8>);
    fn unpack(config: &Arc<Config>, socket: Socket, bytes: &[u8]) -> Option<Self>;
    fn switch(&mut self, config: &Arc<Config>) -> Result<bool, Unfit>;
    fn take_refusal(&mut self) -> Option<db::Error>;
    fn unfit(&self) -> Option<Unfit>;
    fn has_work_running(&self) -> bool;
    fn clean(&mut self) -> Result<Cleanup, Unfit>;
    fn keep_alive(&mut self) -> Result<(), Unfit>;
    fn advance(&mut self) -> Result<Progress, Unfit>;
    fn advance_to_lend(&mut self) -> Result<Progress, Unfit> {
        self.advance()
    }
    fn ready(&self, wait: &Wait) -> Result<(), Interrupted>;
    fn give_up(&mut self);
}

impl Backend for Connector {
    type Connection = Connection;

    fn has_password(&self) -> bool {
        self.has_password()
    }

    fn open(
        &self,
        config: &Arc<Config>,
        password: Option<&Secret>,
        orphan: Option<Trace>,
        scheduler: &dyn Scheduler,
    ) -> db::Result<Connection> {
        orphan.map_or(Ok(()), |orphan| self.kill_orphan(config, password, orphan, scheduler))?;
        self.open(config, password, scheduler)
    }

    fn close(&self, connection: Connection, scheduler: &dyn Scheduler) -> bool {
        self.close(connection, scheduler)
    }
}

impl Poolable for Connection {
    fn progress(&self) -> Progress {
        self.progress()
    }

    fn is_shareable(&self) -> bool {
        self.is_shareable()
    }

    fn mobility(&self) -> Mobility {
        self.mobility()
    }

    fn opened(&self) -> Instant {
        self.opened()
    }

    fn id(&self) -> u32 {
        self.id()
    }

    fn take_resets(&mut self) -> Resets {
        self.take_resets()
    }

    fn is_offered(&self) -> bool {
        self.is_offered()
    }

    fn vacate(&mut self) -> Result<(), Unfit> {
        self.vacate()
    }

    fn trace(&self) -> Option<Trace> {
        Some(self.trace())
    }

    fn pack(&self, room: usize) -> (BorrowedFd<'_>, Vec<u8>) {
        self.pack(room)
    }

    fn unpack(config: &Arc<Config>, socket: Socket, bytes: &[u8]) -> Option<Self> {
        Self::unpack(config, socket, bytes)
    }

    fn switch(&mut self, config: &Arc<Config>) -> Result<bool, Unfit> {
        self.switch(config)
    }

    fn take_refusal(&mut self) -> Option<db::Error> {
        self.take_refusal()
    }

    fn unfit(&self) -> Option<Unfit> {
        self.unfit()
    }

    fn has_work_running(&self) -> bool {
        self.has_work_running()
    }

    fn clean(&mut self) -> Result<Cleanup, Unfit> {
        self.clean()
    }

    fn keep_alive(&mut self) -> Result<(), Unfit> {
        self.keep_alive()
    }

    fn advance(&mut self) -> Result<Progress, Unfit> {
        self.advance()
    }

    fn advance_to_lend(&mut self) -> Result<Progress, Unfit> {
        self.advance_to_lend()
    }

    fn ready(&self, wait: &Wait) -> Result<(), Interrupted> {
        self.ready(wait)
    }

    fn give_up(&mut self) {
        self.give_up();
    }
}
