//! What a session's settings amount to: its database, and in their order those of its SETs that still have an effect.

use std::collections::BTreeMap;
use std::sync::Arc;

use borsh::{BorshDeserialize, BorshSerialize};
use sha2::{Digest, Sha256};

use super::defaults;
use crate::protocol::{Change, Status};
use crate::sql::{self, Action, Escaping, MOST_SETTING_BYTES, Setting, Sql, Variable};

/// What the text of a warning depends on, and whether it is given.
const OF_WARNINGS: [Variable; 2] = [Variable::system("lc_messages"), Variable::system("sql_notes")];

/// A setting other than `USE`, as it has run.
#[derive(Clone, Debug, PartialEq, Eq, BorshSerialize, BorshDeserialize)]
pub struct Applied {
    pub setting: Arc<Setting>,
    /// The one that it has run in, if it depends on that.
    pub database: Option<Arc<str>>,
    pub warns: bool,
}

impl Applied {
    pub fn depends_on_database(&self) -> bool {
        self.setting.reads.contains(&Variable::Database)
    }

    fn writes(&self) -> impl Iterator<Item = &Variable> {
        self.setting.writes.iter().chain(self.warns.then_some(&Variable::Warnings))
    }

    /// A strict mode turns a warning into an error, unless it is about the mode itself.
    fn reads(&self) -> impl Iterator<Item = &Variable> {
        static MODE: Variable = Variable::SQL_MODE;
        static OTHERS: [Variable; 2] = OF_WARNINGS;
        let sets_only_mode = self.setting.writes.iter().eq([&MODE]);
        let mode = (self.warns && !sets_only_mode).then_some(&MODE);
        let others = if self.warns { &OTHERS[..] } else { &[] };
        self.setting.reads.iter().chain(mode).chain(others)
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, BorshSerialize, BorshDeserialize)]
pub struct Settings {
    /// `None` is the one that a new connection has, if no `USE` is sure to lead back to that.
    pub database: Option<Arc<str>>,
    pub sets: Arc<[Applied]>,
}

impl Settings {
    pub fn is_within_bound(&self) -> bool {
        borsh::object_length(&self.sets).is_ok_and(|bytes| bytes <= MOST_SETTING_BYTES)
    }

    /// The setting as it would run after these.
    pub fn applied(&self, setting: &Arc<Setting>, warns: bool) -> Applied {
        let database = self.database.clone().filter(|_| setting.reads.contains(&Variable::Database));
        Applied { setting: setting.clone(), database, warns }
    }

    /// The server has accepted a setting with this reply.
    pub fn add(&mut self, setting: &Arc<Setting>, reply: &Status) {
        if let Action::Use(name) = &setting.action {
            self.database = Some(name.clone());
            return;
        }
        self.push(self.applied(setting, reply.warnings > 0));
        if let Some(values) = reported_values(setting, reply) {
            self.push(self.applied(&values.into(), false));
        }
    }

    pub fn push(&mut self, set: Applied) {
        self.sets = self.sets_after(&[set]).into();
    }

    /// Its SETs and these, without those that have become needless.
    pub fn sets_after(&self, further: &[Applied]) -> Vec<Applied> {
        needed_for(self.sets.iter().chain(further), |_| true)
    }

    /// The SETs that the values of the wanted variables come from.
    pub fn sets_for(&self, is_wanted: impl Fn(&Variable) -> bool) -> Vec<Applied> {
        needed_for(self.sets.iter(), is_wanted)
    }

    pub fn last_warning(&self) -> Option<&Applied> {
        self.sets.iter().rfind(|set| set.warns)
    }

    pub fn writes(&self, is_wanted: impl Fn(&Variable) -> bool) -> bool {
        self.sets.iter().any(|set| set.setting.writes.iter().any(&is_wanted))
    }

    /// Whether a user variable may have its value from a system variable, and so another value on another server.
    pub fn may_copy_system_variable(&self) -> bool {
        let copies = |setting: &Setting| {
            setting.writes.iter().any(Variable::is_user) && setting.sql.windows(2).any(|pair| pair == b"@@")
        };
        self.sets.iter().any(|set| copies(&set.setting))
    }

