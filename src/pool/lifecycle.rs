//! A group's work on single connections: opening one, waiting for its replies, and closing it. All of it may wait or
//! make system calls, so it runs outside the group's lock, and knows nothing of the group's state.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use super::backend::{Backend, LoginError, Pooled};
use super::counts::Phase;
use super::entry::{Entry, Generation};
use super::housekeeper::Counted;
use super::outage::{Failure, Outage};
use super::pin_mark::PinMark;
use super::share::{Demand, Login};
use super::tenant::Tenant;
use super::timer::jitter;
use crate::config::{Config, Secret};
use crate::host::cap::{self, Cap, Permit};
use crate::host::handover::Parcel;
use crate::host::wish::Wish;
use crate::stats::listing::{Among, Listed, Listing, Row};
use crate::stats::meter::{Reason, Stat, Timing};
use crate::sys::wait::{self, Scheduler, Until, Wait};

/// How long an account may stay at its limit although `host_max` has a free permit.
const ACCOUNT_LAG: Duration = Duration::from_secs(2);
/// How long the statement of a borrower that has left may go on before it is stopped.
const LONGEST_WORK: Duration = Duration::from_secs(600);

const PANICKED: &str = "RustPool hit an internal error; the details are on stderr";
const LOST: &str = "an idle connection is lost: the server has closed it, or does not answer";
const READ_ONLY: &str = "the server has turned read-only";
const NOT_STOPPED: &str = "no login was possible to stop a closed connection's statement, which may still run";

pub struct Lifecycle<B> {
    pub backend: B,
    config: Arc<Config>,
    shared_dir: PathBuf,
    /// Marks its connections' rows as those under one cap. Zero without `host_max`.
    pub cap_word: u64,
    /// `None` if failures are not logged.
    outage: Option<Mutex<Outage>>,
    /// Each connection holds that of its server.
    servers: Mutex<Vec<Arc<u64>>>,
}

impl<B: Backend> Lifecycle<B> {
    pub fn new(backend: B, config: Arc<Config>, shared_dir: &Path, logs_failures: bool) -> Self {
        let cap_word = config.host_max.map_or(0, |_| cap::account(&config.server) as u64 | 1);
        let outage = logs_failures.then_some(Mutex::default());
        Self { backend, config, shared_dir: shared_dir.into(), cap_word, outage, servers: Mutex::default() }
    }

    /// `None` without `host_max`.
    pub fn join_cap(&self) -> Result<Option<Arc<Cap>>, String> {
        let join = |limit| Cap::join(&self.shared_dir, &self.config.server, limit);
        self.config.host_max.map(join).transpose().map_err(|why| format!("host_max {why}"))
    }

    pub fn route(&self) -> u64 {
        self.backend.route(&self.config)
    }

    pub fn list_in_use(&self, among: Among) -> Vec<Listed> {
        Listing::get(&self.shared_dir).map(|listing| listing.read(among)).unwrap_or_default()
    }

    /// Whether the group has a connection to its server.
    pub fn has_connection_for(&self, wish: Wish) -> bool {
        self.servers.lock().iter().any(|server| Arc::strong_count(server) > 1 && wish.takes_server(**server))
    }

    fn share_server(&self, server: u64) -> Arc<u64> {
        let mut servers = self.servers.lock();
        servers.retain(|known| Arc::strong_count(known) > 1 || **known == server);
        match servers.iter().find(|known| ***known == server) {
            Some(known) => known.clone(),
            None => servers.push_mut(server.into()).clone(),
        }
    }

    /// A failure frees the login's permit.
    pub fn open(
        &self,
        login: Login,
        password: Option<&Secret>,
        scheduler: &dyn Scheduler,
    ) -> Result<Box<Entry<B::Connection>>, B::Error> {
        let started = Instant::now();
        let row = self.list(&login.tenant);
        let meter = &login.tenant.meter;
        let outcome = contain(|| self.log_in(&login, password, scheduler));
        let connection = match outcome.unwrap_or_else(|| Err(B::Error::from_message(PANICKED.into()))) {
            Ok(connection) => connection,
            Err(error) => {
                meter.add(Stat::ConnectErrors, 1);
                return Err(error);
            }
        };
        meter.add(Stat::Created, 1);
        meter.time(Timing::Connect, started.elapsed());
        if let Some(outage) = &self.outage {
            outage.lock().end();
            login.tenant.outage.lock().end();
        }
        if let Some(permit) = &login.permit {
            permit.set_trace(Some(connection.trace()));
        }
        let mut entry = self.entry(connection, login.tenant, login.permit, row);
        entry.generation = login.generation;
        entry.is_replacement = login.demand == Demand::Replacement;
        Ok(entry)
    }

