//! Finds the server's statement for each read of a pipeline, and prepares together those that are missing.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use foldhash::fast::RandomState;
use mysql_common::constants::ColumnType;

use super::super::connection::Connection;
use super::super::parameters;
use super::super::session::Intent;
use super::super::statements::Prepared;
use super::errors::Errors;
use super::flight;
use crate::conn::channel::Limit;
use crate::conn::error::{Error, Result};
use crate::protocol::{Command, Event, Value};
use crate::sys::wait::Wait;

/// So many are on the server at once. By default it has room for 16,382, for all connections together.
const MOST_PREPARES: usize = 1000;
/// Each has a copy of its SQL, which `memory_limit` does not count.
const MOST_PREPARED_BYTES: usize = 4 << 20;

pub struct Read<'a> {
    pub sql: &'a [u8],
    /// `None` for one that is sent as text.
    pub values: Option<Vec<Value<'a>>>,
}

pub enum Step {
    Text,
    Execute(Arc<Prepared>),
    /// It is no single command that fits, or its prepare gives a warning, which must come in its turn.
    Alone,
    /// The server has refused its prepare.
    Refused(Arc<Error>),
}

impl Step {
    pub fn flies(&self) -> bool {
        matches!(self, Self::Text | Self::Execute(_))
    }

    pub fn prepared(&self) -> Option<&Arc<Prepared>> {
        if let Self::Execute(prepared) = self { Some(prepared) } else { None }
    }
}

/// Whether its answer stays the same when prepares come in another order.
pub fn is_independent(intent: Intent) -> bool {
    intent.is_reusable() && !intent.reads.sequence
}

/// What is known of one text.
#[derive(Default)]
struct Known {
    /// MySQL needs one for each kind of values. With each, whether a read has taken it.
    copies: Vec<(Arc<Prepared>, bool)>,
    /// Their types, once it has been prepared.
    parameters: Option<Vec<ColumnType>>,
    problem: Option<Problem>,
}

#[derive(PartialEq, Eq)]
enum Problem {
    /// Or it can run only as text.
    Warning,
    Error(Arc<Error>),
    ServerIsFull,
}

struct Planner<'a> {
    reads: &'a [Read<'a>],
    intents: &'a [Intent],
    steps: Vec<Option<Step>>,
    known: HashMap<&'a [u8], Known, RandomState>,
    prepares: usize,
    prepared_bytes: usize,
}

/// The steps for as many of the first reads as can be on the server together, and for one at least.
pub fn make(
    connection: &mut Connection,
    wait: &Wait,
    reads: &[Read],
    intents: &[Intent],
    errors: &mut Errors,
) -> Result<Vec<Step>> {
    connection.catch_up(wait)?;
    connection.put_right(wait)?;
    connection.remembered.end_opening();
    connection.make_up_for_skipped(wait, None)?;
    let steps = reads.iter().map(|_| None).collect();
    let mut planner = Planner { reads, intents, steps, known: HashMap::default(), prepares: 0, prepared_bytes: 0 };
    // On MySQL a second round follows, as only a prepare tells which kinds of values differ.
    while let missing @ [_, ..] = &planner.assign(connection)[..] {
        planner.prepare(connection, wait, missing, errors)?;
    }
    Ok(planner.steps.into_iter().map(|step| step.expect("none is missing")).collect())
}

