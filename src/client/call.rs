//! One call of a borrower: its session and its connection together. Every reply passes here, and is shown to the session.

use std::collections::VecDeque;
use std::sync::Arc;

use super::audit::Observer;
use super::fresh;
use super::pool::Pool;
use super::pooled::{Activity, PooledConnection};
use super::source::Source;
use crate::conn::{Error, Fault, Limit, Result, ResultSet, buffered_bytes, infile};
use crate::protocol::{self, Bytes, Column, Command, Event, Status, WholeResult};
use crate::session::{Intent, LockCall, Session};
use crate::sql::{Setting, Sql};
use crate::stats::meter::Reason;
use crate::sys::wait::Wait;

/// Lets a small result through, however full PHP's memory is.
const LEAST_ROOM: usize = 64 << 10;

/// The results of a setting or of a replica's read that the borrower has not taken yet.
pub(super) type Ready = VecDeque<Result<WholeResult>>;

pub struct Call<'a> {
    pub(super) pool: &'a Pool,
    pub(super) source: &'a Source,
    pub(super) session: &'a mut Session,
    pub(super) pooled: &'a mut PooledConnection,
    pub(super) wait: &'a Wait<'a>,
    pub(super) ready: &'a mut Ready,
    /// How many commands of the pool's have been queued ahead of the borrower's.
    ahead: usize,
    /// The session could not be attached, and the connection has to close for this reason.
    pub(super) unsuited: Option<Reason>,
    /// Tells whether the session may pin this connection. Only for a first pin, and until something has been sent.
    pub(super) admit_pin: Option<&'a mut dyn FnMut() -> bool>,
    /// It has been refused, and has to wait for another connection.
    pub(super) is_held_back: bool,
    pub(super) observer: Option<&'a mut Observer>,
    /// Under `multiplex`, it would have gone on to read the rows that it leaves unread.
    pub(super) would_read_ahead: bool,
}

impl<'a> Call<'a> {
    pub(super) fn new(
        pool: &'a Pool,
        source: &'a Source,
        session: &'a mut Session,
        ready: &'a mut Ready,
        pooled: &'a mut PooledConnection,
        wait: &'a Wait<'a>,
    ) -> Self {
        Self {
            pool,
            source,
            session,
            pooled,
            wait,
            ready,
            ahead: 0,
            unsuited: None,
            admit_pin: None,
            is_held_back: false,
            observer: None,
            would_read_ahead: false,
        }
    }

    pub fn is_broken(&self) -> bool {
        self.pooled.connection.fault.is_some() || self.unsuited.is_some()
    }

    /// Before a statement that may pin the connection, as any does whose result is not buffered.
    pub fn before_pin(&mut self) -> Result<()> {
        self.is_held_back = self.admit_pin.take().is_some_and(|admit| !admit());
        if self.is_held_back { Err(Error::gone_away()) } else { Ok(()) }
    }

    /// `before_pin`, if this statement calls for it.
    pub(super) fn before_running(&mut self, intent: Intent) -> Result<()> {
        let pins_always = !self.session.transaction.has_autocommit() || self.pooled.server.init_pin.is_some();
        if intent.may_pin() || pins_always && !intent.is_rollback { self.before_pin() } else { Ok(()) }
    }

    /// Shows the audit what the borrower is about to prepare or to run.
    pub(super) fn audit_sql(&mut self, sql: &[u8]) {
        if let Some(observer) = &mut self.observer {
            observer.note_sql(sql, self.session);
        }
    }

    /// Whether rows or further results are still to be read.
    pub fn has_reply(&self) -> bool {
        self.is_replying() || !self.ready.is_empty()
    }

    /// Whether those belong to more than a plain read, and so must be read to their end.
    pub fn has_work_running(&self) -> bool {
        self.pooled.has_work_running()
    }

    /// Whether they may still change how text is quoted.
    pub fn may_change_escaping(&self) -> bool {
        self.is_replying() && self.session.quoting.may_change()
    }

    /// The next result, without its rows. What is left of the one before is skipped.
    pub fn next_result(&mut self) -> Result<Option<ResultSet>> {
        if let Some(whole) = self.ready.pop_front() {
            return Ok(Some(ResultSet::of_whole(&whole?, self.has_reply())));
        }
        self.skip_rows()?;
        let mut refusal = None;
        while self.is_replying() {
            match self.receive(Limit::HEAD)? {
                Event::Columns(columns, status) => return Ok(Some(self.begin_result(columns, &status))),
                Event::LocalFile(name) => {
                    let PooledConnection { connection, tenant, server, .. } = self.pooled;
                    refusal = infile::send(connection, self.wait, &name, &tenant.config.session, server.max_packet)?;
                }
                Event::Done(status) => {
                    let Some(error) = refusal else { return Ok(Some(ResultSet::without_rows(&status))) };
                    self.observe(Err(&error));
                    return Err(error);
                }
                other => unreachable!("a result cannot start with {other:?}"),
            }
        }
        Ok(None)
    }

