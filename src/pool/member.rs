//! A group as a member of a `host_max` cap: it joins the cap, asks for permits, and receives connections.

use std::sync::Arc;
use std::time::{Duration, Instant};

use super::backend::{Backend, LoginError, Pooled};
use super::contention::Moves;
use super::group::{Group, TICK};
use super::share::{Demand, Share};
use super::tenant::Tenant;
use super::timer::jitter;
use crate::host::cap::{Cap, Permit};
use crate::host::fingerprint::{self, Fingerprint};
use crate::host::handover::{Arrival, COLLECTION, HandOver, Sender};
use crate::host::queue::HEARTBEAT;
use crate::host::wish::Wish;
use crate::stats::meter::{Reason, Stat};
use crate::sys::alarm::Alarm;
use crate::sys::wait::{self, Interest, Interrupted, Scheduler, Until};

/// A group that asks for permits checks the cap's files this often.
const CHECK_PERIOD: Duration = Duration::from_millis(500);

pub struct Member<'a, B: Backend>(pub &'a Arc<Group<B>>);

impl<B: Backend> Member<'_, B> {
    /// For the timer: opens the mailbox at the first contention, and collects what has come.
    pub fn attend(&self) {
        let hand_over = self.0.state.lock().contention.hand_over().cloned();
        if let Some(hand_over) = &hand_over {
            self.collect_mail(hand_over, Some(Instant::now()));
        }
        let _no_other_cap = self.0.asking.lock();
        let cap = self.0.state.lock().contention.cap.clone();
        match (hand_over, cap) {
            (Some(hand_over), _) if hand_over.is_in_doubt() => hand_over.show(self.0.lifecycle.route()),
            (None, Some(cap)) if cap.queue.is_wanted() => self.decide_moves(&cap),
            _ => {}
        }
    }

    /// Starts the logins that are needed, as far as there are permits. For the timer, and for a watcher.
    pub fn open_on_demand(&self, now: Instant) {
        let _one_at_a_time = self.0.asking.lock();
        let state = self.0.state.lock();
        let mut cap = state.contention.cap.clone();
        let is_check_due = state.contention.checked.is_some_and(|checked| checked + CHECK_PERIOD <= now);
        drop(state);
        if is_check_due {
            self.leave_if_damaged(&mut cap);
            let _the_next_check_tries_again = self.join(&mut cap);
        }
        loop {
            let Some((tenant, demand)) = self.0.state.lock().due_demand(now) else { break };
            // Warming and filling up to min_idle take no permit from anybody.
            let wish =
                self.0.state.lock().shares.find(&tenant).and_then(Share::wish).filter(|_| demand == Demand::Caller);
            match self.take_permit(&mut cap, &tenant, wish) {
                Ok(None) if cap.is_some() && demand == Demand::Caller && wish.is_none() => {
                    self.0.update(|state| state.stop_warming_up(&tenant));
                }
                Ok(None) if let (Some(cap), Demand::Caller) = (&cap, demand) => {
                    let asks_at = now + cap.queue.heartbeat();
                    return self.0.update(|state| {
                        state.contention.is_full = true;
                        state.contention.last_tenant = Some(tenant);
                        state.contention.asks_at = Some(asks_at);
                        state.free_unshared_permit();
                    });
                }
                Ok(None) if cap.is_some() => self.back_off(now),
                Ok(permit) => self.0.update(|state| state.plan_login(&tenant, demand, permit)),
                Err(why) => {
                    self.back_off(now);
                    let error = B::Error::from_message(why);
                    if !self.0.update(|state| state.fail_callers(&tenant, &error, now)) {
                        self.0.lifecycle.log_failure(&tenant, error.to_failure());
                    }
                }
            }
        }
        if let Some(cap) = cap {
            cap.withdraw();
        }
        self.0.update(|state| state.contention.is_full = false);
    }

    fn back_off(&self, now: Instant) {
        let jitter = jitter();
        self.0.update(|state| state.timer.back_off(now, jitter));
    }

    /// Joins the cap if need be. `None` also without `host_max`.
    fn take_permit(
        &self,
        cap: &mut Option<Arc<Cap>>,
        tenant: &Tenant,
        wish: Option<Wish>,
    ) -> Result<Option<Permit>, String> {
        loop {
            let Some(joined) = self.join(cap)? else { return Ok(None) };
            let before_asking = || {
                self.decide_moves(&joined);
                let hand_over = self.0.state.lock().contention.hand_over().cloned();
                if let Some(hand_over) = hand_over {
                    hand_over.show(self.0.lifecycle.route());
                }
                joined.queue.set_database(fingerprint::database_word(&tenant.config));
            };
            let outcome = joined.take(wish, before_asking);
            if matches!(outcome, Ok(None)) || !self.leave_if_damaged(cap) {
                return outcome.map_err(|why| format!("host_max cannot take a permit: {why}"));
            }
        }
    }

    fn join(&self, cap: &mut Option<Arc<Cap>>) -> Result<Option<Arc<Cap>>, String> {
        if cap.is_none() && self.0.config.host_max.is_some() {
            *cap = self.0.lifecycle.join_cap()?;
            let now = Instant::now();
            self.0.update(|state| {
                state.contention.cap.clone_from(cap);
                state.contention.checked = Some(now);
                // Those with the permits of an earlier cap close.
                state.place_idle(now);
                // It has to wait for this cap's pipe.
                state.wake([state.timer.signal.clone()]);
            });
        }
        Ok(cap.clone())
    }

    /// True if it has left the cap, because files of that have been removed or emptied.
    fn leave_if_damaged(&self, cap: &mut Option<Arc<Cap>>) -> bool {
        self.0.state.lock().contention.checked = Some(Instant::now());
        let Some(damaged) = cap.take_if(|cap| !cap.is_intact()) else { return false };
        damaged.withdraw();
        damaged.queue.advertise_idle(false);
        let _closed_outside_the_lock = self.0.update(|state| {
            state.wake([state.timer.signal.clone()]);
            let contention = &mut state.contention;
            contention.is_full = false;
            (contention.cap.take(), std::mem::take(&mut contention.moves))
        });
        true
    }

    /// The caller holds `asking`.
    fn decide_moves(&self, cap: &Arc<Cap>) {
        if matches!(self.0.state.lock().contention.moves, Moves::Undecided) {
            let moves = self.open_mailbox(cap).unwrap_or(Moves::Never);
            self.0.update(|state| {
                state.contention.moves = moves;
                // It has to wait for the alarm from now on.
                state.wake([state.timer.signal.clone()]);
            });
        }
    }

    fn open_mailbox(&self, cap: &Arc<Cap>) -> Option<Moves> {
        if self.0.is_dedicated {
            return None;
        }
        let fingerprint = self.0.fingerprint.get_or_init(|| Fingerprint::of(&self.0.config).into());
        let alarm = Alarm::beside(cap.queue.wake_pipe.fd()).ok()?;
        let hand_over = HandOver::open(cap, fingerprint.clone()).ok()?;
        hand_over.show(self.0.lifecycle.route());
        Some(Moves::By(hand_over.into(), alarm.into()))
    }

    /// One wait of a watcher. It ends early, as a spurious wake-up, when it is time to ask for a permit again.
    pub fn watch(&self, hand_over: &HandOver, scheduler: &dyn Scheduler, until: Until) -> Result<(), Interrupted> {
        let now = Instant::now();
        hand_over.set_watching(true);
        hand_over.forget_collected();
        self.open_on_demand(now);
        let asks_at = self.0.update(|state| {
            if let Some(watcher) = &mut state.contention.watcher {
                watcher.is_awake = false;
            }
            state.contention.asks_at.filter(|_| state.contention.is_full)
        });
        let until = Until { socket: Some((hand_over.fd(), Interest::Read)), ..until };
        let outcome = wait::until_check(scheduler, until, asks_at.unwrap_or(now + HEARTBEAT));
        if self.0.process.is_current() {
            self.stop_watching(hand_over);
        }
        outcome.map(drop)
    }

    /// Collects what has come meanwhile, as its senders have not woken the timer.
    pub fn stop_watching(&self, hand_over: &HandOver) {
        hand_over.set_watching(false);
        self.collect_mail(hand_over, None);
    }

    /// Takes in what others have sent, and what was sent to others who have not collected it by `take_back_at`.
    fn collect_mail(&self, hand_over: &HandOver, take_back_at: Option<Instant>) {
        while let Some(arrival) = hand_over.receive() {
            self.take_in(arrival);
        }
        for arrival in take_back_at.map(|now| hand_over.take_back(now)).unwrap_or_default() {
            self.take_in(arrival);
        }
    }

    /// At exit, so that a connection which nobody collects still says goodbye and frees its permit.
    pub fn collect_last_mail(&self, scheduler: &dyn Scheduler) {
        let Some(hand_over) = self.0.state.lock().contention.hand_over().cloned() else { return };
        let give_up = Instant::now() + COLLECTION;
        while hand_over.next_due().is_some() && Instant::now() < give_up {
            let _elapsed = scheduler.wait(Until::elapsed(TICK));
            hand_over.forget_collected();
        }
        self.collect_mail(&hand_over, Some(give_up));
    }

    fn take_in(&self, arrival: Arrival) {
        let now = Instant::now();
        let Arrival { parcel, took, sender } = arrival;
        let asking = self.0.asking.lock();
        let state = self.0.state.lock();
        let tenant = state.demand(now).map(|(tenant, _)| tenant).or(state.contention.last_tenant.as_ref()).cloned();
        let cap = state.contention.cap.clone();
        drop(state);
        let Some(mut entry) = tenant.and_then(|tenant| self.0.lifecycle.unpack(tenant, parcel)) else { return };
        let welcome = self.0.state.lock().receive(&mut entry, now);
        let is_usable = sender == Sender::Own
            || sender == Sender::Alike && entry.connection.status().route == self.0.lifecycle.route();
        if let Err(reason) = if is_usable { welcome } else { Err(Reason::HostMax) } {
            return self.0.update(|state| state.dispose(entry, reason));
        }
        if let Some(cap) = cap {
            cap.withdraw();
        }
        if sender == Sender::Alike {
            entry.tenant.meter.add(Stat::HandOvers, 1);
        }
        let placed = self.0.update(|state| {
            state.contention.is_full = false;
            state.contention.turns.note_move(took);
            state.idle.fill(entry).map(|entry| state.place(entry, now))
        });
        drop(asking);
        if let Err(entry) = placed {
            self.0.job(move |group, scheduler| group.admit(entry, scheduler));
        }
    }
}
