//! Column values as the PHP types that pdo_mysql gives them.

use mysql_common::constants::{ColumnFlags, ColumnType};

use crate::protocol::Column;
use crate::protocol::row::Format;

/// What a column's `decimals` holds when the number of digits is not fixed.
const FLOATING_DECIMALS: u8 = 31;
/// Where the parts of `2024-01-31 23:59:59.5` end.
const DATE_LENGTH: usize = 10;
const SECONDS_END: usize = 19;
/// The last two of each number that a byte holds.
const TWO_DIGITS: [[u8; 2]; 256] = {
    let (mut table, mut number) = ([[0; 2]; 256], 0);
    while number < table.len() {
        table[number] = [b'0' + (number / 10 % 10) as u8, b'0' + (number % 10) as u8];
        number += 1;
    }
    table
};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Cell<'a> {
    Null,
    Int(i64),
    Float(f64),
    Text(&'a [u8]),
}

/// How the cells of one column are read.
#[derive(Clone, Copy)]
pub(super) enum Decoder {
    Bytes,
    IntegerText,
    FloatText,
    Signed,
    Double,
    Date,
    DateTime {
        decimals: u8,
    },
    Time {
        decimals: u8,
    },
    Float {
        decimals: u8,
    },
    /// With the number of digits that ZEROFILL asks for.
    Unsigned {
        width: u8,
    },
    Bits,
}

impl Decoder {
    pub(super) fn of(column: &Column, format: Format) -> Self {
        use ColumnType::*;
        let (flags, decimals) = (column.flags, column.decimals);
        let is_filled = flags.contains(ColumnFlags::ZEROFILL_FLAG);
        match (column.kind, format) {
            (MYSQL_TYPE_BIT, _) => Self::Bits,
            (
                MYSQL_TYPE_TINY | MYSQL_TYPE_SHORT | MYSQL_TYPE_INT24 | MYSQL_TYPE_LONG | MYSQL_TYPE_LONGLONG
                | MYSQL_TYPE_YEAR,
                _,
            ) => match format {
                Format::Text if is_filled => Self::Bytes,
                Format::Text => Self::IntegerText,
                _ if is_filled => Self::Unsigned { width: column.length.try_into().unwrap_or(u8::MAX) },
                _ if flags.contains(ColumnFlags::UNSIGNED_FLAG) => Self::Unsigned { width: 0 },
                _ => Self::Signed,
            },
            (MYSQL_TYPE_FLOAT | MYSQL_TYPE_DOUBLE, Format::Text) => Self::FloatText,
            (_, Format::Text) => Self::Bytes,
            (MYSQL_TYPE_DOUBLE, _) => Self::Double,
            (MYSQL_TYPE_FLOAT, _) => Self::Float { decimals },
            (MYSQL_TYPE_DATE, _) => Self::Date,
            (MYSQL_TYPE_DATETIME | MYSQL_TYPE_TIMESTAMP, _) => Self::DateTime { decimals },
            (MYSQL_TYPE_TIME, _) => Self::Time { decimals },
            _ => Self::Bytes,
        }
    }

    /// `row::split` has checked the cell's length. With `as_sent`, numbers that came as text stay text.
    #[inline(always)]
    pub(super) fn decode<R>(self, bytes: &[u8], as_sent: bool, read: impl FnOnce(Cell) -> R) -> R {
        match self {
            Self::Bytes => read(Cell::Text(bytes)),
            _ => self.convert(bytes, as_sent, read),
        }
    }

    /// Not inlined, so that a string does not pay for its registers.
    #[inline(never)]
    fn convert<R>(self, bytes: &[u8], as_sent: bool, read: impl FnOnce(Cell) -> R) -> R {
        let (date_text, other_text);
        read(match self {
            Self::IntegerText if !as_sent => btoi::btoi(bytes).map_or(Cell::Text(bytes), Cell::Int),
            Self::FloatText if !as_sent => parse(bytes).map_or(Cell::Text(bytes), Cell::Float),
            Self::Bytes | Self::IntegerText | Self::FloatText => Cell::Text(bytes),
            Self::Signed => {
                let unused = 64 - 8 * bytes.len();
                Cell::Int((little_endian(bytes) << unused).cast_signed() >> unused)
            }
            Self::Double => Cell::Float(f64::from_bits(little_endian(bytes))),
            Self::Float { decimals } => Cell::Float(widen(f32::from_bits(little_endian(bytes) as u32), decimals)),
            Self::Date => {
                date_text = date(bytes, 0);
                Cell::Text(&date_text[..DATE_LENGTH])
            }
            Self::DateTime { decimals } => {
                date_text = date(bytes, decimals);
                Cell::Text(&date_text[..SECONDS_END + fraction_length(decimals)])
            }
            Self::Time { decimals } => {
                other_text = time(bytes, decimals);
                Cell::Text(&other_text)
            }
            Self::Unsigned { .. } | Self::Bits => {
                let (number, width) = match self {
                    Self::Unsigned { width } => (little_endian(bytes), width),
                    _ => (bytes.iter().fold(0, |number, byte| number << 8 | u64::from(*byte)), 0),
                };
                if let (Ok(number), 0) = (number.try_into(), width) {
                    Cell::Int(number)
                } else {
                    other_text = digits(b"", number, width.into());
                    Cell::Text(&other_text)
                }
            }
        })
    }
}

