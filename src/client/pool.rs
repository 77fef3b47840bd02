//! A pool of MySQL connections: what happens to a connection as it is taken from the pool and given back.

use std::ops::Deref;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use super::audit::Records;
use super::backend::MySql;
use super::pooled::{PooledConnection, Setback};
use super::return_trip;
use super::server::Server;
use crate::config::Config;
use crate::conn::{Error, Peer};
use crate::pool::{self, Caller, Group, Guard};
use crate::session::{Defaults, Goal, Settings};
use crate::stats::meter::{Reason, Stat};
use crate::sys::wait::{self, Interrupted, Wait};

/// How long a caller waits for a renewal or a tenant's switch before it takes another connection.
const PATIENCE: Duration = Duration::from_secs(1);

pub type BorrowError = pool::BorrowError<Error>;
pub type Passwords = pool::Passwords<Error>;
pub(super) type Entry = Guard<PooledConnection>;

/// What a session can begin with while it has no connection.
#[derive(Clone)]
pub(super) struct Seen {
    pub server: Arc<Server>,
    pub defaults: Arc<Defaults>,
    failed_logins: u64,
}

pub struct Pool {
    inner: pool::Pool<MySql>,
    /// Under `multiplex`, what its last connection has shown.
    last_seen: Mutex<Option<Seen>>,
    has_met_proxysql: AtomicBool,
    /// With the option `audit`.
    pub(super) audit: Option<Records>,
    /// A pool for each, and the position of the one to try first.
    pub(super) replicas: Vec<Arc<Pool>>,
    pub(super) next_replica: AtomicUsize,
}

impl Deref for Pool {
    type Target = pool::Pool<MySql>;

    fn deref(&self) -> &Self::Target {
        &self.inner
    }
}

impl Pool {
    pub(super) fn new(
        config: Arc<Config>,
        group: Arc<Group<MySql>>,
        replicas: Vec<Arc<Self>>,
        shared_dir: &Path,
    ) -> Arc<Self> {
        let audit = config.audit.then(|| Records::new(shared_dir));
        let inner = pool::Pool::new(config, group, shared_dir);
        Arc::new(Self {
            inner,
            last_seen: Mutex::default(),
            has_met_proxysql: AtomicBool::default(),
            audit,
            replicas,
            next_replica: AtomicUsize::default(),
        })
    }

    /// Those of its replicas go too.
    pub fn drain(&self) {
        self.inner.drain();
        self.replicas.iter().for_each(|replica| replica.drain());
    }

    /// The gauges and counters of this pool in this process, and the seconds spent waiting.
    pub fn stats(&self) -> (Vec<(&'static str, u64)>, f64) {
        let count = |stat| self.meter().count(stat);
        let usage = self.usage();
        let mut counts = vec![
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
        if !self.replicas.is_empty() {
            let sum = |stat| self.replicas.iter().map(|replica| replica.meter().count(stat)).sum();
            counts.push(("replica_reads", sum(Stat::ReplicaReads)));
            counts.push(("replica_fallbacks", sum(Stat::ReplicaFallbacks)));
        }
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

    /// Whether a connection that it has lent has led there.
    pub fn has_met_proxysql(&self) -> bool {
        self.has_met_proxysql.load(Relaxed)
    }

    /// `None` if a login has failed since.
    pub(super) fn last_seen(&self) -> Option<Seen> {
        self.last_seen.lock().clone().filter(|seen| seen.failed_logins == self.meter().count(Stat::ConnectErrors))
    }

    /// Fills `held` with a fresh connection in this tenant's database. After a failure the caller must `withdraw`.
    pub(super) fn get(
        &self,
        caller: &Caller<Error>,
        held: &mut Option<Entry>,
        started: Instant,
        timeout: Option<Duration>,
    ) -> Result<(), BorrowError> {
        loop {
            self.acquire(caller, held, started, timeout)?;
            let entry = held.as_mut().expect("acquired");
            let Err(setback) = self.enter(&mut entry.connection, caller, started, timeout) else {
                self.accept(entry);
                self.note_seen(&entry.connection);
                return Ok(());
            };
            let mut take = || held.take().expect("acquired");
            match setback {
                Setback::Interrupted(Interrupted::Cancelled) => return Err(BorrowError::Cancelled),
                Setback::Interrupted(Interrupted::TimedOut) => self.set_aside(take()),
                Setback::Closes(reason) => self.discard(take(), reason),
                Setback::Refused(refusal) => {
                    let mut entry = take();
                    let outcome = entry.connection.begin_return(true);
                    self.refuse(entry, outcome);
                    return Err(BorrowError::Connect(refusal.error.at_login()));
                }
            }
        }
    }

    /// Writes the connection's return trip, and never waits for the server.
    pub(super) fn put(&self, mut entry: Entry, now: Instant) {
        let pooled = &mut entry.connection;
        let outcome = if self.is_dedicated() && pooled.connection.fault.is_none() && !pooled.has_work_running() {
            Err(Reason::Dedicated)
        } else {
            pooled.begin_return(true)
        };
        self.give_back(entry, outcome, now);
    }

    /// Does what a login would have done: enters the database, and takes the server's present settings.
    fn enter(
        &self,
        pooled: &mut PooledConnection,
        caller: &Caller<Error>,
        started: Instant,
        timeout: Option<Duration>,
    ) -> Result<(), Setback> {
        if pooled.tenant != *self.tenant() {
            pooled.tenant = self.tenant().clone();
        }
        let is_at_home = pooled.state.home.database.as_deref() == self.config().server.database.as_deref();
        let needs_renewal = !pooled.is_fresh(started);
        if is_at_home && !needs_renewal {
            return Ok(());
        }
        let deadline = wait::earlier(self.deadline(started, timeout), wait::deadline(Some(PATIENCE)));
        let wait = Wait::until(caller.scheduler, deadline);
        let home = pooled.server.home(self.config());
        // The preamble that was run ahead stays. After a reset it needs its replies again.
        let preamble = if needs_renewal { pooled.expected_preamble() } else { None };
        let settings = match &preamble {
            Some(preamble) => return_trip::with_present_database(preamble.settings(&home), &pooled.state, &home),
            None if is_at_home => pooled.state.settings.clone(),
            None if pooled.state.settings.sets.iter().any(|set| set.depends_on_database()) => home.settings(),
            None => Settings { sets: pooled.state.settings.sets.clone(), ..home.settings() },
        };
        let goal = Goal::expecting(preamble.as_ref(), &pooled.state, &home, &settings);
        // These options depend on what a whole check reads. So does the reset for a borrower with another preamble.
        let config = self.config();
        let may_skip_check = config.always_reset && !config.multiplex && !config.writable && settings.sets.is_empty();
        match pooled.reach(Goal { needs_renewal, may_skip_check, ..goal }, &wait) {
            Err(Setback::Refused(refusal)) if !refusal.is_of_home => {
                pooled.memory.forecast.lock().note_costly_miss();
                pooled.reach(Goal::new(&home, &home.settings()), &wait)
            }
            outcome => outcome,
        }
    }

    fn note_seen(&self, pooled: &PooledConnection) {
        if pooled.server.peer == Peer::ProxySql {
            self.has_met_proxysql.store(true, Relaxed);
        }
        if self.config().multiplex {
            let failed_logins = self.meter().count(Stat::ConnectErrors);
            let seen = Seen { server: pooled.server.clone(), defaults: pooled.state.defaults.clone(), failed_logins };
            *self.last_seen.lock() = Some(seen);
        }
    }
}
