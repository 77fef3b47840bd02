//! A pool's numbers, kept in a row of a file that all processes of the user share.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use parking_lot::Mutex;

use super::meter_file::{FIRST_NUMBER, MeterFile};
use super::table::ROW_WORDS;

// A row. Change the file's version when a word changes its meaning.
const STATS: usize = FIRST_NUMBER;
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
    ReplicaReads,
    ReplicaFallbacks,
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
    OtherServer,
    NotReady,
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

/// So that `Meter::follow_file` and `read_all` do not go by a check that is a while old.
pub fn check_file() {
    MeterFile::check();
}

/// The sums over all rows of each name.
pub fn read_all(shared_dir: &Path) -> Result<BTreeMap<String, Reading>, String> {
    let file = MeterFile::get(shared_dir)?;
    let mut sums = BTreeMap::<_, Reading>::new();
    for (name, rows) in file.rows_by_name() {
        let sum = sums.entry(name).or_default();
        rows.into_iter().for_each(|(row, is_held)| sum.add(row, is_held));
    }
    Ok(sums)
}

struct Row(Arc<MeterFile>, usize);

impl Drop for Row {
    fn drop(&mut self) {
        self.0.table.release(self.1);
    }
}

struct Numbers {
    /// `None` if the file cannot be had.
    row: Option<Row>,
    /// Since this pool was made. They do not depend on the file.
    stats: [u64; CLOSES - STATS],
    micros_waited: u64,
}

impl Numbers {
    fn word(&self, word: usize) -> Option<&AtomicU64> {
        self.row.as_ref().map(|Row(file, index)| &file.table.row(*index)[word])
    }

    fn add(&self, word: usize, amount: u64) {
        if let Some(word) = self.word(word).filter(|_| amount > 0) {
            word.fetch_add(amount, Ordering::Relaxed);
        }
    }

    fn show_gauge(&self, word: usize) {
        if let Some(shared) = self.word(word) {
            shared.store(self.stats[word - STATS], Ordering::Relaxed);
        }
    }

    fn take_row(&mut self, name: &str, shared_dir: &Path) {
        self.row = None;
        let file = MeterFile::get(shared_dir).ok();
        self.row = file.and_then(|file| Some(Row(file.clone(), file.take_row(name.as_bytes())?)));
        GAUGES.for_each(|word| self.show_gauge(word));
    }
}

pub struct Meter {
    name: String,
    numbers: Mutex<Numbers>,
}

impl Meter {
    pub fn new(name: &str, shared_dir: &Path) -> Self {
        let mut numbers = Numbers { row: None, stats: [0; _], micros_waited: 0 };
        numbers.take_row(name, shared_dir);
        Self { name: name.into(), numbers: numbers.into() }
    }

    /// Goes on in the file that others see, if its own has been found removed or emptied.
    pub fn follow_file(&self) {
        let mut numbers = self.numbers.lock();
        if let Some(Row(file, _)) = numbers.row.as_ref().filter(|row| row.0.table.is_outdated()) {
            let shared_dir = file.shared_dir.clone();
            numbers.take_row(&self.name, &shared_dir);
        }
    }

    pub fn set(&self, gauge: Stat, value: usize) {
        let mut numbers = self.numbers.lock();
        numbers.stats[gauge as usize] = value as u64;
        numbers.show_gauge(STATS + gauge as usize);
    }

    pub fn add(&self, counter: Stat, amount: u64) {
        let mut numbers = self.numbers.lock();
        numbers.stats[counter as usize] += amount;
        numbers.add(STATS + counter as usize, amount);
    }

    pub fn closed(&self, reason: Reason) {
        self.numbers.lock().add(CLOSES + reason as usize, 1);
        self.add(Stat::Broken, matches!(reason, Reason::Broken | Reason::ReadTimeout).into());
    }

    pub fn add_cause(&self, caused: Caused, cause: usize, amount: u64) {
        self.numbers.lock().add(caused.word(cause), amount);
    }

    pub fn time(&self, timing: Timing, took: Duration) {
        let start = TIMINGS + timing as usize * TIMING_WORDS;
        let micros = took.as_micros() as u64;
        let mut numbers = self.numbers.lock();
        numbers.add(start + BUCKETS.partition_point(|bound| *bound < micros), 1);
        numbers.add(start + BUCKETS.len() + 1, micros);
        if matches!(timing, Timing::Wait) {
            numbers.micros_waited += micros;
        }
    }

    /// A counter, since this pool was made.
    pub fn count(&self, counter: Stat) -> u64 {
        self.numbers.lock().stats[counter as usize]
    }

    pub fn seconds_waited(&self) -> f64 {
        self.numbers.lock().micros_waited as f64 / 1e6
    }
}
