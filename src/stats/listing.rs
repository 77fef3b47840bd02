//! The list of all processes' connections, in a file that they share.
//!
//! A connection's row has one writer, which makes no system call and never waits for a reader. A process keeps its
//! rows for its next connections.

use std::ops::Range;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use super::current::Current;
use super::table::{NAME_BYTES, ROW_WORDS, Table};
use super::text;
use crate::sys::clock::clock;
use crate::sys::fork::Process;
use crate::sys::shared::open_shared;

/// Change the version when a word of a row changes its meaning.
const FILE: &str = "connections-v2";
const MAX_ROWS: usize = 16_384;

// A row. From the top, the status has the time of the last change of state, whether it has a holder, the pin and
// the state. With no state, the row is not in use.
const STATUS: usize = 0;
const STATE_BITS: u64 = 0x3;
const PIN_BITS: u64 = 0x7c;
const HAS_HOLDER: u64 = 0x80;
const SINCE_SHIFT: u32 = 8;
const PID: usize = 1;
/// One more than the server's id.
const ID: usize = 2;
const CAP: usize = 3;
// Its texts.
const NAME: Range<usize> = 4..5 + NAME_BYTES.div_ceil(8);
const REQUEST: Range<usize> = NAME.end..NAME.end + 26;
const SITE: Range<usize> = REQUEST.end..REQUEST.end + 36;
const PIN_SITE: Range<usize> = SITE.end..ROW_WORDS;

/// Who has a connection: in which request, and from which line.
#[derive(Clone, Copy, Default)]
pub struct Holder<'a> {
    pub request: &'a [u8],
    pub file: &'a [u8],
    pub line: u32,
}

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
    pub request: Option<String>,
    /// As `file:line`.
    pub site: Option<String>,
    /// As given to `Row::set_pin`, or zero.
    pub pin: u64,
    pub pin_site: Option<String>,
}

/// Which connections to read.
#[derive(Clone, Copy)]
pub enum Among {
    All,
    /// Those in use or opening under the cap that has this word.
    Cap(u64),
    /// Those in use or opening in this process.
    Own,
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

    pub fn read(&self, among: Among) -> Vec<Listed> {
        let read = |index| {
            let row = self.table.row(index);
            let status = row[STATUS].load(Acquire);
            let state =
                [State::Opening, State::Idle, State::InUse].into_iter().find(|it| *it as u64 == status & STATE_BITS)?;
            let is_wanted = match among {
                Among::All => true,
                Among::Cap(cap) => state != State::Idle && row[CAP].load(Relaxed) == cap,
                Among::Own => state != State::Idle && self.table.is_own(index),
            };
            if !is_wanted || !self.table.is_held(index) {
                return None;
            }
            let has_holder = status & HAS_HOLDER != 0;
            let pin = (status & PIN_BITS) >> PIN_BITS.trailing_zeros();
            Some(Listed {
                pool: text::load(&row[NAME]).unwrap_or_default().0,
                pid: row[PID].load(Relaxed) as u32,
                is_own: self.table.is_own(index),
                state,
                id: row[ID].load(Relaxed).checked_sub(1).map(|id| id as u32),
                age: Duration::from_micros(clock().saturating_sub(status >> SINCE_SHIFT)),
                request: if has_holder { text::load(&row[REQUEST]).map(|(request, _)| request) } else { None },
                site: if has_holder { text::load_site(&row[SITE]) } else { None },
                pin,
                pin_site: if pin != 0 { text::load_site(&row[PIN_SITE]) } else { None },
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
        self.write(|words| text::store(&words[NAME], name.as_bytes(), 0));
    }

    pub fn set_id(&mut self, id: u32) {
        self.write(|words| words[ID].store(u64::from(id) + 1, Relaxed));
    }

    /// Takes the holder and the pin away.
    pub fn show(&mut self, state: State, since: Instant) {
        let Some(origin) = self.0.as_ref().map(|(listing, _)| listing.origin) else { return };
        let since = origin.1 + since.saturating_duration_since(origin.0).as_micros() as u64;
        self.set_status(!0, since << SINCE_SHIFT | state as u64);
    }

    pub fn hide(&mut self) {
        self.set_status(!0, 0);
    }

    pub fn set_holder(&mut self, holder: Holder) {
        self.write(|words| {
            text::store(&words[REQUEST], holder.request, 0);
            text::store_site(&words[SITE], holder.file, holder.line);
        });
        self.set_status(HAS_HOLDER, HAS_HOLDER);
    }

    /// `pin` is from 1 to 31. The file and the line are those of its statement.
    pub fn set_pin(&mut self, pin: u64, file: &[u8], line: u32) {
        self.write(|words| text::store_site(&words[PIN_SITE], file, line));
        self.set_status(PIN_BITS, pin << PIN_BITS.trailing_zeros());
    }

    pub fn clear_pin(&mut self) {
        self.set_status(PIN_BITS, 0);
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
        let sites = [("a".repeat(41), 1), ("b".repeat(270), 2)];
        let shown = sites.each_ref().map(|(file, line)| format!("{file}:{line}"));
        let mut row = writer.add("shop", 0);
        std::thread::scope(|scope| {
            let write = |(file, line): &(String, u32)| {
                row.set_holder(Holder { request: b"", file: file.as_bytes(), line: *line })
            };
            let writing = scope.spawn(|| sites.iter().cycle().take(20_000).for_each(write));
            while !writing.is_finished() {
                assert!(reader.read(Among::All)[0].site.as_ref().is_none_or(|site| shown.contains(site)));
            }
        });
        assert_eq!(reader.read(Among::All)[0].site.as_ref(), Some(&shown[1]));
    }

    #[test]
    fn a_row_is_used_again_and_shows_nothing_of_its_last_connection() {
        let (_parent, [writer, reader]) = listings();
        let mut row = writer.add("a long name", 7);
        row.set_id(0);
        row.show(State::InUse, Instant::now());
        let long = [&b"GET /"[..], &[b'x'; 4000], b"/end.php"].concat();
        row.set_holder(Holder { request: &long, file: &long, line: 3 });
        row.set_pin(9, &long, 4);
        let [listed] = &reader.read(Among::Cap(7))[..] else { panic!() };
        assert_eq!((listed.id, listed.pin, listed.is_own, reader.read(Among::Cap(8)).len()), (Some(0), 9, false, 0));
        assert!(listed.site.as_ref().unwrap().ends_with("x/end.php:3"));
        assert!(listed.pin_site.as_ref().unwrap().ends_with("x/end.php:4"));
        assert_eq!(listed.request.as_ref().unwrap().as_bytes(), &long[..200]);
        drop(row);
        assert!(reader.read(Among::All).is_empty());
        let _row = writer.add("shop", 0);
        let [listed] = &writer.read(Among::All)[..] else { panic!() };
        assert_eq!((&*listed.pool, listed.state, listed.id, listed.pin), ("shop", State::Opening, None, 0));
        assert_eq!((&listed.request, &listed.site, &listed.pin_site), (&None, &None, &None));
        assert!(listed.is_own && writer.table.last_used() == 1);
    }
}
