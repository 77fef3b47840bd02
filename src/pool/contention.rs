//! What a group knows of the other processes under `host_max`, and when it owes one of them a connection.

use std::cell::Cell;
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::backend::{Mobility, Pooled};
use super::entry::Entry;
use super::need;
use super::queue::Waiter;
use super::tenant::Tenant;
use super::turn::{self, Turns};
use crate::host::cap::Cap;
use crate::host::handover::HandOver;
use crate::host::wish::Wish;
use crate::host::{fingerprint, queue};
use crate::sys::alarm::Alarm;
use crate::sys::thread::ThreadId;
use crate::sys::wait::earlier;

/// A group that has given up its last permit will most likely soon want one again, so it stays in the cap this long.
const STAY: Duration = Duration::from_secs(1);
/// If a cleaner removes the cap's files, there are two caps for this long at most.
const CHECK_PERIOD: Duration = Duration::from_secs(1);

/// Whether connections can go to other processes, and come from them.
#[derive(Clone, Default)]
pub enum Moves {
    /// A mailbox takes descriptors, so this waits for the first contention.
    #[default]
    Undecided,
    Never,
    /// The timer's deadline then changes too often to wake it for each change, and an alarm keeps it.
    By(Arc<HandOver>, Arc<Alarm>),
}

/// A waiter that blocks its thread anyway. It asks for a permit and watches the mailbox in the timer's place.
/// A group has one at most.
#[derive(Clone, Copy)]
pub struct Watcher {
    pub waiter: Waiter,
    pub thread: ThreadId,
    /// Then it will ask before it next waits.
    pub is_awake: bool,
}

/// What other processes' waiters are owed of a connection that has no borrower.
pub enum Owed {
    Nothing,
    /// Nothing until then, when its turn ends.
    From(Instant),
    /// Nothing, as long as those who wait do not insist.
    NotYet,
    /// The connection, once it is ready to move.
    OnceReady,
    /// The connection, which has been promised.
    Connection(Delivery),
    /// Its permit, which has been promised to a waiter that cannot use the connection.
    Permit,
}

pub struct Delivery {
    pub by: Arc<HandOver>,
    pub to: queue::Waiter,
    /// The waiter will pin it.
    pub pins: bool,
}

#[derive(Default)]
pub struct Contention {
    pub cap: Option<Arc<Cap>>,
    /// When the cap's files were last checked.
    pub checked: Option<Instant>,
    /// The last try for a permit has found none.
    pub is_full: bool,
    pub moves: Moves,
    pub watcher: Option<Watcher>,
    /// When a group that waits in line next has to show that it is alive.
    pub asks_at: Option<Instant>,
    pub stays_until: Option<Instant>,
    /// Whose an arriving connection is if nobody waits for it any more.
    pub last_tenant: Option<Arc<Tenant>>,
    /// An idle connection is kept for the rest of its turn, so waiters need not wake this process.
    pub lingers_until: Option<Instant>,
    pub turns: Turns,
}

impl Contention {
    pub fn hand_over(&self) -> Option<&Arc<HandOver>> {
        if let Moves::By(hand_over, _) = &self.moves { Some(hand_over) } else { None }
    }

    pub fn alarm(&self) -> Option<&Arc<Alarm>> {
        if let Moves::By(_, alarm) = &self.moves { Some(alarm) } else { None }
    }

    /// Makes this caller the watcher, and gives its mailbox. It takes the place only of one on its own thread, which
    /// has called it from a signal's handler or a destructor and so cannot watch.
    pub fn begin_watch(&mut self, waiter: Waiter) -> Option<Arc<HandOver>> {
        let thread = ThreadId::current();
        let hand_over = self.hand_over().filter(|_| self.watcher.is_none_or(|it| it.thread == thread))?.clone();
        self.watcher = Some(Watcher { waiter, thread, is_awake: true });
        Some(hand_over)
    }

    /// False if it is not the watcher.
    pub fn end_watch(&mut self, waiter: Waiter) -> bool {
        self.watcher.take_if(|watcher| watcher.waiter == waiter).is_some()
    }

