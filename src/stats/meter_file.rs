//! The file in which each pool of the user's processes has a row of numbers.
//!
//! A row belongs to one pool name, and to one live pool at a time, by a lock. The next pool of that name carries on
//! where a dead one stopped, so sums over the rows never fall. Once there are many names, a new one takes the place of
//! one that no live pool has.

use std::collections::{BTreeMap, BTreeSet};
use std::hash::BuildHasher;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use foldhash::fast::FixedState;
use parking_lot::Mutex;

use super::current::Current;
use super::table::{NAME_BYTES, Table, load_bytes, store_bytes};
use crate::sys::shared::open_shared;

/// Change the version when a word of a row changes its meaning.
const FILE: &str = "metrics-v1";
const MAX_ROWS: usize = 65_536;
/// Beyond this many, names that are no longer in use make way.
const MOST_NAMES: usize = 1024;
/// How many names a new one looks at for that.
const MOST_TRIES: usize = 64;

// A row. The name counts only once its length is set, which is written last.
const NAME_LENGTH: usize = 0;
const NAME: usize = 1;
pub const FIRST_NUMBER: usize = NAME + NAME_BYTES.div_ceil(8);

static METER_FILE: Current<MeterFile> = Current::new();

pub struct MeterFile {
    pub table: Table,
    pub shared_dir: PathBuf,
    /// A short hash of each row's name, from row 1 on, and `Table::reuses` when they were read.
    tags: Mutex<(Vec<u32>, u64)>,
}

impl AsRef<Table> for MeterFile {
    fn as_ref(&self) -> &Table {
        &self.table
    }
}

impl MeterFile {
    pub fn get(shared_dir: &Path) -> Result<Arc<Self>, String> {
        METER_FILE.get(shared_dir, Self::open)
    }

    pub fn check() {
        METER_FILE.check();
    }

    fn open(shared_dir: &Path) -> Result<Self, String> {
        let table = open_shared(shared_dir, |directory| Table::open(directory, FILE, MAX_ROWS))?;
        Ok(Self { table, shared_dir: shared_dir.into(), tags: Mutex::default() })
    }

    /// Each name's rows, and whether a live pool has them. An older release may have left more names than are given.
    pub fn rows_by_name(&self) -> BTreeMap<String, Vec<(&[AtomicU64], bool)>> {
        let mut by_name = BTreeMap::<_, Vec<_>>::new();
        for index in 1..=self.table.last_used() {
            if let Some(name) = self.name(index) {
                let rows = by_name.entry(String::from_utf8_lossy(&name).into_owned()).or_default();
                rows.push((self.table.row(index), self.table.is_held(index)));
            }
        }
        let mut unused = 0;
        by_name.retain(|_, rows| {
            let is_live = rows.iter().any(|(_, is_held)| *is_held);
            unused += usize::from(!is_live);
            is_live || unused <= MOST_NAMES
        });
        by_name
    }

    pub fn take_row(&self, name: &[u8]) -> Option<usize> {
        let mut tags = self.tags.lock();
        self.read_tags(&mut tags);
        if !tags.0.contains(&tag(name)) && tags.0.len() >= MOST_NAMES && BTreeSet::from_iter(&tags.0).len() > MOST_NAMES
        {
            (0..MOST_TRIES).any(|_| self.free_name_of(self.table.next_to_reuse(), &tags.0));
            self.read_tags(&mut tags);
        }
        // A row that had no name yet may have got any.
        let known = rows_with(&tags.0, tag(name)).chain(rows_with(&tags.0, tag(b"")));
        let fits = |index| index > self.table.last_used() || self.name(index).is_none_or(|known| known == name);
        let index = self.table.take_row(known.chain(tags.0.len() + 1..MAX_ROWS), fits)?;
        let row = self.table.row(index);
        store_bytes(&row[NAME..FIRST_NUMBER], name);
        row[NAME_LENGTH].store(name.len() as u64, Ordering::Release);
        Some(index)
    }

    fn read_tags(&self, (tags, reuses): &mut (Vec<u32>, u64)) {
        let read = |row| tag(&self.name(row).unwrap_or_default());
        if std::mem::replace(reuses, self.table.reuses()) != *reuses {
            tags.clear();
        }
        let none = tag(b"");
        for (row, known) in (1..).zip(tags.iter_mut()).filter(|(_, known)| **known == none) {
            *known = read(row);
        }
        tags.extend((tags.len() + 1..=self.table.last_used()).map(read));
    }

    /// Empties all rows that have this row's name, or none: a sum that falls only in part would read as a burst.
    fn free_name_of(&self, row: usize, tags: &[u32]) -> bool {
        let Some(name) = self.name(row) else { return false };
        let rows: Vec<_> = rows_with(tags, tag(&name)).collect();
        let has_name = |index| self.name(index).is_some_and(|known| known == name);
        let taken: Vec<_> = rows.iter().map_while(|row| self.table.take_row([*row].into_iter(), has_name)).collect();
        let is_free = taken.len() == rows.len();
        for row in taken {
            if is_free {
                self.table.row(row).iter().for_each(|word| word.store(0, Ordering::Release));
            }
            self.table.release(row);
        }
        is_free
    }

    fn name(&self, index: usize) -> Option<Vec<u8>> {
        let row = self.table.row(index);
        let length = row[NAME_LENGTH].load(Ordering::Acquire) as usize;
        if length > 0 { Some(load_bytes(&row[NAME..FIRST_NUMBER], length)) } else { None }
    }
}

fn tag(name: &[u8]) -> u32 {
    FixedState::default().hash_one(name) as u32
}

fn rows_with(tags: &[u32], wanted: u32) -> impl Iterator<Item = usize> {
    (1..).zip(tags).filter(move |(_, tag)| **tag == wanted).map(|(row, _)| row)
}
