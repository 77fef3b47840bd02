//! What is said about connections and those who hold them: when asked, in a timeout's message, and after `leak_after`.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::path::Path;
use std::rc::Rc;
use std::sync::Arc;
use std::time::Instant;

use super::lease::Lease;
use super::pool::Pool;
use crate::db::{Pin, ResetCause};
use crate::stats::listing::{Listed, Listing};
use crate::stats::log::{self, Line};
use crate::stats::meter::Stat;

const MOST_SHOWN: usize = 5;

pub fn metrics(shared_dir: &Path) -> Result<String, String> {
    crate::stats::metrics::render(shared_dir, [ResetCause::LABELS, Pin::labels()])
}

/// Those of all processes.
pub fn connections(shared_dir: &Path) -> Result<Vec<Listed>, String> {
    let mut all = Listing::get(shared_dir)?.read(None);
    all.sort_by(|a, b| (&a.pool, a.pid, a.id).cmp(&(&b.pool, b.pid, b.id)));
    Ok(all)
}

impl Lease {
    /// One line for each connection that has now been held for `leak_after`.
    pub fn leak_lines() -> Vec<Line> {
        let now = Instant::now();
        let report = |lease: &Rc<Self>| {
            let (pool, is_due) = (lease.pool(), lease.leak_deadline().is_some_and(|(deadline, _)| deadline <= now));
            if !is_due || pool.is_inherited() || lease.leak_reported.replace(true) {
                return None;
            }
            pool.meter().add(Stat::Leaks, 1);
            let (name, site, after) = (&pool.config().name, &lease.site, pool.config().leak_after?.as_secs_f64());
            Some(format!(
                "RustPool {name}: possible leak: the connection taken at {site} has been held for over {after} s"
            ))
        };
        Self::with_holders(|holders| holders.filter_map(report).map(|text| Line::new(text, false)).collect())
    }

    /// Where this pool's borrowed connections were taken, what pins them, and who else holds room under `host_max`.
    pub(super) fn describe_holders(pool: &Arc<Pool>) -> String {
        let lent = pool.usage().in_use;
        // Holders tend to be older than waiters, so this stops before it has walked a long queue.
        let own = |lease: &&Rc<Self>| Arc::ptr_eq(lease.pool(), pool);
        let holders: Vec<_> = Self::with_holders(|holders| holders.filter(own).take(lent).cloned().collect());
        let others = if lent < pool.config().max { other_holders(pool, &holders) } else { Vec::new() };
        let own_pins = holders.iter().filter_map(|lease| lease.pin.get());
        let pins = own_pins.chain(others.iter().filter_map(|other| Pin::from_number(other.pin)));
        let describe = |other: &Listed| {
            let at = other.site.as_ref().map(|site| format!(" at {site}")).unwrap_or_default();
            format!("pid {}{at} for {:.1} s", other.pid, other.age.as_secs_f64())
        };
        log::one_line(
            &(list("pinned by", pins, |pin| pin.describe().into(), "reasons")
                + &list("taken at", holders.iter().map(|lease| &lease.site), ToString::to_string, "places")
                + &list("held by", 0..others.len(), |index| describe(&others[*index]), "holders")),
        )
    }
}

/// The connections in use under the pool's cap, but for those of its own `holders`. Longest held first.
fn other_holders(pool: &Pool, holders: &[Rc<Lease>]) -> Vec<Listed> {
    let mut others = pool.in_use_under_cap();
    // A `dedicated()` connection has the same name.
    let is_holders =
        |it: &Listed| it.site.as_ref().is_none_or(|site| holders.iter().any(|lease| lease.site.to_string() == *site));
    others.retain(|it| !(it.is_own && it.pool == pool.config().name && is_holders(it)));
    others.sort_by_key(|it| Reverse(it.age));
    others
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
