//! What a borrower takes along to another connection, and where that waits for it.

use std::sync::{Arc, Weak};

use parking_lot::Mutex;

use super::remembered::Asked;
use super::session::{Intent, Session};
use super::setup::Facts;
use super::statements::Prepared;
use crate::conn::error::{Error, Result};
use crate::protocol::Event;
use crate::sql::{Effect, Escaping, Reads};
use crate::sys::wait::{Interrupted, Scheduler, Signal, Until};

/// A borrower's prepared statement, on whichever connection the borrower is.
pub struct Held {
    parameter_count: usize,
    prepared: Mutex<Arc<Prepared>>,
}

impl Held {
    pub fn parameter_count(&self) -> usize {
        self.parameter_count
    }

    pub(super) fn get(&self) -> Arc<Prepared> {
        self.prepared.lock().clone()
    }

    pub(super) fn set(&self, prepared: Arc<Prepared>) {
        *self.prepared.lock() = prepared;
    }
}

/// Where the server keeps something that the borrower's earlier statements have left.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum Left {
    #[default]
    Nowhere,
    Here,
    /// On an earlier connection.
    Behind,
}

#[derive(Default)]
pub struct Belongings {
    /// `LAST_INSERT_ID()` when it left its last connection.
    pub insert_id: u64,
    /// Those of the server on which it has run a statement.
    pub server: Option<Arc<Facts>>,
    /// Some of its statements may be on no server, and may need earlier settings to be prepared again.
    pub has_unprepared: bool,
    pub must_catch_up: bool,
    /// Oldest first.
    statements: Vec<Weak<Held>>,
    warnings: Left,
    row_count: Left,
    found_rows: Left,
    sequence: Left,
    /// Its last statement is sure to set `FOUND_ROWS()` if it succeeds.
    is_selecting: bool,
}

impl Belongings {
    pub fn hold(&mut self, prepared: Arc<Prepared>) -> Arc<Held> {
        let is_text = prepared.intent.is_setting;
        let held = Arc::new(Held { parameter_count: prepared.parameter_count, prepared: prepared.into() });
        if self.statements.len() == self.statements.capacity() {
            self.statements.retain(|held| held.strong_count() > 0);
            self.statements.reserve(self.statements.len());
        }
        self.statements.extend((!is_text).then(|| Arc::downgrade(&held)));
        held
    }

    pub fn statements(&self) -> Vec<Arc<Held>> {
        self.statements.iter().filter_map(Weak::upgrade).collect()
    }

    /// The borrower's connection no longer has its statements.
    pub fn unprepare(&mut self) {
        for held in self.statements.iter().filter_map(Weak::upgrade) {
            held.set(held.get().unprepared());
            (self.has_unprepared, self.must_catch_up) = (true, true);
        }
    }

    /// As the borrower leaves its connection.
    pub fn leave(&mut self) {
        self.unprepare();
        for left in [&mut self.warnings, &mut self.row_count, &mut self.found_rows, &mut self.sequence] {
            *left = if *left == Left::Nowhere { Left::Nowhere } else { Left::Behind };
        }
    }

    /// Refuses a statement that would show what the borrower has left behind.
    pub fn check(&self, reads: Reads) -> Result<()> {
        let asked = [
            (reads.warnings, self.warnings, "the warnings"),
            (reads.row_count, self.row_count, "the row count"),
            (reads.found_rows, self.found_rows, "FOUND_ROWS()"),
            (reads.sequence, self.sequence, "a sequence's value or the GTID"),
        ];
        let Some((.., what)) = asked.iter().find(|(is_read, left, _)| *is_read && *left == Left::Behind) else {
            return Ok(());
        };
        let remedy =
            if reads.sequence { "run both in one transaction of a new PDO" } else { "run both in one transaction" };
        let why = format!("Under multiplex it may have run on another connection, so {remedy}");
        Err(Error::client(2000, format!("This statement asks for {what} of an earlier one. {why}")))
    }

