//! Decides how each read of a pipeline reaches the server, and prepares together those that have to be prepared first.

use std::collections::HashMap;

use foldhash::fast::RandomState;

use super::super::call::Call;
use super::super::{batch, prepare};
use super::errors::Errors;
use crate::conn::{Error, Result};
use crate::protocol::{Command, Style, Value};
use crate::session::{Description, Intent, Key};
use crate::stats::meter::Stat;

/// So many are on the server at once. By default it has room for 16,382, for all connections together.
const MOST_PREPARES: usize = 256;
/// Each has a copy of its SQL, which `memory_limit` does not count.
const MOST_PREPARED_BYTES: usize = 4 << 20;

pub struct Read<'a> {
    pub sql: &'a [u8],
    /// `None` for one that is sent as text.
    pub values: Option<Vec<Value<'a>>>,
}

pub enum Step {
    Text,
    /// The server has its statement.
    Execute(Key),
    /// Its prepare, its execution and its close follow each other.
    Whole,
    /// It is no single command that fits, or its prepare gives a warning or an error, which must come in its turn.
    Alone,
    /// Its prepare has met an error that a second one might not, such as a deadlock.
    Refused(Error),
}

impl Step {
    pub fn flies(&self) -> bool {
        matches!(self, Self::Text | Self::Execute(_) | Self::Whole)
    }
}

/// The steps for as many of the first reads as can be on the server together, and for one at least.
#[derive(Default)]
pub struct Plan {
    pub steps: Vec<Step>,
    /// The statements to release afterwards.
    pub keys: Vec<Key>,
}

impl Plan {
    pub fn make(call: &mut Call, reads: &[Read], intents: &[Intent], errors: &mut Errors) -> Result<Self> {
        let mut plan = Self::default();
        let missing = plan.assign(call, reads);
        let push = |call: &mut Call, at: usize| call.push(Command::Prepare(reads[missing[at]].sql));
        batch::run(call, missing.len(), push, |call, at| {
            let position = missing[at];
            plan.receive(call, position, &reads[position], intents[position], errors)
        })?;
        Ok(plan)
    }

    /// Gives the positions of the reads that have to be prepared first. Their steps are `Alone` until then.
    fn assign(&mut self, call: &mut Call, reads: &[Read]) -> Vec<usize> {
        let may_send_whole = may_send_whole(call, reads);
        let mut kept = HashMap::default();
        let mut missing = Vec::new();
        let mut bytes = 0;
        for (position, read) in reads.iter().enumerate() {
            let step = match read.values.as_deref() {
                None if call.fits(&Command::Query(read.sql)) => Step::Text,
                Some(values) if fits(call, read.sql, values) => {
                    if may_send_whole {
                        Step::Whole
                    } else if let Some(key) = self.find_kept(call, &mut kept, read.sql, values) {
                        Step::Execute(key)
                    } else if missing.len() < MOST_PREPARES && bytes < MOST_PREPARED_BYTES {
                        bytes += read.sql.len();
                        missing.push(position);
                        Step::Alone
                    } else {
                        // The rest waits until these have been closed.
                        break;
                    }
                }
                _ => Step::Alone,
            };
            if matches!(step, Step::Whole | Step::Execute(_)) {
                call.pooled.tenant.meter.add(Stat::CacheHits, 1);
            }
            self.steps.push(step);
        }
        missing
    }

    /// A kept statement that suits the values. It serves all reads that it suits, which `taken` keeps track of.
    fn find_kept<'a>(
        &mut self,
        call: &mut Call,
        taken: &mut HashMap<&'a [u8], Key, RandomState>,
        sql: &'a [u8],
        values: &[Value],
    ) -> Option<Key> {
        let statements = &mut call.pooled.state.statements;
        if !taken.contains_key(sql) && statements.has_kept() {
            let key = call.session.statements.next_key();
            if statements.take_kept(key, call.session.scope(), &sql.into(), Some(values)) {
                self.keys.push(key);
                taken.insert(sql, key);
            }
        }
        let key = *taken.get(sql)?;
        let prepared = statements.get(key)?;
        if prepared.parameter_count != values.len() || !prepared.suits(Some(values)) {
            return None;
        }
        prepared.note_execution(values);
        Some(key)
    }

    /// Reads the reply to one read's prepare.
    fn receive(
        &mut self,
        call: &mut Call,
        position: usize,
        read: &Read,
        intent: Intent,
        errors: &mut Errors,
    ) -> Result<()> {
        let step = match call.receive_prepared(intent, None) {
            Ok(reply) => {
                let key = call.session.statements.next_key();
                let values = read.values.as_deref().unwrap_or_default();
                let flies = reply.warnings == 0 && reply.parameters.len() == values.len();
                let description = Description::new(read.sql.into(), intent, None, &reply);
                let scope = call.session.scope();
                prepare::add(call, key, scope, description, &reply);
                self.keys.push(key);
                if !flies {
                    return Ok(());
                }
                call.pooled.tenant.meter.add(Stat::CacheMisses, 1);
                call.pooled.state.statements.get(key).expect("added above").note_execution(values);
                Step::Execute(key)
            }
            Err(error) if call.is_broken() => return Err(error),
            Err(error) => {
                if error.code == Error::TOO_MANY_PREPARED {
                    self.steps.truncate(position.max(1));
                }
                // An earlier read may yet make it succeed, and the server is to show the error in its turn.
                if error.is_repeatable() {
                    return Ok(());
                }
                errors.note_effect(&error, call.session);
                Step::Refused(error)
            }
        };
        if let Some(place) = self.steps.get_mut(position) {
            *place = step;
        }
        Ok(())
    }
}

fn fits(call: &Call, sql: &[u8], values: &[Value]) -> bool {
    let execution = Command::Execute { id: 0, values, style: Style::default() };
    call.fits(&Command::Prepare(sql)) && call.fits(&execution)
}

/// Whether each native read can follow its own prepare at once, as "the last prepared statement".
fn may_send_whole(call: &mut Call, reads: &[Read]) -> bool {
    let statements = &call.pooled.state.statements;
    // After a prepare for which MariaDB has no room, the last prepared statement is still the one before.
    if !prepare::takes_last_prepared(call) || statements.room > 0 || statements.has_last() {
        return false;
    }
    let scope = call.session.scope();
    let mut descriptions = call.pooled.memory.descriptions.lock();
    reads.iter().all(|read| match &read.values {
        Some(values) => descriptions.find(scope, read.sql).is_some_and(|it| it.parameter_count == values.len()),
        None => true,
    })
}
