//! The records of TLS 1.2 (RFC 5246, 6.2) and 1.3 (RFC 8446, 5) after the handshake.
//!
//! Any error but `WouldBlock` ends the connection: the caller must not read or write again.

use std::io::{self, Read, Write};
use std::ops::Range;

use borsh::{BorshDeserialize, BorshSerialize};

use super::key::{Key, TAG_BYTES};
use super::secrets::Keys;

const HEADER_BYTES: usize = 5;
const MOST_TEXT: usize = 1 << 14;
/// Of a record without its header.
const MOST_SEALED: usize = MOST_TEXT + 256;
const BUFFER_BYTES: usize = 2 * (HEADER_BYTES + MOST_SEALED);
/// A ticket holds the client's certificates, and may span records.
const MOST_MESSAGE: usize = 32 << 10;
/// In a row. More would let a server keep a read from ever reaching its deadline.
const MOST_WITHOUT_DATA: u8 = 32;

// The types of records, and of handshake messages.
const ALERT: u8 = 21;
const HANDSHAKE: u8 = 22;
const DATA: u8 = 23;
const NEW_SESSION_TICKET: u8 = 4;
const KEY_UPDATE: u8 = 24;

#[derive(BorshSerialize, BorshDeserialize)]
struct State {
    reading: Key,
    writing: Key,
    /// The start of a handshake message.
    message: Vec<u8>,
    records_without_data: u8,
    /// The server has asked for a KeyUpdate before the next data.
    owes_update: bool,
}

/// All but the socket, for another process.
#[derive(BorshSerialize, BorshDeserialize)]
pub struct PackedRecords {
    state: State,
    text: Vec<u8>,
    sealed: Vec<u8>,
}

pub struct Records<S> {
    pub socket: S,
    state: State,
    incoming: Vec<u8>,
    /// Within `incoming`: data that has not been read, and behind it what has not been opened.
    text: Range<usize>,
    sealed: Range<usize>,
    /// What the socket has not taken yet, and how many of the caller's bytes that ends.
    outgoing: Vec<u8>,
    accepted: usize,
}

impl<S> Records<S> {
    pub(super) fn new(socket: S, Keys { reading, writing }: Keys) -> Self {
        let state = State { reading, writing, message: Vec::new(), records_without_data: 0, owes_update: false };
        Self::unpack(socket, PackedRecords { state, text: Vec::new(), sealed: Vec::new() })
    }

    /// It takes the keys along, so that they have one live copy. The last `write` must have succeeded.
    pub fn pack(self) -> (S, PackedRecords) {
        assert!(self.outgoing.is_empty());
        let text = self.incoming[self.text].into();
        let sealed = self.incoming[self.sealed].into();
        (self.socket, PackedRecords { state: self.state, text, sealed })
    }

    pub fn unpack(socket: S, PackedRecords { state, text, sealed }: PackedRecords) -> Self {
        let end = text.len() + sealed.len();
        let mut incoming = vec![0; BUFFER_BYTES.max(end)];
        incoming[..text.len()].copy_from_slice(&text);
        incoming[text.len()..end].copy_from_slice(&sealed);
        Self {
            socket,
            state,
            incoming,
            text: 0..text.len(),
            sealed: text.len()..end,
            outgoing: Vec::new(),
            accepted: 0,
        }
    }

    /// TLS 1.2 cannot renew a key, so such a connection should close soon.
    pub fn is_worn(&self) -> bool {
        let State { reading, writing, .. } = &self.state;
        !writing.is_tls13() && (writing.is_worn() || reading.is_worn())
    }

    /// Opens the next record. False if it has not all come.
    fn open(&mut self) -> io::Result<bool> {
        let key = &mut self.state.reading;
        let Some((header, rest)) = self.incoming[self.sealed.clone()].split_first_chunk_mut::<HEADER_BYTES>() else {
            return Ok(false);
        };
        let length = usize::from(u16::from_be_bytes([header[3], header[4]]));
        if header[1..3] != [3, 3] || length > MOST_SEALED || length < key.explicit_bytes() + TAG_BYTES {
            return Err(invalid("a record's header is malformed"));
        }
        let Some(body) = rest.get_mut(..length) else { return Ok(false) };
        let (explicit, body) = body.split_at_mut(key.explicit_bytes());
        let (text, tag) = body.split_at_mut(body.len() - TAG_BYTES);
        let (kind, text_bytes) = if key.is_tls13() {
            key.open(header, explicit, text, tag)?;
            // The type is the last byte before the padding.
            let last = text.iter().rposition(|byte| *byte != 0);
            let last = last.filter(|_| header[0] == DATA && text.len() <= MOST_TEXT + 1);
            last.map(|last| (text[last], last)).ok_or_else(|| invalid("a record is malformed"))?
        } else {
            key.open(&tls12_header(key, header[0], text.len()), explicit, text, tag)?;
            (header[0], text.len())
        };
        if text_bytes > MOST_TEXT {
            return Err(invalid("a record is too long"));
        }
        let start = self.sealed.start + HEADER_BYTES + explicit.len();
        self.sealed.start += HEADER_BYTES + length;
        self.accept(kind, start..start + text_bytes)?;
        Ok(true)
    }

