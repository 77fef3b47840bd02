//! The bytes in which a session goes to another process of the same build. Each list of SETs is written once.

use std::time::Instant;

use borsh::{BorshDeserialize, BorshSerialize};

use super::context::{Context, Sets};
use crate::sys::shared::{from_clock, to_clock};

/// In place of a list's number. Its beginning and its last statement follow.
const NEW: u32 = u32::MAX;

pub struct Packer {
    pub bytes: Vec<u8>,
    /// Those that have been written, by number.
    lists: Vec<Sets>,
}

impl Packer {
    pub fn new() -> Self {
        Self { bytes: Vec::with_capacity(2048), lists: vec![Sets::default()] }
    }

    pub fn put(&mut self, value: &(impl BorshSerialize + ?Sized)) {
        value.serialize(&mut self.bytes).expect("a Vec takes all");
    }

    pub fn time(&mut self, instant: Instant) {
        self.put(&to_clock(instant));
    }

    pub fn context(&mut self, context: &Context) {
        self.put(&context.database);
        self.sets(&context.sets);
    }

    pub fn sets(&mut self, sets: &Sets) {
        if let Some(number) = self.lists.iter().position(|known| known == sets) {
            return self.put(&(number as u32));
        }
        let (sql, earlier) = sets.split_last().expect("the empty list is known");
        self.put(&NEW);
        self.sets(earlier);
        self.put(&(sql, sets.escaping()));
        self.lists.push(sets.clone());
    }
}

/// Gives `None` for bytes that are not what is asked for.
pub struct Unpacker<'a> {
    pub bytes: &'a [u8],
    lists: Vec<Sets>,
}

impl<'a> Unpacker<'a> {
    pub fn new(bytes: &'a [u8]) -> Self {
        Self { bytes, lists: vec![Sets::default()] }
    }

    pub fn get<T: BorshDeserialize>(&mut self) -> Option<T> {
        T::deserialize(&mut self.bytes).ok()
    }

    pub fn time(&mut self) -> Option<Instant> {
        from_clock(self.get()?)
    }

    /// A count, and so many items.
    pub fn list<T, L: FromIterator<T>>(&mut self, item: impl Fn(&mut Self) -> Option<T>) -> Option<L> {
        (0..self.get::<usize>()?).map(|_| item(self)).collect()
    }

    pub fn context(&mut self) -> Option<Context> {
        Some(Context { database: self.get()?, sets: self.sets()? })
    }

    pub fn sets(&mut self) -> Option<Sets> {
        let (mut added, mut number) = (0, self.get::<u32>()?);
        while number == NEW {
            (added, number) = (added + 1, self.get()?);
        }
        let mut sets = self.lists.get(number as usize)?.clone();
        for _ in 0..added {
            let (sql, escaping): (Vec<u8>, Option<_>) = self.get()?;
            sets = sets.then(&sql, escaping?);
            self.lists.push(sets.clone());
        }
        Some(sets)
    }
}
