//! The pool's own commands on a connection: written in one go, and read whenever their replies come.

use std::collections::VecDeque;

use borsh::{BorshDeserialize, BorshSerialize};

use super::check::{self, Check};
use super::proxy::{self, Variables};
use super::server::Server;
use super::start;
use crate::config::Config;
use crate::conn::{Connection, Error, Reply, Result};
use crate::protocol::Command;
use crate::session::{ConnectionState, Home, Step, Tracker};
use crate::sql;
use crate::stats::meter::Reason;

/// Readable under any settings.
const READ_INSERT_ID: &str = "SELECT CAST(LAST_INSERT_ID() AS BINARY) LIMIT 1";

/// MariaDB clears them only for a statement that uses a table.
pub const CLEAR_WARNINGS: &str = "DO (SELECT 1 FROM (SELECT 1) t)";

/// What a command's reply is for.
#[derive(Clone, BorshSerialize, BorshDeserialize)]
enum Purpose {
    Step(Step),
    Canary,
    Tracker,
    /// The first part of a check behind a proxy.
    Variables,
    Question(Question),
}

/// What is asked outside a plan.
#[derive(Clone, Copy, BorshSerialize, BorshDeserialize)]
pub enum Question {
    /// `LAST_INSERT_ID()`.
    InsertId,
    /// Whether the server is read-only.
    ReadOnly,
}

/// The server has not accepted a step.
#[derive(Clone, BorshSerialize, BorshDeserialize)]
pub struct Refusal {
    pub error: Error,
    /// A login would have failed at it too. Otherwise it was a setting.
    pub is_of_home: bool,
}

/// What the replies have shown, beside the connection's state.
#[derive(Default)]
pub struct Findings {
    pub check: Option<Check>,
    /// A check of either length has passed.
    pub is_renewed: bool,
    pub is_read_only: Option<bool>,
}

#[derive(Clone, Default, BorshSerialize, BorshDeserialize)]
pub struct Flight {
    purposes: VecDeque<Purpose>,
    /// The one that the connection is in afterwards.
    home: Home,
    /// Something has to follow it at once: the flight is no reset, and locks or a waiting session depend on it.
    pub is_urgent: bool,
    /// The first.
    pub refusal: Option<Refusal>,
    /// The reply for `Purpose::Variables`.
    variables: Option<Variables>,
}

impl Flight {
    /// Queues the steps of a plan that leads to `home`.
    pub fn of_steps(
        mut steps: Vec<Step>,
        home: &Home,
        connection: &mut Connection,
        state: &ConnectionState,
        server: &Server,
        config: &Config,
    ) -> Result<Self> {
        let mut flight = Self { home: home.clone(), is_urgent: steps == [Step::Rollback], ..Self::default() };
        let is_proxy = server.peer.multiplexes();
        // There a short one would cost the server as much.
        if let Some(check) = steps.iter_mut().find(|step| is_proxy && **step == Step::ShortCheck) {
            *check = Step::Check;
        }
        let is_checked = steps.contains(&Step::Check);
        let probes_tracker = is_checked || steps.contains(&Step::ShortCheck);
        for step in steps {
            let mut query = |sql: &[u8]| connection.push(Command::Query(sql));
            match &step {
                Step::Ping => connection.push(Command::Ping)?,
                Step::MultiStatements(is_on) => connection.push(Command::MultiStatements(*is_on))?,
                Step::Rollback => query(b"ROLLBACK AND NO CHAIN NO RELEASE")?,
                Step::Reset(_) => {
                    if !state.is_reset_proven {
                        query(if is_proxy { proxy::CANARY } else { check::CANARY }.as_bytes())?;
                        flight.purposes.push_back(Purpose::Canary);
                    }
                    connection.push(Command::Reset)?;
                }
                Step::Start => {
                    let statements = start::after_reset(config, server, state, home, is_checked);
                    for _ in 0..start::push(connection, config, &statements, state.multi_statements)? {
                        flight.purposes.push_back(Purpose::Step(Step::Start));
                    }
                    if start::push_tracker(connection, config, server, probes_tracker)? {
                        flight.purposes.push_back(Purpose::Tracker);
                    }
                    continue;
                }
                Step::Check if is_proxy => {
                    query(proxy::SHOW_VARIABLES.as_bytes())?;
                    flight.purposes.push_back(Purpose::Variables);
                    query(proxy::rest_of_check(server.dialect).as_bytes())?;
                }
                Step::Check => query(Check::sql(server.has_old_names).as_bytes())?,
                Step::ShortCheck => query(check::SHORT.as_bytes())?,
                Step::Restore(defaults) => query(defaults.to_sql().as_bytes())?,
                Step::Use(name) => query(format!("USE {}", sql::identifier(name)).as_bytes())?,
                Step::Set(set) => query(&set.setting.sql)?,
                Step::RunAhead(setting) => query(&setting.sql)?,
                Step::ClearWarnings => query(CLEAR_WARNINGS.as_bytes())?,
                Step::InsertId(id) => query(format!("DO LAST_INSERT_ID({id})").as_bytes())?,
            }
            flight.purposes.push_back(Purpose::Step(step));
        }
        Ok(flight)
    }

