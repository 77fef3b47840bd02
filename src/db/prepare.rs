//! Prepares and executes a borrower's statements, so that a kept one answers as a new one would.

use std::sync::Arc;

use super::belongings::Held;
use super::connection::Connection;
use super::context::Context;
use super::session::{Intent, Residue, Session};
use super::statements::{Prepared, Scope};
use crate::conn::channel::{Fault, Limit};
use crate::conn::error::{Error, Result};
use crate::protocol::{Command, Event, Statement, Value};
use crate::sql::{self, Effect, Setting};
use crate::sys::wait::Wait;

/// With more skipped prepares than this to make up for, the next is sent.
const MOST_SKIPPED: usize = 16;

impl Connection {
    /// `None` when the server can run the statement only as text.
    pub fn prepare(&mut self, wait: &Wait, sql: &[u8]) -> Result<Option<Arc<Held>>> {
        self.finish_reply(wait)?;
        self.catch_up(wait)?;
        self.session.prepare_warnings = 0;
        Ok(self.find_or_prepare(wait, sql)?.map(|prepared| self.belongings.hold(prepared)))
    }

    /// How many the last `prepare` gave. A statement that gives any is not kept.
    pub fn prepare_warnings(&self) -> u16 {
        self.session.prepare_warnings
    }

    /// The statement as this connection has it, prepared again if need be.
    pub(super) fn prepared_here(&mut self, wait: &Wait, held: &Held) -> Result<Arc<Prepared>> {
        let former = held.get();
        if former.id() != 0 {
            return Ok(former);
        }
        let changed = || Error::client(2030, "The statement could not be prepared again under its own settings");
        if former.scope.context != self.remembered.asked.context {
            return Err(changed());
        }
        self.put_right(wait)?;
        let prepared = match self.find_kept(&former.sql) {
            Some(kept) => kept,
            None => {
                self.remembered.end_opening();
                let statement = self.try_prepare(wait, &former.sql, former.intent)?.ok_or_else(changed)?;
                self.keep(&former.sql, former.intent, statement)?
            }
        };
        held.set(prepared.clone());
        Ok(prepared)
    }

    /// After a move or a reset, prepares what cannot wait for its execution: the statements of earlier settings, and
    /// those whose prepare would change what they show.
    pub(super) fn catch_up(&mut self, wait: &Wait) -> Result<()> {
        if !self.belongings.must_catch_up {
            return Ok(());
        }
        let present = self.remembered.asked.context.clone();
        let mut urgent = self.belongings.statements();
        urgent.retain(|held| {
            let Prepared { scope, intent, .. } = &*held.get();
            scope.context != present || intent.reads.warnings || intent.reads.counts
        });
        let outcome = urgent.iter().try_for_each(|held| {
            self.ask_for(held.get().scope.context.clone());
            // Its database may be gone, which is no matter until it is executed.
            if self.carry_asked(wait)?.is_none() { self.prepare_again(wait, held) } else { Ok(()) }
        });
        self.ask_for(present);
        if !urgent.is_empty() {
            outcome.and_then(|()| self.put_right(wait))?;
        }
        self.belongings.must_catch_up = false;
        Ok(())
    }

    pub(super) fn prepare_all_again(&mut self, wait: &Wait) -> Result<()> {
        if self.belongings.has_unprepared {
            self.belongings.statements().iter().try_for_each(|held| self.prepare_again(wait, held))?;
            self.belongings.has_unprepared = false;
        }
        Ok(())
    }

    /// A statement that can no longer be prepared fails when it is executed.
    fn prepare_again(&mut self, wait: &Wait, held: &Held) -> Result<()> {
        self.prepared_here(wait, held).map(drop).or_else(|error| self.leave_to_execution(wait, error))
    }

    /// For the error of a prepare that the borrower does not know of. The execution will meet it too, but not one that
    /// has ended the connection or the transaction.
    fn leave_to_execution(&mut self, wait: &Wait, error: Error) -> Result<()> {
        if self.fault().is_some() {
            return Err(error);
        }
        if !error.may_undo_transaction() || !self.session.may_be_in_transaction() {
            return Ok(());
        }
        if error.code == Error::DEADLOCK {
            return Err(error);
        }
        // An error's packet does not say whether the transaction is still open.
        self.ping(wait)?;
        if self.in_transaction() { Ok(()) } else { Err(error) }
    }

