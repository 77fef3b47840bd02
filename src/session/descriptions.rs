//! What a server has said of the statements that it has prepared, so that a later `prepare()` need not ask.

use std::hash::BuildHasher;
use std::sync::Arc;

use hashlink::LinkedHashMap;
use hashlink::linked_hash_map::RawEntryMut;

use super::intent::Intent;
use super::settings::Scope;
use crate::protocol;
use crate::sql::Setting;

#[derive(Clone)]
pub struct Description {
    pub sql: Arc<[u8]>,
    pub intent: Intent,
    pub parameter_count: usize,
    pub warnings: u16,
    /// What it is, with its placeholders, if it can be a setting.
    pub setting: Option<Arc<Setting>>,
}

impl Description {
    pub fn new(sql: Arc<[u8]>, intent: Intent, setting: Option<Arc<Setting>>, reply: &protocol::Statement) -> Self {
        Self { sql, intent, parameter_count: reply.parameters.len(), warnings: reply.warnings, setting }
    }
}

#[derive(Default)]
pub struct Descriptions {
    /// Least recently used first.
    known: LinkedHashMap<(Scope, Arc<[u8]>), Description, foldhash::fast::RandomState>,
}

impl Descriptions {
    pub fn find(&mut self, scope: Scope, sql: &[u8]) -> Option<Description> {
        let hash = self.known.hasher().hash_one((scope, sql));
        let entry = self.known.raw_entry_mut().from_hash(hash, |key| key.0 == scope && *key.1 == *sql);
        let RawEntryMut::Occupied(mut entry) = entry else { return None };
        entry.to_back();
        Some(entry.get().clone())
    }

    /// Keeps no more than `most`.
    pub fn add(&mut self, scope: Scope, description: Description, most: usize) {
        self.known.insert((scope, description.sql.clone()), description);
        while self.known.len() > most {
            self.known.pop_front();
        }
    }

    pub fn forget(&mut self, scope: Scope, sql: &Arc<[u8]>) {
        self.known.remove(&(scope, sql.clone()));
    }
}
