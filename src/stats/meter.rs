//! A pool's numbers, kept in a row of a file that all processes of the user share.
//!
//! A row belongs to one pool name for good, and to one live pool at a time, by a lock. The next
//! pool of that name carries on where a dead one stopped, so sums over the rows never fall.

use std::collections::BTreeMap;
use std::hash::BuildHasher;
use std::path::Path;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use foldhash::fast::FixedState;
use once_cell::sync::OnceCell;
use parking_lot::Mutex;

use super::table::{NAME_BYTES, ROW_WORDS, Table, load_bytes, store_bytes};
use crate::sys::fork::PerProcess;
use crate::sys::shared::open_shared;

/// Change the version when a word of a row changes its meaning.
const FILE: &str = "metrics-v1";
const MAX_ROWS: usize = 65_536;

// A row. The name counts only once its length is set, which is written last.
const NAME_LENGTH: usize = 0;
const NAME: usize = 1;
const STATS: usize = NAME + NAME_BYTES.div_ceil(8);
const CLOSES: usize = STATS + 20;
/// For the causes of pins that do not fit at the row's end.
const MORE_CAUSES: usize = CLOSES + 15;
const TIMINGS: usize = CLOSES + 16;
const TIMING_WORDS: usize = BUCKETS.len() + 2;
const CAUSES: usize = TIMINGS + 3 * TIMING_WORDS;
const _: () = assert!(CAUSES + RESET_CAUSES + PIN_CAUSES <= ROW_WORDS + TIMINGS - MORE_CAUSES);

pub const RESET_CAUSES: usize = 9;
pub const PIN_CAUSES: usize = 10;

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
    SlowStatements,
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

/// What is counted by its cause. Whoever knows the causes numbers them.
#[derive(Clone, Copy)]
pub enum Caused {
    Reset,
    Pin,
}

impl Caused {
    fn word(self, cause: usize) -> usize {
        match self {
            Self::Reset => CAUSES + cause,
            Self::Pin => {
                let word = CAUSES + RESET_CAUSES + cause;
                if word < ROW_WORDS { word } else { MORE_CAUSES + word - ROW_WORDS }
            }
        }
    }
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

    pub fn caused(&self, caused: Caused, cause: usize) -> u64 {
        self.0[caused.word(cause)]
    }

    /// The count in each bucket, and the sum in seconds.
    pub fn timing(&self, timing: Timing) -> (&[u64], f64) {
        let words = &self.0[TIMINGS + timing as usize * TIMING_WORDS..][..TIMING_WORDS];
        (&words[..=BUCKETS.len()], words[BUCKETS.len() + 1] as f64 / 1e6)
    }
}

static METER_FILE: PerProcess<OnceCell<MeterFile>> = PerProcess::new();

pub struct MeterFile {
    table: Table,
    /// A short hash of each row's name, from row 1 on, so that a row of another name costs this process four bytes.
    tags: Mutex<Vec<u32>>,
}

impl MeterFile {
    pub fn get(shared_dir: &Path) -> Result<&'static Self, String> {
        let open = || open_shared(shared_dir, |directory| Table::open(&directory, FILE, MAX_ROWS));
        METER_FILE.get_or_init(OnceCell::new).get_or_try_init(|| Ok(Self { table: open()?, tags: Mutex::default() }))
    }

    /// The sums over all rows of each name.
    pub fn read(&self) -> BTreeMap<String, Reading> {
        let mut sums = BTreeMap::<_, Reading>::new();
        for index in 1..=self.table.last_used() {
            if let Some(name) = self.name(index) {
                let sum = sums.entry(String::from_utf8_lossy(&name).into_owned()).or_default();
                sum.add(self.table.row(index), self.table.is_held(index));
            }
        }
        sums
    }

    fn name(&self, index: usize) -> Option<Vec<u8>> {
        let row = self.table.row(index);
        let length = row[NAME_LENGTH].load(Ordering::Acquire) as usize;
        if length > 0 { Some(load_bytes(&row[NAME..STATS], length)) } else { None }
    }

    /// The rows that may be free for this name, so that a new pool need not read them all.
    fn candidates(&self, name: &[u8]) -> impl Iterator<Item = usize> + use<> {
        let tag = |name: &[u8]| FixedState::default().hash_one(name) as u32;
        let mut tags = self.tags.lock();
        let unseen = tags.len() + 1..=self.table.last_used();
        tags.extend(unseen.map(|row| tag(&self.name(row).unwrap_or_default())));
        // A row that had no name yet may have got any.
        let wanted = [name, b""].map(tag);
        let known: Vec<_> = (1..).zip(&*tags).filter(|(_, tag)| wanted.contains(tag)).map(|(row, _)| row).collect();
        known.into_iter().chain(tags.len() + 1..MAX_ROWS)
    }

    fn take_row(&self, name: &[u8]) -> Option<usize> {
        let fits = |index| index > self.table.last_used() || self.name(index).is_none_or(|known| known == name);
        let index = self.table.take_row(self.candidates(name), fits)?;
        let row = self.table.row(index);
        row[GAUGES].iter().for_each(|gauge| gauge.store(0, Ordering::Relaxed));
        store_bytes(&row[NAME..STATS], name);
        row[NAME_LENGTH].store(name.len() as u64, Ordering::Release);
        Some(index)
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
            MeterFile::get(shared_dir).ok().and_then(|file| Some(Row::Shared(file, file.take_row(name.as_bytes())?)));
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

    pub fn add_cause(&self, caused: Caused, cause: usize, amount: u64) {
        self.add_to(caused.word(cause), amount);
    }

    pub fn time(&self, timing: Timing, took: Duration) {
        let start = TIMINGS + timing as usize * TIMING_WORDS;
        let micros = took.as_micros() as u64;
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
            Row::Shared(file, index) => file.table.row(*index),
            Row::Own(words) => &words[..],
        }
    }
}

impl Drop for Meter {
    fn drop(&mut self) {
        if let Row::Shared(file, index) = self.row {
            file.table.release(index);
        }
    }
}
