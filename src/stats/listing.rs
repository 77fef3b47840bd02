//! The list of all processes' connections, in a file that they share.
//!
//! A connection's row has one writer, which makes no system call and never waits for a reader. A process keeps its
//! rows for its next connections.

use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicU64, fence};
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use super::current::Current;
use super::table::{NAME_BYTES, ROW_WORDS, Table, load_bytes, store_bytes};
use crate::sys::clock::clock;
use crate::sys::fork::Process;
use crate::sys::shared::open_shared;

/// Change the version when a word of a row changes its meaning.
const FILE: &str = "connections-v1";
const MAX_ROWS: usize = 16_384;

// A row. From the top, the status has the time of the last change of state, whether the site counts, the pin and
// the state. With no state, the row is not in use.
const STATUS: usize = 0;
const STATE_BITS: u64 = 0x3;
const PIN_BITS: u64 = 0x7c;
const HAS_SITE: u64 = 0x80;
const SINCE_SHIFT: u32 = 8;
const PID: usize = 1;
/// One more than the server's id.
const ID: usize = 2;
const CAP: usize = 3;
// Two texts. The first word of each has a version and a length of 16 bits, and a line number.
const NAME: usize = 4;
const SITE: usize = NAME + 1 + NAME_BYTES.div_ceil(8);
const MOST_FILE_BYTES: usize = (ROW_WORDS - SITE - 1) * 8;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum State {
    Opening = 1,
    Idle,
    InUse,
}

impl State {
    pub fn label(self) -> &'static str {
        match self {
            Self::Opening => "opening",
            Self::Idle => "idle",
            Self::InUse => "in_use",
        }
    }
}

/// A connection, as its row showed it.
pub struct Listed {
    pub pool: String,
    pub pid: u32,
    /// Of this process. The pid may be one of another container's.
    pub is_own: bool,
    pub state: State,
    pub id: Option<u32>,
    /// In that state.
    pub age: Duration,
    /// As `file:line`.
    pub site: Option<String>,
    /// As given to `Row::set_pin`.
    pub pin: u64,
}

static LISTING: Current<Listing> = Current::new();

pub struct Listing {
    table: Table,
    process: Process,
    /// One moment on both clocks, so that a writer need not read them.
    origin: (Instant, u64),
    /// The rows that it holds for no connection, and the last one that it has taken.
    spare: Mutex<(Vec<usize>, usize)>,
}

impl AsRef<Table> for Listing {
    fn as_ref(&self) -> &Table {
        &self.table
    }
}

impl Listing {
    pub fn get(shared_dir: &Path) -> Result<Arc<Self>, String> {
        LISTING.get(shared_dir, Self::open)
    }

    pub fn get_to_read(shared_dir: &Path) -> Result<Arc<Self>, String> {
        LISTING.check();
        Self::get(shared_dir)
    }

    fn open(shared_dir: &Path) -> Result<Self, String> {
        let table = open_shared(shared_dir, |directory| Table::open(directory, FILE, MAX_ROWS))?;
        Ok(Self { table, process: Process::current(), origin: (Instant::now(), clock()), spare: Mutex::default() })
    }

    /// With `cap`, only those in use or opening under the cap that has this word.
    pub fn read(&self, cap: Option<u64>) -> Vec<Listed> {
        let read = |index| {
            let row = self.table.row(index);
            let status = row[STATUS].load(Acquire);
            let state =
                [State::Opening, State::Idle, State::InUse].into_iter().find(|it| *it as u64 == status & STATE_BITS)?;
            let is_wanted = cap.is_none_or(|cap| state != State::Idle && row[CAP].load(Relaxed) == cap);
            if !is_wanted || !self.table.is_held(index) {
                return None;
            }
            let site = if status & HAS_SITE != 0 { load_text(&row[SITE..]) } else { None };
            Some(Listed {
                pool: load_text(&row[NAME..SITE]).unwrap_or_default().0,
                pid: row[PID].load(Relaxed) as u32,
                is_own: self.table.is_own(index),
                state,
                id: row[ID].load(Relaxed).checked_sub(1).map(|id| id as u32),
                age: Duration::from_micros(clock().saturating_sub(status >> SINCE_SHIFT)),
                site: site.map(|(file, line)| format!("{file}:{line}")),
                pin: (status & PIN_BITS) >> PIN_BITS.trailing_zeros(),
            })
        };
        (1..=self.table.last_used()).filter_map(read).collect()
    }

    /// For a connection that begins to open. `cap` is zero without `host_max`.
    pub fn add(self: &Arc<Self>, pool: &str, cap: u64) -> Row {
        let (spare, last) = &mut *self.spare.lock();
        let take_row = || {
            let index = self.table.take_row(*last + 1..MAX_ROWS, |_| true)?;
            // A process that has died may have left it in use.
            self.table.row(index)[STATUS].store(0, Release);
            self.table.row(index)[PID].store(std::process::id().into(), Relaxed);
            *last = index;
            Some(index)
        };
        let mut row = Row(spare.pop().or_else(take_row).map(|index| (self.clone(), index)));
        row.write(|words| {
            words[ID].store(0, Relaxed);
            words[CAP].store(cap, Relaxed);
        });
        row.set_pool(pool);
        row.show(State::Opening, Instant::now());
        row
    }
}

/// A connection's row. The default one is in no list.
#[derive(Default)]
pub struct Row(Option<(Arc<Listing>, usize)>);

