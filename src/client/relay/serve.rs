//! Runs each command of a relayed client.

use super::open;
use super::replies::{Patience, READ_AHEAD_BYTES, Replies};
use super::statements::Statements;
use crate::client::call::Call;
use crate::client::request::Request;
use crate::client::{attach, commands, prepare};
use crate::conn::{Error, Result};
use crate::protocol::{Command, Incoming, Status, Style};
use crate::sql;

const WRONG_ARGUMENTS: u16 = 1210;
const UNKNOWN_COMMAND: u16 = 1047;
/// How much of a reply is read ahead to learn how text has to be quoted.
const MOST_BYTES_FOR_QUOTING: usize = 16 << 20;

/// How the client is going to read a statement's rows.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Reading {
    /// Most likely all at once.
    #[default]
    Whole,
    RowByRow,
    /// It does other work before it reads anything.
    Later,
}

pub enum Failure {
    /// For the client to read in the place of a reply.
    Error(Error),
    /// The client is to notice that as it would on a socket.
    Lost,
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self::Error(error)
    }
}

impl From<Failure> for Error {
    fn from(failure: Failure) -> Self {
        match failure {
            Failure::Error(error) => error,
            Failure::Lost => Self::gone_away(),
        }
    }
}

type Outcome = std::result::Result<(), Failure>;

/// Runs work as `Lease::with` does.
pub type Talk<'a> = dyn Fn(&mut dyn FnMut(&mut Call) -> Result<()>) -> Outcome + 'a;

#[derive(Default)]
pub struct Relay {
    replies: Replies,
    statements: Statements,
    /// As the client has last switched them.
    pub multi_statements: bool,
    /// The server has not heard of that yet.
    has_unsent_switch: bool,
}

impl Relay {
    /// Takes a command's payload, or a part of a file that the server has asked for. False if the client must not go on.
    pub fn send(&mut self, payload: &[u8], reading: Reading, holds_connection: bool, talk: &Talk) -> bool {
        if self.replies.awaits_file {
            // A client that has not read the request sends a command, which must not become a part of the file.
            return self.replies.packets.waiting() == 0 && self.send_file_part(payload, talk).is_ok();
        }
        self.replies.begin();
        let outcome = match Incoming::parse(payload) {
            Some(Incoming::Close(id)) => {
                self.statements.remove(id);
                // No connection is taken only for that.
                return !holds_connection || talk(&mut close_dropped).is_ok();
            }
            Some(command) => self.serve(command, payload, reading, talk),
            None => Err(Error::client(UNKNOWN_COMMAND, "Unknown command").into()),
        };
        self.conclude(outcome);
        true
    }

    /// Fills `buffer` with the reply's next bytes, if they have been read.
    #[inline]
    pub fn take(&mut self, buffer: &mut [u8]) -> bool {
        self.replies.packets.take(buffer)
    }

    /// Waits for more of the reply, if it has more.
    pub fn read(&mut self, talk: &Talk) {
        if self.is_open() {
            let outcome = talk(&mut |call| self.replies.read(call, Patience::OnePacket));
            self.conclude(outcome);
        }
    }

    /// Reads the rest of a reply that may change how text is quoted.
    pub fn read_for_quoting(&mut self, talk: &Talk) {
        let mut may_change = true;
        while may_change && self.is_open() && self.replies.packets.waiting() < MOST_BYTES_FOR_QUOTING {
            let outcome = talk(&mut |call| {
                may_change = call.may_change_escaping();
                if may_change { self.replies.read(call, Patience::OnePacket) } else { Ok(()) }
            });
            self.conclude(outcome);
        }
    }

    /// Whether the present statement still runs.
    pub fn has_more(&self) -> bool {
        self.replies.is_open
    }

    /// Whether the server has more to send by itself.
    fn is_open(&self) -> bool {
        self.replies.is_open && !self.replies.awaits_file
    }

    /// Whether the client's next read has to wait for the server.
    pub fn awaits_server(&self) -> bool {
        self.is_open() && self.replies.packets.waiting() == 0
    }

    /// The statement that `send` would run or prepare for this payload.
    pub fn sql<'a>(&'a self, payload: &'a [u8]) -> Option<&'a [u8]> {
        match Incoming::parse(payload).filter(|_| !self.replies.awaits_file)? {
            Incoming::Query(sql) | Incoming::Prepare(sql) => Some(sql),
            Incoming::Execute { id, .. } | Incoming::Fetch { id, .. } => self.statements.sql(id),
            _ => None,
        }
    }

