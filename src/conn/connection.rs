//! Sends commands to one server and reads their replies. The first fault ends it for good.

use std::io::ErrorKind::WouldBlock;
use std::os::fd::{AsFd, BorrowedFd};
use std::sync::Arc;
use std::time::Instant;

use super::error::{Error, Result};
use super::reply::Reply;
use super::tls::Handshake;
use super::transport::{Address, Transport};
use crate::protocol::row::{self, Format};
use crate::protocol::{Bytes, Codec, Column, Command, Event, Violation, WholeResult};
use crate::sys::wait::{Interest, Interrupted, Wait};

/// Why a connection can no longer be used.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fault {
    Lost,
    /// The server may still be working on the statement.
    TimedOut,
    /// Left in the middle of a reply. The server may still be working on the statement.
    Abandoned,
}

/// How many bytes an event may take, with the rows that are kept.
#[derive(Clone, Copy)]
pub enum Limit {
    /// More than this is a server's mistake.
    Sane(usize),
    /// Rows are thrown away as they come.
    NoRows,
}

impl Limit {
    /// For all but rows.
    pub const HEAD: Self = Self::Sane(64 << 20);
}

pub struct Connection {
    pub transport: Transport,
    pub codec: Codec,
    pub fault: Option<Fault>,
    /// When bytes were last read.
    pub heard: Instant,
    pub address: Address,
    /// As the server's greeting has given it.
    pub id: u32,
    pub opened: Instant,
    /// That of its login, if that is known. Only then can it move.
    pub route: Option<u64>,
    /// Those of the result that `collect` is in the middle of.
    columns: Option<(Arc<[Column]>, Format)>,
}

impl Connection {
    pub fn new(transport: Transport, address: Address) -> Self {
        let now = Instant::now();
        Self {
            transport,
            codec: Codec::default(),
            fault: None,
            heard: now,
            address,
            id: 0,
            opened: now,
            route: None,
            columns: None,
        }
    }

    pub fn encrypt(mut self, handshake: Handshake, wait: &Wait) -> Result<Self> {
        self.flush(wait)?;
        // They would pass for bytes that came under TLS.
        if self.codec.has_surplus() {
            return Err(Violation::Malformed("the greeting is followed by other bytes").into());
        }
        if let Transport::Plain(socket) = self.transport {
            self.transport = Transport::Tls(handshake.run(socket, wait)?);
        }
        Ok(self)
    }

