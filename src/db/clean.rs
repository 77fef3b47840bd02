//! What a returned connection needs before the next borrower, and doing it.

use r2d2::ManageConnection;

use super::setup::is_read_only;
use super::statements::StatementCache;
use super::{Connection, Error};
use crate::sys::seam::Io;

pub(super) const FORGET_INSERT_ID: &str = "DO LAST_INSERT_ID(0)";

/// An unread reply longer than this costs more to read than a new connection does.
const UNREAD_BYTES: usize = 256 << 10;

/// Traffic after which a returned connection gives back the memory of its buffers.
const SHRINK_BYTES: usize = 128 << 10;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cleanup {
    Nothing,
    Ping,
    /// Serves as the ping, and keeps the prepared statements.
    ForgetInsertId,
    Reset,
    /// For an idle connection: a ping, or for a `writable` pool a look at `read_only`.
    Keepalive,
}

/// Why a connection cannot be lent again.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Unfit {
    Broken,
    ReadOnly,
    /// A reset would not make it like a new one.
    Unresettable,
}

impl From<Error> for Unfit {
    fn from(_: Error) -> Self {
        Self::Broken
    }
}

impl Connection {
    pub fn shrink(&mut self) {
        if self.traffic > SHRINK_BYTES && self.fault.is_none() && self.wire.shrink() {
            self.traffic = 0;
        }
    }

    pub fn cleanup_needed(&mut self) -> Cleanup {
        self.session.is_all_or_nothing = false;
        let session = &self.session;
        if self.config.always_reset
            || session.dirty
            || session.in_transaction
            || session.transaction_in_doubt
            || self.wire.has_result()
        {
            Cleanup::Reset
        } else if session.has_insert_id {
            Cleanup::ForgetInsertId
        } else if self.config.ping_on_return || self.statements.has_retired() {
            Cleanup::Ping
        } else {
            Cleanup::Nothing
        }
    }

    pub fn clean(&mut self, io: &Io, cleanup: Cleanup) -> Result<(), Unfit> {
        if cleanup == Cleanup::Reset {
            return self.reset(io);
        }
        self.close_retired(io, true)?;
        if cleanup == Cleanup::ForgetInsertId {
            self.ask::<mysql::Row>(io, FORGET_INSERT_ID)?;
            self.session.has_insert_id = false;
        } else if cleanup == Cleanup::Keepalive && self.config.writable {
            let setting = self.ask::<String>(io, "SELECT @@read_only LIMIT 1")?;
            if setting.is_none_or(|setting| is_read_only(&setting)) {
                return Err(Unfit::ReadOnly);
            }
        } else {
            let manager = self.manager.clone();
            self.call(io, |wire| manager.is_valid(wire.conn()))?;
        }
        Ok(())
    }

    fn reset(&mut self, io: &Io) -> Result<(), Unfit> {
        io.quota.set(UNREAD_BYTES);
        self.ready_for(io, 0)?;
        io.quota.set(usize::MAX);
        // The server runs init_connect at login only.
        if self.facts.has_init_connect {
            return Err(Unfit::Unresettable);
        }
        self.call(io, |wire| wire.conn().reset())?;
        self.statements = StatementCache::default();
        let now = self.set_up(io, true)?;
        if now.database_and_role != self.facts.database_and_role {
            Err(Unfit::Unresettable)
        } else if now.read_only && self.config.writable {
            Err(Unfit::ReadOnly)
        } else {
            Ok(())
        }
    }
}
