//! The operating system, and the `unsafe` that everything below `php/` needs.
#![allow(unsafe_code)]

pub mod alarm;
pub mod clock;
pub mod fork;
pub mod mailbox;
pub mod random;
pub mod reactor;
pub mod reclaim;
pub mod reminders;
pub mod resolve;
pub mod run_queue;
pub mod scope;
pub mod shared;
pub mod socket;
pub mod thread;
pub mod wait;
pub mod words;
