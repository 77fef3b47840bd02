//! One result of a statement, its rows packed into a single allocation.

use std::sync::Arc;

use mysql::{Column, Row};

use super::value::{self, Cell};

// A cell starts with a tag. Smaller tags are the length of the text that follows.
const NULL: u8 = 251;
const LONG_TEXT: u8 = 252;
const SHORT_INT: u8 = 253;
const INT: u8 = 254;
const FLOAT: u8 = 255;

thread_local! {
    static BUFFERED: std::cell::Cell<usize> = const { std::cell::Cell::new(0) };
}

/// Bytes in all of this thread's results, which PHP's own count of memory does not see.
pub fn buffered_bytes() -> usize {
    BUFFERED.get()
}

#[derive(Default)]
pub struct ResultSet {
    /// Empty for a statement that returns no rows.
    pub columns: Arc<[Column]>,
    /// Rows affected, or rows buffered.
    pub row_count: u64,
    pub insert_id: u64,
    pub warnings: u16,
    is_text: bool,
    packed: Vec<u8>,
    next_row: usize,
    /// Where each cell of the current row starts.
    cells: Vec<usize>,
}

impl ResultSet {
    pub(super) fn new(columns: Arc<[Column]>, is_text: bool) -> Self {
        let mut result = Self::default();
        (result.columns, result.is_text) = (columns, is_text);
        result
    }

    pub(super) fn push(&mut self, row: &Row, scratch: &mut Vec<u8>) {
        let before = self.packed.len();
        for (index, column) in self.columns.iter().enumerate() {
            let cell = row.as_ref(index).map_or(Cell::Null, |value| value::from_wire(value, column, scratch));
            pack(cell, &mut self.packed);
        }
        BUFFERED.set(BUFFERED.get() + self.packed.len() - before);
    }

    pub fn forget_rows(&mut self) {
        BUFFERED.set(BUFFERED.get() - self.packed.len());
        self.packed.clear();
        self.packed.shrink_to(4096);
        self.cells.clear();
        self.next_row = 0;
    }

    /// Moves to the next row, if one is buffered.
    pub fn advance(&mut self) -> bool {
        self.cells.clear();
        if self.next_row == self.packed.len() {
            return false;
        }
        let mut next = self.next_row;
        self.cells.extend((0..self.columns.len()).map(|_| {
            let start = next;
            next += unpack(&self.packed[start..]).1;
            start
        }));
        self.next_row = next;
        true
    }

    /// A cell of the current row. With `as_sent`, numbers that came as text stay text.
    #[inline(always)]
    pub fn cell(&self, index: usize, as_sent: bool) -> Option<Cell<'_>> {
        Some(match unpack(&self.packed[*self.cells.get(index)?..]).0 {
            Cell::Text(text) if self.is_text && !as_sent => value::from_text(text, &self.columns[index]),
            cell => cell,
        })
    }
}

impl Drop for ResultSet {
    fn drop(&mut self) {
        BUFFERED.set(BUFFERED.get() - self.packed.len());
    }
}

#[inline(always)]
fn pack(cell: Cell, packed: &mut Vec<u8>) {
    let mut tagged = |tag: u8, bytes: &[u8]| {
        packed.push(tag);
        packed.extend_from_slice(bytes);
    };
    match cell {
        Cell::Null => tagged(NULL, &[]),
        Cell::Int(number) => match i32::try_from(number) {
            Ok(short) => tagged(SHORT_INT, &short.to_ne_bytes()),
            Err(_) => tagged(INT, &number.to_ne_bytes()),
        },
        Cell::Float(number) => tagged(FLOAT, &number.to_ne_bytes()),
        Cell::Text(text) if text.len() < NULL.into() => tagged(text.len() as u8, text),
        Cell::Text(text) => {
            tagged(LONG_TEXT, &text.len().to_ne_bytes());
            packed.extend_from_slice(text);
        }
    }
}

/// The first cell and its packed length.
#[inline(always)]
fn unpack(packed: &[u8]) -> (Cell<'_>, usize) {
    fn fixed<const N: usize>(packed: &[u8]) -> [u8; N] {
        *packed[1..].first_chunk().expect("written by pack")
    }
    match packed[0] {
        NULL => (Cell::Null, 1),
        SHORT_INT => (Cell::Int(i32::from_ne_bytes(fixed(packed)).into()), 5),
        INT => (Cell::Int(i64::from_ne_bytes(fixed(packed))), 9),
        FLOAT => (Cell::Float(f64::from_ne_bytes(fixed(packed))), 9),
        LONG_TEXT => {
            let (start, length) = (1 + size_of::<usize>(), usize::from_ne_bytes(fixed(packed)));
            (Cell::Text(&packed[start..start + length]), start + length)
        }
        length => (Cell::Text(&packed[1..=length.into()]), 1 + usize::from(length)),
    }
}
