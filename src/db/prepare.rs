//! Prepares and executes a borrower's statements, so that a kept one answers as a new one would.

use std::sync::Arc;

use super::channel::{Fault, Limit};
use super::connection::Connection;
use super::error::{Error, Result};
use super::session::Intent;
use super::statements::Prepared;
use crate::protocol::{Command, Event, Statement, Value};
use crate::sql::Effect;
use crate::sys::wait::Wait;

impl Connection {
    /// `None` when the server can run the statement only as text.
    pub fn prepare(&mut self, wait: &Wait, sql: &[u8]) -> Result<Option<Arc<Prepared>>> {
        self.finish_reply(wait)?;
        if self.session.may_skip_prepare()
            && let Some(prepared) = self.statements.find(sql, self.session.epoch, self.session.resolves_at_prepare)
        {
            return Ok(Some(prepared));
        }
        let intent = Intent::of(sql, self.session.escaping);
        self.hide_counts(wait, intent)?;
        self.close_retired(false)?;
        let statement = match self.prepare_on_server(wait, sql, intent) {
            Err(error) if error.code == Error::CANNOT_PREPARE => return Ok(None),
            other => other?,
        };
        let is_reusable = statement.warnings == 0 && intent.is_reusable();
        let prepared = Prepared::new(sql.into(), intent, self.session.epoch, statement);
        self.statements.add(prepared.clone(), is_reusable);
        self.statements.keep_at_most(self.config.session.statement_cache);
        self.close_retired(false).map(|()| Some(prepared))
    }

    /// The prepared statements that the borrower holds, for `adopt` on another connection.
    pub fn held_statements(&self) -> Vec<Arc<Prepared>> {
        self.statements.held()
    }

    /// A statement that can no longer be prepared fails when it is executed.
    pub fn adopt(&mut self, wait: &Wait, prepared: &Arc<Prepared>) -> Result<()> {
        let statement = match self.prepare_on_server(wait, &prepared.sql, prepared.intent) {
            Err(error) if self.fault().is_some() => return Err(error),
            outcome => outcome.unwrap_or_default(),
        };
        prepared.replace(statement);
        self.statements.retire(prepared.clone());
        Ok(())
    }

    /// These have no reply, and go out with the next command.
    pub(super) fn close_retired(&mut self, held_too: bool) -> Result<()> {
        self.statements.take_retired(held_too).try_for_each(|id| self.channel.push(Command::Close(id)))
    }

    /// Before the session changes: afterwards the same text could be another statement.
    pub(super) fn renew_inherited(&mut self, wait: &Wait) -> Result<()> {
        for prepared in self.statements.held().iter().filter(|prepared| prepared.is_inherited()) {
            // The execution will meet the same error.
            if let Err(error) = self.renew(wait, prepared)
                && self.fault().is_some()
            {
                return Err(error);
            }
        }
        Ok(())
    }

    pub(super) fn execute(&mut self, wait: &Wait, prepared: &Prepared, values: &[Value]) -> Result<()> {
        if self.session.resolves_at_prepare && !values.is_empty() {
            if prepared.is_unfit_for(values) {
                self.renew(wait, prepared)?;
            }
            prepared.note_types(values);
        }
        let (id, columns) = prepared.on_server();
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
