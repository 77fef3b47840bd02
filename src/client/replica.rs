//! Runs one read on a replica's connection. All goes in one flight: the session's settings, the wait for the primary's
//! position, the checks, and the read. Its result counts only if all the rest has succeeded.

use std::time::{Duration, Instant};

use super::call::Call;
use super::flight::Refusal;
use super::pooled::Setback;
use super::prepare;
use super::primary::Primary;
use super::request::Request;
use crate::conn::{Error, Fault, Limit, Reply};
use crate::protocol::{Command, Event, LAST_PREPARED, Style, WholeResult};
use crate::replication::{self, Position, Unfit, View};
use crate::session::{Goal, Session, Settings};
use crate::sql::{Dialect, Escaping, Variable};
use crate::stats::meter::Reason;
use crate::sys::wait::{Interrupted, Wait};

/// For all that comes before the read.
const CHECK_TIME: Duration = Duration::from_millis(250);
/// A replica that takes this long, and this many times as long as expected, is taken for dead.
const LEAST_READ_TIME: Duration = Duration::from_secs(1);
const READ_TIME_FACTOR: u32 = 4;
/// The caller sees no row until all have come, so that the primary can still take over.
const RESULT_LIMIT: Limit = Limit::Sane(16 << 20);

/// To give the primary's connection a read's `FOUND_ROWS()`, it has to count that many rows.
const MOST_FOUND_ROWS: u64 = 100_000;

const IS_SILENT: &str = "it does not answer in time";
const IS_LOST: &str = "its connection was lost";

pub struct Read<'a> {
    pub request: Request<'a>,
    pub session: &'a Session,
    pub primary: &'a Primary,
    pub expected_time: Duration,
}

pub struct Answer {
    pub result: WholeResult,
    pub found_rows: u64,
    /// By the read alone.
    pub took: Duration,
}

/// Why the primary has to run the read.
pub enum Miss {
    Unfit(Unfit),
    /// It has an error or a warning, which the session has to get on its own connection. Or its result is too large.
    OfRead,
    /// The next try may well succeed.
    ByChance,
    Cancelled,
}

impl From<Unfit> for Miss {
    fn from(unfit: Unfit) -> Self {
        Self::Unfit(unfit)
    }
}

impl Miss {
    /// For an error in a command of the pool's own.
    pub fn of_error(error: Error, dialect: Dialect) -> Self {
        if error == Error::cancelled() {
            Self::Cancelled
        } else if error == Error::connect_timed_out() {
            Unfit::new(IS_SILENT).into()
        } else if error == Error::gone_away() || error.may_hang_up() {
            Unfit::new(IS_LOST).into()
        } else {
            Unfit::refused(&error, dialect).into()
        }
    }
}

pub fn run(call: &mut Call, read: &Read) -> Result<Answer, Miss> {
    let outcome = exchange(call, read);
    // The server would go on with a read whose result nobody wants.
    if call.pooled.connection.codec.unanswered() > 0 {
        call.pooled.connection.fault.get_or_insert(Fault::Abandoned);
    }
    outcome
}

fn exchange(call: &mut Call, read: &Read) -> Result<Answer, Miss> {
    let Primary { position, timestamp, .. } = read.primary;
    let dialect = call.pooled.server.dialect;
    let wait = Wait::until(call.wait.scheduler, Some(Instant::now() + CHECK_TIME));
    begin_plan(call, read)?;
    // After a failed setting, the server could take a part of a quoted value for SQL.
    if !Escaping::all_read_alike(read.request.sql()) {
        end_plan(call, &wait)?;
    }
    let state_sql = format!("SELECT FOUND_ROWS(), {}, {} LIMIT 1", position.replica_columns(), View::columns(dialect));
    for sql in [
        // By itself and after the settings, so that nothing keeps it from holding. `read_only` does not bind all accounts.
        "SET SESSION TRANSACTION READ ONLY",
        &format!("SET timestamp = {timestamp}"),
        &position.wait_sql(),
        replication::replica_status_sql(dialect),
        &state_sql,
    ] {
        push(call, Command::Query(sql.as_bytes()))?;
    }
    let statement_id = push_read(call, read.request)?;
    push(call, Command::Query(state_sql.as_bytes()))?;

    end_plan(call, &wait)?;
    let _read_only = receive(call, &wait)?;
    let _timestamp = receive(call, &wait)?;
    let waited = receive(call, &wait)?;
    replication::check_source(&receive(call, &wait)?, position)?;
    Position::check_wait(waited.cell(0))?;
    receive_state(call, read, &wait)?;

    let started = Instant::now();
    let wait = Wait::until(call.wait.scheduler, Some(started + time_limit(call, read)));
    let result = match receive_read(call, statement_id, &wait) {
        Err(miss) if call.is_broken() || matches!(miss, Miss::Unfit(_)) => return Err(miss),
        result => result,
    };
    let took = started.elapsed();
    // Again, as somebody may have written there meanwhile.
    let found_rows = receive_state(call, read, &wait)?;
    if found_rows > MOST_FOUND_ROWS {
        return Err(Miss::OfRead);
    }
    Ok(Answer { result: result?, found_rows, took })
}

