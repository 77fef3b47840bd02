//! Replies as packets again, for a client that speaks the protocol itself. It has agreed on no session tracker.

use mysql_common::constants::{ColumnType, StatusFlags};
use mysql_common::io::BufMutExt;

use super::codec::Statement;
use super::column::Column;
use super::error::Violation;
use super::inbox::three_bytes;
use super::outbox::write_packets;
use super::packets::{EOF, ERR, LOCAL_FILE, OK, ServerError, Status};
use super::row::{self, HEADER};
use super::whole::WholeResult;

/// What the buffer keeps from one command to the next.
const KEPT_BYTES: usize = 256 << 10;

type Result = std::result::Result<(), Violation>;

#[derive(Default)]
pub struct Outgoing {
    bytes: Vec<u8>,
    taken: usize,
    /// Of the next packet.
    number: u8,
}

impl Outgoing {
    /// The number of a reply's first packet, whatever its command's were.
    pub const FIRST_NUMBER: u8 = 1;

    /// Drops what is left of the last reply.
    pub fn begin_reply(&mut self) {
        self.bytes.clear();
        self.bytes.shrink_to(KEPT_BYTES);
        self.taken = 0;
        self.number = Self::FIRST_NUMBER;
    }

    /// How many bytes are left to take.
    pub fn waiting(&self) -> usize {
        self.bytes.len() - self.taken
    }

    /// Fills all of `buffer`, or takes nothing.
    #[inline]
    pub fn take(&mut self, buffer: &mut [u8]) -> bool {
        let Some(bytes) = self.bytes.get(self.taken..self.taken + buffer.len()) else { return false };
        buffer.copy_from_slice(bytes);
        self.taken += buffer.len();
        if self.taken == self.bytes.len() {
            self.bytes.clear();
            self.taken = 0;
        }
        true
    }

    pub fn packet(&mut self, payload: &[u8]) -> Result {
        write_packets(&mut self.bytes, &mut self.number, payload.len(), |bytes| bytes.extend_from_slice(payload))
    }

    pub fn done(&mut self, status: &Status) -> Result {
        let mut payload = vec![OK];
        payload.put_lenenc_int(status.affected_rows);
        payload.put_lenenc_int(status.insert_id);
        payload.extend(flags(status));
        payload.extend(status.warnings.to_le_bytes());
        if !status.info.is_empty() {
            payload.put_lenenc_str(&status.info);
        }
        self.packet(&payload)
    }

    pub fn end(&mut self, status: &Status) -> Result {
        let ([a, b], [c, d]) = (status.warnings.to_le_bytes(), flags(status));
        self.packet(&[EOF, a, b, c, d])
    }

    pub fn error(&mut self, error: &ServerError) -> Result {
        self.packet(&[&[ERR][..], &error.code.to_le_bytes(), b"#", &error.state, &error.message].concat())
    }

    pub fn local_file(&mut self, name: &[u8]) -> Result {
        self.packet(&[&[LOCAL_FILE], name].concat())
    }

    /// The beginning of a result with rows.
    pub fn columns(&mut self, columns: &[Column], status: &Status) -> Result {
        let mut count = Vec::new();
        count.put_lenenc_int(columns.len() as u64);
        self.packet(&count)?;
        self.definitions(columns.iter().map(Column::payload), status)
    }

    /// For rows as `Codec::keep_rows` has kept them: each is one packet.
    pub fn short_rows(&mut self, rows: &[u8]) -> Result {
        let start = self.bytes.len();
        self.bytes.try_reserve(rows.len())?;
        self.bytes.extend_from_slice(rows);
        let mut rest = &mut self.bytes[start..];
        while let Some(([low, middle, high, number], body)) = rest.split_first_chunk_mut() {
            *number = self.number;
            self.number = self.number.wrapping_add(1);
            rest = &mut body[three_bytes([*low, *middle, *high])..];
        }
        Ok(())
    }

