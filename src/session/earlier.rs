//! What a session's earlier statements have left for later ones to read, and on which connection.

use super::intent::Intent;
use crate::protocol::{Column, Status};
use crate::sql::{Effect, Reads};

#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum Place {
    #[default]
    Nowhere,
    Here,
    /// On an earlier connection.
    Behind,
}

#[derive(Clone, Default)]
pub struct Earlier {
    warnings: Place,
    row_count: Place,
    found_rows: Place,
    sequence: Place,
    /// Neither the pool nor another borrower has had the last word on these.
    has_own_row_count: bool,
    may_have_own_found_rows: bool,
}

impl Earlier {
    /// What a statement would read that has stayed on an earlier connection.
    pub fn missing(&self, reads: Reads) -> Option<&'static str> {
        let wanted = [
            (reads.warnings, self.warnings, "the warnings"),
            (reads.row_count, self.row_count, "the row count"),
            (reads.found_rows, self.found_rows, "FOUND_ROWS()"),
            (reads.sequence, self.sequence, "a sequence's value or the GTID"),
        ];
        let (.., what) = wanted.into_iter().find(|(is_read, place, _)| *is_read && *place == Place::Behind)?;
        Some(what)
    }

    /// Whether `SHOW WARNINGS` may show something on the present connection.
    pub fn has_warnings(&self) -> bool {
        self.warnings == Place::Here
    }

    pub fn has_own_row_count(&self) -> bool {
        self.has_own_row_count
    }

    /// Whether a statement would read somebody else's counts, and needs none of its own. No reset clears `FOUND_ROWS()`.
    pub fn shows_foreign_counts(&self, reads: Reads) -> bool {
        if !self.has_own_row_count {
            return reads.counts;
        }
        reads.found_rows && !self.may_have_own_found_rows && !reads.row_count && !reads.warnings
    }

    /// The pool has set both counts to zero.
    pub fn note_cleared_counts(&mut self) {
        self.has_own_row_count = true;
        self.may_have_own_found_rows = true;
    }

    /// A prepare of the pool's may clear them.
    pub fn lose_warnings(&mut self) {
        if self.warnings == Place::Here {
            self.warnings = Place::Behind;
        }
    }

    pub(super) fn leave_connection(&mut self) {
        for place in [&mut self.warnings, &mut self.row_count, &mut self.found_rows, &mut self.sequence] {
            if *place == Place::Here {
                *place = Place::Behind;
            }
        }
        self.has_own_row_count = false;
        self.may_have_own_found_rows = false;
    }

    pub(super) fn will_run(&mut self, intent: Intent, is_multiplexed: bool) {
        self.row_count = Place::Here;
        self.has_own_row_count = true;
        self.may_have_own_found_rows |= intent.may_set_found_rows;
        // Until a SELECT of its own has ended, that may be another borrower's.
        if self.found_rows == Place::Nowhere && is_multiplexed {
            self.found_rows = Place::Behind;
        }
        // No later write is sure to replace what was left behind.
        let may_write = intent.effect >= Effect::Write && intent.effect != Effect::Transaction;
        if self.sequence == Place::Nowhere && may_write {
            self.sequence = Place::Here;
        }
    }

    /// A prepare has succeeded, or a result has begun.
    pub(super) fn note_start(&mut self, intent: Intent, columns: &[Column]) {
        if self.warnings != Place::Nowhere && intent.clears_warnings(columns) {
            self.warnings = Place::Nowhere;
        }
    }

    pub(super) fn note_end_of_rows(&mut self, intent: Intent, status: &Status) {
        if intent.is_select {
            self.found_rows = Place::Here;
        }
        self.note_warnings(status.warnings);
    }

    pub(super) fn note_warnings(&mut self, count: u16) {
        if count > 0 {
            self.warnings = Place::Here;
        }
    }

    pub(super) fn note_error(&mut self) {
        self.warnings = Place::Here;
        self.has_own_row_count = true;
    }
}
