//! What a borrower can ask of the server.

use std::sync::Arc;

use super::call::Call;
use super::{attach, prepare};
use crate::conn::{Error, Fault, Limit, Result, ResultSet};
use crate::protocol::{Command, Event, Value};
use crate::session::{Description, Held, Intent, Statement, Tracker};
use crate::sql::{self, Setting};
use crate::stats::meter::Stat;

/// With this many prepares waiting to be sent, the next is not answered from memory.
const MOST_DEFERRED: usize = 16;

#[derive(Clone, Copy)]
pub enum Request<'a> {
    Text(&'a [u8]),
    Prepared(&'a Held, &'a [Value<'a>]),
}

#[derive(Default)]
pub struct Preparation {
    /// `None` when the server can run the statement only as text.
    pub held: Option<Held>,
    pub warnings: u16,
}

/// Sends a statement. Its results are then read with `Call::next_result`.
pub fn start(call: &mut Call, request: Request) -> Result<()> {
    call.finish_reply()?;
    prepare::release_dropped(call);
    let (sql, intent) = match request {
        Request::Text(sql) => (sql, call.intent_of(sql)),
        Request::Prepared(held, _) => (&*held.statement.sql, held.statement.intent),
    };
    if !intent.is_rollback && sql != b"START TRANSACTION" {
        check_not_undone(call)?;
    }
    check_earlier(call, intent)?;
    match request {
        _ if let Some(setting) = as_setting(call, sql, intent) => run_setting(call, &setting, sql, intent),
        Request::Prepared(held, values) if !intent.is_setting => {
            attach::before_statement(call, intent, Some(held.key))?;
            prepare::execute(call, held.key, &held.statement, values)
        }
        _ => {
            attach::before_statement(call, intent, None)?;
            call.push(Command::Query(sql))?;
            call.expect_reply(intent);
            Ok(())
        }
    }
}

/// Runs a statement and reads past all of its reply, showing each result without its rows.
pub fn run(call: &mut Call, sql: &[u8], mut each: impl FnMut(&ResultSet)) -> Result<()> {
    start(call, Request::Text(sql))?;
    while let Some(result) = call.next_result()? {
        each(&result);
    }
    Ok(())
}

pub fn prepare(call: &mut Call, sql: &[u8]) -> Result<Preparation> {
    call.finish_reply()?;
    prepare::release_dropped(call);
    if let Some(held) = prepare_from_memory(call, sql) {
        call.pooled.tenant.meter.add(Stat::CacheHits, 1);
        return Ok(Preparation { held: Some(held), warnings: 0 });
    }
    let mut intent = call.intent_of(sql);
    let setting = if call.session.earlier.has_warnings() { None } else { as_setting(call, sql, intent) };
    match &setting {
        // MySQL cannot prepare it, and the refusal would call for a reset.
        Some(Setting::Use(_)) if !call.pooled.server.is_mariadb() => return Ok(Preparation::default()),
        Some(setting) if call.session.is_in_preamble() && call.pooled.state.has_run(setting, sql) => {
            call.pooled.tenant.meter.add(Stat::CacheHits, 1);
            return Ok(Preparation { held: Some(hold(call, sql.into(), intent, 0)), warnings: 0 });
        }
        Some(_) => {}
        None => call.session.end_preamble(),
    }

    attach::attach(call)?;
    attach::send_deferred(call, None)?;
    // Later, that would clear an error or a warning of this prepare.
    if !call.session.earlier.has_own_row_count() {
        attach::hide_counts(call, intent)?;
    }
    let reply = match prepare::ask_server(call, sql, intent) {
        Err(error) if error.code == Error::CANNOT_PREPARE => return Ok(Preparation::default()),
        outcome => outcome?,
    };
    call.pooled.tenant.meter.add(Stat::CacheMisses, 1);
    let warnings = reply.warnings;
    intent.is_setting = setting.is_some() && warnings == 0;
    let description = Description { sql: sql.into(), intent, parameter_count: reply.parameters.len() };
    let held = hold(call, description.sql.clone(), intent, description.parameter_count);
    if intent.is_setting {
        call.pooled.state.statements.to_close.push(reply.id);
    } else {
        prepare::add(call, held.key, held.statement.scope, description, &reply);
    }
    Ok(Preparation { held: Some(held), warnings })
}

/// Gives the number of warnings, as `end_transaction` does.
pub fn begin(call: &mut Call) -> Result<u16> {
    let warnings = count_warnings(call, b"START TRANSACTION")?;
    call.session.transaction.deadlock = None;
    Ok(warnings)
}

/// `begin`. From then until the return, a deadlock fails every later statement but a rollback or a begin.
pub fn begin_all_or_nothing(call: &mut Call) -> Result<()> {
    begin(call)?;
    call.session.transaction.is_all_or_nothing = true;
    Ok(())
}

pub fn end_transaction(call: &mut Call, commit: bool) -> Result<u16> {
    count_warnings(call, if commit { b"COMMIT" } else { b"ROLLBACK" })
}

/// The text of `PDO::ATTR_SERVER_INFO`.
pub fn server_info(call: &mut Call) -> Result<Vec<u8>> {
    call.finish_reply()?;
    call.pooled.connection.push(Command::Statistics)?;
    match call.pooled.connection.next(call.wait, Limit::HEAD)? {
        Event::Packet(text) => Ok(text),
        other => unreachable!("statistics cannot be {other:?}"),
    }
}

/// Fails after a deadlock, if all is to be committed or nothing.
pub(super) fn check_not_undone(call: &Call) -> Result<()> {
    match &call.session.transaction.deadlock {
        Some(deadlock) if call.session.transaction.is_all_or_nothing => Err(deadlock.clone().into()),
        _ => Ok(()),
    }
}

/// Refuses a statement that would show what has stayed on an earlier connection.
fn check_earlier(call: &Call, intent: Intent) -> Result<()> {
    let Some(what) = call.session.earlier.missing(intent.reads) else { return Ok(()) };
    let remedy = if intent.reads.sequence { "one transaction of a new PDO" } else { "one transaction" };
    let why = format!("Under multiplex it may have run on another connection, so run both in {remedy}");
    Err(Error::client(2000, format!("This statement asks for {what} of an earlier one. {why}")))
}

fn count_warnings(call: &mut Call, sql: &[u8]) -> Result<u16> {
    let mut warnings = 0;
    run(call, sql, |result| warnings = result.warnings)?;
    Ok(warnings)
}

fn as_setting(call: &Call, sql: &[u8], intent: Intent) -> Option<Setting> {
    if intent.is_setting && call.session.takes_setting(sql) { sql::setting(sql) } else { None }
}

/// Reads its whole reply, as only that shows whether it counts as a setting.
fn run_setting(call: &mut Call, setting: &Setting, sql: &[u8], intent: Intent) -> Result<()> {
    if let Some(reply) = attach::reply_in_preamble(call, setting, sql)? {
        call.session.add_setting(setting, sql, intent, &reply, call.pooled.state.tracker);
        call.early_reply = Some(reply);
        return Ok(());
    }
    attach::before_statement(call, intent, None)?;
    // MySQL holds back what a statement with rows has changed until its next OK, which must not be this one.
    let may_hold_back = !call.pooled.server.is_mariadb() && call.pooled.state.tracker == Tracker::All;
    let needs_ping = may_hold_back && (!call.session.is_in_preamble() || call.pooled.state.traces.has_run);
    if needs_ping {
        call.push(Command::Ping)?;
    }
    call.push(Command::Query(sql)).map_err(|error| if needs_ping { call.fail(Fault::Lost, error) } else { error })?;
    if needs_ping {
        let reply = call.pooled.connection.reply(call.wait).map_err(|error| call.fail(Fault::Lost, error))?;
        call.session.observe_status(&reply.status);
    }
    let event = call.pooled.connection.next(call.wait, Limit::HEAD);
    match &event {
        Ok(Event::Done(reply)) if reply.warnings == 0 && !reply.is_in_transaction() => {
            call.session.add_setting(setting, sql, intent, reply, call.session.quoting.tracker);
            call.pooled.state.add_setting(setting, sql, reply.clone());
        }
        Ok(Event::Done(_)) | Err(_) => {
            call.expect_reply(intent);
            call.observe(event.as_ref());
        }
        Ok(_) => return Err(call.fail(Fault::Lost, Error::gone_away())),
    }
    if let Event::Done(reply) = event? {
        call.early_reply = Some(reply);
    }
    Ok(())
}

/// Leaves the server's prepare to the borrower's next command.
fn prepare_from_memory(call: &mut Call, sql: &[u8]) -> Option<Held> {
    let session = &mut *call.session;
    // A real prepare would refuse a write in a read-only transaction.
    if session.transaction.is_read_only() || session.statements.deferred.len() >= MOST_DEFERRED {
        return None;
    }
    let scope = session.scope();
    let remembered = call.pooled.memory.descriptions.lock().find(scope, sql);
    let description = remembered.or_else(|| {
        // Another process may have prepared it.
        let parameter_count = call.pooled.state.statements.kept_parameter_count(scope, sql)?;
        Some(Description { sql: sql.into(), intent: call.intent_of(sql), parameter_count })
    })?;
    call.session.end_preamble();
    let held = hold(call, description.sql, description.intent, description.parameter_count);
    call.session.statements.deferred.push(held.key);
    Some(held)
}

fn hold(call: &mut Call, sql: Arc<[u8]>, intent: Intent, parameter_count: usize) -> Held {
    let settings = call.session.settings.clone();
    let scope = call.session.scope();
    call.session.statements.hold(Statement { sql, intent, parameter_count, settings, scope })
}
