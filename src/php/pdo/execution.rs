//! What PDO has made of a call to `execute()`.

use super::handle::{Failure, Outcome};
use crate::client::pipeline::Read;
use crate::php::zend::{Kept, bytes};
use crate::protocol::Value;
use crate::sql::Escaping;

pub const INVALID_PARAMETER: Failure = Failure::State(*b"HY093");

pub struct Execution {
    /// With the values filled in, or else with positional placeholders.
    pub sql: Kept,
    pub as_written: Kept,
    /// A native statement's values, each with its position.
    pub bound: Option<Vec<(i64, Kept)>>,
    pub quoted_by: Option<Escaping>,
}

impl Execution {
    pub fn to_read(&self) -> Outcome<Read<'_>> {
        let count = |bound: &[(i64, Kept)]| bound.iter().map(|(position, _)| position.saturating_add(1)).max();
        // A position beyond their number leaves a gap, and must not size a list.
        let values = |bound| values(bound, (count(bound).unwrap_or(0) as usize).min(bound.len()));
        Ok(Read { sql: bytes(&self.sql), values: self.bound.as_deref().map(values).transpose()? })
    }
}

/// In the order of the `count` placeholders, which must all have one.
pub fn values(bound: &[(i64, Kept)], count: usize) -> Outcome<Vec<Value<'_>>> {
    let mut values = vec![None; count];
    for (position, value) in bound {
        let place = usize::try_from(*position).ok().and_then(|position| values.get_mut(position));
        *place.ok_or(INVALID_PARAMETER)? = Some(match (value.zend_str(), value.long(), value.double(), value.bool()) {
            (Some(text), ..) => Value::Bytes(text.as_bytes()),
            (_, Some(number), ..) => Value::Int(number),
            (.., Some(number), _) => Value::Double(number),
            (.., Some(flag)) => Value::Bool(flag),
            _ if value.is_null() => Value::Null,
            _ => return Err(Failure::State(*b"HY105")),
        });
    }
    values.into_iter().collect::<Option<_>>().ok_or(INVALID_PARAMETER)
}
