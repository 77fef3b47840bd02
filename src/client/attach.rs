//! Makes the connection what the borrower's next command would find on a connection of its own.

use std::time::Instant;

use super::call::Call;
use super::pooled::{PooledConnection, Setback};
use super::prepare;
use crate::conn::{Error, Fault, Result};
use crate::pool::Pooled;
use crate::protocol::Command;
use crate::session::{Goal, Intent, Key, ResetCause, Settings, Warnings};
use crate::stats::meter::Reason;
use crate::sys::wait::{Interrupted, Wait};

/// Gives the connection the session's settings and no others. Nothing of the borrower's is sent before that has
/// succeeded. `reads_warnings` tells that its next command may show them.
pub fn attach(call: &mut Call, reads_warnings: bool) -> Result<()> {
    if call.session.is_attached && (!reads_warnings || call.session.has_run_here()) {
        return Ok(());
    }
    for key in call.session.statements.urgent(&call.session.settings) {
        prepare_as_before(call, key)?;
    }
    let outcome = reach(call.pooled, call.session.goal(reads_warnings), call.wait);
    if let Some(refusal) = conclude(call, outcome)? {
        // The borrower was told that its settings had succeeded, and must not go on without them.
        return Err(call.fail(Fault::Lost, refusal));
    }
    call.session.attach(&call.pooled.state);
    Ok(())
}

/// Has the connection run these settings for their replies, and does not attach the session. Gives the server's refusal.
pub fn run_ahead(
    call: &mut Call,
    settings: &Settings,
    needs_use_reply: bool,
    needs_replies: bool,
) -> Result<Option<Error>> {
    let goal = Goal { settings, needs_use_reply, needs_replies, shows_warnings: None, ..call.session.goal(false) };
    let outcome = reach(call.pooled, goal, call.wait);
    conclude(call, outcome)
}

/// Prepares a statement that has moved, under settings that it fits.
fn prepare_as_before(call: &mut Call, key: Key) -> Result<()> {
    let statement = call.session.statements.get(key);
    let session = &call.session;
    // MariaDB has to get a setting's warnings in their turn. To run it again afterwards may need a reset.
    let has_warnings = session.earlier.keeps_warnings && session.earlier.has_settings_warnings();
    let settings =
        if statement.fits(&session.settings) && !has_warnings { &session.settings } else { &statement.settings };
    let shows_warnings = (has_warnings && settings.last_warning() == session.settings.last_warning()).then_some(true);
    let outcome = reach(call.pooled, Goal { settings, shows_warnings, ..session.goal(false) }, call.wait);
    // Its database may be gone, which is no matter until it is executed.
    if conclude(call, outcome)?.is_some() {
        return Ok(());
    }
    // The borrower has had this prepare's effects once, and must not see them again.
    let earlier = std::mem::take(&mut call.session.earlier);
    let outcome = prepare::send_all(call, &[key]);
    let of_prepare = std::mem::replace(&mut call.session.earlier, earlier);
    outcome?;
    if of_prepare.has_warnings() {
        call.pooled.state.warnings = Warnings::Unknown;
    }
    if statement.intent.reads.table || !call.pooled.state.keeps_warnings {
        call.pooled.state.doubt_warnings();
    }
    Ok(())
}

/// All that goes before a statement. `own` is its key, if it is a prepared one.
pub fn before_statement(call: &mut Call, intent: Intent, own: Option<Key>) -> Result<()> {
    hide_sequences(call, intent);
    attach(call, intent.reads.warnings)?;
    let mut outcome = send_deferred(call, own);
    // Their texts may mean something else afterwards. A statement that would see their prepares is left alone.
    if outcome.is_ok()
        && call.session.statements.have_moved
        && intent.may_change_meanings()
        && !intent.reads_diagnostics()
    {
        call.session.statements.have_moved = false;
        let mut keys = call.session.statements.keys();
        keys.retain(|key| {
            let statement = call.session.statements.get(*key);
            !call.pooled.state.statements.has(*key)
                && statement.may_be_prepared_aside()
                && statement.fits(&call.session.settings)
        });
        if !keys.is_empty() {
            call.session.earlier.lose_warnings();
        }
        // The borrower's own statements have not cleared the warnings, whatever these prepares do.
        let earlier = call.session.earlier.clone();
        outcome = prepare::send_all(call, &keys);
        if outcome.is_ok() {
            call.session.earlier = earlier;
        }
    }
    // That the transaction has been undone is no reason to refuse a rollback.
    if !intent.is_rollback || call.is_broken() {
        outcome?;
    }
    restore_counts(call, intent)?;
    // A statement that is known to read them must not run if that has failed.
    if intent.reads.counts { call.receive_ahead() } else { Ok(()) }
}

