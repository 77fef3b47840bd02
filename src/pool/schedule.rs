//! When a group's timer runs next, and when it may stop.

use std::time::Instant;

use super::backend::Backend;
use super::contention::Contention;
use super::share::{Demand, GRACE, Share};
use super::shares::Shares;
use super::state::{Action, State};
use super::timer::Activity;
use crate::sys::wait::earlier;

/// Ends a run of the timer, and gives what its job does next.
pub fn rest<B: Backend>(state: &mut State<B>) -> Activity {
    if stops_at(state).is_some_and(|at| at <= Instant::now()) {
        state.timer.activity = Activity::Stopped;
        state.idle.shrink();
        return Activity::Stopped;
    }
    state.timer.activity = Activity::AsleepUntil(timer_due(state));
    let Some(alarm) = state.contention.alarm() else { return state.timer.activity };
    state.actions.push(Action::SetAlarm(alarm.clone()));
    Activity::AsleepUntil(None)
}

/// Starts the timer, or moves its deadline.
pub fn update<B: Backend>(state: &mut State<B>) {
    if state.timer.activity == Activity::Stopped && next_opening(state).is_some() {
        state.timer.activity = Activity::Running;
        state.actions.push(Action::StartTimer);
    }
    let Activity::AsleepUntil(planned) = state.timer.activity else { return };
    let due = timer_due(state);
    let action = match (state.contention.alarm(), due) {
        (Some(alarm), _) if due != planned => Action::SetAlarm(alarm.clone()),
        (None, Some(due)) if planned.is_none_or(|at| due < at) => Action::Remind(state.timer.signal.clone(), due),
        _ => return,
    };
    state.timer.activity = Activity::AsleepUntil(due);
    state.actions.push(action);
}

fn timer_due<B: Backend>(state: &State<B>) -> Option<Instant> {
    let opening = next_opening(state).or_else(|| stops_at(state));
    earlier(earlier(state.timer.due(), state.contention.due()), opening)
}

/// When the timer next has to decide about opening a connection.
fn next_opening<B: Backend>(state: &State<B>) -> Option<Instant> {
    let Contention { is_full, watcher, asks_at, .. } = state.contention;
    let Shares { all, counts } = &state.shares;
    // A watcher may be running a destructor, and must not hold up the callers on other threads.
    let watcher = watcher.filter(|_| state.shares.waiting() <= 1);
    let is_content = !all.iter().any(Share::has_callers) && counts.unused() >= state.min_idle();
    if is_content && !is_full || watcher.is_some_and(|watcher| watcher.is_awake) {
        return None;
    }
    let now = Instant::now();
    match state.demand(now) {
        Some((_, Demand::Caller)) if is_full => asks_at.filter(|_| watcher.is_none()),
        Some((_, Demand::Caller)) => Some(now),
        // It has to leave the line.
        _ if is_full => Some(now),
        refill => {
            let may_grow = all.iter().any(|share| !share.waiters.is_empty() && share.has_room());
            let grace_ends = counts.returning.iter().map(|since| *since + GRACE);
            let first_grace_ends = grace_ends.filter(|end| may_grow && now < *end).min();
            earlier(first_grace_ends, refill.map(|_| state.timer.refills_at(now)))
        }
    }
}

/// When the timer may stop, if nothing happens until then.
fn stops_at<B: Backend>(state: &State<B>) -> Option<Instant> {
    if !state.shares.all.is_empty() || next_opening(state).is_some() {
        return None;
    }
    Some(state.contention.stays_until.unwrap_or_else(Instant::now))
}
