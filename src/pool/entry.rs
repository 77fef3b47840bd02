//! A connection, with all that the pool knows about it.

use std::sync::Arc;
use std::time::Instant;

use once_cell::sync::OnceCell;

use super::backend::Pooled;
use super::counts::Phase;
use super::pin_mark::PinMark;
use super::recent::Part;
use super::tenant::Tenant;
use crate::host::cap::Permit;
use crate::stats::listing::Row;
use crate::stats::meter::Reason;
use crate::sys::thread::ThreadId;
use crate::sys::wait::earlier;

/// Shared by the connections opened between two drains. Once set, it says why they close.
pub type Generation = Arc<OnceCell<Reason>>;

pub struct Entry<C> {
    pub connection: C,
    pub row: Row,
    pub pin: PinMark,
    /// Whose `$max` it counts against.
    pub(super) tenant: Arc<Tenant>,
    /// Who had it before, until it has entered the present tenant's database.
    pub(super) former: Option<Arc<Tenant>>,
    pub(super) permit: Option<Permit>,
    pub(super) phase: Phase,
    /// Why it closes when its guard is dropped. With none, r2d2 keeps it.
    pub(super) closes: Option<Reason>,
    pub(super) generation: Generation,
    /// When it came to this process, or had its last turn under `host_max` renewed.
    pub(super) turn_began: Instant,
    /// Since it came to this process.
    pub(super) was_lent: bool,
    pub(super) is_replacement: bool,
    /// By `max_lifetime`.
    pub(super) life_ends: Option<Instant>,
    pub(super) idle_since: Instant,
    /// The thread of its last borrower.
    pub(super) returned_on: Option<ThreadId>,
    /// Since when it has been idle beside a waiter that needs another server.
    pub(super) unwanted_since: Option<Instant>,
    /// Until then it is not traded for a login.
    pub(super) kept_until: Option<Instant>,
    /// Shows its group that this server has a connection.
    pub(super) _server: Arc<u64>,
    /// When the server was last known to be there.
    pub(super) checked: Instant,
}

impl<C: Pooled> Entry<C> {
    pub(super) fn expires(&self) -> Option<Instant> {
        earlier(self.life_ends, self.connection.status().expires)
    }

    pub(super) fn has_expired(&self, now: Instant) -> bool {
        self.expires().is_some_and(|expires| expires <= now)
    }

    pub(super) fn is_shareable(&self) -> bool {
        self.connection.status().is_shareable
    }

    /// r2d2 also holds a new connection for a moment, before it is placed.
    pub(super) fn is_idle(&self) -> bool {
        self.phase == Phase::Idle
    }

    pub(super) fn part(&self) -> Part {
        if self.is_shareable() { Part::Shared } else { Part::of(&self.tenant) }
    }

    /// Its borrower has just let go of it.
    pub(super) fn note_return(&mut self, now: Instant) {
        self.idle_since = now;
        self.checked = now;
        self.returned_on = Some(ThreadId::current());
    }
}
