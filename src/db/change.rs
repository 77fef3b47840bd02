//! Takes a connection to other settings or to another tenant, by further settings or by a reset. Never waits.

use std::sync::Arc;
use std::time::Instant;

use super::cleanup::{Fit, Unfit};
use super::connection::{Activity, Connection};
use super::context::Context;
use super::reset_cause::ResetCause;
use super::session::Residue;
use super::setup::{Change, Outcome, Setup};
use super::statements::Wanted;
use crate::config::Config;
use crate::conn::error::{Error, Result};

impl Connection {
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
        // It has come from another process, in another tenant's database.
        if !self.is_shareable() {
            return Err(Unfit::Unresettable);
        }
        let (base, from) = (Context::base(config), self.remembered.carried.clone());
        let to = Context { database: base.database.clone(), sets: from.sets.clone() };
        match base.database {
            // With no database in `from`, the server is asked even if a borrower has chosen this one.
            Some(_) => self.add(Change { config: config.clone(), from: Context { database: None, ..from }, to }),
            None => self.reset_for(Change { config: config.clone(), from: base, to }, Some(ResetCause::Settings)),
        }
        .map(|()| true)
    }

    /// Why `switch` has failed, as a login would say it. The connection then goes back to its last tenant.
    pub fn take_refusal(&mut self) -> Option<Error> {
        self.refusal.take().map(|error| Error { state: *b"HY000", ..error })
    }

    /// Queues what makes the connection carry these settings and no others.
    pub(super) fn change_to(&mut self, to: Context) -> Fit<()> {
        if self.remembered.carried.leads_to(&to) {
            return self.add(Change { config: self.config.clone(), from: self.remembered.carried.clone(), to });
        }
        self.remembered.next = to;
        self.reset(ResetCause::Settings)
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

    pub(super) fn is_resettable(&self) -> bool {
        !self.facts.has_login_effects && self.session.residue() < Residue::Lasting
    }

    /// Queues a reset, with the settings that are to come next behind it. With no cause, it has been counted.
    pub(super) fn reset(&mut self, cause: impl Into<Option<ResetCause>>) -> Fit<()> {
        let (from, to) = (self.remembered.base.clone(), self.remembered.next.clone());
        self.reset_for(Change { config: self.config.clone(), from, to }, cause.into())
    }

    fn reset_for(&mut self, change: Change, cause: Option<ResetCause>) -> Fit<()> {
        if !self.is_resettable() {
            // Its pool still has to learn whether the server has turned read-only.
            return if self.session.saw_read_only {
                self.look().map_err(|_| Unfit::Broken)
            } else {
                Err(Unfit::Unresettable)
            };
        }
        cause.inspect(|cause| self.resets[*cause as usize] += 1);
        self.statements.note_reset();
        self.belongings.unprepare();
        let (wanted, is_switch) = (self.wanted(&change.to), !Arc::ptr_eq(&change.config, &self.config));
        self.begin_change(|Self { channel, facts, session, .. }| {
            Setup::with_reset(channel, facts, session, change, wanted, is_switch)
        })
    }

    /// Takes in the replies to a change or a look.
    pub(super) fn conclude(&mut self, Outcome { change, seen, refusal, needs_reset }: Outcome) -> Fit<()> {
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
            return self.reset(ResetCause::Settings);
        }
        if !Arc::ptr_eq(&self.config, &config) {
            self.remembered.set_base(Context::base(&config));
            self.config = config;
        }
        self.remembered.next = to.clone();
        self.remembered.accepted(&from, to, Instant::now());
        self.session.escaping = self.remembered.escaping();
        if needs_reset { self.reset(ResetCause::SessionState) } else { Ok(()) }
    }
}
