//! The return trip: what a returned connection needs is written at once, and its replies are read later.

use std::sync::Arc;
use std::time::Instant;

use super::channel::{Fault, Limit};
use super::connection::{Activity, Connection};
use super::context::Context;
use super::error::{Error, Result};
use super::session::Residue;
use super::setup::{Change, Outcome, Setup};
use super::statements::Wanted;
use crate::config::Config;
use crate::protocol::{Command, Event};
use crate::sys::wait::{Interrupted, Wait};

/// The unread rows of a plain read beyond this cost more to read than a new connection does.
const UNREAD_LIMIT: Limit = Limit::Sane(256 << 10);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cleanup {
    Nothing,
    Ping,
    Reset,
}

/// How far the pool's own commands have got.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Progress {
    Done,
    /// Only a ping is unanswered, and the server was heard a moment ago. The connection may be lent.
    Pinging,
    /// All is written, and the replies must be read before the connection is lent.
    Awaited,
    /// The server gets no further, and may hold locks, until `advance` is called.
    Stalled,
}

/// Why a connection cannot be lent again.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Unfit {
    Broken,
    TimedOut,
    Abandoned,
    ReadOnly,
    /// A reset would not make it like a new one.
    Unresettable,
}

type Fit<T> = std::result::Result<T, Unfit>;

impl Connection {
    /// Why a connection that has just been returned is not worth cleaning.
    pub fn unfit(&self) -> Option<Unfit> {
        self.fault().map(Unfit::from)
    }

    /// Resets, and hits and misses of the statement cache, since the last call.
    pub fn take_counts(&mut self) -> (u64, (u64, u64)) {
        (std::mem::take(&mut self.resets), self.statements.take_counts())
    }

    /// Writes what makes a returned connection clean. Never waits.
    pub fn clean(&mut self) -> Fit<Cleanup> {
        let needs_reset = self.session.needs_reset() || self.config.always_reset;
        self.remembered.pass_on(needs_reset || self.has_reply());
        self.skipped.clear();
        (self.session.is_all_or_nothing, self.has_served) = (false, true);
        let cleanup = match self.activity {
            // The borrower has sent nothing.
            Activity::Pinging(_) => {
                self.session.pass_on(self.remembered.base_escaping);
                Cleanup::Nothing
            }
            Activity::Reading(_) => {
                self.activity = Activity::Draining;
                Cleanup::Reset
            }
            _ if needs_reset => self.reset().map(|()| Cleanup::Reset)?,
            _ => self.pass_on()?,
        };
        self.channel.try_flush().map_err(|_| Unfit::Broken)?;
        self.channel.codec.shrink();
        Ok(cleanup)
    }

    /// Whether another tenant may have it. `init_connect` may depend on the database, and runs at login only.
    pub fn is_shareable(&self) -> bool {
        !self.facts.has_init_connect
    }

    /// Queues what takes a connection that is ready to be lent to this tenant's database. False if it is there.
    pub fn switch(&mut self, config: &Arc<Config>) -> Fit<bool> {
        self.refusal = None;
        if Arc::ptr_eq(&self.config, config) {
            return Ok(false);
        }
        if self.config.server.database == config.server.database {
            self.config = config.clone();
            return Ok(false);
        }
        let (base, from) = (Context::base(config), self.remembered.carried.clone());
        let to = Context { database: base.database.clone(), sets: from.sets.clone() };
        match base.database {
            // With no database in `from`, the server is asked even if a borrower has chosen this one.
            Some(_) => self.add(Change { config: config.clone(), from: Context { database: None, ..from }, to }),
            None => self.reset_for(Change { config: config.clone(), from: base, to }),
        }
        .map(|()| true)
    }

    /// Why `switch` has failed, as a login would say it. The connection then goes back to its last tenant.
    pub fn take_refusal(&mut self) -> Option<Error> {
        self.refusal.take().map(|error| Error { state: *b"HY000", ..error })
    }

    /// For an idle connection: queues a ping, or for a `writable` pool a look at `read_only`.
    pub fn keep_alive(&mut self) -> Fit<()> {
        let queued = match self.activity {
            Activity::None if self.config.writable => self.look(),
            Activity::None => self.push_ping(Command::Ping),
            _ => Ok(()),
        };
        queued.map_err(|_| Unfit::Broken)
    }

    pub fn progress(&self) -> Progress {
        match self.activity {
            Activity::None | Activity::Reading(_) if !self.channel.codec.has_unsent() => Progress::Done,
            Activity::Draining => Progress::Stalled,
            _ if self.channel.codec.has_unsent() => Progress::Stalled,
            Activity::Pinging(_) if self.was_heard_recently() => Progress::Pinging,
            _ => Progress::Awaited,
        }
    }

