//! A `mysql::Conn` together with the reply that it is reading.
//!
//! The crate's `QueryResult` borrows the connection, which would rule out keeping a reply open
//! between calls from PHP, and looking at the session tracker between two results.

use std::os::fd::{AsRawFd, RawFd};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::ptr::NonNull;

use mysql::prelude::Queryable;
use mysql::{Binary, Column, Conn, Params, QueryResult, Row, Statement, Text};

use super::buffers::Buffers;
use super::fork::Mark;
use super::seam::Io;

enum Reply {
    Text(QueryResult<'static, 'static, 'static, Text>),
    Binary(QueryResult<'static, 'static, 'static, Binary>),
}

macro_rules! on_reply {
    ($reply:expr, $result:ident => $work:expr) => {
        match $reply {
            Reply::Text($result) => $work,
            Reply::Binary($result) => $work,
        }
    };
}

pub struct Wire {
    reply: Option<Reply>,
    conn: NonNull<Conn>,
    buffers: Option<Buffers>,
    _private: Option<Mark>,
}

// SAFETY: the pointer is an owned box, and the reply's borrow of it moves with it.
unsafe impl Send for Wire {}

/// PHP's SQL is bytes; the crate asks for `str` and only ever calls `as_bytes`.
struct Sql<'a>(&'a [u8]);

impl AsRef<str> for Sql<'_> {
    fn as_ref(&self) -> &str {
        // SAFETY: see above; nothing decodes the text.
        unsafe { std::str::from_utf8_unchecked(self.0) }
    }
}

impl Wire {
    /// `io` is what the connection was made under.
    pub fn new(conn: Conn, io: &Io) -> Self {
        Self {
            reply: None,
            conn: Box::leak(Box::new(conn)).into(),
            buffers: io.buffers.take(),
            _private: io.socket.take(),
        }
    }

    pub fn fd(&self) -> RawFd {
        self.peek().as_raw_fd()
    }

    /// The connection as the last packet left it, even in the middle of a reply.
    pub fn peek(&self) -> &Conn {
        // SAFETY: the reply only reaches the connection through `&mut self`, so not while this
        // borrow lasts, and `Conn` itself is one box pointer that is never written.
        unsafe { self.conn.as_ref() }
    }

    /// Reads away any open reply first.
    pub fn conn(&mut self) -> &mut Conn {
        self.unbound_conn()
    }

    pub fn query(&mut self, sql: &[u8]) -> mysql::Result<()> {
        self.reply = Some(Reply::Text(self.unbound_conn().query_iter(Sql(sql))?));
        Ok(())
    }

    pub fn prepare(&mut self, sql: &[u8]) -> mysql::Result<Statement> {
        self.conn().prep(Sql(sql))
    }

    pub fn execute(&mut self, statement: &Statement, params: Params) -> mysql::Result<()> {
        self.reply = Some(Reply::Binary(self.unbound_conn().exec_iter(statement, params)?));
        Ok(())
    }

    /// Whether a result, or an error in its place, is still to be read.
    pub fn has_result(&mut self) -> bool {
        // Dropping the crate's handle on a result would skip its rows.
        self.reply
            .as_mut()
            .is_some_and(|reply| on_reply!(reply, result => result.iter().map(std::mem::forget).is_some()))
    }

    pub fn with_columns<R>(&self, look: impl FnOnce(&[Column]) -> R) -> R {
        match &self.reply {
            Some(reply) => on_reply!(reply, result => look(result.columns().as_ref())),
            None => look(&[]),
        }
    }

    /// `None` ends the current result, and has read the start of the next one.
    pub fn next_row(&mut self) -> Option<mysql::Result<Row>> {
        on_reply!(self.reply.as_mut()?, result => result.next())
    }

    /// Frees the memory that earlier traffic has touched. False in the middle of a reply.
    pub fn shrink(&mut self) -> bool {
        let buffers = self.buffers.filter(|_| !self.has_result());
        // SAFETY: the crate sends each command whole, and has consumed the last reply.
        buffers.map(|buffers| unsafe { buffers.discard_contents() }).is_some()
    }

    /// Says goodbye to the server and closes the socket.
    pub fn quit(self, io: &Io) {
        let mut wire = std::mem::ManuallyDrop::new(self);
        wire.destroy(io);
    }

    fn unbound_conn(&mut self) -> &'static mut Conn {
        self.reply = None;
        // SAFETY: the only other borrow has just ended. Callers tie this one to `self` or store it
        // in `self.reply`, which is dropped before the box.
        unsafe { self.conn.as_mut() }
    }

    fn destroy(&mut self, io: &Io) {
        // The crate panics on some malformed packets, and dropping a reply reads what is buffered.
        let _ = catch_unwind(AssertUnwindSafe(|| io.apply(|| self.reply = None)));
        // SAFETY: the box was leaked in `new`, nothing borrows it now, and this runs once.
        io.apply(|| drop(unsafe { Box::from_raw(self.conn.as_ptr()) }));
        self._private = None;
    }
}

impl Drop for Wire {
    fn drop(&mut self) {
        self.destroy(&Io::refusing());
    }
}
