//! One result of a statement. Its rows stay as they came, and a cell is converted when it is asked for.

use std::ops::Range;
use std::sync::Arc;

use mysql_common::constants::StatusFlags;
use mysql_common::io::BufMutExt;

use super::value::{Cell, Decoder};
use crate::protocol::row::{self, Format};
use crate::protocol::{Bytes, Column, Status, WholeResult};
use crate::sys::scope::{PerRequest, Visit};

/// A list of results doubles as it grows.
const OVERHEAD: usize = 2 * size_of::<ResultSet>();

thread_local! {
    static BUFFERED: PerRequest<usize> = const { PerRequest::new() };
}

/// Bytes in all of this request's results, which PHP's own count of memory does not see.
pub fn buffered_bytes() -> usize {
    BUFFERED.visit(|total| *total)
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
    /// It has come with all of its rows: their number, and the warnings at their end.
    whole: Option<(u64, u16)>,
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

    pub(crate) fn of_whole(whole: &WholeResult, is_followed: bool) -> Self {
        if whole.columns.is_empty() {
            return Self::without_rows(&whole.status);
        }
        let mut result = Self::with_columns(whole.columns.clone(), whole.format, &whole.status);
        result.is_followed = is_followed;
        result.whole = Some((whole.row_count, whole.status.warnings));
        result.fill(|rows| rows.set(&whole.rows));
        result
    }

    /// The cells of the first buffered row, as they came.
    pub(crate) fn first_row(&self) -> Option<Vec<Option<&[u8]>>> {
        self.buffered_rows().next()
    }

    pub(crate) fn buffered_rows(&self) -> impl Iterator<Item = Vec<Option<&[u8]>>> {
        row::all(&self.rows, &self.columns, self.format)
    }

    /// The payload of a row that was buffered alone.
    pub(crate) fn only_row(&self) -> &[u8] {
        &self.rows[row::HEADER..]
    }

    /// For a row whose only cell is the integer 0: puts another number there.
    pub(crate) fn replace_zero(&mut self, number: i64) {
        let Some(&[Some(zero)]) = self.first_row().as_deref() else { return };
        let mut row = vec![0; row::HEADER];
        if self.format == Format::Binary {
            row.extend([0, 0]);
            row.extend(number.to_le_bytes().into_iter().take(zero.len()));
        } else {
            // A wide character set puts zero bytes beside each digit.
            let encode = |digit: u8| zero.iter().map(move |byte| if *byte == b'0' { digit } else { *byte });
            row.put_lenenc_str(&number.to_string().bytes().flat_map(encode).collect::<Vec<_>>());
        }
        self.fill(|rows| rows.set(&row));
    }

    /// Whether it has come with all of its rows. If so it is now as if they had been buffered.
    pub(crate) fn take_whole_end(&mut self) -> bool {
        let Some((row_count, warnings)) = self.whole else { return false };
        self.row_count = row_count;
        self.warnings = warnings;
        true
    }

    /// If it has come with all of its rows: whether one is left, as `Call::stream_row` would say.
    pub fn stream_whole(&mut self) -> Option<bool> {
        let (_, warnings) = self.whole?;
        if !self.has_next_row() {
            self.warnings = warnings;
        }
        Some(self.has_next_row())
    }

    fn has_next_row(&self) -> bool {
        self.row.end + row::HEADER <= self.rows.len()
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
        self.has_row = self.has_next_row();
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
        let former = std::mem::replace(&mut self.bytes, bytes);
        BUFFERED.visit(|total| *total = total.saturating_sub(former) + bytes);
    }
}

impl Drop for ResultSet {
    fn drop(&mut self) {
        self.count(0);
    }
}
