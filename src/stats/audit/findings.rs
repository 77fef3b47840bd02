//! A hash table of what has been found, by kind, line and statement. As it fills up it keeps less detail, and still
//! counts everything.

use std::hash::BuildHasher;
use std::ops::Range;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::time::Duration;

use foldhash::fast::FixedState;

use crate::stats::table::ROW_WORDS;
use crate::stats::text;

const SLOTS: usize = 512;
/// With this many slots in use no statement is added, and with that many no line. The rest are for kinds.
const MOST_WITH_STATEMENTS: u64 = 320;
const MOST_WITH_SITES: u64 = 448;
/// So that one line whose statements all differ leaves room for others.
const MOST_STATEMENTS_OF_SITE: u64 = 32;

/// The last row has only the number of slots in use.
pub const WORDS: usize = (SLOTS + 1) * ROW_WORDS;

// A slot.
const KEY: usize = 0;
/// One more than the kind. It is written last.
const KIND: usize = 1;
const COUNT: usize = 2;
const MICROS: usize = 3;
const LONGEST: usize = 4;
/// For a line's slot: how many statements of it have their own.
const STATEMENTS: usize = 5;
const SITE: Range<usize> = 6..42;
const STATEMENT: Range<usize> = 42..ROW_WORDS;

/// A finding's slot.
#[derive(Clone, Copy)]
pub struct Tally(usize);

pub struct Finding {
    /// As given to `Findings::count`.
    pub kind: u8,
    /// These two are `None` for the sum of those that have found no room.
    pub site: Option<String>,
    pub statement: Option<String>,
    pub count: u64,
    pub total: Duration,
    pub longest: Duration,
}

#[derive(Clone, Copy, Hash)]
struct Key<'a> {
    kind: u8,
    site: Option<(&'a [u8], u32)>,
    statement: Option<&'a str>,
}

pub struct Findings<'a>(pub &'a [AtomicU64]);

impl Findings<'_> {
    pub fn count(&self, kind: u8, file: &[u8], line: u32, statement: &str) -> Option<Tally> {
        let whole = Key { kind, site: Some((file, line)), statement: Some(statement) };
        let index = self.find(whole, false).or_else(|| self.add(whole))?;
        self.slot(index)[COUNT].fetch_add(1, Relaxed);
        Some(Tally(index))
    }

    /// `so_far` is the whole time of this occurrence, with these `micros`.
    pub fn add_time(&self, Tally(index): Tally, micros: u64, so_far: u64) {
        self.slot(index)[MICROS].fetch_add(micros, Relaxed);
        self.slot(index)[LONGEST].fetch_max(so_far, Relaxed);
    }

    pub fn read(&self) -> Vec<Finding> {
        let read = |index| {
            let slot = self.slot(index);
            let kind = slot[KIND].load(Acquire).checked_sub(1)? as u8;
            let count = Some(slot[COUNT].load(Relaxed)).filter(|count| *count > 0)?;
            Some(Finding {
                kind,
                site: text::load_site(&slot[SITE]),
                statement: text::load(&slot[STATEMENT]).map(|(statement, _)| statement),
                count,
                total: Duration::from_micros(slot[MICROS].load(Relaxed)),
                longest: Duration::from_micros(slot[LONGEST].load(Relaxed)),
            })
        };
        (0..SLOTS).filter_map(read).collect()
    }

    fn add(&self, whole: Key) -> Option<usize> {
        let used = self.used().load(Relaxed);
        let of_site = Key { statement: None, ..whole };
        let Some(site) = self.find(of_site, used < MOST_WITH_SITES) else {
            return self.find(Key { site: None, ..of_site }, true);
        };
        if used < MOST_WITH_STATEMENTS && self.slot(site)[STATEMENTS].fetch_add(1, Relaxed) < MOST_STATEMENTS_OF_SITE {
            return self.find(whole, true);
        }
        Some(site)
    }

    fn find(&self, key: Key, may_add: bool) -> Option<usize> {
        let hash = FixedState::default().hash_one(key) | 1;
        for index in (0..SLOTS).map(|step| ((hash >> 32) as usize + step) % SLOTS) {
            let word = &self.slot(index)[KEY];
            let mut known = word.load(Relaxed);
            if known == 0 && !may_add {
                return None;
            }
            if known == 0 {
                match word.compare_exchange(0, hash, Relaxed, Relaxed) {
                    Ok(_) => self.fill(index, key),
                    Err(other) => known = other,
                }
            }
            if known == 0 || known == hash {
                return Some(index);
            }
        }
        None
    }

    fn fill(&self, index: usize, key: Key) {
        let slot = self.slot(index);
        self.used().fetch_add(1, Relaxed);
        if let Some((file, line)) = key.site {
            text::store_site(&slot[SITE], file, line);
        }
        if let Some(statement) = key.statement {
            text::store_line(&slot[STATEMENT], statement);
        }
        slot[KIND].store(u64::from(key.kind) + 1, Release);
    }

    fn slot(&self, index: usize) -> &[AtomicU64] {
        &self.0[index * ROW_WORDS..][..ROW_WORDS]
    }

    fn used(&self) -> &AtomicU64 {
        &self.0[SLOTS * ROW_WORDS]
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_full_table_keeps_less_detail_and_loses_no_count() {
        let words: Vec<_> = (0..WORDS).map(|_| AtomicU64::default()).collect();
        let findings = Findings(&words);
        for number in 0..1000 {
            findings.count(0, b"flood.php", 1, &format!("CREATE TEMPORARY TABLE t{number}")).unwrap();
        }
        findings.count(1, b"later.php", 2, &"é".repeat(2000)).unwrap();
        let later = findings.read().into_iter().find(|finding| finding.kind == 1).unwrap();
        assert_eq!((later.site.unwrap(), findings.read().len()), ("later.php:2".into(), 34));
        assert!(later.statement.unwrap().ends_with("é…"));
        std::thread::scope(|scope| {
            for _ in 0..4 {
                scope.spawn(|| {
                    for line in 0..2000 {
                        let tally = findings.count((line % 20) as u8, b"many.php", line, "BEGIN").unwrap();
                        findings.add_time(tally, 3, line.into());
                    }
                });
            }
        });
        let all = findings.read();
        assert_eq!(all.iter().map(|finding| finding.count).sum::<u64>(), 9001);
        assert_eq!(all.iter().map(|finding| finding.total).sum::<Duration>(), Duration::from_micros(24_000));
        assert_eq!(all.iter().map(|finding| finding.longest).max(), Some(Duration::from_micros(1999)));
    }
}
