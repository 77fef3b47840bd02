//! The phases of a connection, and how many connections are in each.

use std::time::Instant;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Phase {
    /// Or closing to make way for its replacement.
    Opening,
    Idle,
    /// Borrowed, or granted to a waiter.
    InUse,
    /// The housekeeper awaits its replies, which have been due since then.
    Returning(Instant),
    /// Or on its way to another process.
    Closing,
}

#[derive(Default)]
pub struct Counts {
    pub opening: usize,
    pub idle: usize,
    pub in_use: usize,
    pub returning: Vec<Instant>,
    pub closing: usize,
}

impl Counts {
    pub fn enter(&mut self, phase: Phase) {
        match phase {
            Phase::Opening => self.opening += 1,
            Phase::Idle => self.idle += 1,
            Phase::InUse => self.in_use += 1,
            Phase::Returning(since) => self.returning.push(since),
            Phase::Closing => self.closing += 1,
        }
    }

    pub fn leave(&mut self, phase: Phase) {
        match phase {
            Phase::Opening => self.opening -= 1,
            Phase::Idle => self.idle -= 1,
            Phase::InUse => self.in_use -= 1,
            Phase::Returning(since) => {
                let position = self.returning.iter().position(|other| *other == since);
                self.returning.swap_remove(position.expect("it entered"));
            }
            Phase::Closing => self.closing -= 1,
        }
    }

    /// Open, and with no borrower.
    pub fn unused(&self) -> usize {
        self.idle + self.returning.len()
    }

    pub fn open(&self) -> usize {
        self.unused() + self.in_use
    }

    /// All that count against `$max`.
    pub fn total(&self) -> usize {
        self.open() + self.opening + self.closing
    }
}
