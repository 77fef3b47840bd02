//! The session variables that a connection begins with. They follow the global ones, so a later reset or another
//! connection may have others.

use borsh::{BorshDeserialize, BorshSerialize};
use mysql_common::constants::StatusFlags;

use crate::protocol::Status;
use crate::sql::Escaping;

/// Those that bear on a statement's outcome, and that all servers have. The first four are read by position.
const VARIABLES: [&str; 17] = [
    "sql_mode",
    "character_set_client",
    "character_set_results",
    "collation_connection",
    "autocommit",
    "time_zone",
    "lc_time_names",
    "default_week_format",
    "div_precision_increment",
    "group_concat_max_len",
    "foreign_key_checks",
    "unique_checks",
    "sql_safe_updates",
    "sql_select_limit",
    "default_storage_engine",
    "innodb_lock_wait_timeout",
    "lock_wait_timeout",
];
/// MariaDB before 11.1 has only the old names, and later ones warn about them.
const OLD_NAMES: [&str; 2] = ["tx_isolation", "tx_read_only"];
const NEW_NAMES: [&str; 2] = ["transaction_isolation", "transaction_read_only"];

const FLAGS: StatusFlags = StatusFlags::SERVER_STATUS_IN_TRANS
    .union(StatusFlags::SERVER_STATUS_AUTOCOMMIT)
    .union(StatusFlags::SERVER_STATUS_NO_BACKSLASH_ESCAPES);

#[derive(Clone, Debug, Default, PartialEq, Eq, BorshSerialize, BorshDeserialize)]
pub struct Defaults {
    pub escaping: Escaping,
    /// Empty if they have not been read.
    values: Vec<String>,
    has_old_names: bool,
    flags: u16,
}

impl Defaults {
    /// Those that a session tracker can report on all servers, parted by commas.
    pub fn tracked_names() -> String {
        VARIABLES.join(",") + ",character_set_connection"
    }

    /// Those of any server.
    pub fn all_names() -> impl Iterator<Item = &'static str> {
        names(true).chain(NEW_NAMES)
    }

    /// An SQL expression whose value `read` takes.
    pub fn expression(has_old_names: bool) -> String {
        let all = VARIABLES.join(", @@").replace("@@character_set_results", "IFNULL(@@character_set_results, 'NULL')");
        let old = if has_old_names { format!("/*M! , @@{} */", OLD_NAMES.join(", @@")) } else { String::new() };
        // In comments, as a proxy may greet as another server than the one that reads them.
        let new = NEW_NAMES.join(", @@");
        format!("CONCAT_WS(';', @@{all} {old} /*!50720 , @@{new} */ /*M!110100 , @@{new} */)")
    }

    /// `status` is that of the reply which has brought the value.
    pub fn read(value: &str, has_old_names: bool, status: &Status) -> Option<Self> {
        let values: Vec<String> = value.split(';').map(String::from).collect();
        // They go into SQL between plain quotes.
        if values.len() < VARIABLES.len() || !Escaping::is_irrelevant_to(value.as_bytes()) {
            return None;
        }
        let escaping = Escaping::new(values[1].as_bytes(), values[0].as_bytes());
        Some(Self { escaping, values, has_old_names, flags: flags(status) })
    }

    /// `read`, for values that `SHOW VARIABLES` has given.
    pub fn of_variables<'a>(
        get: impl Fn(&str) -> Option<&'a str>,
        has_old_names: bool,
        status: &Status,
    ) -> Option<Self> {
        let values: Vec<_> = names(has_old_names).map_while(get).collect();
        Self::read(&values.join(";"), has_old_names, status)
    }

    /// For a server that answers no query.
    pub fn unread(escaping: Escaping, status: &Status) -> Self {
        Self { escaping, flags: flags(status), ..Self::default() }
    }

    /// After a reset that has shown only its flags.
    pub(super) fn without_values(&self) -> Self {
        Self { values: Vec::new(), ..*self }
    }

    pub fn are_read(&self) -> bool {
        !self.values.is_empty()
    }

    /// Whether a session that has begun with these can go on with `other`.
    pub(super) fn are_met_by(&self, other: &Self) -> bool {
        if self.are_read() { self == other } else { self.escaping == other.escaping && self.flags == other.flags }
    }

    /// The statement that gives a session these values.
    pub fn to_sql(&self) -> String {
        let values = names(self.has_old_names).zip(&self.values);
        let mut assignments: Vec<_> = values.map(|(name, value)| assignment(name, value)).collect();
        // Only NAMES gives the client's character set a collation, which MariaDB gives to parameters.
        if let [_, charset, _, collation, ..] = &self.values[..]
            && collation.starts_with(&format!("{charset}_"))
        {
            assignments[1] = format!("NAMES '{charset}' COLLATE '{collation}'");
        }
        format!("SET {}", assignments.join(", "))
    }

    pub(super) fn has_names_of(&self, other: &Self) -> bool {
        !other.are_read() || self.values.get(1..4) == other.values.get(1..4)
    }

    /// Whether a reply's flags are those of a connection with these defaults.
    pub(super) fn agree_with(&self, status: &Status) -> bool {
        self.flags == flags(status)
    }

    pub(super) fn flags(&self) -> StatusFlags {
        StatusFlags::from_bits_retain(self.flags)
    }
}

/// Whether a session keeps this variable's value when it moves, though the global one has changed.
pub(super) fn has_variable(name: &str) -> bool {
    name == "character_set_connection" || [&VARIABLES[..], &OLD_NAMES, &NEW_NAMES].concat().contains(&name)
}

/// For a value as the server shows it.
pub fn assignment(name: &str, value: &str) -> String {
    match value.parse::<i128>() {
        // MySQL 5.7 shows the largest values as negative ones.
        Ok(number) => format!("{name} = {}", number as u64),
        Err(_) if value == "NULL" || value.is_empty() && name == "character_set_results" => format!("{name} = NULL"),
        Err(_) => format!("{name} = {}", String::from_utf8_lossy(&Escaping::default().quote(value.as_bytes(), ""))),
    }
}

fn names(has_old_names: bool) -> impl Iterator<Item = &'static str> {
    VARIABLES.into_iter().chain(if has_old_names { OLD_NAMES } else { NEW_NAMES })
}

fn flags(status: &Status) -> u16 {
    status.flags.intersection(FLAGS).bits()
}
