//! A pool's numbers, kept in a row of a file that all processes of the user share.
//!
//! A row belongs to one pool name for good, and to one live pool at a time, by a lock. The next
//! pool of that name carries on where a dead one stopped, so sums over the rows never fall.

use std::collections::{BTreeMap, BTreeSet};
use std::hash::BuildHasher;
use std::io;
use std::path::Path;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use foldhash::fast::FixedState;
use once_cell::sync::OnceCell;
use parking_lot::Mutex;

use super::directory::open_shared;
use crate::config::MAX_NAME_BYTES;
use crate::sys::fork::PerProcess;
use crate::sys::shared::{Directory, Locks, Words};

/// Change the version when a word of a row changes its meaning.
const FILE: &str = "metrics-v1";
const MAX_ROWS: usize = 65_536;
/// Row 0 is the header.
const ROWS_USED: usize = 0;

// A row. The name counts only once its length is set, which is written last.
const ROW_WORDS: usize = 128;
const NAME_LENGTH: usize = 0;
const NAME: usize = 1;
const STATS: usize = NAME + MAX_NAME_BYTES.div_ceil(8);
const CLOSES: usize = STATS + 20;
const TIMINGS: usize = CLOSES + 16;
const TIMING_WORDS: usize = BUCKETS.len() + 2;
const _: () = assert!(TIMINGS + 3 * TIMING_WORDS <= ROW_WORDS);

/// Upper bounds, in microseconds. After them come a bucket for the rest, and the sum.
pub const BUCKETS: [u64; 14] = [
    100, 500, 1_000, 2_500, 5_000, 10_000, 25_000, 50_000, 100_000, 250_000, 500_000, 1_000_000, 5_000_000, 30_000_000,
];

#[derive(Clone, Copy)]
pub enum Stat {
    // Gauges, which count only while the row is held.
    Max,
    Idle,
    InUse,
    Opening,
    Waiting,
    // Counters.
    Acquired,
    Created,
    ConnectErrors,
    Broken,
    Timeouts,
    Resets,
    Leaks,
    CacheHits,
    CacheMisses,
    HandOvers,
}

const GAUGES: std::ops::Range<usize> = STATS..STATS + Stat::Acquired as usize;

/// Why a connection closed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Reason {
    Broken,
    ReadTimeout,
    Abandoned,
    ReadOnly,
    Unresettable,
    Idle,
    Lifetime,
    #[default]
    Drained,
    HostMax,
    Dedicated,
    Shutdown,
    IdlePools,
}

#[derive(Clone, Copy)]
pub enum Timing {
    Wait,
    Hold,
    Connect,
}

/// A copy of a row, or a sum of rows.
pub struct Reading([u64; ROW_WORDS]);

impl Default for Reading {
    fn default() -> Self {
        Self([0; ROW_WORDS])
    }
}

impl Reading {
    fn add(&mut self, row: &[AtomicU64], is_held: bool) {
        for word in (STATS..ROW_WORDS).filter(|word| is_held || !GAUGES.contains(word)) {
            self.0[word] += row[word].load(Ordering::Relaxed);
        }
    }

    pub fn stat(&self, stat: Stat) -> u64 {
        self.0[STATS + stat as usize]
    }

    pub fn closes(&self, reason: Reason) -> u64 {
        self.0[CLOSES + reason as usize]
    }

    /// The count in each bucket, and the sum in seconds.
    pub fn timing(&self, timing: Timing) -> (&[u64], f64) {
        let words = &self.0[TIMINGS + timing as usize * TIMING_WORDS..][..TIMING_WORDS];
        (&words[..=BUCKETS.len()], words[BUCKETS.len() + 1] as f64 / 1e6)
    }
}

static METER_FILE: PerProcess<OnceCell<MeterFile>> = PerProcess::new();

pub struct MeterFile {
    words: Words,
    locks: Locks,
    /// The locks do not tell this process's own rows apart.
    held: Mutex<BTreeSet<usize>>,
    /// A short hash of each row's name, from row 1 on, so that a row of another name costs this process four bytes.
    tags: Mutex<Vec<u32>>,
}

