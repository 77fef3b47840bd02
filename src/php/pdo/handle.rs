//! The driver's side of one PDO object.

use std::borrow::Cow;
use std::cell::{Cell, RefCell};
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use ext_php_rs::types::Zval;

use crate::client::{Call, commands};
use crate::client::{Lease, LeaseError};
use crate::config::{Config, DriverOptions, Value};
use crate::conn;
use crate::php::coroutine::Caller;
use crate::php::slow::Stopwatch;
use crate::php::zend::bindings::{PDO_PARAM_LOB, PDO_PARAM_STR_CHAR, PDO_PARAM_STR_NATL};
use crate::php::zend::{Php, Thrown, exception, string, value};
use crate::php::{errors, leases, log};
use crate::sql::Escaping;

pub const CLIENT_VERSION: &str = concat!("rustpool ", env!("CARGO_PKG_VERSION"));
pub const NO_CONSTRUCTOR: &str = "A pooled connection cannot be constructed; get one from RustPool::get()";

const OUT_OF_SYNC: u16 = 2014;
const PENDING_ROWSETS: &str = "Cannot execute queries while there are pending result sets. Consider unsetting the \
    previous PDOStatement or calling PDOStatement::closeCursor()";
const PENDING_ROWS: &str = "Cannot execute queries while other unbuffered queries are active.  Consider using \
    PDOStatement::fetchAll().  Alternatively, if your code is only ever going to run against mysql, you may enable \
    query buffering by setting the PDO::MYSQL_ATTR_USE_BUFFERED_QUERY attribute.";

pub enum Failure {
    /// For PDO to report, by its error mode.
    Server(conn::Error),
    /// The same, with no more than a SQLSTATE.
    State([u8; 5]),
    Thrown,
}

pub type Outcome<T> = Result<T, Failure>;

impl From<Thrown> for Failure {
    fn from(_: Thrown) -> Self {
        Self::Thrown
    }
}

impl From<LeaseError> for Failure {
    fn from(error: LeaseError) -> Self {
        match error {
            LeaseError::Misuse(message) => errors::failure(&message).into(),
            LeaseError::NoConnection(error, config, timeout) => errors::borrow_failed(error, &config, timeout).into(),
            // The runtime's own exception, for a cancelled coroutine, says more.
            LeaseError::Server(_) if exception::check().is_err() => Self::Thrown,
            LeaseError::Server(error) => Self::Server(error),
        }
    }
}

/// What a statement has left unread, and so bars other statements.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Unread {
    Rows {
        has_rowsets: bool,
    },
    /// If they have been buffered, with the state of the transaction that the borrower has got to.
    Rowsets(Option<bool>),
    /// Rowsets that pdo_mysql would have thrown away by now. They last until the next command.
    Unclaimed,
}

pub struct Handle {
    pub lease: Rc<Lease>,
    /// The settings of the pool that it was asked from.
    pub origin: Arc<Config>,
    pub warnings: Cell<u16>,
    pub(super) options: Cell<DriverOptions>,
    pub(super) insert_id: Cell<u64>,
    pub(super) error: RefCell<Option<conn::Error>>,
    /// With the number of the statement.
    pub(super) unread: Cell<Option<(u64, Unread)>>,
    pub(super) statements_made: Cell<u64>,
    /// With `slow_after`, what its last call took, without the wait for a connection.
    pub(super) spent: Cell<Duration>,
    /// The next statement is one of a pipeline's.
    pub(super) holds_back_prepare: Cell<bool>,
    autocommit: Cell<bool>,
    /// Its last call to the server came from a coroutine.
    is_in_coroutine: Cell<bool>,
}

impl Handle {
    pub fn new(lease: Rc<Lease>, origin: Arc<Config>) -> Self {
        Self {
            options: origin.driver.into(),
            autocommit: origin.session.autocommit.unwrap_or(true).into(),
            warnings: Cell::default(),
            insert_id: Cell::default(),
            error: RefCell::default(),
            unread: Cell::default(),
            statements_made: Cell::default(),
            spent: Cell::default(),
            holds_back_prepare: Cell::default(),
            is_in_coroutine: Cell::default(),
            lease,
            origin,
        }
    }

    pub fn release(&self) {
        leases::release(&self.lease);
    }

    /// `release`, where writing to the log is safe.
    pub fn put(&self) {
        log::flush();
        self.release();
    }

    /// Goes to the server on behalf of the calling coroutine.
    pub fn talk<R>(&self, work: impl FnMut(&mut Call) -> conn::Result<R>) -> Outcome<R> {
        let caller = Caller::current()?;
        self.is_in_coroutine.set(caller.coroutine().is_some());
        let (outcome, spent) = leases::call(&self.lease, caller, work);
        self.spent.set(spent);
        let outcome = outcome?;
        Ok(exception::check().map(|()| outcome)?)
    }

