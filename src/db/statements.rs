//! Server-side prepared statements, kept from one borrower to the next.

use std::cmp::Reverse;
use std::hash::BuildHasher;
use std::sync::Arc;

use hashlink::LinkedHashMap;
use hashlink::linked_hash_map::RawEntryMut;
use mysql_common::constants::ColumnType;
use parking_lot::Mutex;

use super::context::Context;
use super::packer::{Packer, Unpacker};
use super::parameters::{self, Types};
use super::session::Intent;
use crate::protocol::{self, Column, Statement, Value};

/// A larger statement is not kept. The server needs about 500 bytes for each placeholder.
const MOST_SQL_BYTES: usize = 16 << 10;
const MOST_PARAMETERS_AND_COLUMNS: usize = 512;
/// `$statement = $pdo->prepare(…)` in a loop holds one copy while it asks for the next.
const MOST_COPIES: usize = 2;
/// A reset prepares at most this many statements again, with at most this much SQL.
const MOST_RESTORED: usize = 16;
const RESTORED_BYTES: usize = 32 << 10;
/// A statement's score starts at this, gains it with each hit, and halves with each reset that restores it.
const SCORE: u32 = 2;
const HIGHEST_SCORE: u32 = 64;

/// What a statement's meaning depends on, beside its text.
#[derive(Clone, PartialEq, Eq)]
pub struct Scope {
    pub context: Context,
    pub epoch: u32,
}

pub struct Prepared {
    pub(super) sql: Arc<[u8]>,
    pub(super) intent: Intent,
    /// The session's, when it was prepared.
    pub(super) scope: Scope,
    pub(super) parameter_count: usize,
    on_server: Mutex<OnServer>,
}

#[derive(Default)]
struct OnServer {
    /// No statement has the id 0.
    id: u32,
    columns: Arc<[Column]>,
    /// The columns as another process has sent them, until they are needed.
    packed_columns: Vec<u8>,
    /// The parameters' types at the prepare, and what has become of them. Followed on MySQL only.
    parameters: Vec<ColumnType>,
    types: Types,
    /// It was prepared before its holder asked for it, and the holder has not executed it yet.
    is_inherited: bool,
    /// It has been executed under other settings, under which the server may have prepared it again.
    has_strayed: bool,
}

impl Prepared {
    pub(super) fn new(sql: Arc<[u8]>, intent: Intent, scope: Scope, statement: Statement) -> Arc<Self> {
        let parameter_count = statement.parameters.len();
        let prepared = Self { sql, intent, scope, parameter_count, on_server: Mutex::default() };
        prepared.replace(statement);
        prepared.into()
    }

    /// A copy that no server has.
    pub(super) fn unprepared(&self) -> Arc<Self> {
        Arc::new(Self { sql: self.sql.clone(), scope: self.scope.clone(), on_server: Mutex::default(), ..*self })
    }

    pub(super) fn id(&self) -> u32 {
        self.on_server.lock().id
    }

    /// As last received.
    pub(super) fn columns(&self) -> Arc<[Column]> {
        let mut on_server = self.on_server.lock();
        if !on_server.packed_columns.is_empty() {
            let packed = std::mem::take(&mut on_server.packed_columns);
            on_server.columns = protocol::read_columns(&packed).unwrap_or_default().into();
        }
        on_server.columns.clone()
    }

    pub(super) fn set_columns(&self, columns: Arc<[Column]>) {
        self.on_server.lock().columns = columns;
    }

    /// Makes it stand for another statement of the server's, and gives the id of the former one.
    pub(super) fn replace(&self, Statement { id, parameters, columns, .. }: Statement) -> u32 {
        std::mem::replace(&mut *self.on_server.lock(), OnServer { id, parameters, columns, ..OnServer::default() }).id
    }

    pub(super) fn is_inherited(&self) -> bool {
        self.on_server.lock().is_inherited
    }

    /// Whether its past could change the answer. The holder's own executions do so in pdo_mysql too.
    pub(super) fn is_unfit_for(&self, values: &[Value]) -> bool {
        let on_server = self.on_server.lock();
        on_server.is_inherited && !on_server.types.suit(parameters::kinds(values, &on_server.parameters).as_deref())
    }

    pub(super) fn note_types(&self, values: &[Value]) {
        let mut on_server = self.on_server.lock();
        let kinds = parameters::kinds(values, &on_server.parameters);
        on_server.types.note(kinds);
        on_server.is_inherited = false;
    }

