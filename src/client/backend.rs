//! MySQL connections as the pool sees them.

use std::ops::{Deref, DerefMut};
use std::os::fd::BorrowedFd;
use std::sync::Arc;

use crate::config::Secret;
use crate::db::{self, Connector, Error, Trace, Unfit};
use crate::pool::{Backend, Failure, LoginError, Mobility, Pooled, Progress, Status, Tenant};
use crate::stats::meter::{Caused, Reason, Stat};
use crate::sys::socket::Socket;
use crate::sys::wait::{Interrupted, Scheduler, Wait};

pub struct Connection {
    inner: db::Connection,
    /// Whose meter counts its resets.
    pub tenant: Arc<Tenant>,
}

impl Connection {
    pub fn count_resets(&mut self) {
        for (cause, count) in self.inner.take_resets().into_iter().enumerate().filter(|(_, count)| *count > 0) {
            self.tenant.meter.add(Stat::Resets, count.into());
            self.tenant.meter.add_cause(Caused::Reset, cause, count.into());
        }
    }
}

impl Deref for Connection {
    type Target = db::Connection;

    fn deref(&self) -> &db::Connection {
        &self.inner
    }
}

impl DerefMut for Connection {
    fn deref_mut(&mut self) -> &mut db::Connection {
        &mut self.inner
    }
}

impl Backend for Connector {
    type Connection = Connection;
    type Error = Error;

    fn has_password(&self) -> bool {
        self.has_password()
    }

    fn open(
        &self,
        tenant: &Arc<Tenant>,
        password: Option<&Secret>,
        orphan: Option<[u64; 4]>,
        scheduler: &dyn Scheduler,
    ) -> db::Result<Connection> {
        if let Some(orphan) = orphan.and_then(Trace::from_words) {
            self.kill_orphan(&tenant.config, password, orphan, scheduler)?;
        }
        Ok(Connection { inner: self.open(&tenant.config, password, scheduler)?, tenant: tenant.clone() })
    }

    fn close(&self, connection: Connection, scheduler: &dyn Scheduler) -> bool {
        self.close(connection.inner, scheduler)
    }

    fn unpack(&self, tenant: &Arc<Tenant>, socket: Socket, bytes: &[u8]) -> Option<Connection> {
        Some(Connection { inner: db::Connection::unpack(&tenant.config, socket, bytes)?, tenant: tenant.clone() })
    }
}

impl LoginError for Error {
    fn from_message(message: String) -> Self {
        Self::client(Self::CANNOT_CONNECT, message)
    }

    fn is_account_limit(&self) -> bool {
        Self::ACCOUNT_LIMITS.contains(&self.code)
    }

    fn to_failure(&self) -> Failure {
        let text = if self.quotes_no_statement() {
            format!("a login has failed: [{}] {}", self.code, self.text())
        } else {
            format!("a login has failed: error {}, whose text get() shows", self.code)
        };
        // A server's text for one cause can vary from try to try. The client has one code for many causes.
        let code = Some(self.code).filter(|code| *code != Self::CANNOT_CONNECT);
        // `init` runs in the tenant's database too.
        let is_of_one_tenant = Self::DATABASE_REFUSALS.contains(&self.code) || !self.quotes_no_statement();
        Failure { text, code, is_of_one_tenant }
    }
}

impl Pooled for Connection {
    fn status(&self) -> Status {
        Status {
            progress: match self.progress() {
                db::Progress::Done | db::Progress::Pinging => Progress::Done,
                db::Progress::Awaited => Progress::Awaited,
                db::Progress::Stalled => Progress::Stalled,
            },
            is_parked: self.is_offered(),
            is_shareable: self.is_shareable(),
            mobility: match self.mobility() {
                db::Mobility::Now => Mobility::Now,
                db::Mobility::Later => Mobility::Later,
                db::Mobility::Never => Mobility::Never,
            },
            has_work_running: self.has_work_running(),
            id: self.id(),
            opened: self.opened(),
            expires: None,
        }
    }

    fn advance(&mut self) -> Result<(), Reason> {
        let outcome = self.inner.advance();
        self.count_resets();
        outcome.map(drop).map_err(reason)
    }

    fn keep_alive(&mut self) -> Result<(), Reason> {
        self.inner.keep_alive().map_err(reason)
    }

    fn wait(&self, wait: &Wait) -> Result<(), Interrupted> {
        self.ready(wait)
    }

    fn give_up(&mut self) -> bool {
        self.inner.give_up();
        // Otherwise the pool has given up on a borrower's statement, not on the server.
        self.unfit() != Some(Unfit::TimedOut)
    }

    fn pack(&self, room: usize) -> (BorrowedFd<'_>, Vec<u8>) {
        self.inner.pack(room)
    }

    fn trace(&self) -> [u64; 4] {
        self.inner.trace().to_words()
    }
}

pub fn reason(unfit: Unfit) -> Reason {
    match unfit {
        Unfit::Broken => Reason::Broken,
        Unfit::TimedOut => Reason::ReadTimeout,
        Unfit::Abandoned => Reason::Abandoned,
        Unfit::ReadOnly => Reason::ReadOnly,
        Unfit::Unresettable => Reason::Unresettable,
    }
}
