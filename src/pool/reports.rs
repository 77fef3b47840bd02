//! What is said about those who hold connections: in a timeout's message, and after `leak_after`.

use std::collections::BTreeMap;
use std::rc::Rc;
use std::sync::Arc;
use std::time::Instant;

use super::borrow::Pool;
use super::lease::Lease;
use crate::db::Pin;
use crate::host::meter::Stat;

const MOST_SHOWN: usize = 5;

impl Lease {
    /// One line for each connection that has now been held for `leak_after`.
    pub fn take_leak_reports() -> Vec<String> {
        let now = Instant::now();
        let report = |lease: &Rc<Self>| {
            let (pool, is_due) = (lease.pool(), lease.leak_deadline().is_some_and(|(deadline, _)| deadline <= now));
            if !is_due || pool.is_inherited() || lease.leak_reported.replace(true) {
                return None;
            }
            pool.tenant.meter.add(Stat::Leaks, 1);
            let (name, after) = (&pool.config().name, pool.config().leak_after?.as_secs_f64());
            let line = format!(
                "RustPool {name}: possible leak: the connection taken at {} has been held for over {after} s",
                lease.site
            );
            let escape =
                |letter: char| if letter.is_control() { letter.escape_default().collect() } else { letter.to_string() };
            Some(line.chars().map(escape).collect())
        };
        Self::with_holders(|holders| holders.filter_map(report).collect())
    }

    /// Where this pool's borrowed connections were taken, and what pins them.
    pub(super) fn describe_holders(pool: &Arc<Pool>) -> String {
        let lent = pool.look(|census, _| census.in_use());
        // Holders tend to be older than waiters, so this stops before it has walked a long queue.
        let own = |lease: &&Rc<Self>| Arc::ptr_eq(lease.pool(), pool);
        let holders: Vec<_> = Self::with_holders(|holders| holders.filter(own).take(lent).cloned().collect());
        let cap = pool.group.state.lock().contention.cap.clone();
        let pins: Vec<_> = match cap {
            Some(cap) => cap.pins().filter_map(Pin::from_number).collect(),
            None => holders.iter().filter_map(|lease| lease.pin.get()).collect(),
        };
        list("pinned by", pins, |pin| pin.describe().into(), "reasons")
            + &list("taken at", holders.iter().map(|lease| &lease.site), ToString::to_string, "places")
    }
}

fn list<T: Ord>(
    heading: &str,
    items: impl IntoIterator<Item = T>,
    describe: impl Fn(&T) -> String,
    others: &str,
) -> String {
    let mut counts = BTreeMap::<T, usize>::new();
    items.into_iter().for_each(|item| *counts.entry(item).or_default() += 1);
    let with_count = |(item, count): (&T, &usize)| match count {
        1 => describe(item),
        _ => format!("{} ({count} times)", describe(item)),
    };
    let mut shown: Vec<_> = counts.iter().take(MOST_SHOWN).map(with_count).collect();
    shown.extend((counts.len() > MOST_SHOWN).then(|| format!("and {} more {others}", counts.len() - MOST_SHOWN)));
    if shown.is_empty() { String::new() } else { format!("; {heading} {}", shown.join(", ")) }
}
