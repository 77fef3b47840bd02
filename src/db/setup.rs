//! The pool's own commands between borrowers: written in one go, and read whenever their replies come.

use std::collections::VecDeque;
use std::sync::Arc;

use mysql_common::packets::Column;

use super::channel::{Channel, Fault, Limit};
use super::error::{Error, Result};
use super::peer::Peer;
use super::session::{Session, Tracker};
use super::statements::{StatementCache, Wanted};
use crate::config::{Charset, Config};
use crate::protocol::handshake::Greeting;
use crate::protocol::row::{self, Format};
use crate::protocol::{Change, Command, Event, Status};
use crate::sql::{self, Escaping};

/// A tracker that works reports that it was turned on. The last assignment changes no value, but makes MySQL
/// forget its optimizer traces, which outlast a reset.
const TRACK: &str = "SET session_track_system_variables = 'character_set_client,sql_mode,session_track_state_change', \
    session_track_state_change = 1, session_track_transaction_info = 'OFF' \
    /*!50700 , optimizer_trace_offset = @@optimizer_trace_offset */";

/// What a login has set and a reset does not: the character set, and MariaDB's limit on the account's statements.
const ORIGIN: &str = "SELECT @@character_set_client, @@collation_connection, \
    COALESCE(/*M! NULLIF(@@max_statement_time, @@global.max_statement_time), */ NULL) LIMIT 1";
/// MariaDB stops counting a connection against these limits at its first reset.
const LIMITS: [&[u8]; 3] = [b"MAX_QUERIES_PER_HOUR", b"MAX_UPDATES_PER_HOUR", b"MAX_USER_CONNECTIONS"];

/// MySQL has had roles since 8.0, and MariaDB skips comments with that number.
const LOOK: &str = "SELECT @@version, @@max_allowed_packet, CONCAT(@@hostname, ':', @@port, ':', @@server_id), \
    @@read_only, @@innodb_read_only, LENGTH(@@init_connect), @@character_set_client, @@sql_mode, DATABASE(), \
    COALESCE(/*!80000 CURRENT_ROLE(), */ /*M! CURRENT_ROLE(), */ '') LIMIT 1";

/// What a connection showed when it was set up.
#[derive(Default)]
pub struct Facts {
    pub version: String,
    /// As `PDO::ATTR_CONNECTION_STATUS` words it.
    pub transport: String,
    pub(super) peer: Peer,
    pub(super) max_packet: usize,
    /// Tells the servers behind one address apart.
    pub(super) identity: Vec<u8>,
    pub(super) read_only: bool,
    /// A reset would undo what `init_connect` has done, or lift the account's limits.
    pub(super) has_login_effects: bool,
    pub(super) origin: Origin,
    /// What a reset does not bring back.
    pub(super) database_and_role: [Option<Vec<u8>>; 2],
}

#[derive(Clone, Default)]
pub(super) struct Origin {
    /// What follows `SET NAMES`.
    names: String,
    max_statement_time: Option<f64>,
}

/// What the reply to one command means.
enum Step {
    Required,
    Optional,
    Track,
    Restore(Wanted),
    Origin,
    Limits,
    Look,
}

pub enum Outcome {
    Clean(Box<Facts>, Session),
    /// A statement could not be prepared again, and the session would show the error or warning.
    NeedsReset,
}

/// A set-up whose replies have not all been read.
#[derive(Default)]
pub struct Setup {
    steps: VecDeque<Step>,
    tracker: Tracker,
    restore_failed: bool,
    origin: Origin,
    has_limits: bool,
    columns: Arc<[Column]>,
    seen: Option<(Facts, Session)>,
}

impl Setup {
    pub fn after_login(channel: &mut Channel, config: &Config, peer: Peer, greeting: &Greeting) -> Result<Self> {
        let mut setup = Self::default();
        if peer == Peer::Server && contains(&greeting.version, b"MariaDB") {
            setup.push(channel, Command::Query(b"SHOW CREATE USER"), Step::Limits)?;
        }
        setup.push(channel, Command::Query(ORIGIN.as_bytes()), Step::Origin)?;
        setup.push_rest(channel, config, peer, statements(config, None), Vec::new())
    }