    /// Reads the replies that have come, and looks for a close behind them. Never waits.
    pub fn advance(&mut self) -> Fit<Progress> {
        loop {
            let has_moved = match &mut self.activity {
                Activity::None | Activity::Reading(_) => {
                    self.channel.try_flush().and_then(|_| self.channel.check_quiet()).map_err(|_| Unfit::Broken)?;
                    false
                }
                Activity::Pinging(_) => self.read_ping()?,
                Activity::Draining => self.drain()?,
                Activity::Changing(setup) | Activity::Looking(setup) => {
                    match setup.advance(&mut self.channel, &mut self.statements) {
                        Ok(outcome) => outcome.map(|outcome| self.conclude(outcome)).transpose()?.is_some(),
                        Err(_) => return Err(self.fault().map_or(Unfit::Unresettable, Unfit::from)),
                    }
                }
            };
            if !has_moved {
                return Ok(self.progress());
            }
        }
    }

    /// Waits until `advance` can get further.
    pub fn ready(&self, wait: &Wait) -> std::result::Result<(), Interrupted> {
        self.channel.ready(wait)
    }

    /// Ends a wait for replies that have not come in time.
    pub fn give_up(&mut self) {
        // Only a reset can leave locks behind that are worth a second connection to free.
        let may_hold_locks = matches!(self.activity, Activity::Draining | Activity::Changing(_));
        self.channel.fault.get_or_insert(if may_hold_locks { Fault::TimedOut } else { Fault::Lost });
    }

    /// For a session that has nothing left but settings.
    fn pass_on(&mut self) -> Fit<Cleanup> {
        let cleanup = self.ping_if_due().map_err(|_| Unfit::Broken)?;
        let (carried, next) = (&self.remembered.carried, &self.remembered.next);
        let needs_reset = !carried.leads_to(next);
        // A guess is not worth a connection.
        let keeps_database =
            self.config.server.database.is_none() && carried.database.is_some() && next.database.is_none();
        if carried == next || needs_reset && (!self.is_resettable() || keeps_database) {
            return Ok(cleanup);
        }
        if needs_reset {
            return self.reset().map(|()| Cleanup::Reset);
        }
        self.change_to(next.clone()).map(|()| Cleanup::Ping)
    }

    /// Queues what makes the connection carry these settings and no others.
    pub(super) fn change_to(&mut self, to: Context) -> Fit<()> {
        if self.remembered.carried.leads_to(&to) {
            return self.add(Change { config: self.config.clone(), from: self.remembered.carried.clone(), to });
        }
        self.remembered.next = to;
        self.reset().map(|()| self.resets += 1)
    }

    /// Queues all of these settings, which the connection may carry already.
    pub(super) fn confirm(&mut self, to: Context) -> Fit<()> {
        self.add(Change { config: self.config.clone(), from: Context::default(), to })
    }

    fn add(&mut self, change: Change) -> Fit<()> {
        let wanted = self.wanted(&change.to);
        self.begin_change(|connection| Setup::without_reset(&mut connection.channel, change, wanted))
    }

    fn begin_change(&mut self, queue: impl FnOnce(&mut Self) -> Result<Setup>) -> Fit<()> {
        self.activity = Activity::Changing(queue(self).map_err(|_| Unfit::Broken)?.into());
        Ok(())
    }

    fn wanted(&mut self, context: &Context) -> Vec<Wanted> {
        let mut wanted = self.statements.take_most_used(context);
        wanted.retain(|wanted| wanted.sql.len() + 5 < self.facts.max_packet);
        wanted
    }

    fn ping_if_due(&mut self) -> Result<Cleanup> {
        self.close_retired(true)?;
        let residue = self.session.residue;
        self.session.pass_on(self.remembered.base_escaping);
        match residue {
            // This serves as the ping, and keeps the prepared statements.
            Residue::InsertId => self.push_ping(Command::Query(b"DO LAST_INSERT_ID(0)")).map(|()| Cleanup::Ping),
            _ if self.config.ping_on_return => self.push_ping(Command::Ping).map(|()| Cleanup::Ping),
            _ => Ok(Cleanup::Nothing),
        }
    }

    fn push_ping(&mut self, command: Command) -> Result<()> {
        self.channel.push(command).map(|()| self.activity = Activity::Pinging(Instant::now()))
    }