    /// `note_types`, for a holder that is followed by another at once. False if it can suit no other.
    pub(super) fn pass_on_after(&self, values: &[Value]) -> bool {
        self.note_types(values);
        let mut on_server = self.on_server.lock();
        on_server.is_inherited = true;
        on_server.types != Types::Unknown
    }

    pub(super) fn parameter_types(&self) -> Vec<ColumnType> {
        self.on_server.lock().parameters.clone()
    }

    pub(super) fn note_context(&self, context: &Context) {
        if self.scope.context != *context {
            self.on_server.lock().has_strayed = true;
        }
    }

    fn is_spent(&self, epoch: u32) -> bool {
        let on_server = self.on_server.lock();
        self.scope.epoch != epoch || on_server.types == Types::Unknown || on_server.has_strayed
    }

    fn is_small(&self) -> bool {
        self.sql.len() <= MOST_SQL_BYTES
            && self.parameter_count + self.on_server.lock().columns.len() <= MOST_PARAMETERS_AND_COLUMNS
    }

    fn pack(&self, packer: &mut Packer) {
        let OnServer { id, columns, packed_columns, parameters, types, has_strayed, .. } = &*self.on_server.lock();
        let mut packed_columns = packed_columns.clone();
        protocol::write_columns(columns, &mut packed_columns);
        let parameters: Vec<_> = parameters.iter().map(|kind| *kind as u8).collect();
        packer.put(&(self.scope.epoch, id, packed_columns, parameters, types, has_strayed));
    }

    fn unpack(from: &mut Unpacker, (context, sql): &Key, intent: Intent) -> Option<Arc<Self>> {
        let (epoch, id, packed_columns, parameters, types, has_strayed): (_, _, _, Vec<u8>, _, _) = from.get()?;
        let parameters: Vec<_> = parameters.into_iter().map(|kind| kind.try_into().ok()).collect::<Option<_>>()?;
        let (scope, parameter_count) = (Scope { context: context.clone(), epoch }, parameters.len());
        let on_server = OnServer { id, packed_columns, parameters, types, has_strayed, ..OnServer::default() };
        Some(Arc::new(Self { sql: sql.clone(), intent, scope, parameter_count, on_server: on_server.into() }))
    }
}

/// A statement to prepare again behind a reset.
#[derive(Clone)]
pub struct Wanted {
    pub sql: Arc<[u8]>,
    intent: Intent,
    score: u32,
}

type Key = (Context, Arc<[u8]>);

struct Kept {
    intent: Intent,
    /// None after a reset, until its settings come back.
    copies: Vec<Arc<Prepared>>,
    score: u32,
    is_restorable: bool,
}

#[derive(Default)]
pub struct StatementCache {
    /// Least recently used first.
    kept: LinkedHashMap<Key, Kept, foldhash::fast::RandomState>,
    /// Not kept, and to be closed once nobody holds them.
    retired: Vec<Arc<Prepared>>,
    /// The ids of those that another process had no room to send.
    unsent: Vec<u32>,
    hits: u64,
    misses: u64,
}

impl StatementCache {
    /// A statement of this scope. Where holders would share types, it has no other holder.
    pub fn find(
        &mut self,
        sql: &[u8],
        context: &Context,
        epoch: u32,
        has_lasting_types: bool,
    ) -> Option<Arc<Prepared>> {
        let hash = self.kept.hasher().hash_one((context, sql));
        let entry = self.kept.raw_entry_mut().from_hash(hash, |key| key.0 == *context && *key.1 == *sql);
        let RawEntryMut::Occupied(mut entry) = entry else { return None };
        entry.to_back();
        let kept = entry.into_mut();
        kept.score = HIGHEST_SCORE.min(kept.score + SCORE);
        self.retired.extend(kept.copies.extract_if(.., |copy| copy.is_spent(epoch)));
        let is_free = |copy: &&Arc<Prepared>| !has_lasting_types || copy.parameter_count == 0 || !is_held(copy);
        let prepared = kept.copies.iter().find(is_free)?;
        prepared.on_server.lock().is_inherited = prepared.parameter_count > 0;
        self.hits += 1;
        Some(prepared.clone())
    }

