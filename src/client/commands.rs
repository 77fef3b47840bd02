//! What a borrower can ask of the server.

use std::sync::Arc;
use std::time::Instant;

use super::call::Call;
use super::request::Request;
use super::{attach, locks, prepare, routing, settings};
use crate::conn::{Error, Limit, Result, ResultSet};
use crate::protocol::{self, Command, Event};
use crate::session::{Description, Held, Intent, Scope, Statement};
use crate::sql::{Action, Setting};
use crate::stats::meter::Stat;

/// With this many prepares waiting to be sent, the next is not answered from memory.
const MOST_DEFERRED: usize = 16;

#[derive(Default)]
pub struct Preparation {
    /// `None` when the server can run the statement only as text.
    pub held: Option<Held>,
    pub warnings: u16,
}

/// Sends a statement. Its results are then read with `Call::next_result`.
pub fn start(call: &mut Call, request: Request) -> Result<()> {
    start_statement(call, request, false)
}

/// `start`, for a caller that reads all rows at once. Then a replica may run it.
pub fn start_buffered(call: &mut Call, request: Request) -> Result<()> {
    start_statement(call, request, true)
}

fn start_statement(call: &mut Call, request: Request, is_buffered: bool) -> Result<()> {
    call.finish_reply()?;
    prepare::release_dropped(call);
    let sql = request.sql();
    call.audit_sql(sql);
    if let Some(own) = settings::recognize(call, request) {
        check_not_undone(call)?;
        return settings::run(call, &own);
    }
    let intent = match request {
        Request::Text(_) | Request::Command { .. } => call.intent_of(sql),
        Request::Prepared(held, _, style) if style.opens_cursor => held.statement.intent.with_late_rows(),
        Request::Prepared(held, ..) => held.statement.intent,
    };
    if !intent.is_rollback && sql != b"START TRANSACTION" {
        check_not_undone(call)?;
    }
    check_earlier(call, intent)?;
    call.before_running(intent)?;
    request.attach(call, intent)?;
    let shape = if is_buffered { routing::shape(call, request, intent) } else { None };
    if let Some(shape) = shape
        && routing::try_replica(call, request, intent, shape)?
    {
        return Ok(());
    }
    let timed_read = shape.map(|shape| (shape, Instant::now()));
    let lock_calls = if intent.reads.locks { locks::calls(call, request) } else { None };
    if call.session.needs_ping_before(intent) {
        call.push_ahead(Command::Ping)?;
    }
    request.send(call)?;
    call.expect_reply(intent, lock_calls);
    call.pooled.timed_read = timed_read;
    Ok(())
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
    let setting = settings::template(call, sql);
    // MySQL cannot prepare it, and the refusal would call for a reset.
    if setting.as_ref().is_some_and(|it| matches!(it.action, Action::Use(_))) && !call.pooled.server.is_mariadb() {
        return Ok(Preparation::default());
    }
    if setting.is_none() {
        call.session.end_preamble();
    }
    // The server's prepare is left to the borrower's next command.
    if let Some(description) = remembered(call, sql, setting.as_ref()) {
        call.pooled.tenant.meter.add(Stat::CacheHits, 1);
        let held = hold(call, description);
        call.session.statements.deferred.push(held.key);
        return Ok(Preparation { warnings: held.statement.warnings, held: Some(held) });
    }
    match prepare_now(call, sql, setting) {
        Ok((held, reply)) => Ok(Preparation { held: Some(held), warnings: reply.warnings }),
        Err(error) if error.code == Error::CANNOT_PREPARE => Ok(Preparation::default()),
        Err(error) => Err(error),
    }
}

/// `prepare`, for a driver that shows the statement's columns before its execution. Only the server knows those.
/// Such a driver also sends long data by itself.
pub(super) fn describe(call: &mut Call, sql: &[u8]) -> Result<(Held, protocol::Statement)> {
    call.finish_reply()?;
    prepare::release_dropped(call);
    call.session.statements.may_get_long_data = true;
    // A setting's rows come as text, and this driver reads binary ones.
    let setting = settings::template(call, sql).filter(|setting| setting.action != Action::Show);
    if setting.is_none() {
        call.session.end_preamble();
    }
    prepare_now(call, sql, setting)
}

