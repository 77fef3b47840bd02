//! The audit's file has a part for each server and account, as `host_max` has a cap for each.

use std::ops::Range;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use super::findings::{self, Findings};
use super::load::{self, Load, Measure};
use crate::stats::current::Current;
use crate::stats::table::{ROW_WORDS, Table};
use crate::stats::text;
use crate::sys::clock::{clock, is_within};
use crate::sys::shared::open_shared;

/// Change the version when a word changes its meaning.
const FILE: &str = "audit-v1";
pub const MOST_ACCOUNTS: usize = 16;

/// This row has the key of each account, and then the number of borrowings of those that have found no room.
const INDEX_ROW: usize = 1;
const UNRECORDED: usize = MOST_ACCOUNTS;

// An account's part. Times are by `clock()`.
const BORROWINGS: usize = 0;
const FIRST_AT: usize = 1;
const LAST_AT: usize = 2;
const INSPECTION_BEGUN_AT: usize = 3;
const INSPECTED_AT: usize = 4;
const NAME: Range<usize> = 8..64;
const HOST: Range<usize> = 64..128;
const STORED_CODE: Range<usize> = 128..128 + 4096;
const LOADS: usize = STORED_CODE.end;
const FINDINGS: usize = LOADS + 2 * load::WORDS;
const PART_ROWS: usize = (FINDINGS + findings::WORDS).div_ceil(ROW_WORDS);

static AUDIT_FILE: Current<AuditFile> = Current::new();

pub struct AuditFile(Table);

impl AsRef<Table> for AuditFile {
    fn as_ref(&self) -> &Table {
        &self.0
    }
}

impl AuditFile {
    pub fn get(shared_dir: &Path) -> Result<Arc<Self>, String> {
        AUDIT_FILE.get(shared_dir, Self::open)
    }

    pub fn get_to_read(shared_dir: &Path) -> Result<Arc<Self>, String> {
        AUDIT_FILE.check();
        Self::get(shared_dir)
    }

    fn open(shared_dir: &Path) -> Result<Self, String> {
        open_shared(shared_dir, |directory| {
            let table = Table::open(directory, FILE, part_rows(MOST_ACCOUNTS).start)?;
            table.allocate(INDEX_ROW..INDEX_ROW + 1)?;
            Ok(Self(table))
        })
    }

    /// `None` if there is no room. `key` is not zero.
    pub fn account(self: &Arc<Self>, key: u64, name: &str, host: &str) -> Option<Account> {
        let keys = &self.0.row(INDEX_ROW)[..MOST_ACCOUNTS];
        for (index, word) in keys.iter().enumerate() {
            if word.load(Relaxed) == 0 {
                // First, so that nobody who sees the key touches a hole on a full disk.
                self.0.allocate(part_rows(index)).ok()?;
                let _the_first_one_stays = word.compare_exchange(0, key, Relaxed, Relaxed);
            }
            if word.load(Relaxed) == key {
                let account = Account { file: self.clone(), index };
                account.name_once(name, host);
                return Some(account);
            }
        }
        None
    }

    /// Those that have had a borrowing.
    pub fn accounts(self: &Arc<Self>) -> Vec<Account> {
        let used = (0..MOST_ACCOUNTS).filter(|index| self.0.row(INDEX_ROW)[*index].load(Relaxed) != 0);
        used.map(|index| Account { file: self.clone(), index }).filter(|account| account.borrowings() > 0).collect()
    }

    pub fn count_unrecorded(&self) {
        self.0.row(INDEX_ROW)[UNRECORDED].fetch_add(1, Relaxed);
    }

    pub fn unrecorded(&self) -> u64 {
        self.0.row(INDEX_ROW)[UNRECORDED].load(Relaxed)
    }
}

/// What the last inspection of the views, triggers and routines has found.
pub struct StoredCode {
    pub text: String,
    /// As given to `Account::end_inspection`.
    pub verdict: u32,
    pub age: Duration,
}

