//! r2d2 holds the idle connections, and all other open ones are behind its guards.
//!
//! Its `connect` only takes in a connection that has logged in already. So logins run side by side,
//! their errors keep their type, and its retry loop never runs. What its hooks discard comes back
//! here, to be closed outside the pool's lock.
//!
//! Only the housekeeper can make r2d2 take in a connection. So the guard of one that goes to another
//! process is kept, vacant, and the next to come gets it at once.

use std::collections::VecDeque;
use std::ops::{Deref, DerefMut};
use std::sync::Arc;
use std::time::Duration;
use std::{fmt, io};

use parking_lot::Mutex;
use scheduled_thread_pool::ScheduledThreadPool;

use super::entry::Entry;
use crate::stats::meter::Reason;

type Slot<C> = Option<Box<Entry<C>>>;
type Entries<C> = Arc<Mutex<VecDeque<Box<Entry<C>>>>>;

/// A connection that is out of r2d2. Only the pool may drop it.
pub struct Guard<C: Send + 'static>(r2d2::PooledConnection<Manager<C>>);

impl<C: Send + 'static> Guard<C> {
    /// Hands it back to r2d2, on top of the others.
    pub(super) fn keep(mut self) {
        self.closes = None;
    }
}

impl<C: Send + 'static> Deref for Guard<C> {
    type Target = Entry<C>;

    fn deref(&self) -> &Entry<C> {
        self.0.as_ref().expect("a vacant guard stays in `Idle`")
    }
}

impl<C: Send + 'static> DerefMut for Guard<C> {
    fn deref_mut(&mut self) -> &mut Entry<C> {
        self.0.as_mut().expect("a vacant guard stays in `Idle`")
    }
}

pub struct Manager<C> {
    arriving: Entries<C>,
}

impl<C: Send + 'static> r2d2::ManageConnection for Manager<C> {
    type Connection = Slot<C>;
    type Error = io::Error;

    fn connect(&self) -> io::Result<Self::Connection> {
        Ok(Some(self.arriving.lock().pop_front().expect("one for each that r2d2 was asked to make")))
    }

    /// Refuses a drained connection. Any other counts as broken until it is handed back in order,
    /// so that a guard which a panic drops does not make it idle.
    fn is_valid(&self, slot: &mut Self::Connection) -> io::Result<()> {
        let entry = slot.as_mut().expect("r2d2 keeps no vacant one");
        let retired = entry.generation.get();
        entry.closes = Some(retired.copied().unwrap_or(Reason::Broken));
        retired.map_or(Ok(()), |_| Err(io::ErrorKind::ConnectionAborted.into()))
    }

    fn has_broken(&self, slot: &mut Self::Connection) -> bool {
        slot.as_ref().is_none_or(|entry| entry.closes.is_some())
    }
}

struct Discard<C>(Entries<C>);

impl<C: Send + 'static> r2d2::CustomizeConnection<Slot<C>, io::Error> for Discard<C> {
    fn on_release(&self, slot: Slot<C>) {
        self.0.lock().extend(slot);
    }
}

impl<C> fmt::Debug for Discard<C> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("Discard")
    }
}

pub struct Idle<C: Send + 'static> {
    /// Only while there are connections, as r2d2 reserves memory for `max` of them.
    pool: Option<r2d2::Pool<Manager<C>>>,
    max: usize,
    thread: Arc<ScheduledThreadPool>,
    arriving: Entries<C>,
    discarded: Entries<C>,
    vacant: Vec<Guard<C>>,
}

impl<C: Send + 'static> Idle<C> {
    pub fn new(max: usize, thread: Arc<ScheduledThreadPool>) -> Self {
        Self { pool: None, max, thread, arriving: Arc::default(), discarded: Arc::default(), vacant: Vec::new() }
    }

    /// For a connection that leaves this process alive.
    pub fn remove(&mut self, mut guard: Guard<C>) -> Box<Entry<C>> {
        let entry = guard.0.take().expect("a vacant guard stays in `Idle`");
        self.vacant.push(guard);
        entry
    }

    /// Puts it behind a vacant guard, or gives it back for `add`.
    pub fn fill(&mut self, mut entry: Box<Entry<C>>) -> Result<Guard<C>, Box<Entry<C>>> {
        let Some(mut guard) = self.vacant.pop() else { return Err(entry) };
        entry.closes = Some(Reason::Broken);
        *guard.0 = Some(entry);
        Ok(guard)
    }

    /// On the housekeeper, which is r2d2's thread too. r2d2 takes it in before the next turn.
    pub fn add(&mut self, entry: Box<Entry<C>>) {
        let pool = self.pool.get_or_insert_with(|| {
            r2d2::Pool::builder()
                .max_size(self.max as u32)
                .min_idle(Some(0))
                .idle_timeout(None)
                .max_lifetime(None)
                .thread_pool(self.thread.clone())
                .error_handler(Box::new(r2d2::NopErrorHandler))
                .connection_customizer(Box::new(Discard(self.discarded.clone())))
                .build_unchecked(Manager { arriving: self.arriving.clone() })
        });
        self.arriving.lock().push_back(entry);
        // r2d2 makes a connection only when it is asked for one and has none.
        let others: Vec<_> = std::iter::from_fn(|| pool.get_timeout(Duration::ZERO).ok().map(Guard)).collect();
        others.into_iter().rev().for_each(Guard::keep);
    }

    /// Once the last connection has closed.
    pub fn shrink(&mut self) {
        self.vacant.clear();
        self.pool = None;
    }

    pub fn is_adding(&self) -> bool {
        !self.arriving.lock().is_empty()
    }

    /// The connection that was kept last.
    pub fn take(&self) -> Option<Guard<C>> {
        self.pool.as_ref()?.try_get().map(Guard)
    }

    /// Of those that fit, the one that was kept last.
    pub fn take_first(&self, fits: impl Fn(&Entry<C>) -> bool) -> Option<Guard<C>> {
        let mut lifted = Vec::new();
        let found = loop {
            match self.take() {
                Some(entry) if !fits(&entry) => lifted.push(entry),
                found => break found,
            }
        };
        lifted.into_iter().rev().for_each(Guard::keep);
        found
    }

    /// Longest idle first.
    pub fn take_all(&self) -> Vec<Guard<C>> {
        let mut all: Vec<_> = std::iter::from_fn(|| self.take()).collect();
        all.sort_by_key(|entry| entry.idle_since);
        all
    }

    /// Below those that were used since, so that the ones which are not needed reach `idle_timeout`.
    pub fn keep_in_order(&self, entry: Guard<C>) {
        let since = entry.idle_since;
        let mut lifted = vec![entry];
        while let Some(top) = self.take() {
            if lifted.push_mut(top).idle_since <= since {
                break;
            }
        }
        lifted.sort_by_key(|entry| entry.idle_since);
        lifted.into_iter().for_each(Guard::keep);
    }

    pub fn next_discarded(&self) -> Option<Box<Entry<C>>> {
        self.discarded.lock().pop_front()
    }
}
