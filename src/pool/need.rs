//! Which connections a waiter in this process can have.

use std::time::{Duration, Instant};

use super::backend::Pooled;
use super::entry::Entry;
use super::tenant::Tenant;
use crate::host::wish::Wish;
use crate::sys::thread::ThreadId;

/// How often a connection that no waiter can have is offered again.
pub const RETRY: Duration = Duration::from_millis(10);
/// A session whose leaving costs a login keeps its connection through a pause of up to this length.
const LONGEST_KEPT_PAUSE: Duration = Duration::from_secs(1);
/// A waiter fails after so many logins that have led to other servers, while its own had no connection.
pub const MOST_MISSES: usize = 32;
/// While its own has a busy one, it tries so seldom. A balancer may choose the same server each time.
pub const PAUSE_AFTER_MISS: Duration = Duration::from_millis(200);

#[derive(Clone, Copy, Default)]
pub struct Need {
    pub wish: Wish,
    /// The thread that it blocks while it waits.
    pub blocks: Option<ThreadId>,
    pub misses: usize,
    /// It is in the password's closure, which may take long or never return. So it takes no connection meanwhile.
    pub is_away: bool,
}

impl Need {
    /// Whether the session that is parked there cannot end while this caller waits.
    pub fn blocks_session_on<C>(&self, entry: &Entry<C>) -> bool {
        self.blocks.is_some() && self.blocks == entry.returned_on
    }

    /// `may_open` tells that it could have a new connection instead.
    pub fn takes(&self, entry: &Entry<impl Pooled>, tenant: &Tenant, may_open: bool, now: Instant) -> bool {
        if self.is_away {
            return false;
        }
        let status = entry.connection.status();
        let is_desperate = self.blocks_session_on(entry) && !may_open;
        if status.closes_without_session && !is_desperate && !must_yield(entry, self.wish, now) {
            return false;
        }
        self.wish.takes_server(status.server) && (!self.wish.pins || entry.pin.admits(tenant, self.wish.insists()))
    }
}

/// Whether a parked session has to leave although that costs a login.
pub fn must_yield<C>(entry: &Entry<C>, wish: Wish, now: Instant) -> bool {
    now >= entry.idle_since + LONGEST_KEPT_PAUSE || wish.insists()
}

/// Whether a connection has to close, so that a waiter for another server can log in. That is once nobody else has
/// wanted it for a while.
pub fn must_trade<C>(entry: &Entry<C>, wish: Wish, now: Instant) -> bool {
    let is_unwanted = entry.unwanted_since.is_some_and(|since| now >= since + RETRY);
    entry.kept_until.is_none_or(|until| until <= now) && (is_unwanted || wish.insists())
}
