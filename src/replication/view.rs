//! The values of a session that the outcome of a read depends on. Two servers can have other defaults for them.

use super::unfit::Unfit;
use crate::session::assignment;
use crate::sql::{self, Dialect, Escaping, Setting, Sql};

/// The variables that a replica's session is given.
const COPIED: [&str; 9] = [
    "autocommit",
    "sql_mode",
    "time_zone",
    "lc_time_names",
    "default_week_format",
    "div_precision_increment",
    "group_concat_max_len",
    "max_sort_length",
    "sql_select_limit",
];

/// What it must have by itself, by name. A SET of a character set would also change the collation of parameters.
const COMPARED: [(&str, &str); 8] = [
    ("character_set_client", "@@character_set_client"),
    ("character_set_results", "@@character_set_results"),
    ("collation_connection", "@@collation_connection"),
    ("lower_case_table_names", "@@lower_case_table_names"),
    ("sql_auto_is_null", "@@sql_auto_is_null"),
    ("system_time_zone", "IF(@@time_zone = 'SYSTEM', @@system_time_zone, '')"),
    ("database", "DATABASE()"),
    ("role", "COALESCE(/*!80000 CURRENT_ROLE(), */ /*M! CURRENT_ROLE(), */ NULL)"),
];

pub struct View {
    dialect: Dialect,
    /// The copied ones first.
    values: Vec<Option<String>>,
}

impl View {
    /// For a query on either server. Aliases keep the reply short.
    pub fn columns(dialect: Dialect) -> String {
        let copied = copied(dialect).map(|name| format!("@@{name} v"));
        let compared = compared(dialect).map(|(_, expression)| format!("{expression} v"));
        copied.chain(compared).collect::<Vec<_>>().join(", ")
    }

    /// From a row that ends in `columns`. Also gives the cells before those.
    pub fn read(row: &[Option<String>], dialect: Dialect) -> Option<(&[Option<String>], Self)> {
        let (others, values) = row.split_at(row.len().checked_sub(names(dialect).count())?);
        Some((others, Self { dialect, values: values.into() }))
    }

    /// Whether a read may show what no replica knows of.
    pub fn reads_more_than_commits(&self) -> bool {
        names(self.dialect).zip(&self.values).any(|(name, value)| match name {
            // Then `WHERE id IS NULL` finds the row of the session's last insert.
            "sql_auto_is_null" => value.as_deref() != Some("0"),
            "tx_isolation" | "transaction_isolation" => value.as_deref() == Some("READ-UNCOMMITTED"),
            _ => false,
        })
    }

    /// The SET that gives another session the copied values.
    pub fn to_setting(&self) -> Option<Setting> {
        let mut assignments = Vec::new();
        for (name, value) in copied(self.dialect).zip(&self.values) {
            let value = value.as_deref().filter(|value| Escaping::is_irrelevant_to(value.as_bytes()))?;
            assignments.push(assignment(name, value));
        }
        let text = format!("SET {}", assignments.join(", "));
        sql::settings(Sql { dialect: self.dialect, ..Sql::plain(text.as_bytes()) }, false)?.pop()
    }

    pub fn check_like(&self, primarys: &Self) -> Result<(), Unfit> {
        let pairs = self.values.iter().zip(&primarys.values);
        match names(self.dialect).zip(pairs).find(|(_, (own, wanted))| own != wanted) {
            Some((name, _)) => Err(Unfit(format!("its {name} is not the primary's"))),
            None => Ok(()),
        }
    }
}

fn copied(dialect: Dialect) -> impl Iterator<Item = &'static str> {
    let own: &[&str] = match dialect {
        Dialect::MariaDb(110200..) => &["default_regex_flags", "block_encryption_mode"],
        Dialect::MariaDb(_) => &["default_regex_flags"],
        Dialect::MySql(80000..) => &["block_encryption_mode", "windowing_use_high_precision"],
        _ => &["block_encryption_mode"],
    };
    let isolation = if dialect.has_old_names() { "tx_isolation" } else { "transaction_isolation" };
    COPIED.into_iter().chain([isolation]).chain(own.iter().copied())
}

fn compared(dialect: Dialect) -> impl Iterator<Item = (&'static str, &'static str)> {
    let own: &[_] = match dialect {
        Dialect::MariaDb(110200..) => {
            &[("old_mode", "@@old_mode"), ("character_set_collations", "@@character_set_collations")]
        }
        Dialect::MariaDb(_) => &[("old_mode", "@@old_mode")],
        Dialect::MySql(80011..) => &[("default_collation_for_utf8mb4", "@@default_collation_for_utf8mb4")],
        _ => &[],
    };
    COMPARED.into_iter().chain(own.iter().copied())
}

fn names(dialect: Dialect) -> impl Iterator<Item = &'static str> {
    copied(dialect).chain(compared(dialect).map(|(name, _)| name))
}
