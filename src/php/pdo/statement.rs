//! The driver's side of one PDOStatement.

use std::cell::{self, OnceCell, Ref, RefCell, RefMut};
use std::collections::VecDeque;
use std::rc::Rc;

use ext_php_rs::types::Zval;

use super::execution::{self, Execution, INVALID_PARAMETER};
use super::handle::{Failure, Handle, Outcome, Unread};
use crate::client::{Call, Request, commands};
use crate::conn::{self, Cell, ResultSet};
use crate::php::errors;
use crate::php::slow::Stopwatch;
use crate::php::zend::{Kept, bytes, engine};
use crate::protocol::{Column, Style};
use crate::session::Held;

pub struct Statement {
    pub(super) handle: Rc<Handle>,
    pub(super) error: RefCell<Option<conn::Error>>,
    number: u64,
    /// Neither is set when PDO fills in the parameters. A pipeline's statement has only its SQL, until it runs again.
    prepared: OnceCell<Held>,
    unprepared_sql: Option<Kept>,
    /// A pipeline is executing it.
    is_holding_back: cell::Cell<bool>,
    /// Borrowed for as long as a call waits for the server.
    state: RefCell<State>,
}

#[derive(Default)]
struct State {
    /// The execution that a pipeline is to send.
    held_back: Option<Box<Execution>>,
    current: ResultSet,
    /// The rowsets after `current`, when all were read at once, and the error that ended them.
    buffered: VecDeque<ResultSet>,
    late_error: Option<conn::Error>,
    /// Rows of `current` are still on the wire.
    is_streaming: bool,
    /// Unbuffered only: more of the reply is on the wire.
    is_open: bool,
    /// It has been closed, or has had its last rowset.
    is_done: bool,
    /// With `slow_after`, while more of the reply is on the wire.
    stopwatch: Option<Box<Stopwatch>>,
}

impl Statement {
    /// `native_sql` has positional placeholders only.
    pub(super) fn new(handle: Rc<Handle>, native_sql: Option<&[u8]>) -> Outcome<Self> {
        let prepared = match native_sql {
            Some(sql) => prepare(&handle, sql)?,
            None => handle.lease.check().map(|()| None)?,
        };
        let number = handle.statements_made.replace(handle.statements_made.get() + 1);
        let prepared = prepared.map(OnceCell::from).unwrap_or_default();
        Ok(Self {
            handle,
            error: RefCell::default(),
            number,
            prepared,
            unprepared_sql: None,
            is_holding_back: false.into(),
            state: RefCell::default(),
        })
    }

    /// A native one that leaves its prepare to a pipeline.
    pub(super) fn unprepared(handle: Rc<Handle>, native_sql: Zval) -> Outcome<Self> {
        Ok(Self { unprepared_sql: Some(Kept::new(native_sql)), ..Self::new(handle, None)? })
    }

    pub(super) fn is_native(&self) -> bool {
        self.prepared.get().is_some() || self.unprepared_sql.is_some()
    }

    /// Fails for a parameter that is known not to exist.
    pub(super) fn check_position(&self, position: i64) -> Outcome<()> {
        let count = self.prepared.get().map_or(usize::MAX, |prepared| prepared.statement.parameter_count);
        usize::try_from(position).is_ok_and(|position| position < count).then_some(()).ok_or(INVALID_PARAMETER)
    }

    /// An execution during `work` is kept for `take_held_back`.
    pub(super) fn hold_back<R>(&self, work: impl FnOnce() -> R) -> R {
        self.is_holding_back.set(true);
        let outcome = work();
        self.is_holding_back.set(false);
        outcome
    }

    pub(super) fn take_held_back(&self) -> Option<Execution> {
        self.state.try_borrow_mut().ok()?.held_back.take().map(|execution| *execution)
    }

    /// For one that was held back.
    pub(super) fn set_next_rowset(&self, result: ResultSet) {
        self.state.borrow_mut().buffered = [result].into();
    }