    /// For a client that goes on with another lease, or with none.
    pub fn end_session(&mut self) {
        self.replies = Replies::default();
        self.statements.clear();
    }

    fn conclude(&mut self, outcome: Outcome) {
        let Err(failure) = outcome else { return };
        self.replies.is_open = false;
        self.replies.awaits_file = false;
        if let Failure::Error(error) = failure {
            let _seems_lost_without_it = self.replies.packets.error(&error.into());
        }
    }

    fn serve(&mut self, command: Incoming, payload: &[u8], reading: Reading, talk: &Talk) -> Outcome {
        if self.has_unsent_switch && matches!(command, Incoming::Query(_)) {
            self.set_multi_statements(self.multi_statements, talk)?;
            self.replies.begin();
        }
        let Self { replies, statements, .. } = self;
        let mut run = |request| talk(&mut |call| run(call, replies, request, reading));
        match command {
            Incoming::Query(sql) => run(Request::Text(sql)),
            Incoming::SelectDatabase(name) => run(Request::Command { payload, sql: &use_statement(name) }),
            Incoming::Kill => run(Request::Command { payload, sql: b"KILL 0" }),
            Incoming::Refresh => run(Request::Command { payload, sql: b"FLUSH PRIVILEGES" }),
            Incoming::Debug => {
                talk(&mut |call| Ok(replies.packets.end(&run_command(call, Command::Other(payload), -1)?)?))
            }
            Incoming::Ping => talk(&mut |call| Ok(replies.packets.done(&call.ping()?)?)),
            Incoming::Statistics => {
                let outcome = talk(&mut |call| Ok(replies.packets.packet(&commands::server_info(call)?)?));
                // mysqlnd would take an error's packet for the text.
                outcome.map_err(|_| Failure::Lost)
            }
            Incoming::MultiStatements(is_on) => self.set_multi_statements(is_on, talk),
            Incoming::Prepare(sql) => talk(&mut |call| {
                let (held, reply) = commands::describe(call, sql)?;
                Ok(replies.packets.prepared(statements.add(held), &reply)?)
            }),
            Incoming::Execute { id, opens_cursor, parameters } => self.execute(id, opens_cursor, parameters, talk),
            Incoming::Fetch { id, rows } => {
                let held = &statements.get(id, "mysqld_stmt_fetch")?.held;
                replies.cursor = Some(held.key);
                talk(&mut |call| open::fetch(call, held, rows).and_then(|()| replies.read(call, Patience::OnePacket)))
            }
            Incoming::LongData { id, position, part } => {
                self.send_long_data(id, position, part, talk);
                Ok(())
            }
            Incoming::ResetStatement(id) => self.reset_statement(id, talk),
            // `send` has the first, and the client ends the lease after the second.
            Incoming::Close(_) | Incoming::Quit => Ok(()),
        }
    }

    /// The client does not look at the outcome, so a failure must not leave the session as it was.
    fn set_multi_statements(&mut self, is_on: bool, talk: &Talk) -> Outcome {
        self.multi_statements = is_on;
        self.has_unsent_switch = true;
        talk(&mut |call| {
            let status = run_command(call, Command::MultiStatements(is_on), -1)?;
            call.session.multi_statements = is_on;
            call.pooled.state.multi_statements = is_on;
            self.has_unsent_switch = false;
            Ok(self.replies.packets.end(&status)?)
        })
    }

    fn execute(&mut self, id: u32, opens_cursor: bool, parameters: &[u8], talk: &Talk) -> Outcome {
        const FUNCTION: &str = "mysqld_stmt_execute";
        let statement = self.statements.get(id, FUNCTION)?;
        let held = &statement.held;
        let values = statement.bindings.read(parameters, held.statement.parameter_count);
        let values = match statement.long_data_error.take() {
            Some(error) => Err(error),
            None => values.ok_or_else(|| Error::client(WRONG_ARGUMENTS, format!("Incorrect arguments to {FUNCTION}"))),
        };
        self.replies.cursor = opens_cursor.then_some(held.key);
        talk(&mut |call| {
            let started = values.as_ref().map_err(Error::clone).and_then(|(values, keeps_types)| {
                if opens_cursor {
                    call.before_pin()?;
                }
                let style = Style { opens_cursor, keeps_types: *keeps_types, ..Style::default() };
                commands::start_buffered(call, Request::Prepared(held, values, style))
            });
            if started.is_err() {
                open::discard(call, held.key);
                return started;
            }
            open::end(call, held.key);
            read_first_part(call, &mut self.replies, Reading::Whole)
        })
    }

