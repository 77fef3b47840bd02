//! What a connection is sent when a session has left it.

use crate::session::{ConnectionState, Goal, Home, Preamble, Settings, Step, plan, shortens_life};

#[derive(Clone, Copy)]
pub struct Wishes<'a> {
    /// What the next borrower is expected to begin with.
    pub preamble: Option<&'a Preamble>,
    /// It is not expected to have the last one's settings.
    pub expects_others: bool,
    pub needs_renewal: bool,
    pub may_skip_check: bool,
    /// Something is to be sent in any case, to show that the server is still there.
    pub pings: bool,
    /// The server must not close the connection after this much silence.
    pub idle_seconds: u64,
}

/// `None` if the connection has to be replaced.
pub fn steps(state: &ConnectionState, wishes: Wishes) -> Option<Vec<Step>> {
    let steps_to = |settings: Settings, preamble: Option<&Preamble>| {
        let settings = with_present_database(settings, state, &state.home);
        let goal = Goal {
            needs_renewal: wishes.needs_renewal,
            may_skip_check: wishes.may_skip_check,
            ..Goal::expecting(preamble, state, &state.home, &settings)
        };
        plan(state, &goal)
    };
    let expected = wishes.preamble.and_then(|preamble| steps_to(preamble.settings(&state.home), Some(preamble)));
    let has_short_timeout = state.settings.sets.iter().any(|set| shortens_life(set, wishes.idle_seconds));
    // A connection is not closed only because one borrower is expected to have other settings, but if each has.
    let drops_settings = state.traces.cause.is_some() || has_short_timeout || wishes.expects_others;
    let mut steps = match expected {
        Some(steps) => steps,
        None if drops_settings => steps_to(state.home.settings(), None)?,
        None => steps_to(state.settings.clone(), None)?,
    };
    if steps.is_empty() && wishes.pings {
        steps.push(Step::Ping);
    }
    Some(steps)
}

/// Only another login would leave the database, and the next borrower may want this one.
pub fn with_present_database(mut settings: Settings, state: &ConnectionState, home: &Home) -> Settings {
    if home.database.is_none() && settings.database.is_none() {
        settings.database.clone_from(&state.settings.database);
    }
    settings
}
