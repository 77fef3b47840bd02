//! The settings that a borrower sends before its first other statement.

use std::sync::Arc;

use super::settings::{Applied, Home, Settings};
use crate::sql::Action;

/// Further ones cost their round trips.
const MOST_SETS: usize = 32;

/// Tenants that do alike have the same.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Preamble {
    /// It has a `USE`.
    pub has_use: bool,
    /// `None` for the tenant's own.
    pub database: Option<Arc<str>>,
    /// All but the USEs, also those that have no effect.
    pub sets: Arc<[Applied]>,
}

impl Preamble {
    pub fn settings(&self, home: &Home) -> Settings {
        let own = if self.has_use { home.database.clone().filter(|name| name.is_ascii()) } else { None };
        let database = self.database.clone().or(own).or(home.settings().database);
        Settings { database, sets: self.sets.clone() }
    }

    /// False if it has no room for the setting.
    pub(super) fn add(&mut self, applied: Applied, home: &Home) -> bool {
        if let Action::Use(name) = &applied.setting.action {
            self.has_use = true;
            self.database = Some(name.clone()).filter(|name| Some(name) != home.database.as_ref());
            return true;
        }
        let longer = Settings { database: None, sets: self.sets.iter().cloned().chain([applied]).collect() };
        let has_room = longer.sets.len() <= MOST_SETS && longer.is_within_bound();
        if has_room {
            self.sets = longer.sets;
        }
        has_room
    }

    /// The part that an idle connection can run, if that is pinged or closed after so many seconds.
    pub fn without_short_timeout(mut self, idle_seconds: u64) -> Self {
        if let Some(end) = self.sets.iter().position(|set| shortens_life(set, idle_seconds)) {
            self.sets = self.sets[..end].into();
        }
        self
    }
}

/// Whether the server could close an idle connection for it, before the pool has pinged or closed that.
pub fn shortens_life(set: &Applied, idle_seconds: u64) -> bool {
    set.setting.wait_timeout.is_some_and(|seconds| seconds <= idle_seconds)
}
