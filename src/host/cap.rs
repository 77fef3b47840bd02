//! `host_max`: a cap on connections over all processes of one user, with no daemon.
//!
//! A permit is a numbered file lock, which the kernel frees when its holder dies. That alone is the
//! cap, and its file has no content that could differ between versions. Each permit has a descriptor of its own,
//! so that it can go to another process.

use std::io;
use std::os::fd::{AsFd, BorrowedFd};
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;

use sha2::{Digest, Sha256};

use super::queue::{Queue, Waiter, is_due};
pub use super::records::Trace;
use super::records::{Header, Records, Word};
use super::reserve::{self, FirstPin, Marker};
use super::tidy;
use super::wish::Wish;
use crate::config::Server;
use crate::sys::shared::{Directory, Locks, open_shared};

pub struct Cap {
    pub queue: Queue,
    /// A hash of the servers and the user.
    pub(super) account: String,
    permits_name: String,
    /// Holds no lock.
    probe: Locks,
    pub(super) records: Arc<Records>,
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
        let records_name = Records::file_name(&account);
        let has_records = directory.has(&records_name);
        if !directory.has(&permits_name) {
            // The holders of the locks of a file that has been removed still write to those.
            if has_records {
                directory.remove(&records_name);
            }
            tidy::remove_unused(&directory)?;
        }
        let probe = directory.locks(&permits_name)?;
        let lock_file = directory.watch(&permits_name, &probe)?;
        let records = Records::open(&directory, &account, limit, lock_file)?.into();
        let queue = Queue::join(directory, &account, limit)?;
        let cap = Self { queue, account, permits_name, probe, records };
        if cap.is_intact() { Ok(cap.into()) } else { Err(io::ErrorKind::NotFound.into()) }
    }

    /// False once one of its files has been removed or emptied. Those who join from then on do not see this one.
    pub fn is_intact(&self) -> bool {
        let is_intact = self.queue.directory.is_intact() && self.queue.is_intact() && self.records.is_intact();
        self.records.is_outdated.store(!is_intact, SeqCst);
        is_intact
    }

    /// A free permit, if nobody ahead could use it. Otherwise, with a `wish`, takes or keeps a place in line:
    /// call again when the wake-up pipe is readable, and after `Queue::heartbeat`. `before_asking` runs before any holder
    /// is asked.
    pub fn take(self: &Arc<Self>, wish: Option<Wish>, before_asking: impl FnOnce()) -> io::Result<Option<Permit>> {
        let queue = &self.queue;
        let position = if wish.is_some() { queue.stand() } else { u64::MAX };
        // One that will not wait has no use for a later sweep.
        if is_due(self.records.header(Header::SweptAt)) || wish.is_none() && !self.may_have_room() {
            self.sweep();
        }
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
            is_starved = spoken_for < self.records.limit || ahead().any(|other| queue.is_starved(other.row));
        }
        let Some(wish) = wish else { return Ok(None) };
        before_asking();
        let waits_in_vain = wish.has_server() && self.holders_for(wish).next().is_none();
        queue.want(if waits_in_vain { wish.insisting() } else { wish }, is_starved);
        if let Some(wish) = queue.unserved(queue.row).filter(|wish| self.admits(None, *wish)) {
            self.ask_for_idle(queue.row, wish);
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

    /// For a pool that may have been woken for an idle connection which it does not give.
    pub fn ask_elsewhere(&self) {
        if let Some((waiter, wish)) = self.first_unserved(None, true, |_, _| true) {
            self.ask_for_idle(waiter.row, wish);
        }
    }

    /// Whether any process has a connection to its server.
    pub fn has_connection_for(&self, wish: Wish) -> bool {
        let fits = |index| self.records.trace(index).is_some_and(|[.., server]| wish.takes_server(server));
        (0..self.records.limit).any(|index| self.records.holder(index) != 0 && fits(index))
    }

    /// For a lock that has just been taken, or has come from another process.
    pub(super) fn own(self: &Arc<Self>, index: usize, lock: Locks) -> Permit {
        self.records.word(index, Word::Holder).store(self.queue.row as u64, SeqCst);
        Permit { cap: self.clone(), index, lock: Some(lock) }
    }

    /// The first in line of those that only a holder can serve, and that may have this permit. No system call.
    fn first_unserved(
        &self,
        permit: Option<usize>,
        may_be_own: bool,
        fits: impl Fn(Waiter, Wish) -> bool,
    ) -> Option<(Waiter, Wish)> {
        let queue = &self.queue;
        if !queue.is_wanted() {
            return None;
        }
        let is_taker = |it: &Waiter| {
            let may_have = it.limit > permit.unwrap_or(0) && (may_be_own || it.row != queue.row);
            let wish = if may_have { queue.unserved(it.row) } else { None };
            wish.is_some_and(|wish| self.admits(permit, wish) && fits(*it, wish))
        };
        loop {
            let waiter = queue.first(is_taker)?;
            // Otherwise another holder has just served it.
            if let Some(wish) = queue.unserved(waiter.row) {
                return Some((waiter, wish));
            }
        }
    }

    fn admits(&self, permit: Option<usize>, wish: Wish) -> bool {
        !wish.pins
            || reserve::admits(&self.records, permit, FirstPin { insists: wish.insists(), ..FirstPin::default() })
    }

    fn may_have_room(&self) -> bool {
        (0..self.records.limit).any(|index| self.records.holder(index) == 0)
    }

    fn lock_free(self: &Arc<Self>, first: usize) -> io::Result<Option<Permit>> {
        let records = &self.records;
        let mut free: Vec<_> = (first..records.limit).filter(|index| records.holder(*index) == 0).collect();
        if free.is_empty() {
            return Ok(None);
        }
        // Those of dead holders first, whose statements may still run.
        free.sort_by_cached_key(|index| records.trace(*index).is_none());
        let lock = self.queue.directory.locks(&self.permits_name)?;
        let Some(index) = free.into_iter().find(|index| lock.try_lock(*index)) else { return Ok(None) };
        records.clear_times(index);
        Ok(Some(self.own(index, lock)))
    }

    /// Frees the records of the permits of dead processes.
    fn sweep(&self) {
        for index in 0..self.records.limit {
            let holder = self.records.holder(index) as u64;
            if holder != 0
                && !self.probe.is_held_elsewhere(index)
                && self.records.word(index, Word::Holder).compare_exchange(holder, 0, SeqCst, SeqCst).is_ok()
            {
                self.queue.wake_first(index);
            }
        }
    }

    fn ask_for_idle(&self, waiter: usize, wish: Wish) {
        if wish.has_server() && self.queue.wake_idle(waiter, self.holders_for(wish)) {
            return;
        }
        // A sweep can race with a new holder and clear its record. That holder may be in any row.
        if self.may_have_room() {
            self.queue.wake_idle(waiter, self.queue.rows());
        } else {
            self.queue.wake_idle(waiter, (0..self.records.limit).map(|index| self.records.holder(index)));
        }
    }

    /// Of the connections that lead to its server, or are still opening.
    fn holders_for(&self, wish: Wish) -> impl Iterator<Item = usize> + Clone {
        let fits = move |index: &usize| self.records.trace(*index).is_none_or(|[.., server]| wish.takes_server(server));
        (0..self.records.limit).filter(fits).map(|index| self.records.holder(index)).filter(|row| *row != 0)
    }
}

