//! Our hooks in mysqli and mysqlnd. All of it runs on a thread of PHP's.
#![allow(unsafe_code)]

mod attached;
mod busy;
mod connection;
mod functions;
mod library;
mod objects;
mod packets;

/// At module start-up. The hooks are there even when the takeover is off, as FPM applies a pool's settings later.
pub fn register() {
    if library::find() {
        connection::hook();
        functions::wrap();
    }
}
