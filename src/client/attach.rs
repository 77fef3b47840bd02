//! Makes the connection what the borrower's next command would find on a connection of its own.

use std::time::Instant;

use super::call::Call;
use super::pooled::Setback;
use super::prepare;
use crate::conn::{Error, Fault, Result};
use crate::pool::Pooled;
use crate::protocol::{Command, Status};
use crate::session::{Goal, Intent, Key, ResetCause, Settings};
use crate::sql::Setting;
use crate::stats::meter::Reason;
use crate::sys::wait::{Interrupted, Wait};

/// Gives the connection the session's settings and no others. Nothing of the borrower's is sent before that has succeeded.
pub fn attach(call: &mut Call) -> Result<()> {
    if call.session.is_attached {
        return Ok(());
    }
    for key in call.session.statements.urgent(&call.session.settings) {
        let statement = call.session.statements.get(key);
        // Its database may be gone, which is no matter until it is executed.
        if reach(call, Some(&statement.settings))?.is_none() {
            prepare::send_all(call, &[key])?;
        }
    }
    if let Some(refusal) = reach(call, None)? {
        // The borrower was told that its settings had succeeded, and must not go on without them.
        return Err(call.fail(Fault::Lost, refusal));
    }
    call.session.attach(&call.pooled.state);
    Ok(())
}

/// The server's reply to a setting of the preamble, if it can be had without attaching the session.
pub fn reply_in_preamble(call: &mut Call, setting: &Setting, sql: &[u8]) -> Result<Option<Status>> {
    if call.session.is_attached || !call.session.is_in_preamble() {
        return Ok(None);
    }
    let kept = call.session.kept_reply(&call.pooled.state, setting, sql);
    if kept.is_some() || call.pooled.state.settings.leads_to(&call.session.settings) {
        return Ok(kept);
    }
    // To attach would undo what the connection has, which later settings may still ask for.
    let mut settings = call.pooled.state.settings.clone();
    if *setting == Setting::Set {
        settings.sets = call.session.settings.sets.clone();
    }
    settings.add(setting, sql);
    // After a refusal the borrower's own statement gets the error or the warning.
    if reach(call, Some(&settings))?.is_some() {
        return Ok(None);
    }
    Ok(call.session.kept_reply(&call.pooled.state, setting, sql))
}

/// All that goes before a statement. `own` is its key, if it is a prepared one.
pub fn before_statement(call: &mut Call, intent: Intent, own: Option<Key>) -> Result<()> {
    hide_sequences(call, intent);
    attach(call)?;
    let mut outcome = send_deferred(call, own);
    // Their texts may mean something else afterwards. A statement that would see their prepares is left alone.
    if outcome.is_ok()
        && call.session.statements.have_moved
        && intent.may_change_meanings()
        && !intent.reads_diagnostics()
    {
        call.session.statements.have_moved = false;
        let mut keys = call.session.statements.keys();
        keys.retain(|key| !call.pooled.state.statements.has(*key));
        keys.retain(|key| call.session.statements.get(*key).settings == call.session.settings);
        if !keys.is_empty() {
            call.session.earlier.lose_warnings();
        }
        outcome = prepare::send_all(call, &keys);
    }
    // That the transaction has been undone is no reason to refuse a rollback.
    if !intent.is_rollback || call.is_broken() {
        outcome?;
    }
    hide_counts(call, intent)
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

/// Sets `FOUND_ROWS()` and `ROW_COUNT()` to zero, if the statement would read somebody else's.
pub fn hide_counts(call: &mut Call, intent: Intent) -> Result<()> {
    if !call.session.earlier.shows_foreign_counts(intent.reads) {
        return Ok(());
    }
    call.push(Command::Query(b"SELECT 1 LIMIT 0"))?;
    call.push(Command::Ping)?;
    for _ in 0..2 {
        call.pooled.connection.reply(call.wait).map_err(|error| call.fail(Fault::Lost, error))?;
    }
    call.session.earlier.note_cleared_counts();
    Ok(())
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

/// For the session's goal, with other settings if they are given. Gives the server's refusal.
fn reach(call: &mut Call, settings: Option<&Settings>) -> Result<Option<Error>> {
    let deadline = Instant::now() + call.pooled.tenant.config.reply_timeout();
    let own = call.session.goal();
    let needs_use_reply = settings.is_some() && call.session.is_in_preamble();
    let goal = Goal { settings: settings.unwrap_or(own.settings), needs_use_reply, ..own };
    let reason = match call.pooled.reach(goal, &Wait { deadline: Some(deadline), ..*call.wait }) {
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
