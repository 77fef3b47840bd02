//! Gets a session's statements onto the server, and executes them.

use std::sync::Arc;

use super::batch;
use super::call::Call;
use super::flight::CLEAR_WARNINGS;
use crate::conn::{Error, Fault, Result};
use crate::protocol::{self, Command, LAST_PREPARED, Style, Value};
use crate::session::{Description, Intent, Key, Prepared, Scope, Statement};
use crate::sql::{self, Dialect, Setting, Variable};

/// A larger statement is neither remembered nor kept.
const MOST_SQL_BYTES: usize = 16 << 10;
const MOST_PARAMETERS_AND_COLUMNS: usize = 512;
const MOST_SETTING_DESCRIPTIONS: usize = 32;

/// Lets go of the statements that the borrower has dropped.
pub fn release_dropped(call: &mut Call) {
    // A prepare that may clear or give warnings has to be sent even if its statement is never executed.
    let statements = &call.session.statements;
    if call.session.earlier.has_warnings() && !statements.deferred.is_empty() || statements.has_deferred_warning() {
        return;
    }
    while let Some(key) = call.session.statements.pop_dropped() {
        call.pooled.state.statements.release(key);
    }
}

/// Prepares one statement, and waits for the answer.
pub fn ask_server(
    call: &mut Call,
    sql: &[u8],
    intent: Intent,
    setting: Option<&Setting>,
) -> Result<protocol::Statement> {
    call.push(Command::Prepare(sql))?;
    match call.receive_prepared(intent, setting) {
        Err(error) if error.code == Error::TOO_MANY_PREPARED && call.pooled.state.statements.has_kept() => {
            call.pooled.state.statements.keep_at_most(0);
            ask_server(call, sql, intent, setting)
        }
        outcome => outcome,
    }
}

/// Takes in a statement that the server has just prepared for the holder of `key`.
pub fn add(call: &mut Call, key: Key, scope: Scope, description: Description, reply: &protocol::Statement) {
    if let Some(setting) = description.setting.clone() {
        call.pooled.state.statements.add(key, Prepared::new(reply, None, false));
        return remember_setting(call, &setting, description);
    }
    let Description { sql, intent, .. } = &description;
    let is_small =
        sql.len() <= MOST_SQL_BYTES && reply.parameters.len() + reply.columns.len() <= MOST_PARAMETERS_AND_COLUMNS;
    let may_remember = is_small && intent.has_silent_prepare() && reply.warnings == 0;
    let may_keep = may_remember && call.pooled.state.statements.room > 0 && sql::is_simple(call.read(sql));
    let name = if may_keep { Some((scope, sql.clone())) } else { None };
    call.pooled.state.statements.add(key, Prepared::new(reply, name, !call.pooled.server.is_mariadb()));
    if may_remember {
        let most = call.pooled.tenant.config.session.statement_cache;
        call.pooled.memory.descriptions.lock().add(scope, description, most);
    }
}

/// It is found by its text without comments, and under any settings, so it must be read alike under all.
fn remember_setting(call: &Call, setting: &Setting, description: Description) {
    if setting.is_plain() && !setting.reads.iter().any(Variable::is_user) {
        let description = Description { sql: setting.sql[..].into(), ..description };
        call.pooled.memory.setting_descriptions.lock().add(Scope::default(), description, MOST_SETTING_DESCRIPTIONS);
    }
}

