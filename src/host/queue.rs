//! The order in which pools wait under `host_max`. Each has a row in shared memory. Nothing there is ever locked and
//! all of it expires, so a process that is killed or stopped at any instant holds nobody up.

use std::io;
use std::sync::atomic::{AtomicU64, Ordering::SeqCst};
use std::time::Duration;

use super::wish::Wish;
use crate::sys::clock::clock;
use crate::sys::shared::{Directory, Locks, WakePipe};
use crate::sys::words::Words;

/// How often a waiter shows that it is alive.
pub const HEARTBEAT: Duration = Duration::from_millis(50);
/// A waiter that has been silent this long is passed over.
const STALE_MICROS: u64 = 300_000;
/// One with so many ahead of it dates its signs of life ahead, and gives fewer. All of a long line would cost more
/// than the hand-overs do.
const FAR_BACK: u64 = 8;
const SLOW_HEARTBEAT: Duration = Duration::from_millis(450);
const AHEAD_MICROS: u64 = 290_000;
/// What was promised and has not come by then is asked for again.
const PROMISE_MICROS: u64 = 100_000;

/// Part of the file names. Raise it when the words below change their meaning.
const LAYOUT: u32 = 1;
const MAX_ROWS: usize = 16_384;
const ROW_WORDS: usize = 8;
// The header, which takes the room of one row.
const ROWS_USED: usize = 0;
const LAST_POSITION: usize = 1;
const WANTED_AT: usize = 2;
// A row. Times are `clock()`, and zero is none.
const POSITION: usize = 0;
const ALIVE_AT: usize = 1;
const LIMIT: usize = 2;
/// Its wish, once no free permit will serve it.
const STARVED: usize = 3;
const PROMISED_AT: usize = 4;
const IDLE_SINCE: usize = 5;
const FINGERPRINT: usize = 6;
/// Its lowest bit tells that the pool's mailbox is watched.
const DATABASE: usize = 7;

// The index finds the first waiter without reading every row. It is only a hint, in a file of its own.
const FIRST: usize = 0;
const SCANNED_AT: usize = 1;
/// Each recent position and its row, by the position modulo `SLOT_COUNT`.
const SLOTS: usize = 8;
const SLOT_COUNT: u64 = 2048;
const INDEX_WORDS: usize = SLOTS + SLOT_COUNT as usize;

#[derive(Clone, Copy)]
pub struct Waiter {
    pub row: usize,
    pub position: u64,
    pub limit: usize,
}

pub struct Queue {
    pub wake_pipe: WakePipe,
    pub directory: Directory,
    pub row: usize,
    name: String,
    words: Words,
    index: Words,
    _row_lock: Locks,
}

impl Queue {
    pub fn join(directory: Directory, account: &str, limit: usize) -> io::Result<Self> {
        let name = format!("queue-v{LAYOUT}-{account}");
        let index_name = format!("index-v{LAYOUT}-{account}");
        let words = directory.words(&name, MAX_ROWS * ROW_WORDS)?;
        let rows = directory.locks(&name)?;
        let row =
            (1..MAX_ROWS).find(|row| rows.try_lock(*row)).ok_or_else(|| io::Error::other("too many pools share it"))?;
        rows.allocate(0..(row + 1) * ROW_WORDS)?;
        let index = directory.words(&index_name, INDEX_WORDS)?;
        directory.locks(&index_name)?.allocate(0..INDEX_WORDS)?;
        let wake_pipe = directory.wake_pipe(&format!("{name}.{row}"))?;
        let queue = Self { wake_pipe, directory, row, name, words, index, _row_lock: rows };
        (0..ROW_WORDS).for_each(|word| queue.mine(word).store(0, SeqCst));
        queue.mine(LIMIT).store(limit as u64, SeqCst);
        queue.words[ROWS_USED].fetch_max(row as u64, SeqCst);
        Ok(queue)
    }

    /// False if one of its files has been emptied.
    pub fn is_intact(&self) -> bool {
        self.mine(LIMIT).load(SeqCst) != 0 && !self.words.is_lost() && !self.index.is_lost()
    }

    /// Takes or keeps a place in line, and gives its position.
    pub fn stand(&self) -> u64 {
        renew(self.mine(ALIVE_AT));
        let mut position = self.mine(POSITION).load(SeqCst);
        if position == 0 {
            position = self.words[LAST_POSITION].fetch_add(1, SeqCst) + 1;
            self.mine(PROMISED_AT).store(0, SeqCst);
            self.mine(POSITION).store(position, SeqCst);
            self.slot(position).store(position << 16 | self.row as u64, SeqCst);
        }
        self.index[FIRST].fetch_min(position, SeqCst);
        position
    }

    /// For one that has just asked in vain: how long it may now be silent.
    pub fn heartbeat(&self) -> Duration {
        let own = self.mine(POSITION).load(SeqCst);
        if self.first(|_| true).is_none_or(|first| own < first.position + FAR_BACK) {
            return HEARTBEAT;
        }
        let later = clock() + AHEAD_MICROS;
        self.mine(ALIVE_AT).store(later, SeqCst);
        self.words[WANTED_AT].store(later, SeqCst);
        SLOW_HEARTBEAT
    }

