//! Queues commands, and turns the bytes that come back into the events of their replies, in order.

use std::collections::VecDeque;
use std::sync::Arc;

use borsh::{BorshDeserialize, BorshSerialize};
use mysql_common::constants::{ColumnType, StatusFlags};
use mysql_common::io::ParseBuf;
use mysql_common::packets::StmtPacket;

use super::bytes::Bytes;
use super::column::Column;
use super::command::Command;
use super::error::Violation::{self, Malformed};
use super::inbox::Inbox;
use super::outbox::{self, Outbox, Sequence};
use super::packets::{self, ERR, LOCAL_FILE, OK, ServerError, Status};
use super::row::{self, Format};

/// Longer than any packet that ends a result.
const LONG_ROW: usize = 64 << 10;

/// What a login agreed on.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, BorshSerialize, BorshDeserialize)]
pub struct Features {
    pub compression: bool,
    pub session_tracker: bool,
    /// The server takes `LAST_PREPARED` for an id.
    pub last_prepared: bool,
}

/// A statement that the server has prepared.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Statement {
    pub id: u32,
    pub parameters: Vec<ColumnType>,
    pub columns: Arc<[Column]>,
    pub warnings: u16,
}

#[derive(Debug, PartialEq)]
pub enum Event {
    /// A result without rows.
    Done(Status),
    /// A result with rows begins.
    Columns(Arc<[Column]>, Status),
    /// A well-formed row, which is kept for `take_rows` or `forget_rows`.
    Row,
    EndOfRows(Status),
    Prepared(Statement),
    /// The server wants this file, by `continue_with`, and then an empty packet.
    LocalFile(Vec<u8>),
    /// A reply that is one packet of a form of its own.
    Packet(Vec<u8>),
    /// Ends the reply, wherever it comes.
    Error(ServerError),
}

/// The kind of reply that a command has.
enum Reply {
    Text,
    Binary,
    /// `Binary`, but it ends with its columns if the server has opened a cursor.
    Cursor,
    Prepared,
    Status,
    Packet,
}

impl Reply {
    fn format(&self) -> Format {
        if matches!(self, Self::Text) { Format::Text } else { Format::Binary }
    }
}

struct Expected {
    reply: Reply,
    /// Of its next packet.
    number: u8,
    /// Where its command ends in the outbox.
    command_end: u64,
}

/// An expected reply, on its way to another process.
#[derive(BorshSerialize, BorshDeserialize)]
pub struct Awaited {
    is_text: bool,
    number: u8,
}

/// Which part of the first unread reply comes next.
#[derive(Default)]
enum Stage {
    #[default]
    Start,
    /// So many column definitions, and then an EOF.
    Definitions(usize, List),
    /// With the flags that came after the columns.
    Rows(Arc<[Column]>, StatusFlags),
}

/// What a run of column definitions is for.
enum List {
    Result,
    Parameters(StmtPacket),
    StatementColumns(StmtPacket, Vec<ColumnType>),
}

#[derive(Default)]
pub struct Codec {
    features: Features,
    outbox: Outbox,
    inbox: Inbox,
    /// The replies still to come.
    expected: VecDeque<Expected>,
    /// Holds a command back until all before it have been answered.
    is_one_at_a_time: bool,
    stage: Stage,
    /// The definitions read so far in this run, and their size.
    definitions: (Vec<Column>, usize),
    /// The number after that of the last packet, in either direction, of a login or a file.
    next_number: u8,
    /// The server has asked for a file, and has not had the end of it.
    is_amid_file: bool,
}

impl Codec {
    /// Once the login is over.
    pub fn agree(&mut self, features: Features) {
        self.features = features;
        if features.compression {
            self.outbox.is_compressed = true;
            self.inbox.compress();
        }
    }

    pub fn set_pipelining(&mut self, is_on: bool) {
        self.is_one_at_a_time = !is_on;
    }

    /// For when no reply is read any more. Commands that wait for one are dropped, and the next does not wait.
    pub fn give_up_replies(&mut self) {
        self.outbox.truncate(self.unsent().len());
        self.is_one_at_a_time = false;
    }

    pub fn features(&self) -> Features {
        self.features
    }

    /// The size that the server compares with `max_allowed_packet`.
    pub fn size_on_server(&self, command: &Command) -> usize {
        if self.features.compression { outbox::framed_length(command.length()) } else { command.length() }
    }