impl MeterFile {
    pub fn get(shared_dir: &Path) -> Result<&'static Self, String> {
        METER_FILE
            .get_or_init(OnceCell::new)
            .get_or_try_init(|| open_shared(shared_dir, |directory| Self::open(&directory)))
    }

    fn open(directory: &Directory) -> io::Result<Self> {
        let words = directory.words(FILE, MAX_ROWS * ROW_WORDS)?;
        let locks = directory.locks(FILE)?;
        locks.allocate(0..ROW_WORDS)?;
        Ok(Self { words, locks, held: Mutex::default(), tags: Mutex::default() })
    }

    /// The sums over all rows of each name.
    pub fn read(&self) -> BTreeMap<String, Reading> {
        let held = self.held.lock();
        let mut sums = BTreeMap::<_, Reading>::new();
        for index in 1..=self.rows_used() {
            if let Some(name) = self.name(index) {
                let is_held = held.contains(&index) || self.locks.is_held_elsewhere(index);
                sums.entry(String::from_utf8_lossy(&name).into_owned()).or_default().add(self.row(index), is_held);
            }
        }
        sums
    }

    fn rows_used(&self) -> usize {
        (self.words[ROWS_USED].load(Ordering::Acquire) as usize).min(MAX_ROWS - 1)
    }

    fn row(&self, index: usize) -> &[AtomicU64] {
        &self.words[index * ROW_WORDS..][..ROW_WORDS]
    }

    fn name(&self, index: usize) -> Option<Vec<u8>> {
        let row = self.row(index);
        let length = row[NAME_LENGTH].load(Ordering::Acquire) as usize;
        let bytes = row[NAME..STATS].iter().flat_map(|word| word.load(Ordering::Relaxed).to_le_bytes());
        (length > 0).then(|| bytes.take(length).collect())
    }

    /// The rows that may be free for this name, so that a new pool need not look at them all.
    fn candidates(&self, name: &[u8]) -> impl Iterator<Item = usize> + use<> {
        let tag = |name: &[u8]| FixedState::default().hash_one(name) as u32;
        let mut tags = self.tags.lock();
        let unseen = tags.len() + 1..=self.rows_used();
        tags.extend(unseen.map(|row| tag(&self.name(row).unwrap_or_default())));
        // A row that had no name yet may have got any.
        let wanted = [name, b""].map(tag);
        let known: Vec<_> = (1..).zip(&*tags).filter(|(_, tag)| wanted.contains(tag)).map(|(row, _)| row).collect();
        known.into_iter().chain(tags.len() + 1..MAX_ROWS)
    }

    fn claim(&self, name: &[u8]) -> Option<usize> {
        let mut held = self.held.lock();
        let fits = |index| index > self.rows_used() || self.name(index).is_none_or(|known| known == name);
        for index in self.candidates(name).filter(|index| !held.contains(index)) {
            if !fits(index) || !self.locks.try_lock(index) {
                continue;
            }
            // Somebody may have named the row and died since the first look.
            if !fits(index) {
                self.locks.unlock(index);
                continue;
            }
            if self.locks.allocate(index.min(self.rows_used()) * ROW_WORDS..(index + 1) * ROW_WORDS).is_err() {
                self.locks.unlock(index);
                return None;
            }
            self.words[ROWS_USED].fetch_max(index as u64, Ordering::AcqRel);
            let row = self.row(index);
            row[GAUGES].iter().for_each(|gauge| gauge.store(0, Ordering::Relaxed));
            for (word, bytes) in row[NAME..STATS].iter().zip(name.chunks(8)) {
                word.store(bytes.iter().rev().fold(0, |word, byte| word << 8 | u64::from(*byte)), Ordering::Relaxed);
            }
            row[NAME_LENGTH].store(name.len() as u64, Ordering::Release);
            held.insert(index);
            return Some(index);
        }
        None
    }
}

enum Row {
    Shared(&'static MeterFile, usize),
    /// When the file cannot be had, `stats()` still works.
    Own(Box<[AtomicU64; ROW_WORDS]>),
}

pub struct Meter {
    row: Row,
    /// What earlier pools left in the row.
    inherited: Box<Reading>,
}

impl Meter {
    pub fn new(name: &str, shared_dir: &Path) -> Self {
        let shared =
            MeterFile::get(shared_dir).ok().and_then(|file| Some(Row::Shared(file, file.claim(name.as_bytes())?)));
        let row = shared.unwrap_or_else(|| Row::Own(Box::new([const { AtomicU64::new(0) }; ROW_WORDS])));
        let mut meter = Self { row, inherited: Box::default() };
        *meter.inherited = meter.read();
        meter
    }

    pub fn set(&self, gauge: Stat, value: usize) {
        self.words()[STATS + gauge as usize].store(value as u64, Ordering::Relaxed);
    }

    pub fn add(&self, counter: Stat, amount: u64) {
        self.add_to(STATS + counter as usize, amount);
    }

    pub fn closed(&self, reason: Reason) {
        self.add_to(CLOSES + reason as usize, 1);
        self.add(Stat::Broken, matches!(reason, Reason::Broken | Reason::ReadTimeout).into());
    }

    pub fn time(&self, timing: Timing, took: Duration) {
        let (start, micros) = (TIMINGS + timing as usize * TIMING_WORDS, took.as_micros() as u64);
        self.add_to(start + BUCKETS.partition_point(|bound| *bound < micros), 1);
        self.add_to(start + BUCKETS.len() + 1, micros);
    }

    /// A counter, since this pool was made.
    pub fn count(&self, counter: Stat) -> u64 {
        self.words()[STATS + counter as usize].load(Ordering::Relaxed) - self.inherited.stat(counter)
    }

    pub fn seconds_waited(&self) -> f64 {
        self.read().timing(Timing::Wait).1 - self.inherited.timing(Timing::Wait).1
    }

    fn read(&self) -> Reading {
        let mut reading = Reading::default();
        reading.add(self.words(), true);
        reading
    }

    fn add_to(&self, word: usize, amount: u64) {
        if amount > 0 {
            self.words()[word].fetch_add(amount, Ordering::Relaxed);
        }
    }

    fn words(&self) -> &[AtomicU64] {
        match &self.row {
            Row::Shared(file, index) => file.row(*index),
            Row::Own(words) => &words[..],
        }
    }
}

impl Drop for Meter {
    fn drop(&mut self) {
        if let Row::Shared(file, index) = self.row {
            let mut held = file.held.lock();
            file.locks.unlock(index);
            held.remove(&index);
        }
    }
}