    /// Goes to the end of the line, if it is in line.
    pub fn move_back(&self) {
        let position = self.words[LAST_POSITION].fetch_add(1, SeqCst) + 1;
        self.slot(position).store(position << 16 | self.row as u64, SeqCst);
        let _it_has_left = self.mine(POSITION).fetch_update(SeqCst, SeqCst, |own| (own != 0).then_some(position));
        self.index[FIRST].fetch_min(position, SeqCst);
    }

    /// False if it was not in line.
    pub fn leave(&self) -> bool {
        let was_in_line = self.mine(POSITION).swap(0, SeqCst) != 0;
        if was_in_line {
            self.mine(STARVED).store(0, SeqCst);
        }
        was_in_line
    }

    /// Tells holders to check the queue. If it `is_starved`, no free permit will serve this pool.
    pub fn want(&self, wish: Wish, is_starved: bool) {
        if is_starved || self.is_starved(self.row) {
            self.mine(STARVED).store(wish.to_word(), SeqCst);
        }
        renew(&self.words[WANTED_AT]);
    }

    /// Whether anybody may be waiting. No system call.
    pub fn is_wanted(&self) -> bool {
        clock() < self.words[WANTED_AT].load(SeqCst) + STALE_MICROS
    }

    pub fn is_starved(&self, row: usize) -> bool {
        self.word(row, STARVED).load(SeqCst) != 0
    }

    /// Its wish, if only a holder can serve it, and none has promised to.
    pub fn unserved(&self, row: usize) -> Option<Wish> {
        let wish = Wish::from_word(self.word(row, STARVED).load(SeqCst))?;
        (clock() > self.word(row, PROMISED_AT).load(SeqCst) + PROMISE_MICROS).then_some(wish)
    }

    /// False if another holder was faster.
    pub fn promise(&self, row: usize) -> bool {
        let now = clock();
        self.word(row, PROMISED_AT)
            .fetch_update(SeqCst, SeqCst, |at| (now > at + PROMISE_MICROS).then_some(now))
            .is_ok()
    }

    /// Until its next heartbeat, if it has one.
    pub fn pass_over(&self, waiter: Waiter) {
        if self.word(waiter.row, POSITION).load(SeqCst) == waiter.position {
            self.word(waiter.row, ALIVE_AT).store(0, SeqCst);
        }
    }

    /// The first in line of those that fit. Its cost does not grow with the number of waiters.
    pub fn first(&self, fits: impl Fn(&Waiter) -> bool) -> Option<Waiter> {
        let now = clock();
        let hint = self.index[FIRST].load(SeqCst);
        let last = self.words[LAST_POSITION].load(SeqCst);
        let move_hint = |to| _ = self.index[FIRST].compare_exchange(hint, to, SeqCst, SeqCst);
        // Races, deaths and slots that have been overwritten leave it wrong, so all rows are read now and then.
        let scan = || {
            move_hint(self.waiters().map(|waiter| waiter.position).min().unwrap_or(last + 1));
            self.waiters().filter(&fits).min_by_key(|waiter| waiter.position)
        };
        if is_due(&self.index[SCANNED_AT]) {
            return scan();
        }
        let mut first_alive = None;
        for position in hint..=last {
            let slot = self.slot(position).load(SeqCst);
            let row = (slot & 0xffff) as usize;
            if slot >> 16 != position || !self.rows().contains(&row) {
                return scan();
            }
            if let Some(waiter) = self.waiter(row, now).filter(|waiter| waiter.position == position) {
                let first_alive = *first_alive.get_or_insert(position);
                if fits(&waiter) {
                    move_hint(first_alive);
                    return Some(waiter);
                }
            }
        }
        move_hint(first_alive.unwrap_or(last + 1));
        None
    }

    /// In no order.
    pub fn waiters(&self) -> impl Iterator<Item = Waiter> {
        let now = clock();
        self.rows().filter_map(move |row| self.waiter(row, now))
    }

    pub fn rows(&self) -> std::ops::RangeInclusive<usize> {
        1..=(self.words[ROWS_USED].load(SeqCst) as usize).min(MAX_ROWS - 1)
    }

    /// False when the row's owner is gone.
    pub fn wake(&self, row: usize) -> bool {
        self.directory.wake(&format!("{}.{row}", self.name))
    }

    /// Wakes the first in line of those that can use this permit.
    pub fn wake_first(&self, permit: usize) {
        // A waiter that cannot be woken is dead; the rest need not wait for that to show.
        while let Some(first) = self.first(|other| other.limit > permit)
            && !self.wake(first.row)
        {
            let _raced_with_a_new_owner =
                self.word(first.row, POSITION).compare_exchange(first.position, 0, SeqCst, SeqCst);
        }
    }