    /// `talk`, for all that a statement waits for.
    pub fn run<R>(&self, sql: &[u8], work: impl FnMut(&mut Call) -> conn::Result<R>) -> Outcome<R> {
        let (escaping, outcome) = (self.lease.escaping(), self.talk(work));
        drop(Stopwatch::new(self.lease.pool(), sql, escaping, self.spent.take(), false));
        outcome
    }

    /// Asks the server, unless that needs a connection which it does not hold.
    pub fn is_alive(&self) -> Php<bool> {
        let answers = || self.lease.is_between() || self.talk(|call| call.ping()).is_ok();
        let is_alive = self.is_ready() && self.lease.is_connected() && answers();
        exception::check().map(|()| is_alive)
    }

    /// What the options of a further persistent handle change. As in pdo_mysql, the server is not told.
    pub fn take_options(&self, options: &[(Cow<str>, Value)]) {
        self.autocommit.set(true);
        for (name, given) in options {
            let flag = given.flag().unwrap_or(given.integer() != 0);
            match &**name {
                "PDO::ATTR_AUTOCOMMIT" => self.autocommit.set(flag),
                _ => drop(self.set_attribute(name, || Ok(flag), || Ok(given.integer()))),
            }
        }
    }

    /// No PHP code may run while an object is freed, so this blocks.
    pub(super) fn roll_back_at_free(&self) {
        if self.in_transaction() && self.is_ready() && !self.lease.is_between() {
            let _nobody_to_tell = self.lease.with_blocking(|call| commands::end_transaction(call, false));
        }
    }

    /// Reads a freed statement's reply to its end, as pdo_mysql does. That would block all coroutines, so
    /// there it is left to the next call or to the pool.
    pub(super) fn finish_reply_at_free(&self, is_pdo_ending: bool) {
        let finish = |call: &mut Call| {
            while (!is_pdo_ending || call.has_work_running())
                && let Some(result) = call.next_result()?
            {
                self.insert_id.set(result.insert_id);
            }
            Ok(())
        };
        if !self.is_in_coroutine.get() && !self.lease.is_between() {
            let _nobody_to_tell = self.lease.with_blocking(finish);
        }
    }

    pub fn is_ready(&self) -> bool {
        // In this order nothing is thrown.
        self.lease.check().is_ok() && self.check_ready().is_ok()
    }

    /// Fails unless a new command may be sent.
    pub(super) fn check_ready(&self) -> Outcome<()> {
        self.lease.check()?;
        let message = match self.unread.get() {
            Some((_, Unread::Rows { has_rowsets: false })) => PENDING_ROWS,
            Some((_, Unread::Rows { .. } | Unread::Rowsets(_))) => PENDING_ROWSETS,
            Some((_, Unread::Unclaimed)) | None => {
                self.unread.set(None);
                return Ok(());
            }
        };
        Err(Failure::Server(conn::Error::client(OUT_OF_SYNC, message)))
    }

    pub(super) fn exec(&self, sql: &[u8]) -> Outcome<u64> {
        self.check_ready()?;
        let mut affected = None;
        self.run(sql, |call| {
            commands::run(call, sql, |result| {
                affected.get_or_insert(result.row_count);
                self.note_result(result.insert_id, result.warnings);
            })
        })?;
        Ok(affected.unwrap_or_default())
    }

    pub(super) fn begin(&self) -> Outcome<()> {
        self.check_ready()?;
        self.run(b"START TRANSACTION", commands::begin).map(|warnings| self.note_result(0, warnings))
    }

    pub(super) fn end_transaction(&self, commit: bool) -> Outcome<()> {
        self.check_ready()?;
        let sql: &[u8] = if commit { b"COMMIT" } else { b"ROLLBACK" };
        self.run(sql, |call| commands::end_transaction(call, commit)).map(|warnings| self.note_result(0, warnings))
    }

    pub(super) fn note_result(&self, insert_id: u64, warnings: u16) {
        self.insert_id.set(insert_id);
        self.warnings.set(warnings);
    }

    pub fn in_transaction(&self) -> bool {
        match self.unread.get() {
            _ if self.lease.is_returned() => false,
            Some((_, Unread::Rowsets(Some(in_transaction)))) => in_transaction,
            _ => self.lease.in_transaction(),
        }
    }

    /// In pdo_mysql, closing or freeing any statement ends the rowsets of the one that ran last.
    pub(super) fn unclaim_rowsets(&self) {
        if let Some((owner, Unread::Rowsets(_))) = self.unread.get() {
            self.unread.set(Some((owner, Unread::Unclaimed)));
        }
    }

