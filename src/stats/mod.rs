//! What can be seen of the pools from outside: their meters, the list of all connections, the audit's records, and the log.

pub mod audit;
mod current;
pub mod listing;
pub mod log;
pub mod meter;
mod meter_file;
pub mod metrics;
mod table;
mod text;

pub use table::NAME_BYTES;