    pub fn advertise_idle(&self, has_idle: bool) {
        if has_idle != (self.mine(IDLE_SINCE).load(SeqCst) != 0) {
            self.mine(IDLE_SINCE).store(if has_idle { clock() } else { 0 }, SeqCst);
        }
    }

    /// Wakes the pool that has been idle longest, if possible one whose connections can go to `waiter`.
    /// Taking down its notice sends the next asker elsewhere. False if there is none.
    pub fn wake_idle(&self, waiter: usize, rows: impl Iterator<Item = usize> + Clone) -> bool {
        let idle_since = |row| self.word(row, IDLE_SINCE);
        let has_idle = |row: &usize| *row != self.row && *row != waiter && idle_since(*row).load(SeqCst) != 0;
        let rank = |row: &usize| {
            (![0, self.fingerprint(waiter)].contains(&self.fingerprint(*row)), idle_since(*row).load(SeqCst))
        };
        while let Some(row) = rows.clone().filter(|row| self.rows().contains(row)).filter(has_idle).min_by_key(rank) {
            if idle_since(row).swap(0, SeqCst) != 0 && self.wake(row) {
                return true;
            }
        }
        false
    }

    /// Of the connections that it takes. Zero is none.
    pub fn fingerprint(&self, row: usize) -> u64 {
        self.word(row, FINGERPRINT).load(SeqCst)
    }

    pub fn set_fingerprint(&self, fingerprint: u64) {
        self.mine(FINGERPRINT).store(fingerprint, SeqCst);
    }

    /// `database` is a hash, of which the lowest bit is not kept.
    pub fn set_database(&self, database: u64) {
        let _always_some = self.mine(DATABASE).fetch_update(SeqCst, SeqCst, |word| Some(database & !1 | word & 1));
    }

    pub fn wants_database(&self, row: usize, database: u64) -> bool {
        self.word(row, DATABASE).load(SeqCst) | 1 == database | 1
    }

    /// While its mailbox is watched, a sender need not wake it.
    pub fn set_watching(&self, is_on: bool) {
        let _always_some = self.mine(DATABASE).fetch_update(SeqCst, SeqCst, |word| Some(word & !1 | u64::from(is_on)));
    }

    pub fn is_watching(&self, row: usize) -> bool {
        self.word(row, DATABASE).load(SeqCst) & 1 == 1
    }

    fn waiter(&self, row: usize, now: u64) -> Option<Waiter> {
        let [position, alive_at, limit] = [POSITION, ALIVE_AT, LIMIT].map(|word| self.word(row, word).load(SeqCst));
        let is_waiting = position != 0 && now.abs_diff(alive_at) < STALE_MICROS;
        is_waiting.then_some(Waiter { row, position, limit: limit as usize })
    }

    fn slot(&self, position: u64) -> &AtomicU64 {
        &self.index[SLOTS + (position % SLOT_COUNT) as usize]
    }

    fn word(&self, row: usize, word: usize) -> &AtomicU64 {
        &self.words[row * ROW_WORDS + word]
    }

    fn mine(&self, word: usize) -> &AtomicU64 {
        self.word(self.row, word)
    }
}

/// Sets a time to now, unless a waiter far back has dated it ahead. One from before a reboot may be later still.
fn renew(time: &AtomicU64) {
    let now = clock();
    let _it_is_ahead =
        time.fetch_update(SeqCst, SeqCst, |at| (!(now..=now + AHEAD_MICROS).contains(&at)).then_some(now));
}

/// For work that one process does for all, twice in a heartbeat at most. `last` holds when it was last done.
pub fn is_due(last: &AtomicU64) -> bool {
    let now = clock();
    last.fetch_update(SeqCst, SeqCst, |at| (now.abs_diff(at) > HEARTBEAT.as_micros() as u64 / 2).then_some(now)).is_ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_index_gives_what_reading_all_rows_gives() {
        let parent = tempfile::tempdir().unwrap();
        let join = |_| Queue::join(Directory::open(&parent.path().join("d")).unwrap(), "a", 1).unwrap();
        let queues: [Queue; 9] = std::array::from_fn(join);
        let mut rng = fastrand::Rng::with_seed(3);
        // The first stays while the slots fill.
        queues[0].stand();
        for step in 0..8 * SLOT_COUNT {
            let queue = &queues[rng.usize(usize::from(step < 7 * SLOT_COUNT)..queues.len())];
            if !queue.leave() {
                let position = queue.stand();
                // As a process leaves it that is stopped between two stores.
                if rng.u8(..20) == 0 {
                    queue.slot(position).store(0, SeqCst);
                }
            }
            queues.iter().for_each(|queue| queue.mine(ALIVE_AT).store(clock(), SeqCst));
            let skipped = rng.usize(..=queues.len());
            let positions = queues.iter().filter(|it| it.row != skipped).map(|it| it.mine(POSITION).load(SeqCst));
            let first = queue.first(|waiter| waiter.row != skipped).map(|waiter| waiter.position);
            assert_eq!(first, positions.filter(|position| *position != 0).min());
        }
    }
}
