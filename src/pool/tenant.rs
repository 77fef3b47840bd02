//! What a pool does not share with those that differ from it in their database, `$max` or `name` alone.

use std::path::Path;
use std::sync::Arc;

use parking_lot::Mutex;

use super::outage::Outage;
use crate::config::Config;
use crate::db::{Escaping, Facts, Resets};
use crate::host::meter::{Caused, Meter, Stat};

pub struct Tenant {
    pub config: Arc<Config>,
    pub meter: Meter,
    /// Its group has that of all tenants.
    pub outage: Mutex<Outage>,
    /// Under `multiplex`, what its last connection showed, unless a login has failed since.
    pub last_seen: Mutex<Option<(Arc<Facts>, Escaping)>>,
}

impl Tenant {
    pub fn new(config: Arc<Config>, shared_dir: &Path) -> Arc<Self> {
        let meter = Meter::new(&config.name, shared_dir);
        meter.set(Stat::Max, config.max);
        Arc::new(Self { config, meter, outage: Mutex::default(), last_seen: Mutex::default() })
    }

    pub fn count_resets(&self, resets: Resets) {
        for (cause, count) in resets.into_iter().enumerate().filter(|(_, count)| *count > 0) {
            self.meter.add(Stat::Resets, count.into());
            self.meter.add_cause(Caused::Reset, cause, count.into());
        }
    }

    pub fn note_failed_login(&self) {
        self.meter.add(Stat::ConnectErrors, 1);
        self.last_seen.lock().take();
    }
}

/// By identity.
impl PartialEq for Tenant {
    fn eq(&self, other: &Self) -> bool {
        std::ptr::eq(self, other)
    }
}
