//! What a connection is known to have on its server. It knows no borrower.

use std::sync::Arc;

use borsh::{BorshDeserialize, BorshSerialize};

use super::defaults::Defaults;
use super::earlier::has_table;
use super::prepared::ServerStatements;
use super::quoting::Tracker;
use super::replies::Replies;
use super::reset_cause::ResetCause;
use super::settings::{Home, Settings};
use super::step::Step;
use super::traces::Traces;
use crate::protocol::{Status, WholeResult};
use crate::sql::{Action, Setting};

/// What `SHOW WARNINGS` would show.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, BorshSerialize, BorshDeserialize)]
pub enum Warnings {
    #[default]
    None,
    /// Those of the last of its settings that has warned.
    OfSettings,
    Unknown,
}

#[derive(Default, BorshSerialize, BorshDeserialize)]
pub struct ConnectionState {
    pub home: Home,
    pub defaults: Arc<Defaults>,
    /// They are a session's, and not the server's.
    pub(super) has_restored_defaults: bool,
    /// A reset since the last check has shown that the server's have changed.
    pub has_outdated_defaults: bool,
    pub tracker: Tracker,
    /// Those since the last reset, and the server's reply to each SET.
    pub settings: Settings,
    pub(super) replies: Replies,
    /// The reply to the `USE` of the present database.
    pub use_reply: Option<Status>,
    /// A reset keeps the database, but gives it the server's collation. This one has that anyway.
    pub(super) has_servers_collation: bool,
    pub warnings: Warnings,
    /// The server clears them only for a statement that uses a table or warns, as MariaDB does.
    pub keeps_warnings: bool,
    /// `None` if only the server knows it.
    pub insert_id: Option<u64>,
    /// The server takes several statements in a call. A reset does not change that.
    pub multi_statements: bool,
    /// What the last borrower has left. The pool's next commands deal with it.
    pub traces: Traces,
    /// A borrower has run something since the login or the last reset.
    pub is_used: bool,
    /// A reset makes it like a new connection.
    pub is_resettable: bool,
    /// A check has followed one of its resets, and has shown that.
    pub is_reset_proven: bool,
    /// A reset gives these as the pool wants them, so that no SET has to follow.
    pub reset_keeps_names: bool,
    pub reset_keeps_autocommit: bool,
    #[borsh(skip)]
    pub statements: ServerStatements,
}

impl ConnectionState {
    /// Right after a login.
    pub fn new(home: Home, defaults: Defaults) -> Self {
        Self { settings: home.settings(), home, defaults: defaults.into(), insert_id: Some(0), ..Self::default() }
    }

    /// Whether it has no settings that a new connection lacks.
    pub fn is_bare(&self) -> bool {
        self.settings.sets.is_empty() && self.settings.database == self.home.settings().database
    }

    /// The server's reply to this setting, if it has run here after the same settings.
    pub fn reply_to(&self, before: &Settings, setting: &Arc<Setting>) -> Option<WholeResult> {
        match &setting.action {
            Action::Use(name) if self.settings.database.as_ref() == Some(name) => Some(self.use_reply.clone()?.into()),
            Action::Use(_) => None,
            Action::Set | Action::Show => self.replies.get(before, setting).cloned(),
        }
    }

    /// The server has accepted a setting. `keeps_reply` tells that nothing but settings has run before it.
    pub fn add_setting(&mut self, setting: &Arc<Setting>, reply: WholeResult, keeps_reply: bool) {
        if let Action::Use(name) = &setting.action {
            return self.enter(name.clone(), reply.status);
        }
        let before = self.settings.clone();
        self.settings.add(setting, &reply.status);
        if keeps_reply {
            self.replies.add(&before, setting, reply);
        }
    }

    /// Something has run that may have cleared the warnings.
    pub fn doubt_warnings(&mut self) {
        if self.warnings == Warnings::OfSettings {
            self.warnings = Warnings::Unknown;
        }
    }

