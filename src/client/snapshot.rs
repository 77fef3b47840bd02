//! What a lease knows of its session as of the last call. It is still there when the connection is busy or gone.

use std::cell::{Cell, RefCell};
use std::sync::Arc;

use super::borrower::Borrower;
use super::pin_sites::PinSites;
use super::pool::Pool;
use super::server::Server;
use super::source::Site;
use crate::sql::{Escaping, Pin};
use crate::stats::meter::Caused;

#[derive(Default)]
pub struct Snapshot {
    pub server: RefCell<Option<Arc<Server>>>,
    pub in_transaction: Cell<bool>,
    /// `None` while the replies leave it in doubt.
    pub escaping: Cell<Option<Escaping>>,
    /// Only under `multiplex`.
    pub pin: Cell<Option<Pin>>,
    pin_sites: RefCell<PinSites>,
}

impl Snapshot {
    /// Right after a call, while its line is still running. Also ends the call for the audit.
    pub fn locate_pins(&self, borrower: &mut Borrower, locate: fn() -> Site, would_read_ahead: bool) {
        let mut sites = self.pin_sites.borrow_mut();
        sites.update(borrower.pins(), borrower.session.commands, locate);
        if let (Some(observer), Some(entry)) = (&mut borrower.observer, &borrower.entry) {
            observer.end_call(&mut borrower.session, &sites, would_read_ahead, entry.connection.state.is_resettable);
        }
    }

    /// Also shows its pin to the metrics, the list of connections and the cap.
    pub fn take(&self, borrower: &mut Borrower, pool: &Pool) {
        let quoting = &borrower.session.quoting;
        self.escaping.set(if quoting.is_in_doubt { None } else { Some(quoting.escaping) });
        self.in_transaction.set(borrower.session.transaction.is_open());
        self.server.borrow_mut().clone_from(&borrower.server);
        if !pool.config().multiplex {
            // It will not soon be free for anybody's second connection.
            if let Some(entry) = borrower.entry.as_mut().filter(|_| pool.is_dedicated()) {
                entry.pin.set(pool.tenant());
            }
            return;
        }
        let pin = borrower.pin();
        if let (None, Some(pin)) = (self.pin.replace(pin), pin) {
            pool.meter().add_cause(Caused::Pin, pin as usize, 1);
        }
        let Some(entry) = &mut borrower.entry else { return };
        if pin.is_some() {
            entry.pin.set(pool.tenant());
        }
        match self.pin_and_site() {
            Some((pin, site)) => entry.row.set_pin(pin.number(), &site.file, site.line),
            None => entry.row.clear_pin(),
        }
    }

    pub fn pin_and_site(&self) -> Option<(Pin, Site)> {
        let pin = self.pin.get()?;
        Some((pin, self.pin_sites.borrow().of(pin)?.clone()))
    }

    pub fn is_pinned_by_error_or_warning(&self) -> bool {
        self.pin.get().is_some_and(Pin::may_be_given_up)
    }

    /// False if something else pins it too.
    pub fn end_passing_pin(&self, borrower: &mut Borrower) -> bool {
        borrower.session.pins.end_passing();
        self.pin.set(borrower.pin());
        self.pin.get().is_none()
    }
}