    fn log_in(
        &self,
        login: &Login,
        password: Option<&Secret>,
        scheduler: &dyn Scheduler,
    ) -> Result<B::Connection, B::Error> {
        let orphan = login.permit.as_ref().and_then(Permit::trace);
        let give_up = Instant::now() + ACCOUNT_LAG;
        loop {
            match self.backend.open(&login.tenant, password, orphan, scheduler) {
                // A killed process frees its permit before the server has noticed its death.
                Err(error) if login.permit.is_some() && error.is_account_limit() && Instant::now() < give_up => {
                    let _elapsed = scheduler.wait(Until::elapsed(Duration::from_millis(10)));
                }
                outcome => return outcome,
            }
        }
    }

    /// What cannot be read is dropped, which closes its socket and frees its permit.
    pub fn unpack(&self, tenant: Arc<Tenant>, parcel: Parcel) -> Option<Box<Entry<B::Connection>>> {
        let connection = self.backend.unpack(&tenant, parcel.socket, &parcel.state)?;
        let row = self.list(&tenant);
        Some(self.entry(connection, tenant, Some(parcel.permit), row))
    }

    /// A connection works unlisted too.
    pub fn list(&self, tenant: &Tenant) -> Row {
        let listing = Listing::get(&self.shared_dir);
        listing.map(|listing| listing.add(&tenant.config.name, self.cap_word)).unwrap_or_default()
    }

    fn entry(
        &self,
        connection: B::Connection,
        tenant: Arc<Tenant>,
        permit: Option<Permit>,
        mut row: Row,
    ) -> Box<Entry<B::Connection>> {
        let now = Instant::now();
        let status = connection.status();
        row.set_id(status.id);
        Box::new(Entry {
            connection,
            row,
            pin: PinMark::new(permit.as_ref()),
            tenant,
            former: None,
            permit,
            phase: Phase::Opening,
            closes: None,
            generation: Generation::default(),
            turn_began: now,
            was_lent: false,
            is_replacement: false,
            life_ends: self.config.max_lifetime.map(|lifetime| status.opened + lifetime.mul_f64(jitter())),
            idle_since: now,
            returned_on: None,
            unwanted_since: None,
            kept_until: None,
            _server: self.share_server(status.server),
            checked: now,
        })
    }

    /// Runs `first`, and waits until the connection is ready. `before_exit` is held while a borrower's statement runs.
    pub fn settle(
        &self,
        entry: &mut Entry<B::Connection>,
        first: fn(&mut B::Connection) -> Result<(), Reason>,
        mut before_exit: Option<Counted>,
        scheduler: &dyn Scheduler,
    ) -> Result<(), Reason> {
        let connection = &mut entry.connection;
        let work_ends = Instant::now() + LONGEST_WORK;
        let mut replies_due = None;
        let mut is_lost = true;
        let outcome = contain(|| {
            first(connection)?;
            loop {
                connection.advance()?;
                let status = connection.status();
                if status.is_ready() {
                    return Ok(());
                }
                let deadline = if status.has_work_running {
                    wait::earlier(wait::deadline(self.config.read_timeout), Some(work_ends))
                } else {
                    before_exit = None;
                    *replies_due.get_or_insert_with(|| wait::deadline(self.config.connect_timeout))
                };
                // Rows that keep coming would keep the wait from timing out.
                let is_late = deadline.is_some_and(|deadline| deadline <= Instant::now());
                if is_late || connection.wait(&Wait::until(scheduler, deadline)).is_err() {
                    is_lost = connection.give_up();
                    return Err(Reason::Broken);
                }
            }
        });
        let outcome = outcome.unwrap_or(Err(Reason::Broken));
        match outcome {
            Err(Reason::Broken) if is_lost => self.log_failure(&entry.tenant, Failure::new(LOST)),
            Err(Reason::ReadOnly) => self.log_failure(&entry.tenant, Failure::new(READ_ONLY)),
            _ => {}
        }
        entry.checked = Instant::now();
        outcome
    }

    /// Gives the permit only afterwards, so that a login which stops the connection's statement passes no limit.
    pub fn close(&self, entry: Entry<B::Connection>, scheduler: &dyn Scheduler) -> Option<Permit> {
        let has_ended = contain(|| self.backend.close(entry.connection, scheduler)) == Some(true);
        if !has_ended {
            self.log_failure(&entry.tenant, Failure::new(NOT_STOPPED));
        } else if let Some(permit) = &entry.permit {
            permit.set_trace(None);
        }
        entry.permit
    }

    pub fn log_failure(&self, tenant: &Tenant, failure: Failure) {
        if let Some(of_group) = &self.outage {
            let outage = if failure.is_of_one_tenant { &tenant.outage } else { of_group };
            outage.lock().note(&tenant.config.name, failure);
        }
    }
}

/// A panic costs a connection, and not its room in the pool.
pub fn contain<R>(work: impl FnOnce() -> R) -> Option<R> {
    catch_unwind(AssertUnwindSafe(work)).ok()
}
