//! One process's pools. PHP's thread borrows, returns and waits. The housekeeper opens and closes
//! connections, and waits for those replies that no borrower is there to read.

mod backend;
mod borrow;
mod call;
mod census;
mod contention;
mod demand;
mod exchange;
mod group;
mod housekeeper;
mod idle;
mod lease;
pub mod log;
mod multiplex;
mod opening;
mod outage;
mod postponed;
mod queue;
mod recent;
pub mod registry;
mod reports;
mod semaphore;
mod share;
mod state;
mod tenant;
mod timers;
mod turn;

pub use borrow::{BorrowError, Passwords, Pool};
pub use lease::{Lease, LeaseError, Site};
pub use postponed::write_postponed;
pub use recent::set_idle_pools;
pub use reports::{connections, metrics};
pub use semaphore::Semaphore;

#[cfg(test)]
mod fake;
#[cfg(test)]
mod tests;
