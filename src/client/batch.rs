//! Writes many commands and reads their replies at the same time, so that neither side waits for the other to read.

use super::call::Call;
use crate::conn::Result;

/// No further command is queued while this much is unsent.
const MOST_UNSENT: usize = 1 << 20;

/// `push` queues the commands for a position, and `receive` reads their replies. That may fail only with the connection.
pub fn run(
    call: &mut Call,
    count: usize,
    push: impl Fn(&mut Call, usize) -> Result<()>,
    mut receive: impl FnMut(&mut Call, usize) -> Result<()>,
) -> Result<()> {
    let mut pushed = 0;
    for position in 0..count {
        // Only into an empty buffer, as no other gives its memory back.
        if pushed == position || !call.pooled.connection.codec.has_unsent() {
            while pushed < count && (pushed == position || call.pooled.connection.codec.unsent_length() < MOST_UNSENT) {
                push(call, pushed).map_err(|error| call.abandon(error))?;
                pushed += 1;
            }
        }
        receive(call, position)?;
    }
    Ok(())
}
