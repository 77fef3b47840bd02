//! The pool's own commands between borrowers: written in one go, and read whenever their replies come.

use std::collections::VecDeque;
use std::sync::Arc;

use borsh::{BorshDeserialize, BorshSerialize};

use super::context::Context;
use super::session::{Session, Tracker};
use super::statements::{StatementCache, Wanted};
use crate::config::{Charset, Config};
use crate::conn::channel::{Channel, Fault, Limit};
use crate::conn::error::{Error, Result};
use crate::conn::peer::Peer;
use crate::protocol::handshake::Greeting;
use crate::protocol::row::{self, Format};
use crate::protocol::{self, Column, Command, Event, Status};
use crate::sql::{self, Escaping, Pin};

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
#[derive(Default, BorshSerialize, BorshDeserialize)]
pub struct Facts {
    pub version: String,
    /// As `PDO::ATTR_CONNECTION_STATUS` words it.
    pub transport: String,
    pub(super) peer: Peer,
    /// A proxy may greet as another server than `version` names.
    pub(super) greets_as_mariadb: bool,
    pub(super) max_packet: usize,
    /// Tells the servers behind one address apart.
    pub(super) identity: Vec<u8>,
    pub(super) read_only: bool,
    /// A reset would undo what `init_connect` has done, or lift the account's limits.
    pub(super) has_login_effects: bool,
    pub(super) has_init_connect: bool,
    /// What `init` leaves that each borrower needs for itself.
    pub(super) init_pin: Option<Pin>,
    pub(super) origin: Origin,
    /// What a reset does not bring back.
    pub(super) database: Option<Vec<u8>>,
    pub(super) role: Option<Vec<u8>>,
}

#[derive(Clone, Default, BorshSerialize, BorshDeserialize)]
pub(super) struct Origin {
    /// What follows `SET NAMES`.
    names: String,
    max_statement_time: Option<f64>,
}

/// What the reply to one command means.
#[derive(Clone)]
enum Step {
    Required,
    Optional,
    Ping,
    /// A part of another tenant's set-up, which its login could have failed at.
    Switch,
    Setting,
    Track,
    Restore(Wanted),
    Origin,
    Limits,
    Look,
}

/// What a set-up is to change.
pub struct Change {
    /// That of the tenant.
    pub config: Arc<Config>,
    /// The settings that need not be sent.
    pub from: Context,
    pub to: Context,
}

#[derive(Default)]
pub struct Outcome {
    pub change: Option<Change>,
    /// As they were before any remembered setting. Nothing after a mere change of settings.
    pub seen: Option<(Box<Facts>, Session)>,
    /// The first error of a setting or of a tenant's set-up.
    pub refusal: Option<Error>,
    /// The session would show an error, a warning or a change.
    pub needs_reset: bool,
}

/// A set-up whose replies have not all been read.
#[derive(Default)]
pub struct Setup {
    steps: VecDeque<Step>,
    tracker: Tracker,
    origin: Origin,
    has_limits: bool,
    columns: Arc<[Column]>,
    outcome: Outcome,
}

impl Setup {
    pub fn after_login(channel: &mut Channel, config: &Config, peer: Peer, greeting: &Greeting) -> Result<Self> {
        let mut setup = Self::default();
        let is_mariadb = greeting.is_mariadb();
        if peer == Peer::Server && is_mariadb {
            setup.push(channel, Command::Query(b"SHOW CREATE USER"), Step::Limits)?;
        }
        setup.push(channel, Command::Query(ORIGIN.as_bytes()), Step::Origin)?;
        setup.push_start(channel, config, peer, statements(config, is_mariadb, None), Step::Required)?;
        setup.push(channel, Command::Query(LOOK.as_bytes()), Step::Look).map(|()| setup)
    }

    /// `is_switch` tells that the change is to another tenant.
    pub fn with_reset(
        channel: &mut Channel,
        facts: &Facts,
        session: &Session,
        change: Change,
        mut wanted: Vec<Wanted>,
        is_switch: bool,
    ) -> Result<Self> {
        let mut setup = Self::default();
        // A ping may be unanswered.
        setup.steps.resize(channel.codec.unanswered(), Step::Optional);
        // If the server refused the reset, the statements behind it could commit the transaction.
        if session.may_be_in_transaction() || session.has_failed {
            setup.push(channel, Command::Query(b"ROLLBACK AND NO CHAIN NO RELEASE"), Step::Optional)?;
        }
        setup.push(channel, Command::Reset, Step::Required)?;
        let (config, step) = (&change.config, if is_switch { Step::Switch } else { Step::Required });
        let statements = statements(config, facts.greets_as_mariadb, Some(&facts.origin));
        setup.push_start(channel, config, facts.peer, statements, step)?;
        if change.from == change.to {
            setup.push_prepares(channel, std::mem::take(&mut wanted))?;
        }
        // Ahead of the settings, under which its reply might not be readable.
        setup.push(channel, Command::Query(LOOK.as_bytes()), Step::Look)?;
        setup.push_change(channel, change, wanted)
    }

