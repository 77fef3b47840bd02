//! A connection as the pool holds it: with its state, and with the pool's own commands that are under way on it.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use zeroize::Zeroizing;

use super::check::Check;
use super::flight::{Flight, Question, Refusal};
use super::memory::Memory;
use super::packing::{self, Extras};
use super::parking::Parking;
use super::return_trip::{self, Wishes};
use super::server::Server;
use super::{fresh, setup};
use crate::conn::{self, Connection, Fault, Limit, Peer, Trace};
use crate::pool::{Mobility, Pooled, Progress, Status, Tenant};
use crate::protocol::{Command, Event};
use crate::session::{ConnectionState, Goal, Home, Intent, Preamble, ResetCause, Step, plan};
use crate::sql::{Effect, Shape};
use crate::stats::meter::{Caused, Reason, Stat};
use crate::sys::socket::Socket;
use crate::sys::wait::{Interrupted, Wait};

/// The unread rows of a plain read beyond this cost more to read than a new connection does.
const UNREAD_LIMIT: Limit = Limit::Sane(256 << 10);
/// A reply this recent shows as much as a ping.
const RECENT: Duration = Duration::from_millis(100);
/// A connection that needs more flights than this to reach a goal is replaced.
const MOST_FLIGHTS: u8 = 4;

/// Whose replies are still to be read.
pub(super) enum Activity {
    None,
    /// The borrower's.
    Replying(Intent),
    /// The last borrower's, to be thrown away before a reset.
    Draining(Intent),
    Flying(Box<Flight>),
}

/// Why a connection has not reached a goal.
pub(super) enum Setback {
    Closes(Reason),
    /// It needs a reset now.
    Refused(Refusal),
    /// Its flight goes on.
    Interrupted(Interrupted),
}

pub struct PooledConnection {
    pub(super) connection: Connection,
    pub(super) state: ConnectionState,
    pub(super) server: Arc<Server>,
    pub(super) memory: Arc<Memory>,
    /// The last one to have asked for it. Its options are those of all tenants.
    pub(super) tenant: Arc<Tenant>,
    pub(super) activity: Activity,
    pub(super) parking: Option<Parking>,
    /// The borrower's running statement, if a replica could run it, and when it was sent.
    pub(super) timed_read: Option<(Shape, Instant)>,
    /// When its last flight was queued, and the last one whose check has passed.
    sent: Instant,
    checked: Instant,
    /// Since the return.
    flights: u8,
}

impl PooledConnection {
    pub(super) fn new(
        connection: Connection,
        state: ConnectionState,
        extras: Extras,
        memory: Arc<Memory>,
        tenant: Arc<Tenant>,
    ) -> Self {
        let Extras { server, flight, sent, checked } = extras;
        let activity = flight.map_or(Activity::None, |flight| Activity::Flying(flight.into()));
        Self {
            connection,
            state,
            server,
            memory,
            tenant,
            activity,
            parking: None,
            timed_read: None,
            sent,
            checked,
            flights: 0,
        }
    }

    pub(super) fn is_fresh(&self, borrowed: Instant) -> bool {
        let is_strict = self.tenant.config.always_reset && self.state.is_resettable;
        let limit = if is_strict { fresh::SHORT_LIMIT } else { fresh::LONG_LIMIT };
        !self.state.has_outdated_defaults && fresh::is_fresh(self.checked, borrowed, limit)
    }

    /// Whether a statement of this process may have changed the server since its last check.
    pub(super) fn has_missed_change(&self) -> bool {
        fresh::has_change_since(self.checked)
    }

