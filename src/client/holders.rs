//! What a timeout's message says of those who hold the pool's connections.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use super::pool::Pool;
use super::source::Site;
use crate::sql::Pin;
use crate::stats::listing::{Listed, State};
use crate::stats::log;

const MOST_SHOWN: usize = 5;

pub struct Holder {
    pub site: Site,
    pub pin: Option<(Pin, Site)>,
}

/// Where this pool's borrowed connections were taken, what pins them, and who else holds room under `host_max`.
/// `request` is that of the `holders`.
pub fn describe(pool: &Pool, holders: &[Holder], request: &[u8]) -> String {
    let has_room = pool.usage().in_use < pool.config().max;
    let others = if has_room { other_holders(pool, holders) } else { Vec::new() };
    let own_pins = holders.iter().filter_map(|holder| holder.pin.as_ref()).map(|(pin, site)| (*pin, site.to_string()));
    let other_pins = others.iter().filter_map(|other| Pin::from_number(other.pin).zip(other.pin_site.clone()));
    let describe_other = |index: &usize| {
        let other = &others[*index];
        let at = other.site.as_ref().map(|site| format!(" at {site}")).unwrap_or_default();
        let request = other.request.as_ref().map(|request| format!(" in {request}")).unwrap_or_default();
        let doing = if other.state == State::Opening { " (connecting)" } else { "" };
        format!("pid {}{at}{request}{doing} for {:.1} s", other.pid, other.age.as_secs_f64())
    };
    let parts = [
        list("pinned by", own_pins.chain(other_pins), |(pin, site)| format!("{} at {site}", pin.describe()), "reasons"),
        list("taken at", holders.iter().map(|holder| &holder.site), ToString::to_string, "places"),
        if holders.is_empty() { String::new() } else { format!(" in {}", String::from_utf8_lossy(request)) },
        list("held by", 0..others.len(), describe_other, "holders"),
    ];
    log::one_line(&parts.concat())
}

/// The connections in use under the pool's cap, but for those of its own `holders`. Longest held first.
fn other_holders(pool: &Pool, holders: &[Holder]) -> Vec<Listed> {
    let mut others = pool.in_use_under_cap();
    // A `dedicated()` connection has the same name.
    let is_holders =
        |it: &Listed| it.site.as_ref().is_none_or(|site| holders.iter().any(|holder| holder.site.to_string() == *site));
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