    /// A step other than `Check` has succeeded, on the way to `home`.
    pub fn apply(&mut self, step: Step, home: &Home, result: WholeResult) {
        self.note_warnings(&step, &result);
        let reply = &result.status;
        match step {
            Step::Ping | Step::ClearWarnings => self.note_report(reply),
            Step::Check => {}
            Step::MultiStatements(is_on) => self.multi_statements = is_on,
            Step::InsertId(id) => {
                self.insert_id = Some(id);
                self.note_report(reply);
            }
            Step::ShortCheck => self.defaults = self.defaults.without_values().into(),
            Step::Rollback => self.traces.may_be_in_transaction = false,
            Step::Reset(_) => self.reset(reply),
            Step::Start => {
                self.has_outdated_defaults = !self.defaults.agree_with(reply);
                if !home.is_plain && home.database.is_some() {
                    self.settings.database = None;
                    self.use_reply = None;
                }
            }
            Step::Restore(defaults) => {
                self.defaults = defaults;
                self.has_restored_defaults = true;
            }
            Step::Use(name) => self.enter(name, result.status),
            Step::Set(set) => {
                if !self.is_used {
                    self.replies.add(&self.settings, &set.setting, result);
                }
                self.settings.push(set);
            }
            Step::RunAhead(setting) => self.add_setting(&setting, result, true),
        }
    }

    /// `Check` has succeeded. `stray_database` is the present one, if a login would not lead to it.
    pub fn apply_check(
        &mut self,
        defaults: &Defaults,
        home: &Home,
        stray_database: Option<Arc<str>>,
        has_servers_collation: bool,
    ) {
        if self.reset_keeps_names && !defaults.has_names_of(&self.defaults) {
            self.reset_keeps_names = false;
            self.note_refusal();
        } else if *self.defaults != *defaults {
            self.defaults = defaults.clone().into();
        }
        self.has_outdated_defaults = false;
        self.has_servers_collation = has_servers_collation;
        self.is_reset_proven = true;
        if home.database.is_none() && self.settings.database != stray_database {
            // A borrower has entered it unseen, so the plan has not given it back its collation after the reset.
            if stray_database.is_some() {
                self.note_refusal();
            }
            self.settings.database = stray_database;
            self.use_reply = None;
        }
    }

    /// A step has failed. It has left an error, and perhaps a part of its effect.
    pub fn note_refusal(&mut self) {
        self.traces.add_cause(ResetCause::Settings);
        self.traces.has_unknown = true;
    }

    fn enter(&mut self, database: Arc<str>, reply: Status) {
        self.has_servers_collation &= self.settings.database.as_ref() == Some(&database);
        self.settings.database = Some(database);
        self.use_reply = Some(reply).filter(|reply| reply.warnings == 0);
    }

    fn note_report(&mut self, reply: &Status) {
        self.traces.has_run &= self.traces.note_report(reply);
        self.traces.expects_report = false;
    }

    fn note_warnings(&mut self, step: &Step, result: &WholeResult) {
        let has_warned = result.status.warnings > 0;
        self.warnings = match step {
            Step::Ping | Step::MultiStatements(_) => self.warnings,
            Step::Reset(_) | Step::ClearWarnings => Warnings::None,
            Step::Set(set) if set.warns => Warnings::OfSettings,
            Step::RunAhead(_) if has_warned => Warnings::OfSettings,
            Step::Set(_) | Step::Use(_) if has_warned => Warnings::Unknown,
            _ if !self.keeps_warnings || has_table(&result.columns) => Warnings::None,
            _ => self.warnings,
        };
    }

    fn reset(&mut self, reply: &Status) {
        self.has_restored_defaults = false;
        self.has_outdated_defaults = !self.defaults.agree_with(reply);
        self.settings.sets = Arc::default();
        self.replies = Replies::default();
        self.insert_id = Some(0);
        self.traces = Traces { saw_read_only: self.traces.saw_read_only, ..Traces::default() };
        self.is_used = false;
        self.statements.clear();
    }
}