    /// Sends the plan for `goal`, and waits until the connection is there.
    pub(super) fn reach(&mut self, mut goal: Goal, wait: &Wait) -> Result<(), Setback> {
        for _ in 0..MOST_FLIGHTS {
            let steps = plan(&self.state, &goal).ok_or(Setback::Closes(Reason::Unresettable))?;
            if steps.is_empty() {
                if self.state.home != *goal.home {
                    self.state.home = goal.home.clone();
                }
                return Ok(());
            }
            let is_only_rollback = steps == [Step::Rollback];
            self.send(steps, goal.home).map_err(Setback::Closes)?;
            self.end_plan(wait)?;
            goal.needs_renewal = goal.needs_renewal && is_only_rollback || self.state.has_outdated_defaults;
            // The connection has as many replies as it can keep. Its settings are what those have made them.
            if goal.needs_replies && !is_only_rollback && !goal.needs_renewal && self.state.traces.cause.is_none() {
                return Ok(());
            }
        }
        Err(Setback::Closes(Reason::Unresettable))
    }

    /// Queues the plan for `goal`, so that more can follow in its flight.
    pub(super) fn begin_plan(&mut self, goal: &Goal) -> Result<(), Reason> {
        let steps = plan(&self.state, goal).ok_or(Reason::Unresettable)?;
        self.send(steps, goal.home)
    }

    /// Waits for the replies to the plan that has been queued, if any has.
    pub(super) fn end_plan(&mut self, wait: &Wait) -> Result<(), Setback> {
        while matches!(self.activity, Activity::Flying(_)) {
            self.connection.try_flush().map_err(|_| Setback::Closes(Reason::Broken))?;
            self.connection.ready(wait).map_err(Setback::Interrupted)?;
            if let Some(refusal) = self.read_flight().map_err(Setback::Closes)?.and_then(|flight| flight.refusal) {
                return Err(Setback::Refused(refusal));
            }
        }
        Ok(())
    }

    /// Writes the return trip, and never waits. `is_last` tells that a borrower has ended, and not just moved away.
    pub(super) fn begin_return(&mut self, is_last: bool) -> Result<(), Reason> {
        // The server would take any command for a part of the file.
        if self.connection.codec.is_amid_file() {
            self.connection.fault.get_or_insert(Fault::Abandoned);
        }
        if let Some(fault) = self.connection.fault {
            return Err(close_reason(fault));
        }
        if self.state.traces.saw_not_ready && self.server.peer == Peer::Galera {
            return Err(Reason::NotReady);
        }
        self.flights = 0;
        self.state.statements.release_all();
        let config = &self.tenant.config;
        let traces = &mut self.state.traces;
        if let Activity::Replying(intent) = self.activity {
            self.activity = Activity::Draining(intent);
            traces.cause = Some(ResetCause::UnreadResult);
            traces.may_be_in_transaction = true;
        }
        if traces.has_run && config.always_reset {
            traces.cause = Some(ResetCause::Always);
        }
        if traces.has_run && self.server.init_pin.is_some() {
            traces.add_cause(ResetCause::SessionState);
        }
        if matches!(self.activity, Activity::None) {
            // MySQL holds back what a statement with rows has changed until its next OK.
            let needs_proof = !config.multiplex || !self.server.is_mariadb() || !self.was_heard_recently();
            self.send_return_trip(is_last, config.ping_on_return && needs_proof)?;
        }
        self.connection.try_flush().map_err(|_| Reason::Broken)?;
        self.connection.codec.shrink();
        Ok(())
    }

    /// For a new connection: queues the preamble that is expected.
    pub(super) fn run_ahead(&mut self) -> Result<(), Reason> {
        self.send_return_trip(true, false)?;
        self.connection.try_flush().map(drop).map_err(|_| Reason::Broken)
    }

    /// Queues the closes of statements that nobody needs any more. They have no reply.
    pub(super) fn push_closes(&mut self) -> conn::Result<()> {
        for id in std::mem::take(&mut self.state.statements.to_close) {
            self.connection.push(Command::Close(id))?;
        }
        Ok(())
    }

