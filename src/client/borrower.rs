//! A session, and the connection that it has just now.

use std::sync::Arc;
use std::time::{Duration, Instant};

use super::audit::Observer;
use super::call::Ready;
use super::parking::{InsertId, Parking, Slot};
use super::pool::{BorrowError, Entry, Pool};
use super::pooled::Activity;
use super::postponed;
use super::server::Server;
use crate::conn::Fault;
use crate::session::{Defaults, Session};
use crate::sql::Pin;
use crate::stats::meter::Reason;
use crate::sys::wait::{Interrupted, Scheduler, Until};

#[derive(Default)]
pub struct Borrower {
    pub entry: Option<Entry>,
    pub session: Session,
    pub ready: Ready,
    /// `None` until the session has begun.
    pub server: Option<Arc<Server>>,
    /// With the option `audit`.
    pub observer: Option<Box<Observer>>,
    /// It has run a statement there, and so must stay.
    is_bound_to_server: bool,
    /// While the session is parked, or was when its connection went to another.
    slot: Option<Arc<Slot>>,
    parkings: usize,
}

impl Borrower {
    pub fn begin(&mut self, pool: &Pool, server: Arc<Server>, defaults: Arc<Defaults>) {
        self.session = new_session(pool, &server, defaults);
        self.server = Some(server);
    }

    /// Goes on with the connection that the pool has just put in `entry`. False if the session cannot.
    pub fn arrive(&mut self, pool: &Pool) -> bool {
        let pooled = &self.entry.as_ref().expect("it has been given one").connection;
        let server = pooled.server.clone();
        match &self.server {
            None => self.session = new_session(pool, &server, pooled.state.defaults.clone()),
            Some(former) if self.is_bound_to_server && former.identity != server.identity => return false,
            Some(_) => {}
        }
        self.session.arrive(&pooled.state);
        self.server = Some(server);
        true
    }

    /// Each reason why it cannot do without its connection just now.
    pub fn pins(&self) -> impl Iterator<Item = Pin> + Clone + use<> {
        let pooled = self.entry.as_ref().map(|entry| &entry.connection);
        let of_init = pooled.and_then(|pooled| pooled.server.init_pin).filter(|_| self.session.has_run_here());
        let is_replying = pooled.is_some_and(|pooled| matches!(pooled.activity, Activity::Replying(..)));
        let unread = (is_replying || !self.ready.is_empty()).then_some(Pin::UnreadResult);
        let has_connection = pooled.is_some();
        of_init.into_iter().chain(self.session.present_pins()).chain(unread).filter(move |_| has_connection)
    }

    /// The first of its pins.
    pub fn pin(&self) -> Option<Pin> {
        self.pins().next()
    }

    /// Whether its last connection has died with something that it needs.
    pub fn is_lost(&self) -> bool {
        self.slot.as_ref().is_some_and(|slot| slot.get() == InsertId::Lost)
    }

    /// For a call that has not finished. Its statement may still run.
    pub fn abandon(&mut self) {
        if let Some(entry) = &mut self.entry {
            entry.connection.connection.fault.get_or_insert(Fault::Abandoned);
        }
    }

    /// Lets others have the connection. The server runs nothing for that.
    pub fn park(&mut self, pool: &Pool, now: Instant) {
        if let Some(entry) = self.take_for_parking() {
            self.parkings += 1;
            pool.park(entry, self.parkings, now);
        }
    }

    /// `park`, and the session leaves at once.
    pub fn leave(&mut self, pool: &Pool, now: Instant) {
        if let Some(entry) = self.take_for_parking() {
            pool.leave(entry, now);
        }
    }

    /// The server that it has to stay on.
    pub fn bound_server(&self) -> Option<u64> {
        self.server.as_ref().filter(|_| self.is_bound_to_server).map(|server| server.word)
    }

    /// Takes back the connection that it is parked on. False if that has gone to another, or has died.
    pub fn resume(&mut self, pool: &Pool, now: Instant) -> bool {
        let Some(mut entry) = self.take_parked(pool, Some(now)) else { return false };
        let pooled = &mut entry.connection;
        if !pooled.was_heard_recently() && pooled.connection.check_quiet().is_err() {
            pool.discard(entry, Reason::Broken);
            return false;
        }
        pooled.parking = None;
        self.slot = None;
        self.entry = Some(entry);
        true
    }

    /// After `resume` has failed: waits for what the session has left on that connection.
    pub fn collect(
        &mut self,
        pool: &Pool,
        scheduler: &dyn Scheduler,
        started: Instant,
        timeout: Option<Duration>,
    ) -> Result<(), BorrowError> {
        let Some(slot) = &self.slot else { return Ok(()) };
        match slot.wait(scheduler, Until { deadline: pool.deadline(started, timeout), ..Until::default() }) {
            Ok(()) => {}
            Err(Interrupted::TimedOut) => {
                return Err(BorrowError::TimedOut("its last connection has not answered".into()));
            }
            Err(Interrupted::Cancelled) => return Err(BorrowError::Cancelled),
        }
        match slot.get() {
            InsertId::Read(id) => self.session.insert_id = id,
            InsertId::Known => {}
            InsertId::OnServer | InsertId::Lost => return Ok(()),
        }
        self.slot = None;
        self.session.leave_connection();
        Ok(())
    }

    /// Closes a connection that the session could not be attached to.
    pub fn discard(&mut self, pool: &Pool, reason: Reason) {
        self.session.leave_connection();
        if let Some(entry) = self.entry.take() {
            pool.discard(entry, reason);
        }
    }

    /// Ends the session. `may_wait` tells that `write_postponed` is soon to be called.
    pub fn end(&mut self, pool: &Arc<Pool>, now: Instant, may_wait: bool) {
        // One that has sent nothing but settings may not have sent all of them.
        if !self.session.is_in_preamble() {
            pool.backend().memory.forecast.lock().note(self.session.preamble().clone());
        }
        if let Some(observer) = self.observer.take() {
            observer.end();
        }
        let holds_nothing = self.pin().is_none();
        let entry = self.take_entry().or_else(|| self.take_parked(pool, None));
        *self = Self::default();
        let Some(mut entry) = entry else { return };
        entry.connection.parking = None;
        // Others may be waiting for the connection, or for the session's locks.
        if may_wait && holds_nothing && pool.config().host_max.is_none() && pool.usage().waiting == 0 {
            postponed::postpone(pool, entry);
        } else {
            pool.put(entry, now);
        }
    }

    fn take_for_parking(&mut self) -> Option<Entry> {
        let mut entry = self.take_entry()?;
        let (parking, slot) = Parking::new(self.session.may_have_new_insert_id, entry.connection.is_spent());
        entry.connection.parking = Some(parking);
        self.slot = Some(slot);
        Some(entry)
    }

    fn take_entry(&mut self) -> Option<Entry> {
        let mut entry = self.entry.take()?;
        self.is_bound_to_server |= self.session.has_run_statement();
        self.session.leave_traces(&mut entry.connection.state);
        Some(entry)
    }

    fn take_parked(&self, pool: &Pool, next_use: Option<Instant>) -> Option<Entry> {
        let slot = self.slot.as_ref()?;
        pool.take_parked(|pooled| pooled.parking.as_ref().is_some_and(|parking| parking.is_of(slot)), next_use)
    }
}

fn new_session(pool: &Pool, server: &Server, defaults: Arc<Defaults>) -> Session {
    let config = pool.config();
    let mut session = Session::new(server.home(config), defaults, config.multiplex);
    session.multi_statements = config.session.multi_statements;
    session.assumes_tracker = config.audit && config.always_reset && !config.multiplex;
    session
}
