//! What a pool does not share with those that differ from it in their database, `$max` or `name` alone.

use std::path::Path;
use std::sync::Arc;

use crate::config::Config;
use crate::host::meter::{Meter, Stat};

pub struct Tenant {
    pub config: Arc<Config>,
    pub meter: Meter,
}

impl Tenant {
    pub fn new(config: Arc<Config>, shared_dir: &Path) -> Arc<Self> {
        let meter = Meter::new(&config.name, shared_dir);
        meter.set(Stat::Max, config.max);
        Arc::new(Self { config, meter })
    }
}

/// By identity.
impl PartialEq for Tenant {
    fn eq(&self, other: &Self) -> bool {
        std::ptr::eq(self, other)
    }
}