impl Planner<'_> {
    /// Gives a read for each prepare that is needed.
    fn assign(&mut self, connection: &mut Connection) -> Vec<usize> {
        let (mut missing, mut asked) = (Vec::new(), HashSet::<_, RandomState>::default());
        for (position, read) in self.reads.iter().enumerate().take(self.steps.len()) {
            let step = &mut self.steps[position];
            let Some(values) = read.values.as_deref().filter(|_| step.is_none()) else {
                step.get_or_insert(if connection.fits(&Command::Query(read.sql)) { Step::Text } else { Step::Alone });
                continue;
            };
            let known = self.known.entry(read.sql).or_default();
            *step = known.step(connection, read.sql, values);
            if step.is_some() {
                continue;
            }
            let is_full = known.problem == Some(Problem::ServerIsFull);
            let kinds = known.parameters.as_ref().map_or(Some(Vec::new()), |types| parameters::kinds(values, types));
            if !is_full && kinds.is_some_and(|kinds| !asked.insert((read.sql, kinds))) {
                continue;
            }
            if is_full || self.prepares == MOST_PREPARES || self.prepared_bytes >= MOST_PREPARED_BYTES {
                // The rest waits until these have been closed.
                *step = Some(Step::Alone);
                self.steps.truncate(position.max(1));
                break;
            }
            self.prepares += 1;
            self.prepared_bytes += read.sql.len();
            missing.push(position);
        }
        missing
    }

    fn prepare(
        &mut self,
        connection: &mut Connection,
        wait: &Wait,
        missing: &[usize],
        errors: &mut Errors,
    ) -> Result<()> {
        connection.close_retired(false)?;
        let reads = self.reads;
        let push =
            |connection: &mut Connection, at: usize| connection.channel.push(Command::Prepare(reads[missing[at]].sql));
        flight::fly(connection, wait, missing.len(), push, |connection, at| {
            let (sql, intent) = (reads[missing[at]].sql, self.intents[missing[at]]);
            let known = self.known.entry(sql).or_default();
            let statement = match connection.receive(wait, Limit::HEAD) {
                Ok(Event::Prepared(statement)) => statement,
                Ok(other) => unreachable!("a prepare cannot give {other:?}"),
                Err(error) if connection.fault().is_some() => return Err(error),
                Err(error) => {
                    errors.note_effect(&error, &connection.session);
                    known.problem = Some(match error.code {
                        Error::TOO_MANY_PREPARED => Problem::ServerIsFull,
                        Error::CANNOT_PREPARE => Problem::Warning,
                        _ => Problem::Error(error.into()),
                    });
                    return Ok(());
                }
            };
            connection.session.has_prepared(intent, &statement);
            if statement.warnings > 0 {
                known.problem = Some(Problem::Warning);
                return connection.channel.push(Command::Close(statement.id));
            }
            connection.statements.count_miss();
            connection.keep(sql, intent, statement).map(|prepared| known.add(prepared))
        })
    }
}

impl Known {
    fn add(&mut self, prepared: Arc<Prepared>) {
        self.parameters.get_or_insert_with(|| prepared.parameter_types());
        self.copies.push((prepared, false));
    }

    /// `None` if it takes a prepare.
    fn step(&mut self, connection: &mut Connection, sql: &[u8], values: &[Value]) -> Option<Step> {
        match &self.problem {
            Some(Problem::Error(error)) => return Some(Step::Refused(error.clone())),
            Some(Problem::Warning) => return Some(Step::Alone),
            _ if !connection.fits(&Command::Prepare(sql)) => return Some(Step::Alone),
            None if self.parameters.is_none() => self.add(connection.find_in_scope(sql)?),
            _ => {}
        }
        let execute = Command::Execute { id: 0, values, columns: &Arc::default(), strings_sent: false };
        if self.parameters.as_ref()?.len() != values.len() || !connection.fits(&execute) {
            return Some(Step::Alone);
        }
        let has_types = connection.session.resolves_at_prepare && !values.is_empty();
        let position = loop {
            match self.copies.iter().position(|(copy, _)| !has_types || !copy.is_unfit_for(values)) {
                Some(position) => break position,
                None => self.add(connection.find_in_scope(sql)?),
            }
        };
        let (prepared, is_taken) = &mut self.copies[position];
        let prepared = prepared.clone();
        if std::mem::replace(is_taken, true) {
            connection.statements.count_hit();
        }
        if has_types && !prepared.pass_on_after(values) {
            self.copies.remove(position);
        }
        Some(Step::Execute(prepared))
    }
}
