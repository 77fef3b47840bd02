//! The return trip: what a returned connection needs is written at once, and its replies are read later.

use super::belongings::Belongings;
use super::connection::{Activity, Connection};
use super::reset_cause::{ResetCause, Resets};
use super::session::Residue;
use super::setup::Setup;
use crate::conn::channel::{Fault, Limit};
use crate::conn::error::Result;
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
    /// The server or the last borrower gets no further until `advance` is called.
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

pub(super) type Fit<T> = std::result::Result<T, Unfit>;

impl Connection {
    /// Why a connection that has just been returned is not worth cleaning.
    pub fn unfit(&self) -> Option<Unfit> {
        self.fault().map(Unfit::from)
    }

    /// Hits and misses of the statement cache, since the last call.
    pub fn take_cache_counts(&mut self) -> (u64, u64) {
        self.statements.take_counts()
    }

    /// Since the last call.
    pub fn take_resets(&mut self) -> Resets {
        std::mem::take(&mut self.resets)
    }

    /// Writes what makes a returned connection clean. Never waits.
    pub fn clean(&mut self) -> Fit<Cleanup> {
        self.clean_with(self.config.ping_on_return)
    }

    /// If it needs a reset, has `clean` leave the write to `write_postponed`, or to whoever uses the connection before
    /// that. Not if the session may hold something that others wait for.
    pub fn postpone_reset(&mut self) -> bool {
        let may_hold = self.session.pin().or(self.facts.init_pin).is_some() || self.session.has_failed;
        self.channel.is_postponed = self.reset_cause().is_some() && !may_hold && !self.has_reply();
        self.channel.is_postponed
    }

    pub fn is_reset_postponed(&self) -> bool {
        self.channel.is_postponed && !matches!(self.activity, Activity::Pinging(_))
    }

    pub fn write_postponed(&mut self) -> Fit<()> {
        self.channel.try_flush().map(drop).map_err(|_| Unfit::Broken)
    }

    pub(super) fn clean_with(&mut self, pings: bool) -> Fit<Cleanup> {
        let cause = self.reset_cause();
        self.remembered.pass_on(cause.is_some() || self.has_reply());
        self.skipped.clear();
        self.belongings = Belongings::default();
        (self.session.is_all_or_nothing, self.has_served) = (false, true);
        let cleanup = match self.activity {
            // The borrower has sent nothing.
            Activity::Pinging(_) => {
                self.end_postponement();
                self.session.pass_on(self.remembered.base_escaping);
                Cleanup::Nothing
            }
            Activity::Reading(_) => {
                self.activity = Activity::Draining;
                // Now, while it is this tenant's.
                self.resets
                    [if self.config.always_reset { ResetCause::Always } else { ResetCause::UnreadResult } as usize] +=
                    1;
                Cleanup::Reset
            }
            _ if let Some(cause) = cause => self.reset(cause).map(|()| Cleanup::Reset)?,
            _ => self.pass_on(pings).inspect(|_| self.postpone_ping_if_busy())?,
        };
        if !self.channel.is_postponed {
            self.channel.try_flush().map_err(|_| Unfit::Broken)?;
        }
        self.channel.codec.shrink();
        Ok(cleanup)
    }

    /// For an idle connection: queues a ping, or for a `writable` pool a look at `read_only`.
    pub fn keep_alive(&mut self) -> Fit<()> {
        self.vacate()?;
        let queued = match self.activity {
            Activity::None if self.config.writable => self.look(),
            Activity::None => self.push_ping(Command::Ping),
            _ => Ok(()),
        };
        queued.map_err(|_| Unfit::Broken)
    }

    pub fn progress(&self) -> Progress {
        let is_stuck = self.channel.codec.has_unsent() && !self.channel.is_postponed;
        match self.activity {
            Activity::None | Activity::Reading(_) if !is_stuck => Progress::Done,
            Activity::Draining | Activity::Saving => Progress::Stalled,
            _ if is_stuck => Progress::Stalled,
            Activity::Pinging(_) if self.was_heard_recently() => Progress::Pinging,
            _ => Progress::Awaited,
        }
    }

    /// `advance`, for its next borrower. A postponed ping goes out with that one's first command.
    pub fn advance_to_lend(&mut self) -> Fit<Progress> {
        let is_held_back = self.channel.is_postponed && self.offer.is_none() && self.progress() == Progress::Pinging;
        if is_held_back { Ok(Progress::Pinging) } else { self.advance() }
    }

    /// Vacates it if need be, reads the replies that have come, and looks for a close behind them. Never waits.
    pub fn advance(&mut self) -> Fit<Progress> {
        self.vacate()?;
        self.end_postponement();
        loop {
            let has_moved = match &mut self.activity {
                Activity::None | Activity::Reading(_) => {
                    self.channel.try_flush().and_then(|_| self.channel.check_quiet()).map_err(|_| Unfit::Broken)?;
                    false
                }
                Activity::Pinging(_) => self.read_ping()?,
                Activity::Draining => self.drain()?,
                Activity::Saving => self.go_on_saving()?,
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

    fn reset_cause(&self) -> Option<ResetCause> {
        if self.config.always_reset { Some(ResetCause::Always) } else { self.session.reset_cause() }
    }

    /// For a session that has nothing left but settings.
    fn pass_on(&mut self, pings: bool) -> Fit<Cleanup> {
        let cleanup = self.ping_if_due(pings).map_err(|_| Unfit::Broken)?;
        let (carried, next) = (&self.remembered.carried, &self.remembered.next);
        let needs_reset = !carried.leads_to(next);
        // A guess is not worth a connection.
        let keeps_database =
            self.config.server.database.is_none() && carried.database.is_some() && next.database.is_none();
        if carried == next || needs_reset && (!self.is_resettable() || keeps_database) {
            return Ok(cleanup);
        }
        if needs_reset {
            return self.reset(ResetCause::Settings).map(|()| Cleanup::Reset);
        }
        self.change_to(next.clone()).map(|()| Cleanup::Ping)
    }

    fn ping_if_due(&mut self, pings: bool) -> Result<Cleanup> {
        self.close_retired(true)?;
        let residue = self.session.residue();
        self.session.pass_on(self.remembered.base_escaping);
        match residue {
            // This serves as the ping, and keeps the prepared statements.
            Residue::InsertId => self.push_ping(Command::Query(b"DO LAST_INSERT_ID(0)")).map(|()| Cleanup::Ping),
            _ if pings => self.push_ping(Command::Ping).map(|()| Cleanup::Ping),
            _ => Ok(Cleanup::Nothing),
        }
    }

    pub(super) fn look(&mut self) -> Result<()> {
        Setup::look(&mut self.channel).map(|look| self.activity = Activity::Looking(look.into()))
    }

    fn read_ping(&mut self) -> Fit<bool> {
        match self.channel.try_next(Limit::HEAD) {
            Ok(None) => Ok(false),
            // MySQL holds back what a statement with rows has changed until its next OK.
            Ok(Some(Event::Done(status))) if !status.changes.is_empty() => {
                self.reset(ResetCause::SessionState).map(|()| true)
            }
            Ok(Some(Event::Done(_))) => {
                (self.activity, self.prompt_reads) = (Activity::None, 0);
                Ok(true)
            }
            _ => {
                self.channel.fault = Some(Fault::Lost);
                Err(Unfit::Broken)
            }
        }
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
            self.reset(None)?;
        }
        Ok(true)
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
