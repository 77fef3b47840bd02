//! Between the processes of one system user: the `host_max` cap, its queue, and the hand-over of connections.

pub mod cap;
pub mod fingerprint;
pub mod handover;
pub mod queue;
mod records;
pub mod reserve;
mod tidy;
pub mod wish;
