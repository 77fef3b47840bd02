//! r2d2 holds the idle connections, and all other open ones are behind its guards.
//!
//! Its `connect` only takes in a connection that has logged in already. So logins run side by side,
//! their errors keep their type, and its retry loop never runs. What its hooks discard comes back
//! here, to be closed outside the pool's lock.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::{Duration, Instant};
use std::{fmt, io};

use once_cell::sync::OnceCell;
use parking_lot::Mutex;
use scheduled_thread_pool::ScheduledThreadPool;

use super::census::Phase;
use super::tenant::Tenant;
use crate::host::cap::Permit;
use crate::host::meter::Reason;

/// Shared by the connections opened between two drains. Once set, it says why they close.
pub type Generation = Arc<OnceCell<Reason>>;

/// What becomes of a connection when its guard is dropped.
#[derive(Clone, Copy)]
pub enum Fate {
    Keep,
    Close(Reason),
}

pub struct Entry<C> {
    pub connection: C,
    /// Whose `$max` it counts against, and who had it until this one's database has been entered.
    pub tenant: Arc<Tenant>,
    pub former: Option<Arc<Tenant>>,
    pub permit: Option<Permit>,
    pub phase: Phase,
    pub fate: Fate,
    pub generation: Generation,
    pub opened: Instant,
    pub expires: Option<Instant>,
    pub idle_since: Instant,
    /// When the server was last known to be there.
    pub checked: Instant,
}

pub type Guard<C> = r2d2::PooledConnection<Manager<C>>;

type Entries<C> = Arc<Mutex<VecDeque<Box<Entry<C>>>>>;

pub struct Manager<C> {
    arriving: Entries<C>,
}

impl<C: Send + 'static> r2d2::ManageConnection for Manager<C> {
    type Connection = Box<Entry<C>>;
    type Error = io::Error;

    fn connect(&self) -> io::Result<Self::Connection> {
        Ok(self.arriving.lock().pop_front().expect("one for each that r2d2 was asked to make"))
    }

    /// Refuses a drained connection. Any other counts as broken until it is handed back in order,
    /// so that a guard which a panic drops does not make it idle.
    fn is_valid(&self, entry: &mut Self::Connection) -> io::Result<()> {
        let retired = entry.generation.get();
        entry.fate = Fate::Close(retired.copied().unwrap_or(Reason::Broken));
        retired.map_or(Ok(()), |_| Err(io::ErrorKind::ConnectionAborted.into()))
    }

    fn has_broken(&self, entry: &mut Self::Connection) -> bool {
        matches!(entry.fate, Fate::Close(_))
    }
}

struct Discard<C>(Entries<C>);

impl<C: Send + 'static> r2d2::CustomizeConnection<Box<Entry<C>>, io::Error> for Discard<C> {
    fn on_release(&self, entry: Box<Entry<C>>) {
        self.0.lock().push_back(entry);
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
}

impl<C: Send + 'static> Idle<C> {
    pub fn new(max: usize, thread: Arc<ScheduledThreadPool>) -> Self {
        Self { pool: None, max, thread, arriving: Arc::default(), discarded: Arc::default() }
    }

    /// On the housekeeper, which is r2d2's thread too. r2d2 takes it in before the next turn.
    pub fn add(&mut self, entry: Entry<C>) {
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
        self.arriving.lock().push_back(entry.into());
        // r2d2 makes a connection only when it is asked for one and has none.
        let others: Vec<_> = std::iter::from_fn(|| pool.get_timeout(Duration::ZERO).ok()).collect();
        others.into_iter().rev().for_each(Self::keep);
    }

    /// Once the last connection has closed.
    pub fn shrink(&mut self) {
        self.pool = None;
    }

    pub fn is_adding(&self) -> bool {
        !self.arriving.lock().is_empty()
    }

    /// The connection that was kept last.
    pub fn take(&self) -> Option<Guard<C>> {
        self.pool.as_ref()?.try_get()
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
        lifted.into_iter().rev().for_each(Self::keep);
        found
    }

    /// Longest idle first.
    pub fn take_all(&self) -> Vec<Guard<C>> {
        let mut all: Vec<_> = std::iter::from_fn(|| self.take()).collect();
        all.sort_by_key(|entry| entry.idle_since);
        all
    }

    pub fn keep(mut entry: Guard<C>) {
        entry.fate = Fate::Keep;
    }

    /// Below those that were used since, so that the ones which are not needed reach `idle_timeout`.
    pub fn keep_in_order(&self, entry: Guard<C>) {
        let (since, mut lifted) = (entry.idle_since, vec![entry]);
        while let Some(top) = self.take() {
            if lifted.push_mut(top).idle_since <= since {
                break;
            }
        }
        lifted.sort_by_key(|entry| entry.idle_since);
        lifted.into_iter().for_each(Self::keep);
    }

    pub fn next_discarded(&self) -> Option<Box<Entry<C>>> {
        self.discarded.lock().pop_front()
    }
}
