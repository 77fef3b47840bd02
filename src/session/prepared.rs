//! The prepared statements that a connection has on its server: the present session's, and under `reset => 'auto'`
//! those that are kept for later ones.

use std::collections::HashMap;
use std::sync::Arc;

use borsh::{BorshDeserialize, BorshSerialize};
use foldhash::fast::RandomState;
use hashlink::LinkedHashMap;

use super::parameters::{self, Expected, Types};
use super::settings::Scope;
use super::statements::Key;
use crate::protocol::{self, LAST_PREPARED, Value};

type Name = (Scope, Arc<[u8]>);

#[derive(Clone, BorshSerialize, BorshDeserialize)]
pub struct Prepared {
    pub id: u32,
    pub parameter_count: usize,
    /// What it may be kept under. `None` if it is to be closed with its holder.
    pub name: Option<Name>,
    /// The types that MySQL has given the parameters at the prepare, and what has become of them. MariaDB has none.
    parameters: Vec<Expected>,
    types: Types,
    /// Those that its holder's last execution has sent.
    sent_types: Vec<u8>,
}

impl Prepared {
    pub fn new(reply: &protocol::Statement, name: Option<Name>, has_lasting_types: bool) -> Self {
        let mut parameters = Vec::new();
        if has_lasting_types && name.is_some() {
            parameters.extend(reply.parameters.iter().copied().map(Expected::of));
        }
        let parameter_count = reply.parameters.len();
        Self { id: reply.id, parameter_count, name, parameters, types: Types::default(), sent_types: Vec::new() }
    }

    /// Whether it answers as a newly prepared one would: for these values, or with none given, for any.
    pub fn suits(&self, values: Option<&[Value]>) -> bool {
        match values {
            _ if self.parameters.is_empty() => true,
            Some(values) => self.types.suit(parameters::kinds(values, &self.parameters).as_deref()),
            None => false,
        }
    }

    pub fn has_types_of(&self, values: &[Value]) -> bool {
        self.sent_types.iter().copied().eq(type_codes(values))
    }

    pub fn note_execution(&mut self, values: &[Value]) {
        self.sent_types.clear();
        self.sent_types.extend(type_codes(values));
        if !self.parameters.is_empty() {
            self.types.note(parameters::kinds(values, &self.parameters));
        }
    }
}

fn type_codes(values: &[Value]) -> impl Iterator<Item = u8> {
    values.iter().map(|value| value.kind() as u8)
}

#[derive(Default)]
pub struct ServerStatements {
    held: HashMap<Key, Prepared, RandomState>,
    /// Least recently used first.
    kept: LinkedHashMap<Name, Prepared, RandomState>,
    /// How many may be kept.
    pub room: usize,
    /// Their closes go out with the next command.
    pub to_close: Vec<u32>,
    /// The highest id that the server has given.
    last_id: u32,
}

impl ServerStatements {
    pub fn get(&mut self, key: Key) -> Option<&mut Prepared> {
        self.held.get_mut(&key)
    }

    pub fn has(&self, key: Key) -> bool {
        self.held.contains_key(&key)
    }

    pub fn add(&mut self, key: Key, prepared: Prepared) {
        self.held.insert(key, prepared);
    }

    pub fn has_kept(&self) -> bool {
        !self.kept.is_empty()
    }

    /// Whether the server has none, once the closes have gone out.
    pub fn is_empty(&self) -> bool {
        self.held.is_empty() && self.kept.is_empty()
    }

    /// Whether the server still has the one that it has prepared last.
    pub fn has_last(&self) -> bool {
        self.held.values().chain(self.kept.values()).any(|prepared| prepared.id == self.last_id)
    }

    pub fn note_id(&mut self, id: u32) {
        self.last_id = self.last_id.max(id);
    }

    /// Servers count up, also across a reset. But a failed prepare, or one in a routine, uses an id that is not seen.
    pub fn id_after_last(&self) -> Option<u32> {
        self.last_id.checked_add(1).filter(|id| *id != LAST_PREPARED)
    }

    pub fn kept_parameter_count(&self, scope: Scope, sql: &[u8]) -> Option<usize> {
        if self.kept.is_empty() {
            return None;
        }
        Some(self.kept.get(&(scope, sql.into()))?.parameter_count)
    }

    /// Gives a kept statement to the holder of `key`, if there is one that suits.
    pub fn take_kept(&mut self, key: Key, scope: Scope, sql: &Arc<[u8]>, values: Option<&[Value]>) -> bool {
        if self.kept.is_empty() {
            return false;
        }
        let name = (scope, sql.clone());
        if !self.kept.get(&name).is_some_and(|kept| kept.suits(values)) {
            return false;
        }
        self.held.extend(self.kept.remove(&name).map(|kept| (key, kept)));
        true
    }

    /// Keeps or closes a statement that has lost its holder.
    pub fn release(&mut self, key: Key) {
        let Some(mut prepared) = self.held.remove(&key) else { return };
        prepared.sent_types = Vec::new();
        match prepared.name.clone() {
            Some(name) if prepared.types != Types::Unknown => {
                let replaced = self.kept.insert(name, prepared);
                self.to_close.extend(replaced.map(|replaced| replaced.id));
                self.keep_at_most(self.room);
            }
            _ => self.to_close.push(prepared.id),
        }
    }

    pub fn release_all(&mut self) {
        let mut keys: Vec<_> = self.held.keys().copied().collect();
        keys.sort_unstable();
        for key in keys {
            self.release(key);
        }
        self.held.shrink_to(16);
    }

    pub fn keep_at_most(&mut self, count: usize) {
        while self.kept.len() > count {
            self.to_close.extend(self.kept.pop_front().map(|(_, kept)| kept.id));
        }
    }

    /// A reset drops them all.
    pub(super) fn clear(&mut self) {
        *self = Self { room: self.room, last_id: self.last_id, ..Self::default() };
    }

    /// For another process. The least recently used are left to be closed until the rest fit in `bytes`.
    pub fn pack(&self, mut bytes: usize) -> Packed {
        let mut packed =
            Packed { kept: Vec::new(), to_close: self.to_close.clone(), last_id: self.last_id, room: self.room };
        bytes = bytes.saturating_sub(size_of::<u32>() * (5 + self.to_close.len() + self.kept.len()));
        for kept in self.kept.values().rev() {
            let length = borsh::object_length(kept).unwrap_or(usize::MAX);
            if length <= bytes {
                bytes -= length;
                packed.kept.push(kept.clone());
            } else {
                packed.to_close.push(kept.id);
            }
        }
        packed
    }

    pub fn unpack(packed: Packed, most_kept: usize) -> Option<Self> {
        let room = packed.room.min(most_kept);
        let mut all = Self { room, to_close: packed.to_close, last_id: packed.last_id, ..Self::default() };
        for kept in packed.kept.into_iter().rev() {
            all.kept.insert(kept.name.clone()?, kept);
        }
        all.keep_at_most(room);
        Some(all)
    }
}

#[derive(BorshSerialize, BorshDeserialize)]
pub struct Packed {
    /// Most recently used first.
    kept: Vec<Prepared>,
    to_close: Vec<u32>,
    last_id: u32,
    room: usize,
}
