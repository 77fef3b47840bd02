//! What a connection is known to have on its server. It knows no borrower.

use std::sync::Arc;

use borsh::{BorshDeserialize, BorshSerialize};

use super::defaults::Defaults;
use super::prepared::ServerStatements;
use super::quoting::Tracker;
use super::reset_cause::ResetCause;
use super::settings::{Home, Settings};
use super::step::Step;
use super::traces::Traces;
use crate::protocol::Status;
use crate::sql::Setting;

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
    set_replies: Vec<Status>,
    /// The reply to the `USE` of the present database.
    pub use_reply: Option<Status>,
    /// A reset keeps the database, but gives it the server's collation. This one has that anyway.
    pub(super) has_servers_collation: bool,
    /// `None` if only the server knows it.
    pub insert_id: Option<u64>,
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

    /// The server's reply to this setting, if it has run here after the same SETs.
    pub fn reply_to(&self, before: &Settings, setting: &Setting, sql: &[u8]) -> Option<&Status> {
        let Settings { database, sets } = &self.settings;
        match setting {
            Setting::Use(name) if database.as_deref() == Some(name) => self.use_reply.as_ref(),
            Setting::Set if sets.starts_with(&before.sets) && **sets.get(before.sets.len())? == *sql => {
                self.set_replies.get(before.sets.len())
            }
            _ => None,
        }
    }

    /// Whether the server has accepted this setting here, after whichever others.
    pub fn has_run(&self, setting: &Setting, sql: &[u8]) -> bool {
        match setting {
            Setting::Use(name) => self.settings.database.as_deref() == Some(name),
            Setting::Set => self.settings.sets.iter().any(|set| **set == *sql),
        }
    }

    /// The server has accepted a setting.
    pub fn add_setting(&mut self, setting: &Setting, sql: &[u8], reply: Status) {
        match setting {
            Setting::Use(name) => {
                self.has_servers_collation &= self.settings.database.as_deref() == Some(name);
                self.use_reply = Some(reply);
            }
            Setting::Set => self.set_replies.push(reply),
        }
        self.settings.add(setting, sql);
    }

    /// A step other than `Check` has succeeded, on the way to `home`.
    pub fn apply(&mut self, step: Step, home: &Home, reply: Status) {
        match step {
            Step::Ping | Step::InsertId(_) if !reply.changes.is_empty() => {
                self.traces.add_cause(ResetCause::SessionState)
            }
            Step::Ping => self.traces.has_run = false,
            Step::Check => {}
            Step::InsertId(id) => {
                self.insert_id = Some(id);
                self.traces.has_run = false;
            }
            Step::ShortCheck => self.defaults = self.defaults.without_values().into(),
            Step::Rollback => self.traces.may_be_in_transaction = false,
            Step::Reset(_) => self.reset(&reply),
            Step::Start => {
                self.has_outdated_defaults = !self.defaults.agree_with(&reply);
                if !home.is_plain && home.database.is_some() {
                    self.settings.database = None;
                    self.use_reply = None;
                }
            }
            Step::Restore(defaults) => {
                self.defaults = defaults;
                self.has_restored_defaults = true;
            }
            Step::Use(name) => self.add_setting(&Setting::Use(name.to_string()), b"", reply),
            Step::Set(sql) => self.add_setting(&Setting::Set, &sql, reply),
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
            self.settings.database = stray_database;
            self.use_reply = None;
        }
    }

    /// A step has failed. It has left an error, and perhaps a part of its effect.
    pub fn note_refusal(&mut self) {
        self.traces.add_cause(ResetCause::Settings);
        self.traces.has_unknown = true;
    }

    fn reset(&mut self, reply: &Status) {
        self.has_restored_defaults = false;
        self.has_outdated_defaults = !self.defaults.agree_with(reply);
        self.settings.sets = Arc::default();
        self.set_replies.clear();
        self.insert_id = Some(0);
        self.traces = Traces { saw_read_only: self.traces.saw_read_only, ..Traces::default() };
        self.is_used = false;
        self.statements.clear();
    }
}