    /// Only adds settings to those that the connection carries.
    pub fn without_reset(channel: &mut Channel, change: Change, wanted: Vec<Wanted>) -> Result<Self> {
        // It reports what the last borrower has changed, which a setting's own report would hide.
        if channel.codec.unanswered() == 0 {
            channel.push(Command::Ping)?;
        }
        Self { steps: [Step::Ping].into(), ..Self::default() }.push_change(channel, change, wanted)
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
                    cache.restore(wanted, &self.outcome.change.as_ref().expect("it has prepares").to, statement);
                    continue;
                }
                (step, Some(event)) => self.read(&step, event, channel).map(|()| step)?,
            };
            if !is_answered {
                self.steps.push_front(step);
            }
        }
        Ok(Some(std::mem::take(&mut self.outcome)))
    }

    fn read(&mut self, step: &Step, event: Result<Event>, channel: &mut Channel) -> Result<()> {
        match (step, event) {
            (_, Err(error)) if channel.fault.is_some() => return Err(error),
            (Step::Required | Step::Origin | Step::Look, Err(error)) => return Err(error),
            // The server has taken the next command for the file.
            (_, Ok(Event::LocalFile(_))) => {
                return Err(channel.fail(Fault::Lost, Error::client(2068, "LOAD DATA LOCAL cannot be used in init")));
            }
            (Step::Look, Ok(Event::Done(_))) => return Err(unreadable()),
            (Step::Switch | Step::Setting, Err(error)) => _ = self.outcome.refusal.get_or_insert(error),
            (Step::Setting, Ok(Event::Done(Status { warnings: 0, .. }))) => {}
            (Step::Setting, _) => _ = self.outcome.refusal.get_or_insert_with(Error::gone_away),
            (Step::Ping, Ok(Event::Done(status))) if status.changes.is_empty() => {}
            (Step::Ping | Step::Restore(_), _) => self.outcome.needs_reset = true,
            (Step::Track, Ok(Event::Done(Status { changes, .. }))) => {
                let reports_variables =
                    changes.iter().any(|change| matches!(change, protocol::Change::Variable { .. }));
                self.tracker = if reports_variables && changes.contains(&protocol::Change::Other) {
                    Tracker::On
                } else {
                    Tracker::Off
                };
            }
            (_, Ok(Event::Columns(columns, _))) => self.columns = columns,
            (Step::Origin | Step::Limits | Step::Look, Ok(Event::Row)) => {}
            (Step::Origin | Step::Limits | Step::Look, Ok(Event::EndOfRows(status))) => {
                let (mut rows, mut cells) = (crate::protocol::Bytes::default(), Vec::new());
                channel.codec.take_rows(&mut rows);
                let row = rows.get(row::HEADER..).unwrap_or_default();
                row::split(row, &self.columns, Format::Text, |_, cell| cells.push(cell.map(|cell| &row[cell])));
                match step {
                    Step::Origin => self.origin = read_origin(&cells).ok_or_else(unreadable)?,
                    Step::Limits => self.has_limits = LIMITS.iter().any(|limit| contains(row, limit)),
                    _ => self.outcome.seen = Some(self.read_facts(&cells, &status).ok_or_else(unreadable)?),
                }
            }
            _ => channel.codec.forget_rows(),
        }
        Ok(())
    }

    fn read_facts(&self, cells: &[Option<&[u8]>], status: &Status) -> Option<(Box<Facts>, Session)> {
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
        let mut session =
            Session::new(Escaping::new(charset?, sql_mode?), self.tracker, !version.contains("MariaDB"), status);
        session.dialect = sql::Dialect::of(&version);
        let has_init_connect = init_connect.is_some_and(|length| length != b"0");
        let facts = Facts {
            version,
            max_packet: btoi::btou(max_packet?).ok().filter(|bytes| *bytes >= 1024)?,
            identity: identity.unwrap_or_default().into(),
            // MariaDB 12 turned this flag into a word.
            read_only: [read_only?, innodb_read_only?].iter().any(|flag| !matches!(*flag, b"0" | b"OFF")),
            has_login_effects: self.has_limits || has_init_connect,
            has_init_connect,
            origin: self.origin.clone(),
            database: database.map(Vec::from),
            role: role.map(Vec::from),
            ..Facts::default()
        };
        Some((facts.into(), session))
    }

    /// What a session starts from.
    fn push_start(
        &mut self,
        channel: &mut Channel,
        config: &Config,
        peer: Peer,
        statements: Vec<Vec<u8>>,
        step: Step,
    ) -> Result<()> {
        if config.session.init.iter().all(|statement| sql::is_one_set(statement)) {
            // One by one, as a proxy can follow them.
            for statement in &statements {
                self.push(channel, Command::Query(statement), step.clone())?;
            }
        } else {
            // As one, so that none runs after one has failed. The line break ends a trailing comment.
            let script = statements.join(&b"\n;"[..]);
            let commands = [Command::MultiStatements(true), Command::Query(&script), Command::MultiStatements(false)];
            for command in if config.session.multi_statements { &commands[1..2] } else { &commands } {
                self.push(channel, *command, step.clone())?;
            }
        }
        if channel.codec.features().session_tracker && peer != Peer::ProxySql {
            self.push(channel, Command::Query(TRACK.as_bytes()), Step::Track)?;
        }
        Ok(())
    }

    fn push_change(mut self, channel: &mut Channel, change: Change, wanted: Vec<Wanted>) -> Result<Self> {
        let Change { from, to, .. } = &change;
        if let Some(name) = to.database.as_ref().filter(|_| to.database != from.database) {
            self.push(channel, Command::Query(choose(name).as_bytes()), Step::Setting)?;
        }
        for sql in to.sets.after(&from.sets) {
            self.push(channel, Command::Query(sql), Step::Setting)?;
        }
        self.outcome.change = Some(change);
        self.push_prepares(channel, wanted).map(|()| self)
    }

    fn push_prepares(&mut self, channel: &mut Channel, wanted: Vec<Wanted>) -> Result<()> {
        wanted.into_iter().try_for_each(|it| self.push(channel, Command::Prepare(&it.sql.clone()), Step::Restore(it)))
    }

    fn push(&mut self, channel: &mut Channel, command: Command, step: Step) -> Result<()> {
        channel.push(command).map(|()| self.steps.push_back(step))
    }
}

