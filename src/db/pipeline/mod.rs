//! Runs many plain reads for one wait, with the answers that they would get one by one.

mod errors;
mod flight;
mod plan;

use std::sync::Arc;

use self::errors::Errors;
pub use self::plan::Read;
use self::plan::{Step, is_independent};
use super::connection::{Connection, Request};
use super::session::Intent;
use super::statements::Prepared;
use crate::conn::channel::{Fault, Limit};
use crate::conn::error::{Error, Result};
use crate::conn::result::ResultSet;
use crate::protocol::{Command, Event};
use crate::sql::Effect;
use crate::sys::wait::Wait;

/// Bounds what is planned at a time.
const MOST_READS: usize = 10_000;

/// The position of a statement that is no plain read. Nothing has been sent.
pub struct NoPlainRead(pub usize);

/// Is given each read's position as its reply ends, with its result if one has begun.
pub type Receiver<'a> = dyn FnMut(usize, Option<ResultSet>) + 'a;

struct Run<'a, 'r> {
    wait: &'a Wait<'a>,
    reads: &'a [Read<'a>],
    intents: &'a [Intent],
    room: usize,
    receiver: &'a mut Receiver<'r>,
    /// That of the read whose reply is being read.
    result: Option<ResultSet>,
    errors: Errors,
    /// How many reads the next part may have.
    most: usize,
}

impl Connection {
    /// All results together must fit in `room` bytes. An error stops no later read.
    pub fn pipeline(
        &mut self,
        wait: &Wait,
        reads: &[Read],
        room: usize,
        receiver: &mut Receiver,
    ) -> Result<std::result::Result<(), NoPlainRead>> {
        self.finish_reply(wait)?;
        let mut intents = Vec::with_capacity(reads.len());
        for same in reads.chunk_by(|one, other| one.sql == other.sql) {
            let intent = Intent::of(same[0].sql, self.session.escaping, self.session.dialect);
            if intent.effect != Effect::PlainRead {
                return Ok(Err(NoPlainRead(intents.len())));
            }
            intents.resize(intents.len() + same.len(), intent);
        }
        self.check_not_undone()?;
        let mut run = Run {
            wait,
            reads,
            intents: &intents,
            room,
            receiver,
            result: None,
            errors: Errors::default(),
            most: MOST_READS,
        };
        let mut done = 0;
        while done < reads.len() {
            done += run.next_part(self, done)?;
        }
        run.errors.raise(self, wait).map(Ok)
    }
}

impl Run<'_, '_> {
    /// Runs at least the read at `start`, and gives how many.
    fn next_part(&mut self, connection: &mut Connection, start: usize) -> Result<usize> {
        let count = self.intents[start..].iter().take(self.most).take_while(|it| is_independent(**it)).count();
        let steps = match count {
            0 => vec![Step::Alone],
            _ => plan::make(
                connection,
                self.wait,
                &self.reads[start..][..count],
                &self.intents[start..],
                &mut self.errors,
            )?,
        };
        // Prepares for reads that a part then leaves out are wasted, so they must not outnumber those that it runs.
        self.most = MOST_READS.min(2 * if steps.len() < count { steps.len() } else { self.most });
        let last_refused = steps.iter().rposition(|step| matches!(step, Step::Refused(_)));
        let mut first = start;
        for together in steps.chunk_by(|one, other| one.flies() && other.flies()) {
            match together {
                [Step::Refused(error)] => {
                    self.errors.note(Error::clone(error), &connection.session);
                    // Again in its turn, so that the server shows it afterwards.
                    if Some(first - start) == last_refused && errors::is_repeatable(error) {
                        self.run_alone(connection, first)?
                    }
                }
                [Step::Alone] => self.run_alone(connection, first)?,
                _ => self.run_together(connection, first, together)?,
            }
            first += together.len();
        }
        drop(steps);
        // The server's limit on statements is one for all connections, so these do not wait for the next command.
        connection.close_retired(false).and_then(|()| connection.channel.try_flush()).map(|_| first - start)
    }

    fn run_alone(&mut self, connection: &mut Connection, position: usize) -> Result<()> {
        let outcome = self.send_and_read(connection, &self.reads[position]);
        self.conclude(connection, position, outcome)
    }

    fn send_and_read(&mut self, connection: &mut Connection, read: &Read) -> Result<()> {
        let held = read.values.as_ref().map(|_| connection.prepare(self.wait, read.sql)).transpose()?.flatten();
        let request = match (&held, read.values.as_deref().unwrap_or_default()) {
            (Some(held), values) if held.parameter_count() == values.len() => Request::Prepared(held, values),
            (Some(_), _) => return Err(Error::parameter_count()),
            (None, []) => Request::Text(read.sql),
            (None, _) => return Err(Error::cannot_prepare()),
        };
        connection.start(self.wait, request)?;
        self.read_result(connection, 0)
    }

    fn run_together(&mut self, connection: &mut Connection, first: usize, steps: &[Step]) -> Result<()> {
        let reads = &self.reads[first..];
        let push = |connection: &mut Connection, at: usize| match (steps[at].prepared(), &reads[at].values) {
            (Some(prepared), Some(values)) => {
                let (id, columns) = (prepared.id(), &prepared.columns());
                connection.channel.push(Command::Execute { id, values, columns, strings_sent: false })
            }
            _ => connection.channel.push(Command::Query(reads[at].sql)),
        };
        flight::fly(connection, self.wait, steps.len(), push, |connection, at| {
            let outcome = self.receive(connection, self.intents[first + at], steps[at].prepared());
            self.conclude(connection, first + at, outcome)
        })
    }

    fn receive(&mut self, connection: &mut Connection, intent: Intent, step: Option<&Arc<Prepared>>) -> Result<()> {
        // An earlier execution of this flight may have brought other columns.
        step.inspect(|prepared| connection.channel.codec.assume_columns(prepared.columns()));
        connection.expect_reply(intent, step.cloned());
        self.read_result(connection, connection.channel.codec.unanswered() - 1)
    }

    /// `behind` replies follow this one.
    fn read_result(&mut self, connection: &mut Connection, behind: usize) -> Result<()> {
        let result = match connection.receive(self.wait, Limit::HEAD)? {
            Event::Columns(columns, status) => connection.begin_result(columns, &status),
            Event::Done(status) => ResultSet::without_rows(&status),
            _ => ResultSet::default(),
        };
        connection.buffer_rows(self.wait, self.result.insert(result), self.room)?;
        // Otherwise the rest of it would pass for the next read's reply.
        if connection.channel.codec.unanswered() != behind {
            let error = Error::client(2027, "Malformed packet: a plain read has more than one result");
            return Err(connection.channel.fail(Fault::Abandoned, error));
        }
        Ok(())
    }

    /// Fails only if the connection has.
    fn conclude(&mut self, connection: &Connection, position: usize, outcome: Result<()>) -> Result<()> {
        (self.receiver)(position, self.result.take());
        match outcome {
            Err(error) if connection.fault().is_some() => return Err(error),
            Err(error) => self.errors.note(error, &connection.session),
            Ok(()) => self.errors.note_success(&connection.session),
        }
        Ok(())
    }
}
