//! A MySQL connection pool for PHP. Each layer uses only those listed before it.

pub mod sys;

pub mod config;

pub mod sql;

pub mod protocol;

pub mod session;

pub mod conn;

pub mod replication;

pub mod stats;

pub mod host;

pub mod pool;

pub mod client;

// Left out of `cargo test`, whose binary has no PHP to link against. php-tests/ covers it.
#[cfg(not(test))]
// Without mysqli's headers, nothing calls what only that needs.
#[cfg_attr(not(mysqli), allow(dead_code))]
mod php;

#[cfg(test)]
mod structure;