    fn look(&mut self) -> Result<()> {
        Setup::look(&mut self.channel).map(|look| self.activity = Activity::Looking(look.into()))
    }

    fn read_ping(&mut self) -> Fit<bool> {
        match self.channel.try_next(Limit::HEAD) {
            Ok(None) => Ok(false),
            // MySQL holds back what a statement with rows has changed until its next OK.
            Ok(Some(Event::Done(status))) if !status.changes.is_empty() => self.reset().map(|()| true),
            Ok(Some(Event::Done(_))) => {
                self.activity = Activity::None;
                Ok(true)
            }
            _ => {
                self.channel.fault = Some(Fault::Lost);
                Err(Unfit::Broken)
            }
        }
    }

    pub(super) fn is_resettable(&self) -> bool {
        !self.facts.has_login_effects && self.session.residue < Residue::Lasting
    }

    /// Queues a reset, with the settings that are to come next behind it.
    pub(super) fn reset(&mut self) -> Fit<()> {
        let (from, to) = (self.remembered.base.clone(), self.remembered.next.clone());
        self.reset_for(Change { config: self.config.clone(), from, to })
    }

    fn reset_for(&mut self, change: Change) -> Fit<()> {
        if !self.is_resettable() {
            // Its pool still has to learn whether the server has turned read-only.
            return if self.session.saw_read_only {
                self.look().map_err(|_| Unfit::Broken)
            } else {
                Err(Unfit::Unresettable)
            };
        }
        self.statements.note_reset();
        let (wanted, is_switch) = (self.wanted(&change.to), !Arc::ptr_eq(&change.config, &self.config));
        self.begin_change(|Self { channel, facts, session, .. }| {
            Setup::with_reset(channel, facts, session, change, wanted, is_switch)
        })
    }

    fn drain(&mut self) -> Fit<bool> {
        let limit = match (self.has_work_running(), self.channel.codec.is_amid_rows()) {
            (false, _) => UNREAD_LIMIT,
            (true, true) => Limit::NoRows,
            (true, false) => Limit::HEAD,
        };
        let Some(event) = self.channel.try_next(limit).transpose() else { return Ok(false) };
        self.observe(event.as_ref());
        if let Ok(Event::LocalFile(_)) = event {
            self.channel.codec.continue_with(&[]).map_err(|_| Unfit::Broken)?;
        }
        if let Some(unfit) = self.unfit() {
            return Err(unfit);
        }
        if matches!(self.activity, Activity::None) {
            self.channel.codec.forget_rows();
            self.reset()?;
        }
        Ok(true)
    }

    fn conclude(&mut self, Outcome { change, seen, refusal, needs_reset }: Outcome) -> Fit<()> {
        self.activity = Activity::None;
        if let Some((now, _)) = &seen {
            if now.read_only && (self.config.writable || self.session.saw_read_only) {
                return Err(Unfit::ReadOnly);
            }
            // A reset keeps the database, unless a USE follows it.
            let needs_database =
                |change: &Change| change.config.server.database.is_none() && change.to.database.is_none();
            if now.role != self.facts.role
                || change.as_ref().is_some_and(needs_database) && now.database != self.facts.database
                || !self.is_resettable() && self.session.saw_read_only
            {
                return Err(Unfit::Unresettable);
            }
        }
        self.channel.codec.shrink();
        let Some(Change { config, mut from, to }) = change else { return Ok(()) };
        let mut is_void = refusal.is_some();
        if let Some((_, session)) = seen {
            // After a SET GLOBAL, the same settings may lead to another way of quoting.
            if std::mem::replace(&mut self.remembered.base_escaping, session.escaping) != session.escaping {
                is_void |= to.sets.escaping().is_some();
                self.remembered.forget();
            }
            (self.session, from) = (session, Context::default());
        }
        if is_void {
            self.refusal = refusal;
            self.remembered.forget();
            return self.reset();
        }
        if !Arc::ptr_eq(&self.config, &config) {
            self.remembered.set_base(Context::base(&config));
            self.config = config;
        }
        self.remembered.next = to.clone();
        self.remembered.accepted(&from, to, Instant::now());
        self.session.escaping = self.remembered.escaping();
        if needs_reset { self.reset() } else { Ok(()) }
    }
}

impl From<Fault> for Unfit {
    fn from(fault: Fault) -> Self {
        match fault {
            Fault::Lost | Fault::PingFailed => Self::Broken,
            Fault::Unsuited => Self::Unresettable,
            Fault::TimedOut => Self::TimedOut,
            Fault::Abandoned => Self::Abandoned,
        }
    }
}
