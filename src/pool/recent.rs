//! `rustpool.idle_pools`: which pools have been used recently enough to keep idle connections.

use std::collections::HashMap;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Weak};
use std::time::Instant;

use foldhash::fast::RandomState;
use parking_lot::Mutex;

use super::tenant::Tenant;
use crate::sys::fork::PerProcess;

/// By the address of the group.
type Uses = HashMap<(usize, Part), Use, RandomState>;

static LIMIT: AtomicUsize = AtomicUsize::new(usize::MAX);
static RECENT: PerProcess<Mutex<Uses>> = PerProcess::new();

/// The connections of a group that count as one pool's.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Part {
    Shared,
    /// Those that the tenant at this address cannot share.
    Of(usize),
}

impl Part {
    pub fn of(tenant: &Arc<Tenant>) -> Self {
        Self::Of(Arc::as_ptr(tenant).addr())
    }
}

/// A group, whatever it holds.
pub trait Keeper: Send + Sync {
    fn keeps(&self, part: Part) -> bool;
    fn give_up(self: Arc<Self>, part: Part);
}

struct Use {
    keeper: Weak<dyn Keeper>,
    at: Instant,
}

/// `None` lifts the limit.
pub fn set_idle_pools(limit: Option<usize>) {
    LIMIT.store(limit.unwrap_or(usize::MAX), Relaxed);
}

/// A connection that was last used `at` has become idle. No group may be locked.
pub fn note<K: Keeper + 'static>(keeper: &Arc<K>, part: Part, at: Instant) {
    let limit = LIMIT.load(Relaxed);
    if limit == usize::MAX {
        return;
    }
    let mut recent = RECENT.get_or_init(Mutex::default).lock();
    let first = || Use { keeper: Arc::downgrade(keeper) as _, at };
    let last = recent.entry((Arc::as_ptr(keeper).addr(), part)).or_insert_with(first);
    last.at = last.at.max(at);
    if recent.len() <= limit {
        return;
    }
    recent.retain(|(_, part), last| last.keeper.upgrade().is_some_and(|keeper| keeper.keeps(*part)));
    let mut keys: Vec<_> = recent.iter().map(|(key, last)| (last.at, *key)).collect();
    keys.sort_by_key(|(at, _)| *at);
    keys.truncate(keys.len().saturating_sub(limit));
    let oldest: Vec<_> =
        keys.iter().filter_map(|(_, key)| Some((recent.remove(key)?.keeper.upgrade()?, key.1))).collect();
    drop(recent);
    oldest.into_iter().for_each(|(keeper, part)| keeper.give_up(part));
}
