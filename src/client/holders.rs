//! What a timeout's message says of those who hold the pool's connections.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::fmt;
use std::rc::Rc;

use super::pool::Pool;
use crate::sql::Pin;
use crate::stats::listing::{Listed, State};
use crate::stats::log;

const MOST_SHOWN: usize = 5;

/// Where in the user's code a connection was taken.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Site {
    pub file: Rc<[u8]>,
    pub line: u32,
}

impl fmt::Display for Site {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}:{}", String::from_utf8_lossy(&self.file), self.line)
    }
}

pub struct Holder {
    pub site: Site,
    pub pin: Option<Pin>,
}

/// Where this pool's borrowed connections were taken, what pins them, and who else holds room under `host_max`.
pub fn describe(pool: &Pool, holders: &[Holder]) -> String {
    let has_room = pool.usage().in_use < pool.config().max;
    let others = if has_room { other_holders(pool, holders) } else { Vec::new() };
    let own_pins = holders.iter().filter_map(|holder| holder.pin);
    let pins = own_pins.chain(others.iter().filter_map(|other| Pin::from_number(other.pin)));
    let describe_other = |index: &usize| {
        let other = &others[*index];
        let at = other.site.as_ref().map(|site| format!(" at {site}")).unwrap_or_default();
        let doing = if other.state == State::Opening { " (connecting)" } else { "" };
        format!("pid {}{at}{doing} for {:.1} s", other.pid, other.age.as_secs_f64())
    };
    let parts = [
        list("pinned by", pins, |pin| pin.describe().into(), "reasons"),
        list("taken at", holders.iter().map(|holder| &holder.site), ToString::to_string, "places"),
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