    pub fn with_reset(
        channel: &mut Channel,
        config: &Config,
        facts: &Facts,
        session: &Session,
        wanted: Vec<Wanted>,
    ) -> Result<Self> {
        let mut setup = Self::default();
        // If the server refused the reset, the statements behind it could commit the transaction.
        if session.in_transaction || session.has_failed {
            setup.push(channel, Command::Query(b"ROLLBACK AND NO CHAIN NO RELEASE"), Step::Optional)?;
        }
        setup.push(channel, Command::Reset, Step::Required)?;
        setup.push_rest(channel, config, facts.peer, statements(config, Some(&facts.origin)), wanted)
    }

    /// Only reads the facts again, and leaves the session as it is.
    pub fn look(channel: &mut Channel) -> Result<Self> {
        let mut setup = Self::default();
        setup.push(channel, Command::Query(LOOK.as_bytes()), Step::Look).map(|()| setup)
    }

    /// Reads the replies that have come. `None` while some have not.
    pub fn advance(&mut self, channel: &mut Channel, cache: &mut StatementCache) -> Result<Option<Outcome>> {
        while let Some(step) = self.steps.pop_front() {
            let event = channel.try_next(Limit::HEAD).transpose();
            let is_answered = event.is_some() && channel.codec.unanswered() == self.steps.len();
            let step = match (step, event) {
                (step, None) => {
                    self.steps.push_front(step);
                    return Ok(None);
                }
                (Step::Restore(wanted), Some(Ok(Event::Prepared(statement)))) if statement.warnings == 0 => {
                    cache.restore(wanted, statement);
                    continue;
                }
                (step, Some(event)) => self.read(&step, event, channel).map(|()| step)?,
            };
            if !is_answered {
                self.steps.push_front(step);
            }
        }
        let (facts, session) = self.seen.take().ok_or_else(unreadable)?;
        Ok(Some(if self.restore_failed { Outcome::NeedsReset } else { Outcome::Clean(facts.into(), session) }))
    }

    fn read(&mut self, step: &Step, event: Result<Event>, channel: &mut Channel) -> Result<()> {
        match (step, event) {
            (_, Err(error)) if channel.fault.is_some() => return Err(error),
            (Step::Required | Step::Origin | Step::Look, Err(error)) => return Err(error),
            // The server has taken the next command for the file.
            (_, Ok(Event::LocalFile(_))) => {
                return Err(channel.fail(Fault::Lost, Error::client(2068, "LOAD DATA LOCAL cannot be used in init")));
            }
            (Step::Restore(_), _) => self.restore_failed = true,
            (Step::Track, Ok(Event::Done(Status { changes, .. }))) => {
                let reports_variables = changes.iter().any(|change| matches!(change, Change::Variable { .. }));
                self.tracker =
                    if reports_variables && changes.contains(&Change::Other) { Tracker::On } else { Tracker::Off };
            }
            (_, Ok(Event::Columns(columns, _))) => self.columns = columns,
            (Step::Origin | Step::Limits | Step::Look, Ok(Event::Row)) => {}
            (Step::Origin | Step::Limits | Step::Look, Ok(Event::EndOfRows(status))) => {
                let (mut rows, mut cells) = (Vec::new(), Vec::new());
                channel.codec.take_rows(&mut rows);
                let row = rows.get(row::HEADER..).unwrap_or_default();
                row::split(row, &self.columns, Format::Text, |cell| cells.push(cell.map(|cell| &row[cell])));
                match step {
                    Step::Origin => self.origin = read_origin(&cells).ok_or_else(unreadable)?,
                    Step::Limits => self.has_limits = LIMITS.iter().any(|limit| contains(row, limit)),
                    _ => self.seen = self.read_facts(&cells, &status),
                }
            }
            _ => channel.codec.forget_rows(),
        }
        Ok(())
    }

    fn read_facts(&self, cells: &[Option<&[u8]>], status: &Status) -> Option<(Facts, Session)> {
        let [
            version,
            max_packet,
            identity,
            read_only,
            innodb_read_only,
            init_connect,
            charset,
            sql_mode,
            database,
            role,
        ] = cells[..]
        else {
            return None;
        };
        let version = String::from_utf8_lossy(version?).into_owned();
        let session =
            Session::new(Escaping::new(charset?, sql_mode?), self.tracker, !version.contains("MariaDB"), status);
        let facts = Facts {
            version,
            max_packet: btoi::btou(max_packet?).ok().filter(|bytes| *bytes >= 1024)?,
            identity: identity.unwrap_or_default().into(),
            // MariaDB 12 turned this flag into a word.
            read_only: [read_only?, innodb_read_only?].iter().any(|flag| !matches!(*flag, b"0" | b"OFF")),
            has_login_effects: self.has_limits || init_connect.is_some_and(|length| length != b"0"),
            origin: self.origin.clone(),
            database_and_role: [database, role].map(|name| name.map(Vec::from)),
            ..Facts::default()
        };
        Some((facts, session))
    }