    /// `sql` is what PDO made of an emulated statement, and `bound` are a native one's values, by position.
    pub(super) fn execute(&self, sql: Zval, as_written: Zval, bound: Vec<(i64, Kept)>) -> Outcome<()> {
        self.handle.lease.check()?;
        let mut state = self.state()?;
        *state = State::default();
        self.publish(&state);
        self.handle.check_ready()?;
        if self.is_holding_back.get() {
            let sql = self.unprepared_sql.clone().unwrap_or_else(|| Kept::new(sql));
            let (bound, quoted_by) = (self.is_native().then_some(bound), self.handle.lease.escaping());
            state.held_back = Some(Execution { sql, as_written: Kept::new(as_written), bound, quoted_by }.into());
            return Ok(());
        }
        if let (None, Some(sql)) = (self.prepared.get(), &self.unprepared_sql) {
            match prepare(&self.handle, bytes(sql))? {
                Some(prepared) => _ = self.prepared.set(prepared),
                None if bound.is_empty() => {}
                None => return Err(Failure::Server(conn::Error::cannot_prepare())),
            }
        }
        let values = execution::values(&bound, self.prepared.get().map_or(0, |it| it.statement.parameter_count))?;
        let (sql, as_written) = (bytes(self.unprepared_sql.as_deref().unwrap_or(&sql)), bytes(&as_written));
        let (is_buffered, escaping) = (self.handle.options.get().buffered, self.handle.lease.escaping());
        let outcome = self.read(&mut state, |state, call| {
            let native = self.prepared.get().map(|prepared| Request::Prepared(prepared, &values, Style::default()));
            let request = native.unwrap_or(Request::Text(sql));
            if is_buffered {
                commands::start_buffered(call, request)?;
                return state.buffer_all(call);
            }
            call.before_pin()?;
            commands::start(call, request)?;
            state.open_next(call).map(drop)
        });
        let stopwatch =
            Stopwatch::new(self.handle.lease.pool(), as_written, escaping, self.handle.spent.take(), state.is_open);
        state.stopwatch = stopwatch.filter(|_| state.is_open).map(Box::new);
        outcome?;
        self.enter_rowset(&state);
        Ok(())
    }

    /// When it is freed. `is_pdo_ending` tells that the connection goes back next.
    pub(super) fn finish(self, is_pdo_ending: bool) {
        // A fatal error can have left it borrowed.
        let (is_open, is_done) = match self.state.try_borrow_mut() {
            Ok(mut state) => (self.has_open_reply(&mut state), self.close(&mut state).is_done),
            Err(_) => (false, true),
        };
        self.publish(&State::default());
        if is_open {
            self.handle.finish_reply_at_free(is_pdo_ending);
        } else if !is_done {
            self.handle.unclaim_rowsets();
        }
    }

    pub(super) fn fetch(&self) -> Outcome<bool> {
        let mut state = self.state()?;
        if state.is_streaming
            && let Some(has_row) = state.current.stream_whole()
        {
            self.handle.lease.check()?;
            state.is_streaming = has_row;
            self.handle.warnings.set(state.current.warnings);
            self.publish(&state);
        } else if state.is_streaming {
            self.read(&mut state, |state, call| {
                state.is_streaming = call.stream_row(&mut state.current, engine::memory_room())?;
                state.is_open = call.has_reply();
                self.handle.warnings.set(state.current.warnings);
                Ok(())
            })?;
        }
        Ok(state.current.advance())
    }

    pub(super) fn next_rowset(&self) -> Outcome<bool> {
        let (mut state, is_current) = (self.state()?, self.is_current());
        state.current = ResultSet::default();
        let has_next = if self.has_open_reply(&mut state) {
            self.read(&mut state, |state, call| {
                if !self.is_native() {
                    skip_rows_quietly(call)?;
                }
                state.open_next(call)
            })?
        } else if let Some(next) = state.buffered.pop_front() {
            state.current = next;
            true
        } else {
            return self.close(&mut state).late_error.map_or(Ok(false), |error| Err(Failure::Server(error)));
        };
        state.is_done = !has_next;
        if has_next && is_current {
            self.enter_rowset(&state);
        }
        Ok(has_next)
    }

    pub(super) fn close_cursor(&self) -> Outcome<()> {
        self.pass_all().map_err(|failure| match failure {
            // pdo_mysql returns false then, and loses the error.
            Failure::Server(_) if self.is_native() && self.handle.lease.is_connected() => Failure::State(*b"00000"),
            other => other,
        })
    }

    fn pass_all(&self) -> Outcome<()> {
        let mut state = self.state()?;
        if self.has_open_reply(&mut state) && !self.handle.lease.is_returned() {
            self.read(&mut state, |state, call| {
                while skip_rows_quietly(call).and_then(|()| state.open_next(call))? {
                    self.handle.insert_id.set(state.current.insert_id);
                }
                Ok(())
            })?;
        }
        self.handle.unclaim_rowsets();
        self.close(&mut state).late_error.map_or(Ok(()), |error| Err(Failure::Server(error)))
    }

    /// How many columns and rows the current rowset has.
    pub(super) fn shape(&self) -> (usize, u64) {
        self.state.try_borrow().map(|state| (state.current.columns.len(), state.current.row_count)).unwrap_or_default()
    }

