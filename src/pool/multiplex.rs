//! Under `multiplex` a lease offers its connection between statements. It is then idle, with the session still on it.

use std::sync::Arc;
use std::time::{Duration, Instant};

use super::borrow::{BorrowError, Pool};
use super::census::Phase;
use super::idle::Guard;
use super::state::reason;
use crate::db::{Connection, Deposit};
use crate::sys::wait::{Interrupted, Scheduler, Until};

impl Pool {
    /// `number` counts the lease's offers.
    pub(super) fn offer(&self, mut entry: Guard<Connection>, deposit: &Arc<Deposit>, number: usize, now: Instant) {
        (entry.idle_since, entry.checked) = (now, now);
        entry.connection.offer(deposit);
        self.group.update(|state| {
            state.contention.turns.note_pause(number, now);
            match entry.connection.unfit() {
                Some(unfit) => state.close(entry, reason(unfit)),
                None => state.offer(entry, now),
            }
        });
    }

    /// The connection that was offered with this deposit, if nobody has wanted it. With no `next_use`, it is to be
    /// returned.
    pub(super) fn take_back(&self, deposit: &Arc<Deposit>, next_use: Option<Instant>) -> Option<Guard<Connection>> {
        if !deposit.is_awaited() {
            return None;
        }
        let mut entry = self.group.update(|state| {
            let mut entry = state.idle.take_first(|entry| entry.connection.is_offered_by(deposit))?;
            // Another tenant has adopted it for its warmers.
            if entry.tenant != self.tenant {
                state.vacate(entry, Instant::now());
                return None;
            }
            next_use.inspect(|now| state.contention.turns.note_use(*now));
            state.shift(&mut entry, Phase::InUse);
            Some(entry)
        })?;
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
