//! The commands that a client sends, and their payloads.

use std::sync::Arc;

use mysql_common::constants::{ColumnType, Command as Code};
use mysql_common::io::BufMutExt;
use mysql_common::misc::lenenc_str_len;

use super::column::Column;

/// To MariaDB, the id of whichever statement it has prepared last.
pub const LAST_PREPARED: u32 = u32::MAX;
/// The payload of `Command::Reset`.
pub const RESET: &[u8] = &[Code::COM_RESET_CONNECTION as u8];

/// A parameter, of one of the types that PHP has.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Value<'a> {
    Null,
    Bool(bool),
    Int(i64),
    Double(f64),
    Bytes(&'a [u8]),
    Blob(&'a [u8]),
    /// Only its type is sent. It is NULL, or has gone ahead as `LongData`.
    Typed {
        kind: ColumnType,
        is_null: bool,
    },
}

/// How an execution is sent.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Style {
    /// Every string value has gone ahead as `LongData`.
    pub strings_sent: bool,
    /// The server may keep the rows for `Fetch`.
    pub opens_cursor: bool,
    /// The values have the types of the last execution, which are left out. MariaDB then goes on reading strings in
    /// the character set of that time.
    pub keeps_types: bool,
}

impl Value<'_> {
    pub fn kind(&self) -> ColumnType {
        match self {
            Self::Null => ColumnType::MYSQL_TYPE_NULL,
            Self::Bytes(_) => ColumnType::MYSQL_TYPE_VAR_STRING,
            Self::Blob(_) => ColumnType::MYSQL_TYPE_LONG_BLOB,
            Self::Typed { kind, .. } => *kind,
            Self::Int(_) => ColumnType::MYSQL_TYPE_LONGLONG,
            Self::Double(_) => ColumnType::MYSQL_TYPE_DOUBLE,
            Self::Bool(_) => ColumnType::MYSQL_TYPE_TINY,
        }
    }
}

#[derive(Clone, Copy)]
pub enum Command<'a> {
    Query(&'a [u8]),
    Prepare(&'a [u8]),
    Execute {
        id: u32,
        values: &'a [Value<'a>],
        style: Style,
    },
    Fetch {
        id: u32,
        rows: u32,
        /// The cursor's. The reply does not repeat them.
        columns: &'a Arc<[Column]>,
    },
    /// Has no reply, like `Close` and `Quit`.
    LongData {
        id: u32,
        position: u16,
        part: &'a [u8],
    },
    Close(u32),
    /// Drops a statement's cursor and long data.
    ResetStatement(u32),
    Ping,
    Reset,
    MultiStatements(bool),
    Statistics,
    Quit,
    /// The payload of a command whose reply is a status or an error.
    Other(&'a [u8]),
}

impl Command<'_> {
    /// The length of the payload.
    pub fn length(&self) -> usize {
        1 + match *self {
            Self::Query(sql) | Self::Prepare(sql) => sql.len(),
            Self::Execute { values: [], .. } => 9,
            Self::Execute { values, style, .. } => {
                let length = |value: &Value| match value {
                    Value::Null | Value::Typed { .. } => 0,
                    Value::Bytes(_) if style.strings_sent => 0,
                    Value::Bytes(bytes) | Value::Blob(bytes) => lenenc_str_len(bytes) as usize,
                    Value::Bool(_) => 1,
                    Value::Int(_) | Value::Double(_) => 8,
                };
                let types = if style.keeps_types { 0 } else { 2 * values.len() };
                10 + values.len().div_ceil(8) + types + values.iter().map(length).sum::<usize>()
            }
            Self::LongData { part, .. } => 6 + part.len(),
            Self::Fetch { .. } => 8,
            Self::Close(_) | Self::ResetStatement(_) => 4,
            Self::Other(payload) => payload.len() - 1,
            Self::MultiStatements(_) => 2,
            Self::Ping | Self::Reset | Self::Statistics | Self::Quit => 0,
        }
    }

    pub(super) fn write(&self, payload: &mut Vec<u8>) {
        let mut put = |code: Code, parts: &[&[u8]]| {
            payload.push(code as u8);
            parts.iter().for_each(|part| payload.extend_from_slice(part));
        };
        match *self {
            Self::Query(sql) => put(Code::COM_QUERY, &[sql]),
            Self::Prepare(sql) => put(Code::COM_STMT_PREPARE, &[sql]),
            Self::Execute { id, values, style } => {
                // One iteration.
                put(Code::COM_STMT_EXECUTE, &[&id.to_le_bytes(), &[style.opens_cursor.into()], &1_u32.to_le_bytes()]);
                write_values(payload, values, style);
            }
            Self::Fetch { id, rows, .. } => put(Code::COM_STMT_FETCH, &[&id.to_le_bytes(), &rows.to_le_bytes()]),
            Self::LongData { id, position, part } => {
                put(Code::COM_STMT_SEND_LONG_DATA, &[&id.to_le_bytes(), &position.to_le_bytes(), part])
            }
            Self::Close(id) => put(Code::COM_STMT_CLOSE, &[&id.to_le_bytes()]),
            Self::ResetStatement(id) => put(Code::COM_STMT_RESET, &[&id.to_le_bytes()]),
            Self::Ping => put(Code::COM_PING, &[]),
            Self::Reset => put(Code::COM_RESET_CONNECTION, &[]),
            // Option 0 turns them on.
            Self::MultiStatements(on) => put(Code::COM_SET_OPTION, &[&u16::from(!on).to_le_bytes()]),
            Self::Statistics => put(Code::COM_STATISTICS, &[]),
            Self::Quit => put(Code::COM_QUIT, &[]),
            Self::Other(whole) => payload.extend_from_slice(whole),
        }
    }
}

fn write_values(payload: &mut Vec<u8>, values: &[Value], style: Style) {
    if values.is_empty() {
        return;
    }
    let is_null = |value: &Value| matches!(value, Value::Null | Value::Typed { is_null: true, .. });
    let null_bits = |eight: &[Value]| eight.iter().rfold(0, |bits, value| bits << 1 | u8::from(is_null(value)));
    payload.extend(values.chunks(8).map(null_bits));
    payload.push((!style.keeps_types).into());
    if !style.keeps_types {
        payload.extend(values.iter().flat_map(|value| [value.kind() as u8, 0]));
    }
    for value in values {
        match value {
            Value::Bytes(bytes) if !style.strings_sent => payload.put_lenenc_str(bytes),
            Value::Blob(bytes) => payload.put_lenenc_str(bytes),
            Value::Bool(flag) => payload.push((*flag).into()),
            Value::Int(number) => payload.extend(number.to_le_bytes()),
            Value::Double(number) => payload.extend(number.to_le_bytes()),
            _ => {}
        }
    }
}