    pub(super) fn quote(&self, text: &[u8], kind: u32) -> Result<Vec<u8>, Thrown> {
        // pdo_mysql marks a LOB as binary from PHP 8.4.
        let is_binary = cfg!(php84) && kind & PDO_PARAM_LOB == PDO_PARAM_LOB;
        let asks_national = self.options.get().national_strings || kind & PDO_PARAM_STR_NATL != 0;
        let prefix = match asks_national && kind & PDO_PARAM_STR_CHAR == 0 {
            _ if is_binary => "_binary",
            true => "N",
            false => "",
        };
        // The unread rest of a reply may hold a SET NAMES.
        let catch_up = |call: &mut Call| match self.unread.get() {
            _ if !call.may_change_escaping() || Escaping::is_irrelevant_to(text) => Ok(true),
            Some(_) => Ok(false),
            None => call.finish_reply().map(|()| true),
        };
        if !Escaping::is_irrelevant_to(text) {
            self.lease.note_quoting();
        }
        let is_caught_up = if self.lease.is_between() {
            self.lease.check().map(|()| true)
        } else {
            // It blocks: PDO is in the middle of a statement's parameters, which another coroutine could free.
            self.lease.with_blocking(catch_up)
        };
        match is_caught_up {
            Err(LeaseError::Misuse(message)) => Err(errors::failure(&message)),
            Ok(false) => Err(errors::failure(PENDING_ROWS)),
            // What is quoted for a lost connection is never sent.
            Ok(true) | Err(_) => {
                let escaping = self.lease.escaping().or(Escaping::is_irrelevant_to(text).then(Escaping::default));
                escaping
                    .map(|escaping| escaping.quote(text, prefix))
                    .ok_or_else(|| errors::failure(errors::MODE_IN_DOUBT))
            }
        }
    }

    /// False for an attribute that cannot be set.
    pub(super) fn set_attribute(
        &self,
        name: &str,
        flag: impl FnOnce() -> Outcome<bool>,
        number: impl FnOnce() -> Outcome<i64>,
    ) -> Outcome<bool> {
        let mut options = self.options.get();
        match name {
            "PDO::ATTR_AUTOCOMMIT" => {
                let wanted = flag()?;
                if wanted != self.autocommit.get() {
                    self.exec(if wanted { b"SET autocommit = 1" } else { b"SET autocommit = 0" })?;
                    self.autocommit.set(wanted);
                }
                return Ok(true);
            }
            "PDO::ATTR_DEFAULT_STR_PARAM" => options.national_strings = number()? == i64::from(PDO_PARAM_STR_NATL),
            "PDO::ATTR_EMULATE_PREPARES" | "PDO::MYSQL_ATTR_DIRECT_QUERY" => options.emulate_prepares = flag()?,
            "PDO::ATTR_FETCH_TABLE_NAMES" => options.fetch_table_names = flag()?,
            "PDO::MYSQL_ATTR_USE_BUFFERED_QUERY" => options.buffered = flag()?,
            _ => return Ok(false),
        }
        self.options.set(options);
        Ok(true)
    }

    /// `None` for an attribute that cannot be read.
    pub(super) fn attribute(&self, name: &str) -> Outcome<Option<Zval>> {
        let (options, session) = (self.options.get(), &self.origin.session);
        // pdo_mysql gave integers before PHP 8.4.
        let flag = |is_on: bool| if cfg!(php84) { value(is_on) } else { value(i64::from(is_on)) };
        Ok(Some(match name {
            "PDO::ATTR_CLIENT_VERSION" => string(CLIENT_VERSION),
            "PDO::ATTR_SERVER_VERSION" => string(&self.lease.server().version),
            "PDO::ATTR_CONNECTION_STATUS" => string(&self.lease.server().transport),
            "PDO::ATTR_SERVER_INFO" => string(self.check_ready().and_then(|()| self.talk(commands::server_info))?),
            "PDO::ATTR_AUTOCOMMIT" => flag(self.autocommit.get()),
            "PDO::ATTR_DEFAULT_STR_PARAM" => {
                value(if options.national_strings { PDO_PARAM_STR_NATL } else { PDO_PARAM_STR_CHAR })
            }
            "PDO::ATTR_EMULATE_PREPARES" | "PDO::MYSQL_ATTR_DIRECT_QUERY" => flag(options.emulate_prepares),
            "PDO::ATTR_FETCH_TABLE_NAMES" if cfg!(php84) => flag(options.fetch_table_names),
            "PDO::MYSQL_ATTR_USE_BUFFERED_QUERY" => flag(options.buffered),
            "PDO::MYSQL_ATTR_LOCAL_INFILE" => value(session.local_infile),
            "PDO::MYSQL_ATTR_LOCAL_INFILE_DIRECTORY" => {
                session.local_infile_directory_text.as_ref().map_or_else(Zval::new, string)
            }
            _ => return Ok(None),
        }))
    }
}