    fn send_long_data(&mut self, id: u32, position: u16, part: &[u8], talk: &Talk) {
        // A server says nothing of an unknown id either.
        let Ok(statement) = self.statements.get(id, "mysqld_stmt_send_long_data") else { return };
        statement.bindings.sent_ahead.insert(position);
        if statement.long_data_error.is_none()
            && let Err(failure) = talk(&mut |call| open::send_long_data(call, &statement.held, position, part))
        {
            statement.long_data_error = Some(failure.into());
        }
    }

    fn reset_statement(&mut self, id: u32, talk: &Talk) -> Outcome {
        let statement = self.statements.get(id, "mysqld_stmt_reset")?;
        talk(&mut |call| {
            let key = statement.held.key;
            attach::attach(call, true)?;
            // After a move there is nothing to reset, and a ping has the same reply.
            let prepared = call.pooled.state.statements.get(key);
            let command = prepared.map_or(Command::Ping, |prepared| Command::ResetStatement(prepared.id));
            let status = run_command(call, command, 0)?;
            open::end(call, key);
            statement.bindings.sent_ahead.clear();
            statement.long_data_error = None;
            Ok(self.replies.packets.done(&status)?)
        })
    }

    /// An empty one ends the file.
    fn send_file_part(&mut self, part: &[u8], talk: &Talk) -> Outcome {
        self.replies.packets.begin_reply();
        self.replies.awaits_file = !part.is_empty();
        talk(&mut |call| {
            let queued = call.pooled.connection.codec.continue_with(part);
            queued.map_err(|violation| call.abandon(violation.into()))?;
            call.pooled.connection.flush(call.wait)
        })
    }
}

fn run(call: &mut Call, replies: &mut Replies, request: Request, reading: Reading) -> Result<()> {
    if reading != Reading::Whole || call.session.multi_statements {
        call.before_pin()?;
    }
    match reading {
        Reading::Whole => commands::start_buffered(call, request)?,
        Reading::RowByRow | Reading::Later => commands::start(call, request)?,
    }
    read_first_part(call, replies, reading)
}

fn read_first_part(call: &mut Call, replies: &mut Replies, reading: Reading) -> Result<()> {
    let patience = match reading {
        // `mysqli_poll()` watches the socket, and would not see what has come with an earlier reply.
        Reading::Later => {
            call.pooled.connection.flush(call.wait)?;
            Patience::None
        }
        Reading::Whole if call.pooled.tenant.config.multiplex => Patience::SmallResult,
        Reading::Whole => {
            replies.read_ahead_room = READ_AHEAD_BYTES;
            Patience::OnePacket
        }
        Reading::RowByRow => Patience::OnePacket,
    };
    replies.read(call, patience)
}

fn close_dropped(call: &mut Call) -> Result<()> {
    prepare::release_dropped(call);
    call.pooled.push_closes()?;
    call.pooled.connection.flush(call.wait)
}

/// For a command that runs no statement, and leaves `row_count` in `ROW_COUNT()`. It clears no warnings.
fn run_command(call: &mut Call, command: Command, row_count: i64) -> Result<Status> {
    call.finish_reply()?;
    attach::attach(call, true)?;
    call.session.end_preamble();
    call.push(command)?;
    let reply = call.pooled.connection.whole_result(call.wait).inspect_err(|error| call.observe(Err(error)))?;
    call.session.observe_command(&reply.status, row_count);
    Ok(reply.status)
}

/// What selecting this database amounts to. It is never sent.
fn use_statement(name: &[u8]) -> Vec<u8> {
    match str::from_utf8(name) {
        Ok(name) if name.bytes().all(|byte| matches!(byte, b' '..=b'~')) => {
            format!("USE {}", sql::identifier(name)).into()
        }
        // No setting, as another name may be read otherwise in a query.
        _ => b"USE ?".into(),
    }
}
