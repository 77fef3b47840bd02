//! Who gets which connection in one process. A caller's thread borrows, returns and waits. The housekeeper opens and
//! closes connections, and waits for those replies that no borrower is there to read.

mod backend;
mod borrow;
mod contention;
mod counts;
mod entry;
mod group;
mod housekeeper;
mod idle;
mod lifecycle;
mod member;
mod need;
mod outage;
mod pin_mark;
mod queue;
mod recent;
mod replacement;
mod schedule;
mod semaphore;
mod share;
mod shares;
mod state;
mod tenant;
mod timer;
mod turn;
mod upkeep;

pub use backend::{Backend, LoginError, Mobility, Pooled, Progress, Status};
pub use borrow::{BorrowError, Caller, Passwords, Pool, Usage, patience};
pub use entry::Entry;
pub use group::Group;
pub use housekeeper::{Housekeeper, finish_jobs};
pub use idle::Guard;
pub use outage::Failure;
pub use queue::Waiter;
pub use recent::set_idle_pools;
pub use semaphore::Semaphore;
pub use state::Mode;
pub use tenant::Tenant;

#[cfg(test)]
mod fake;
#[cfg(test)]
mod tests;
