//! Column values as the PHP types that pdo_mysql gives them.

use std::io::Write;

use mysql::consts::{ColumnFlags, ColumnType};
use mysql::{Column, Value};

/// What a column's `decimals` holds when the number of digits is not fixed.
const FLOATING_DECIMALS: u8 = 31;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Cell<'a> {
    Null,
    Int(i64),
    Float(f64),
    Text(&'a [u8]),
}

/// Types a value that the server sent as text.
#[inline(always)]
pub(super) fn from_text<'a>(text: &'a [u8], column: &Column) -> Cell<'a> {
    use ColumnType::*;
    let typed = match column.column_type() {
        MYSQL_TYPE_TINY | MYSQL_TYPE_SHORT | MYSQL_TYPE_INT24 | MYSQL_TYPE_LONG | MYSQL_TYPE_LONGLONG
        | MYSQL_TYPE_YEAR
            if !column.flags().contains(ColumnFlags::ZEROFILL_FLAG) =>
        {
            btoi::btoi(text).ok().map(Cell::Int)
        }
        MYSQL_TYPE_FLOAT | MYSQL_TYPE_DOUBLE => parse(text).map(Cell::Float),
        _ => None,
    };
    typed.unwrap_or(Cell::Text(text))
}

fn parse<T: std::str::FromStr>(text: &[u8]) -> Option<T> {
    str::from_utf8(text).ok()?.parse().ok()
}

/// Converts what the crate decoded. Text that has to be made up is written to `scratch`.
#[inline(always)]
pub(super) fn from_wire<'a>(value: &'a Value, column: &Column, scratch: &'a mut Vec<u8>) -> Cell<'a> {
    let width = if column.flags().contains(ColumnFlags::ZEROFILL_FLAG) { column.column_length() as usize } else { 0 };
    match *value {
        Value::NULL => Cell::Null,
        Value::Bytes(ref bits) if column.column_type() == ColumnType::MYSQL_TYPE_BIT => {
            unsigned(bits.iter().fold(0, |number, byte| number << 8 | u64::from(*byte)), 0, scratch)
        }
        Value::Bytes(ref text) => Cell::Text(text),
        Value::Int(number) if width == 0 => Cell::Int(number),
        Value::Int(number) => unsigned(number.unsigned_abs(), width, scratch),
        Value::UInt(number) => unsigned(number, width, scratch),
        Value::Double(number) => Cell::Float(number),
        // Through decimal text, so that a FLOAT of 0.1 is 0.1 and not 0.10000000149.
        Value::Float(number) => {
            scratch.clear();
            let _infallible = match column.decimals() {
                FLOATING_DECIMALS.. => write!(scratch, "{number:.5e}"),
                decimals => write!(scratch, "{number:.0$}", usize::from(decimals)),
            };
            Cell::Float(parse(scratch).unwrap_or(number.into()))
        }
        Value::Date(year, month, day, hour, minute, second, micros) => {
            let ([y0, y1], [y2, y3]) = (two_digits((year / 100) as u8), two_digits((year % 100) as u8));
            let [[m0, m1], [d0, d1], [h0, h1]] = [month, day, hour].map(two_digits);
            scratch.clear();
            scratch.extend_from_slice(&[y0, y1, y2, y3, b'-', m0, m1, b'-', d0, d1]);
            if !matches!(column.column_type(), ColumnType::MYSQL_TYPE_DATE | ColumnType::MYSQL_TYPE_NEWDATE) {
                scratch.extend_from_slice(&[b' ', h0, h1]);
                rest_of_time(scratch, minute, second, micros, column.decimals());
            }
            Cell::Text(scratch)
        }
        Value::Time(negative, days, hours, minute, second, micros) => {
            scratch.clear();
            digits(scratch, if negative { b"-" } else { b"" }, u64::from(days) * 24 + u64::from(hours), 2);
            rest_of_time(scratch, minute, second, micros, column.decimals());
            Cell::Text(scratch)
        }
    }
}

fn unsigned(number: u64, width: usize, scratch: &mut Vec<u8>) -> Cell<'_> {
    match number.try_into() {
        Ok(number) if width == 0 => Cell::Int(number),
        _ => {
            scratch.clear();
            digits(scratch, b"", number, width);
            Cell::Text(scratch)
        }
    }
}

fn rest_of_time(text: &mut Vec<u8>, minute: u8, second: u8, micros: u32, decimals: u8) {
    let [[m0, m1], [s0, s1]] = [minute, second].map(two_digits);
    text.extend_from_slice(&[b':', m0, m1, b':', s0, s1]);
    if (1..=6).contains(&decimals) {
        digits(text, b".", (micros / 10_u32.pow(6 - u32::from(decimals))).into(), decimals.into());
    }
}

fn two_digits(number: u8) -> [u8; 2] {
    [b'0' + number / 10 % 10, b'0' + number % 10]
}

/// `write!` with padding costs more than the rest of a row.
fn digits(text: &mut Vec<u8>, prefix: &[u8], number: u64, width: usize) {
    let mut buffer = itoa::Buffer::new();
    let digits = buffer.format(number);
    text.extend_from_slice(prefix);
    text.extend(std::iter::repeat_n(b'0', width.saturating_sub(digits.len())));
    text.extend_from_slice(digits.as_bytes());
}
