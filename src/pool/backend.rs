//! What the pool needs of the things that it holds. `db` describes each call.

use crate::db::{self, Cleanup, Connection, Connector, Progress, Unfit};
use crate::sys::wait::{Interrupted, Scheduler, Wait};

pub trait Backend: Send + Sync + 'static {
    type Connection: Poolable;

    fn open(&self, scheduler: &dyn Scheduler) -> db::Result<Self::Connection>;
    fn close(&self, connection: Self::Connection, scheduler: &dyn Scheduler);
}

/// Only `progress` is called under the pool's lock.
pub trait Poolable: Send + 'static {
    fn progress(&self) -> Progress;
    fn unfit(&self) -> Option<Unfit>;
    fn has_work_running(&self) -> bool;
    fn clean(&mut self) -> Result<Cleanup, Unfit>;
    fn keep_alive(&mut self) -> Result<(), Unfit>;
    fn advance(&mut self) -> Result<Progress, Unfit>;
    fn ready(&self, wait: &Wait) -> Result<(), Interrupted>;
    fn give_up(&mut self);
}

impl Backend for Connector {
    type Connection = Connection;

    fn open(&self, scheduler: &dyn Scheduler) -> db::Result<Connection> {
        self.open(scheduler)
    }

    fn close(&self, connection: Connection, scheduler: &dyn Scheduler) {
        self.close(connection, scheduler);
    }
}

impl Poolable for Connection {
    fn progress(&self) -> Progress {
        self.progress()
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

    fn ready(&self, wait: &Wait) -> Result<(), Interrupted> {
        self.ready(wait)
    }

    fn give_up(&mut self) {
        self.give_up();
    }
}