    /// Gives a parked session its insert id, before the connection closes.
    pub(super) fn end_parking(&mut self, wait: &Wait) {
        while self.parking.is_some() && self.unpark().is_ok() && self.parking.is_some() {
            if self.connection.ready(wait).is_err() || self.read_flight().is_err() {
                break;
            }
        }
    }

    /// Whether another session could have it only after a reset, which it cannot take.
    pub(super) fn is_spent(&self) -> bool {
        let ConnectionState { is_resettable, traces, settings, home, .. } = &self.state;
        if *is_resettable {
            return false;
        }
        let is_expected = || self.expected_preamble().is_some_and(|next| next.settings(home).sets == settings.sets);
        traces.cause.is_some() || self.tenant.config.always_reset || !settings.sets.is_empty() && !is_expected()
    }

    pub(super) fn was_heard_recently(&self) -> bool {
        self.connection.heard.elapsed() < RECENT
    }

    /// Whether the unread rest of a reply belongs to more than a plain read, and so must be read to its end.
    pub(super) fn has_work_running(&self) -> bool {
        matches!(self.activity, Activity::Replying(intent) | Activity::Draining(intent) if intent.effect != Effect::PlainRead)
    }

    /// As much of the next borrower's as an idle connection can have.
    pub(super) fn expected_preamble(&self) -> Option<Preamble> {
        Some(self.memory.forecast.lock().next()?.without_short_timeout(self.idle_seconds()))
    }

    /// How long the server may hear nothing on an idle connection, with a margin for a timer that is late.
    fn idle_seconds(&self) -> u64 {
        let config = &self.tenant.config;
        let longest = [config.keepalive, config.max_lifetime].into_iter().flatten().min();
        longest.map_or(u64::MAX, |longest| longest.as_secs().saturating_add(5))
    }

    fn send_return_trip(&mut self, runs_ahead: bool, pings: bool) -> Result<(), Reason> {
        self.flights += 1;
        let is_current = self.is_fresh(Instant::now() + fresh::LEAST_AFTER_RETURN) && self.state.defaults.are_read();
        // A connection that has just been checked gains nothing by a second check.
        let needs_renewal = !is_current && self.state.is_resettable && (self.state.is_used || pings);
        let preamble = if runs_ahead { self.expected_preamble() } else { None };
        let wishes = Wishes {
            preamble: preamble.as_ref(),
            needs_renewal,
            // A session that moves here has to know whether the defaults are still its own.
            may_skip_check: !self.tenant.config.multiplex && !needs_renewal,
            pings,
            expects_others: runs_ahead && self.memory.forecast.lock().is_changing(),
            idle_seconds: self.idle_seconds(),
        };
        match return_trip::steps(&self.state, wishes) {
            Some(steps) if self.flights <= MOST_FLIGHTS => self.send(steps, &self.state.home.clone()),
            // The pool has to learn that before the connection closes.
            None if self.state.traces.saw_read_only => self.ask(Question::ReadOnly),
            _ => Err(Reason::Unresettable),
        }
    }

    fn send(&mut self, steps: Vec<Step>, home: &Home) -> Result<(), Reason> {
        match steps.iter().find(|step| matches!(step, Step::Reset(_))) {
            Some(Step::Reset(Some(cause))) => {
                self.tenant.meter.add(Stat::Resets, 1);
                self.tenant.meter.add_cause(Caused::Reset, *cause as usize, 1);
            }
            Some(_) => {}
            None => self.push_closes().map_err(|_| Reason::Broken)?,
        }
        if !steps.is_empty() {
            let config = &self.tenant.config;
            let flight = Flight::of_steps(steps, home, &mut self.connection, &self.state, &self.server, config);
            self.activity = Activity::Flying(flight.map_err(|_| Reason::Broken)?.into());
            self.sent = Instant::now();
        }
        Ok(())
    }