    /// Queues a command behind any others. After a failure nothing has been queued.
    pub fn push(&mut self, command: Command) -> Result<(), Violation> {
        let mut sequence = Sequence::default();
        self.outbox.push(&mut sequence, command.length(), |payload| command.write(payload))?;
        let reply = match command {
            Command::Query(_) => Reply::Text,
            Command::Execute { style, .. } if style.opens_cursor => Reply::Cursor,
            Command::Execute { .. } => Reply::Binary,
            Command::Fetch { columns, .. } => {
                assert!(self.expected.is_empty(), "a fetch follows no other command");
                self.stage = Stage::Rows(columns.clone(), StatusFlags::empty());
                Reply::Binary
            }
            Command::Prepare(_) => Reply::Prepared,
            Command::Ping | Command::Reset | Command::MultiStatements(_) => Reply::Status,
            Command::ResetStatement(_) | Command::Other(_) => Reply::Status,
            Command::Statistics => Reply::Packet,
            Command::LongData { .. } | Command::Close(_) | Command::Quit => return Ok(()),
        };
        self.expected.push_back(Expected { reply, number: sequence.packet, command_end: self.outbox.end() });
        Ok(())
    }

    /// Queues the next packet of a login or a file.
    pub fn continue_with(&mut self, payload: &[u8]) -> Result<(), Violation> {
        let mut sequence = Sequence { packet: self.next_number, frame: self.inbox.next_frame };
        self.outbox.push(&mut sequence, payload.len(), |bytes| bytes.extend_from_slice(payload))?;
        (self.next_number, self.inbox.next_frame) = (sequence.packet, sequence.frame);
        self.is_amid_file &= !payload.is_empty();
        if let Some(expected) = self.expected.front_mut() {
            (expected.number, expected.command_end) = (sequence.packet, self.outbox.end());
        }
        Ok(())
    }

    /// Expects the server's next packet of a login.
    pub fn expect_packet(&mut self) {
        self.expected.push_back(Expected {
            reply: Reply::Packet,
            number: self.next_number,
            command_end: self.outbox.end(),
        });
    }

    /// The replies that are still to come, if another codec can read them: no byte waits here, none is read in
    /// part, and none is about a prepared statement.
    pub fn awaited(&self) -> Option<impl Iterator<Item = Awaited>> {
        let is_plain = |expected: &Expected| matches!(expected.reply, Reply::Text | Reply::Status);
        let is_between = matches!(self.stage, Stage::Start) && !self.has_unsent() && !self.inbox.has_unparsed();
        if !is_between || !self.expected.iter().all(is_plain) {
            return None;
        }
        Some(self.expected.iter().map(|it| Awaited { is_text: matches!(it.reply, Reply::Text), number: it.number }))
    }

    /// Expects the reply to a command that another codec has written.
    pub fn expect(&mut self, Awaited { is_text, number }: Awaited) {
        let reply = if is_text { Reply::Text } else { Reply::Status };
        self.expected.push_back(Expected { reply, number, command_end: self.outbox.end() });
    }

    /// That of the rows of the reply that is being read.
    pub fn row_format(&self) -> Format {
        self.expected.front().expect("a reply is being read").reply.format()
    }

    /// The replies that have not been read to their end.
    pub fn unanswered(&self) -> usize {
        self.expected.len()
    }

    pub fn is_amid_rows(&self) -> bool {
        matches!(self.stage, Stage::Rows(..))
    }

    pub fn is_amid_file(&self) -> bool {
        self.is_amid_file
    }

    /// Whether bytes have come that answer no command.
    pub fn has_surplus(&self) -> bool {
        self.expected.is_empty() && self.inbox.has_unparsed()
    }

    /// What may be written now.
    pub fn unsent(&self) -> &[u8] {
        match self.expected.front().filter(|_| self.is_one_at_a_time) {
            Some(first) => self.outbox.unsent_before(first.command_end),
            None => self.outbox.unsent(),
        }
    }

    /// Whether anything is still to be written, now or after a reply.
    pub fn has_unsent(&self) -> bool {
        self.unsent_length() > 0
    }

    pub fn unsent_length(&self) -> usize {
        self.outbox.unsent().len()
    }

