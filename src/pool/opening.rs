//! Opens a group's connections: takes a permit, logs in, and has r2d2 take the connection in.

use std::sync::Arc;
use std::time::{Duration, Instant};

use super::backend::{Backend, LoginError, Pooled};
use super::census::Phase;
use super::group::{Group, contain};
use super::idle::{Entry, Fate, Generation};
use super::share::{Demand, Login};
use super::state::HostCap;
use super::tenant::Tenant;
use super::timers::Jitter;
use crate::config::{Config, Secret};
use crate::host::cap::{Cap, Permit, Trace};
use crate::host::kind;
use crate::stats::listing::{Listing, Row};
use crate::stats::meter::{Stat, Timing};
use crate::sys::wait::{Scheduler, Until};

/// How long an account may stay at its limit although `host_max` has a free permit.
const ACCOUNT_LAG: Duration = Duration::from_secs(2);

impl<B: Backend> Group<B> {
    /// For the timer, which alone joins the cap, and for an attendant.
    pub(super) fn open_on_demand(self: &Arc<Self>, now: Instant) {
        let _one_at_a_time = self.asking.lock();
        let mut cap = self.state.lock().contention.cap.clone();
        loop {
            let Some((tenant, demand)) = self.state.lock().due_demand(now) else { break };
            match self.take_permit(&mut cap, &tenant.config, demand) {
                Ok(None) if let (Some(cap), Demand::Caller) = (&cap, demand) => {
                    let asks_at = now + cap.queue.heartbeat();
                    return self.update(|state| {
                        (state.host_cap, state.contention.last_tenant) = (HostCap::Full, Some(tenant));
                        state.contention.asks_at = Some(asks_at);
                        state.free_unshared_permit();
                    });
                }
                Ok(None) if cap.is_some() => {
                    let jitter = Jitter::draw();
                    self.update(|state| state.back_off(now, jitter));
                }
                Ok(permit) => self.update(|state| state.plan_login(tenant, demand, permit)),
                Err(why) => {
                    let (error, jitter) = (B::Error::from_message(why), Jitter::draw());
                    self.update(|state| state.back_off(now, jitter));
                    if !self.update(|state| state.fail_callers(&tenant, &error, now)) {
                        self.log_failure(&tenant, error.to_failure());
                    }
                }
            }
        }
        cap.iter().for_each(|cap| cap.withdraw());
        self.update(|state| state.host_cap = HostCap::HasRoom);
    }

    /// `None` also without `host_max`.
    fn take_permit(
        &self,
        cap: &mut Option<Arc<Cap>>,
        config: &Config,
        demand: Demand,
    ) -> Result<Option<Permit>, String> {
        if cap.is_none() {
            *cap = self.join_cap()?;
            self.state.lock().contention.cap.clone_from(cap);
        }
        let Some(cap) = cap else { return Ok(None) };
        let before_asking = || {
            self.decide_moves(cap);
            cap.queue.set_database(kind::database_word(config));
        };
        // Filling up to min_idle takes no permit from anybody.
        cap.take(demand == Demand::Caller, before_asking).map_err(|why| format!("host_max cannot take a permit: {why}"))
    }

    pub(super) fn open(self: &Arc<Self>, login: Login, password: Option<Secret>, scheduler: &dyn Scheduler) {
        let (Login { tenant, demand, permit, generation }, started) = (login, Instant::now());
        let row = self.list(&tenant);
        let panicked =
            || Err(B::Error::from_message("RustPool hit an internal error; the details are on stderr".into()));
        let orphan = permit.as_ref().and_then(Permit::trace);
        let log_in = || self.log_in(&tenant, password.as_ref(), orphan, scheduler);
        let outcome = contain(log_in).unwrap_or_else(panicked);
        let (now, jitter, has_password) = (Instant::now(), Jitter::draw(), self.backend.has_password());
        let connection = match outcome {
            Ok(connection) => connection,
            Err(error) => {
                drop((permit, row));
                tenant.meter.add(Stat::ConnectErrors, 1);
                let is_heard = self.update(|state| {
                    state.leave(&tenant, Phase::Opening);
                    state.back_off(now, jitter);
                    state.has_password = has_password;
                    // The callers' own password may be a newer one.
                    (demand == Demand::Caller || has_password) && state.fail_callers(&tenant, &error, now)
                });
                if !is_heard || demand == Demand::MinIdle {
                    self.log_failure(&tenant, error.to_failure());
                }
                return;
            }
        };
        [&self.outage, &tenant.outage].iter().for_each(|outage| outage.lock().end());
        tenant.meter.add(Stat::Created, 1);
        tenant.meter.time(Timing::Connect, now - started);
        permit.as_ref().inspect(|permit| permit.set_trace(Some(connection.trace())));
        self.update(|state| {
            (state.backoff, state.has_password) = (None, has_password);
            state.refill_as(&tenant);
        });
        self.admit(self.entry(connection, tenant, permit, row, generation), scheduler);
    }

    /// A connection works unlisted too.
    pub(super) fn list(&self, tenant: &Tenant) -> Row {
        Listing::get(&self.shared_dir)
            .map(|listing| listing.add(&tenant.config.name, self.cap_word))
            .unwrap_or_default()
    }

    /// One that counts as opening.
    pub(super) fn entry(
        &self,
        connection: B::Connection,
        tenant: Arc<Tenant>,
        permit: Option<Permit>,
        mut row: Row,
        generation: Generation,
    ) -> Box<Entry<B::Connection>> {
        let now = Instant::now();
        row.set_id(connection.status().id);
        Box::new(Entry {
            expires: self.config.max_lifetime.map(|lifetime| connection.status().opened + Jitter::draw().of(lifetime)),
            connection,
            tenant,
            former: None,
            permit,
            row,
            phase: Phase::Opening,
            fate: Fate::Keep,
            generation,
            turn_began: now,
            was_lent: false,
            idle_since: now,
            checked: now,
        })
    }

    /// Has r2d2 take it in, and offers it.
    pub(super) fn admit(self: &Arc<Self>, entry: Box<Entry<B::Connection>>, scheduler: &dyn Scheduler) {
        let now = Instant::now();
        self.update(|state| match state.idle.fill(entry) {
            Ok(entry) => state.offer(entry, now),
            Err(entry) => state.idle.add(entry),
        });
        while self.state.lock().idle.is_adding() {
            let _next_turn = scheduler.wait(Until::elapsed(Duration::ZERO));
        }
        self.update(|state| state.idle.take_all().into_iter().for_each(|entry| state.offer(entry, now)));
    }

    fn log_in(
        &self,
        tenant: &Arc<Tenant>,
        password: Option<&Secret>,
        orphan: Option<Trace>,
        scheduler: &dyn Scheduler,
    ) -> Result<B::Connection, B::Error> {
        let give_up = Instant::now() + ACCOUNT_LAG;
        loop {
            match self.backend.open(tenant, password, orphan, scheduler) {
                // A killed process frees its permit before the server has noticed its death.
                Err(error)
                    if self.config.host_max.is_some() && error.is_account_limit() && Instant::now() < give_up =>
                {
                    let _elapsed = scheduler.wait(Until::elapsed(Duration::from_millis(10)));
                }
                outcome => return outcome,
            }
        }
    }
}
