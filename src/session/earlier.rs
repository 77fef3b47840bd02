//! What a session's earlier statements have left for later ones to read, and on which connection.

use super::intent::Intent;
use crate::protocol::{Column, Status, WholeResult};
use crate::sql::Setting;

#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum Place {
    #[default]
    Nowhere,
    Here,
    /// Here too, but only because the session has not moved when it could have.
    HereByChance,
    /// On an earlier connection.
    Behind,
    /// They are the warnings of its last setting that has warned, which any connection can run again.
    InSettings,
}

#[derive(Clone, Default)]
pub struct Earlier {
    /// The server clears the warnings only for a statement that uses a table or warns, as MariaDB does.
    pub keeps_warnings: bool,
    warnings: Place,
    found_rows: Place,
    sequence: Place,
    /// `ROW_COUNT()` as the replies have shown it, and as the present connection has it, unless that is another's.
    row_count: i64,
    row_count_here: Option<i64>,
    /// The session could have moved since then.
    has_row_count_by_chance: bool,
    /// The running statement is `SELECT ROW_COUNT()`, and its row has 0 in the place of this.
    pub row_count_to_show: Option<i64>,
    /// `FOUND_ROWS()`, while no statement other than a setting may have set it.
    settings_found_rows: u64,
    may_have_own_found_rows: bool,
    /// `FOUND_ROWS()` of a read that a replica has run, while only settings and failed reads have followed it.
    owed_found_rows: Option<u64>,
}

