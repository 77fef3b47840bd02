//! Requests that pin one connection and then need a second deadlock if their first pins take all there are. So the
//! last one is kept back from a first pin: for good while second connections are being asked for, and otherwise for
//! as long as it takes to find that out.

use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;
use std::time::Duration;

use super::records::{Header, Records, Word};
use crate::sys::clock::{clock, is_within};

/// How long after its first pin a request has to ask for its second connection, if none has been seen before.
const GRACE: Duration = Duration::from_millis(300);
/// How long a second connection is remembered.
const MEMORY: Duration = Duration::from_secs(60);
/// After so long with a connection to spare, the grace begins again.
const CALM: Duration = Duration::from_secs(10);

/// A first pin, as far as its own pool knows.
#[derive(Clone, Copy, Default)]
pub struct FirstPin {
    /// It would take the last that the pool's `$max` allows.
    pub is_last_of_pool: bool,
    /// Its caller cannot wait for the grace to end.
    pub insists: bool,
}

/// Whether a first pin may have the connection of this permit, or with `None` any that is not pinned.
pub(super) fn admits(records: &Records, permit: Option<usize>, pin: FirstPin) -> bool {
    let pinned_at = |index| records.time(index, Word::PinnedAt).filter(|_| Some(index) != permit);
    let has_two_unpinned = (0..records.limit).filter(|index| pinned_at(*index).is_none()).nth(1).is_some();
    if records.limit < 2 || has_two_unpinned && !pin.is_last_of_pool {
        return true;
    }
    if is_within(records.header(Header::SecondAskedAt).load(SeqCst), MEMORY) {
        return false;
    }
    let now = clock();
    if !is_within(records.header(Header::CrowdedAt).load(SeqCst), CALM) {
        records.header(Header::CrowdedSince).store(now, SeqCst);
    }
    records.header(Header::CrowdedAt).store(now, SeqCst);
    let may_still_ask = (0..records.limit).filter_map(pinned_at).any(|since| is_within(since, GRACE));
    pin.insists || !may_still_ask || !is_within(records.header(Header::CrowdedSince).load(SeqCst), GRACE)
}

/// Shows all processes what the borrower of one connection is doing. Makes no system call.
#[derive(Clone)]
pub struct Marker {
    pub(super) records: Arc<Records>,
    pub(super) index: usize,
}

impl Marker {
    pub fn admits(&self, pin: FirstPin) -> bool {
        admits(&self.records, Some(self.index), pin)
    }

    pub fn set_pinned(&self) {
        self.records.word(self.index, Word::PinnedAt).store(clock(), SeqCst);
    }

    /// It is neither pinned nor blocked.
    pub fn clear(&self) {
        self.records.clear_times(self.index);
    }

    /// Its borrower uses another connection beside it.
    pub fn note_second(&self) {
        self.records.header(Header::SecondAskedAt).store(clock(), SeqCst);
    }

    /// Since when its borrower waits for another connection.
    pub fn set_blocked(&self, since: Option<u64>) {
        self.records.word(self.index, Word::BlockedAt).store(since.unwrap_or(0), SeqCst);
    }

    /// Of the first `count` permits, which are those that the waiting pool can have.
    pub fn are_all_blocked(&self, count: usize) -> bool {
        let is_blocked = |index| self.records.time(index, Word::BlockedAt).is_some();
        !self.records.is_outdated.load(SeqCst) && (0..count).all(is_blocked)
    }

    /// Whether no other borrower among those has begun to wait later.
    pub fn is_blocked_last(&self, count: usize) -> bool {
        let last = (0..count).max_by_key(|index| self.records.time(*index, Word::BlockedAt));
        last == Some(self.index)
    }
}