    /// Takes in a statement that `find` did not have. One that is not restorable lasts until the next reset.
    pub fn add(&mut self, prepared: Arc<Prepared>, is_reusable: bool, is_restorable: bool) {
        if !is_reusable || !prepared.is_small() {
            return self.retired.push(prepared);
        }
        let first = || Kept { intent: prepared.intent, copies: Vec::new(), score: SCORE, is_restorable };
        let kept = self.kept.entry((prepared.scope.context.clone(), prepared.sql.clone())).or_insert_with(first);
        kept.is_restorable |= is_restorable;
        if kept.copies.len() < MOST_COPIES { &mut kept.copies } else { &mut self.retired }.push(prepared);
    }

    pub fn keep_at_most(&mut self, count: usize) {
        while self.kept.len() > count {
            self.retired.extend(self.kept.pop_front().into_iter().flat_map(|(_, kept)| kept.copies));
        }
    }

    /// Forgets the retired statements that nobody holds, or all, and gives their ids.
    pub fn take_retired(&mut self, held_too: bool) -> impl Iterator<Item = u32> {
        let retired = self.retired.extract_if(.., move |prepared| held_too || !is_held(prepared));
        retired.map(|prepared| prepared.id()).chain(self.unsent.drain(..))
    }

    /// The server has dropped them all. Their texts and scores stay.
    pub fn note_reset(&mut self) {
        self.retired.clear();
        self.unsent.clear();
        self.kept.retain(|_, kept| {
            kept.copies.clear();
            kept.is_restorable
        });
    }

    /// Forgets the statements of this context that the server lacks, and gives the most used, the least of them first.
    pub fn take_most_used(&mut self, context: &Context) -> Vec<Wanted> {
        let mut all = Vec::new();
        self.kept.retain_with_order(|(own, sql), kept| {
            let is_lacking = kept.copies.is_empty() && own == context;
            all.extend(is_lacking.then(|| Wanted { sql: sql.clone(), intent: kept.intent, score: kept.score }));
            !is_lacking
        });
        all.reverse();
        all.sort_by_key(|wanted| Reverse(wanted.score));
        let mut room = RESTORED_BYTES;
        all.retain(|wanted| wanted.score > 0 && room.checked_sub(wanted.sql.len()).map(|left| room = left).is_some());
        all.truncate(MOST_RESTORED);
        all.reverse();
        all
    }

    pub fn restore(&mut self, Wanted { sql, intent, score }: Wanted, context: &Context, statement: Statement) {
        let copies = vec![Prepared::new(sql.clone(), intent, Scope { context: context.clone(), epoch: 0 }, statement)];
        self.kept.insert((context.clone(), sql), Kept { intent, copies, score: score / 2, is_restorable: true });
    }

    /// Writes the most recently used first, and only the ids of those that would take the bytes beyond `room`.
    pub fn pack(&self, packer: &mut Packer, room: usize) {
        let mut unsent: Vec<_> = self.retired.iter().map(|it| it.id()).chain(self.unsent.iter().copied()).collect();
        let room = room.saturating_sub(8 + size_of::<u32>() * (unsent.len() + MOST_COPIES * self.kept.len()));
        let mut is_full = false;
        for ((context, sql), kept) in self.kept.iter().rev() {
            let start = packer.bytes.len();
            if !is_full {
                packer.put(&true);
                packer.context(context);
                packer.put(&(sql, kept.intent, kept.score, kept.is_restorable, kept.copies.len()));
                kept.copies.iter().for_each(|copy| copy.pack(packer));
                is_full = packer.bytes.len() > room;
            }
            if is_full {
                packer.bytes.truncate(start);
                unsent.extend(kept.copies.iter().map(|copy| copy.id()));
            }
        }
        packer.put(&(false, unsent));
    }

    pub fn unpack(from: &mut Unpacker) -> Option<Self> {
        let mut all = Vec::new();
        while from.get()? {
            let (key, (intent, score, is_restorable)) = ((from.context()?, from.get()?), from.get()?);
            let copies = from.list(|from| Prepared::unpack(from, &key, intent))?;
            all.push((key, Kept { intent, copies, score, is_restorable }));
        }
        Some(Self { kept: all.into_iter().rev().collect(), unsent: from.get()?, ..Self::default() })
    }

    pub fn count_hit(&mut self) {
        self.hits += 1;
    }

    pub fn count_miss(&mut self) {
        self.misses += 1;
    }

    /// Hits and misses since the last call.
    pub fn take_counts(&mut self) -> (u64, u64) {
        (std::mem::take(&mut self.hits), std::mem::take(&mut self.misses))
    }
}

fn is_held(prepared: &Arc<Prepared>) -> bool {
    Arc::strong_count(prepared) > 1
}
