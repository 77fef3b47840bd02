//! Bytes from the server: compressed frames into packets, and packets into payloads, in place.

use std::ops::Range;

use flate2::{Decompress, FlushDecompress};
use mysql_common::constants::MAX_PAYLOAD_LEN;

use super::bytes::Bytes;
use super::error::Violation;

/// No server can be set to send more.
pub const LARGEST_PAYLOAD: usize = 1 << 30;
/// The room offered to a read. It doubles while reads fill it.
const FIRST_WINDOW: usize = 16 << 10;
const LARGEST_WINDOW: usize = 128 << 10;
/// Rows of this size take the buffer with them. Smaller ones are copied, and leave it for the next reply.
const HAND_OVER_BYTES: usize = 64 << 10;

#[derive(Default)]
struct Buffer {
    /// Initialised beyond `end`, as room for the next read.
    bytes: Bytes,
    /// Rows that have been parsed and not yet taken.
    kept: Range<usize>,
    /// The first byte that has not been parsed.
    next: usize,
    end: usize,
}

impl Buffer {
    fn unparsed(&self) -> &[u8] {
        &self.bytes[self.next..self.end]
    }

    fn room(&mut self, length: usize) -> Result<&mut [u8], Violation> {
        if self.bytes.len() - self.end < length {
            self.compact();
        }
        self.bytes.grow_to(self.end + length)?;
        Ok(&mut self.bytes[self.end..][..length])
    }

    fn compact(&mut self) {
        let first = if self.kept.is_empty() { self.next } else { self.kept.start };
        if first > 0 {
            self.bytes.copy_within(first..self.end, 0);
            (self.kept, self.next, self.end) = (0..self.kept.len(), self.next - first, self.end - first);
        }
    }

    fn shrink(&mut self) {
        if self.bytes.capacity() > FIRST_WINDOW {
            self.compact();
            self.bytes.keep_only(0..self.end);
        }
    }
}

pub struct Packet {
    /// Where the payload lies, until the next call that changes the inbox.
    payload: Range<usize>,
    /// The numbers of its first part, and of the packet after its last.
    pub numbers: (u8, u8),
}

#[derive(Default)]
pub struct Inbox {
    packets: Buffer,
    /// Present under compression.
    frames: Option<Buffer>,
    /// The number after that of the last frame.
    pub next_frame: u8,
    window: usize,
    /// The size of the last room.
    offered: usize,
    /// For `skip`: the bytes that are left of a packet, and whether the next one goes too.
    unwanted: usize,
    pub skips_next: bool,
}

impl Inbox {
    pub fn compress(&mut self) {
        self.frames = Some(Buffer::default());
    }

    /// Where to read into. `received` must then say how much came.
    pub fn room(&mut self) -> Result<&mut [u8], Violation> {
        self.window = self.window.max(FIRST_WINDOW);
        let buffer = self.frames.as_mut().unwrap_or(&mut self.packets);
        // A small remainder must not make the first window grow.
        let waiting = if self.window == FIRST_WINDOW { buffer.end - buffer.next + buffer.kept.len() } else { 0 };
        self.offered = self.window - waiting.min(FIRST_WINDOW / 2);
        buffer.room(self.offered)
    }

    pub fn received(&mut self, count: usize) {
        self.frames.as_mut().unwrap_or(&mut self.packets).end += count;
        if count == self.offered {
            self.window = LARGEST_WINDOW.min(self.window * 2);
        }
    }

    pub fn has_unparsed(&self) -> bool {
        [Some(&self.packets), self.frames.as_ref()].into_iter().flatten().any(|buffer| buffer.next < buffer.end)
    }

    /// The next whole packet, so long as it and the kept rows fit in `limit` bytes.
    #[inline]
    pub fn next(&mut self, limit: usize) -> Result<Option<Packet>, Violation> {
        let limit = limit.saturating_sub(self.packets.kept.len());
        loop {
            if let Some(packet) = self.whole_packet(limit)? {
                return Ok(Some(packet));
            }
            if !self.inflate()? {
                return Ok(None);
            }
        }
    }

    /// Throws away what has come of an unwanted payload, and follows its numbers. True once it is gone.
    pub fn skip(&mut self, next_number: &mut u8) -> Result<bool, Violation> {
        loop {
            let count = self.unwanted.min(self.packets.unparsed().len());
            (self.packets.next, self.unwanted) = (self.packets.next + count, self.unwanted - count);
            if self.unwanted == 0 && !self.skips_next {
                return Ok(true);
            }
            if let Some(&[low, middle, high, number]) = self.packets.unparsed().first_chunk() {
                let part = three_bytes([low, middle, high]);
                (self.unwanted, self.skips_next, *next_number) =
                    (4 + part, part == MAX_PAYLOAD_LEN, number.wrapping_add(1));
            } else if !self.inflate()? {
                return Ok(false);
            }
        }
    }

    pub fn payload(&self, packet: &Packet) -> &[u8] {
        &self.packets.bytes[packet.payload.clone()]
    }

