//! Random numbers for spreading load. They are no secrets.

use fastrand::Rng;

use super::clock::clock;

/// Seeded anew, because forked workers would inherit one generator. Makes a system call.
pub fn generator() -> Rng {
    Rng::with_seed(clock() ^ u64::from(std::process::id()) << 32)
}