    fn push_rest(
        mut self,
        channel: &mut Channel,
        config: &Config,
        peer: Peer,
        statements: Vec<Vec<u8>>,
        wanted: Vec<Wanted>,
    ) -> Result<Self> {
        if config.session.init.iter().all(|statement| sql::is_one_set(statement)) {
            // One by one, as a proxy can follow them.
            for statement in &statements {
                self.push(channel, Command::Query(statement), Step::Required)?;
            }
        } else {
            // As one, so that none runs after one has failed. The line break ends a trailing comment.
            let script = statements.join(&b"\n;"[..]);
            let commands = [Command::MultiStatements(true), Command::Query(&script), Command::MultiStatements(false)];
            for command in if config.session.multi_statements { &commands[1..2] } else { &commands } {
                self.push(channel, *command, Step::Required)?;
            }
        }
        if channel.codec.features().session_tracker && peer != Peer::ProxySql {
            self.push(channel, Command::Query(TRACK.as_bytes()), Step::Track)?;
        }
        for wanted in wanted {
            self.push(channel, Command::Prepare(&wanted.sql.clone()), Step::Restore(wanted))?;
        }
        self.push(channel, Command::Query(LOOK.as_bytes()), Step::Look).map(|()| self)
    }

    fn push(&mut self, channel: &mut Channel, command: Command, step: Step) -> Result<()> {
        channel.push(command).map(|()| self.steps.push_back(step))
    }
}

/// `origin` is given after a reset.
fn statements(config: &Config, origin: Option<&Origin>) -> Vec<Vec<u8>> {
    let (mut before, mut after) = (Vec::new(), Vec::new());
    let (database, autocommit) =
        (config.server.database.as_ref().filter(|_| origin.is_some()), config.session.autocommit);
    let choose_database = database.map(|name| format!("USE `{}`", name.replace('`', "``")));
    if let Charset::Forced(name) = &config.server.charset {
        // A reset leaves MySQL in the server's own character set.
        before.extend(database.filter(|name| !name.is_ascii()).map(|_| "SET NAMES utf8mb4".into()));
        before.extend(choose_database);
        // As pdo_mysql has it, whatever the server's default collation is.
        let names = if name == "utf8mb4" { "utf8mb4 COLLATE utf8mb4_general_ci".into() } else { format!("'{name}'") };
        before.push(format!("SET NAMES {names}, autocommit = {}", u8::from(autocommit)));
    } else {
        before.extend(origin.map(|origin| format!("SET NAMES {}", origin.names)));
        before.extend(choose_database);
        // pdo_mysql only ever turns it off, and does so last.
        after.extend((!autocommit).then(|| "SET autocommit = 0".into()));
    }
    if let Some(origin) = origin {
        before.extend(origin.max_statement_time.map(|seconds| format!("SET max_statement_time = {seconds}")));
        let ignore_space = "SET sql_mode = CONCAT_WS(',', NULLIF(@@sql_mode, ''), 'IGNORE_SPACE')";
        before.extend(config.session.ignore_space.then(|| ignore_space.into()));
    }
    before.into_iter().map(String::into_bytes).chain(config.session.init.iter().cloned()).chain(after).collect()
}

fn read_origin(cells: &[Option<&[u8]>]) -> Option<Origin> {
    let [charset, collation, seconds] = cells[..] else { return None };
    let names = [charset?, collation?].map(|name| Escaping::default().quote(name, false)).join(&b" COLLATE "[..]);
    let max_statement_time = seconds.and_then(|seconds| str::from_utf8(seconds).ok()?.parse().ok());
    Some(Origin { names: String::from_utf8(names).ok()?, max_statement_time })
}

fn unreadable() -> Error {
    Error::client(2000, "The server's settings could not be read")
}

fn contains(text: &[u8], word: &[u8]) -> bool {
    text.windows(word.len()).any(|part| part == word)
}
