//! How old a connection's view of global variables, its database and its grants may be when it is borrowed.

use std::time::{Duration, Instant};

use parking_lot::Mutex;

use crate::sys::fork::PerProcess;

/// Under `reset => 'always'`.
pub const SHORT_LIMIT: Duration = Duration::from_secs(1);
/// Under `'auto'`, and where only a login renews the view.
pub const LONG_LIMIT: Duration = Duration::from_secs(60);
/// A return renews a view that would not last this long. To do so at each return would double the server's work.
pub const LEAST_AFTER_RETURN: Duration = Duration::from_millis(750);

static LAST_CHANGE: PerProcess<Mutex<Option<Instant>>> = PerProcess::new();

/// A statement of this process may have changed what a new connection would see.
pub fn note_change() {
    // The clock is read under the lock, so that another thread's earlier time cannot follow.
    let mut last = LAST_CHANGE.get_or_init(Mutex::default).lock();
    *last = Some(Instant::now());
}

/// Whether a view that was asked for at `checked` serves a borrower who has come at `borrowed`.
pub fn is_fresh(checked: Instant, borrowed: Instant, limit: Duration) -> bool {
    if checked >= borrowed {
        return true;
    }
    borrowed - checked < limit && !has_change_since(checked)
}

pub fn has_change_since(checked: Instant) -> bool {
    LAST_CHANGE.get().and_then(|last| *last.lock()).is_some_and(|change| change >= checked)
}
