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
mod multiplex;
mod opening;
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
pub use group::set_leak_alarm;
pub use lease::{Lease, LeaseError, Site};
pub use recent::set_idle_pools;
pub use semaphore::Semaphore;

#[cfg(test)]
mod fake;
#[cfg(test)]
mod tests;
