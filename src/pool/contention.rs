//! What a group knows of the other processes under `host_max`, and when it owes one of them a connection.

use std::sync::Arc;
use std::time::{Duration, Instant};

use super::backend::{Mobility, Pooled};
use super::entry::Entry;
use super::queue::Waiter;
use super::tenant::Tenant;
use super::turn::{self, Turns};
use crate::host::cap::Cap;
use crate::host::handover::HandOver;
use crate::host::{fingerprint, queue};
use crate::sys::alarm::Alarm;
use crate::sys::wait::earlier;

/// A group that has given up its last permit will most likely soon want one again, so it stays in the cap this long.
const STAY: Duration = Duration::from_secs(1);

/// Whether connections can go to other processes, and come from them.
#[derive(Clone, Default)]
pub enum Moves {
    /// The fingerprint takes a while to work out, so this waits for the first contention.
    #[default]
    Undecided,
    Never,
    /// The timer's deadline then changes too often to wake it for each change, and an alarm keeps it.
    By(Arc<HandOver>, Arc<Alarm>),
}

/// A waiter that blocks its thread anyway. It asks for a permit and watches the mailbox in the timer's place.
#[derive(Clone, Copy)]
pub struct Watcher {
    pub waiter: Waiter,
    /// Then it will ask before it next waits.
    pub is_awake: bool,
}

/// What other processes' waiters are owed of a connection that has no borrower.
pub enum Owed {
    Nothing,
    /// Nothing until then, when its turn ends.
    From(Instant),
    /// The connection, once it is ready to move.
    OnceReady,
    /// The connection, which has been promised to this waiter.
    Connection(queue::Waiter),
    /// Its permit, which has been promised to a waiter that cannot use the connection.
    Permit,
}

#[derive(Default)]
pub struct Contention {
    pub cap: Option<Arc<Cap>>,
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

    pub fn stay(&mut self) {
        self.stays_until = Some(Instant::now() + STAY);
    }

    /// When a turn ends, or a connection that was sent may have to be taken back.
    pub fn due(&self) -> Option<Instant> {
        earlier(self.lingers_until, self.hand_over().and_then(|hand_over| hand_over.next_due()))
    }

    /// `has_taker` tells that a caller in this process waits for it too.
    pub fn owed(&self, entry: &mut Entry<impl Pooled>, has_taker: bool, now: Instant) -> Owed {
        let Some((permit, cap)) = entry.permit.as_ref().zip(self.cap.as_ref()) else { return Owed::Nothing };
        // Its taker has stood in line for it.
        if !entry.was_lent && has_taker {
            return Owed::Nothing;
        }
        loop {
            let mut first = permit.first_unserved(has_taker);
            if first.is_none() && !has_taker {
                // A waiter that this second check misses will see the notice, and wake this process.
                cap.queue.advertise_idle(true);
                first = permit.first_unserved(false);
            }
            let Some(waiter) = first else { return Owed::Nothing };
            if waiter.row == cap.queue.row {
                cap.queue.move_back();
                entry.turn_began = now;
                return Owed::Nothing;
            }
            let status = entry.connection.status();
            let can_move = match &self.moves {
                Moves::Undecided => return Owed::From(now),
                Moves::By(hand_over, _) if status.mobility != Mobility::Never && hand_over.reaches(waiter) => {
                    status.is_shareable
                        || cap.queue.wants_database(waiter.row, fingerprint::database_word(&entry.tenant.config))
                }
                _ => false,
            };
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
                return if can_move { Owed::Connection(waiter) } else { Owed::Permit };
            }
        }
    }
}