    /// Queues the question's query.
    pub fn of_question(
        question: Question,
        connection: &mut Connection,
        state: &ConnectionState,
        server: &Server,
    ) -> Result<Self> {
        let sql = match question {
            Question::InsertId => READ_INSERT_ID,
            Question::ReadOnly if server.peer.multiplexes() => &proxy::SHOW_VARIABLES,
            Question::ReadOnly => &check::read_only_sql(server.has_old_names),
        };
        connection.push(Command::Query(sql.as_bytes()))?;
        let purposes = [Purpose::Question(question)].into();
        Ok(Self { purposes, home: state.home.clone(), is_urgent: true, ..Self::default() })
    }

    pub fn is_over(&self) -> bool {
        self.purposes.is_empty()
    }

    /// Whether the last borrower's locks may not have been freed yet.
    pub fn has_reset(&self) -> bool {
        self.purposes.iter().any(|purpose| matches!(purpose, Purpose::Step(Step::Reset(_) | Step::Rollback)))
    }

    /// Reads the replies that have come, and shows them to the state.
    pub fn advance(
        &mut self,
        connection: &mut Connection,
        state: &mut ConnectionState,
        server: &Server,
    ) -> std::result::Result<Findings, Reason> {
        let mut findings = Findings::default();
        while !self.is_over() {
            let Some(reply) = connection.try_reply().transpose() else { return Ok(findings) };
            let purpose = self.purposes.pop_front().expect("it is not over");
            match reply {
                Ok(reply) => self.read(purpose, reply, state, server, &mut findings)?,
                Err(_) if connection.fault.is_some() => return Err(Reason::Broken),
                Err(error) => self.refuse(purpose, error, state)?,
            }
        }
        if self.refusal.is_none() && state.home != self.home {
            state.home = self.home.clone();
        }
        Ok(findings)
    }

    fn read(
        &mut self,
        purpose: Purpose,
        reply: Reply,
        state: &mut ConnectionState,
        server: &Server,
        findings: &mut Findings,
    ) -> std::result::Result<(), Reason> {
        match purpose {
            Purpose::Canary => {}
            Purpose::Tracker => state.tracker = start::read_tracker(&reply),
            Purpose::Variables => self.variables = Some(Variables::read(&reply)),
            // It has not run under the connection's defaults.
            Purpose::Step(Step::Check | Step::ShortCheck) if self.refusal.is_some() => {}
            Purpose::Step(Step::ShortCheck) => {
                if !check::passes_short(&reply, server.max_packet) {
                    return Err(Reason::Unresettable);
                }
                state.apply(Step::ShortCheck, &self.home, reply.result);
                findings.is_renewed = true;
            }
            Purpose::Step(Step::Check) => {
                let check = match self.variables.take() {
                    Some(variables) => variables.to_check(&reply, server.has_old_names),
                    None => Check::read(&reply, server.has_old_names),
                };
                let check = check.ok_or(Reason::Unresettable)?;
                let is_stray = self.home.database.is_none() && check.database != server.database;
                // `init` has run in it.
                if is_stray && !self.home.is_plain {
                    return Err(Reason::Unresettable);
                }
                let stray_database = check.database.as_deref().filter(|_| is_stray).map(Into::into);
                state.apply_check(&check.defaults, &self.home, stray_database, check.has_servers_collation);
                findings.is_read_only = Some(check.is_read_only);
                findings.check = Some(check);
                findings.is_renewed = true;
            }
            Purpose::Step(step) => state.apply(step, &self.home, reply.result),
            Purpose::Question(question) => {
                match question {
                    Question::InsertId => {
                        state.insert_id = Some(reply.cell(0).and_then(|id| id.parse().ok()).ok_or(Reason::Broken)?)
                    }
                    Question::ReadOnly if server.peer.multiplexes() => {
                        findings.is_read_only = Some(Variables::read(&reply).is_read_only(false))
                    }
                    Question::ReadOnly => findings.is_read_only = Some(check::is_read_only(&reply)),
                }
                // MySQL may report the last borrower's change with any later reply.
                state.traces.note_report(&reply.result.status);
                if !state.keeps_warnings {
                    state.doubt_warnings();
                }
            }
        }
        Ok(())
    }

    fn refuse(
        &mut self,
        purpose: Purpose,
        error: Error,
        state: &mut ConnectionState,
    ) -> std::result::Result<(), Reason> {
        let is_of_home = match purpose {
            Purpose::Tracker => {
                state.tracker = Tracker::Nothing;
                return Ok(());
            }
            Purpose::Step(Step::Start) => true,
            Purpose::Step(Step::Use(name)) => self.home.database == Some(name),
            Purpose::Step(Step::Set(_) | Step::RunAhead(_) | Step::Restore(_)) => false,
            Purpose::Step(Step::Ping | Step::InsertId(_) | Step::ClearWarnings | Step::MultiStatements(_))
            | Purpose::Question(_) => {
                return Err(Reason::Broken);
            }
            Purpose::Step(Step::Rollback | Step::Reset(_) | Step::Check | Step::ShortCheck)
            | Purpose::Canary
            | Purpose::Variables => {
                return Err(Reason::Unresettable);
            }
        };
        state.note_refusal();
        self.refusal.get_or_insert(Refusal { error, is_of_home });
        Ok(())
    }
}
