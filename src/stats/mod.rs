//! What can be seen of the pools from outside: their meters, the list of all connections, and the log.

mod current;
pub mod listing;
pub mod log;
pub mod meter;
mod meter_file;
pub mod metrics;
mod table;

pub use table::NAME_BYTES;
