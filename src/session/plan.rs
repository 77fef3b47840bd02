//! The one way to make a connection what a session needs: compare the two, and list the steps between them.

use std::sync::Arc;

use super::defaults::Defaults;
use super::preamble::Preamble;
use super::reset_cause::ResetCause;
use super::settings::{Applied, Home, Settings};
use super::state::{ConnectionState, Warnings};
use super::step::Step;

#[derive(Clone, Copy)]
pub struct Goal<'a> {
    pub home: &'a Home,
    pub settings: &'a Settings,
    /// `None` for the server's present ones.
    pub defaults: Option<&'a Arc<Defaults>>,
    pub insert_id: u64,
    /// `None` leaves it as the last borrower has had it.
    pub multi_statements: Option<bool>,
    /// The connection's view of the server is too old, so it needs a reset, and to enter its database anew.
    pub needs_renewal: bool,
    /// A reset may go without a check, and a renewal with a short one, if no statement has called for more.
    pub may_skip_check: bool,
    /// A borrower is expected to send the `USE` of the goal's database.
    pub needs_use_reply: bool,
    /// The SETs are those of a preamble as it is sent, and the connection is to have a reply to each.
    pub needs_replies: bool,
    /// Whether `SHOW WARNINGS` is to show those of the last SET that warns, or none. `None` if nobody will look.
    pub shows_warnings: Option<bool>,
}

/// The SETs that a plan runs.
struct Sets {
    list: Vec<Applied>,
    are_run_ahead: bool,
}

impl<'a> Goal<'a> {
    /// A new connection that has run these settings.
    pub fn new(home: &'a Home, settings: &'a Settings) -> Self {
        Self {
            home,
            settings,
            defaults: None,
            insert_id: 0,
            multi_statements: None,
            needs_renewal: false,
            may_skip_check: false,
            needs_use_reply: false,
            needs_replies: false,
            shows_warnings: None,
        }
    }

    /// The same, for a borrower to come who is expected to send them as this preamble.
    pub fn expecting(
        preamble: Option<&Preamble>,
        state: &ConnectionState,
        home: &'a Home,
        settings: &'a Settings,
    ) -> Self {
        let mut goal = Self::new(home, settings);
        if let Some(preamble) = preamble {
            goal.needs_use_reply = preamble.has_use;
            goal.needs_replies = true;
            goal.shows_warnings = state.keeps_warnings.then(|| preamble.sets.iter().any(|set| set.warns));
        }
        goal
    }
}

/// The steps, to be sent in one flight. `None` if only another login leads to the goal.
///
/// The replies can show that more is needed, so the caller plans again until there are no steps.
pub fn plan(state: &ConnectionState, goal: &Goal) -> Option<Vec<Step>> {
    // No command leaves a database without entering another.
    let has_stray_database = goal.home.database.is_none() && state.settings.database.is_some();
    if has_stray_database && goal.settings.database.is_none() {
        return None;
    }
    // Defaults that were never read cannot be restored.
    if goal.defaults.is_some_and(|defaults| !defaults.are_read() && !defaults.are_met_by(&state.defaults)) {
        return None;
    }
    let mut cause = state.traces.cause;
    if cause.is_none() {
        let has_left_first = state.settings.database.is_some();
        match missing_sets(state, goal).filter(|sets| !(has_left_first && needs_first_database(&sets.list))) {
            Some(sets) if !goal.needs_renewal => return Some(without_reset(state, goal, sets)),
            Some(_) => {}
            None => cause = Some(ResetCause::Settings),
        }
    }
    if !state.is_resettable || state.traces.outlasts_reset {
        return None;
    }
    // At a login, `init` has run in no database.
    if has_stray_database && (!goal.home.is_plain || needs_first_database(&goal.settings.sets)) {
        return None;
    }
    // On MariaDB a reset loses a prepared XA transaction, and a close keeps it. Its ROLLBACK fails, which tells.
    if state.traces.may_be_in_transaction && state.traces.has_unknown {
        return Some(vec![Step::Rollback]);
    }
    Some(with_reset(state, goal, cause))
}

/// Whether they need the database that a new connection has, where no `USE` leads.
fn needs_first_database(sets: &[Applied]) -> bool {
    sets.iter().any(|set| set.depends_on_database() && set.database.is_none())
}

