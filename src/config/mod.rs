//! The DSN and the options, parsed once into checked types.

mod dsn;
mod foreign;
mod invalid;
mod options;
mod parse;
pub mod per_host;
mod replicas;
mod server;
mod settings;
mod spec;
mod tls;
mod value;

pub use dsn::{Secret, names_tls, opts_out};
pub use invalid::Invalid;
pub use options::{POOL_OPTIONS, check_option};
pub use replicas::of_replicas;
pub use server::{Charset, Endpoint, Server, endpoints};
pub use settings::{Config, DriverOptions, MAX_CONNECTIONS, MAX_NAME_BYTES, SessionOptions};
pub use spec::{Dialect, Environment, Spec};
pub use tls::{Ciphers, Tls, Verify};
pub use value::{Value, seconds};

#[cfg(test)]
mod tests;
