//! What the processes of one system user share: the `host_max` cap, the connections under it, and the meters.

pub mod cap;
mod directory;
pub mod handover;
pub mod kind;
pub mod meter;
pub mod metrics;
pub mod queue;