/// `origin` is given after a reset.
fn statements(config: &Config, is_mariadb: bool, origin: Option<&Origin>) -> Vec<Vec<u8>> {
    let (mut before, mut after) = (Vec::new(), Vec::new());
    let (database, autocommit) =
        (config.server.database.as_ref().filter(|_| origin.is_some()), config.session.autocommit);
    let choose_database = database.map(|name| choose(name));
    if let Charset::Forced(name) = &config.server.charset {
        // A reset leaves MySQL in the server's own character set.
        before.extend(database.filter(|name| !name.is_ascii()).map(|_| "SET NAMES utf8mb4".into()));
        before.extend(choose_database);
        // pdo_mysql logs in with this collation. MySQL keeps it, and MariaDB takes it for the default one.
        let collation = if name == "utf8mb4" && !is_mariadb { " COLLATE utf8mb4_general_ci" } else { "" };
        let autocommit = autocommit.map(|is_on| format!(", autocommit = {}", u8::from(is_on))).unwrap_or_default();
        before.push(format!("SET NAMES '{name}'{collation}{autocommit}"));
    } else {
        before.extend(origin.map(|origin| format!("SET NAMES {}", origin.names)));
        before.extend(choose_database);
        // pdo_mysql sets it last.
        after.extend(autocommit.map(|is_on| format!("SET autocommit = {}", u8::from(is_on)).into_bytes()));
    }
    if let Some(origin) = origin {
        before.extend(origin.max_statement_time.map(|seconds| format!("SET max_statement_time = {seconds}")));
        let ignore_space = "SET sql_mode = CONCAT_WS(',', NULLIF(@@sql_mode, ''), 'IGNORE_SPACE')";
        before.extend(config.session.ignore_space.then(|| ignore_space.into()));
    }
    before.into_iter().map(String::into_bytes).chain(config.session.init.iter().cloned()).chain(after).collect()
}

fn choose(database: &str) -> String {
    format!("USE {}", sql::identifier(database))
}

fn read_origin(cells: &[Option<&[u8]>]) -> Option<Origin> {
    let [charset, collation, seconds] = cells[..] else { return None };
    let names = [charset?, collation?].map(|name| Escaping::default().quote(name, "")).join(&b" COLLATE "[..]);
    let max_statement_time = seconds.and_then(|seconds| str::from_utf8(seconds).ok()?.parse().ok());
    Some(Origin { names: String::from_utf8(names).ok()?, max_statement_time })
}

fn unreadable() -> Error {
    Error::client(2000, "The server's settings could not be read")
}

fn contains(text: &[u8], word: &[u8]) -> bool {
    text.windows(word.len()).any(|part| part == word)
}
