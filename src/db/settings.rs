//! Answers a borrower's settings from memory, and makes the connection carry them before anything else runs.

use std::time::Instant;

use super::cleanup::{Progress, Unfit};
use super::connection::Connection;
use super::session::Intent;
use crate::conn::channel::{Fault, Limit};
use crate::conn::error::{Error, Result};
use crate::protocol::{Command, Event, Status};
use crate::sql::{self, Effect, Setting};
use crate::sys::wait::{Interrupted, Wait};

impl Connection {
    /// Gives its whole reply. `None` if it cannot be remembered, and so is to be run as any other statement.
    pub(super) fn run_setting(&mut self, wait: &Wait, sql: &[u8], intent: Intent) -> Result<Option<Status>> {
        let setting = sql::setting(sql).expect("its intent says so");
        if self.session.needs_reset() || !self.remembered.has_room(sql) || !self.fits(&Command::Query(sql)) {
            return Ok(None);
        }
        if self.remembered.is_opening() && self.answer(wait, &setting, sql)? {
            self.session.escaping = self.remembered.escaping();
            return Ok(Some(Status::default()));
        }
        self.put_right(wait)?;
        self.before_statement(wait, intent, None)?;
        self.await_ping(wait)?;
        // MySQL holds back what a statement with rows has changed until its next OK, which must not be this one.
        let needs_ping = self.session.resolves_at_prepare && !self.remembered.is_opening();
        if needs_ping {
            self.channel.push(Command::Ping)?;
        }
        self.send(wait, Command::Query(sql), Effect::Nothing)?;
        if needs_ping {
            self.receive(wait, Limit::HEAD).map_err(|error| self.channel.fail(Fault::Lost, error))?;
        }
        let before = self.session.clone();
        self.session.will_run(intent, false);
        let Event::Done(status) = self.receive(wait, Limit::HEAD)? else {
            return Err(self.channel.fail(Fault::Lost, Error::gone_away()));
        };
        if status.warnings == 0 && !before.needs_reset() && self.session.excuse(&before, self.remembered.is_opening()) {
            self.remembered.record(&setting, sql, self.session.escaping, Instant::now());
        }
        Ok(Some(status))
    }

    /// Makes the connection carry what the borrower has asked for or brought along, and nothing else.
    pub(super) fn put_right(&mut self, wait: &Wait) -> Result<()> {
        match self.carry_asked(wait)? {
            // The borrower was told that its settings had succeeded, and must not go on without them.
            Some(refusal) => Err(self.channel.fail(Fault::Lost, refusal)),
            None => self.restore_insert_id(wait),
        }
    }

    /// Gives the server's refusal, after which the connection has been reset.
    pub(super) fn carry_asked(&mut self, wait: &Wait) -> Result<Option<Error>> {
        if self.remembered.is_right() {
            return Ok(None);
        }
        let queued = self.change_to(self.remembered.asked.context.clone());
        self.await_change(wait, queued).map(|()| self.refusal.take())
    }

    fn answer(&mut self, wait: &Wait, setting: &Setting, sql: &[u8]) -> Result<bool> {
        if self.remembered.answer(setting, sql, Instant::now()) {
            return Ok(true);
        }
        let Some(context) = self.remembered.to_confirm(setting, sql) else { return Ok(false) };
        let queued = self.confirm(context);
        self.await_change(wait, queued)?;
        // After a refusal the borrower's own statement gets the error.
        Ok(self.refusal.take().is_none() && self.remembered.answer(setting, sql, Instant::now()))
    }

    /// Waits for the pool's own commands in the middle of a borrowing.
    pub(super) fn await_change(&mut self, wait: &Wait, queued: std::result::Result<(), Unfit>) -> Result<()> {
        let wait = Wait { deadline: Some(Instant::now() + self.own_timeout()), ..*wait };
        let (escaping, mut progress) = (self.remembered.base_escaping, queued.and_then(|()| self.advance()));
        while progress.is_ok_and(|progress| progress != Progress::Done) {
            progress = match self.ready(&wait) {
                Ok(()) => self.advance(),
                Err(Interrupted::TimedOut) => Err(Unfit::TimedOut),
                Err(Interrupted::Cancelled) => return Err(self.channel.fail(Fault::Lost, Error::cancelled())),
            };
        }
        // A new connection is the last that is tried.
        let may_move = self.has_served && self.remembered.is_opening();
        self.channel.fault = Some(match progress {
            Ok(_) if self.remembered.base_escaping == escaping => return Ok(()),
            Err(Unfit::Unresettable | Unfit::ReadOnly) if may_move => Fault::Unsuited,
            Err(_) if may_move => Fault::PingFailed,
            _ => Fault::Lost,
        });
        Err(self.refusal.take().unwrap_or_else(Error::gone_away))
    }
}