impl Permit {
    /// Whom it is owed to, of those that fit. With `may_be_own`, that can be its own pool.
    pub fn first_unserved(&self, may_be_own: bool, fits: impl Fn(Waiter, Wish) -> bool) -> Option<(Waiter, Wish)> {
        self.cap.first_unserved(Some(self.index), may_be_own, fits)
    }

    pub fn is_of(&self, cap: &Arc<Cap>) -> bool {
        Arc::ptr_eq(&self.cap, cap)
    }

    pub fn marker(&self) -> Marker {
        Marker { records: self.cap.records.clone(), index: self.index }
    }

    /// The connection that was last opened under it, unless that is known to have ended.
    pub fn trace(&self) -> Option<Trace> {
        self.cap.records.trace(self.index)
    }

    pub fn set_trace(&self, trace: Option<Trace>) {
        self.cap.records.set_trace(self.index, trace);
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
        self.cap.records.word(self.index, Word::Holder).store(0, SeqCst);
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
        cap.take(Some(Wish::default()), || ()).unwrap()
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
        assert!(take(&second).is_none() && holder.take(None, || ()).unwrap().is_none());
        assert!(take(&first).is_some());
    }

    #[test]
    fn one_waiter_costs_one_connection() {
        let (_parent, [a, b, waiter]) = caps([2, 2, 2]);
        let permits = [take(&a).unwrap(), take(&b).unwrap()];
        let promise =
            |permit: &Permit| permit.first_unserved(true, |_, _| true).is_some_and(|(it, _)| a.queue.promise(it.row));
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
        stopped.queue.pass_over(permit.first_unserved(true, |_, _| true).unwrap().0);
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
        next.records.header(Header::SweptAt).store(0, SeqCst);
        let permits = [(); 2].map(|()| take(&next).unwrap());
        assert_eq!(permits.map(|it| (it.index, it.trace())), [(1, Some([7, 0, 8, 9])), (0, None)]);
    }

    #[test]
    fn one_that_does_not_wait_finds_the_permit_of_a_holder_that_has_just_died() {
        let (_parent, [dead, next]) = caps([1, 1]);
        take(&dead).unwrap().let_go();
        assert!(next.take(None, || ()).unwrap().is_some());
    }

    #[test]
    fn a_holder_whose_lock_file_has_been_removed_does_not_pass_for_dead() {
        let (parent, [alive]) = caps([1]);
        let permit = take(&alive).unwrap();
        permit.set_trace(Some([7, 0, 8, 9]));
        alive.queue.directory.remove(&alive.permits_name);
        let next = Cap::join(parent.path(), &Server::default(), 1).unwrap();
        next.records.header(Header::SweptAt).store(0, SeqCst);
        let new_permit = take(&next).unwrap();
        assert_eq!((new_permit.trace(), alive.is_intact()), (None, false));
        drop(permit);
        assert_eq!(next.records.holder(0), next.queue.row);
    }
}
