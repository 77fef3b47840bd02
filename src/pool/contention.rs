//! What a group knows of the other processes under `host_max`, and when it owes one of them a connection.

use std::sync::Arc;
use std::time::{Duration, Instant};

use super::backend::{Mobility, Pooled};
use super::idle::Entry;
use super::queue;
use super::tenant::Tenant;
use super::turn::Turns;
use crate::host::cap::Cap;
use crate::host::handover::HandOver;
use crate::host::kind;
use crate::host::queue::Waiter;
use crate::sys::alarm::Alarm;

/// While others wait, a busy connection that has to close for them is kept this long, to be worth its login…
const TURN: Duration = Duration::from_millis(20);
/// …and no longer than this between two borrowers.
const LINGER: Duration = Duration::from_millis(2);
/// A group that has given up its last permit will most likely soon want one again, so it stays in the cap this long.
const CAP_LINGER: Duration = Duration::from_secs(1);

/// Whether connections can go to other processes, and come from them.
#[derive(Clone, Default)]
pub enum Moves {
    /// That takes a while to work out, and so waits for the first contention.
    #[default]
    Undecided,
    Never,
    /// The timer's deadline then changes too often to wake it for each change, and an alarm keeps it.
    By(Arc<HandOver>, Arc<Alarm>),
}

/// A caller that blocks the thread asks for a permit and watches the mailbox itself, which spares the timer.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Attendant {
    pub waiter: queue::Waiter,
    /// Then it will ask before it next waits.
    pub is_awake: bool,
}

/// What the other processes' waiters mean for a connection that has no borrower.
pub enum Claim {
    None,
    /// It is to be looked at again then.
    From(Instant),
    /// One of them is to have it, once it is ready to move.
    Unready,
    /// These two have been promised.
    Move(Waiter),
    Close,
}

#[derive(Default)]
pub struct Contention {
    pub cap: Option<Arc<Cap>>,
    pub moves: Moves,
    pub attendant: Option<Attendant>,
    /// When a group that waits in line next has to show that it is alive.
    pub asks_at: Option<Instant>,
    pub stays_until: Option<Instant>,
    /// Whose an arriving connection is if nobody waits for it any more.
    pub last_tenant: Option<Arc<Tenant>>,
    /// An idle connection is kept for the rest of its turn, so waiters need not ring.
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

    pub fn stay(&mut self) {
        self.stays_until = Some(Instant::now() + CAP_LINGER);
    }

    /// `has_taker` tells that a caller in this process waits for it too. No system call.
    pub fn claim<C: Pooled>(&self, entry: &mut Entry<C>, has_taker: bool, now: Instant) -> Claim {
        let Some((permit, cap)) = entry.permit.as_ref().zip(self.cap.as_ref()) else { return Claim::None };
        // Its taker has stood in line for it.
        if !entry.was_lent && has_taker {
            return Claim::None;
        }
        loop {
            // A waiter that comes after the second look sees the notice, and rings.
            let look_again =
                || (!has_taker).then(|| cap.queue.advertise_idle(true)).and_then(|()| permit.first_unserved(false));
            let Some(waiter) = permit.first_unserved(has_taker).or_else(look_again) else { return Claim::None };
            if waiter.row == cap.queue.row {
                cap.queue.move_back();
                entry.turn_began = now;
                return Claim::None;
            }
            let (connection, mobility) = (&entry.connection, entry.connection.status().mobility);
            let can_move = match &self.moves {
                Moves::Undecided => return Claim::From(now),
                Moves::By(hand_over, _) if mobility != Mobility::Never && hand_over.reaches(waiter) => {
                    connection.status().is_shareable
                        || cap.queue.wants_database(waiter.row, kind::database_word(&entry.tenant.config))
                }
                _ => false,
            };
            let turn_ends = if can_move {
                self.turns.end(entry.turn_began, entry.idle_since, has_taker)
            } else {
                long_turn_ends(entry)
            };
            if now < turn_ends {
                return if has_taker { Claim::None } else { Claim::From(turn_ends) };
            }
            if can_move && (mobility == Mobility::Later || connection.status().is_parked) {
                return Claim::Unready;
            }
            if cap.queue.promise(waiter.row) {
                return if can_move { Claim::Move(waiter) } else { Claim::Close };
            }
        }
    }
}

/// When a connection has to close for one who cannot use it.
pub fn long_turn_ends<C: Pooled>(entry: &Entry<C>) -> Instant {
    (entry.connection.status().opened + TURN).min(entry.idle_since + LINGER)
}
