//! `host_max`: a cap on connections over all processes of one user, with no daemon.
//!
//! A permit is a numbered file lock, which the kernel frees when its holder dies. That alone is the
//! cap, and its file has no content that could differ between versions. Each permit has a descriptor of its own,
//! so that it can go to another process, and a record in shared memory, which outlasts its holder.

use std::io;
use std::os::fd::{AsFd, BorrowedFd};
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::SeqCst};

use sha2::{Digest, Sha256};

use super::queue::{Queue, Waiter, is_due};
use crate::config::{MAX_CONNECTIONS, Server};
use crate::sys::shared::{Directory, Locks, Words, open_shared};

/// Part of the records' file name. Raise it when the words below change their meaning.
const LAYOUT: u32 = 1;
const RECORD_WORDS: usize = 8;
// The header, which takes the room of one record.
const SWEPT_AT: usize = 0;
const SALT: usize = 1;
// A record. A holder that has died leaves its own.
const HOLDER: usize = 0;
const TRACE: usize = 2;

/// What tells a connection on its server, in words that the holder chooses. The first is never zero.
pub type Trace = [u64; 4];

pub struct Cap {
    pub queue: Queue,
    /// A hash of the servers and the user.
    pub(super) account: String,
    pub(super) limit: usize,
    permits_name: String,
    /// Holds no lock.
    probe: Locks,
    records: Words,
}

/// Room for one connection under the cap.
pub struct Permit {
    pub(super) cap: Arc<Cap>,
    pub(super) index: usize,
    /// `None` once it has gone to another process.
    lock: Option<Locks>,
}

/// The same for all pools that share a cap.
pub fn account(server: &Server) -> u128 {
    let hosts: std::collections::BTreeSet<_> = server.endpoints.iter().map(ToString::to_string).collect();
    let digest = Sha256::digest(Vec::from_iter(hosts).join("\0") + "\0\0" + &server.user);
    u128::from_be_bytes(*digest.first_chunk().expect("32 bytes"))
}

impl Cap {
    pub fn join(shared_dir: &Path, server: &Server, limit: usize) -> Result<Arc<Self>, String> {
        open_shared(shared_dir, |directory| Self::open(directory, server, limit))
    }

    fn open(directory: Directory, server: &Server, limit: usize) -> io::Result<Arc<Self>> {
        let account = format!("{:032x}", account(server));
        let permits_name = format!("places-{account}");
        let records_name = format!("permits-v{LAYOUT}-{account}");
        let records = directory.words(&records_name, (1 + MAX_CONNECTIONS as usize) * RECORD_WORDS)?;
        directory.locks(&records_name)?.allocate(0..(1 + limit) * RECORD_WORDS)?;
        let probe = directory.locks(&permits_name)?;
        let queue = Queue::join(directory, &account, limit)?;
        Ok(Arc::new(Self { queue, account, limit, permits_name, probe, records }))
    }

    /// A free permit, if nobody ahead could use it. Otherwise, with `waits`, takes or keeps a place in line:
    /// call again when the wake-up pipe is readable, and after `Queue::heartbeat`. `before_asking` runs before any holder
    /// is asked.
    pub fn take(self: &Arc<Self>, waits: bool, before_asking: impl FnOnce()) -> io::Result<Option<Permit>> {
        let queue = &self.queue;
        let position = if waits { queue.stand() } else { u64::MAX };
        self.sweep();
        let mut is_starved = true;
        if self.may_have_room() {
            let ahead = || queue.waiters().filter(|other| other.position < position);
            let spoken_for = ahead().map(|other| other.limit).max().unwrap_or(0);
            if let Some(permit) = self.lock_free(spoken_for)? {
                if queue.leave() {
                    queue.wake_first(0);
                }
                return Ok(Some(permit));
            }
            // Only a permit that is really lacking costs somebody a connection.
            is_starved = spoken_for < self.limit || ahead().any(|other| queue.is_starved(other.row));
        }
        if waits {
            before_asking();
            queue.want(is_starved);
            if queue.is_unserved(queue.row) {
                self.ask_for_idle(queue.row);
            }
        }
        Ok(None)
    }