    fn accept(&mut self, kind: u8, text: Range<usize>) -> io::Result<()> {
        let state = &mut self.state;
        state.records_without_data = if kind == DATA && !text.is_empty() { 0 } else { state.records_without_data + 1 };
        if state.records_without_data > MOST_WITHOUT_DATA {
            return Err(invalid("too many records have no data"));
        }
        match kind {
            DATA if state.message.is_empty() => self.text = text,
            // Under TLS 1.2 it would ask for a new handshake.
            HANDSHAKE if state.reading.is_tls13() && !text.is_empty() => {
                state.message.extend_from_slice(&self.incoming[text]);
                state.read_messages()?;
            }
            ALERT => return Err(io::ErrorKind::ConnectionAborted.into()),
            _ => return Err(invalid("a record is unexpected")),
        }
        Ok(())
    }

    /// Adds a record to `outgoing`.
    fn seal(&mut self, kind: u8, text: &[u8]) -> io::Result<()> {
        let key = &mut self.state.writing;
        let (outer_kind, inner_kind) = if key.is_tls13() { (DATA, &[kind][..]) } else { (kind, &[][..]) };
        let [high, low] = ((key.explicit_bytes() + text.len() + inner_kind.len() + TAG_BYTES) as u16).to_be_bytes();
        let header = [outer_kind, 3, 3, high, low];
        self.outgoing.extend_from_slice(&header);
        self.outgoing.extend_from_slice(&key.sequence.to_be_bytes()[..key.explicit_bytes()]);
        let start = self.outgoing.len();
        self.outgoing.extend_from_slice(text);
        self.outgoing.extend_from_slice(inner_kind);
        let tag = if key.is_tls13() {
            key.seal(&header, &mut self.outgoing[start..])
        } else {
            key.seal(&tls12_header(key, kind, text.len()), &mut self.outgoing[start..])
        };
        // After a failure that is still plain text.
        let tag = tag.inspect_err(|_| self.outgoing.clear())?;
        self.outgoing.extend_from_slice(&tag);
        Ok(())
    }
}

impl State {
    fn read_messages(&mut self) -> io::Result<()> {
        while let [kind, high, middle, low, rest @ ..] = &self.message[..] {
            let length = u32::from_be_bytes([0, *high, *middle, *low]) as usize;
            match (*kind, length, rest) {
                (NEW_SESSION_TICKET, ..=MOST_MESSAGE, _) | (KEY_UPDATE, 1, _) if rest.len() < length => break,
                // No session is resumed.
                (NEW_SESSION_TICKET, ..=MOST_MESSAGE, _) => {}
                // It has to end its record, as what follows is under the next key.
                (KEY_UPDATE, 1, [is_requested @ (0 | 1)]) => {
                    self.owes_update |= *is_requested == 1;
                    self.reading.update()?;
                }
                _ => return Err(invalid("a handshake message is unexpected")),
            }
            self.message.drain(..4 + length);
        }
        Ok(())
    }
}

impl<S: Read> Read for Records<S> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while self.text.is_empty() {
            if self.open()? {
                continue;
            }
            self.incoming.copy_within(self.sealed.clone(), 0);
            self.sealed = 0..self.sealed.len();
            match self.socket.read(&mut self.incoming[self.sealed.end..])? {
                0 => return Err(io::ErrorKind::UnexpectedEof.into()),
                count => self.sealed.end += count,
            }
        }
        let count = (&self.incoming[self.text.clone()]).read(buffer)?;
        self.text.start += count;
        Ok(count)
    }
}

impl<S: Write> Write for Records<S> {
    /// After `WouldBlock`, the next call must begin with the same bytes.
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if self.outgoing.is_empty() {
            if self.state.owes_update || self.state.writing.is_tls13() && self.state.writing.is_worn() {
                self.seal(HANDSHAKE, &[KEY_UPDATE, 0, 0, 1, 0])?;
                self.state.writing.update()?;
                self.state.owes_update = false;
            }
            self.accepted = bytes.len().min(MOST_TEXT);
            self.seal(DATA, &bytes[..self.accepted])?;
        }
        while !self.outgoing.is_empty() {
            match self.socket.write(&self.outgoing)? {
                0 => return Err(io::ErrorKind::WriteZero.into()),
                count => drop(self.outgoing.drain(..count)),
            }
        }
        Ok(self.accepted)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// What TLS 1.2 authenticates beside a record's text.
fn tls12_header(key: &Key, kind: u8, length: usize) -> [u8; 13] {
    let [high, low] = (length as u16).to_be_bytes();
    let mut header = [0; 13];
    header[..8].copy_from_slice(&key.sequence.to_be_bytes());
    header[8..].copy_from_slice(&[kind, 3, 3, high, low]);
    header
}

fn invalid(why: &'static str) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, why)
}
