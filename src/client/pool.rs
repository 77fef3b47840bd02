//! A pool of MySQL connections: what happens to a connection as it is taken from the pool and given back.

use std::ops::Deref;
use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use super::backend::{Connection, reason};
use crate::config::Config;
use crate::db::{self, Connector, Deposit, Escaping, Facts};
use crate::pool::{self, Caller, Group, Guard, Pooled};
use crate::stats::meter::{Reason, Stat};
use crate::sys::wait::{self, Interrupted, Scheduler, Until, Wait};

pub type BorrowError = pool::BorrowError<db::Error>;
pub type Passwords = pool::Passwords<db::Error>;

type Seen = (Arc<Facts>, Escaping);

pub struct Pool {
    inner: pool::Pool<Connector>,
    /// Under `multiplex`, what its last connection showed, and how many logins had failed by then.
    last_seen: Mutex<(Option<Seen>, u64)>,
}

/// Why a connection has not entered a tenant's database.
enum Setback {
    Interrupted(Interrupted),
    Closes(Reason),
    Refused(db::Error, Result<(), Reason>),
}

impl Deref for Pool {
    type Target = pool::Pool<Connector>;

    fn deref(&self) -> &Self::Target {
        &self.inner
    }
}

impl Pool {
    pub(super) fn new(config: Arc<Config>, group: Arc<Group<Connector>>, shared_dir: &Path) -> Arc<Self> {
        Arc::new(Self { inner: pool::Pool::new(config, group, shared_dir), last_seen: Mutex::default() })
    }

    /// The gauges and counters of this pool in this process, and the seconds spent waiting.
    pub fn stats(&self) -> ([(&'static str, u64); 13], f64) {
        let count = |stat| self.meter().count(stat);
        let usage = self.usage();
        let counts = [
            ("max", self.config().max as u64),
            ("open", (usage.idle + usage.in_use) as u64),
            ("idle", usage.idle as u64),
            ("in_use", usage.in_use as u64),
            ("waiting", usage.waiting as u64),
            ("acquired", count(Stat::Acquired)),
            ("created", count(Stat::Created)),
            ("broken", count(Stat::Broken)),
            ("timeouts", count(Stat::Timeouts)),
            ("resets", count(Stat::Resets)),
            ("leaks", count(Stat::Leaks)),
            ("statement_cache_hits", count(Stat::CacheHits)),
            ("statement_cache_misses", count(Stat::CacheMisses)),
        ];
        (counts, self.meter().seconds_waited())
    }

    pub fn count_slow_statement(&self) {
        self.meter().add(Stat::SlowStatements, 1);
    }

    /// How many more borrowers `$max` allows, and how many callers wait.
    pub fn vacancy(&self) -> (usize, usize) {
        let usage = self.usage();
        (self.config().max.saturating_sub(usage.in_use), usage.waiting)
    }

    /// `None` if a login has failed since.
    pub(super) fn last_seen(&self) -> Option<Seen> {
        let (seen, failures) = &*self.last_seen.lock();
        seen.clone().filter(|_| *failures == self.meter().count(Stat::ConnectErrors))
    }

    pub(super) fn set_last_seen(&self, seen: Option<Seen>) {
        *self.last_seen.lock() = (seen, self.meter().count(Stat::ConnectErrors));
    }

    /// Fills `held` with a connection that is in this tenant's database. After a failure the caller must `withdraw`.
    pub(super) fn get(
        &self,
        caller: &Caller<db::Error>,
        held: &mut Option<Guard<Connection>>,
        started: Instant,
        timeout: Option<Duration>,
    ) -> Result<(), BorrowError> {
        let wait = Wait::until(caller.scheduler, self.deadline(started, timeout));
        loop {
            self.acquire(caller, held, started, timeout)?;
            let entry = held.as_mut().expect("acquired");
            let Err(setback) = self.enter_database(&mut entry.connection, &wait) else {
                self.accept(entry);
                return Ok(());
            };
            let mut take = || held.take().expect("acquired");
            match setback {
                Setback::Interrupted(Interrupted::Cancelled) => return Err(BorrowError::Cancelled),
                Setback::Interrupted(Interrupted::TimedOut) => self.set_aside(take()),
                Setback::Closes(reason) => self.discard(take(), reason),
                Setback::Refused(error, outcome) => {
                    self.refuse(take(), outcome);
                    return Err(BorrowError::Connect(error));
                }
            }
        }
    }

    fn enter_database(&self, connection: &mut Connection, wait: &Wait) -> Result<(), Setback> {
        if connection.tenant != *self.tenant() {
            connection.tenant = self.tenant().clone();
        }
        while connection.switch(self.config()).map_err(reason).map_err(Setback::Closes)? {
            let deadline = wait::earlier(wait.deadline, wait::deadline(self.config().connect_timeout));
            loop {
                let outcome = connection.advance();
                if let Some(error) = connection.take_refusal() {
                    return Err(Setback::Refused(error, outcome));
                }
                outcome.map_err(Setback::Closes)?;
                if connection.status().is_ready() {
                    break;
                }
                connection.wait(&Wait { deadline, ..*wait }).map_err(Setback::Interrupted)?;
            }
        }
        Ok(())
    }

    /// Writes the connection's return trip, and never waits for the server.
    pub(super) fn put(&self, mut entry: Guard<Connection>, now: Instant) {
        let outcome = match entry.connection.unfit() {
            Some(unfit) => Err(reason(unfit)),
            None if self.is_dedicated() && !entry.connection.has_work_running() => Err(Reason::Dedicated),
            None => entry.connection.clean().map(drop).map_err(reason),
        };
        entry.connection.count_resets();
        self.give_back(entry, outcome, now);
    }

    /// `number` counts the lease's offers.
    pub(super) fn offer(&self, mut entry: Guard<Connection>, deposit: &Arc<Deposit>, number: usize, now: Instant) {
        entry.connection.offer(deposit);
        entry.connection.count_resets();
        match entry.connection.unfit() {
            Some(unfit) => self.give_back(entry, Err(reason(unfit)), now),
            None => self.park(entry, number, now),
        }
    }

    /// The connection that was offered with this deposit, if nobody has wanted it.
    pub(super) fn take_back(&self, deposit: &Arc<Deposit>, next_use: Option<Instant>) -> Option<Guard<Connection>> {
        if !deposit.is_awaited() {
            return None;
        }
        let mut entry = self.take_parked(|connection| connection.is_offered_by(deposit), next_use)?;
        entry.connection.resume();
        Some(entry)
    }

    /// Whoever has taken the offered connection may have to ask the server for a part of the session.
    pub(super) fn await_deposit(
        &self,
        deposit: &Deposit,
        scheduler: &dyn Scheduler,
        started: Instant,
        timeout: Option<Duration>,
    ) -> Result<(), BorrowError> {
        // As in `acquire`, a timeout of zero does not bound a wait for the server.
        let limit =
            timeout.and_then(|timeout| if timeout.is_zero() { self.config().connect_timeout } else { Some(timeout) });
        let until = Until { deadline: limit.map(|limit| started + limit), ..Until::default() };
        deposit.wait(scheduler, until).map_err(|why| match why {
            Interrupted::TimedOut => BorrowError::TimedOut("its last connection has not answered".into()),
            Interrupted::Cancelled => BorrowError::Cancelled,
        })
    }
}
