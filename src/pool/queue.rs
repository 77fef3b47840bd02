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

pub struct Queue<T> {
    waiting: BTreeMap<Waiter, Arc<Signal>>,
    granted: BTreeMap<Waiter, T>,
}

impl<T> Default for Queue<T> {
    fn default() -> Self {
        Self { waiting: BTreeMap::new(), granted: BTreeMap::new() }
    }
}

impl<T> Queue<T> {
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
        self.waiting.first_key_value().map(|(waiter, signal)| (*waiter, signal))
    }

    pub fn last_signal(&self) -> Option<Arc<Signal>> {
        self.waiting.last_key_value().map(|(_, signal)| signal.clone())
    }

    /// The signal says when something has been granted.
    pub fn join(&mut self, waiter: Waiter) -> Arc<Signal> {
        self.waiting.entry(waiter).or_default().clone()
    }

    /// Hands `item` to the first in line, whose signal the caller must raise. `None` if nobody waits.
    pub fn grant(&mut self, item: T) -> Option<Arc<Signal>> {
        let (waiter, signal) = self.waiting.pop_first()?;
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
