//! The operating system, and the `unsafe` that everything below `php/` needs.
#![allow(unsafe_code)]

pub mod buffers;
pub mod fork;
pub mod reactor;
pub mod reclaim;
pub mod resolve;
pub mod seam;
pub mod shared;
pub mod socket;
pub mod thread;
pub mod wait;
pub mod wire;

use std::io;

/// Turns a C return value into a `Result`.
fn check<T: Default + PartialOrd>(returned: T) -> io::Result<T> {
    if returned < T::default() { Err(io::Error::last_os_error()) } else { Ok(returned) }
}
