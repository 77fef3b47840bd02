//! A statement as a borrower hands it in.

use super::call::Call;
use super::prepare;
use crate::conn::Result;
use crate::protocol::{Command, Value};
use crate::session::{Held, Key};

#[derive(Clone, Copy)]
pub enum Request<'a> {
    Text(&'a [u8]),
    Prepared(&'a Held, &'a [Value<'a>]),
}

impl Request<'_> {
    /// Queues it. The next reply is its own.
    pub(super) fn send(self, call: &mut Call) -> Result<()> {
        let sent = match self {
            Self::Text(sql) => call.push(Command::Query(sql)),
            Self::Prepared(held, values) => prepare::execute(call, held.key, &held.statement, values),
        };
        call.read_ping().and(sent)
    }

    pub(super) fn key(self) -> Option<Key> {
        match self {
            Self::Text(_) => None,
            Self::Prepared(held, _) => Some(held.key),
        }
    }
}
