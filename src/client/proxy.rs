//! What the pool asks behind a proxy that multiplexes. Such a proxy ties a session to one server connection after a
//! query with an `@` or with an executable comment, so these have neither.

use std::collections::BTreeMap;

use borsh::{BorshDeserialize, BorshSerialize};
use once_cell::sync::Lazy;

use super::check::{self, Check};
use crate::conn::Reply;
use crate::session::Defaults;
use crate::sql::Dialect;

/// Proxies follow this setting, and no place has this offset.
pub const CANARY: &str = "SET time_zone = '+12:34'";
const CANARY_VALUE: &str = "+12:34";

/// Beside the defaults.
const OF_SERVER: [&str; 11] = [
    "read_only",
    "innodb_read_only",
    "version",
    "max_allowed_packet",
    "hostname",
    "port",
    "server_id",
    "init_connect",
    "max_user_connections",
    "max_prepared_stmt_count",
    "max_connections",
];

/// `Variables::read` takes its reply.
pub static SHOW_VARIABLES: Lazy<String> = Lazy::new(|| {
    let names: Vec<_> = OF_SERVER.into_iter().chain(Defaults::all_names()).collect();
    format!("SHOW VARIABLES WHERE Variable_name IN ('{}')", names.join("', '"))
});

/// The part of a check that no variable shows.
pub fn rest_of_check(dialect: Dialect) -> &'static str {
    match dialect {
        Dialect::MySql(80000..) | Dialect::MariaDb(_) => "SELECT DATABASE(), CURRENT_ROLE() LIMIT 1",
        _ => "SELECT DATABASE(), NULL LIMIT 1",
    }
}

/// A session's variables, by name.
#[derive(Clone, Default, BorshSerialize, BorshDeserialize)]
pub struct Variables(BTreeMap<String, String>);

impl Variables {
    pub fn read(reply: &Reply) -> Self {
        let mut all = BTreeMap::new();
        for row in &reply.rows {
            if let [Some(name), value] = &row[..] {
                all.insert(name.clone(), value.clone().unwrap_or_default());
            }
        }
        Self(all)
    }

    pub fn get(&self, name: &str) -> Option<&str> {
        self.0.get(name).map(String::as_str)
    }

    /// A read-only transaction mode counts only after a reset: before, it may be a borrower's own.
    pub fn is_read_only(&self, is_after_reset: bool) -> bool {
        let is_on = |name| check::is_on(self.get(name));
        let has_mode = is_on("transaction_read_only") || is_on("tx_read_only");
        is_on("read_only") || is_on("innodb_read_only") || is_after_reset && has_mode
    }

    /// `rest` is the reply to `rest_of_check`. No global value is known, so none is taken to agree with the session's.
    pub fn to_check(&self, rest: &Reply, has_old_names: bool) -> Option<Check> {
        let number = |name| self.get(name)?.parse::<usize>().ok();
        let identity = ["hostname", "port", "server_id"].map(|name| self.get(name).unwrap_or_default());
        let statements = number("max_prepared_stmt_count").unwrap_or_default().saturating_sub(1);
        Some(Check {
            is_read_only: self.is_read_only(true),
            version: self.get("version")?.into(),
            max_packet: number("max_allowed_packet").filter(|bytes| *bytes >= check::LEAST_PACKET)?,
            identity: identity.join(":"),
            has_init_connect: self.get("init_connect").is_some_and(|sql| !sql.is_empty()),
            has_user_limit: number("max_user_connections") != Some(0),
            database: rest.cell(0).map(String::from),
            role: rest.cell(1).map(String::from),
            has_servers_collation: false,
            has_global_autocommit: false,
            statement_share: statements.checked_div(number("max_connections").unwrap_or_default()).unwrap_or_default(),
            has_canary: self.get("time_zone") == Some(CANARY_VALUE),
            defaults: Defaults::of_variables(|name| self.get(name), has_old_names, &rest.result.status)?,
        })
    }
}
