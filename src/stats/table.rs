//! A shared file of rows. A lock gives each to one live process at a time.

use std::collections::BTreeSet;
use std::io;
use std::ops::Range;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::time::Duration;

use parking_lot::Mutex;

use crate::sys::clock::{clock, is_within};
use crate::sys::shared::{Directory, Locks};
use crate::sys::words::Words;

pub const ROW_WORDS: usize = 128;
/// The room that a row has for a pool's name.
pub const NAME_BYTES: usize = 200;
/// Row 0 is the header.
const ROWS_USED: usize = 0;
const STAMP: usize = 1;
const LAST_REUSED: usize = 2;
const CHECK_PERIOD: Duration = Duration::from_secs(1);

pub struct Table {
    directory: Directory,
    stamp: u64,
    checked_at: AtomicU64,
    is_outdated: AtomicBool,
    words: Words,
    locks: Locks,
    /// The locks do not tell this process's own rows apart.
    held: Mutex<BTreeSet<usize>>,
}

impl Table {
    pub fn open(directory: Directory, name: &str, rows: usize) -> io::Result<Self> {
        let words = directory.words(name, rows * ROW_WORDS)?;
        let locks = directory.locks(name)?;
        locks.allocate(0..ROW_WORDS)?;
        let stamp = words.stamp(STAMP)?;
        Ok(Self {
            directory,
            stamp,
            checked_at: clock().into(),
            is_outdated: false.into(),
            words,
            locks,
            held: Mutex::default(),
        })
    }

    /// Whether the file has been removed or emptied. Makes a system call once a second at most.
    pub fn is_outdated(&self) -> bool {
        if !is_within(self.checked_at.load(Ordering::Relaxed), CHECK_PERIOD) {
            self.check();
        }
        self.is_outdated.load(Ordering::Relaxed)
    }

    pub fn check(&self) {
        self.checked_at.store(clock(), Ordering::Relaxed);
        if !self.words.has_stamp(STAMP, self.stamp) || !self.directory.is_intact() {
            self.is_outdated.store(true, Ordering::Relaxed);
        }
    }

    /// How often `next_to_reuse` has been called.
    pub fn reuses(&self) -> u64 {
        self.words[LAST_REUSED].load(Ordering::Relaxed)
    }

    /// Each of the rows in turn, over all processes.
    pub fn next_to_reuse(&self) -> usize {
        self.words[LAST_REUSED].fetch_add(1, Ordering::Relaxed) as usize % self.last_used().max(1) + 1
    }

    /// Rows up to this one may be read.
    pub fn last_used(&self) -> usize {
        (self.words[ROWS_USED].load(Ordering::Acquire) as usize).min(self.words.len() / ROW_WORDS - 1)
    }

    pub fn row(&self, index: usize) -> &[AtomicU64] {
        &self.words[index * ROW_WORDS..][..ROW_WORDS]
    }

    pub fn rows(&self, rows: Range<usize>) -> &[AtomicU64] {
        &self.words[rows.start * ROW_WORDS..rows.end * ROW_WORDS]
    }

    /// For rows that all processes write to, and so none takes.
    pub fn allocate(&self, rows: Range<usize>) -> io::Result<()> {
        self.locks.allocate(rows.start * ROW_WORDS..rows.end * ROW_WORDS)
    }

    pub fn is_own(&self, index: usize) -> bool {
        self.held.lock().contains(&index)
    }

    pub fn is_held(&self, index: usize) -> bool {
        self.is_own(index) || self.locks.is_held_elsewhere(index)
    }

    /// Takes the first of these rows that is free and fits.
    pub fn take_row(&self, candidates: impl Iterator<Item = usize>, fits: impl Fn(usize) -> bool) -> Option<usize> {
        let mut held = self.held.lock();
        for index in candidates.filter(|index| !held.contains(index)) {
            if !fits(index) || !self.locks.try_lock(index) {
                continue;
            }
            // Somebody may have changed the row and died since the first check.
            if !fits(index) {
                self.locks.unlock(index);
                continue;
            }
            if self.locks.allocate(index.min(self.last_used()) * ROW_WORDS..(index + 1) * ROW_WORDS).is_err() {
                self.locks.unlock(index);
                return None;
            }
            self.words[ROWS_USED].fetch_max(index as u64, Ordering::AcqRel);
            held.insert(index);
            return Some(index);
        }
        None
    }

    pub fn release(&self, index: usize) {
        let mut held = self.held.lock();
        self.locks.unlock(index);
        held.remove(&index);
    }
}

pub fn store_bytes(words: &[AtomicU64], bytes: &[u8]) {
    let (whole, rest) = bytes.as_chunks();
    let last = rest.iter().rev().map(|byte| u64::from(*byte)).reduce(|word, byte| word << 8 | byte);
    let values = whole.iter().copied().map(u64::from_le_bytes).chain(last);
    words.iter().zip(values).for_each(|(word, value)| word.store(value, Ordering::Relaxed));
}

pub fn load_bytes(words: &[AtomicU64], length: usize) -> Vec<u8> {
    words.iter().flat_map(|word| word.load(Ordering::Relaxed).to_le_bytes()).take(length).collect()
}
