//! Under `multiplex` a session stays parked on its connection until somebody else needs that. Its `LAST_INSERT_ID()`
//! is in no reply, so whoever takes the connection reads it and leaves it here.

use std::sync::Arc;

use parking_lot::Mutex;

use crate::sys::wait::{Interrupted, Scheduler, Signal, Until};

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum InsertId {
    /// The session knows it, and needs nothing from the connection.
    #[default]
    Known,
    OnServer,
    Read(u64),
    /// The connection has died.
    Lost,
}

/// Shared by a session and the connection that it is parked on.
#[derive(Default)]
pub struct Slot {
    insert_id: Mutex<InsertId>,
    has_changed: Signal,
}

impl Slot {
    pub fn get(&self) -> InsertId {
        *self.insert_id.lock()
    }

    /// Waits while it is on the server.
    pub fn wait(&self, scheduler: &dyn Scheduler, until: Until) -> Result<(), Interrupted> {
        while self.get() == InsertId::OnServer {
            scheduler.wait(Until { signal: Some(&self.has_changed), ..until })?;
        }
        Ok(())
    }

    /// Has no effect once it is off the server.
    fn fill(&self, insert_id: InsertId) {
        let mut own = self.insert_id.lock();
        if *own == InsertId::OnServer {
            *own = insert_id;
            drop(own);
            self.has_changed.raise();
        }
    }
}

/// The connection's side of a slot. If it is dropped, the session learns of its loss.
pub struct Parking {
    slot: Arc<Slot>,
    /// The connection has to close if the session leaves it.
    pub is_costly: bool,
}

impl Parking {
    /// Each parking has a new slot, so that a connection which closes late cannot touch a later one.
    pub fn new(is_on_server: bool, is_costly: bool) -> (Self, Arc<Slot>) {
        let insert_id = if is_on_server { InsertId::OnServer } else { InsertId::Known };
        let slot = Arc::new(Slot { insert_id: insert_id.into(), ..Slot::default() });
        (Self { slot: slot.clone(), is_costly }, slot)
    }

    pub fn is_of(&self, slot: &Arc<Slot>) -> bool {
        Arc::ptr_eq(&self.slot, slot)
    }

    pub fn end(self, insert_id: u64) {
        self.slot.fill(InsertId::Read(insert_id));
    }
}

impl Drop for Parking {
    fn drop(&mut self) {
        self.slot.fill(InsertId::Lost);
    }
}