/// Prepares those of these statements that the server lacks. One that it refuses fails when it is executed, but an
/// error that has ended the connection or the transaction is raised now.
pub fn send_all(call: &mut Call, keys: &[Key]) -> Result<()> {
    let mut missing = Vec::new();
    for key in keys {
        let statement = call.session.statements.get(*key);
        // Only a real prepare clears the warnings.
        if !call.pooled.state.statements.has(*key) && !call.session.earlier.has_warnings() {
            take_kept(call, *key, &statement, None);
        }
        if !call.pooled.state.statements.has(*key) {
            missing.push((*key, statement));
        }
    }
    let was_in_transaction = call.session.transaction.may_be_open();
    let mut suspect = None;
    let push = |call: &mut Call, at: usize| call.push(Command::Prepare(&missing[at].1.sql));
    batch::run(call, missing.len(), push, |call, at| {
        let (key, statement) = &missing[at];
        match call.receive_prepared(statement.intent, statement.setting.as_deref()) {
            Ok(reply) => add_again(call, *key, statement, &reply),
            Err(error) if call.is_broken() => return Err(error),
            Err(error) => {
                forget(call, statement.scope, &statement.sql);
                if was_in_transaction && error.may_undo_transaction() {
                    suspect.get_or_insert(error);
                }
            }
        }
        Ok(())
    })?;
    let Some(error) = suspect else { return Ok(()) };
    if error.code != Error::DEADLOCK {
        // An error's packet does not say whether the transaction is still open.
        call.ping()?;
        if call.session.transaction.is_open() {
            return Ok(());
        }
    }
    Err(error)
}

/// Sends an execution. The statement's prepare goes ahead of it if the server lacks that.
pub fn execute(call: &mut Call, key: Key, statement: &Statement, values: &[Value], mut style: Style) -> Result<()> {
    if !call.fits(&Command::Execute { id: 0, values, style }) {
        return send_strings_first(call, key, statement, values);
    }
    if !call.pooled.state.statements.has(key) && !take_kept(call, key, statement, Some(values)) {
        check_settings(call, statement)?;
        if !style.opens_cursor && execute_with_prepare(call, key, statement, values)? {
            return Ok(());
        }
        id_on_server(call, key, statement)?;
    }
    let prepared = call.pooled.state.statements.get(key).expect("prepared above");
    // Under other settings the server may prepare it again, so that it is no longer what its name says.
    if prepared.name.is_some() && statement.scope != call.session.scope() {
        prepared.name = None;
    }
    style.keeps_types &= prepared.has_types_of(values);
    prepared.note_execution(values);
    let id = prepared.id;
    call.push(Command::Execute { id, values, style })
}

/// MariaDB reads long data as a number if the parameter has been one before, so a kept statement cannot take any.
fn take_kept(call: &mut Call, key: Key, statement: &Statement, values: Option<&[Value]>) -> bool {
    !call.session.statements.may_get_long_data
        && call.pooled.state.statements.take_kept(key, statement.scope, &statement.sql, values)
}

/// Prepares the statement again if the server lacks it.
pub fn id_on_server(call: &mut Call, key: Key, statement: &Statement) -> Result<u32> {
    if let Some(prepared) = call.pooled.state.statements.get(key) {
        return Ok(prepared.id);
    }
    check_settings(call, statement)?;
    let reply = ask_server(call, &statement.sql, statement.intent, statement.setting.as_deref())?;
    add_again(call, key, statement, &reply);
    Ok(reply.id)
}

fn check_settings(call: &Call, statement: &Statement) -> Result<()> {
    if statement.fits(&call.session.settings) || statement.setting.as_ref().is_some_and(|it| it.is_plain()) {
        return Ok(());
    }
    Err(Error::client(2030, "The statement could not be prepared again under its own settings"))
}

/// Whether an execution can follow its prepare at once, with `LAST_PREPARED` for an id.
pub fn takes_last_prepared(call: &Call) -> bool {
    call.pooled.connection.codec.features().last_prepared && call.pooled.server.peer.takes_pipelining()
}