    /// Reads the rest of the current result, so long as all results together fit in `room` bytes.
    pub fn buffer_rows(&mut self, result: &mut ResultSet, room: usize) -> Result<()> {
        let Some(left) = room.max(LEAST_ROOM).checked_sub(buffered_bytes()) else {
            return Err(self.refuse_result());
        };
        if result.take_whole_end() {
            result.in_transaction = self.session.transaction.is_open();
            return Ok(());
        }
        while !result.columns.is_empty() && self.pooled.connection.codec.is_amid_rows() {
            result.row_count += self.pooled.connection.codec.keep_rows(left);
            match self.receive_row(left)? {
                Event::EndOfRows(status) => result.warnings = status.warnings,
                _ => result.row_count += 1,
            }
        }
        self.take_rows(result);
        result.in_transaction = self.session.transaction.is_open();
        Ok(())
    }

    /// Replaces the rows in `result` with the next one. False at the end of the result.
    pub fn stream_row(&mut self, result: &mut ResultSet, room: usize) -> Result<bool> {
        result.fill(Bytes::clear);
        if !self.pooled.connection.codec.is_amid_rows() {
            return Ok(false);
        }
        let left = room.saturating_sub(buffered_bytes()).max(LEAST_ROOM);
        if let Event::EndOfRows(status) = self.receive_row(left)? {
            result.warnings = status.warnings;
            return Ok(false);
        }
        self.take_rows(result);
        Ok(true)
    }

    pub fn skip_rows(&mut self) -> Result<()> {
        while self.is_replying() && self.pooled.connection.codec.is_amid_rows() {
            self.receive(Limit::NoRows)?;
        }
        Ok(())
    }

    /// Reads past a reply that its statement walked away from. An error in it is nobody's to hear.
    pub fn finish_reply(&mut self) -> Result<()> {
        self.ready.clear();
        while self.is_replying() {
            if let Err(error) = self.next_result()
                && self.is_broken()
            {
                return Err(error);
            }
        }
        Ok(())
    }

    /// A round trip on the borrower's behalf. Its reply tells whether a transaction is open.
    pub fn ping(&mut self) -> Result<Status> {
        self.finish_reply()?;
        self.pooled.connection.push(Command::Ping)?;
        let status = self.pooled.connection.whole_result(self.wait)?.status;
        self.session.observe_command(&status, 0);
        Ok(status)
    }