/// Those that lead to the goal with no reset, if any do.
fn missing_sets(state: &ConnectionState, goal: &Goal) -> Option<Sets> {
    let reaches_home = state.home == *goal.home || state.home.is_plain && goal.home.is_plain;
    let reaches_database = state.settings.database.is_none() || goal.settings.database.is_some();
    let has_defaults = match goal.defaults {
        Some(defaults) => defaults.are_met_by(&state.defaults),
        None => !state.has_restored_defaults,
    };
    if !reaches_home || !reaches_database || !has_defaults {
        return None;
    }
    if !goal.needs_replies {
        return replacing_sets(state, &goal.settings.sets, goal.shows_warnings);
    }
    let mut reached = Settings::default();
    let mut start = None;
    for (position, set) in goal.settings.sets.iter().enumerate() {
        if reached.sets == state.settings.sets {
            start = Some(position);
        }
        reached.database.clone_from(&set.database);
        let Some(reply) = state.replies.get(&reached, &set.setting) else {
            return Some(Sets { list: goal.settings.sets[start?..].into(), are_run_ahead: true });
        };
        reached.add(&set.setting, &reply.status);
    }
    replacing_sets(state, &reached.sets, goal.shows_warnings)
}

/// The shortest end of the wanted ones that makes the connection's like them, by replacing all else that it has.
fn replacing_sets(state: &ConnectionState, wanted: &[Applied], shows_warnings: Option<bool>) -> Option<Sets> {
    let mut own = state.settings.sets.iter();
    let mut most_kept = wanted.iter().take_while(|set| own.any(|own| own == *set)).count();
    if shows_warnings == Some(true) && state.warnings != Warnings::OfSettings {
        most_kept = most_kept.min(wanted.iter().rposition(|set| set.warns).unwrap_or(most_kept));
    }
    let start = (0..=most_kept).rev().find(|start| state.settings.sets_after(&wanted[*start..]) == wanted)?;
    Some(Sets { list: wanted[start..].into(), are_run_ahead: false })
}

fn without_reset(state: &ConnectionState, goal: &Goal, sets: Sets) -> Vec<Step> {
    let lacks_reply = goal.needs_use_reply && state.use_reply.is_none();
    let entered = if lacks_reply { None } else { state.settings.database.clone() };
    let settings = setting_steps(entered, goal, sets, state.warnings != Warnings::None);
    let mut steps = Vec::new();
    // A setting's own report would hide what the last borrower has changed.
    if state.traces.has_run && !settings.is_empty() {
        steps.push(Step::Ping);
    }
    if state.insert_id != Some(goal.insert_id) {
        steps.push(Step::InsertId(goal.insert_id));
    }
    steps.extend(multi_statements_step(state, goal));
    steps.extend(settings);
    steps
}

fn multi_statements_step(state: &ConnectionState, goal: &Goal) -> Option<Step> {
    goal.multi_statements.filter(|is_on| *is_on != state.multi_statements).map(Step::MultiStatements)
}

/// They come last in a plan, and the goal's `USE` as early as it can, as on MySQL any statement clears the warnings.
fn setting_steps(mut entered: Option<Arc<str>>, goal: &Goal, sets: Sets, has_warnings: bool) -> Vec<Step> {
    let mut steps = Vec::new();
    let mut enter = |database: &Option<Arc<str>>| {
        let name = database.clone().filter(|_| entered != *database)?;
        entered = Some(name.clone());
        Some(Step::Use(name))
    };
    let run = |set: &Applied| {
        if sets.are_run_ahead { Step::RunAhead(set.setting.clone()) } else { Step::Set(set.clone()) }
    };
    let dependent = sets.list.iter().rposition(Applied::depends_on_database).map_or(0, |last| last + 1);
    for set in &sets.list[..dependent] {
        steps.extend(enter(&set.database));
        steps.push(run(set));
    }
    steps.extend(enter(&goal.settings.database));
    steps.extend(sets.list[dependent..].iter().map(run));
    if goal.shows_warnings == Some(false) && (has_warnings || sets.list.iter().any(|set| set.warns)) {
        steps.push(Step::ClearWarnings);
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
    if goal.insert_id != 0 {
        steps.push(Step::InsertId(goal.insert_id));
    }
    steps.extend(multi_statements_step(state, goal));
    let sets = Sets { list: goal.settings.sets.to_vec(), are_run_ahead: goal.needs_replies };
    steps.extend(setting_steps(entered, goal, sets, false));
    steps
}
