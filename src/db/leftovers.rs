//! What earlier statements leave that no reply reports. It is cleared just before a borrower asks for it,
//! if the borrower loses nothing by that.

use super::connection::Connection;
use super::reset_cause::ResetCause;
use super::session::Intent;
use crate::conn::channel::{Fault, Limit};
use crate::conn::error::Result;
use crate::protocol::Command;
use crate::sql::Effect;
use crate::sys::wait::Wait;

impl Connection {
    /// Sets `FOUND_ROWS()` and `ROW_COUNT()` to zero.
    pub(super) fn hide_counts(&mut self, wait: &Wait, intent: Intent) -> Result<()> {
        if intent.reads.counts && !self.session.has_own_counts {
            self.send(wait, Command::Query(b"SELECT 1 LIMIT 0"), Effect::PlainRead)?;
            self.channel.push(Command::Ping)?;
            while self.channel.codec.unanswered() > 0 {
                self.channel.next(wait, Limit::HEAD).map_err(|error| self.channel.fail(Fault::Lost, error))?;
            }
            self.session.has_own_counts = true;
        }
        Ok(())
    }

    /// A column's default can have used a sequence, and only a reset forgets its value.
    pub(super) fn hide_sequences(&mut self, wait: &Wait, intent: Intent) -> Result<()> {
        let session = &self.session;
        let loses_nothing = session.strongest <= Some(Effect::PlainRead) && !session.needs_reset();
        let needs_own_counts = intent.reads.counts && session.strongest.is_some();
        if !intent.reads.sequence
            || !session.is_inherited
            || !loses_nothing
            || needs_own_counts
            || !self.is_resettable()
        {
            return Ok(());
        }
        self.await_ping(wait)?;
        self.remembered.next = self.remembered.asked.context.clone();
        let queued = self.reset(ResetCause::SessionState);
        self.await_change(wait, queued)?;
        self.refusal.take().map_or(Ok(()), |refusal| Err(self.channel.fail(Fault::Lost, refusal)))
    }
}