    pub fn will_run(&mut self, Intent { effect, is_select, .. }: Intent, is_multiplexed: bool) {
        (self.row_count, self.is_selecting) = (Left::Here, is_select);
        // Until a SELECT of its own has ended, that may be another borrower's.
        if self.found_rows == Left::Nowhere && is_multiplexed {
            self.found_rows = Left::Behind;
        }
        // No later write is sure to replace what was left behind.
        if self.sequence == Left::Nowhere && effect >= Effect::Write && effect != Effect::Transaction {
            self.sequence = Left::Here;
        }
    }

    /// `last` is the effect of the statement whose reply it is.
    pub fn observe(&mut self, event: std::result::Result<&Event, &Error>, last: Effect) {
        let (has_warnings, columns) = match event {
            Ok(Event::Done(status)) => (status.warnings > 0, Some(&[][..])),
            Ok(Event::Columns(columns, _)) => (false, Some(&columns[..])),
            Ok(Event::EndOfRows(status)) => (status.warnings > 0, None),
            Ok(Event::Prepared(statement)) => (statement.warnings > 0, None),
            Ok(_) => (false, None),
            Err(_) => (true, None),
        };
        if has_warnings {
            self.warnings = Left::Here;
        } else if self.warnings != Left::Nowhere && columns.is_some_and(|it| Session::is_cleared_by(last, it)) {
            self.warnings = Left::Nowhere;
        }
        if self.is_selecting && matches!(event, Ok(Event::EndOfRows(_))) {
            self.found_rows = Left::Here;
        }
    }
}

/// All that a borrower without a connection has.
pub struct Deposited {
    pub belongings: Belongings,
    pub asked: Asked,
    /// What it may have quoted text by.
    pub base_escaping: Escaping,
}

#[derive(Default)]
enum Stage {
    #[default]
    Empty,
    /// All is still on the connection that was offered.
    Awaited,
    Made(Box<Deposited>),
    /// The connection has died with something that the borrower needs.
    Lost,
}

/// Where whoever takes an offered connection puts its last borrower's belongings.
#[derive(Default)]
pub struct Deposit {
    stage: Mutex<Stage>,
    has_changed: Signal,
}

impl Deposit {
    pub fn is_awaited(&self) -> bool {
        matches!(*self.stage.lock(), Stage::Awaited)
    }

    pub fn is_lost(&self) -> bool {
        matches!(*self.stage.lock(), Stage::Lost)
    }

    pub fn wait(&self, scheduler: &dyn Scheduler, until: Until) -> std::result::Result<(), Interrupted> {
        while self.is_awaited() {
            scheduler.wait(Until { signal: Some(&self.has_changed), ..until })?;
        }
        Ok(())
    }

    pub(super) fn take(&self) -> Option<Box<Deposited>> {
        if let Stage::Made(deposited) = std::mem::take(&mut *self.stage.lock()) { Some(deposited) } else { None }
    }
}

/// An offered connection's duty to make a deposit. If it is dropped, the borrower learns of its loss.
pub struct Offer(Option<Arc<Deposit>>);

impl Offer {
    pub fn new(deposit: &Arc<Deposit>) -> Self {
        *deposit.stage.lock() = Stage::Awaited;
        Self(Some(deposit.clone()))
    }

    pub fn is_by(&self, deposit: &Arc<Deposit>) -> bool {
        self.0.as_ref().is_some_and(|own| Arc::ptr_eq(own, deposit))
    }

    pub fn withdraw(mut self) {
        self.end(Stage::Empty);
    }

    pub fn fulfil(mut self, deposited: Deposited) {
        self.end(Stage::Made(deposited.into()));
    }

    fn end(&mut self, stage: Stage) {
        if let Some(deposit) = self.0.take() {
            *deposit.stage.lock() = stage;
            deposit.has_changed.raise();
        }
    }
}

impl Drop for Offer {
    fn drop(&mut self) {
        self.end(Stage::Lost);
    }
}
