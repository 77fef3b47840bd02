//! What the processes of one system user share: the `host_max` cap, the connections under it, the list of all
//! connections, and the meters.

pub mod cap;
mod directory;
pub mod handover;
pub mod kind;
pub mod listing;
pub mod meter;
pub mod metrics;
pub mod queue;
mod table;
