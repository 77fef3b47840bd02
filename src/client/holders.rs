//! What a timeout's message says of those who hold the pool's connections.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use super::pool::Pool;
use super::source::Site;
use crate::sql::Pin;
use crate::stats::listing::{Among, Listed, State};
use crate::stats::log;

const MOST_SHOWN: usize = 5;

pub struct Holder {
    pub site: Site,
    pub pin: Option<(Pin, Site)>,
}

/// Where this pool's borrowed connections were taken, what pins them, and who else holds what it lacks.
/// `request` is that of the `holders`.
pub fn describe(pool: &Pool, holders: &[Holder], request: &[u8]) -> String {
    let others = other_holders(pool, holders, request);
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

/// The connections that other threads have of this pool, and if that has room, all that are in use under its cap.
/// Longest held first.
fn other_holders(pool: &Pool, holders: &[Holder], request: &[u8]) -> Vec<Listed> {
    let config = pool.config();
    let in_use = pool.usage().in_use;
    let is_of_pool = |it: &Listed| it.is_own && it.pool == config.name;
    let mut others = Vec::new();
    if in_use < config.max && config.host_max.is_some() {
        others = pool.list_in_use(Among::Cap(pool.cap_word()));
    } else if in_use > holders.len() {
        others = pool.list_in_use(Among::Own);
        others.retain(is_of_pool);
    }
    // With no site, it is on its way to a borrower.
    others.retain(|it| !is_of_pool(it) || it.site.is_some());
    // The list does not show threads, so one that is alike stands for each of the caller's own.
    let request = String::from_utf8_lossy(request);
    for site in holders.iter().map(|holder| holder.site.to_string()) {
        // A long path has lost its start there.
        let is_at_site = |it: &Listed| it.site.as_ref().is_some_and(|end| site.ends_with(end));
        let is_alike = |it: &Listed| is_of_pool(it) && is_at_site(it) && it.request.as_deref() == Some(&request);
        if let Some(index) = others.iter().position(is_alike) {
            others.swap_remove(index);
        }
    }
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
