//! What a connection is sent when a session has left it.

use crate::session::{ConnectionState, Goal, Preamble, Settings, Step, plan};

#[derive(Clone, Copy)]
pub struct Wishes<'a> {
    /// What the next borrower is expected to begin with.
    pub preamble: Option<&'a Preamble>,
    pub needs_renewal: bool,
    pub may_skip_check: bool,
    /// Something is to be sent in any case, to show that the server is still there.
    pub pings: bool,
}

/// `None` if the connection has to be replaced.
pub fn steps(state: &ConnectionState, wishes: Wishes) -> Option<Vec<Step>> {
    let steps_to = |mut settings: Settings, needs_use_reply| {
        // Only another login would leave the database, and the next borrower may want this one.
        if state.home.database.is_none() && settings.database.is_none() {
            settings.database = state.settings.database.clone();
        }
        let goal = Goal {
            needs_renewal: wishes.needs_renewal,
            may_skip_check: wishes.may_skip_check,
            needs_use_reply,
            ..Goal::new(&state.home, &settings)
        };
        plan(state, &goal)
    };
    let expected = wishes.preamble.and_then(|preamble| steps_to(preamble.settings(&state.home), preamble.has_use));
    // A connection is not closed only because the next borrower is expected to have other settings.
    let mut steps = match expected {
        Some(steps) => steps,
        None if state.traces.cause.is_some() => steps_to(state.home.settings(), false)?,
        None => steps_to(state.settings.clone(), false)?,
    };
    if steps.is_empty() && wishes.pings {
        steps.push(Step::Ping);
    }
    Some(steps)
}
