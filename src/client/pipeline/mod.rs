//! Runs many plain reads for one wait, with the answers that they would get one by one.

mod errors;
mod plan;

use self::errors::Errors;
pub use self::plan::Read;
use self::plan::{Plan, Step};
use super::call::Call;
use super::request::Request;
use super::{attach, batch, commands, prepare};
use crate::conn::{Error, Fault, Limit, Result, ResultSet};
use crate::protocol::{Command, Event, LAST_PREPARED, Style};
use crate::session::Intent;
use crate::sql::Effect;

/// Bounds what is planned at a time.
const MOST_READS: usize = 10_000;

/// The position of a statement that is no plain read. Nothing has been sent.
pub struct NoPlainRead(pub usize);

/// Is given each read's position as its reply ends, with its result if one has begun.
pub type Receiver<'a> = dyn FnMut(usize, Option<ResultSet>) + 'a;

struct Run<'a, 'r> {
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

/// All results together must fit in `room` bytes. An error stops no later read.
pub fn run(
    call: &mut Call,
    reads: &[Read],
    room: usize,
    receiver: &mut Receiver,
) -> Result<std::result::Result<(), NoPlainRead>> {
    call.finish_reply()?;
    let mut intents = Vec::with_capacity(reads.len());
    for same in reads.chunk_by(|one, other| one.sql == other.sql) {
        let intent = call.intent_of(same[0].sql);
        if intent.effect != Effect::PlainRead {
            return Ok(Err(NoPlainRead(intents.len())));
        }
        intents.resize(intents.len() + same.len(), intent);
    }
    commands::check_not_undone(call)?;
    if let Some(intent) = intents.first() {
        call.before_running(*intent)?;
    }
    prepare::release_dropped(call);
    call.session.end_preamble();
    attach::attach(call, intents.first().is_some_and(|intent| intent.reads.warnings))?;
    let mut run =
        Run { reads, intents: &intents, room, receiver, result: None, errors: Errors::default(), most: MOST_READS };
    let mut done = 0;
    while done < reads.len() {
        match run.next_part(call, done) {
            Ok(count) => done += count,
            // Reads have run, so the call must not start over on another connection.
            Err(error) if call.unsuited.take().is_some() => return Err(call.fail(Fault::Lost, error)),
            Err(error) => return Err(error),
        }
    }
    run.errors.raise(call).map(Ok)
}

/// Whether its answer stays the same when prepares come in another order.
fn is_independent(intent: &Intent) -> bool {
    intent.has_silent_prepare() && !intent.reads.sequence
}

impl Run<'_, '_> {
    /// Runs at least the read at `start`, and gives how many.
    fn next_part(&mut self, call: &mut Call, start: usize) -> Result<usize> {
        let count = self.intents[start..].iter().take(self.most).take_while(|it| is_independent(it)).count();
        if count == 0 {
            self.run_alone(call, start)?;
            return Ok(1);
        }
        prepare::release_dropped(call);
        attach::send_deferred(call, None)?;
        let plan = Plan::make(call, &self.reads[start..][..count], &self.intents[start..], &mut self.errors)?;
        let steps = &plan.steps;
        // Prepares for reads that a part then leaves out are wasted, so they must not outnumber those that it runs.
        self.most = MOST_READS.min(2 * if steps.len() < count { steps.len() } else { self.most });
        let mut first = start;
        for together in steps.chunk_by(|one, other| one.flies() && other.flies()) {
            match together {
                [Step::Refused(error)] => self.errors.note(error.clone(), call.session),
                [Step::Alone] => self.run_alone(call, first)?,
                _ => self.run_together(call, first, together)?,
            }
            first += together.len();
        }
        // The server's limit on statements is one for all connections, so these do not wait for the next command.
        for key in plan.keys {
            call.pooled.state.statements.release(key);
        }
        call.pooled.push_closes()?;
        call.pooled.connection.try_flush()?;
        Ok(first - start)
    }

    fn run_alone(&mut self, call: &mut Call, position: usize) -> Result<()> {
        let outcome = self.send_and_read(call, &self.reads[position]);
        prepare::release_dropped(call);
        self.conclude(call, position, outcome)
    }

    fn send_and_read(&mut self, call: &mut Call, read: &Read) -> Result<()> {
        let held = if read.values.is_some() { commands::prepare(call, read.sql)?.held } else { None };
        let request = match (&held, read.values.as_deref().unwrap_or_default()) {
            (Some(held), values) if held.statement.parameter_count == values.len() => {
                Request::Prepared(held, values, Style::default())
            }
            (Some(_), _) => return Err(Error::parameter_count()),
            (None, []) => Request::Text(read.sql),
            (None, _) => return Err(Error::cannot_prepare()),
        };
        commands::start(call, request)?;
        self.read_result(call)
    }

    fn run_together(&mut self, call: &mut Call, first: usize, steps: &[Step]) -> Result<()> {
        let reads = &self.reads[first..];
        let push = |call: &mut Call, at: usize| push_read(call, &reads[at], &steps[at]);
        batch::run(call, steps.len(), push, |call, at| {
            let outcome = self.receive(call, first + at, &steps[at]);
            self.conclude(call, first + at, outcome)
        })
    }

    fn receive(&mut self, call: &mut Call, position: usize, step: &Step) -> Result<()> {
        let intent = self.intents[position];
        call.audit_sql(self.reads[position].sql);
        if matches!(step, Step::Whole)
            && let Err(error) = call.receive_prepared(intent, None)
        {
            let scope = call.session.scope();
            prepare::forget(call, scope, &self.reads[position].sql.into());
            return call.receive_missed().and(Err(error));
        }
        call.expect_reply(intent, None);
        self.read_result(call)
    }

    fn read_result(&mut self, call: &mut Call) -> Result<()> {
        let behind = call.pooled.connection.codec.unanswered() - 1;
        let result = match call.receive(Limit::HEAD)? {
            Event::Columns(columns, status) => call.begin_result(columns, &status),
            Event::Done(status) => ResultSet::without_rows(&status),
            _ => ResultSet::default(),
        };
        call.buffer_rows(self.result.insert(result), self.room)?;
        // Otherwise the rest of it would pass for the next read's reply.
        if call.pooled.connection.codec.unanswered() != behind {
            let error = Error::client(2027, "Malformed packet: a plain read has more than one result");
            return Err(call.abandon(error));
        }
        Ok(())
    }

    /// Fails only if the connection has.
    fn conclude(&mut self, call: &Call, position: usize, outcome: Result<()>) -> Result<()> {
        (self.receiver)(position, self.result.take());
        match outcome {
            Err(error) if call.is_broken() => return Err(error),
            Err(error) => self.errors.note(error, call.session),
            Ok(()) => self.errors.note_success(call.session),
        }
        Ok(())
    }
}

fn push_read(call: &mut Call, read: &Read, step: &Step) -> Result<()> {
    let values = read.values.as_deref().unwrap_or_default();
    let execution = |id| Command::Execute { id, values, style: Style::default() };
    match step {
        Step::Execute(key) => {
            let id = call.pooled.state.statements.get(*key).expect("it is planned").id;
            call.push(execution(id))
        }
        Step::Whole => {
            call.push(Command::Prepare(read.sql))?;
            call.push(execution(LAST_PREPARED))?;
            call.push(Command::Close(LAST_PREPARED))
        }
        _ => call.push(Command::Query(read.sql)),
    }
}
