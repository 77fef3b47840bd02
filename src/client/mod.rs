//! A borrower's side: the lease, attaching its session to a connection, and running its statements.

mod attach;
mod audit;
mod backend;
mod batch;
mod borrower;
mod call;
mod check;
pub mod commands;
mod deadlock;
mod flight;
mod fresh;
mod holders;
mod inspection;
mod lease;
mod locks;
mod memory;
mod packing;
mod parking;
mod pin_sites;
pub mod pipeline;
mod pool;
mod pooled;
mod postponed;
mod prepare;
mod primary;
mod proxy;
pub mod registry;
pub mod relay;
mod replica;
mod replica_setup;
mod reports;
mod request;
mod return_trip;
mod routing;
mod server;
mod settings;
mod setup;
mod snapshot;
mod source;
mod start;

pub use crate::pool::set_idle_pools;
pub use audit::report;
pub use call::Call;
pub use deadlock::set_parent;
pub use inspection::inspect_if_due;
pub use lease::{Lease, LeaseError};
pub use pool::{BorrowError, Passwords, Pool};
pub use postponed::write_postponed;
pub use reports::{connections, leak_lines, metrics};
pub use request::Request;
pub use server::Server;
pub use source::{Site, Source};

#[cfg(test)]
mod tests;
