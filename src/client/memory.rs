//! What the connections of one group have learnt together.

use std::sync::atomic::AtomicBool;

use parking_lot::Mutex;

use crate::replication::{Health, ReadTimes};
use crate::session::{Descriptions, Forecast};

#[derive(Default)]
pub struct Memory {
    pub forecast: Mutex<Forecast>,
    pub descriptions: Mutex<Descriptions>,
    /// Those of settings, which no number of other statements pushes out. They hold in any scope.
    pub setting_descriptions: Mutex<Descriptions>,
    /// The server has answered OK to a reset and has cleaned nothing, as some proxies do.
    pub ignores_resets: AtomicBool,
    /// With `replicas`.
    pub read_times: Mutex<ReadTimes>,
    /// Of a replica, or of a primary as one that replicas can follow.
    pub health: Mutex<Health>,
}