    fn ask(&mut self, question: Question) -> Result<(), Reason> {
        let flight = Flight::of_question(question, &mut self.connection, &self.state, &self.server);
        self.activity = Activity::Flying(flight.map_err(|_| Reason::Broken)?.into());
        Ok(())
    }

    /// Reads the replies that have come. Gives the flight once it is over.
    fn read_flight(&mut self) -> Result<Option<Box<Flight>>, Reason> {
        let Activity::Flying(flight) = &mut self.activity else { return Ok(None) };
        let findings = flight.advance(&mut self.connection, &mut self.state, &self.server)?;
        let is_over = flight.is_over();
        if let Some(is_read_only) = findings.is_read_only {
            let saw_read_only = std::mem::take(&mut self.state.traces.saw_read_only);
            if is_read_only && (saw_read_only || self.tenant.config.writable) {
                return Err(Reason::ReadOnly);
            }
        }
        if let Some(check) = findings.check {
            self.accept_check(&check)?;
        }
        if findings.is_renewed {
            self.checked = self.sent;
        }
        match std::mem::replace(&mut self.activity, Activity::None) {
            Activity::Flying(flight) if is_over => return Ok(Some(flight)),
            activity => self.activity = activity,
        }
        Ok(None)
    }

    /// Fails if the reset has not made the connection like a new one.
    fn accept_check(&mut self, check: &Check) -> Result<(), Reason> {
        if check.has_canary {
            self.memory.ignores_resets.store(true, Relaxed);
        }
        if check.has_canary || check.role != self.server.role || setup::loses_login_effects(&self.server, check) {
            return Err(Reason::Unresettable);
        }
        // The server has taken this limit at the login.
        if check.max_packet != self.server.max_packet {
            return Err(Reason::Unresettable);
        }
        // Only MariaDB's reply to a reset shows it, should that change.
        self.state.reset_keeps_autocommit = check.has_global_autocommit && self.server.is_mariadb();
        self.state.statements.room = setup::statement_room(&self.tenant.config, check);
        Ok(())
    }

    /// Lets a parked session go, or asks the server for what it still needs.
    fn unpark(&mut self) -> Result<(), Reason> {
        match (&self.activity, self.state.insert_id) {
            (Activity::None, Some(insert_id)) => self.parking.take().expect("it is parked").end(insert_id),
            (Activity::None, None) => self.ask(Question::InsertId)?,
            _ => {}
        }
        self.connection.try_flush().map(drop).map_err(|_| Reason::Broken)
    }

    /// One step of `advance`. False if it has to wait.
    fn step(&mut self) -> Result<bool, Reason> {
        match self.activity {
            Activity::None if self.parking.is_some() => {
                self.unpark()?;
                if self.parking.is_none() {
                    self.begin_return(false)?;
                }
            }
            Activity::None | Activity::Replying(..) => {
                self.connection.try_flush().map_err(|_| Reason::Broken)?;
                self.connection.check_quiet().map_err(|_| Reason::Broken)?;
                return Ok(false);
            }
            Activity::Draining(intent) => return self.drain(intent),
            Activity::Flying(_) => {
                let Some(flight) = self.read_flight()? else { return Ok(false) };
                self.follow_up(&flight)?;
            }
        }
        Ok(true)
    }

    /// After a flight that no borrower has waited for.
    fn follow_up(&mut self, flight: &Flight) -> Result<(), Reason> {
        match &flight.refusal {
            Some(refusal) if refusal.is_of_home => return Err(Reason::Unresettable),
            Some(_) => self.memory.forecast.lock().note_costly_miss(),
            None => {}
        }
        if self.state.traces.cause.is_some() && self.parking.is_none() {
            self.send_return_trip(true, false)?;
        }
        Ok(())
    }

