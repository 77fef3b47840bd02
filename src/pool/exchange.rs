//! Sends a group's connections to other processes under `host_max`, and takes in theirs.

use std::sync::Arc;
use std::time::{Duration, Instant};

use super::backend::{Backend, Pooled};
use super::census::Phase;
use super::contention::{Attendant, Moves};
use super::group::Group;
use super::idle::Entry;
use super::queue::Waiter;
use super::share::Share;
use super::state::{Action, HostCap, Mode, State};
use crate::host::cap::Cap;
use crate::host::handover::{Arrival, COLLECTION, HandOver, MOST_STATE_BYTES, Unsent};
use crate::host::kind::Kind;
use crate::host::queue::{self, HEARTBEAT};
use crate::stats::meter::{Reason, Stat};
use crate::sys::alarm::Alarm;
use crate::sys::wait::{Interest, Interrupted, Scheduler, Until, earlier};

impl<B: Backend> Group<B> {
    /// Only the timer finds it undecided.
    pub(super) fn decide_moves(&self, cap: &Arc<Cap>) {
        if !matches!(self.state.lock().contention.moves, Moves::Undecided) {
            return;
        }
        let kind = self.kind.get_or_init(|| (self.mode == Mode::Pooling).then(|| Kind::of(&self.config, cap))?);
        let moves = kind.and_then(|kind| {
            let alarm = Alarm::beside(cap.queue.doorbell.fd()).ok()?;
            Some(Moves::By(HandOver::open(cap, kind).ok()?.into(), alarm.into()))
        });
        self.state.lock().contention.moves = moves.unwrap_or(Moves::Never);
    }

    /// A wait of an attendant, which ends early so that it can ask again.
    pub(super) fn attend(
        self: &Arc<Self>,
        waiter: Waiter,
        hand_over: &HandOver,
        scheduler: &dyn Scheduler,
        until: Until,
    ) -> Result<(), Interrupted> {
        let now = Instant::now();
        self.state.lock().contention.attendant = Some(Attendant { waiter, is_awake: true });
        hand_over.set_watching(true);
        hand_over.forget_collected();
        self.open_on_demand(now);
        let asks_at = self.update(|state| {
            state.contention.attendant = Some(Attendant { waiter, is_awake: false });
            state.contention.asks_at.filter(|_| state.host_cap == HostCap::Full)
        });
        let deadline = earlier(until.deadline, asks_at.or(Some(now + HEARTBEAT)));
        let outcome = scheduler.wait(Until { socket: Some((hand_over.fd(), Interest::Read)), deadline, ..until });
        if self.process.is_current() {
            self.stop_watching(hand_over);
        }
        outcome
            .or_else(|why| if why == Interrupted::TimedOut && deadline != until.deadline { Ok(()) } else { Err(why) })
    }

    /// What has come meanwhile was sent with no ring.
    pub(super) fn stop_watching(self: &Arc<Self>, hand_over: &HandOver) {
        hand_over.set_watching(false);
        self.collect_mail(hand_over, None);
    }

    pub(super) fn send(self: &Arc<Self>, mut entry: Box<Entry<B::Connection>>, to: queue::Waiter) {
        let hand_over = self.state.lock().contention.hand_over().expect("it has been promised").clone();
        let (socket, bytes) = entry.connection.pack(MOST_STATE_BYTES);
        let outcome = hand_over.send(to, entry.permit.as_mut().expect("it is under the cap"), socket, &bytes);
        match outcome {
            Ok(()) => self.update(|state| {
                state.contention.stay();
                state.contention.last_tenant = Some(entry.tenant.clone());
                state.leave(&entry.tenant, Phase::Closing);
            }),
            // As a job, or a line of dead waiters would fill the stack.
            Err(Unsent::WaiterGone) => self.job(move |group, scheduler| {
                group.update(|state| state.shift(&mut entry, Phase::Opening));
                group.admit(entry, scheduler);
            }),
            Err(Unsent::Refused) => self.update(|state| {
                state.contention.stay();
                state.actions.push(Action::Close(entry, Reason::HostMax));
            }),
        }
    }

