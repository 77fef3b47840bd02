//! What the pool needs of the things that it holds. `db` describes each call.

use std::sync::Arc;

use crate::config::{Config, Secret};
use crate::db::{self, Cleanup, Connection, Connector, Progress, Unfit};
use crate::sys::wait::{Interrupted, Scheduler, Wait};

pub trait Backend: Send + Sync + 'static {
    type Connection: Poolable;

    fn has_password(&self) -> bool;
    fn open(
        &self,
        config: &Arc<Config>,
        password: Option<&Secret>,
        scheduler: &dyn Scheduler,
    ) -> db::Result<Self::Connection>;
    fn close(&self, connection: Self::Connection, scheduler: &dyn Scheduler);
}

/// Only `progress` and `is_shareable` are called under the pool's lock.
pub trait Poolable: Send + 'static {
    fn progress(&self) -> Progress;
    fn is_shareable(&self) -> bool;
    fn switch(&mut self, config: &Arc<Config>) -> Result<bool, Unfit>;
    fn take_refusal(&mut self) -> Option<db::Error>;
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

    fn has_password(&self) -> bool {
        self.has_password()
    }

    fn open(
        &self,
        config: &Arc<Config>,
        password: Option<&Secret>,
        scheduler: &dyn Scheduler,
    ) -> db::Result<Connection> {
        self.open(config, password, scheduler)
    }

    fn close(&self, connection: Connection, scheduler: &dyn Scheduler) {
        self.close(connection, scheduler);
    }
}

impl Poolable for Connection {
    fn progress(&self) -> Progress {
        self.progress()
    }

    fn is_shareable(&self) -> bool {
        self.is_shareable()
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

    fn ready(&self, wait: &Wait) -> Result<(), Interrupted> {
        self.ready(wait)
    }

    fn give_up(&mut self) {
        self.give_up();
    }
}
