//! What a list of settings amounts to. A `USE` and a `SET` do not bear on each other, so only the SETs have an order.

use std::sync::Arc;

use borsh::{BorshDeserialize, BorshSerialize};
use sha2::{Digest, Sha256};

use crate::sql::{Escaping, Setting};

/// Further SETs count as unknown statements.
const MOST_SETS: usize = 16;
const MOST_BYTES: usize = 4 << 10;

#[derive(Clone, Debug, Default, PartialEq, Eq, BorshSerialize, BorshDeserialize)]
pub struct Settings {
    /// `None` is the one that a new connection has, if no `USE` is sure to lead back to that.
    pub database: Option<Arc<str>>,
    pub sets: Arc<[Arc<[u8]>]>,
}

impl Settings {
    pub fn has_room(&self, sql: &[u8]) -> bool {
        let bytes: usize = self.sets.iter().map(|set| set.len()).sum();
        self.sets.len() < MOST_SETS && bytes + sql.len() <= MOST_BYTES
    }

    pub fn add(&mut self, setting: &Setting, sql: &[u8]) {
        match setting {
            Setting::Use(name) => self.database = Some(name.as_str().into()),
            Setting::Set => self.sets = self.sets.iter().cloned().chain([sql.into()]).collect(),
        }
    }

    /// Whether further settings lead from here to `goal`.
    pub fn leads_to(&self, goal: &Self) -> bool {
        let reaches_database = goal.database.is_some() || self.database.is_none();
        reaches_database && goal.sets.starts_with(&self.sets)
    }
}

/// The database that a tenant logs in to.
#[derive(Clone, Debug, Default, PartialEq, Eq, BorshSerialize, BorshDeserialize)]
pub struct Home {
    pub database: Option<Arc<str>>,
    /// A `USE` alone enters it: its name is ASCII, and nothing that follows a login chooses a database or depends on one.
    pub is_plain: bool,
}

impl Home {
    /// Those of a new connection.
    pub fn settings(&self) -> Settings {
        let database = if self.is_plain { self.database.clone() } else { None };
        Settings { database, sets: Arc::default() }
    }
}

/// A digest of all that a statement's meaning depends on, beside its text.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, BorshSerialize, BorshDeserialize)]
pub struct Scope([u8; 32]);

impl Scope {
    /// `epoch` stands for the unknown statements that have run.
    pub(super) fn of(home: &Home, settings: &Settings, escaping: Escaping, epoch: u64) -> Self {
        let parts = borsh::to_vec(&(home, settings, escaping, epoch)).expect("a Vec takes all");
        Self(Sha256::digest(parts).into())
    }
}