    pub fn mark_sent(&mut self, count: usize) {
        self.outbox.mark_sent(count);
    }

    /// Where to read into. `received` must then say how much came.
    pub fn room(&mut self) -> Result<&mut [u8], Violation> {
        self.inbox.room()
    }

    pub fn received(&mut self, count: usize) {
        self.inbox.received(count);
    }

    /// Replaces `rows` with those since the last call, as they came. `row::split` finds their cells.
    pub fn take_rows(&mut self, rows: &mut Bytes) {
        self.inbox.take_kept(rows);
    }

    /// Those since the last `take_rows` or `forget_rows`.
    pub fn kept_rows(&self) -> &[u8] {
        self.inbox.kept()
    }

    pub fn forget_rows(&mut self) {
        self.inbox.forget_kept();
    }

    /// Gives back the memory that earlier traffic has taken.
    pub fn shrink(&mut self) {
        self.inbox.shrink();
        self.outbox.shrink();
    }

    /// The next event, or `None` until more bytes have come. It and the kept rows may take `limit` bytes.
    #[inline]
    pub fn next(&mut self, limit: usize) -> Result<Option<Event>, Violation> {
        while let Some(packet) = self.inbox.next(limit.saturating_sub(self.definitions.1))? {
            let payload = self.inbox.payload(&packet);
            let is_error = payload.first() == Some(&ERR);
            // Under compression the servers number their packets as they please.
            let is_next = |expected: &&mut Expected| expected.number == packet.numbers.0 || self.features.compression;
            let Some(Expected { reply, number, .. }) = self.expected.front_mut().filter(is_next) else {
                return Err(if is_error { Violation::Goodbye } else { Malformed("a packet is out of order") });
            };
            (*number, self.next_number) = (packet.numbers.1, packet.numbers.1);
            let event = match &mut self.stage {
                _ if is_error => Some(Event::Error(packets::error(payload).ok_or(Malformed("an error is cut short"))?)),
                Stage::Rows(..) if packets::is_eof(payload) => Some(Event::EndOfRows(eof(payload)?)),
                Stage::Rows(columns, _) => {
                    if !is_row(payload, columns, reply) {
                        return Err(Malformed("a row does not fit its columns"));
                    }
                    self.inbox.keep(&packet);
                    return Ok(Some(Event::Row));
                }
                Stage::Definitions(left @ 1.., _) => {
                    self.definitions.0.reserve_exact(*left);
                    *left -= 1;
                    let column = Column::parse(payload).ok_or(Malformed("a column cannot be read"))?;
                    self.definitions.0.push(column);
                    self.definitions.1 += payload.len();
                    None
                }
                Stage::Definitions(..) => {
                    let status = eof(payload)?;
                    self.end_definitions(status)
                }
                Stage::Start => start(payload, reply, self.features, &mut self.stage)?,
            };
            if let Some(event) = event {
                self.pass(&event);
                return Ok(Some(event));
            }
        }
        Ok(None)
    }

    /// Does what `next` would for all the short rows that have come, at a fraction of its cost. Gives their count.
    pub fn keep_rows(&mut self, limit: usize) -> u64 {
        let (Stage::Rows(columns, _), Some(expected)) = (&self.stage, self.expected.front_mut()) else { return 0 };
        let mut count = 0;
        self.inbox.keep_while(limit, |number, payload| {
            let is_next = number == expected.number && is_row(payload, columns, &expected.reply);
            (expected.number, count) = (expected.number.wrapping_add(is_next.into()), count + u64::from(is_next));
            is_next
        });
        count
    }

    /// Amid rows: the event that ends them. No row is kept, and a long one is never whole in memory.
    pub fn skip_rows(&mut self) -> Result<Option<Event>, Violation> {
        loop {
            self.inbox.forget_kept();
            if !self.inbox.skip(&mut self.expected.front_mut().expect("amid its rows").number)? {
                return Ok(None);
            }
            match self.next(LONG_ROW) {
                Ok(Some(Event::Row)) => {}
                Err(Violation::Oversized) => self.inbox.skips_next = true,
                other => return other,
            }
        }
    }