    /// Those of the current rowset. No PHP code may run while they are held.
    pub(super) fn columns(&self) -> Option<Ref<'_, [Column]>> {
        self.state.try_borrow().ok().map(|state| Ref::map(state, |state| &*state.current.columns))
    }

    /// With `as_sent`, numbers that came as text stay text, unless that was a native setting's.
    #[inline(always)]
    pub(super) fn with_cell(&self, index: usize, as_sent: bool, take: impl FnOnce(Cell)) -> Option<()> {
        self.state.try_borrow().ok()?.current.with_cell(index, as_sent && !self.is_native(), take)
    }

    fn state(&self) -> Outcome<RefMut<'_, State>> {
        let name = &self.handle.origin.name;
        let in_use =
            |_| errors::failure(&format!("{name}: this statement is in use by another coroutine; each needs its own"));
        Ok(self.state.try_borrow_mut().map_err(in_use)?)
    }

    /// False once a later command has read past it.
    fn has_open_reply(&self, state: &mut State) -> bool {
        state.is_open &= self.is_current();
        state.is_open
    }

    /// Whether the connection's last reply is this statement's, and has rowsets left.
    fn is_current(&self) -> bool {
        self.handle.unread.get().is_some_and(|(owner, _)| owner == self.number)
    }

    /// Passes over the buffered rowsets, and gives the former state.
    fn close(&self, state: &mut State) -> State {
        let closed = std::mem::replace(state, State { is_done: true, ..State::default() });
        closed.buffered.back().filter(|_| self.is_current()).inspect(|last| self.handle.insert_id.set(last.insert_id));
        self.publish(state);
        closed
    }

    /// An error from the server ends the reply.
    fn read<R>(&self, state: &mut State, mut work: impl FnMut(&mut State, &mut Call) -> conn::Result<R>) -> Outcome<R> {
        self.handle.lease.check()?;
        let outcome = self.handle.talk(|call| work(state, call));
        if let Some(mut stopwatch) = state.stopwatch.take() {
            stopwatch.spent += self.handle.spent.take();
            state.stopwatch = state.is_open.then_some(stopwatch);
        }
        if outcome.is_err() {
            // The columns alone have cleared it.
            if !state.current.columns.is_empty() {
                self.handle.insert_id.set(0);
            }
            *state = State::default();
        }
        self.publish(state);
        outcome
    }

    fn enter_rowset(&self, state: &State) {
        self.handle.note_result(state.current.insert_id, state.current.warnings);
        self.publish(state);
    }

    /// Tells the handle what this statement has left unread.
    fn publish(&self, state: &State) {
        let has_rowsets = state.is_open || !state.buffered.is_empty() || state.late_error.is_some();
        let rows = Unread::Rows { has_rowsets: state.current.is_followed };
        let rowsets = Unread::Rowsets((!state.is_open).then_some(state.current.in_transaction));
        let unread = if state.is_streaming { Some(rows) } else { has_rowsets.then_some(rowsets) };
        if self.handle.unread.get().is_none_or(|(owner, _)| owner == self.number) {
            self.handle.unread.set(unread.map(|unread| (self.number, unread)));
        }
    }
}

impl State {
    fn buffer_all(&mut self, call: &mut Call) -> conn::Result<()> {
        let room = engine::memory_room();
        let Some(first) = call.next_result()? else { return Ok(()) };
        self.current = first;
        // A write that has been done must not look as if it had failed.
        let room_for_first = if self.current.columns.is_empty() { usize::MAX } else { room };
        call.buffer_rows(&mut self.current, room_for_first)?;
        let mut buffer_rest = || {
            while let Some(mut result) = call.next_result()? {
                call.buffer_rows(&mut result, room)?;
                self.buffered.push_back(result);
            }
            Ok(())
        };
        match buffer_rest() {
            // As with pdo_mysql, a later statement's error waits for `nextRowset`. Our own cannot.
            Err(error) if !call.is_broken() && error != conn::Error::over_memory_limit() => {
                self.late_error = Some(error)
            }
            outcome => outcome?,
        }
        Ok(())
    }

    fn open_next(&mut self, call: &mut Call) -> conn::Result<bool> {
        let next = call.next_result()?;
        let has_next = next.is_some();
        self.current = next.unwrap_or_default();
        (self.is_streaming, self.is_open) = (!self.current.columns.is_empty(), call.has_reply());
        Ok(has_next)
    }
}

/// `None` when the server can run it only as text.
fn prepare(handle: &Handle, sql: &[u8]) -> Outcome<Option<Held>> {
    handle.check_ready()?;
    let preparation = handle.run(sql, |call| commands::prepare(call, sql))?;
    handle.warnings.set(preparation.warnings);
    Ok(preparation.held)
}

/// Where pdo_mysql does not raise an error among rows that nobody has fetched.
fn skip_rows_quietly(call: &mut Call) -> conn::Result<()> {
    match call.skip_rows() {
        Err(error) if call.is_broken() => Err(error),
        _ => Ok(()),
    }
}
