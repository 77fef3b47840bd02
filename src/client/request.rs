//! A statement as a borrower hands it in.

use super::call::Call;
use super::{attach, prepare};
use crate::conn::Result;
use crate::protocol::{Command, Style, Value};
use crate::session::{Held, Intent, Key};

#[derive(Clone, Copy)]
pub enum Request<'a> {
    Text(&'a [u8]),
    Prepared(&'a Held, &'a [Value<'a>], Style),
    /// A command that is no query, and SQL that has the same effect.
    Command {
        payload: &'a [u8],
        sql: &'a [u8],
    },
}

impl<'a> Request<'a> {
    pub(super) fn sql(self) -> &'a [u8] {
        match self {
            Self::Text(sql) | Self::Command { sql, .. } => sql,
            Self::Prepared(held, ..) => &held.statement.sql,
        }
    }

    /// All that goes before it.
    pub(super) fn attach(self, call: &mut Call, intent: Intent) -> Result<()> {
        // It does not clear the warnings, so a later statement may show them.
        if self.is_command() {
            attach::attach(call, true)?;
        }
        attach::before_statement(call, intent, self.key())
    }

    pub(super) fn is_command(self) -> bool {
        matches!(self, Self::Command { .. })
    }

    /// Queues it. The next reply is its own.
    pub(super) fn send(self, call: &mut Call) -> Result<()> {
        let sent = match self {
            Self::Text(sql) => call.push(Command::Query(sql)),
            Self::Prepared(held, values, style) => prepare::execute(call, held.key, &held.statement, values, style),
            Self::Command { payload, .. } => call.push(Command::Other(payload)),
        };
        call.receive_ahead().and(sent)
    }

    pub(super) fn key(self) -> Option<Key> {
        match self {
            Self::Text(_) | Self::Command { .. } => None,
            Self::Prepared(held, ..) => Some(held.key),
        }
    }
}