    /// Whether the client and the connection have one collation by `NAMES`. `None` if no setting has touched either.
    pub fn has_names(&self) -> Option<bool> {
        let touches = |set: &&Applied| {
            [Variable::CLIENT_CHARSET, Variable::CONNECTION_CHARSET].iter().any(|it| set.setting.writes.contains(it))
        };
        Some(self.sets.iter().rfind(touches)?.setting.sets_names)
    }
}

/// Goes from the last SET to the first, and keeps each that writes what is wanted, or what a kept one reads.
fn needed_for<'a>(
    sets: impl DoubleEndedIterator<Item = &'a Applied>,
    is_wanted: impl Fn(&Variable) -> bool,
) -> Vec<Applied> {
    let mut is_needed = BTreeMap::<&Variable, bool>::new();
    let mut kept = Vec::new();
    for set in sets.rev() {
        if set.writes().any(|variable| is_needed.get(variable).copied().unwrap_or_else(|| is_wanted(variable))) {
            is_needed.extend(set.writes().map(|variable| (variable, false)));
            is_needed.extend(set.reads().map(|variable| (variable, true)));
            kept.push(set.clone());
        }
    }
    kept.reverse();
    kept
}

/// Whether another connection would get the values that this reply stands for, even if the global ones have changed.
pub fn is_repeatable(setting: &Setting, reply: &Status) -> bool {
    !setting.from_globals.iter().any(|name| defaults::has_variable(name)) || reported_values(setting, reply).is_some()
}

/// For a setting that has taken global values: one that sets what the server has reported.
fn reported_values(setting: &Setting, reply: &Status) -> Option<Setting> {
    let mut assignments = Vec::new();
    for wanted in setting.from_globals.iter().filter(|name| defaults::has_variable(name)) {
        let value = reply.changes.iter().find_map(|change| match change {
            Change::Variable { name, value } if name == wanted.as_bytes() => str::from_utf8(value).ok(),
            _ => None,
        })?;
        assignments.push(defaults::assignment(wanted, value));
    }
    // On MySQL a further setting would clear the warning.
    if assignments.is_empty() || reply.warnings > 0 {
        return None;
    }
    sql::settings(Sql::plain(format!("SET {}", assignments.join(", ")).as_bytes()), false)?.pop()
}

/// The database that a tenant logs in to.
#[derive(Clone, Debug, Default, PartialEq, Eq, BorshSerialize, BorshDeserialize)]
pub struct Home {
    pub database: Option<Arc<str>>,
    /// A `USE` alone enters it: its name is ASCII, and nothing that follows a login chooses a database or depends on
    /// one. Each connection also begins with the same user variables.
    pub is_plain: bool,
}

impl Home {
    /// Those of a new connection.
    pub fn settings(&self) -> Settings {
        let database = if self.is_plain { self.database.clone() } else { None };
        Settings { database, sets: Arc::default() }
    }
}

/// A digest of all that a statement's meaning depends on, beside its text.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, BorshSerialize, BorshDeserialize)]
pub struct Scope([u8; 32]);

impl Scope {
    /// `epoch` stands for the unknown statements that have run. A statement that reads a user variable has no scope
    /// to be remembered under.
    pub(super) fn of(home: &Home, settings: &Settings, escaping: Escaping, epoch: u64) -> Self {
        let sets = settings.sets_for(|variable| matches!(variable, Variable::System(_)));
        Self(digest(&(home, &settings.database, texts(&sets), escaping, epoch)))
    }
}

/// What tells SETs apart.
pub(super) fn texts(sets: &[Applied]) -> Vec<(&[u8], &Option<Arc<str>>)> {
    sets.iter().map(|set| (&set.setting.sql[..], &set.database)).collect()
}

pub(super) fn digest(parts: &impl BorshSerialize) -> [u8; 32] {
    Sha256::digest(borsh::to_vec(parts).expect("a Vec takes all")).into()
}
