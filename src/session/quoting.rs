//! How the server reads a session's quoted text, as far as its statements and their replies show.

use borsh::{BorshDeserialize, BorshSerialize};

use crate::protocol::{Change, Status};
use crate::sql::{Charset, Escaping, SqlMode, Syntax};

/// Which changes to a session the server reports. Proxies often report none.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, BorshSerialize, BorshDeserialize)]
pub enum Tracker {
    #[default]
    Nothing,
    /// Servers do that unasked.
    Charset,
    All,
}

#[derive(Clone, Default)]
pub struct Quoting {
    pub escaping: Escaping,
    /// Nothing has shown whether a backslash is an escape now.
    pub is_in_doubt: bool,
    pub tracker: Tracker,
    /// Of the last statement that was sent.
    syntax: Syntax,
}

impl Quoting {
    pub fn new(escaping: Escaping) -> Self {
        Self { escaping, ..Self::default() }
    }

    /// Whether the rest of the open reply may still change `escaping`.
    pub fn may_change(&self) -> bool {
        self.syntax != Syntax::default()
    }

    pub(super) fn will_run(&mut self, syntax: Syntax) {
        self.syntax = syntax;
        self.is_in_doubt |= syntax.sql_mode == SqlMode::Unclear;
        if syntax.may_set_tracker {
            self.tracker = Tracker::Nothing;
        }
        if syntax.charset.is_some() && !self.hears_charset() {
            self.escaping.charset = Charset::Unknown;
        }
    }

    pub(super) fn observe(&mut self, status: &Status) {
        if let Some(charset) = self.syntax.charset
            && (charset != Charset::Unknown || !self.hears_charset())
        {
            self.escaping.charset = charset;
        }
        // At other times the flag can lie: it stays as a stored routine has set it, though the mode goes back.
        if self.syntax.sql_mode == SqlMode::MaySet && (self.tracker < Tracker::All || self.syntax.hides_sql_mode) {
            self.escaping.backslashes = status.has_backslash_escapes();
            self.is_in_doubt = false;
        }
        for change in &status.changes {
            let Change::Variable { name, value } = change else { continue };
            if name == b"character_set_client" {
                self.escaping.charset = Charset::named(value);
            }
            if name == b"sql_mode" && self.syntax.sql_mode <= SqlMode::MaySet {
                self.escaping.set_sql_mode(value);
                self.is_in_doubt = false;
            }
        }
    }

    fn hears_charset(&self) -> bool {
        self.tracker >= Tracker::Charset && !self.syntax.hides_charset
    }
}
