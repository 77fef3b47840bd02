//! Opens and closes MySQL connections for the pool.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use super::memory::Memory;
use super::packing::{self, Extras};
use super::pooled::{Activity, PooledConnection};
use super::setup::set_up;
use crate::config::{Config, Secret};
use crate::conn::{Connector, Error, Fault, Result, Trace};
use crate::pool::{Backend, Failure, LoginError, Tenant};
use crate::sys::socket::Socket;
use crate::sys::wait::{self, Scheduler, Wait};

pub struct MySql {
    pub(super) connector: Connector,
    pub(super) memory: Arc<Memory>,
}

impl MySql {
    pub fn new(connector: Connector) -> Self {
        Self { connector, memory: Arc::default() }
    }
}

impl Backend for MySql {
    type Connection = PooledConnection;
    type Error = Error;

    fn has_password(&self) -> bool {
        self.connector.has_password()
    }

    fn route(&self, config: &Config) -> u64 {
        self.connector.route(config)
    }

    fn open(
        &self,
        tenant: &Arc<Tenant>,
        password: Option<&Secret>,
        orphan: Option<[u64; 4]>,
        scheduler: &dyn Scheduler,
    ) -> Result<PooledConnection> {
        let config = &tenant.config;
        if let Some(orphan) = orphan.and_then(Trace::from_words) {
            self.connector.kill_orphan(config, password, orphan, scheduler)?;
        }
        let checked = std::time::Instant::now();
        let (connection, (server, mut state)) =
            self.connector.open(config, password, scheduler, &|connection, login, wait| {
                set_up(connection, login, config, wait)
            })?;
        state.is_resettable &= !self.memory.ignores_resets.load(Relaxed);
        let extras = Extras { server: server.into(), flight: None, sent: checked, checked };
        let mut pooled = PooledConnection::new(connection, state, extras, self.memory.clone(), tenant.clone());
        pooled.run_ahead().map_err(|_| Error::gone_away())?;
        Ok(pooled)
    }

    fn close(&self, mut pooled: PooledConnection, scheduler: &dyn Scheduler) -> bool {
        let config = pooled.tenant.config.clone();
        pooled.end_parking(&Wait::until(scheduler, wait::deadline(Some(config.reply_timeout()))));
        drop(pooled.parking.take());
        if matches!(pooled.activity, Activity::Replying(..)) {
            pooled.connection.fault.get_or_insert(Fault::Abandoned);
        }
        let trace = Trace::of(&pooled.connection, &pooled.server.identity);
        self.connector.close(pooled.connection, trace, &config, scheduler)
    }

    fn unpack(&self, tenant: &Arc<Tenant>, socket: Socket, bytes: &[u8]) -> Option<PooledConnection> {
        let (connection, state, extras) = packing::unpack(socket, bytes, tenant.config.session.statement_cache)?;
        Some(PooledConnection::new(connection, state, extras, self.memory.clone(), tenant.clone()))
    }
}

impl LoginError for Error {
    fn from_message(message: String) -> Self {
        Self::client(Self::CANNOT_CONNECT, message)
    }

    fn other_server(logins: usize) -> Self {
        Self::client(2000, format!("{}: {logins} logins have all led to others", Self::OTHER_SERVER))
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
