//! A borrower offers its connection between two statements. Its session stays there until somebody needs the
//! connection, and then follows the borrower to the next one.

use std::sync::Arc;

use super::belongings::{Deposit, Deposited, Offer};
use super::cleanup::{Fit, Unfit};
use super::connection::{Activity, Connection};
use crate::conn::channel::{Fault, Limit};
use crate::conn::error::{Error, Result};
use crate::protocol::{Command, Event, row};
use crate::sql::{Escaping, Pin};
use crate::sys::wait::Wait;

/// Readable under any settings.
const SAVE: &[u8] = b"SELECT CAST(LAST_INSERT_ID() AS BINARY) LIMIT 1";

impl Connection {
    /// Why the borrower cannot do without this connection just now.
    pub fn pin(&self) -> Option<Pin> {
        let from_init = self.facts.init_pin.filter(|_| self.belongings.server.is_some());
        from_init.or(self.session.pin()).or(self.has_reply().then_some(Pin::UnreadResult))
    }

    /// For one with no pin. The server runs nothing for it.
    pub fn offer(&mut self, deposit: &Arc<Deposit>) {
        // Statements may have been closed, and the pool does not let unsent bytes wait.
        self.end_postponement();
        let _the_fault_stays = self.channel.try_flush();
        self.offer = Some(Offer::new(deposit));
    }

    /// Whether its last borrower's session is still on it.
    pub fn is_offered(&self) -> bool {
        self.offer.is_some()
    }

    pub fn is_offered_by(&self, deposit: &Arc<Deposit>) -> bool {
        self.offer.as_ref().is_some_and(|offer| offer.is_by(deposit))
    }

    /// For the borrower that has offered it, if nobody has begun to vacate it.
    pub fn resume(&mut self) {
        self.offer.take().into_iter().for_each(Offer::withdraw);
        let is_in_doubt = matches!(self.activity, Activity::None) && !self.was_heard_recently();
        if is_in_doubt && self.channel.check_quiet().is_err() && !self.session.has_new_insert_id {
            self.channel.fault = Some(Fault::PingFailed);
        }
    }

    /// Begins to deposit an offered connection's session, and to clean it. Never waits: `advance` goes on with it.
    pub fn vacate(&mut self) -> Fit<()> {
        if self.offer.is_none() || matches!(self.activity, Activity::Saving) || self.begin_saving()? {
            return Ok(());
        }
        self.deposit_and_clean()
    }

    /// Deposits an offered connection's session, before it closes.
    pub(super) fn vacate_for_good(&mut self, wait: &Wait) {
        if self.offer.is_none() {
            return;
        }
        let mut is_saved = match self.activity {
            Activity::Saving => Ok(false),
            _ => self.begin_saving().map(|has_begun| !has_begun),
        };
        while is_saved == Ok(false) && self.ready(wait).is_ok() {
            is_saved = self.read_saved();
        }
        self.deposit();
    }

    /// For a borrower whose connection has had a fault that lets it move.
    pub fn leave(&mut self, deposit: &Arc<Deposit>) {
        self.offer = Some(Offer::new(deposit));
        self.deposit();
    }

    /// Continues a borrower's session, if it has one. `quoted_by` is how it has quoted text before it had any.
    /// What the server has to be told waits for the next statement.
    pub fn take_in(&mut self, deposit: &Deposit, quoted_by: Option<Escaping>) -> Result<()> {
        let is_other = |escaping| escaping != self.remembered.base_escaping;
        let Some(deposited) = deposit.take() else {
            return if quoted_by.is_some_and(is_other) { Err(Error::gone_away()) } else { Ok(()) };
        };
        let Deposited { belongings, asked, base_escaping } = *deposited;
        if is_other(base_escaping) || belongings.server.as_ref().is_some_and(|it| it.identity != self.facts.identity) {
            return Err(Error::gone_away());
        }
        (self.belongings, self.remembered.asked) = (belongings, asked.anew());
        self.session.escaping = self.remembered.escaping();
        Ok(())
    }

    /// Gives the session the `LAST_INSERT_ID()` that the borrower has brought along.
    pub(super) fn restore_insert_id(&mut self, wait: &Wait) -> Result<()> {
        if self.belongings.insert_id == 0 || self.session.has_old_insert_id {
            return Ok(());
        }
        self.await_ping(wait)?;
        self.session.restore_insert_id();
        let pushed =
            self.push_ping(Command::Query(format!("DO LAST_INSERT_ID({})", self.belongings.insert_id).as_bytes()));
        let outcome = self.await_ping(wait).and(pushed);
        // A new connection is the last that is tried.
        if !self.has_served && self.fault() == Some(Fault::PingFailed) {
            self.channel.fault = Some(Fault::Lost);
        }
        outcome
    }

    /// For `advance`. False while the reply has not come.
    pub(super) fn go_on_saving(&mut self) -> Fit<bool> {
        self.read_saved()?.then(|| self.deposit_and_clean()).transpose().map(|done| done.is_some())
    }

    /// False if there is no need to ask the server.
    fn begin_saving(&mut self) -> Fit<bool> {
        if self.session.has_new_insert_id {
            self.channel
                .push(Command::Query(SAVE))
                .and_then(|()| self.channel.try_flush())
                .map_err(|_| Unfit::Broken)?;
            self.activity = Activity::Saving;
        }
        Ok(self.session.has_new_insert_id)
    }

    fn read_saved(&mut self) -> Fit<bool> {
        let saved = loop {
            match self.channel.try_next(Limit::HEAD) {
                Ok(None) => return Ok(false),
                Ok(Some(Event::Columns(..) | Event::Row)) => {}
                Ok(Some(Event::EndOfRows(status))) => {
                    self.session.observe(&status);
                    let mut rows = crate::protocol::Bytes::default();
                    self.channel.codec.take_rows(&mut rows);
                    // After the cell's length. A wide character set puts zero bytes between the digits.
                    let digits: Vec<_> = rows.iter().copied().skip(row::HEADER + 1).filter(|byte| *byte != 0).collect();
                    break btoi::btou(&digits).ok();
                }
                _ => break None,
            }
        };
        let Some(insert_id) = saved else {
            self.channel.fault = Some(Fault::Lost);
            return Err(Unfit::Broken);
        };
        (self.belongings.insert_id, self.session.has_new_insert_id, self.activity) = (insert_id, false, Activity::None);
        Ok(true)
    }

    fn deposit_and_clean(&mut self) -> Fit<()> {
        self.deposit();
        // A reply of a moment ago shows as much as a ping, but for the changes that MySQL holds back.
        let is_in_doubt = self.session.resolves_at_prepare || !self.was_heard_recently();
        self.clean_with(self.config.ping_on_return && is_in_doubt).map(drop)
    }

    fn deposit(&mut self) {
        let Some(offer) = self.offer.take().filter(|_| !self.session.has_new_insert_id) else { return };
        let mut belongings = std::mem::take(&mut self.belongings);
        belongings.leave();
        let (asked, base_escaping) = (self.remembered.asked.clone(), self.remembered.base_escaping);
        offer.fulfil(Deposited { belongings, asked, base_escaping });
    }
}