    fn ask_for(&mut self, context: Context) {
        if self.remembered.asked.context != context {
            self.remembered.asked.context = context;
            self.session.escaping = self.remembered.escaping();
        }
    }

    fn find_kept(&mut self, sql: &[u8]) -> Option<Arc<Prepared>> {
        // A real prepare would refuse a write.
        if !self.remembered.is_right() || self.session.is_read_only_transaction || self.skipped.len() >= MOST_SKIPPED {
            return None;
        }
        let prepared = self.find_in_scope(sql)?;
        self.skipped.extend(self.session.has_diagnostics.then(|| (prepared.sql.clone(), prepared.intent)));
        self.remembered.end_opening();
        Some(prepared)
    }

    pub(super) fn find_in_scope(&mut self, sql: &[u8]) -> Option<Arc<Prepared>> {
        self.statements.find(sql, &self.remembered.asked.context, self.session.epoch, self.session.resolves_at_prepare)
    }

    fn find_or_prepare(&mut self, wait: &Wait, sql: &[u8]) -> Result<Option<Arc<Prepared>>> {
        if let Some(kept) = self.find_kept(sql) {
            return Ok(Some(kept));
        }
        let mut intent = Intent::of(sql, self.session.escaping, self.session.dialect);
        let is_clean = !self.session.needs_reset() && !self.session.has_diagnostics;
        let setting = (intent.is_setting && is_clean).then(|| sql::setting(sql)).flatten();
        // A setting is held as text, so that it needs nothing on the server and outlasts a reset.
        let as_text = |scope| Ok(Some(Prepared::new(sql.into(), intent, scope, Statement::default())));
        match &setting {
            // MySQL cannot prepare it, and the refusal would call for a reset.
            Some(Setting::Use(_)) if self.session.resolves_at_prepare => return Ok(None),
            Some(setting) if self.remembered.is_opening() && self.remembered.knows(setting, sql) => {
                self.statements.count_hit();
                return as_text(self.scope());
            }
            // That may bring the statement back too.
            _ if !self.remembered.is_right() => {
                return self.put_right(wait).and_then(|()| self.find_or_prepare(wait, sql));
            }
            Some(_) => {}
            None => self.remembered.end_opening(),
        }
        let Some(statement) = self.try_prepare(wait, sql, intent)? else { return Ok(None) };
        if setting.is_some() && statement.warnings == 0 {
            return self.channel.push(Command::Close(statement.id)).and_then(|()| as_text(self.scope()));
        }
        intent.is_setting = false;
        self.keep(sql, intent, statement).map(Some)
    }

    pub(super) fn keep(&mut self, sql: &[u8], intent: Intent, statement: Statement) -> Result<Arc<Prepared>> {
        let is_reusable = statement.warnings == 0 && intent.is_reusable();
        let prepared = Prepared::new(sql.into(), intent, self.scope(), statement);
        self.statements.add(prepared.clone(), is_reusable, self.session.residue() < Residue::Syntax);
        self.statements.keep_at_most(self.config.session.statement_cache);
        self.close_retired(false).map(|()| prepared)
    }

    fn scope(&self) -> Scope {
        Scope { context: self.remembered.asked.context.clone(), epoch: self.session.epoch }
    }

    /// The borrower's prepare, on the server.
    fn try_prepare(&mut self, wait: &Wait, sql: &[u8], intent: Intent) -> Result<Option<Statement>> {
        // Later, that would clear an error or a warning of this prepare.
        self.restore_insert_id(wait)?;
        self.make_up_for_skipped(wait, None)?;
        self.hide_counts(wait, intent)?;
        self.close_retired(false)?;
        match self.prepare_on_server(wait, sql, intent) {
            Err(error) if error.code == Error::CANNOT_PREPARE => Ok(None),
            outcome => outcome.inspect(|_| self.statements.count_miss()).map(Some),
        }
    }

