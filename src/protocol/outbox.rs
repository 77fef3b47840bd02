//! Bytes on their way to the server: payloads cut into packets, and packets into compressed frames.

use std::io::Write;

use flate2::Compression;
use flate2::write::ZlibEncoder;
use mysql_common::constants::{MAX_PAYLOAD_LEN, MIN_COMPRESS_LENGTH};

use super::error::Violation;

/// Far enough below a frame's 16 MiB that no growth in zlib can pass it.
const FRAME_BYTES: usize = 1 << 20;
/// What the buffer keeps while its connection is borrowed, and after the return.
const BORROWED_BYTES: usize = 1 << 20;
const KEPT_BYTES: usize = 4 << 10;

/// The numbers of the next packet and the next compressed frame. A command starts both from zero.
#[derive(Clone, Copy, Default)]
pub struct Sequence {
    pub packet: u8,
    pub frame: u8,
}

#[derive(Default)]
pub struct Outbox {
    bytes: Vec<u8>,
    sent: usize,
    /// All that was ever sent, which is the position of the first unsent byte.
    position: u64,
    pub is_compressed: bool,
}

impl Outbox {
    /// `write` appends a payload of `length` bytes. After a failure nothing has been added.
    pub fn push(
        &mut self,
        sequence: &mut Sequence,
        length: usize,
        write: impl FnOnce(&mut Vec<u8>),
    ) -> Result<(), Violation> {
        if !self.is_compressed {
            return write_packets(&mut self.bytes, &mut sequence.packet, length, write);
        }
        let mut packets = Vec::new();
        write_packets(&mut packets, &mut sequence.packet, length, write)?;
        self.bytes.try_reserve(packets.len() + 7 * packets.len().div_ceil(FRAME_BYTES))?;
        for plain in packets.chunks(FRAME_BYTES) {
            let deflated = deflate(plain);
            // A plain length of zero says that the frame is stored as it is.
            let (body, plain_length) = deflated.as_deref().map_or((plain, 0), |body| (body, plain.len()));
            self.bytes.extend(header(body.len(), &mut sequence.frame));
            self.bytes.extend(&plain_length.to_le_bytes()[..3]);
            self.bytes.extend_from_slice(body);
        }
        Ok(())
    }

    pub fn unsent(&self) -> &[u8] {
        &self.bytes[self.sent..]
    }

    /// The position after all that has been pushed.
    pub fn end(&self) -> u64 {
        self.position + self.unsent().len() as u64
    }

    pub fn unsent_before(&self, end: u64) -> &[u8] {
        &self.unsent()[..end.saturating_sub(self.position) as usize]
    }

    /// Drops the unsent bytes after the first `length`.
    pub fn truncate(&mut self, length: usize) {
        self.bytes.truncate(self.sent + length);
    }

    pub fn mark_sent(&mut self, count: usize) {
        self.position += count as u64;
        self.sent += count;
        if self.sent == self.bytes.len() {
            self.bytes.clear();
            self.bytes.shrink_to(BORROWED_BYTES);
            self.sent = 0;
        }
    }

    pub fn shrink(&mut self) {
        if self.bytes.capacity() > KEPT_BYTES {
            (self.bytes, self.sent) = (self.unsent().into(), 0);
        }
    }
}

/// The size of a payload with its packet headers.
pub fn framed_length(payload: usize) -> usize {
    payload + 4 * (payload / MAX_PAYLOAD_LEN + 1)
}

pub(super) fn write_packets(
    bytes: &mut Vec<u8>,
    number: &mut u8,
    length: usize,
    write: impl FnOnce(&mut Vec<u8>),
) -> Result<(), Violation> {
    let start = bytes.len();
    bytes.try_reserve(framed_length(length))?;
    bytes.extend(header(length.min(MAX_PAYLOAD_LEN), number));
    write(bytes);
    assert_eq!(bytes.len(), start + 4 + length, "a payload's length was announced wrongly");
    // A full packet is always followed by another, which may be empty.
    for full in 1..=length / MAX_PAYLOAD_LEN {
        let (at, left) = (start + full * (4 + MAX_PAYLOAD_LEN), length - full * MAX_PAYLOAD_LEN);
        bytes.splice(at..at, header(left.min(MAX_PAYLOAD_LEN), number));
    }
    Ok(())
}

fn header(length: usize, number: &mut u8) -> [u8; 4] {
    let [low, middle, high, ..] = length.to_le_bytes();
    [low, middle, high, std::mem::replace(number, number.wrapping_add(1))]
}

/// `None` when it would save nothing.
fn deflate(plain: &[u8]) -> Option<Vec<u8>> {
    if plain.len() < MIN_COMPRESS_LENGTH {
        return None;
    }
    let mut encoder = ZlibEncoder::new(Vec::new(), Compression::default());
    encoder.write_all(plain).ok()?;
    encoder.finish().ok().filter(|deflated| deflated.len() < plain.len())
}
