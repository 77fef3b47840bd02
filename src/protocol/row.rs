//! Finds the cells in a row's packet, without copying or converting them.

use std::ops::Range;

use borsh::{BorshDeserialize, BorshSerialize};
use mysql_common::constants::ColumnType;
use mysql_common::io::ParseBuf;

use super::column::Column;
use super::packets;

/// Kept rows lie one after the other, each behind a header of this size.
pub const HEADER: usize = 4;
const TEXT_NULL: u8 = 0xfb;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, BorshSerialize, BorshDeserialize)]
pub enum Format {
    #[default]
    Text,
    Binary,
}

/// Shows `each` every column's position and where its cell lies, or `None` for a NULL, and gives the length of the
/// row that `bytes` starts with. `None` if it starts with no row of these columns.
#[inline(always)]
pub fn split(
    bytes: &[u8],
    columns: &[Column],
    format: Format,
    mut each: impl FnMut(usize, Option<Range<usize>>),
) -> Option<usize> {
    let mut end = 0;
    if format == Format::Text {
        for index in 0..columns.len() {
            let cell = if *bytes.get(end)? == TEXT_NULL { None } else { Some(string(bytes, end)?) };
            end = cell.as_ref().map_or(end + 1, |cell| cell.end);
            each(index, cell);
        }
        return Some(end);
    }
    // A binary row starts with a zero, then a bit for each NULL, from the third bit on.
    end = 1 + (columns.len() + 2).div_ceil(8);
    let nulls = bytes.get(..end)?.strip_prefix(&[0])?;
    for (index, column) in columns.iter().enumerate() {
        let is_null = nulls[(index + 2) / 8] >> ((index + 2) % 8) & 1 == 1;
        let cell = if is_null { None } else { Some(binary_cell(bytes, end, column.kind)?) };
        end = cell.as_ref().map_or(end, |cell| cell.end);
        each(index, cell);
    }
    Some(end)
}

/// The cells of each of these kept rows.
pub fn all<'a>(mut rows: &'a [u8], columns: &[Column], format: Format) -> impl Iterator<Item = Vec<Option<&'a [u8]>>> {
    std::iter::from_fn(move || {
        let row = rows.get(HEADER..)?;
        let mut cells = Vec::with_capacity(columns.len());
        rows = &row[split(row, columns, format, |_, cell| cells.push(cell.map(|at| &row[at])))?..];
        Some(cells)
    })
}

/// How a binary cell of some type tells its length.
#[derive(Clone, Copy)]
enum Length {
    Any,
    Fixed(u8),
    /// A bit for each that it may have. Fields of a date or time that are zero are left off the end.
    Among(u16),
}

/// By the type's number. A `match` would jump through a table for each cell.
const LENGTHS: [Length; 256] = {
    use ColumnType::*;
    const DATE: Length = Length::Among(1 | 1 << 4 | 1 << 7 | 1 << 11);
    let mut lengths = [Length::Any; 256];
    lengths[MYSQL_TYPE_TINY as usize] = Length::Fixed(1);
    (lengths[MYSQL_TYPE_SHORT as usize], lengths[MYSQL_TYPE_YEAR as usize]) = (Length::Fixed(2), Length::Fixed(2));
    (lengths[MYSQL_TYPE_INT24 as usize], lengths[MYSQL_TYPE_LONG as usize]) = (Length::Fixed(4), Length::Fixed(4));
    (lengths[MYSQL_TYPE_FLOAT as usize], lengths[MYSQL_TYPE_DOUBLE as usize]) = (Length::Fixed(4), Length::Fixed(8));
    lengths[MYSQL_TYPE_LONGLONG as usize] = Length::Fixed(8);
    (lengths[MYSQL_TYPE_DATE as usize], lengths[MYSQL_TYPE_DATETIME as usize]) = (DATE, DATE);
    lengths[MYSQL_TYPE_TIMESTAMP as usize] = DATE;
    lengths[MYSQL_TYPE_TIME as usize] = Length::Among(1 | 1 << 8 | 1 << 12);
    lengths
};

#[inline(always)]
fn binary_cell(bytes: &[u8], at: usize, kind: ColumnType) -> Option<Range<usize>> {
    match LENGTHS[kind as usize] {
        Length::Any => string(bytes, at),
        Length::Fixed(length) => Some(at..at + usize::from(length)).filter(|cell| cell.end <= bytes.len()),
        Length::Among(lengths) => string(bytes, at).filter(|cell| cell.len() < 16 && lengths >> cell.len() & 1 == 1),
    }
}

/// The cell whose length stands at `at`.
#[inline(always)]
fn string(bytes: &[u8], at: usize) -> Option<Range<usize>> {
    match *bytes.get(at)? {
        length @ ..TEXT_NULL => Some(at + 1..at + 1 + usize::from(length)).filter(|cell| cell.end <= bytes.len()),
        _ => long_string(bytes, at),
    }
}

#[cold]
fn long_string(bytes: &[u8], at: usize) -> Option<Range<usize>> {
    let mut rest = ParseBuf(&bytes[at..]);
    let (length, end) = (packets::string(&mut rest)?.len(), bytes.len() - rest.len());
    Some(end - length..end)
}