impl Row {
    /// Whether nobody sees it any more, as its file has been removed or emptied.
    pub fn is_outdated(&self) -> bool {
        self.0.as_ref().is_some_and(|(listing, _)| listing.table.is_outdated())
    }

    pub fn set_pool(&mut self, name: &str) {
        self.write(|words| store_text(&words[NAME..SITE], name.as_bytes(), 0));
    }

    pub fn set_id(&mut self, id: u32) {
        self.write(|words| words[ID].store(u64::from(id) + 1, Relaxed));
    }

    /// Takes the site and the pin away.
    pub fn show(&mut self, state: State, since: Instant) {
        let Some(origin) = self.0.as_ref().map(|(listing, _)| listing.origin) else { return };
        let since = origin.1 + since.saturating_duration_since(origin.0).as_micros() as u64;
        self.set_status(!0, since << SINCE_SHIFT | state as u64);
    }

    pub fn hide(&mut self) {
        self.set_status(!0, 0);
    }

    /// Of a long path it keeps the end.
    pub fn set_site(&mut self, file: &[u8], line: u32) {
        self.write(|words| store_text(&words[SITE..], &file[file.len().saturating_sub(MOST_FILE_BYTES)..], line));
        self.set_status(HAS_SITE, HAS_SITE);
    }

    /// Below 32. Zero for none.
    pub fn set_pin(&mut self, pin: u64) {
        self.set_status(PIN_BITS, pin << PIN_BITS.trailing_zeros());
    }

    fn set_status(&mut self, bits: u64, value: u64) {
        self.write(|words| words[STATUS].store(words[STATUS].load(Relaxed) & !bits | value & bits, Release));
    }

    /// A forked child leaves its parent's rows alone.
    fn write(&mut self, change: impl FnOnce(&[AtomicU64])) {
        if let Some((listing, index)) = self.0.as_ref().filter(|(listing, _)| listing.process.is_current()) {
            change(listing.table.row(*index));
        }
    }
}

impl Drop for Row {
    fn drop(&mut self) {
        self.hide();
        if let Some((listing, index)) = self.0.as_ref().filter(|(listing, _)| listing.process.is_current()) {
            listing.spare.lock().0.push(*index);
        }
    }
}

/// The text has no length while it is written.
fn store_text(words: &[AtomicU64], text: &[u8], line: u32) {
    let version = (words[0].load(Relaxed) >> 48).wrapping_add(1) << 48;
    words[0].store(version, Relaxed);
    fence(Release);
    store_bytes(&words[1..], text);
    words[0].store(version | (text.len() as u64) << 32 | u64::from(line), Release);
}

/// `None` if its writer stays in the middle of it.
fn load_text(words: &[AtomicU64]) -> Option<(String, u32)> {
    for _ in 0..10 {
        let head = words[0].load(Acquire);
        let text = load_bytes(&words[1..], usize::from((head >> 32) as u16));
        fence(Acquire);
        if !text.is_empty() && words[0].load(Relaxed) == head {
            return Some((String::from_utf8_lossy(&text).into(), head as u32));
        }
        std::thread::yield_now();
    }
    None
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each stands for a process: their locks conflict within one too.
    fn listings() -> (tempfile::TempDir, [Arc<Listing>; 2]) {
        let parent = tempfile::tempdir().unwrap();
        let listings = [(); 2].map(|()| Listing::open(parent.path()).unwrap().into());
        (parent, listings)
    }

    #[test]
    fn a_reader_sees_no_mix_of_two_sites() {
        let (_parent, [writer, reader]) = listings();
        let sites = [("a".repeat(41), 1), ("b".repeat(700), 2)];
        let shown = sites.each_ref().map(|(file, line)| format!("{file}:{line}"));
        let mut row = writer.add("shop", 0);
        std::thread::scope(|scope| {
            let write = |(file, line): &(String, u32)| row.set_site(file.as_bytes(), *line);
            let writing = scope.spawn(|| sites.iter().cycle().take(20_000).for_each(write));
            while !writing.is_finished() {
                assert!(reader.read(None)[0].site.as_ref().is_none_or(|site| shown.contains(site)));
            }
        });
        assert_eq!(reader.read(None)[0].site.as_ref(), Some(&shown[1]));
    }

    #[test]
    fn a_row_is_used_again_and_shows_nothing_of_its_last_connection() {
        let (_parent, [writer, reader]) = listings();
        let mut row = writer.add("a long name", 7);
        row.set_id(0);
        row.show(State::InUse, Instant::now());
        row.set_site(&[&[b'x'; 4000][..], b"/end.php"].concat(), 3);
        row.set_pin(9);
        let [listed] = &reader.read(Some(7))[..] else { panic!() };
        assert_eq!((listed.id, listed.pin, listed.is_own, reader.read(Some(8)).len()), (Some(0), 9, false, 0));
        assert!(listed.site.as_ref().unwrap().ends_with("x/end.php:3"));
        drop(row);
        assert!(reader.read(None).is_empty());
        let _row = writer.add("shop", 0);
        let [listed] = &writer.read(None)[..] else { panic!() };
        assert_eq!((&*listed.pool, listed.state, listed.id, listed.pin), ("shop", State::Opening, None, 0));
        assert!(listed.site.is_none() && listed.is_own && writer.table.last_used() == 1);
    }
}