/// Sends both in one flight. False if nothing has been executed.
fn execute_with_prepare(call: &mut Call, key: Key, statement: &Statement, values: &[Value]) -> Result<bool> {
    let Some(id) = next_id(call) else { return Ok(false) };
    let execution = Command::Execute { id, values, style: Style::default() };
    if !statement.intent.has_silent_prepare() || !call.fits(&execution) {
        return Ok(false);
    }
    // A wrong id gives an error, which would take the place of the session's own.
    if id != LAST_PREPARED && call.session.earlier.has_warnings() && call.pooled.state.keeps_warnings {
        return Ok(false);
    }
    call.push(Command::Prepare(&statement.sql))?;
    call.push(execution).map_err(|error| call.fail(Fault::Lost, error))?;
    let reply = match call.receive_prepared(statement.intent, statement.setting.as_deref()) {
        Ok(reply) => reply,
        Err(error) => {
            let missed = call.receive_missed();
            forget(call, statement.scope, &statement.sql);
            // Asked again, so that the server shows its own error afterwards, and not that of the execution.
            return if missed.is_ok() && error.is_repeatable() { Ok(false) } else { Err(error) };
        }
    };
    // Only the id shows that nothing has run. A routine can write, and then give the error for an unknown id.
    let has_run = id == LAST_PREPARED || id == reply.id;
    add_again(call, key, statement, &reply);
    if !has_run {
        call.receive_missed()?;
        if call.pooled.server.is_mariadb() {
            call.pooled.connection.query(call.wait, CLEAR_WARNINGS)?;
        }
        return Ok(false);
    }
    call.pooled.state.statements.get(key).expect("added above").note_execution(values);
    Ok(true)
}

/// An id that names the next statement to be prepared, or else no statement at all.
pub fn next_id(call: &Call) -> Option<u32> {
    let statements = &call.pooled.state.statements;
    if takes_last_prepared(call) {
        // After a prepare for which MariaDB has no room, the last prepared statement is still the one before.
        return if statements.is_empty() { Some(LAST_PREPARED) } else { statements.id_after_last() };
    }
    // A proxy numbers statements as it pleases.
    let has_tracker = call.pooled.connection.codec.features().session_tracker;
    let is_mysql = matches!(call.pooled.server.dialect, Dialect::MySql(_));
    if is_mysql && has_tracker && call.pooled.server.peer.takes_pipelining() {
        statements.id_after_last()
    } else {
        None
    }
}

fn add_again(call: &mut Call, key: Key, statement: &Statement, reply: &protocol::Statement) {
    let description = Description::new(statement.sql.clone(), statement.intent, statement.setting.clone(), reply);
    let has_scope = statement.scope == call.session.scope();
    if has_scope {
        add(call, key, statement.scope, description, reply);
    } else {
        call.pooled.state.statements.add(key, Prepared::new(reply, None, false));
    }
}

/// For a statement that the server has refused, so that its next `prepare()` asks.
pub fn forget(call: &Call, scope: Scope, sql: &Arc<[u8]>) {
    call.pooled.memory.descriptions.lock().forget(scope, sql);
}

/// For strings that fit in `max_allowed_packet`, but not with the rest of the packet.
fn send_strings_first(call: &mut Call, key: Key, statement: &Statement, values: &[Value]) -> Result<()> {
    let execution = |id| Command::Execute { id, values, style: Style { strings_sent: true, ..Style::default() } };
    let max_packet = call.pooled.server.max_packet;
    let mut strings = Vec::new();
    for (position, value) in (0..).zip(values) {
        if let Value::Bytes(bytes) = value {
            strings.push((position, *bytes));
        }
    }
    let is_too_large = strings.iter().map(|(_, bytes)| bytes.len()).sum::<usize>() >= max_packet;
    // The borrower's own long data would be lost with the statement.
    if is_too_large || !call.fits(&execution(0)) || call.session.statements.may_get_long_data {
        return Err(Error::packet_too_large());
    }
    // It is prepared anew, for the reason given at `take_kept`.
    check_settings(call, statement)?;
    call.pooled.state.statements.release(key);
    let id = id_on_server(call, key, statement)?;
    call.pooled.state.statements.get(key).expect("prepared above").note_execution(values);
    let mut send = || {
        for (position, bytes) in strings.iter().copied() {
            let parts: Vec<_> = if bytes.is_empty() { vec![bytes] } else { bytes.chunks(max_packet / 2).collect() };
            for part in parts {
                call.push(Command::LongData { id, position, part })?;
                call.pooled.connection.flush(call.wait)?;
            }
        }
        call.push(execution(id))
    };
    // The parts so far would become a part of the next execution's value.
    send().map_err(|error| call.fail(Fault::Lost, error))
}