    /// `is_followed` tells that the reply has a further result.
    pub fn whole(&mut self, mut result: WholeResult, is_followed: bool) -> Result {
        result.status.flags.set(StatusFlags::SERVER_MORE_RESULTS_EXISTS, is_followed);
        if result.columns.is_empty() {
            return self.done(&result.status);
        }
        self.columns(&result.columns, &result.status)?;
        let mut rest = &result.rows[..];
        while let Some(rows) = rest.get(HEADER..) {
            let length = row::split(rows, &result.columns, result.format, |_, _| {}).expect("checked when it came");
            self.packet(&rows[..length])?;
            rest = &rows[length..];
        }
        self.end(&result.status)
    }

    /// The reply to a prepare, under an id of the caller's.
    pub fn prepared(&mut self, id: u32, statement: &Statement) -> Result {
        let Statement { parameters, columns, warnings, .. } = statement;
        let counts = [columns.len(), parameters.len()].map(|count| (count as u16).to_le_bytes());
        self.packet(&[&[OK][..], &id.to_le_bytes(), counts.as_flattened(), &[0], &warnings.to_le_bytes()].concat())?;
        let status = Status { warnings: *warnings, ..Status::default() };
        if !parameters.is_empty() {
            self.definitions(parameters.iter().copied().map(parameter), &status)?;
        }
        if !columns.is_empty() {
            self.definitions(columns.iter().map(Column::payload), &status)?;
        }
        Ok(())
    }

    fn definitions(&mut self, payloads: impl Iterator<Item = impl AsRef<[u8]>>, status: &Status) -> Result {
        for payload in payloads {
            self.packet(payload.as_ref())?;
        }
        self.end(status)
    }
}

fn flags(status: &Status) -> [u8; 2] {
    status.flags.difference(StatusFlags::SERVER_SESSION_STATE_CHANGED).bits().to_le_bytes()
}

/// A definition with the name `?`, the binary character set, and this type.
fn parameter(kind: ColumnType) -> Vec<u8> {
    [&b"\x03def\0\0\0\x01?\0\x0c\x3f\0\0\0\0\0"[..], &[kind as u8, 0x80, 0, 0, 0, 0]].concat()
}

#[cfg(test)]
mod tests {
    use mysql_common::constants::MAX_PAYLOAD_LEN;

    use super::*;
    use crate::protocol::replies::{USUAL, column, eof, framed, ok, strings};

    fn all_of(mut packets: Outgoing) -> Vec<u8> {
        let mut bytes = vec![0; packets.waiting()];
        assert!(!packets.take(&mut vec![0; bytes.len() + 1]));
        assert!(packets.take(&mut bytes));
        bytes
    }

    #[test]
    fn a_result_is_numbered_anew_and_a_long_row_is_cut_again() {
        let definition = column(ColumnType::MYSQL_TYPE_BLOB);
        let long = vec![7; MAX_PAYLOAD_LEN];
        let short: Vec<_> = (0..300).map(|length| strings(&[&vec![b'x'; length]])).collect();
        let status = Status { flags: USUAL, ..Status::default() };
        let mut packets = Outgoing::default();
        packets.begin_reply();
        packets.columns(&[Column::parse(&definition).unwrap()], &status).unwrap();
        packets.packet(&long).unwrap();
        packets.short_rows(&framed(77, &short)).unwrap();
        packets.end(&status).unwrap();
        let expected = [vec![vec![1], definition, eof(USUAL), long], short, vec![eof(USUAL)]].concat();
        assert!(all_of(packets) == framed(1, &expected));
    }

    #[test]
    fn a_kept_reply_has_its_own_flag_for_more_results_and_none_of_the_tracker() {
        let flags = USUAL | StatusFlags::SERVER_SESSION_STATE_CHANGED | StatusFlags::SERVER_MORE_RESULTS_EXISTS;
        let mut packets = Outgoing::default();
        packets.begin_reply();
        packets.whole(Status { flags, info: b"info".into(), ..Status::default() }.into(), false).unwrap();
        assert_eq!(all_of(packets), framed(1, &[[ok(0, USUAL), strings(&[b"info"])].concat()]));
    }
}
