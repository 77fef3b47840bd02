//! The commands that a client sends, and their payloads.

use mysql_common::constants::{ColumnType, Command as Code};
use mysql_common::io::BufMutExt;
use mysql_common::misc::lenenc_str_len;

/// To MariaDB, the id of whichever statement it has prepared last.
pub const LAST_PREPARED: u32 = u32::MAX;

/// A parameter, of one of the types that PHP has.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Value<'a> {
    Null,
    Bool(bool),
    Int(i64),
    Double(f64),
    Bytes(&'a [u8]),
}

#[derive(Clone, Copy)]
pub enum Command<'a> {
    Query(&'a [u8]),
    Prepare(&'a [u8]),
    Execute {
        id: u32,
        values: &'a [Value<'a>],
        /// Every string value has gone ahead as `LongData`.
        strings_sent: bool,
    },
    /// Has no reply, like `Close` and `Quit`.
    LongData {
        id: u32,
        position: u16,
        part: &'a [u8],
    },
    Close(u32),
    Ping,
    Reset,
    MultiStatements(bool),
    Statistics,
    Quit,
}

impl Command<'_> {
    /// The length of the payload.
    pub fn length(&self) -> usize {
        1 + match *self {
            Self::Query(sql) | Self::Prepare(sql) => sql.len(),
            Self::Execute { values: [], .. } => 9,
            Self::Execute { values, strings_sent, .. } => {
                let length = |value: &Value| match value {
                    Value::Null => 0,
                    Value::Bytes(_) if strings_sent => 0,
                    Value::Bytes(bytes) => lenenc_str_len(bytes) as usize,
                    Value::Bool(_) => 1,
                    Value::Int(_) | Value::Double(_) => 8,
                };
                10 + values.len().div_ceil(8) + values.iter().map(|value| 2 + length(value)).sum::<usize>()
            }
            Self::LongData { part, .. } => 6 + part.len(),
            Self::Close(_) => 4,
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
            Self::Execute { id, values, strings_sent } => {
                // No cursor, and one iteration.
                put(Code::COM_STMT_EXECUTE, &[&id.to_le_bytes(), &[0], &1_u32.to_le_bytes()]);
                write_values(payload, values, strings_sent);
            }
            Self::LongData { id, position, part } => {
                put(Code::COM_STMT_SEND_LONG_DATA, &[&id.to_le_bytes(), &position.to_le_bytes(), part])
            }
            Self::Close(id) => put(Code::COM_STMT_CLOSE, &[&id.to_le_bytes()]),
            Self::Ping => put(Code::COM_PING, &[]),
            Self::Reset => put(Code::COM_RESET_CONNECTION, &[]),
            // Option 0 turns them on.
            Self::MultiStatements(on) => put(Code::COM_SET_OPTION, &[&u16::from(!on).to_le_bytes()]),
            Self::Statistics => put(Code::COM_STATISTICS, &[]),
            Self::Quit => put(Code::COM_QUIT, &[]),
        }
    }
}

fn write_values(payload: &mut Vec<u8>, values: &[Value], strings_sent: bool) {
    if values.is_empty() {
        return;
    }
    let null_bits = |eight: &[Value]| eight.iter().rfold(0, |bits, value| bits << 1 | u8::from(*value == Value::Null));
    payload.extend(values.chunks(8).map(null_bits));
    // The types follow, each time: those of the last execution may have been another borrower's.
    payload.push(1);
    for value in values {
        let kind = match value {
            Value::Null => ColumnType::MYSQL_TYPE_NULL,
            Value::Bytes(_) => ColumnType::MYSQL_TYPE_VAR_STRING,
            Value::Int(_) => ColumnType::MYSQL_TYPE_LONGLONG,
            Value::Double(_) => ColumnType::MYSQL_TYPE_DOUBLE,
            Value::Bool(_) => ColumnType::MYSQL_TYPE_TINY,
        };
        payload.extend([kind as u8, 0]);
    }
    for value in values {
        match value {
            Value::Bytes(bytes) if !strings_sent => payload.put_lenenc_str(bytes),
            Value::Bool(flag) => payload.push((*flag).into()),
            Value::Int(number) => payload.extend(number.to_le_bytes()),
            Value::Double(number) => payload.extend(number.to_le_bytes()),
            _ => {}
        }
    }
}