/// Queues what gives the connection the session's settings, and the primary's values where the defaults may differ.
fn begin_plan(call: &mut Call, read: &Read) -> Result<(), Miss> {
    let Read { session, primary, .. } = read;
    // The session's settings are text too.
    if call.pooled.state.defaults.escaping != session.defaults().escaping {
        return Err(Unfit::new("its default character set or sql_mode quotes text unlike the primary's").into());
    }
    let home = call.pooled.state.home.clone();
    let mut settings = Settings {
        database: session.settings.database.clone().or_else(|| home.settings().database),
        sets: session.settings.sets_for(|variable| matches!(variable, Variable::System(_) | Variable::User(_))).into(),
    };
    let values = primary.view.to_setting().ok_or_else(Unfit::unreadable)?;
    settings.push(settings.applied(&values.into(), false));
    call.pooled.begin_plan(&Goal::new(&home, &settings)).map_err(|reason| {
        call.unsuited = Some(reason);
        Miss::ByChance
    })
}

fn end_plan(call: &mut Call, wait: &Wait) -> Result<(), Miss> {
    let miss = match call.pooled.end_plan(wait) {
        Ok(()) => return Ok(()),
        Err(Setback::Refused(Refusal { error, .. })) => {
            Unfit(format!("it has refused the session's database or settings: error {}", error.code)).into()
        }
        Err(Setback::Interrupted(Interrupted::Cancelled)) => Miss::Cancelled,
        Err(Setback::Interrupted(Interrupted::TimedOut)) => Unfit::new(IS_SILENT).into(),
        Err(Setback::Closes(Reason::Broken)) => Unfit::new(IS_LOST).into(),
        Err(Setback::Closes(_)) => Miss::ByChance,
    };
    call.pooled.connection.fault.get_or_insert(Fault::Abandoned);
    Err(miss)
}

/// Gives the id that a prepared statement is expected to get.
fn push_read(call: &mut Call, request: Request) -> Result<Option<u32>, Miss> {
    let Request::Prepared(held, values, _) = request else {
        push(call, Command::Query(request.sql()))?;
        return Ok(None);
    };
    let id = prepare::next_id(call).ok_or(Miss::OfRead)?;
    push(call, Command::Prepare(&held.statement.sql))?;
    push(call, Command::Execute { id, values, style: Style::default() })?;
    Ok(Some(id))
}

fn push(call: &mut Call, command: Command) -> Result<(), Miss> {
    if !call.fits(&command) {
        return Err(Miss::OfRead);
    }
    call.pooled.connection.push(command).map_err(|error| Miss::of_error(error, call.pooled.server.dialect))
}

fn receive(call: &mut Call, wait: &Wait) -> Result<Reply, Miss> {
    match call.pooled.connection.whole_result(wait) {
        Ok(result) => Ok(result.into()),
        Err(error) => Err(Miss::of_error(error, call.pooled.server.dialect)),
    }
}

/// Gives `FOUND_ROWS()`.
fn receive_state(call: &mut Call, read: &Read, wait: &Wait) -> Result<u64, Miss> {
    let reply = receive(call, wait)?;
    let server = &call.pooled.server;
    let parts = reply.rows.first().and_then(|row| View::read(row, server.dialect));
    let Some(([Some(found_rows), cells @ ..], view)) = parts else { return Err(Unfit::unreadable().into()) };
    read.primary.position.check_replica(cells, &server.position_at_login)?;
    view.check_like(&read.primary.view)?;
    Ok(found_rows.parse().map_err(|_| Unfit::unreadable())?)
}

fn receive_read(call: &mut Call, expected_id: Option<u32>, wait: &Wait) -> Result<WholeResult, Miss> {
    let mut miss = None;
    if let Some(expected_id) = expected_id {
        miss = receive_prepared(call, expected_id, wait).err();
    }
    let result = call.pooled.connection.whole_result_within(wait, RESULT_LIMIT);
    if let Some(miss) = miss {
        return Err(miss);
    }
    match result {
        Ok(result) if result.status.warnings == 0 && !result.columns.is_empty() => Ok(result),
        Ok(_) => Err(Miss::OfRead),
        Err(error) => Err(miss_of_read(call, error)),
    }
}

fn receive_prepared(call: &mut Call, expected_id: u32, wait: &Wait) -> Result<(), Miss> {
    let event = call.pooled.connection.next(wait, Limit::HEAD).map_err(|error| miss_of_read(call, error))?;
    let Event::Prepared(statement) = event else { unreachable!("a prepare was sent") };
    call.pooled.state.statements.note_id(statement.id);
    call.pooled.state.statements.to_close.push(statement.id);
    if statement.warnings > 0 {
        return Err(Miss::OfRead);
    }
    if expected_id == LAST_PREPARED || expected_id == statement.id { Ok(()) } else { Err(Miss::ByChance) }
}

fn miss_of_read(call: &Call, error: Error) -> Miss {
    let is_of_server = call.is_broken() && error.code != Error::OVERSIZED || error.may_hang_up();
    if is_of_server { Miss::of_error(error, call.pooled.server.dialect) } else { Miss::OfRead }
}

fn time_limit(call: &Call, read: &Read) -> Duration {
    let limit = LEAST_READ_TIME + read.expected_time * READ_TIME_FACTOR;
    call.wait.timeout.map_or(limit, |read_timeout| read_timeout.min(limit))
}
