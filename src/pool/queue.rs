//! First come, first served. What is granted stays here until it is collected, so a waiter that
//! dies in between loses nothing.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use crate::sys::wait::Signal;

/// A caller, ordered by when it first came. One that joins a queue again keeps its position.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Waiter(u64);

impl Waiter {
    pub fn next() -> Self {
        static ISSUED: AtomicU64 = AtomicU64::new(0);
        Self(ISSUED.fetch_add(1, Ordering::Relaxed))
    }
}

/// `T` is what is granted, and `N` what a waiter needs of it.
pub struct Queue<T, N = ()> {
    waiting: BTreeMap<Waiter, (Arc<Signal>, N)>,
    granted: BTreeMap<Waiter, T>,
}

impl<T, N> Default for Queue<T, N> {
    fn default() -> Self {
        Self { waiting: BTreeMap::new(), granted: BTreeMap::new() }
    }
}

impl<T, N> Queue<T, N> {
    pub fn len(&self) -> usize {
        self.waiting.len()
    }

    pub fn is_empty(&self) -> bool {
        self.waiting.is_empty()
    }

    /// Nobody waits, and nothing is left to be collected.
    pub fn is_unused(&self) -> bool {
        self.waiting.is_empty() && self.granted.is_empty()
    }

    pub fn has(&self, waiter: Waiter) -> bool {
        self.waiting.contains_key(&waiter)
    }

    pub fn first(&self) -> Option<(Waiter, &Arc<Signal>)> {
        self.waiting.first_key_value().map(|(waiter, (signal, _))| (*waiter, signal))
    }

    /// In their order.
    pub fn needs(&self) -> impl Iterator<Item = (Waiter, &N)> {
        self.waiting.iter().map(|(waiter, (_, need))| (*waiter, need))
    }

    pub fn need_mut(&mut self, waiter: Waiter) -> Option<&mut N> {
        self.waiting.get_mut(&waiter).map(|(_, need)| need)
    }

    pub fn last_signal(&self) -> Option<Arc<Signal>> {
        self.waiting.last_key_value().map(|(_, (signal, _))| signal.clone())
    }

    /// The signal says when something has been granted.
    pub fn join(&mut self, waiter: Waiter, need: N) -> Arc<Signal> {
        self.waiting.entry(waiter).or_insert_with(|| (Arc::default(), need)).0.clone()
    }

    /// Hands `item` to the first in line, whose signal the caller must raise. `None` if nobody waits.
    pub fn grant(&mut self, item: T) -> Option<Arc<Signal>> {
        let (first, _) = self.first()?;
        self.grant_to(first, item)
    }

    pub fn grant_to(&mut self, waiter: Waiter, item: T) -> Option<Arc<Signal>> {
        let (signal, _) = self.waiting.remove(&waiter)?;
        self.granted.insert(waiter, item);
        Some(signal)
    }

    pub fn collect(&mut self, waiter: Waiter) -> Option<T> {
        self.granted.remove(&waiter)
    }

    /// Leaves the line, with whatever was granted at the last moment.
    pub fn leave(&mut self, waiter: Waiter) -> Option<T> {
        self.waiting.remove(&waiter);
        self.collect(waiter)
    }
}