#[derive(Clone)]
pub struct Account {
    file: Arc<AuditFile>,
    index: usize,
}

impl Account {
    /// Whether nobody sees it any more, as its file has been removed or emptied.
    pub fn is_outdated(&self) -> bool {
        self.file.0.is_outdated()
    }

    /// Tells the accounts of one file apart.
    pub fn index(&self) -> usize {
        self.index
    }

    pub fn name(&self) -> String {
        text::load(&self.words()[NAME]).unwrap_or_default().0
    }

    pub fn host(&self) -> String {
        text::load(&self.words()[HOST]).unwrap_or_default().0
    }

    pub fn count_borrowing(&self, now: u64) {
        let words = self.words();
        if words[BORROWINGS].fetch_add(1, Relaxed) == 0 {
            words[FIRST_AT].store(now, Relaxed);
        }
        words[LAST_AT].store(now, Relaxed);
    }

    pub fn borrowings(&self) -> u64 {
        self.words()[BORROWINGS].load(Relaxed)
    }

    /// From the first borrowing to the last.
    pub fn span(&self) -> Duration {
        let [first, last] = [FIRST_AT, LAST_AT].map(|word| self.words()[word].load(Relaxed));
        Duration::from_micros(last.saturating_sub(first))
    }

    /// Since the last borrowing.
    pub fn idle_time(&self) -> Duration {
        Duration::from_micros(clock().saturating_sub(self.words()[LAST_AT].load(Relaxed)))
    }

    pub fn load(&self, measure: Measure) -> Load<'_> {
        Load(&self.words()[LOADS + measure as usize * load::WORDS..][..load::WORDS])
    }

    pub fn findings(&self) -> Findings<'_> {
        Findings(&self.words()[FINDINGS..][..findings::WORDS])
    }

    /// Whether none has ended within `period`, or begun within `patience`.
    pub fn needs_inspection(&self, period: Duration, patience: Duration) -> bool {
        let words = self.words();
        !is_within(words[INSPECTED_AT].load(Relaxed), period)
            && !is_within(words[INSPECTION_BEGUN_AT].load(Relaxed), patience)
    }

    /// True for one of the processes that try within `patience`.
    pub fn begin_inspection(&self, patience: Duration) -> bool {
        let begin = |former| (!is_within(former, patience)).then(clock);
        self.words()[INSPECTION_BEGUN_AT].fetch_update(Relaxed, Relaxed, begin).is_ok()
    }

    /// The text has room for 32,000 bytes.
    pub fn end_inspection(&self, text: &str, verdict: u32) {
        text::store(&self.words()[STORED_CODE], text.as_bytes(), verdict);
        self.words()[INSPECTED_AT].store(clock(), Relaxed);
    }

    /// It stays due, and leaves an earlier one's result as it is.
    pub fn fail_inspection(&self, text: &str, verdict: u32) {
        if self.words()[INSPECTED_AT].load(Relaxed) == 0 {
            text::store(&self.words()[STORED_CODE], text.as_bytes(), verdict);
        }
    }

    pub fn stored_code(&self) -> Option<StoredCode> {
        let (text, verdict) = text::load(&self.words()[STORED_CODE])?;
        let [ended, begun] = [INSPECTED_AT, INSPECTION_BEGUN_AT].map(|word| self.words()[word].load(Relaxed));
        let at = if ended == 0 { begun } else { ended };
        Some(StoredCode { text, verdict, age: Duration::from_micros(clock().saturating_sub(at)) })
    }

    /// Two processes that do so at once write the same bytes.
    fn name_once(&self, name: &str, host: &str) {
        if text::load(&self.words()[HOST]).is_none() {
            text::store_line(&self.words()[NAME], name);
            text::store_line(&self.words()[HOST], host);
        }
    }

    fn words(&self) -> &[AtomicU64] {
        self.file.0.rows(part_rows(self.index))
    }
}

fn part_rows(index: usize) -> Range<usize> {
    let start = INDEX_ROW + 1 + index * PART_ROWS;
    start..start + PART_ROWS
}