    fn end_definitions(&mut self, status: Status) -> Option<Event> {
        let Stage::Definitions(_, list) = std::mem::take(&mut self.stage) else { return None };
        let (columns, _) = std::mem::take(&mut self.definitions);
        match list {
            List::Result => Some(Event::Columns(columns.into(), status)),
            List::Parameters(head) => {
                after_parameters(head, columns.iter().map(|column| column.kind).collect(), &mut self.stage)
            }
            List::StatementColumns(head, parameters) => Some(prepared(head, parameters, columns.into())),
        }
    }

    /// Moves on to what follows this event.
    fn pass(&mut self, event: &Event) {
        let reply = self.expected.front().map(|expected| &expected.reply);
        match event {
            Event::Columns(_, status)
                if matches!(reply, Some(Reply::Cursor)) && status.has(StatusFlags::SERVER_STATUS_CURSOR_EXISTS) =>
            {
                self.expected.pop_front();
            }
            Event::Columns(columns, status) => self.stage = Stage::Rows(columns.clone(), status.flags),
            // A CALL's own OK follows its OUT parameters, though MySQL's last EOF does not say so.
            Event::EndOfRows(_) if matches!(self.stage, Stage::Rows(_, flags) if flags.contains(StatusFlags::SERVER_PS_OUT_PARAMS)) => {
                self.stage = Stage::Start
            }
            Event::Row => {}
            Event::LocalFile(_) => self.is_amid_file = true,
            Event::Done(status) | Event::EndOfRows(status)
                if status.flags.contains(StatusFlags::SERVER_MORE_RESULTS_EXISTS)
                    && matches!(reply, Some(Reply::Text | Reply::Binary | Reply::Cursor)) =>
            {
                self.stage = Stage::Start
            }
            Event::Error(_) => {
                self.inbox.forget_kept();
                (self.stage, self.definitions) = Default::default();
                self.expected.pop_front();
            }
            _ => {
                self.stage = Stage::Start;
                self.expected.pop_front();
            }
        }
    }
}

/// No EOF or error passes for one.
#[inline(always)]
fn is_row(payload: &[u8], columns: &[Column], reply: &Reply) -> bool {
    row::split(payload, columns, reply.format(), |_, _| {}) == Some(payload.len())
}

/// Reads the first packet of a result.
fn start(payload: &[u8], reply: &Reply, features: Features, stage: &mut Stage) -> Result<Option<Event>, Violation> {
    let done = || packets::ok(payload, features.session_tracker).ok_or(Malformed("an OK packet cannot be read"));
    Ok(match (reply, payload) {
        (Reply::Packet, _) => Some(Event::Packet(payload.into())),
        (Reply::Status, _) => Some(Event::Done(if packets::is_eof(payload) { eof(payload) } else { done() }?)),
        (Reply::Prepared, _) => {
            let head: StmtPacket = ParseBuf(payload).parse(()).map_err(|_| Malformed("a prepare has no statement"))?;
            if head.num_params() == 0 {
                return Ok(after_parameters(head, Vec::new(), stage));
            }
            *stage = Stage::Definitions(head.num_params().into(), List::Parameters(head));
            None
        }
        (_, [OK, ..]) => Some(Event::Done(done()?)),
        (_, [LOCAL_FILE, name @ ..]) => Some(Event::LocalFile(name.into())),
        _ => {
            let count = column_count(payload).ok_or(Malformed("a result has no count of columns"))?;
            *stage = Stage::Definitions(count.into(), List::Result);
            None
        }
    })
}

fn column_count(payload: &[u8]) -> Option<u16> {
    let mut fields = ParseBuf(payload);
    let count = u16::try_from(packets::integer(&mut fields)?).ok()?;
    if count > 0 && fields.is_empty() { Some(count) } else { None }
}

fn after_parameters(head: StmtPacket, parameters: Vec<ColumnType>, stage: &mut Stage) -> Option<Event> {
    if head.num_columns() == 0 {
        return Some(prepared(head, parameters, Arc::default()));
    }
    *stage = Stage::Definitions(head.num_columns().into(), List::StatementColumns(head, parameters));
    None
}

fn prepared(head: StmtPacket, parameters: Vec<ColumnType>, columns: Arc<[Column]>) -> Event {
    Event::Prepared(Statement { id: head.statement_id(), parameters, columns, warnings: head.warning_count() })
}

fn eof(payload: &[u8]) -> Result<Status, Violation> {
    packets::eof(payload).ok_or(Malformed("an EOF packet is missing"))
}
