//! A server's packets, for tests.

use std::io::Write;

use mysql_common::constants::{ColumnType, MAX_PAYLOAD_LEN, StatusFlags};
use mysql_common::io::BufMutExt;

pub const USUAL: StatusFlags = StatusFlags::SERVER_STATUS_AUTOCOMMIT;
pub const IN_TRANSACTION: StatusFlags = StatusFlags::SERVER_STATUS_IN_TRANS;
pub const MORE: StatusFlags = StatusFlags::SERVER_MORE_RESULTS_EXISTS;

pub type Payloads = Vec<Vec<u8>>;

pub fn strings(parts: &[&[u8]]) -> Vec<u8> {
    let mut bytes = Vec::new();
    parts.iter().for_each(|part| bytes.put_lenenc_str(part));
    bytes
}

pub fn ok(affected_rows: u8, flags: StatusFlags) -> Vec<u8> {
    [&[0, affected_rows, 0][..], &flags.bits().to_le_bytes(), &[0, 0]].concat()
}

/// Each entry is a tracker's number and its data.
pub fn tracked(entries: &[(u8, Vec<u8>)]) -> Vec<u8> {
    let entries: Vec<_> = entries.iter().flat_map(|(kind, data)| [vec![*kind], strings(&[data])].concat()).collect();
    [ok(0, USUAL | StatusFlags::SERVER_SESSION_STATE_CHANGED), strings(&[b"", &entries])].concat()
}

pub fn eof(flags: StatusFlags) -> Vec<u8> {
    [&[0xfe, 0, 0][..], &flags.bits().to_le_bytes()].concat()
}

pub fn error(code: u16) -> Vec<u8> {
    [&[0xff][..], &code.to_le_bytes(), b"#42000scripted"].concat()
}

pub fn column(kind: ColumnType) -> Vec<u8> {
    [strings(&[b"def", b"", b"", b"", b"a", b""]), vec![12, 45, 0, 9, 0, 0, 0, kind as u8, 0, 0, 0, 0, 0]].concat()
}

/// Up to the first row.
pub fn head(kinds: &[ColumnType]) -> Payloads {
    [vec![vec![kinds.len() as u8]], kinds.iter().copied().map(column).collect(), vec![eof(USUAL)]].concat()
}

pub fn text_result(row: &[&[u8]]) -> Payloads {
    [head(&vec![ColumnType::MYSQL_TYPE_VAR_STRING; row.len()]), vec![strings(row), eof(USUAL)]].concat()
}

pub fn prepared(id: u8, parameters: u8, columns: u8) -> Payloads {
    let list = |count: u8| {
        let definitions = std::iter::repeat_n(column(ColumnType::MYSQL_TYPE_LONG), count.into());
        definitions.chain((count > 0).then(|| eof(USUAL)))
    };
    [vec![0, id, 0, 0, 0, columns, 0, parameters, 0, 0, 0, 0]]
        .into_iter()
        .chain(list(parameters))
        .chain(list(columns))
        .collect()
}

/// The payloads as packets, numbered from `first`.
pub fn framed(first: u8, payloads: &[Vec<u8>]) -> Vec<u8> {
    let parts = payloads.iter().flat_map(|payload| {
        payload.chunks(MAX_PAYLOAD_LEN).chain(payload.len().is_multiple_of(MAX_PAYLOAD_LEN).then_some(&[][..]))
    });
    let mut bytes = Vec::new();
    for (index, part) in parts.enumerate() {
        bytes.put_u24_le(part.len() as u32);
        bytes.push(first.wrapping_add(index as u8));
        bytes.extend_from_slice(part);
    }
    bytes
}

pub fn compressed(number: u8, plain: &[u8], is_stored: bool) -> Vec<u8> {
    let mut encoder = flate2::write::ZlibEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(plain).unwrap();
    let (body, length) = if is_stored { (plain.to_vec(), 0) } else { (encoder.finish().unwrap(), plain.len()) };
    [&body.len().to_le_bytes()[..3], &[number], &length.to_le_bytes()[..3], &body].concat()
}
