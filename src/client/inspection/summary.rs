//! Words an inspection for the report.

use std::collections::VecDeque;

use super::catalog::{Catalog, Object};
use crate::client::audit::Verdict;
use crate::stats::log::one_line;

/// Of each list, so that all fit in the audit's file.
const MOST_LIST_BYTES: usize = 10_000;

pub fn summarize(catalog: &Catalog) -> (String, Verdict) {
    let (mut unsafe_objects, mut routines, mut unread) = (Vec::new(), Vec::new(), Vec::new());
    for (privilege, database) in &catalog.hidden {
        let what = if *privilege == "TRIGGER" { "triggers" } else { "routines" };
        unread.push(format!("whether {database} has {what}: the account has no {privilege} grant on it"));
    }
    if catalog.is_cut_short {
        unread.push("all that is beyond 10,000 of a sort, or beyond 30 s of reading".into());
    }
    for (object, reason) in catalog.objects.iter().zip(reasons(catalog)) {
        let name = format!("{} {}.{}", object.sort.to_lowercase(), object.database, object.name);
        if let Some(database) = object.effects.as_ref().and_then(|effects| effects.hidden_database.as_ref()) {
            unread.push(format!("what {name} uses in {database}, which the account cannot see"));
        }
        match reason {
            Some(reason) if object.is_routine() => routines.push(format!("{name}: {reason}")),
            Some(reason) => unsafe_objects.push(format!("{name}: {reason}")),
            None if object.effects.is_none() => unread.push(name),
            None => {}
        }
    }
    let verdict = match (unsafe_objects.is_empty(), unread.is_empty()) {
        (false, _) => Verdict::KeepsState,
        (true, false) => Verdict::Incomplete,
        (true, true) => Verdict::Clean,
    };
    let read = catalog.objects.iter().filter(|object| object.effects.is_some()).count();
    let stateful = unsafe_objects.len() + routines.len();
    let mut lines = vec![format!("  Definitions read: {read}. With session state: {stateful}.")];
    let unsafe_heading = "Not safe with multiplex or reset => 'auto'. Remedy: use local variables and row locks.";
    add_list(unsafe_heading, unsafe_objects, &mut lines);
    add_list("Safe where the application calls them itself, as that pins.", routines, &mut lines);
    let unread_heading =
        "Could not be read. Grant the account TRIGGER, EXECUTE and SHOW VIEW, or check these yourself.";
    add_list(unread_heading, unread, &mut lines);
    (lines.join("\n"), verdict)
}

/// For each object, why it keeps state: by itself, or through a routine.
fn reasons(catalog: &Catalog) -> Vec<Option<String>> {
    let own_reason = |object: &Object| {
        let kept: Vec<_> = object.effects.as_ref()?.kept.iter().map(|state| state.describe()).collect();
        (!kept.is_empty()).then(|| kept.join(", "))
    };
    let mut reasons: Vec<_> = catalog.objects.iter().map(own_reason).collect();
    let mut callers = vec![Vec::new(); catalog.routine_names.len()];
    for (caller, object) in catalog.objects.iter().enumerate() {
        for name in object.effects.iter().flat_map(|effects| &effects.calls) {
            callers[*name as usize].push(caller);
        }
    }
    let mut stateful: VecDeque<_> = (0..reasons.len()).filter(|index| reasons[*index].is_some()).collect();
    while let Some(index) = stateful.pop_front() {
        let routine = &catalog.objects[index];
        let name = catalog.routine_names.binary_search(&routine.name.to_ascii_lowercase().into_bytes());
        let Some(name) = name.ok().filter(|_| routine.is_routine()) else { continue };
        for caller in std::mem::take(&mut callers[name]) {
            if reasons[caller].is_none() {
                reasons[caller] = Some(format!("calls {}", routine.name));
                stateful.push_back(caller);
            }
        }
    }
    reasons
}

fn add_list(heading: &str, mut items: Vec<String>, lines: &mut Vec<String>) {
    if items.is_empty() {
        return;
    }
    items.sort();
    lines.push(format!("  {heading}"));
    let mut bytes = 0;
    for (shown, item) in items.iter().enumerate() {
        let line = format!("  - {}", one_line(item));
        bytes += line.len() + 1;
        if bytes > MOST_LIST_BYTES {
            return lines.push(format!("  And {} more.", items.len() - shown));
        }
        lines.push(line);
    }
}
