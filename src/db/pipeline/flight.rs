//! Writes many commands and reads their replies at the same time, so that neither side waits for the other to read.

use super::super::connection::Connection;
use crate::conn::channel::Fault;
use crate::conn::error::Result;
use crate::sys::wait::Wait;

/// No further command is queued while this much is unsent.
const MOST_UNSENT: usize = 1 << 20;

/// `push` queues the command at a position, and `receive` reads its reply. Each command must be safe to send twice,
/// and `receive` may fail only with the connection.
pub fn fly(
    connection: &mut Connection,
    wait: &Wait,
    count: usize,
    push: impl Fn(&mut Connection, usize) -> Result<()>,
    mut receive: impl FnMut(&mut Connection, usize) -> Result<()>,
) -> Result<()> {
    let mut pushed = 0;
    for position in 0..count {
        // Only into an empty buffer, as no other gives its memory back.
        if pushed == position || pushed < count && !connection.channel.codec.has_unsent() {
            if !connection.was_heard_recently() {
                connection.await_ping(wait)?;
            }
            let mut outcome = Ok(());
            while outcome.is_ok() && pushed < count && (pushed == position || has_room(connection)) {
                outcome = push(connection, pushed);
                pushed += 1;
            }
            connection.await_ping(wait)?;
            outcome.map_err(|error| connection.channel.fail(Fault::Abandoned, error))?;
        }
        receive(connection, position)?;
    }
    Ok(())
}

fn has_room(connection: &Connection) -> bool {
    connection.channel.codec.unsent_length() < MOST_UNSENT
}