/// Gives the number of warnings, as `end_transaction` does.
pub fn begin(call: &mut Call) -> Result<u16> {
    let warnings = count_warnings(call, b"START TRANSACTION")?;
    call.session.transaction.deadlock = None;
    Ok(warnings)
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

/// The id that the server's greeting has given. The session then stays on this connection.
pub fn connection_id(call: &mut Call) -> Result<u32> {
    call.audit_sql(b"mysqli_thread_id()");
    call.before_pin()?;
    attach::attach(call, false)?;
    call.session.end_preamble();
    call.session.pins.has_read_connection_id = true;
    Ok(call.pooled.connection.id)
}

/// The session's present one, whatever has entered it.
pub fn database(call: &mut Call) -> Result<Vec<u8>> {
    start(call, Request::Text(b"SELECT CAST(DATABASE() AS BINARY) LIMIT 1"))?;
    let mut result = call.next_result()?.unwrap_or_default();
    call.buffer_rows(&mut result, usize::MAX)?;
    Ok(result.first_row().and_then(|cells| cells[0]).unwrap_or_default().into())
}

/// Returns once the server has freed the session's locks and undone its transaction, which a return does not wait for.
/// The session is unknown afterwards, and must end.
pub fn discard_session(call: &mut Call) -> Result<()> {
    if !call.session.has_run_statement() {
        return Ok(());
    }
    start(call, Request::Command { payload: protocol::RESET, sql: b"RESET CONNECTION" })?;
    call.next_result()?;
    Ok(())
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
    let Some(what) = call.session.earlier.missing(intent) else { return Ok(()) };
    let remedy = if intent.reads.sequence { "one transaction of a new PDO" } else { "one transaction" };
    let option = if call.pool.config().multiplex { "Under multiplex" } else { "With replicas" };
    let why = format!("{option} it may have run on another connection, so run both in {remedy}");
    Err(Error::client(2000, format!("This statement asks for {what} of an earlier one. {why}")))
}

fn prepare_now(call: &mut Call, sql: &[u8], setting: Option<Arc<Setting>>) -> Result<(Held, protocol::Statement)> {
    call.audit_sql(sql);
    let intent = call.intent_of(sql);
    if intent.may_pin_at_prepare() {
        call.before_pin()?;
    }
    attach::attach(call, intent.reads.warnings)?;
    attach::send_deferred(call, None)?;
    // Later, that would clear an error or a warning of this prepare.
    if !call.session.earlier.has_own_row_count() || call.session.earlier.needs_owed_rows(intent) {
        attach::restore_counts(call, intent)?;
    }
    let reply = prepare::ask_server(call, sql, intent, setting.as_deref());
    let reply = call.receive_ahead().and(reply)?;
    call.pooled.tenant.meter.add(Stat::CacheMisses, 1);
    let description = Description::new(sql.into(), intent, setting, &reply);
    let held = hold(call, description.clone());
    prepare::add(call, held.key, held.statement.scope, description, &reply);
    Ok((held, reply))
}

fn count_warnings(call: &mut Call, sql: &[u8]) -> Result<u16> {
    let mut warnings = 0;
    run(call, sql, |result| warnings = result.warnings)?;
    Ok(warnings)
}

fn remembered(call: &mut Call, sql: &[u8], setting: Option<&Arc<Setting>>) -> Option<Description> {
    let session = &mut *call.session;
    if !session.may_defer_prepare() || session.statements.deferred.len() >= MOST_DEFERRED {
        return None;
    }
    if let Some(setting) = setting {
        let known = call.pooled.memory.setting_descriptions.lock().find(Scope::default(), &setting.sql)?;
        return Some(Description { sql: sql.into(), intent: call.intent_of(sql), ..known });
    }
    let scope = session.scope();
    let remembered = call.pooled.memory.descriptions.lock().find(scope, sql);
    remembered.or_else(|| {
        // Another process may have prepared it.
        let parameter_count = call.pooled.state.statements.kept_parameter_count(scope, sql)?;
        Some(Description { sql: sql.into(), intent: call.intent_of(sql), parameter_count, warnings: 0, setting: None })
    })
}

fn hold(call: &mut Call, description: Description) -> Held {
    let Description { sql, intent, parameter_count, warnings, setting } = description;
    let settings = call.session.settings.clone();
    let scope = call.session.scope();
    call.session.statements.hold(Statement { sql, intent, parameter_count, warnings, setting, settings, scope })
}
