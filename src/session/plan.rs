//! The one way to make a connection what a session needs: compare the two, and list the steps between them.

use std::sync::Arc;

use super::defaults::Defaults;
use super::reset_cause::ResetCause;
use super::settings::{Home, Settings};
use super::state::ConnectionState;
use super::step::Step;

#[derive(Clone, Copy)]
pub struct Goal<'a> {
    pub home: &'a Home,
    pub settings: &'a Settings,
    /// `None` for the server's present ones.
    pub defaults: Option<&'a Arc<Defaults>>,
    pub insert_id: u64,
    /// The connection's view of the server is too old, so it needs a reset, and to enter its database anew.
    pub needs_renewal: bool,
    /// A reset may go without a check, and a renewal with a short one, if no statement has called for more.
    pub may_skip_check: bool,
    /// A borrower is expected to send the `USE` of the goal's database.
    pub needs_use_reply: bool,
}

impl<'a> Goal<'a> {
    /// A new connection that has run these settings.
    pub fn new(home: &'a Home, settings: &'a Settings) -> Self {
        Self {
            home,
            settings,
            defaults: None,
            insert_id: 0,
            needs_renewal: false,
            may_skip_check: false,
            needs_use_reply: false,
        }
    }
}

/// The steps, to be sent in one flight. `None` if only another login leads to the goal.
///
/// The replies can show that more is needed, so the caller plans again until there are no steps.
pub fn plan(state: &ConnectionState, goal: &Goal) -> Option<Vec<Step>> {
    // No command leaves a database without entering another.
    if goal.home.database.is_none() && goal.settings.database.is_none() && state.settings.database.is_some() {
        return None;
    }
    // Defaults that were never read cannot be restored.
    if goal.defaults.is_some_and(|defaults| !defaults.are_read() && !defaults.are_met_by(&state.defaults)) {
        return None;
    }
    let cause = reset_cause(state, goal);
    if cause.is_none() && !goal.needs_renewal {
        return Some(without_reset(state, goal));
    }
    if !state.is_resettable || state.traces.outlasts_reset {
        return None;
    }
    // At a login, `init` has run in no database.
    if goal.home.database.is_none() && !goal.home.is_plain && state.settings.database.is_some() {
        return None;
    }
    // On MariaDB a reset loses a prepared XA transaction, and a close keeps it. Its ROLLBACK fails, which tells.
    if state.traces.may_be_in_transaction && state.traces.has_unknown {
        return Some(vec![Step::Rollback]);
    }
    Some(with_reset(state, goal, cause))
}

fn reset_cause(state: &ConnectionState, goal: &Goal) -> Option<ResetCause> {
    let reaches_home = state.home == *goal.home || state.home.is_plain && goal.home.is_plain;
    let has_defaults = match goal.defaults {
        Some(defaults) => defaults.are_met_by(&state.defaults),
        None => !state.has_restored_defaults,
    };
    if state.traces.cause.is_none() && !(reaches_home && has_defaults && state.settings.leads_to(goal.settings)) {
        return Some(ResetCause::Settings);
    }
    state.traces.cause
}

fn without_reset(state: &ConnectionState, goal: &Goal) -> Vec<Step> {
    let mut steps = Vec::new();
    if state.settings.database != goal.settings.database || goal.needs_use_reply && state.use_reply.is_none() {
        steps.extend(goal.settings.database.clone().map(Step::Use));
    }
    steps.extend(goal.settings.sets[state.settings.sets.len()..].iter().cloned().map(Step::Set));
    // A setting's own report would hide what the last borrower has changed.
    if state.traces.has_run && !steps.is_empty() {
        steps.insert(0, Step::Ping);
    }
    if state.insert_id != Some(goal.insert_id) {
        steps.push(Step::InsertId(goal.insert_id));
    }
    steps
}

fn with_reset(state: &ConnectionState, goal: &Goal, cause: Option<ResetCause>) -> Vec<Step> {
    let is_in_doubt = state.traces.has_unknown || state.traces.saw_read_only;
    let has_other_defaults = state.has_restored_defaults || state.has_outdated_defaults;
    // An `init` that is not plain may give other defaults each time.
    let is_routine = goal.may_skip_check && state.is_reset_proven && state.home == *goal.home && goal.home.is_plain;
    let is_checked = is_in_doubt || has_other_defaults || !is_routine;

    let mut steps = Vec::new();
    // If the server refused the reset, a SET behind it could commit the transaction.
    if state.traces.may_be_in_transaction {
        steps.push(Step::Rollback);
    }
    steps.push(Step::Reset(cause));
    // The database that the connection will have entered since the reset, or as good as that.
    let mut entered = None;
    if is_checked || goal.needs_renewal {
        // A USE of the present database keeps its old collation on MariaDB and on MySQL 5.7.
        if goal.home.database.is_some() || state.settings.database.is_some() {
            steps.push(Step::Use("information_schema".into()));
        }
        entered = goal.home.settings().database;
        steps.extend(entered.clone().map(Step::Use));
    } else if state.has_servers_collation {
        entered = state.settings.database.clone();
    }
    steps.push(Step::Start);
    if is_checked {
        steps.push(Step::Check);
    } else if goal.needs_renewal {
        steps.push(Step::ShortCheck);
    }
    if let Some(defaults) = goal.defaults.filter(|defaults| !defaults.are_met_by(&state.defaults)) {
        steps.push(Step::Restore(defaults.clone()));
    }
    if entered != goal.settings.database {
        steps.extend(goal.settings.database.clone().map(Step::Use));
    }
    steps.extend(goal.settings.sets.iter().cloned().map(Step::Set));
    if goal.insert_id != 0 {
        steps.push(Step::InsertId(goal.insert_id));
    }
    steps
}
