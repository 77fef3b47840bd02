//! Runs a borrower's statements, and nothing else between them.

use std::sync::Arc;
use std::time::{Duration, Instant};

use super::belongings::{Belongings, Held, Offer};
use super::remembered::Remembered;
use super::reset_cause::Resets;
use super::session::{Intent, Session};
use super::setup::{Facts, Setup};
use super::statements::{Prepared, StatementCache};
use crate::config::Config;
use crate::conn::channel::{Channel, Fault, Limit};
use crate::conn::error::{Error, Result};
use crate::conn::infile;
use crate::conn::result::{ResultSet, buffered_bytes};
use crate::conn::transport::Address;
use crate::protocol::row::Format;
use crate::protocol::{Column, Command, Event, Status, Value};
use crate::sql::{Effect, Escaping};
use crate::sys::wait::Wait;

/// A plain read may follow an unanswered ping only if the server was heard this recently.
const RECENT: Duration = Duration::from_millis(100);
/// How long a borrower waits for the pool's own commands when `connect_timeout` is off.
const OWN_TIMEOUT: Duration = Duration::from_secs(5);
/// Lets a small result through, however full PHP's memory is.
const LEAST_ROOM: usize = 64 << 10;

#[derive(Clone, Copy)]
pub enum Request<'a> {
    Text(&'a [u8]),
    Prepared(&'a Held, &'a [Value<'a>]),
}

/// Whose replies are still to be read.
pub(super) enum Activity {
    None,
    /// The borrower's, of a prepared statement or of text.
    Reading(Option<Arc<Prepared>>),
    /// The last borrower's, to be thrown away before a reset.
    Draining,
    /// The pool's ping, sent at this time.
    Pinging(Instant),
    /// The pool's reset, or its change of settings.
    Changing(Box<Setup>),
    /// The pool's look at whether the server is still writable.
    Looking(Box<Setup>),
    /// The pool's query for the last borrower's `LAST_INSERT_ID()`.
    Saving,
}

pub struct Connection {
    pub(super) channel: Channel,
    pub(super) activity: Activity,
    pub(super) session: Session,
    pub(super) remembered: Remembered,
    pub(super) statements: StatementCache,
    pub(super) belongings: Belongings,
    /// While its borrower has no need of it.
    pub(super) offer: Option<Offer>,
    /// Prepares that were answered from the cache while there were warnings.
    pub(super) skipped: Vec<(Arc<[u8]>, Intent)>,
    /// The reply to a setting, until `next_result` takes it.
    pub(super) early_reply: Option<Status>,
    /// Why the server has refused the pool's last change of settings or tenant.
    pub(super) refusal: Option<Error>,
    /// It has had a borrower before the present one.
    pub(super) has_served: bool,
    /// How many pings in a row a coroutine has followed with a read at once.
    pub(super) prompt_reads: u8,
    /// Since they were last counted.
    pub(super) resets: Resets,
    /// That of the tenant whose database it is in.
    pub(super) config: Arc<Config>,
    pub(super) facts: Arc<Facts>,
    pub(super) address: Address,
    pub(super) id: u32,
    pub(super) opened: Instant,
}

impl Connection {
    pub fn facts(&self) -> &Arc<Facts> {
        &self.facts
    }

    /// As the server has given it at the login.
    pub fn id(&self) -> u32 {
        self.id
    }

    pub fn fault(&self) -> Option<Fault> {
        self.channel.fault
    }

    pub fn abandon(&mut self) {
        self.channel.fault.get_or_insert(Fault::Abandoned);
    }

    pub fn in_transaction(&self) -> bool {
        self.session.in_transaction
    }

    /// Whether the unread rest of a reply belongs to more than a plain read, and so must be read to its end.
    pub fn has_work_running(&self) -> bool {
        matches!(self.activity, Activity::Reading(_) | Activity::Draining)
            && self.session.last != Some(Effect::PlainRead)
    }

    /// `None` while the replies leave it in doubt.
    pub fn escaping(&self) -> Option<Escaping> {
        (!self.session.is_mode_in_doubt).then_some(self.session.escaping)
    }

    /// Whether the unread rest of a reply may still change `escaping`.
    pub fn may_change_escaping(&self) -> bool {
        self.has_reply() && self.session.may_change_escaping()
    }

    /// Until the return, a deadlock fails every later statement but a rollback or a begin.
    pub fn make_all_or_nothing(&mut self) {
        self.session.is_all_or_nothing = true;
    }

    /// Whether rows or further results are still to be read.
    pub fn has_reply(&self) -> bool {
        matches!(self.activity, Activity::Reading(_))
    }

    /// Sends a statement. Its results are then read with `next_result`.
    pub fn start(&mut self, wait: &Wait, request: Request) -> Result<()> {
        self.finish_reply(wait)?;
        if !matches!(request, Request::Text(b"ROLLBACK" | b"START TRANSACTION")) {
            self.check_not_undone()?;
        }
        let (text, intent) = match request {
            Request::Text(sql) => (None, Intent::of(sql, self.session.escaping, self.session.dialect)),
            Request::Prepared(held, _) => {
                let prepared = held.get();
                (prepared.intent.is_setting.then(|| prepared.sql.clone()), prepared.intent)
            }
        };
        let request = text.as_deref().map_or(request, Request::Text);
        self.belongings.check(intent.reads)?;
        self.hide_sequences(wait, intent)?;
        self.catch_up(wait)?;
        if intent.may_change_prepares() {
            self.prepare_all_again(wait)?;
        }
        if let (Request::Text(sql), true) = (request, intent.is_setting) {
            self.early_reply = self.run_setting(wait, sql, intent)?;
            if self.early_reply.is_some() {
                return Ok(());
            }
        }
        self.put_right(wait)?;
        self.remembered.end_opening();
        let prepared = match request {
            Request::Text(sql) => {
                match self.before_statement(wait, intent, None) {
                    // That the transaction has been undone is no reason to refuse it.
                    Err(_) if sql == b"ROLLBACK" && self.fault().is_none() => {}
                    outcome => outcome?,
                }
                self.send(wait, Command::Query(sql), intent.effect).map(|()| None)
            }
            Request::Prepared(held, values) => {
                let prepared = self.prepared_here(wait, held)?;
                self.before_statement(wait, intent, Some(&prepared))?;
                self.execute(wait, &prepared, values).map(|()| Some(prepared))
            }
        }?;
        self.expect_reply(intent, prepared);
        Ok(())
    }

    /// Fails after a deadlock, if all is to be committed or nothing.
    pub(super) fn check_not_undone(&self) -> Result<()> {
        self.session.deadlock.as_ref().filter(|_| self.session.is_all_or_nothing).cloned().map_or(Ok(()), Err)
    }

    /// The next reply is to this statement of the borrower's.
    pub(super) fn expect_reply(&mut self, intent: Intent, prepared: Option<Arc<Prepared>>) {
        self.session.will_run(intent, prepared.is_some());
        self.belongings.will_run(intent, self.config.multiplex);
        self.belongings.server.get_or_insert_with(|| self.facts.clone());
        self.activity = Activity::Reading(prepared);
    }

    /// Makes the session what the statement would find on a connection that has had no other borrower.
    pub(super) fn before_statement(&mut self, wait: &Wait, intent: Intent, prepared: Option<&Prepared>) -> Result<()> {
        self.make_up_for_skipped(wait, prepared)?;
        self.hide_counts(wait, intent)?;
        if self.session.resolves_at_prepare && intent.may_change_prepares() {
            self.renew_inherited(wait)?;
        }
        Ok(())
    }

    pub fn skip_rows(&mut self, wait: &Wait) -> Result<()> {
        while self.has_reply() && self.channel.codec.is_amid_rows() {
            self.receive(wait, Limit::NoRows)?;
        }
        Ok(())
    }

    /// The next result, without its rows. What is left of the one before is skipped.
    pub fn next_result(&mut self, wait: &Wait) -> Result<Option<ResultSet>> {
        if let Some(status) = self.early_reply.take() {
            return Ok(Some(ResultSet::without_rows(&status)));
        }
        self.skip_rows(wait)?;
        let mut refusal = None;
        while self.has_reply() {
            match self.receive(wait, Limit::HEAD)? {
                Event::Columns(columns, status) => return Ok(Some(self.begin_result(columns, &status))),
                Event::LocalFile(name) => {
                    refusal = infile::send(&mut self.channel, wait, &name, &self.config.session, self.facts.max_packet)?
                }
                Event::Done(status) => {
                    return match refusal.inspect(|error| self.session.failed(error)) {
                        Some(error) => Err(error),
                        None => Ok(Some(ResultSet::without_rows(&status))),
                    };
                }
                other => unreachable!("a result cannot start with {other:?}"),
            }
        }
        Ok(None)
    }

    pub(super) fn begin_result(&self, columns: Arc<[Column]>, status: &Status) -> ResultSet {
        let Activity::Reading(Some(prepared)) = &self.activity else {
            return ResultSet::with_columns(columns, Format::Text, status);
        };
        prepared.set_columns(columns.clone());
        ResultSet::with_columns(columns, Format::Binary, status)
    }

    /// Reads the rest of the current result, so long as all results together fit in `room` bytes.
    pub fn buffer_rows(&mut self, wait: &Wait, result: &mut ResultSet, room: usize) -> Result<()> {
        let Some(left) = room.max(LEAST_ROOM).checked_sub(buffered_bytes()) else {
            return Err(self.refuse_result(wait));
        };
        while !result.columns.is_empty() && self.channel.codec.is_amid_rows() {
            result.row_count += self.channel.codec.keep_rows(left);
            match self.receive_row(wait, left)? {
                Event::EndOfRows(status) => result.warnings = status.warnings,
                _ => result.row_count += 1,
            }
        }
        result.fill(|rows| self.channel.codec.take_rows(rows));
        result.in_transaction = self.session.in_transaction;
        Ok(())
    }

    /// Replaces the rows in `result` with the next one. False at the end of the result.
    pub fn stream_row(&mut self, wait: &Wait, result: &mut ResultSet, room: usize) -> Result<bool> {
        result.fill(crate::protocol::Bytes::clear);
        if !self.channel.codec.is_amid_rows() {
            return Ok(false);
        }
        let left = room.saturating_sub(buffered_bytes()).max(LEAST_ROOM);
        if let Event::EndOfRows(status) = self.receive_row(wait, left)? {
            result.warnings = status.warnings;
            return Ok(false);
        }
        result.fill(|rows| self.channel.codec.take_rows(rows));
        Ok(true)
    }

    /// Runs a statement and reads past all of its reply, showing each result without its rows.
    pub fn run(&mut self, wait: &Wait, sql: &[u8], mut each: impl FnMut(&ResultSet)) -> Result<()> {
        self.start(wait, Request::Text(sql))?;
        while let Some(result) = self.next_result(wait)? {
            each(&result);
        }
        Ok(())
    }

    /// Gives the number of warnings, as `end_transaction` does.
    pub fn begin(&mut self, wait: &Wait) -> Result<u16> {
        self.count_warnings(wait, b"START TRANSACTION").inspect(|_| self.session.deadlock = None)
    }

    pub fn end_transaction(&mut self, wait: &Wait, commit: bool) -> Result<u16> {
        self.count_warnings(wait, if commit { b"COMMIT" } else { b"ROLLBACK" })
    }

    fn count_warnings(&mut self, wait: &Wait, sql: &[u8]) -> Result<u16> {
        let mut warnings = 0;
        self.run(wait, sql, |result| warnings = result.warnings).map(|()| warnings)
    }

    /// A round trip on the borrower's behalf.
    pub fn ping(&mut self, wait: &Wait) -> Result<()> {
        self.finish_reply(wait)?;
        self.send(wait, Command::Ping, Effect::Nothing)?;
        self.receive(wait, Limit::HEAD).map(drop)
    }

    /// The text of `PDO::ATTR_SERVER_INFO`.
    pub fn server_info(&mut self, wait: &Wait) -> Result<Vec<u8>> {
        self.finish_reply(wait)?;
        self.send(wait, Command::Statistics, Effect::Nothing)?;
        match self.receive(wait, Limit::HEAD)? {
            Event::Packet(text) => Ok(text),
            other => unreachable!("statistics cannot be {other:?}"),
        }
    }

    /// Reads past a reply that its statement walked away from. An error in it is nobody's to hear.
    pub fn finish_reply(&mut self, wait: &Wait) -> Result<()> {
        self.early_reply = None;
        while self.has_reply() {
            if let Err(error) = self.next_result(wait)
                && self.fault().is_some()
            {
                return Err(error);
            }
        }
        Ok(())
    }

    pub(super) fn own_timeout(&self) -> Duration {
        self.config.connect_timeout.unwrap_or(OWN_TIMEOUT)
    }

    pub(super) fn was_heard_recently(&self) -> bool {
        self.channel.heard.elapsed() < RECENT
    }

    /// Shows the session what a reply to the borrower has brought.
    #[inline]
    pub(super) fn observe(&mut self, event: std::result::Result<&Event, &Error>) {
        match event {
            Ok(Event::Row) => return,
            Ok(Event::Done(status) | Event::Columns(_, status) | Event::EndOfRows(status)) => {
                self.session.observe(status)
            }
            Ok(_) => {}
            Err(error) => self.session.failed(error),
        }
        self.belongings.observe(event, self.session.last.filter(|_| self.has_reply()).unwrap_or(Effect::Nothing));
        if self.channel.codec.unanswered() == 0 {
            self.activity = Activity::None;
        }
    }

    #[inline]
    pub(super) fn receive(&mut self, wait: &Wait, limit: Limit) -> Result<Event> {
        let event = self.channel.next(wait, limit);
        self.observe(event.as_ref());
        event
    }

    #[inline]
    fn receive_row(&mut self, wait: &Wait, room: usize) -> Result<Event> {
        match self.channel.next(wait, Limit::Memory(room)) {
            Err(error) if error == Error::over_memory_limit() => Err(self.refuse_result(wait)),
            event => {
                self.observe(event.as_ref());
                event
            }
        }
    }

    /// A plain read is stopped. Anything else runs to its end, without its rows.
    #[cold]
    fn refuse_result(&mut self, wait: &Wait) -> Error {
        if self.has_reply() && !self.has_work_running() {
            return self.channel.fail(Fault::Abandoned, Error::over_memory_limit());
        }
        // An error on the way says more: a deadlock has undone the transaction.
        let error = std::iter::from_fn(|| self.next_result(wait).transpose()).find_map(Result::err);
        error.unwrap_or_else(Error::over_memory_limit)
    }

    pub(super) fn send(&mut self, wait: &Wait, command: Command, effect: Effect) -> Result<()> {
        // The server would say the same, and then hang up.
        if !self.fits(&command) {
            return Err(Error::packet_too_large());
        }
        if matches!(self.activity, Activity::Pinging(_)) && (effect != Effect::PlainRead || !self.was_heard_recently())
        {
            self.await_ping(wait)?;
        }
        let pushed = self.channel.push(command);
        self.await_ping(wait).and(pushed)
    }

    pub(super) fn fits(&self, command: &Command) -> bool {
        self.channel.codec.size_on_server(command) < self.facts.max_packet
    }
}