    /// As the server would read it now.
    pub(super) fn read<'s>(&self, bytes: &'s [u8]) -> Sql<'s> {
        Sql { bytes, escaping: self.session.quoting.escaping, dialect: self.pooled.server.dialect }
    }

    pub(super) fn intent_of(&self, sql: &[u8]) -> Intent {
        Intent::of(self.read(sql))
    }

    pub(super) fn fits(&self, command: &Command) -> bool {
        self.pooled.connection.codec.size_on_server(command) < self.pooled.server.max_packet
    }

    /// Queues a command of the borrower's. It is written with the next read.
    pub(super) fn push(&mut self, command: Command) -> Result<()> {
        // The server would say the same, and then hang up.
        if !self.fits(&command) {
            return Err(Error::packet_too_large());
        }
        self.pooled.push_closes()?;
        self.session.note_command();
        self.admit_pin = None;
        self.pooled.connection.push(command)
    }

    /// Queues a command of the pool's, whose reply tells the session what the server has not reported yet.
    /// `receive_ahead` has to follow.
    pub(super) fn push_ahead(&mut self, command: Command) -> Result<()> {
        self.push(command)?;
        self.ahead += 1;
        Ok(())
    }

    pub(super) fn receive_ahead(&mut self) -> Result<()> {
        for _ in 0..std::mem::take(&mut self.ahead) {
            let reply =
                self.pooled.connection.whole_result(self.wait).map_err(|error| self.fail(Fault::Lost, error))?;
            self.session.observe_ping(&reply.status);
        }
        Ok(())
    }

    /// Ends the connection for good.
    pub(super) fn fail(&mut self, fault: Fault, error: Error) -> Error {
        self.pooled.connection.fail(fault, error)
    }

    /// Ends the connection in the middle of a statement, which is then stopped.
    pub(super) fn abandon(&mut self, error: Error) -> Error {
        self.fail(Fault::Abandoned, error)
    }

    /// The next reply is to this statement.
    pub(super) fn expect_reply(&mut self, intent: Intent, lock_calls: Option<Vec<LockCall>>) {
        self.note_statement(intent, lock_calls);
        self.pooled.activity = Activity::Replying(intent);
        self.pooled.timed_read = None;
        // Now too, as the reply may never be read.
        if intent.may_change_server {
            fresh::note_change();
        }
    }

    /// A replica has run this statement, and its result is the next.
    pub(super) fn accept_result(&mut self, intent: Intent, result: WholeResult, found_rows: u64) {
        self.note_statement(intent, None);
        self.session.observe_read_elsewhere(&result, found_rows);
        self.ready.push_back(Ok(result));
    }

    #[inline]
    pub(super) fn receive(&mut self, limit: Limit) -> Result<Event> {
        let event = self.pooled.connection.next(self.wait, limit);
        self.observe(event.as_ref());
        event
    }

    /// `receive`, if that needs no wait.
    pub(super) fn try_receive(&mut self, limit: Limit) -> Result<Option<Event>> {
        let Some(event) = self.pooled.connection.try_next(limit).transpose() else { return Ok(None) };
        self.observe(event.as_ref());
        event.map(Some)
    }

    pub(super) fn receive_prepared(
        &mut self,
        intent: Intent,
        setting: Option<&Setting>,
    ) -> Result<protocol::Statement> {
        self.receive_ahead()?;
        let Event::Prepared(reply) = self.receive(Limit::HEAD)? else { unreachable!("a prepare was sent") };
        self.session.observe_prepare(intent, setting, &reply);
        self.pooled.state.statements.note_id(reply.id);
        Ok(reply)
    }

    /// Reads the reply to an execution whose id names no statement.
    pub(super) fn receive_missed(&mut self) -> Result<()> {
        let outcome = self.pooled.connection.next(self.wait, Limit::HEAD);
        self.note_end();
        match outcome {
            Err(error) if self.is_broken() => Err(error),
            Err(_) => Ok(()),
            Ok(_) => Err(self.abandon(Error::client(2027, "The server has executed another statement"))),
        }
    }

    pub(super) fn begin_result(&self, columns: Arc<[Column]>, status: &Status) -> ResultSet {
        ResultSet::with_columns(columns, self.pooled.connection.codec.row_format(), status)
    }

    #[inline]
    pub(super) fn observe(&mut self, event: std::result::Result<&Event, &Error>) {
        match event {
            Ok(Event::Row) => return,
            Ok(event) => self.session.observe(event),
            Err(error) => self.session.observe_error(&error.clone().into()),
        }
        self.note_end();
    }

    pub(super) fn is_replying(&self) -> bool {
        matches!(self.pooled.activity, Activity::Replying(..))
    }

    pub(super) fn take_rows(&mut self, result: &mut ResultSet) {
        result.fill(|rows| self.pooled.connection.codec.take_rows(rows));
        if let Some(count) = self.session.earlier.row_count_to_show {
            result.replace_zero(count);
        }
        let locks = &mut self.session.pins.named_locks;
        if locks.awaits_row()
            && let Some(cells) = result.first_row()
        {
            // As text, or as the bytes of an integer.
            locks.note_row(|column| match *cells.get(column)? {
                None | Some(b"0" | [0, 0, 0, 0] | [0, 0, 0, 0, 0, 0, 0, 0]) => Some(false),
                Some(b"1" | [1, 0, 0, 0] | [1, 0, 0, 0, 0, 0, 0, 0]) => Some(true),
                Some(_) => None,
            });
        }
    }

    fn note_statement(&mut self, intent: Intent, lock_calls: Option<Vec<LockCall>>) {
        if let Some(observer) = &mut self.observer {
            observer.note_statement(intent, self.session);
        }
        self.session.will_run(intent, lock_calls);
    }

    fn note_end(&mut self) {
        if let Activity::Replying(intent) = self.pooled.activity
            && self.pooled.connection.codec.unanswered() == 0
        {
            self.pooled.activity = Activity::None;
            if let Some((shape, started)) = self.pooled.timed_read.take() {
                self.pooled.memory.read_times.lock().note(shape, started.elapsed(), self.pool.config().replica_after);
            }
            if intent.may_change_server {
                fresh::note_change();
            }
        }
    }

    #[inline]
    fn receive_row(&mut self, room: usize) -> Result<Event> {
        let Some(event) = self.pooled.connection.next_within(self.wait, room).transpose() else {
            return Err(self.refuse_result());
        };
        self.observe(event.as_ref());
        event
    }

    /// A plain read is stopped. Anything else runs to its end, without its rows.
    #[cold]
    fn refuse_result(&mut self) -> Error {
        if self.is_replying() && !self.has_work_running() {
            return self.abandon(Error::over_memory_limit());
        }
        loop {
            match self.next_result() {
                Ok(Some(_)) => {}
                Ok(None) => return Error::over_memory_limit(),
                // It says more: a deadlock has undone the transaction.
                Err(error) => return error,
            }
        }
    }
}