    pub fn stay(&mut self) {
        self.stays_until = Some(Instant::now() + STAY);
    }

    /// When a turn ends, a connection that was sent may have to be taken back, or the cap's files need a check.
    pub fn due(&self) -> Option<Instant> {
        let take_back = self.hand_over().and_then(|hand_over| hand_over.next_due());
        earlier(earlier(self.lingers_until, take_back), self.checked.map(|checked| checked + CHECK_PERIOD))
    }

    /// `has_taker` tells that a caller in this process waits for it too.
    pub fn owed(&self, entry: &mut Entry<impl Pooled>, has_taker: bool, now: Instant) -> Owed {
        let Some((permit, cap)) = entry.permit.as_ref().zip(self.cap.as_ref()) else { return Owed::Nothing };
        // Its taker has stood in line for it.
        if !entry.was_lent && has_taker {
            return Owed::Nothing;
        }
        let status = entry.connection.status();
        let is_passed_over = Cell::new(false);
        let is_worth_it = |waiter: queue::Waiter, wish: Wish| {
            let is_worth_it = waiter.row == cap.queue.row || self.is_worth_it(entry, waiter, wish, has_taker, now);
            is_passed_over.set(is_passed_over.get() || !is_worth_it);
            is_worth_it
        };
        loop {
            let mut first = permit.first_unserved(has_taker, is_worth_it);
            if first.is_none() && !has_taker && !is_passed_over.get() {
                // A waiter that this second check misses will see the notice, and wake this process.
                cap.queue.advertise_idle(true);
                first = permit.first_unserved(false, is_worth_it);
            }
            let Some((waiter, wish)) = first else {
                return if is_passed_over.get() && !has_taker { Owed::NotYet } else { Owed::Nothing };
            };
            if waiter.row == cap.queue.row {
                cap.queue.move_back();
                entry.turn_began = now;
                return Owed::Nothing;
            }
            let Some(can_move) = self.can_move(entry, waiter, wish) else { return Owed::From(now) };
            let turn_ends = if can_move {
                self.turns.end(entry.turn_began, entry.idle_since, has_taker)
            } else {
                turn::end_before_close(status.opened, entry.idle_since)
            };
            if now < turn_ends {
                return if has_taker { Owed::Nothing } else { Owed::From(turn_ends) };
            }
            if can_move && (status.mobility == Mobility::Later || status.is_parked) {
                return Owed::OnceReady;
            }
            if cap.queue.promise(waiter.row) {
                let hand_over = self.hand_over().filter(|_| can_move).cloned();
                return hand_over
                    .map_or(Owed::Permit, |by| Owed::Connection(Delivery { by, to: waiter, pins: wish.pins }));
            }
        }
    }

    /// False if to serve this waiter would cost a login that a little patience may spare.
    fn is_worth_it(
        &self,
        entry: &Entry<impl Pooled>,
        waiter: queue::Waiter,
        wish: Wish,
        has_taker: bool,
        now: Instant,
    ) -> bool {
        let status = entry.connection.status();
        if !wish.takes_server(status.server) && (has_taker && !wish.insists() || !need::must_trade(entry, wish, now)) {
            return false;
        }
        let costs_session_a_login =
            || status.closes_without_session || self.can_move(entry, waiter, Wish::default()) == Some(false);
        !status.is_parked || need::must_yield(entry, wish, now) || !costs_session_a_login()
    }

    /// `None` if the timer has to find that out.
    fn can_move(&self, entry: &Entry<impl Pooled>, waiter: queue::Waiter, wish: Wish) -> Option<bool> {
        let status = entry.connection.status();
        let hand_over = match &self.moves {
            Moves::Undecided => return None,
            Moves::By(hand_over, _) if status.mobility != Mobility::Never && wish.takes_server(status.server) => {
                hand_over
            }
            _ => return Some(false),
        };
        let database = || fingerprint::database_word(&entry.tenant.config);
        let fits = status.is_shareable || self.cap.as_ref()?.queue.wants_database(waiter.row, database());
        if fits { hand_over.reaches(waiter, status.route) } else { Some(false) }
    }
}
