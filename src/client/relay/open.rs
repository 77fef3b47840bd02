//! A statement's long data and its cursor. They are on one server, so each pins until it ends.

use std::sync::Arc;

use crate::client::call::Call;
use crate::client::{attach, prepare};
use crate::conn::Result;
use crate::protocol::{Column, Command};
use crate::session::{Held, Key};

/// `columns` are those of its cursor, if it has one.
pub fn keep(call: &mut Call, key: Key, columns: Arc<[Column]>) {
    call.session.statements.open.insert(key, columns);
    // No later borrower may get it.
    if let Some(prepared) = call.pooled.state.statements.get(key) {
        prepared.name = None;
    }
}

pub fn end(call: &mut Call, key: Key) {
    call.session.statements.open.remove(&key);
}

/// For an execution that was not sent. Its long data must not become a part of the next one.
pub fn discard(call: &mut Call, key: Key) {
    if call.session.statements.open.remove(&key).is_some() {
        call.pooled.state.statements.release(key);
    }
}

pub fn send_long_data(call: &mut Call, held: &Held, position: u16, part: &[u8]) -> Result<()> {
    let id = pin_statement(call, held)?;
    let columns = cursor_columns(call, held);
    keep(call, held.key, columns);
    call.push(Command::LongData { id, position, part })?;
    call.pooled.connection.flush(call.wait)
}

/// Asks for rows of the statement's cursor. The next reply has them.
pub fn fetch(call: &mut Call, held: &Held, rows: u32) -> Result<()> {
    let id = pin_statement(call, held)?;
    call.push(Command::Fetch { id, rows, columns: &cursor_columns(call, held) })?;
    // Like that statement, it gives rows and leaves the warnings as they are.
    call.expect_reply(call.intent_of(b"SHOW WARNINGS"), None);
    Ok(())
}

fn pin_statement(call: &mut Call, held: &Held) -> Result<u32> {
    call.finish_reply()?;
    call.before_pin()?;
    attach::attach(call, true)?;
    prepare::id_on_server(call, held.key, &held.statement)
}

fn cursor_columns(call: &Call, held: &Held) -> Arc<[Column]> {
    call.session.statements.open.get(&held.key).cloned().unwrap_or_default()
}
