//! Names the locks that a borrower's statement takes and releases.

use super::call::Call;
use super::request::Request;
use crate::protocol::Value;
use crate::session::{LockCall, Name};
use crate::sql::{self, Escaping, LockName};

/// No server takes a longer one.
const LONGEST_NAME: usize = 512;

/// `None` if its text does not show how often each call runs.
pub fn calls(call: &mut Call, request: Request) -> Option<Vec<LockCall>> {
    let scope = call.session.scope();
    let (sql, values) = match request {
        Request::Text(sql) | Request::Command { sql, .. } => (sql, &[][..]),
        // Its row comes later, or never.
        Request::Prepared(.., style) if style.opens_cursor => return None,
        Request::Prepared(held, values, _) => {
            let sql = &*held.statement.sql;
            // The server has read it under the settings of its prepare.
            if held.statement.scope != scope && !Escaping::all_read_alike(sql) {
                return None;
            }
            (sql, values)
        }
    };
    let name = |name: LockName| {
        let literal = match name {
            LockName::Literal(literal) if literal.len() <= LONGEST_NAME => literal.to_vec(),
            LockName::Bound(position) => match *values.get(position)? {
                Value::Bytes(bytes) if bytes.len() <= LONGEST_NAME => call.session.quoting.escaping.quote(bytes, ""),
                _ => return None,
            },
            _ => return None,
        };
        let is_plain = Escaping::is_irrelevant_to(&literal[1..literal.len() - 1]);
        Some(Name { literal, scope: (!is_plain).then_some(scope) })
    };
    let calls = sql::lock_calls(call.read(sql))?.into_iter();
    Some(calls.map(|it| LockCall { function: it.function, name: name(it.name), column: it.column }).collect())
}