/// Sends the prepares that were answered from memory, so that the server sees all in the borrower's order. That of
/// the statement with the key `own` is left to its execution.
pub fn send_deferred(call: &mut Call, own: Option<Key>) -> Result<()> {
    call.session.statements.deferred.retain(|key| Some(*key) != own);
    if call.session.statements.deferred.is_empty() {
        return Ok(());
    }
    let keys = std::mem::take(&mut call.session.statements.deferred);
    prepare::send_all(call, &keys)
}

/// Queues what gives `FOUND_ROWS()` and `ROW_COUNT()` the session's values, if the statement would read somebody else's.
pub fn restore_counts(call: &mut Call, intent: Intent) -> Result<()> {
    if !call.session.earlier.shows_foreign_counts(intent) {
        return Ok(());
    }
    let (found_rows, row_count) = call.session.earlier.restore_counts(intent);
    call.push_ahead(Command::Query(finding(found_rows).as_bytes()))?;
    // A result leaves the row count at -1, and a ping at 0.
    if row_count == 0 {
        call.push_ahead(Command::Ping)?;
    }
    Ok(())
}

/// A query that leaves this in `FOUND_ROWS()`, which also counts the rows before an offset.
fn finding(count: u64) -> String {
    if count <= 1 {
        return format!("SELECT 1 LIMIT {count}");
    }
    let ten_rows = ["SELECT 0"; 10].join(" UNION ALL ");
    let tables: Vec<_> = (0..=count.ilog10()).map(|place| format!("({ten_rows}) t{place}")).collect();
    format!("SELECT 1 FROM {} LIMIT {}, 1", tables.join(", "), count - 1)
}

/// An earlier borrower can have used a sequence through a column's default, and only a reset forgets its value.
fn hide_sequences(call: &mut Call, intent: Intent) {
    let state = &mut call.pooled.state;
    if !intent.reads.sequence || !state.is_used || !state.is_resettable || !call.session.survives_reset() {
        return;
    }
    if !intent.reads.counts || !call.session.has_run_here() {
        state.traces.add_cause(ResetCause::SessionState);
        call.session.detach();
    }
}

fn reach(pooled: &mut PooledConnection, goal: Goal, wait: &Wait) -> std::result::Result<(), Setback> {
    let deadline = Instant::now() + pooled.tenant.config.reply_timeout();
    pooled.reach(goal, &Wait { deadline: Some(deadline), ..*wait })
}

/// Gives the server's refusal. Any other setback ends the connection.
fn conclude(call: &mut Call, outcome: std::result::Result<(), Setback>) -> Result<Option<Error>> {
    let reason = match outcome {
        Ok(()) => return Ok(None),
        Err(Setback::Refused(refusal)) => return Ok(Some(refusal.error)),
        Err(Setback::Interrupted(Interrupted::Cancelled)) => return Err(call.fail(Fault::Lost, Error::cancelled())),
        Err(Setback::Interrupted(Interrupted::TimedOut)) => {
            call.pooled.give_up();
            Reason::Broken
        }
        Err(Setback::Closes(reason)) => reason,
    };
    if reason == Reason::Unresettable {
        call.pooled.memory.forecast.lock().note_costly_miss();
    }
    call.unsuited = Some(reason);
    Err(Error::gone_away())
}
