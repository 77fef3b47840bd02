//! Reads the reply to a relayed statement, a part at a time, and turns it into packets.

use mysql_common::constants::StatusFlags;

use super::open;
use crate::client::call::Call;
use crate::conn::{Limit, Result, ResultSet};
use crate::protocol::{Event, LARGEST_PAYLOAD, Outgoing};
use crate::session::Key;

/// A part ends once it has this many bytes.
const PART_BYTES: usize = 32 << 10;
/// Under `multiplex`, a result of up to this size is read at once, so that it does not pin.
pub const READ_AHEAD_BYTES: usize = 1 << 20;
/// PHP's `memory_limit` applies when the client takes a row.
const LIMIT: Limit = Limit::Sane(LARGEST_PAYLOAD);

/// What a read waits for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Patience {
    None,
    OnePacket,
    SmallResult,
}

#[derive(Default)]
pub struct Replies {
    pub packets: Outgoing,
    /// More is to be read from the server.
    pub is_open: bool,
    /// The server waits for a part of a file.
    pub awaits_file: bool,
    /// The statement whose cursor this reply may open or end.
    pub cursor: Option<Key>,
    /// How many more bytes `multiplex` would read at once.
    pub read_ahead_room: usize,
    /// For a row that the session has to see.
    result: ResultSet,
    /// The client has not agreed on the result with a CALL's OUT parameters, which the connection has.
    drops_result: bool,
}

impl Replies {
    pub fn begin(&mut self) {
        let mut packets = std::mem::take(&mut self.packets);
        packets.begin_reply();
        *self = Self { packets, ..Self::default() };
    }

    /// Adds what has come, after the wait that `patience` asks for.
    pub fn read(&mut self, call: &mut Call, patience: Patience) -> Result<()> {
        let start = self.packets.waiting();
        let outcome = self.read_part(call, patience);
        self.read_ahead_room = self.read_ahead_room.saturating_sub(self.packets.waiting() - start);
        call.would_read_ahead = self.read_ahead_room > 0 && call.pooled.connection.codec.is_amid_rows();
        self.is_open = call.has_reply() && !call.is_broken();
        if let (Err(_), Some(key)) = (&outcome, self.cursor) {
            open::end(call, key);
        }
        outcome
    }

    fn read_part(&mut self, call: &mut Call, patience: Patience) -> Result<()> {
        let start = self.packets.waiting();
        let end = start + if patience == Patience::SmallResult { READ_AHEAD_BYTES } else { PART_BYTES };
        while let Some(result) = call.ready.pop_front() {
            self.packets.whole(result?, call.has_reply())?;
        }
        while call.is_replying() && !self.awaits_file && self.packets.waiting() < end {
            let has_nothing = self.packets.waiting() == start;
            let waits = match patience {
                Patience::None => false,
                Patience::OnePacket => has_nothing,
                Patience::SmallResult => has_nothing || call.pooled.connection.codec.is_amid_rows(),
            };
            let event = if waits { Some(call.receive(LIMIT)?) } else { call.try_receive(LIMIT)? };
            let Some(event) = event else { break };
            // Without that packet the client could not read the rest.
            self.add(call, event).map_err(|error| call.abandon(error))?;
        }
        Ok(())
    }

    fn add(&mut self, call: &mut Call, event: Event) -> Result<()> {
        match event {
            Event::Done(status) => self.packets.done(&status)?,
            Event::Columns(_, status) if status.has(StatusFlags::SERVER_PS_OUT_PARAMS) => self.drops_result = true,
            Event::Row if self.drops_result => call.pooled.connection.codec.forget_rows(),
            Event::EndOfRows(_) if self.drops_result => self.drops_result = false,
            Event::Columns(columns, status) => {
                self.packets.columns(&columns, &status)?;
                if call.is_replying() {
                    self.result = call.begin_result(columns, &status);
                } else if let Some(key) = self.cursor {
                    call.observe(Ok(&Event::EndOfRows(status)));
                    open::keep(call, key, columns);
                }
            }
            Event::Row => self.add_rows(call)?,
            Event::EndOfRows(status) => {
                self.packets.end(&status)?;
                self.result = ResultSet::default();
                if let Some(key) = self.cursor.filter(|_| status.has(StatusFlags::SERVER_STATUS_LAST_ROW_SENT)) {
                    open::end(call, key);
                }
            }
            Event::LocalFile(name) => {
                self.packets.local_file(&name)?;
                self.awaits_file = true;
            }
            other => unreachable!("a statement's reply cannot have {other:?}"),
        }
        Ok(())
    }

    /// The row that has just come, and the short ones behind it.
    fn add_rows(&mut self, call: &mut Call) -> Result<()> {
        call.take_rows(&mut self.result);
        self.packets.packet(self.result.only_row())?;
        let codec = &mut call.pooled.connection.codec;
        codec.keep_rows(usize::MAX);
        self.packets.short_rows(codec.kept_rows())?;
        codec.forget_rows();
        Ok(())
    }
}
