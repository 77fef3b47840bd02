//! The commands of a client that speaks the protocol itself, from their payloads.

use std::collections::BTreeSet;

use mysql_common::constants::{ColumnType, Command as Code};
use mysql_common::io::ParseBuf;

use super::command::Value;
use super::packets;

const QUERY: u8 = Code::COM_QUERY as u8;
const INIT_DB: u8 = Code::COM_INIT_DB as u8;
const STMT_PREPARE: u8 = Code::COM_STMT_PREPARE as u8;
const STMT_EXECUTE: u8 = Code::COM_STMT_EXECUTE as u8;
const STMT_SEND_LONG_DATA: u8 = Code::COM_STMT_SEND_LONG_DATA as u8;
const STMT_FETCH: u8 = Code::COM_STMT_FETCH as u8;
const STMT_RESET: u8 = Code::COM_STMT_RESET as u8;
const STMT_CLOSE: u8 = Code::COM_STMT_CLOSE as u8;
const PING: u8 = Code::COM_PING as u8;
const SET_OPTION: u8 = Code::COM_SET_OPTION as u8;
const STATISTICS: u8 = Code::COM_STATISTICS as u8;
const PROCESS_KILL: u8 = Code::COM_PROCESS_KILL as u8;
const REFRESH: u8 = Code::COM_REFRESH as u8;
const DEBUG: u8 = Code::COM_DEBUG as u8;
const QUIT: u8 = Code::COM_QUIT as u8;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Incoming<'a> {
    Query(&'a [u8]),
    SelectDatabase(&'a [u8]),
    Prepare(&'a [u8]),
    /// `Bindings::read` takes the parameters.
    Execute {
        id: u32,
        opens_cursor: bool,
        parameters: &'a [u8],
    },
    LongData {
        id: u32,
        position: u16,
        part: &'a [u8],
    },
    Fetch {
        id: u32,
        rows: u32,
    },
    ResetStatement(u32),
    Close(u32),
    Ping,
    MultiStatements(bool),
    Statistics,
    Kill,
    Refresh,
    Debug,
    Quit,
}

impl<'a> Incoming<'a> {
    /// `None` for one that is cut short, or is not known.
    pub fn parse(payload: &'a [u8]) -> Option<Self> {
        let mut fields = ParseBuf(payload);
        Some(match fields.checked_eat_u8()? {
            QUERY => Self::Query(fields.0),
            INIT_DB => Self::SelectDatabase(fields.0),
            STMT_PREPARE => Self::Prepare(fields.0),
            STMT_EXECUTE => {
                let id = fields.checked_eat_u32_le()?;
                let opens_cursor = fields.checked_eat_u8()? & 1 == 1;
                let _iterations = fields.checked_eat_u32_le()?;
                Self::Execute { id, opens_cursor, parameters: fields.0 }
            }
            STMT_SEND_LONG_DATA => Self::LongData {
                id: fields.checked_eat_u32_le()?,
                position: fields.checked_eat_u16_le()?,
                part: fields.0,
            },
            STMT_FETCH => Self::Fetch { id: fields.checked_eat_u32_le()?, rows: fields.checked_eat_u32_le()? },
            STMT_RESET => Self::ResetStatement(fields.checked_eat_u32_le()?),
            STMT_CLOSE => Self::Close(fields.checked_eat_u32_le()?),
            PING => Self::Ping,
            SET_OPTION => Self::MultiStatements(fields.checked_eat_u16_le()? == 0),
            STATISTICS => Self::Statistics,
            PROCESS_KILL => Self::Kill,
            REFRESH => Self::Refresh,
            DEBUG => Self::Debug,
            QUIT => Self::Quit,
            _ => return None,
        })
    }
}

/// What a statement's earlier commands have said of its parameters. Its execution does not repeat that.
#[derive(Default)]
pub struct Bindings {
    types: Vec<ColumnType>,
    /// The positions of those that have had long data since the last execution.
    pub sent_ahead: BTreeSet<u16>,
}

impl Bindings {
    /// The `count` values of an execution, and whether it leaves their types out. `None` if it does not have those.
    pub fn read<'a>(&mut self, parameters: &'a [u8], count: usize) -> Option<(Vec<Value<'a>>, bool)> {
        let sent_ahead = std::mem::take(&mut self.sent_ahead);
        if count == 0 {
            return Some((Vec::new(), false));
        }
        let mut fields = ParseBuf(parameters);
        let nulls = fields.checked_eat(count.div_ceil(8))?;
        let has_types = fields.checked_eat_u8()? != 0;
        if has_types {
            let pairs = fields.checked_eat(2 * count)?.chunks(2);
            self.types = pairs.map(|pair| pair[0].try_into().ok()).collect::<Option<_>>()?;
        }
        let mut values = Vec::with_capacity(count);
        for position in 0..count {
            let kind = *self.types.get(position)?;
            let is_null = nulls[position / 8] >> (position % 8) & 1 == 1;
            values.push(match kind {
                _ if is_null || sent_ahead.contains(&(position as u16)) => Value::Typed { kind, is_null },
                ColumnType::MYSQL_TYPE_LONGLONG => Value::Int(fields.checked_eat_i64_le()?),
                ColumnType::MYSQL_TYPE_DOUBLE => Value::Double(fields.checked_eat_f64_le()?),
                ColumnType::MYSQL_TYPE_VAR_STRING => Value::Bytes(packets::string(&mut fields)?),
                ColumnType::MYSQL_TYPE_LONG_BLOB => Value::Blob(packets::string(&mut fields)?),
                _ => return None,
            });
        }
        Some((values, !has_types))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::protocol::{Command, Style};

    #[test]
    fn an_execution_gives_the_values_that_were_written_and_none_if_it_is_cut_short() {
        let typed = |is_null| Value::Typed { kind: ColumnType::MYSQL_TYPE_LONG_BLOB, is_null };
        let values =
            [Value::Int(-2), typed(true), typed(false), Value::Double(0.5), Value::Bytes(b"a"), Value::Blob(b"")];
        let mut bindings = Bindings::default();
        for keeps_types in [false, true] {
            let mut payload = Vec::new();
            let style = Style { keeps_types, opens_cursor: true, strings_sent: false };
            Command::Execute { id: 9, values: &values, style }.write(&mut payload);
            let Some(Incoming::Execute { id: 9, opens_cursor: true, parameters }) = Incoming::parse(&payload) else {
                panic!("{payload:?}");
            };
            for length in 0..=parameters.len() {
                bindings.sent_ahead.insert(2);
                let expected = (length == parameters.len()).then(|| (values.to_vec(), keeps_types));
                assert_eq!(bindings.read(&parameters[..length], values.len()), expected);
            }
        }
    }
}