    /// Gives up its place in line, if it has one.
    pub fn withdraw(&self) {
        let must_ask_again = |next: Waiter| !self.queue.is_starved(next.row) || self.may_have_room();
        if self.queue.leave() && self.queue.first(|_| true).is_some_and(must_ask_again) {
            self.queue.wake_first(0);
        }
    }

    /// For a pool that may have been woken for an idle connection which it no longer has.
    pub fn ask_elsewhere(&self) {
        if let Some(waiter) = self.first_unserved(0, true) {
            self.ask_for_idle(waiter.row);
        }
    }

    /// Random, and the same for all who share the cap.
    pub(super) fn salt(&self) -> Option<u64> {
        let mut bytes = [0; 8];
        openssl::rand::rand_bytes(&mut bytes).ok()?;
        let _the_first_one_stays = self.records[SALT].compare_exchange(0, u64::from_ne_bytes(bytes), SeqCst, SeqCst);
        Some(self.records[SALT].load(SeqCst))
    }

    /// For a lock that has just been taken, or has come from another process.
    pub(super) fn own(self: &Arc<Self>, index: usize, lock: Locks) -> Permit {
        self.record(index, HOLDER).store(self.queue.row as u64, SeqCst);
        Permit { cap: self.clone(), index, lock: Some(lock) }
    }

    /// The first in line of those that only a holder can serve. No system call.
    fn first_unserved(&self, permit: usize, may_be_own: bool) -> Option<Waiter> {
        let queue = &self.queue;
        let fits = |it: &Waiter| it.limit > permit && (may_be_own || it.row != queue.row) && queue.is_unserved(it.row);
        if queue.is_wanted() { queue.first(fits) } else { None }
    }

    fn may_have_room(&self) -> bool {
        (0..self.limit).any(|index| self.holder(index) == 0)
    }

    fn lock_free(self: &Arc<Self>, first: usize) -> io::Result<Option<Permit>> {
        let mut free: Vec<_> = (first..self.limit).filter(|index| self.holder(*index) == 0).collect();
        if free.is_empty() {
            return Ok(None);
        }
        // Those of dead holders first, whose statements may still run.
        free.sort_by_cached_key(|index| self.record(*index, TRACE).load(SeqCst) == 0);
        let lock = self.queue.directory.locks(&self.permits_name)?;
        Ok(free.into_iter().find(|index| lock.try_lock(*index)).map(|index| self.own(index, lock)))
    }

    /// Frees the records of the permits of dead processes, unless somebody has just done so.
    fn sweep(&self) {
        if !is_due(&self.records[SWEPT_AT]) {
            return;
        }
        for index in 0..self.limit {
            let holder = self.holder(index) as u64;
            if holder != 0
                && !self.probe.is_held_elsewhere(index)
                && self.record(index, HOLDER).compare_exchange(holder, 0, SeqCst, SeqCst).is_ok()
            {
                self.queue.wake_first(index);
            }
        }
    }

    fn ask_for_idle(&self, waiter: usize) {
        // A sweep can race with a new holder and clear its record. That holder may be in any row.
        if self.may_have_room() {
            self.queue.wake_idle(waiter, self.queue.rows());
        } else {
            self.queue.wake_idle(waiter, (0..self.limit).map(|index| self.holder(index)));
        }
    }

    fn holder(&self, index: usize) -> usize {
        self.record(index, HOLDER).load(SeqCst) as usize
    }

    fn record(&self, index: usize, word: usize) -> &AtomicU64 {
        &self.records[(1 + index) * RECORD_WORDS + word]
    }
}

impl Permit {
    /// Whom it is owed to. With `may_be_own`, that can be its own pool.
    pub fn first_unserved(&self, may_be_own: bool) -> Option<Waiter> {
        self.cap.first_unserved(self.index, may_be_own)
    }

    /// The connection that was last opened under it, unless that is known to have ended.
    pub fn trace(&self) -> Option<Trace> {
        let trace: Trace = std::array::from_fn(|word| self.cap.record(self.index, TRACE + word).load(SeqCst));
        (trace[0] != 0).then_some(trace)
    }

    pub fn set_trace(&self, trace: Option<Trace>) {
        let word = |word| self.cap.record(self.index, TRACE + word);
        // The first word last, so that a death in between leaves no mix of two.
        word(0).store(0, SeqCst);
        trace.unwrap_or_default().into_iter().enumerate().rev().for_each(|(at, value)| word(at).store(value, SeqCst));
    }