    fn drain(&mut self, intent: Intent) -> Result<bool, Reason> {
        let limit = match (self.has_work_running(), self.connection.codec.is_amid_rows()) {
            (false, _) => UNREAD_LIMIT,
            (true, true) => Limit::NoRows,
            (true, false) => Limit::HEAD,
        };
        match self.connection.try_next(limit) {
            Ok(None) => return Ok(false),
            Ok(Some(Event::LocalFile(_))) => self.connection.codec.continue_with(&[]).map_err(|_| Reason::Broken)?,
            // An error in it is nobody's to hear.
            _ => {}
        }
        if let Some(fault) = self.connection.fault {
            return Err(close_reason(fault));
        }
        if self.connection.codec.unanswered() == 0 {
            if intent.may_change_server {
                fresh::note_change();
            }
            self.connection.codec.forget_rows();
            self.connection.codec.shrink();
            self.activity = Activity::None;
            self.send_return_trip(true, false)?;
        }
        Ok(true)
    }
}

impl Pooled for PooledConnection {
    fn status(&self) -> Status {
        let progress = match &self.activity {
            _ if self.connection.codec.has_unsent() => Progress::Stalled,
            Activity::None | Activity::Replying(..) => Progress::Done,
            Activity::Flying(flight) if !flight.is_urgent => Progress::Awaited,
            Activity::Flying(_) | Activity::Draining(_) => Progress::Stalled,
        };
        let mobility = match self.connection.codec.awaited() {
            _ if !self.connection.transport.can_move() || self.connection.route.is_none() => Mobility::Never,
            Some(_) if progress != Progress::Stalled => Mobility::Now,
            _ => Mobility::Later,
        };
        let expires = if self.connection.transport.is_worn() {
            Some(self.connection.opened)
        } else {
            (!self.state.is_resettable).then(|| self.checked + fresh::LONG_LIMIT)
        };
        Status {
            progress,
            is_parked: self.parking.is_some(),
            closes_without_session: self.parking.as_ref().is_some_and(|parking| parking.is_costly),
            is_shareable: !self.server.has_init_connect,
            mobility,
            has_work_running: self.has_work_running(),
            id: self.connection.id,
            opened: self.connection.opened,
            expires,
            server: self.server.word,
            route: self.connection.route.unwrap_or_default(),
        }
    }

    fn advance(&mut self) -> Result<(), Reason> {
        while self.step()? {}
        Ok(())
    }

    fn keep_alive(&mut self) -> Result<(), Reason> {
        self.flights = 0;
        match self.activity {
            Activity::None if self.parking.is_some() => self.step().map(drop),
            Activity::None if self.tenant.config.writable => self.ask(Question::ReadOnly),
            Activity::None => self.send(vec![Step::Ping], &self.state.home.clone()),
            _ => Ok(()),
        }
    }

    fn wait(&self, wait: &Wait) -> Result<(), Interrupted> {
        self.connection.ready(wait)
    }

    fn give_up(&mut self) -> bool {
        // Only then is it worth a second connection to free the last borrower's locks.
        let may_hold_locks = match &self.activity {
            Activity::Flying(flight) => flight.has_reset() && self.state.traces.has_run,
            activity => matches!(activity, Activity::Draining(_)),
        };
        self.connection.fault.get_or_insert(if may_hold_locks { Fault::TimedOut } else { Fault::Lost });
        !matches!(self.activity, Activity::Draining(_))
    }

    fn pack(self, room: usize) -> (Socket, Zeroizing<Vec<u8>>) {
        let flight = if let Activity::Flying(flight) = self.activity { Some(*flight) } else { None };
        let extras = Extras { server: self.server, flight, sent: self.sent, checked: self.checked };
        packing::pack(self.connection, &self.state, extras, room)
    }

    fn trace(&self) -> [u64; 4] {
        Trace::of(&self.connection, &self.server.identity).to_words()
    }
}

fn close_reason(fault: Fault) -> Reason {
    match fault {
        Fault::Lost => Reason::Broken,
        Fault::TimedOut => Reason::ReadTimeout,
        Fault::Abandoned => Reason::Abandoned,
    }
}
