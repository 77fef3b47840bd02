//! A relayed client's prepared statements. Their ids are our own, as a server's change when the session moves.

use std::collections::BTreeMap;

use crate::conn::{Error, Result};
use crate::protocol::Bindings;
use crate::session::Held;

const UNKNOWN_STATEMENT: u16 = 1243;

pub struct Statement {
    pub held: Held,
    pub bindings: Bindings,
    /// Long data has no reply, so its error waits for the execution.
    pub long_data_error: Option<Error>,
}

#[derive(Default)]
pub struct Statements {
    by_id: BTreeMap<u32, Statement>,
    last_id: u32,
}

impl Statements {
    /// Gives its id.
    pub fn add(&mut self, held: Held) -> u32 {
        loop {
            self.last_id = self.last_id.wrapping_add(1);
            if self.last_id != 0 && !self.by_id.contains_key(&self.last_id) {
                break;
            }
        }
        self.by_id.insert(self.last_id, Statement { held, bindings: Bindings::default(), long_data_error: None });
        self.last_id
    }

    /// Fails as a server does in the command that it calls `function`.
    pub fn get(&mut self, id: u32, function: &str) -> Result<&mut Statement> {
        let unknown = || format!("Unknown prepared statement handler ({id}) given to {function}");
        self.by_id.get_mut(&id).ok_or_else(|| Error::client(UNKNOWN_STATEMENT, unknown()))
    }

    pub fn sql(&self, id: u32) -> Option<&[u8]> {
        Some(&self.by_id.get(&id)?.held.statement.sql)
    }

    pub fn remove(&mut self, id: u32) {
        self.by_id.remove(&id);
    }

    /// The client may still use their ids, so those are not given again.
    pub fn clear(&mut self) {
        self.by_id.clear();
    }
}