impl Earlier {
    /// What a statement would read that has stayed on an earlier connection.
    pub fn missing(&self, intent: Intent) -> Option<&'static str> {
        let reads = intent.reads;
        let wanted = [
            (reads.warnings && self.warnings == Place::Behind, "the warnings"),
            (reads.row_count && !intent.is_row_count && self.lost_row_count().is_some(), "the row count"),
            (reads.found_rows && self.found_rows == Place::Behind && !self.needs_owed_rows(intent), "FOUND_ROWS()"),
            (reads.sequence && self.sequence == Place::Behind, "a sequence's value or the GTID"),
        ];
        wanted.into_iter().find(|(is_missing, _)| *is_missing).map(|(_, what)| what)
    }

    /// `missing`, had the session moved at each `note_chance_to_move`.
    pub fn missing_after_moves(&self, intent: Intent) -> Option<&'static str> {
        let mut moved = self.clone();
        moved.replace_places(&[Place::HereByChance], Place::Behind);
        if self.has_row_count_by_chance {
            moved.row_count_here = None;
        }
        moved.missing(intent)
    }

    /// Nothing pins the session just now.
    pub fn note_chance_to_move(&mut self) {
        self.replace_places(&[Place::Here], Place::HereByChance);
        self.has_row_count_by_chance = true;
    }

    fn replace_places(&mut self, former: &[Place], new: Place) {
        for place in [&mut self.warnings, &mut self.found_rows, &mut self.sequence] {
            if former.contains(place) {
                *place = new;
            }
        }
    }

    /// `ROW_COUNT()`, if the present connection has another. No statement can set it to more than zero.
    fn lost_row_count(&self) -> Option<i64> {
        Some(self.row_count).filter(|count| *count > 0 && self.row_count_here != Some(*count))
    }

    /// Whether `SHOW WARNINGS` may show something on the present connection.
    pub fn has_warnings(&self) -> bool {
        matches!(self.warnings, Place::Here | Place::HereByChance | Place::InSettings)
    }

    pub fn has_settings_warnings(&self) -> bool {
        self.warnings == Place::InSettings
    }

    pub fn has_own_row_count(&self) -> bool {
        self.row_count_here.is_some()
    }

    /// Whether a statement would read somebody else's counts, and needs none of its own. No reset clears `FOUND_ROWS()`.
    pub fn shows_foreign_counts(&self, intent: Intent) -> bool {
        let reads = intent.reads;
        if self.needs_owed_rows(intent) {
            return true;
        }
        // The setting has just been run again for its warnings, and a further statement would clear them.
        if reads.warnings && self.has_settings_warnings() && !self.keeps_warnings {
            return false;
        }
        if !self.has_own_row_count() {
            return reads.counts;
        }
        reads.found_rows && !self.may_have_own_found_rows && !reads.row_count && !reads.warnings
    }

    /// Whether the connection has to get a replica's `FOUND_ROWS()` now, and that takes nothing from the statement.
    /// Stored code may read it too, and after a write it would take the row count. Only a plain read just replaces it.
    pub fn needs_owed_rows(&self, intent: Intent) -> bool {
        if self.owed_found_rows.is_none() {
            return false;
        }
        if intent.reads.found_rows {
            return !(intent.reads.warnings && self.has_warnings());
        }
        !intent.is_plain_read() && !self.has_warnings()
    }

    /// The pool is setting both counts before this statement. Gives `FOUND_ROWS()`, and `ROW_COUNT()`, which is 0 or -1.
    pub fn restore_counts(&mut self, intent: Intent) -> (u64, i64) {
        let mut found_rows = self.settings_found_rows;
        if self.needs_owed_rows(intent) {
            found_rows = self.owed_found_rows.take().expect("it is needed");
            self.found_rows = Place::Here;
            self.lose_warnings();
        }
        let row_count = self.row_count.min(0);
        self.row_count_here = Some(row_count);
        self.may_have_own_found_rows = true;
        (found_rows, row_count)
    }

    /// A prepare of the pool's may clear them.
    pub fn lose_warnings(&mut self) {
        if self.has_warnings() {
            self.warnings = Place::Behind;
        }
    }

    pub(super) fn leave_connection(&mut self) {
        self.replace_places(&[Place::Here, Place::HereByChance], Place::Behind);
        self.row_count_here = None;
        self.may_have_own_found_rows = false;
    }

    pub(super) fn will_run(&mut self, intent: Intent, is_multiplexed: bool) {
        self.row_count_to_show = self.lost_row_count().filter(|_| intent.is_row_count);
        self.note_row_count(-1);
        self.may_have_own_found_rows |= intent.may_set_found_rows;
        // Until a SELECT of its own has ended, that may be another borrower's.
        if self.found_rows == Place::Nowhere {
            self.found_rows = if is_multiplexed { Place::Behind } else { Place::HereByChance };
        }
        // No later write is sure to replace what was left behind.
        if self.sequence == Place::Nowhere && intent.may_write() {
            self.sequence = Place::Here;
        }
        if intent.only_shows_warnings {
            return;
        }
        if !intent.is_plain_read() {
            self.owed_found_rows = None;
        }
        if !self.keeps_warnings {
            self.warnings = Place::Nowhere;
        } else if self.warnings == Place::InSettings && intent.reads.table {
            // Only the server knows whether they stay.
            self.warnings = Place::Here;
        }
    }

    /// `is_here` tells that it has just run on the present connection, and was not answered with a kept reply.
    pub(super) fn note_setting(&mut self, setting: &Setting, reply: &WholeResult, is_here: bool) {
        let has_rows = !reply.columns.is_empty();
        self.note_command(if has_rows { -1 } else { 0 }, is_here);
        if has_rows {
            self.found_rows = Place::Nowhere;
            self.owed_found_rows = None;
            self.settings_found_rows = reply.row_count;
            self.may_have_own_found_rows = is_here;
        }
        if reply.status.warnings > 0 {
            self.warnings = Place::InSettings;
        } else if !self.keeps_warnings && !setting.keeps_warnings || has_table(&reply.columns) {
            self.warnings = Place::Nowhere;
        }
    }

    pub(super) fn note_command(&mut self, row_count: i64, is_here: bool) {
        self.row_count = row_count;
        self.row_count_here = is_here.then_some(row_count);
    }

    pub(super) fn note_prepare(&mut self, intent: Intent, columns: &[Column]) {
        if !self.keeps_warnings {
            self.warnings = Place::Nowhere;
        } else if self.warnings == Place::InSettings && intent.reads.table {
            self.warnings = Place::Here;
        }
        self.note_start(intent, columns);
    }

    /// A result has begun.
    pub(super) fn note_start(&mut self, intent: Intent, columns: &[Column]) {
        let uses_table = if columns.is_empty() { intent.is_write() } else { has_table(columns) };
        if uses_table {
            self.warnings = Place::Nowhere;
        }
    }

    pub(super) fn note_done(&mut self, intent: Intent, status: &Status) {
        self.note_start(intent, &[]);
        self.note_row_count(status.affected_rows.cast_signed());
    }

    pub(super) fn note_end_of_rows(&mut self, intent: Intent) {
        self.note_row_count(-1);
        if intent.is_select {
            self.found_rows = Place::Here;
            self.owed_found_rows = None;
        }
    }

    /// A query of the pool's has replaced it.
    pub fn lose_found_rows(&mut self) {
        self.found_rows = Place::Behind;
    }

    pub(super) fn owe_found_rows(&mut self, count: u64) {
        self.found_rows = Place::Behind;
        self.owed_found_rows = Some(count);
    }

    pub(super) fn clear_warnings(&mut self) {
        self.warnings = Place::Nowhere;
    }

    pub(super) fn note_warnings(&mut self) {
        self.warnings = Place::Here;
    }

    pub(super) fn note_error(&mut self) {
        self.note_warnings();
        self.note_row_count(-1);
    }

    fn note_row_count(&mut self, count: i64) {
        self.row_count = count;
        self.row_count_here = Some(count);
        self.has_row_count_by_chance = false;
    }
}

pub(super) fn has_table(columns: &[Column]) -> bool {
    columns.iter().any(|column| column.has_schema)
}