    /// Takes in what others have sent, and what was sent to others who have not collected it by `take_back_at`.
    pub(super) fn collect_mail(self: &Arc<Self>, hand_over: &HandOver, take_back_at: Option<Instant>) {
        while let Some(envelope) = hand_over.receive() {
            hand_over.unwrap(&envelope).into_iter().for_each(|arrival| self.take_in(arrival));
        }
        let is_due = |now: &Instant| hand_over.next_due().is_some_and(|due| due <= *now);
        if let Some(arrivals) = take_back_at.filter(is_due).map(|now| hand_over.take_back(now)) {
            arrivals.into_iter().for_each(|arrival| self.take_in(arrival));
        }
    }

    /// At exit, so that a connection which nobody collects still says goodbye and frees its permit.
    pub(super) fn collect_last_mail(self: &Arc<Self>, scheduler: &dyn Scheduler) {
        let Some(hand_over) = self.state.lock().contention.hand_over().cloned() else { return };
        let give_up = Instant::now() + COLLECTION;
        while hand_over.next_due().is_some() && Instant::now() < give_up {
            let _elapsed = scheduler.wait(Until::elapsed(Duration::from_millis(1)));
            hand_over.forget_collected();
        }
        self.collect_mail(&hand_over, Some(give_up));
    }

    /// What cannot be read is dropped, which closes its socket and frees its permit.
    fn take_in(self: &Arc<Self>, Arrival { permit, socket, state: bytes, took }: Arrival) {
        let now = Instant::now();
        let asking = self.asking.lock();
        let (tenant, cap) = {
            let state = self.state.lock();
            let needy = state.demand(now).map(|(tenant, _)| tenant);
            (needy.or(state.contention.last_tenant.as_ref()).cloned(), state.contention.cap.clone())
        };
        let Some(tenant) = tenant else { return };
        let Some(connection) = self.backend.unpack(&tenant, socket.into(), &bytes) else { return };
        let row = self.list(&tenant);
        let mut entry = self.entry(connection, tenant, Some(permit), row, Default::default());
        let refusal = {
            let mut state = self.state.lock();
            let refusal = refusal(&state, &entry, now);
            (entry.generation, entry.phase) =
                (state.generation.clone(), if refusal.is_some() { Phase::Closing } else { Phase::Opening });
            state.enter(&entry.tenant, entry.phase);
            refusal
        };
        if let Some(reason) = refusal {
            entry.row.hide();
            return self.update(|state| state.actions.push(Action::Close(entry, reason)));
        }
        cap.inspect(|cap| cap.withdraw());
        entry.tenant.meter.add(Stat::HandOvers, 1);
        let unplaced = self.update(|state| {
            state.host_cap = HostCap::HasRoom;
            state.contention.turns.note_move(took);
            state.idle.fill(entry).map(|entry| state.offer(entry, now)).err()
        });
        drop(asking);
        if let Some(entry) = unplaced {
            self.job(move |group, scheduler| group.admit(entry, scheduler));
        }
    }
}

/// Why a connection that has come has to close.
fn refusal<B: Backend>(state: &State<B>, entry: &Entry<B::Connection>, now: Instant) -> Option<Reason> {
    let is_retired = |at: Instant| state.mode == Mode::ShuttingDown || entry.connection.status().opened < at;
    let has_room = state.find(&entry.tenant).is_none_or(Share::has_room) && state.census.total() < state.config.max;
    match &state.retired {
        Some((generation, at)) if is_retired(*at) => generation.get().copied(),
        _ if entry.expires().is_some_and(|expires| expires <= now) => Some(Reason::Lifetime),
        _ => (!has_room).then_some(Reason::HostMax),
    }
}
