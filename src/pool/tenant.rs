//! What a pool does not share with those that differ from it in their database, `$max` or `name` alone.

use std::collections::BTreeSet;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;

use parking_lot::Mutex;

use super::outage::Outage;
use super::queue::Waiter;
use super::replacement::Replacements;
use crate::config::{Config, MAX_NAME_BYTES};
use crate::stats::NAME_BYTES;
use crate::stats::meter::{Meter, Stat};

const _: () = assert!(MAX_NAME_BYTES <= NAME_BYTES);

pub struct Tenant {
    pub config: Arc<Config>,
    pub meter: Meter,
    /// The failures that concern this tenant alone. Its group has the others.
    pub(super) outage: Mutex<Outage>,
    pub(super) replacements: Mutex<Replacements>,
    /// How many of its connections are pinned, under `host_max`.
    pub(super) pinned: AtomicUsize,
    /// The leases whose callers wait for one more connection, on any thread, each after the time when that has begun.
    pub blocked: Mutex<BTreeSet<(u64, Waiter)>>,
}

impl Tenant {
    pub fn new(config: Arc<Config>, shared_dir: &Path) -> Arc<Self> {
        let meter = Meter::new(&config.name, shared_dir);
        meter.set(Stat::Max, config.max);
        Arc::new(Self {
            config,
            meter,
            outage: Mutex::default(),
            replacements: Mutex::default(),
            pinned: 0.into(),
            blocked: Mutex::default(),
        })
    }
}

/// By identity.
impl PartialEq for Tenant {
    fn eq(&self, other: &Self) -> bool {
        std::ptr::eq(self, other)
    }
}
