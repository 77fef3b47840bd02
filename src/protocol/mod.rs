//! The MySQL protocol: commands to bytes, and bytes to replies. No I/O and no clock.

mod bytes;
mod codec;
mod column;
mod command;
mod error;
pub mod handshake;
mod inbox;
mod incoming;
mod outbox;
mod outgoing;
mod packets;
pub mod row;
mod whole;

pub use bytes::Bytes;
pub use codec::{Awaited, Codec, Event, Features, Statement};
pub use column::Column;
pub use command::{Command, LAST_PREPARED, RESET, Style, Value};
pub use error::Violation;
pub use inbox::LARGEST_PAYLOAD;
pub use incoming::{Bindings, Incoming};
pub use outgoing::Outgoing;
pub use packets::{Change, ServerError, Status};
pub use whole::WholeResult;

#[cfg(test)]
pub mod replies;
#[cfg(test)]
mod tests;