    pub fn fd(&self) -> BorrowedFd<'_> {
        self.transport.as_fd()
    }

    /// Queues a command. It is written with the next flush or read.
    pub fn push(&mut self, command: Command) -> Result<()> {
        if self.fault.is_some() || self.codec.has_surplus() {
            return Err(self.lose());
        }
        Ok(self.codec.push(command)?)
    }

    /// Writes what the socket takes at once. True when nothing is left.
    pub fn try_flush(&mut self) -> Result<bool> {
        while !self.codec.unsent().is_empty() {
            match self.transport.write(self.codec.unsent()) {
                Ok(count @ 1..) => self.codec.mark_sent(count),
                Err(error) if error.kind() == WouldBlock => return Ok(false),
                _ => return Err(self.lose()),
            }
        }
        Ok(true)
    }

    /// Only for what the server reads to the end before it answers. Otherwise both could wait to write.
    pub fn flush(&mut self, wait: &Wait) -> Result<()> {
        while !self.try_flush()? {
            wait.ready(self.transport.as_fd(), Interest::Write).map_err(|why| self.interrupt(why, wait))?;
        }
        Ok(())
    }

    /// The next event, with the server's error as `Err`. It goes on writing while it waits.
    #[inline]
    pub fn next(&mut self, wait: &Wait, limit: Limit) -> Result<Event> {
        loop {
            match self.parse(limit)? {
                Some(event) => return Ok(event),
                None => self.exchange(wait)?,
            }
        }
    }

    /// `next`, if that needs no wait.
    pub fn try_next(&mut self, limit: Limit) -> Result<Option<Event>> {
        loop {
            let event = self.parse(limit)?;
            if event.is_some() || !self.try_flush().and_then(|_| self.receive(false))? {
                return Ok(event);
            }
        }
    }

    /// `next`, amid rows that must fit in `room` bytes with those that are kept. `None` if they do not.
    #[inline]
    pub fn next_within(&mut self, wait: &Wait, room: usize) -> Result<Option<Event>> {
        while self.fault.is_none() {
            match self.codec.next(room) {
                Ok(Some(Event::Error(error))) => return Err(error.into()),
                Ok(Some(event)) => return Ok(Some(event)),
                Ok(None) => self.exchange(wait)?,
                Err(Violation::Oversized) => return Ok(None),
                Err(violation) => return Err(self.violated(violation)),
            }
        }
        Err(Error::gone_away())
    }

    /// The last result of the first unanswered command, once it has all come. For the pool's own SQL.
    pub fn try_reply(&mut self) -> Result<Option<Reply>> {
        let unanswered = self.codec.unanswered();
        while let Some(event) = self.try_next(Limit::HEAD)? {
            if let Some(result) = self.collect(event)?
                && self.codec.unanswered() < unanswered
            {
                return Ok(Some(result.into()));
            }
        }
        Ok(None)
    }

    /// The next result, once it has all come. For statements whose results are small.
    pub fn whole_result(&mut self, wait: &Wait) -> Result<WholeResult> {
        self.whole_result_within(wait, Limit::HEAD)
    }

    /// A larger one ends the connection.
    pub fn whole_result_within(&mut self, wait: &Wait, limit: Limit) -> Result<WholeResult> {
        loop {
            let event = self.next(wait, limit)?;
            if let Some(result) = self.collect(event)? {
                return Ok(result);
            }
        }
    }

    /// Waits for `try_reply`.
    pub fn reply(&mut self, wait: &Wait) -> Result<Reply> {
        loop {
            if let Some(reply) = self.try_reply()? {
                return Ok(reply);
            }
            match self.ready(wait) {
                Ok(()) => {}
                Err(Interrupted::TimedOut) => return Err(self.fail(Fault::Lost, Error::connect_timed_out())),
                Err(Interrupted::Cancelled) => return Err(self.fail(Fault::Lost, Error::cancelled())),
            }
        }
    }

    /// `None` if the server refuses.
    pub fn optional_reply(&mut self, wait: &Wait) -> Result<Option<Reply>> {
        match self.reply(wait) {
            Err(error) if self.fault.is_some() => Err(error),
            outcome => Ok(outcome.ok()),
        }
    }

    pub fn query(&mut self, wait: &Wait, sql: &str) -> Result<Reply> {
        self.push(Command::Query(sql.as_bytes()))?;
        self.reply(wait)
    }

    /// Waits until `try_next` can get further. An interruption is no fault.
    pub fn ready(&self, wait: &Wait) -> std::result::Result<(), Interrupted> {
        let interest = if self.codec.unsent().is_empty() { Interest::Read } else { Interest::Either };
        wait.ready(self.transport.as_fd(), interest)
    }

    /// Fails if the server has closed the connection, or has sent what nobody asked for. No round trip.
    pub fn check_quiet(&mut self) -> Result<()> {
        if self.fault.is_some() || self.receive(false)? || self.codec.has_surplus() { Err(self.lose()) } else { Ok(()) }
    }

    /// Says goodbye, and waits for the server to hang up: until then it counts the connection.
    pub fn quit(&mut self, wait: &Wait) {
        self.codec.give_up_replies();
        let _closing_anyway = self.push(Command::Quit);
        while self.fault.is_none() && self.try_flush().is_ok() {
            match self.transport.read(&mut [0; 4096], false) {
                Ok(1..) if wait.deadline.is_none_or(|deadline| Instant::now() < deadline) => {}
                Err(error) if error.kind() == WouldBlock && self.ready(wait).is_ok() => {}
                _ => break,
            }
        }
    }

    pub fn fail(&mut self, fault: Fault, error: Error) -> Error {
        self.fault.get_or_insert(fault);
        error
    }

    /// Gives the result that this event ends.
    fn collect(&mut self, event: Event) -> Result<Option<WholeResult>> {
        match event {
            Event::Done(status) => return Ok(Some(status.into())),
            Event::EndOfRows(status) => {
                let (columns, format) = self.columns.take().unwrap_or_default();
                let mut rows = Bytes::default();
                self.codec.take_rows(&mut rows);
                let row_count = row::all(&rows, &columns, format).count() as u64;
                return Ok(Some(WholeResult { columns, format, rows: rows.to_vec(), row_count, status }));
            }
            Event::Columns(columns, _) => self.columns = Some((columns, self.codec.row_format())),
            // The server has taken the next command for the file.
            Event::LocalFile(_) => {
                return Err(self.fail(Fault::Lost, Error::client(2068, "LOAD DATA LOCAL cannot be used in init")));
            }
            _ => {}
        }
        Ok(None)
    }

    fn lose(&mut self) -> Error {
        self.fail(Fault::Lost, Error::gone_away())
    }

    #[inline]
    fn parse(&mut self, limit: Limit) -> Result<Option<Event>> {
        if self.fault.is_some() {
            return Err(Error::gone_away());
        }
        let event = match limit {
            Limit::Sane(bytes) => self.codec.next(bytes),
            Limit::NoRows => self.codec.skip_rows(),
        };
        match event {
            // No code proves that the server hangs up: SIGNAL can give any, and FEDERATED those of another link.
            Ok(Some(Event::Error(error))) => Err(error.into()),
            Ok(event) => Ok(event),
            Err(violation) => Err(self.violated(violation)),
        }
    }

    fn violated(&mut self, violation: Violation) -> Error {
        let is_running = matches!(violation, Violation::Oversized | Violation::OutOfMemory);
        self.fail(if is_running { Fault::Abandoned } else { Fault::Lost }, violation.into())
    }

    /// Writes and waits until some bytes have been read.
    fn exchange(&mut self, wait: &Wait) -> Result<()> {
        // A reply is hardly ever there right after its request, so trying would waste a call.
        let mut may_have_come = self.codec.unsent().is_empty() || !self.transport.is_unbuffered();
        loop {
            let blocks = self.try_flush()? && wait.may_block();
            if (blocks || may_have_come) && self.receive(blocks)? {
                return Ok(());
            }
            self.ready(wait).map_err(|why| self.interrupt(why, wait))?;
            may_have_come = true;
        }
    }

    /// False if nothing has come.
    fn receive(&mut self, blocks: bool) -> Result<bool> {
        match self.codec.room().map(|room| self.transport.read(room, blocks)) {
            Ok(Ok(count @ 1..)) => {
                self.codec.received(count);
                self.heard = Instant::now();
                Ok(true)
            }
            Ok(Err(error)) if error.kind() == WouldBlock => Ok(false),
            Ok(_) => Err(self.lose()),
            Err(violation) => Err(self.violated(violation)),
        }
    }

    /// Worded so that no framework takes it for a lost connection and runs the statement again.
    fn interrupt(&mut self, why: Interrupted, wait: &Wait) -> Error {
        match (why, wait.timeout) {
            (Interrupted::Cancelled, _) => self.fail(Fault::Abandoned, Error::cancelled()),
            (Interrupted::TimedOut, None) => self.fail(Fault::TimedOut, Error::connect_timed_out()),
            (Interrupted::TimedOut, Some(timeout)) => {
                let seconds = timeout.as_secs_f64();
                let message =
                    format!("No reply within read_timeout ({seconds} s); the statement may have run, or may still run");
                self.fail(Fault::TimedOut, Error::client(3024, message))
            }
        }
    }
}
