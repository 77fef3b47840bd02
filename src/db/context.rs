//! What a list of settings amounts to. A `USE` and a `SET` do not bear on each other, so only the SETs have an order.

use std::hash::{BuildHasher, Hash, Hasher};
use std::sync::Arc;

use foldhash::fast::FixedState;

use crate::config::Config;
use crate::sql::{self, Escaping, Setting};

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Context {
    /// `None` is whichever a new connection has, if no `USE` is sure to lead back to that.
    pub database: Option<Arc<str>>,
    pub sets: Sets,
}

impl Context {
    /// That of a new connection.
    pub fn base(config: &Config) -> Self {
        // Any other `init` may have chosen a database, or depend on it.
        let is_plain = config.session.init.iter().all(|sql| sql::setting(sql) == Some(Setting::Set));
        let database = config.server.database.as_deref().filter(|name| is_plain && name.is_ascii());
        Self { database: database.map(Arc::from), sets: Sets::default() }
    }

    /// Whether further settings lead from here to `goal`. Otherwise only a reset does.
    pub fn leads_to(&self, goal: &Self) -> bool {
        (goal.database.is_some() || self.database.is_none()) && goal.sets.starts_with(&self.sets)
    }
}

/// A list that shares its beginning with the lists that it was made from.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Sets(Option<Arc<Last>>);

#[derive(Debug, PartialEq, Eq)]
struct Last {
    hash: u64,
    sql: Box<[u8]>,
    /// How literals are read after it.
    escaping: Escaping,
    earlier: Sets,
}

impl Sets {
    pub fn then(&self, sql: &[u8], escaping: Escaping) -> Self {
        let hash = FixedState::default().hash_one((self, sql));
        Self(Some(Last { hash, sql: sql.into(), escaping, earlier: self.clone() }.into()))
    }

    pub fn escaping(&self) -> Option<Escaping> {
        self.0.as_ref().map(|last| last.escaping)
    }

    /// The last statement, and the list before it.
    pub fn split_last(&self) -> Option<(&[u8], &Self)> {
        self.0.as_ref().map(|last| (&*last.sql, &last.earlier))
    }

    /// This list and its beginnings, down to the empty one.
    pub fn beginnings(&self) -> impl Iterator<Item = &Self> {
        std::iter::successors(Some(self), |sets| Some(sets.split_last()?.1))
    }

    pub fn starts_with(&self, beginning: &Self) -> bool {
        self.beginnings().any(|sets| sets == beginning)
    }

    /// The statements that follow `beginning`, in order.
    pub fn after(&self, beginning: &Self) -> Vec<&[u8]> {
        let lists = self.beginnings().take_while(|sets| *sets != beginning);
        let mut statements: Vec<_> = lists.filter_map(|sets| Some(sets.split_last()?.0)).collect();
        statements.reverse();
        statements
    }
}

impl Hash for Sets {
    fn hash<H: Hasher>(&self, state: &mut H) {
        state.write_u64(self.0.as_ref().map_or(0, |last| last.hash));
    }
}
