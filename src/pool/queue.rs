//! First come, first served. What is granted stays here until it is collected, so a waiter that
//! dies in between loses nothing.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use crate::sys::wait::Signal;

/// A place in line. Joining again with the same ticket keeps the place.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Ticket(u64);

impl Ticket {
    pub fn next() -> Self {
        static ISSUED: AtomicU64 = AtomicU64::new(0);
        Self(ISSUED.fetch_add(1, Ordering::Relaxed))
    }
}

pub struct Queue<T> {
    waiting: BTreeMap<Ticket, Arc<Signal>>,
    granted: BTreeMap<Ticket, T>,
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

    /// The signal is raised when something has been granted.
    pub fn join(&mut self, ticket: Ticket) -> Arc<Signal> {
        self.waiting.entry(ticket).or_default().clone()
    }

    /// Hands `item` to the first in line, or back if nobody waits.
    pub fn grant(&mut self, item: T) -> Option<T> {
        let Some((ticket, signal)) = self.waiting.pop_first() else { return Some(item) };
        self.granted.insert(ticket, item);
        signal.raise();
        None
    }

    pub fn collect(&mut self, ticket: Ticket) -> Option<T> {
        self.granted.remove(&ticket)
    }

    /// Leaves the line, with whatever was granted at the last moment.
    pub fn leave(&mut self, ticket: Ticket) -> Option<T> {
        self.waiting.remove(&ticket);
        self.collect(ticket)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_waiter_that_rejoins_keeps_its_place() {
        let mut queue = Queue::default();
        let (first, second) = (Ticket::next(), Ticket::next());
        let signals = [queue.join(second), queue.join(first)];
        assert_eq!(queue.grant('a'), None);
        assert_eq!(signals.map(|signal| signal.take()), [false, true]);
        assert_eq!((queue.collect(second), queue.collect(first)), (None, Some('a')));
    }

    #[test]
    fn a_waiter_that_left_gets_nothing() {
        let mut queue = Queue::default();
        let ticket = Ticket::next();
        queue.join(ticket);
        assert_eq!(queue.leave(ticket), None);
        assert_eq!(queue.grant('a'), Some('a'));
    }
}