    /// A prepare that was skipped might have cleared the warnings. It is sent now, unless `next` does as much.
    pub(super) fn make_up_for_skipped(&mut self, wait: &Wait, next: Option<&Prepared>) -> Result<()> {
        if !self.session.has_diagnostics {
            self.skipped.clear();
            return Ok(());
        }
        // Only a kept statement is sure not to look at them.
        if let Some(next) = next.filter(|next| next.intent.is_reusable()) {
            self.session.has_diagnostics = !Session::is_cleared_by(next.intent.effect, &next.columns());
            self.skipped.retain(|(sql, _)| self.session.has_diagnostics && *sql != next.sql);
        }
        for (sql, intent) in std::mem::take(&mut self.skipped) {
            match self.prepare_on_server(wait, &sql, intent) {
                Ok(statement) => self.channel.push(Command::Close(statement.id))?,
                Err(error) => self.leave_to_execution(wait, error)?,
            }
        }
        Ok(())
    }

    /// These have no reply, and go out with the next command.
    pub(super) fn close_retired(&mut self, held_too: bool) -> Result<()> {
        self.statements.take_retired(held_too).try_for_each(|id| self.channel.push(Command::Close(id)))
    }

    /// Before the session changes: afterwards the same text could be another statement.
    pub(super) fn renew_inherited(&mut self, wait: &Wait) -> Result<()> {
        for prepared in self.belongings.statements().iter().map(|held| held.get()).filter(|it| it.is_inherited()) {
            self.renew(wait, &prepared).or_else(|error| self.leave_to_execution(wait, error))?;
        }
        Ok(())
    }

    pub(super) fn execute(&mut self, wait: &Wait, prepared: &Prepared, values: &[Value]) -> Result<()> {
        prepared.note_context(&self.remembered.carried);
        if self.session.resolves_at_prepare && !values.is_empty() {
            if prepared.is_unfit_for(values) {
                self.renew(wait, prepared)?;
            }
            prepared.note_types(values);
        }
        let (id, columns) = (prepared.id(), prepared.columns());
        let command = |strings_sent| Command::Execute { id, values, columns: &columns, strings_sent };
        if self.fits(&command(false)) {
            return self.send(wait, command(false), prepared.intent.effect);
        }
        // Strings that fit in `max_allowed_packet`, but not with the rest of the packet, go ahead of it.
        let strings = (0..).zip(values).filter_map(|(position, value)| match value {
            Value::Bytes(bytes) => Some((position, bytes)),
            _ => None,
        });
        if strings.clone().map(|(_, bytes)| bytes.len()).sum::<usize>() >= self.facts.max_packet
            || !self.fits(&command(true))
        {
            return Err(Error::packet_too_large());
        }
        for (position, bytes) in strings {
            for part in bytes.chunks(self.facts.max_packet / 2).chain(bytes.is_empty().then_some(&[][..])) {
                let sent = self.send(wait, Command::LongData { id, position, part }, Effect::Nothing);
                // The parts so far would become a part of the next execution's value.
                sent.and_then(|()| self.channel.flush(wait)).map_err(|error| self.channel.fail(Fault::Lost, error))?;
            }
        }
        self.send(wait, command(true), prepared.intent.effect).map_err(|error| self.channel.fail(Fault::Lost, error))
    }

    fn renew(&mut self, wait: &Wait, prepared: &Prepared) -> Result<()> {
        let stale = prepared.replace(self.prepare_on_server(wait, &prepared.sql, prepared.intent)?);
        prepared.note_context(&self.remembered.carried);
        self.channel.push(Command::Close(stale))
    }

    fn prepare_on_server(&mut self, wait: &Wait, sql: &[u8], intent: Intent) -> Result<Statement> {
        let attempt = |connection: &mut Self| -> Result<Statement> {
            connection.send(wait, Command::Prepare(sql), intent.effect)?;
            match connection.receive(wait, Limit::HEAD)? {
                Event::Prepared(statement) => Ok(statement),
                other => unreachable!("a prepare cannot give {other:?}"),
            }
        };
        let statement = match attempt(self) {
            Err(error) if error.code == Error::TOO_MANY_PREPARED => {
                self.statements.keep_at_most(0);
                self.close_retired(false).and_then(|()| attempt(self))
            }
            outcome => outcome,
        }?;
        self.session.has_prepared(intent, &statement);
        Ok(statement)
    }
}
