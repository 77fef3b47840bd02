//! How many connections are in use, on average, in each second.
//!
//! The last seconds lie in a ring, so that time can still be added to them. Whoever reuses a second's word moves its
//! value to a histogram. So the record has one size however long it runs.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

const SECOND: u64 = 1_000_000;
const RING: usize = 4096;
const REACH: u64 = (RING as u64 - 2) * SECOND;
/// A word of the ring has the low bits of its second above this many bits of microseconds.
const MICROS_BITS: u32 = 40;
const MICROS: u64 = (1 << MICROS_BITS) - 1;
const BINS: usize = 512;
const BINS_PER_DOUBLING: f64 = 16.0;

pub const WORDS: usize = RING + BINS;

#[derive(Clone, Copy)]
pub enum Measure {
    /// In statements, and while it is pinned: what a borrower holds under `multiplex`.
    Needed,
    /// From the borrow to the return.
    Borrowed,
}

/// Connections in use, over the seconds in which any was.
#[derive(Default)]
pub struct Spread {
    pub seconds: u64,
    pub median: f64,
    /// One second in a hundred has more.
    pub busy: f64,
    pub most: f64,
}

pub struct Load<'a>(pub &'a [AtomicU64]);

impl Load<'_> {
    /// Adds time to the second of `at`, if the ring still has that. Times are by `clock()`.
    pub fn add(&self, at: u64, micros: u64, now: u64) {
        if micros == 0 || now - at > REACH {
            return;
        }
        let second = at / SECOND;
        let stamp = second << MICROS_BITS;
        let change = |word: u64| {
            let so_far = if word & !MICROS == stamp { word & MICROS } else { 0 };
            Some(stamp | (so_far + micros).min(MICROS))
        };
        let former = self.0[second as usize % RING].fetch_update(Relaxed, Relaxed, change).unwrap_or_default();
        if former & !MICROS != stamp && former & MICROS > 0 {
            self.0[RING + bin(former & MICROS)].fetch_add(1, Relaxed);
        }
    }

    /// Adds one connection for all this time, as far back as the ring reaches.
    pub fn add_span(&self, from: u64, until: u64) {
        let mut at = from.max(until.saturating_sub(REACH));
        while at < until {
            let end = until.min((at / SECOND + 1) * SECOND);
            self.add(at, end - at, until);
            at = end;
        }
    }

    pub fn read(&self) -> Spread {
        let mut counts: Vec<_> = self.0[RING..].iter().map(|word| word.load(Relaxed)).collect();
        for word in &self.0[..RING] {
            let micros = word.load(Relaxed) & MICROS;
            if micros > 0 {
                counts[bin(micros)] += 1;
            }
        }
        let seconds: u64 = counts.iter().sum();
        let quantile = |share: f64| {
            let mut left = (seconds as f64 * share).ceil() as u64;
            for (bin, count) in counts.iter().enumerate() {
                if left <= *count {
                    return value(bin);
                }
                left -= count;
            }
            0.0
        };
        if seconds == 0 {
            return Spread::default();
        }
        Spread { seconds, median: quantile(0.5), busy: quantile(0.99), most: quantile(1.0) }
    }
}

/// The first bin is for 64 microseconds or fewer.
fn bin(micros: u64) -> usize {
    (((micros as f64 / 64.0).log2() * BINS_PER_DOUBLING).round() as usize).min(BINS - 1)
}

/// In connections. It is within 2.2% of all that the bin counts.
fn value(bin: usize) -> f64 {
    64.0 * (bin as f64 / BINS_PER_DOUBLING).exp2() / SECOND as f64
}

#[cfg(test)]
mod tests {
    use super::*;

    fn words() -> Vec<AtomicU64> {
        (0..WORDS).map(|_| AtomicU64::default()).collect()
    }

    fn is_near(value: f64, expected: f64) -> bool {
        (value / expected - 1.0).abs() < 0.023
    }

    #[test]
    fn a_day_keeps_its_busy_seconds_and_one_stall_does_not_pass_for_them() {
        let words = words();
        let load = Load(&words);
        for second in 0..86_400 {
            let connections = match second {
                1000..1005 => 100,
                2000..3800 => 7,
                _ => 2,
            };
            for _ in 0..connections {
                load.add_span(second * SECOND, (second + 1) * SECOND);
            }
        }
        let spread = load.read();
        assert_eq!(spread.seconds, 86_400);
        assert!(is_near(spread.median, 2.0) && is_near(spread.busy, 7.0) && is_near(spread.most, 100.0));
    }

    #[test]
    fn a_long_hold_counts_in_each_of_its_seconds() {
        let words = words();
        let load = Load(&words);
        assert_eq!(load.read().seconds, 0);
        load.add_span(SECOND / 2, 10 * SECOND);
        load.add(9 * SECOND + 7, SECOND / 4, 10 * SECOND);
        let spread = load.read();
        assert!(spread.seconds == 10 && is_near(spread.median, 1.0) && is_near(spread.most, 1.25));
        load.add_span(0, 1_000_000 * SECOND);
        assert!(load.read().seconds <= RING as u64 + 10);
    }
}
