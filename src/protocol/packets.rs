//! The packets of a reply, other than rows and columns: OK, EOF and ERR.

use std::io;

use borsh::{BorshDeserialize, BorshSerialize};
use mysql_common::constants::{SessionStateType, StatusFlags};
use mysql_common::io::ParseBuf;

pub const OK: u8 = 0x00;
pub const LOCAL_FILE: u8 = 0xfb;
pub const EOF: u8 = 0xfe;
pub const ERR: u8 = 0xff;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ServerError {
    pub state: [u8; 5],
    pub code: u16,
    /// In the session's character set.
    pub message: Vec<u8>,
}

/// What a session tracker reported.
#[derive(Clone, Debug, PartialEq, Eq, BorshSerialize, BorshDeserialize)]
pub enum Change {
    Variable {
        name: Vec<u8>,
        value: Vec<u8>,
    },
    /// Something else that outlasts the statement.
    Other,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, BorshSerialize, BorshDeserialize)]
pub struct Status {
    pub affected_rows: u64,
    pub insert_id: u64,
    #[borsh(serialize_with = "write_flags", deserialize_with = "read_flags")]
    pub flags: StatusFlags,
    pub warnings: u16,
    /// Such as `Rows matched: 1`.
    pub info: Vec<u8>,
    pub changes: Vec<Change>,
}

impl Status {
    pub fn is_in_transaction(&self) -> bool {
        self.flags.contains(StatusFlags::SERVER_STATUS_IN_TRANS)
    }

    pub fn has(&self, flag: StatusFlags) -> bool {
        self.flags.contains(flag)
    }

    pub fn has_backslash_escapes(&self) -> bool {
        !self.flags.contains(StatusFlags::SERVER_STATUS_NO_BACKSLASH_ESCAPES)
    }
}

fn write_flags(flags: &StatusFlags, writer: &mut impl io::Write) -> io::Result<()> {
    flags.bits().serialize(writer)
}

fn read_flags(reader: &mut impl io::Read) -> io::Result<StatusFlags> {
    u16::deserialize_reader(reader).map(StatusFlags::from_bits_retain)
}

/// A row can start with the same byte, but then has an eight-byte length after it.
pub fn is_eof(payload: &[u8]) -> bool {
    payload.first() == Some(&EOF) && payload.len() < 9
}

pub fn error(payload: &[u8]) -> Option<ServerError> {
    let &[ERR, low, high, ref rest @ ..] = payload else { return None };
    // An error in place of the greeting has no SQLSTATE.
    let (state, message) = match rest {
        [b'#', marked @ ..] => marked.split_first_chunk()?,
        _ => (b"HY000", rest),
    };
    Some(ServerError { state: *state, code: u16::from_le_bytes([low, high]), message: message.into() })
}

pub fn eof(payload: &[u8]) -> Option<Status> {
    let &[EOF, a, b, c, d] = payload else { return None };
    let flags = StatusFlags::from_bits_retain(u16::from_le_bytes([c, d]));
    // It has no room to say what changed.
    let changes = Vec::from_iter(flags.contains(StatusFlags::SERVER_SESSION_STATE_CHANGED).then_some(Change::Other));
    Some(Status { flags, warnings: u16::from_le_bytes([a, b]), changes, ..Status::default() })
}

pub fn ok(payload: &[u8], has_tracker: bool) -> Option<Status> {
    let mut fields = ParseBuf(payload.strip_prefix(&[OK])?);
    let mut status = Status {
        affected_rows: integer(&mut fields)?,
        insert_id: integer(&mut fields)?,
        flags: StatusFlags::from_bits_retain(fields.checked_eat_u16_le()?),
        warnings: fields.checked_eat_u16_le()?,
        info: string(&mut fields).unwrap_or_default().into(),
        changes: Vec::new(),
    };
    if status.flags.contains(StatusFlags::SERVER_SESSION_STATE_CHANGED) {
        // A proxy may pass the flag on and leave the details out.
        let details = string(&mut fields).filter(|_| has_tracker);
        status.changes = details.map_or(Some(vec![Change::Other]), changes)?;
    }
    Some(status)
}

fn changes(entries: &[u8]) -> Option<Vec<Change>> {
    use SessionStateType::*;
    let (mut entries, mut changes) = (ParseBuf(entries), Vec::new());
    while let Some(kind) = entries.checked_eat_u8() {
        let mut data = ParseBuf(string(&mut entries)?);
        match SessionStateType::try_from(kind) {
            Ok(SESSION_TRACK_SYSTEM_VARIABLES) => {
                while !data.is_empty() {
                    let (name, value) = (string(&mut data)?, string(&mut data)?);
                    // MariaDB's way to report a transaction's GTID.
                    if name != b"last_gtid" {
                        changes.push(Change::Variable { name: name.into(), value: value.into() });
                    }
                }
            }
            // These describe a transaction, and nothing that outlasts it.
            Ok(SESSION_TRACK_GTIDS | SESSION_TRACK_TRANSACTION_CHARACTERISTICS | SESSION_TRACK_TRANSACTION_STATE) => {}
            _ => changes.push(Change::Other),
        }
    }
    Some(changes)
}

/// A length-encoded integer. mysql_common reads the two bytes that start none as zero.
#[inline]
pub fn integer(fields: &mut ParseBuf) -> Option<u64> {
    if matches!(fields.0.first()?, 0xfb | 0xff) { None } else { fields.checked_eat_lenenc_int() }
}

#[inline]
pub fn string<'a>(fields: &mut ParseBuf<'a>) -> Option<&'a [u8]> {
    let length = integer(fields)?;
    fields.checked_eat(length.try_into().ok()?)
}
