//! What a primary is asked before a read goes to a replica.

use super::call::Call;
use crate::conn::{Reply, Result};
use crate::protocol::Command;
use crate::replication::{Position, Unfit, View};
use crate::sql::Dialect;

/// The primary and the session, as a read would find them just now.
pub struct Primary {
    pub position: Position,
    pub view: View,
    /// What `NOW()` would go by.
    pub timestamp: f64,
}

impl Primary {
    /// One round trip, on the session's own connection. Fails only if that has.
    pub fn ask(call: &mut Call) -> Result<std::result::Result<Self, Unfit>> {
        let dialect = call.pooled.server.dialect;
        let position = Position::columns(call.pooled.server.is_mariadb());
        let sql = format!("SELECT @@timestamp, {position}, {} LIMIT 1", View::columns(dialect));
        call.push(Command::Query(sql.as_bytes()))?;
        call.session.earlier.lose_found_rows();
        match call.pooled.connection.whole_result(call.wait) {
            Ok(result) => Ok(Self::read(&result.into(), dialect)),
            Err(error) if call.is_broken() => Err(error),
            Err(error) => {
                call.observe(Err(&error));
                Ok(Err(Unfit::refused(&error, dialect)))
            }
        }
    }

    fn read(reply: &Reply, dialect: Dialect) -> std::result::Result<Self, Unfit> {
        let parts = reply.rows.first().and_then(|row| View::read(row, dialect));
        let Some(([Some(timestamp), position @ ..], view)) = parts else { return Err(Unfit::unreadable()) };
        let position = Position::read(position, matches!(dialect, Dialect::MariaDb(_)))?;
        Ok(Self { position, view, timestamp: timestamp.parse().map_err(|_| Unfit::unreadable())? })
    }
}