    /// Keeps the packet, with its header, behind those kept just before it.
    pub fn keep(&mut self, packet: &Packet) {
        let kept = &mut self.packets.kept;
        *kept = if Range::is_empty(kept) { packet.payload.start - 4 } else { kept.start }..packet.payload.end;
    }

    /// `next` and `keep`, for as long as `accepts` the number and the payload of a packet that is one part.
    #[inline(always)]
    pub fn keep_while(&mut self, limit: usize, mut accepts: impl FnMut(u8, &[u8]) -> bool) {
        let (unparsed, start) = (self.packets.unparsed(), self.packets.next);
        let offered = unparsed.len().min(limit.saturating_sub(self.packets.kept.len())).min(MAX_PAYLOAD_LEN);
        let mut rest = &unparsed[..offered];
        while let Some((&[low, middle, high, number], body)) = rest.split_first_chunk()
            && let Some((payload, behind)) = body.split_at_checked(three_bytes([low, middle, high]))
            && accepts(number, payload)
        {
            rest = behind;
        }
        let end = start + offered - rest.len();
        if end > start {
            self.packets.next = end;
            self.keep(&Packet { payload: start + 4..end, numbers: (0, 0) });
        }
    }

    pub fn kept(&self) -> &[u8] {
        &self.packets.bytes[self.packets.kept.clone()]
    }

    pub fn forget_kept(&mut self) {
        self.packets.kept = 0..0;
    }

    /// Replaces `rows` with the kept packets.
    pub fn take_kept(&mut self, rows: &mut Bytes) {
        let buffer = &mut self.packets;
        let kept = std::mem::take(&mut buffer.kept);
        if kept.len() < HAND_OVER_BYTES {
            return rows.set(&buffer.bytes[kept]);
        }
        let mut rest = Buffer { end: buffer.unparsed().len(), ..Buffer::default() };
        rest.bytes.set(buffer.unparsed());
        *rows = std::mem::replace(buffer, rest).bytes;
        rows.keep_only(kept);
    }

    pub fn shrink(&mut self) {
        self.window = FIRST_WINDOW;
        self.packets.shrink();
        self.frames.iter_mut().for_each(Buffer::shrink);
    }

    #[inline]
    fn whole_packet(&mut self, limit: usize) -> Result<Option<Packet>, Violation> {
        let (bytes, start) = (self.packets.unparsed(), self.packets.next + 4);
        let (mut parts, mut length) = (0, 0);
        loop {
            let at = length + 4 * parts;
            let Some(&[low, middle, high, number]) = bytes.get(at..at + 4) else { return Ok(None) };
            let part = three_bytes([low, middle, high]);
            (parts, length) = (parts + 1, length + part);
            if length > limit.min(LARGEST_PAYLOAD) {
                return Err(Violation::Oversized);
            }
            if part < MAX_PAYLOAD_LEN {
                if bytes.len() < length + 4 * parts {
                    return Ok(None);
                }
                let numbers = (bytes[3], number.wrapping_add(1));
                if parts > 1 {
                    self.join(start, parts);
                }
                self.packets.next = start + length;
                return Ok(Some(Packet { payload: start..start + length, numbers }));
            }
        }
    }

    /// Takes the inner headers out of a payload that came in several parts.
    #[cold]
    fn join(&mut self, start: usize, parts: usize) {
        let buffer = &mut self.packets;
        for part in 1..parts {
            let from = start + part * (MAX_PAYLOAD_LEN + 4);
            let to = if part + 1 < parts { from + MAX_PAYLOAD_LEN } else { buffer.end };
            buffer.bytes.copy_within(from..to, start + part * MAX_PAYLOAD_LEN);
        }
        buffer.end -= 4 * (parts - 1);
    }

    /// Unpacks one frame, if a whole one has come. One at a time, so that a limit holds.
    fn inflate(&mut self) -> Result<bool, Violation> {
        let Some(frames) = &mut self.frames else { return Ok(false) };
        let Some((&[a, b, c, number, d, e, f], rest)) = frames.unparsed().split_first_chunk() else { return Ok(false) };
        let Some(body) = rest.get(..three_bytes([a, b, c])) else { return Ok(false) };
        let length = match three_bytes([d, e, f]) {
            0 => {
                self.packets.room(body.len())?.copy_from_slice(body);
                body.len()
            }
            length => {
                let mut zlib = Decompress::new(true);
                let ended = zlib.decompress(body, self.packets.room(length)?, FlushDecompress::Finish);
                if !matches!(ended, Ok(flate2::Status::StreamEnd)) || zlib.total_out() != length as u64 {
                    return Err(Violation::Malformed("a compressed frame is damaged"));
                }
                length
            }
        };
        self.packets.end += length;
        frames.next += 7 + body.len();
        self.next_frame = number.wrapping_add(1);
        Ok(true)
    }
}

pub(super) fn three_bytes([low, middle, high]: [u8; 3]) -> usize {
    u32::from_le_bytes([low, middle, high, 0]) as usize
}
