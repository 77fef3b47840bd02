//! What all processes know of each permit of a cap. A record is in shared memory, and outlasts its holder.

use std::io;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::SeqCst};

use crate::config::MAX_CONNECTIONS;
use crate::sys::shared::Directory;
use crate::sys::words::Words;

/// Part of the file's name. Raise it when the words below change their meaning.
const LAYOUT: u32 = 1;
const RECORD_WORDS: usize = 8;

/// The words of the header, which takes the room of one record. Times are `clock()`, and zero is none.
#[derive(Clone, Copy)]
pub(super) enum Header {
    SweptAt,
    /// Random. Another value shows that the file has been emptied.
    Salt,
    SecondAskedAt,
    /// The first and the last time that a first pin has wanted the last connection, with no long pause in between.
    CrowdedSince,
    CrowdedAt,
}

#[derive(Clone, Copy)]
pub(super) enum Word {
    /// Its row in the queue.
    Holder = 0,
    /// Since when its connection is pinned, or promised to a statement that will pin it.
    PinnedAt = 6,
    /// Since when its borrower waits for another connection.
    BlockedAt = 7,
}

/// `Records::lock_file` of the holder that has written the trace. An older release leaves it zero.
const TRACED_UNDER: usize = 1;
const TRACE: usize = 2;

/// What tells a connection on its server, in words that the holder chooses. The first is never zero, and the last
/// tells the server.
pub type Trace = [u64; 4];

pub(super) struct Records {
    words: Words,
    pub limit: usize,
    pub salt: u64,
    /// The inode of the file whose locks are the permits. If a cleaner removes that file alone, the holders of its
    /// locks seem dead to those of the next.
    pub lock_file: u64,
    /// Its cap has been found damaged, and waiters ask at another.
    pub is_outdated: AtomicBool,
}

impl Records {
    pub fn open(directory: &Directory, account: &str, limit: usize, lock_file: u64) -> io::Result<Self> {
        let name = Self::file_name(account);
        let words = directory.words(&name, (1 + MAX_CONNECTIONS as usize) * RECORD_WORDS)?;
        directory.locks(&name)?.allocate(0..(1 + limit) * RECORD_WORDS)?;
        let salt = words.stamp(Header::Salt as usize)?;
        Ok(Self { words, limit, salt, lock_file, is_outdated: AtomicBool::new(false) })
    }

    pub fn file_name(account: &str) -> String {
        format!("permits-v{LAYOUT}-{account}")
    }

    pub fn is_intact(&self) -> bool {
        self.words.has_stamp(Header::Salt as usize, self.salt)
    }

    pub fn header(&self, word: Header) -> &AtomicU64 {
        &self.words[word as usize]
    }

    pub fn word(&self, index: usize, word: Word) -> &AtomicU64 {
        self.word_at(index, word as usize)
    }

    /// Zero if it is free.
    pub fn holder(&self, index: usize) -> usize {
        self.word(index, Word::Holder).load(SeqCst) as usize
    }

    /// `None` also if it has no holder, as one that has died leaves its times.
    pub fn time(&self, index: usize, word: Word) -> Option<u64> {
        Some(self.word(index, word).load(SeqCst)).filter(|time| *time != 0 && self.holder(index) != 0)
    }

    pub fn clear_times(&self, index: usize) {
        for word in [Word::PinnedAt, Word::BlockedAt].map(|word| self.word(index, word)) {
            // Most often there is none, and a store would take the line from other cores.
            if word.load(SeqCst) != 0 {
                word.store(0, SeqCst);
            }
        }
    }

    pub fn trace(&self, index: usize) -> Option<Trace> {
        let trace: Trace = std::array::from_fn(|at| self.word_at(index, TRACE + at).load(SeqCst));
        let is_of_this_cap = [0, self.lock_file].contains(&self.word_at(index, TRACED_UNDER).load(SeqCst));
        (trace[0] != 0 && is_of_this_cap).then_some(trace)
    }

    pub fn set_trace(&self, index: usize, trace: Option<Trace>) {
        // The first word last, so that a death in between leaves no mix of two.
        self.word_at(index, TRACE).store(0, SeqCst);
        self.word_at(index, TRACED_UNDER).store(self.lock_file, SeqCst);
        for (at, value) in trace.unwrap_or_default().into_iter().enumerate().rev() {
            self.word_at(index, TRACE + at).store(value, SeqCst);
        }
    }

    fn word_at(&self, index: usize, word: usize) -> &AtomicU64 {
        &self.words[(1 + index) * RECORD_WORDS + word]
    }
}