    pub(super) fn fd(&self) -> BorrowedFd<'_> {
        self.lock.as_ref().expect("taken only with the permit").as_fd()
    }

    /// Closes this process's descriptor. The lock stays with the one that was sent.
    pub(super) fn let_go(&mut self) {
        self.lock = None;
    }
}

impl Drop for Permit {
    fn drop(&mut self) {
        let Some(lock) = &self.lock else { return };
        self.cap.record(self.index, HOLDER).store(0, SeqCst);
        // A close would not do while a stopped sender still has its copy.
        lock.unlock(self.index);
        self.cap.queue.wake_first(self.index);
    }
}

#[cfg(test)]
pub mod tests {
    use std::time::Duration;

    use super::*;
    use crate::sys::wait::{self, Interest};

    /// Rows stand in for processes: their locks conflict within one process too.
    pub fn caps<const N: usize>(limits: [usize; N]) -> (tempfile::TempDir, [Arc<Cap>; N]) {
        let parent = tempfile::tempdir().unwrap();
        let join = |limit| Cap::join(parent.path(), &Server::default(), limit).unwrap();
        let caps = limits.map(join);
        (parent, caps)
    }

    pub fn take(cap: &Arc<Cap>) -> Option<Permit> {
        cap.take(true, || ()).unwrap()
    }

    fn was_woken(cap: &Cap) -> bool {
        let woken = wait::poll(cap.queue.wake_pipe.fd(), Interest::Read, Some(Duration::ZERO));
        cap.queue.wake_pipe.clear();
        woken
    }

    /// Keeps a slow test machine from making a waiter seem dead.
    fn refresh(caps: &[&Arc<Cap>]) {
        caps.iter().for_each(|cap| assert!(take(cap).is_none()));
    }

    #[test]
    fn a_freed_permit_goes_to_the_first_in_line() {
        let (_parent, [holder, first, second]) = caps([1, 1, 1]);
        let permit = take(&holder).unwrap();
        refresh(&[&first, &second]);
        drop(permit);
        assert_eq!((was_woken(&first), was_woken(&second)), (true, false));
        assert!(take(&second).is_none() && holder.take(false, || ()).unwrap().is_none());
        assert!(take(&first).is_some());
    }

    #[test]
    fn one_waiter_costs_one_connection() {
        let (_parent, [a, b, waiter]) = caps([2, 2, 2]);
        let permits = [take(&a).unwrap(), take(&b).unwrap()];
        let promise = |permit: &Permit| permit.first_unserved(true).is_some_and(|it| a.queue.promise(it.row));
        assert!(!promise(&permits[0]));
        a.queue.advertise_idle(true);
        refresh(&[&waiter]);
        assert!(was_woken(&a));
        assert_eq!(permits.each_ref().map(promise), [true, false]);
    }

    #[test]
    fn a_stopped_waiter_is_passed_over() {
        let (_parent, [holder, stopped, next]) = caps([1, 1, 1]);
        let permit = take(&holder).unwrap();
        refresh(&[&stopped, &next]);
        stopped.queue.pass_over(permit.first_unserved(true).unwrap());
        drop(permit);
        assert!(take(&next).is_some());
    }

    #[test]
    fn a_waiter_with_a_smaller_limit_does_not_block_permits_it_cannot_use() {
        let (_parent, [holder, small, large]) = caps([1, 1, 2]);
        let _permit = take(&holder).unwrap();
        refresh(&[&small]);
        assert_eq!(take(&large).map(|permit| permit.index), Some(1));
    }

    #[test]
    fn the_permit_of_a_dead_holder_is_taken_first_and_tells_its_connection() {
        let (_parent, [dead, next]) = caps([3, 3]);
        let [first, mut second] = [(); 2].map(|()| take(&dead).unwrap());
        second.set_trace(Some([7, 0, 8, 9]));
        second.let_go();
        drop((first, second));
        next.records[SWEPT_AT].store(0, SeqCst);
        let permits = [(); 2].map(|()| take(&next).unwrap());
        assert_eq!(permits.map(|it| (it.index, it.trace())), [(1, Some([7, 0, 8, 9])), (0, None)]);
    }
}
