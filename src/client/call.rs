//! One call of a borrower to the server, on the lease's connection or on one that it takes for the call.

use std::time::Instant;

use super::backend;
use super::lease::{Call, Lease, LeaseError, Tenure};
use super::pool::BorrowError;
use crate::db::{self, Connection, Fault};
use crate::pool::{Guard, Waiter};
use crate::sys::wait::{Scheduler, Wait};

impl Lease {
    /// Lends the connection to `work`, which may suspend. If the connection turns out to have died before
    /// the lease began, or cannot take the borrower's settings, `work` runs again on another.
    pub fn with<R>(
        &self,
        scheduler: &dyn Scheduler,
        mut work: impl FnMut(&mut Connection, &Wait) -> db::Result<R>,
    ) -> Result<R, LeaseError> {
        self.check()?;
        let wait = Wait { scheduler, deadline: None, timeout: self.pool().config().read_timeout };
        let outcome = self.entry.with(|held| self.run(held, &wait, &mut work)).expect("checked above");
        match outcome.1 {
            _ if self.release_after_call.get() => self.release(),
            // At once, so that a statement is stopped and its room refilled while the PDO lives on.
            Some(next) => self.end(next),
            None => {}
        }
        outcome.0
    }

    /// Also gives the tenure that follows, unless it keeps its connection.
    fn run<R>(
        &self,
        held: &mut Option<Guard<backend::Connection>>,
        wait: &Wait,
        work: &mut dyn FnMut(&mut Connection, &Wait) -> db::Result<R>,
    ) -> (Result<R, LeaseError>, Option<Tenure>) {
        let (config, gone) =
            (self.pool().config(), || (Err(LeaseError::Db(db::Error::gone_away())), Some(Tenure::Lost)));
        loop {
            if held.is_none() {
                match self.take_again(held, wait.scheduler) {
                    Ok(true) => {}
                    Ok(false) => return gone(),
                    Err(error) => {
                        let next = if config.multiplex { Tenure::Between } else { Tenure::Lost };
                        return (Err(self.failure(error)), Some(next));
                    }
                }
            }
            let connection = &mut held.as_mut().expect("it has one").connection;
            if self.call.replace(Call::Running) != Call::None {
                connection.abandon();
            }
            let outcome = work(connection, wait).map_err(LeaseError::Db);
            let fault = connection.fault();
            if fault.is_some_and(Fault::lets_move) {
                // The borrower has sent nothing that must not run twice.
                connection.leave(self.deposit());
                self.pool().put(held.take().expect("it has one"), Instant::now());
                continue;
            }
            self.note(held);
            return match fault {
                Some(Fault::TimedOut) if config.is_read_timeout_mysqlnds => gone(),
                Some(_) => (outcome, Some(Tenure::Lost)),
                None => (outcome, (config.multiplex && self.pin.get().is_none()).then_some(Tenure::Between)),
            };
        }
    }

    /// Finds a connection for its session. False if the session is lost.
    fn take_again(
        &self,
        held: &mut Option<Guard<backend::Connection>>,
        scheduler: &dyn Scheduler,
    ) -> Result<bool, BorrowError> {
        if self.tenure.get() == Tenure::Lost {
            return Ok(false);
        }
        let (started, timeout, deposit) = (Instant::now(), self.timeout(), self.deposit());
        *held = self.pool().take_back(deposit, Some(started));
        let is_resumed = held.as_mut().map(|entry| entry.row.set_site(&self.site.file, self.site.line)).is_some();
        let mut find_another = || {
            if self.is_between() {
                self.waiter.set(Waiter::next());
            }
            self.pool().await_deposit(deposit, scheduler, started, timeout)?;
            if deposit.is_lost() {
                return Ok(false);
            }
            self.acquire(held, scheduler, started, timeout)?;
            Ok(held.as_mut().expect("acquired").connection.take_in(deposit, self.quoted_by.get()).is_ok())
        };
        let outcome = if is_resumed { Ok(true) } else { find_another() };
        if outcome == Ok(true) {
            self.call.set(Call::None);
        }
        if self.is_between() && outcome != Ok(false) { self.count_wait(started, outcome) } else { outcome }
    }

    fn failure(&self, error: BorrowError) -> LeaseError {
        let config = self.pool().config();
        match error {
            BorrowError::TimedOut(doing) if config.multiplex => {
                LeaseError::TimedOut(doing, config.clone(), self.timeout())
            }
            BorrowError::TimedOut(_) => LeaseError::Db(db::Error::gone_away()),
            BorrowError::Cancelled => LeaseError::Db(db::Error::cancelled()),
            BorrowError::Connect(error) => LeaseError::Db(error),
        }
    }
}
