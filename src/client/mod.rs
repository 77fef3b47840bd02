//! A borrower's side: the lease, and running a statement on a pool's connection.

mod backend;
mod call;
mod lease;
mod pool;
mod postponed;
pub mod registry;
mod reports;

pub use crate::pool::set_idle_pools;
pub use lease::{Lease, LeaseError, Site};
pub use pool::{BorrowError, Passwords, Pool};
pub use postponed::write_postponed;
pub use reports::{connections, metrics};