fn parse(text: &[u8]) -> Option<f64> {
    str::from_utf8(text).ok()?.parse().ok()
}

#[inline(always)]
fn little_endian(bytes: &[u8]) -> u64 {
    match *bytes {
        [a, b, c, d, e, f, g, h] => u64::from_le_bytes([a, b, c, d, e, f, g, h]),
        [a, b, c, d] => u32::from_le_bytes([a, b, c, d]).into(),
        [a, b] => u16::from_le_bytes([a, b]).into(),
        [a] => a.into(),
        _ => 0,
    }
}

/// Through decimal text, so that a FLOAT of 0.1 is 0.1 and not 0.10000000149.
#[inline(never)]
fn widen(number: f32, decimals: u8) -> f64 {
    let text = match decimals {
        FLOATING_DECIMALS.. => format!("{number:.5e}"),
        decimals => format!("{number:.0$}", usize::from(decimals)),
    };
    text.parse().unwrap_or(number.into())
}

/// A date with its time. The fraction is there only if `decimals` shows it.
#[inline(always)]
fn date(bytes: &[u8], decimals: u8) -> [u8; 26] {
    let mut text = *b"0000-00-00 00:00:00.000000";
    let mut put = |at: usize, number: u8| text[at..at + 2].copy_from_slice(&TWO_DIGITS[usize::from(number)]);
    if let [low, high, month, day, ref time @ ..] = *bytes {
        let year = u16::from_le_bytes([low, high]);
        put(0, (year / 100) as u8);
        put(2, (year % 100) as u8);
        put(5, month);
        put(8, day);
        if let [hour, minute, second, ref micros @ ..] = *time {
            put(11, hour);
            put(14, minute);
            put(17, second);
            if fraction_length(decimals) > 0 {
                text[SECONDS_END..].copy_from_slice(&fraction(micros));
            }
        }
    }
    text
}

#[inline(never)]
fn time(bytes: &[u8], decimals: u8) -> Vec<u8> {
    let ([negative, a, b, c, d, hour, minute, second], micros) = bytes.split_first_chunk().unwrap_or((&[0; 8], &[]));
    let hours = u64::from(u32::from_le_bytes([*a, *b, *c, *d])) * 24 + u64::from(*hour);
    let [[m0, m1], [s0, s1]] = [minute, second].map(|number| TWO_DIGITS[usize::from(*number)]);
    let mut text = digits(if *negative == 0 { b"" } else { b"-" }, hours, 2);
    text.extend_from_slice(&[b':', m0, m1, b':', s0, s1]);
    text.extend_from_slice(&fraction(micros)[..fraction_length(decimals)]);
    text
}

/// With its point.
fn fraction(micros: &[u8]) -> [u8; 7] {
    let micros = little_endian(micros) as usize;
    let [[a, b], [c, d], [e, f]] = [micros / 10_000, micros / 100, micros].map(|part| TWO_DIGITS[part % 100]);
    [b'.', a, b, c, d, e, f]
}

fn fraction_length(decimals: u8) -> usize {
    if (1..=6).contains(&decimals) { 1 + usize::from(decimals) } else { 0 }
}

/// `format!` with padding costs more than the rest of a row.
#[inline(never)]
fn digits(prefix: &[u8], number: u64, width: usize) -> Vec<u8> {
    let (mut buffer, mut text) = (itoa::Buffer::new(), Vec::with_capacity(32));
    let digits = buffer.format(number);
    text.extend_from_slice(prefix);
    text.extend(std::iter::repeat_n(b'0', width.saturating_sub(digits.len())));
    text.extend_from_slice(digits.as_bytes());
    text
}
