//! One result of a statement. Its rows stay as they came, and a cell is converted when it is asked for.

use std::ops::Range;
use std::sync::Arc;

use mysql_common::constants::StatusFlags;

use super::value::{Cell, Decoder};
use crate::protocol::row::{self, Format};
use crate::protocol::{Bytes, Column, Status};

/// A list of results doubles as it grows.
const OVERHEAD: usize = 2 * size_of::<ResultSet>();

thread_local! {
    static BUFFERED: std::cell::Cell<usize> = const { std::cell::Cell::new(0) };
}

/// Bytes in all of this thread's results, which PHP's own count of memory does not see.
pub fn buffered_bytes() -> usize {
    BUFFERED.get()
}

/// At the end of a request, for the results that a fatal error has kept from being dropped.
pub fn forget_buffered_bytes() {
    BUFFERED.set(0);
}

#[derive(Default)]
pub struct ResultSet {
    /// Empty for a statement that returns no rows.
    pub columns: Arc<[Column]>,
    /// Rows affected, or rows buffered.
    pub row_count: u64,
    pub insert_id: u64,
    pub warnings: u16,
    /// As the server said at its end.
    pub in_transaction: bool,
    /// The server has announced a further result, with the columns.
    pub is_followed: bool,
    format: Format,
    rows: Bytes,
    /// Its part of `buffered_bytes`.
    bytes: usize,
    /// Where the current row lies, and so the next one starts.
    row: Range<usize>,
    has_row: bool,
    /// One for each column, from the first row on.
    slots: Vec<Slot>,
}

struct Slot {
    decoder: Decoder,
    /// Within the current row, which is never over 1 GiB.
    cell: Option<Range<u32>>,
}

impl ResultSet {
    pub(crate) fn with_columns(columns: Arc<[Column]>, format: Format, status: &Status) -> Self {
        let mut result = Self::default();
        result.count(OVERHEAD + columns.iter().map(Column::bytes).sum::<usize>());
        (result.columns, result.format) = (columns, format);
        result.is_followed = status.flags.contains(StatusFlags::SERVER_MORE_RESULTS_EXISTS);
        result
    }

    pub(crate) fn without_rows(status: &Status) -> Self {
        let mut result = Self::default();
        (result.row_count, result.insert_id, result.warnings) =
            (status.affected_rows, status.insert_id, status.warnings);
        result.count(OVERHEAD);
        result
    }

    /// Has `replace` put other rows in place of the present ones.
    pub(crate) fn fill(&mut self, replace: impl FnOnce(&mut Bytes)) {
        let before = self.rows.len();
        replace(&mut self.rows);
        self.rows.shrink_to(4096);
        self.count(self.bytes - before + self.rows.len());
        (self.row, self.has_row) = (0..0, false);
    }

    /// Moves to the next row, if one is buffered.
    pub fn advance(&mut self) -> bool {
        let start = self.row.end + row::HEADER;
        self.has_row = start <= self.rows.len();
        if !self.has_row {
            return false;
        }
        if self.slots.is_empty() {
            let slot = |column| Slot { decoder: Decoder::of(column, self.format), cell: None };
            self.slots = self.columns.iter().map(slot).collect();
        }
        let slots = &mut self.slots[..self.columns.len()];
        let length = row::split(&self.rows[start..], &self.columns, self.format, |index, cell| {
            slots[index].cell = cell.map(|cell| cell.start as u32..cell.end as u32)
        });
        self.row = start..start + length.expect("checked when it came");
        true
    }

    /// Shows a cell of the current row. With `as_sent`, numbers that came as text stay text.
    #[inline(always)]
    pub fn with_cell<R>(&self, index: usize, as_sent: bool, read: impl FnOnce(Cell) -> R) -> Option<R> {
        let Slot { decoder, cell } = self.slots.get(index).filter(|_| self.has_row)?;
        let Some(cell) = cell else { return Some(read(Cell::Null)) };
        let bytes = self.rows.get(self.row.start + cell.start as usize..self.row.start + cell.end as usize)?;
        Some(decoder.decode(bytes, as_sent, read))
    }

    fn count(&mut self, bytes: usize) {
        BUFFERED.set(BUFFERED.get().saturating_sub(std::mem::replace(&mut self.bytes, bytes)) + bytes);
    }
}

impl Drop for ResultSet {
    fn drop(&mut self) {
        self.count(0);
    }
}
