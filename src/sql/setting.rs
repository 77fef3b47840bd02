//! Settings: statements that bear on their session alone, have no other effect, and whose outcome depends only on
//! variables. To run them again, in their order, gives the same session.

use std::collections::BTreeSet;
use std::sync::Arc;

use borsh::{BorshDeserialize, BorshSerialize};

use super::quote::Escaping;
use super::syntax::Syntax;
use super::variable::Variable;

/// Of one call's text without its comments, and of all that a session keeps.
pub const MOST_SETTING_BYTES: usize = 16 << 10;

#[derive(Clone, Debug, Default, PartialEq, Eq, BorshSerialize, BorshDeserialize)]
pub enum Action {
    /// With the database's name.
    Use(Arc<str>),
    #[default]
    Set,
    /// It shows variables in one row.
    Show,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, BorshSerialize, BorshDeserialize)]
pub struct Setting {
    /// Without its comments, which may differ in each request.
    pub sql: Vec<u8>,
    pub action: Action,
    pub syntax: Syntax,
    /// What its outcome depends on, and what it replaces in whole.
    pub reads: BTreeSet<Variable>,
    pub writes: BTreeSet<Variable>,
    /// The system variables that it gives a global value, which may be another at another time.
    pub from_globals: Vec<String>,
    /// The least that it may set `wait_timeout` to.
    pub wait_timeout: Option<u64>,
    /// It has several assignments, so that a part may hold although it has failed.
    pub is_list: bool,
    /// Its last word on the character sets is `NAMES`.
    pub sets_names: bool,
    pub binds_user_variable: bool,
    /// It has come as a command that is no query, and so clears no warnings.
    pub keeps_warnings: bool,
}

impl Setting {
    /// Whether its text means the same under any character set and `sql_mode`.
    pub fn is_plain(&self) -> bool {
        Escaping::all_read_alike(&self.sql)
    }
}
