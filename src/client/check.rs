//! The one query by which the pool reads a server's settings and a connection's defaults.

use crate::conn::{IDENTITY, Reply};
use crate::session::Defaults;

/// Goes before a connection's first reset. The check behind it shows whether the variable has gone.
pub const CANARY: &str = "SET @rustpool_canary = 1";
/// A whole check takes a cold server as long as a small query, which a borrower should not wait for.
pub const SHORT: &str = "SELECT IF(LENGTH(@@init_connect) > 0, 0, @@max_allowed_packet) a LIMIT 1";
/// The least `max_allowed_packet`.
pub const LEAST_PACKET: usize = 1024;

pub struct Check {
    pub is_read_only: bool,
    pub version: String,
    pub max_packet: usize,
    pub identity: String,
    pub has_init_connect: bool,
    pub has_user_limit: bool,
    pub database: Option<String>,
    pub role: Option<String>,
    pub has_servers_collation: bool,
    pub has_global_autocommit: bool,
    /// How many prepared statements each of `max_connections` can keep and still leave room.
    pub statement_share: usize,
    pub has_canary: bool,
    pub defaults: Defaults,
}

impl Check {
    /// MySQL has had roles since 8.0, and MariaDB skips comments with that number. Aliases keep the reply short.
    pub fn sql(has_old_names: bool) -> String {
        let defaults = Defaults::expression(has_old_names);
        let read_only = read_only_columns(has_old_names);
        format!(
            "SELECT {read_only}, @@version c, @@max_allowed_packet d, {IDENTITY} e, \
            LENGTH(@@init_connect) > 0 f, @@global.max_user_connections <> 0 g, DATABASE() h, \
            COALESCE(/*!80000 CURRENT_ROLE(), */ /*M! CURRENT_ROLE(), */ NULL) i, \
            @@collation_database = @@global.collation_database j, @@global.autocommit = 1 k, \
            (GREATEST(@@max_prepared_stmt_count, 1) - 1) DIV @@max_connections l, @rustpool_canary IS NOT NULL m, \
            {defaults} n LIMIT 1"
        )
    }

    pub fn read(reply: &Reply, has_old_names: bool) -> Option<Self> {
        let is_true = |index| reply.cell(index) == Some("1");
        let number = |index| reply.cell(index)?.parse::<usize>().ok();
        Some(Self {
            is_read_only: is_read_only(reply),
            version: reply.cell(2)?.into(),
            max_packet: number(3).filter(|bytes| *bytes >= LEAST_PACKET)?,
            identity: reply.cell(4).unwrap_or_default().into(),
            has_init_connect: is_true(5),
            has_user_limit: is_true(6),
            database: reply.cell(7).map(String::from),
            role: reply.cell(8).map(String::from),
            has_servers_collation: is_true(9),
            has_global_autocommit: is_true(10),
            statement_share: number(11).unwrap_or_default(),
            has_canary: is_true(12),
            defaults: Defaults::read(reply.cell(13)?, has_old_names, &reply.result.status)?,
        })
    }
}

/// For the reply to `SHORT`: whether the server still has no `init_connect`, and the login's limit on a packet.
pub fn passes_short(reply: &Reply, max_packet: usize) -> bool {
    reply.cell(0).and_then(|bytes| bytes.parse().ok()) == Some(max_packet)
}

pub fn read_only_sql(has_old_names: bool) -> String {
    format!("SELECT {} LIMIT 1", read_only_columns(has_old_names))
}

/// For the reply to `read_only_sql` or to a check.
pub fn is_read_only(reply: &Reply) -> bool {
    is_on(reply.cell(0)) || is_on(reply.cell(1))
}

/// MariaDB 12 has several words for a `read_only` that is on.
pub fn is_on(flag: Option<&str>) -> bool {
    !matches!(flag, None | Some("0" | "OFF"))
}

/// A read-only transaction mode counts if it is the server's, and the session has not turned it off.
fn read_only_columns(has_old_names: bool) -> String {
    let old = if has_old_names { "/*M! OR @@global.tx_read_only AND @@tx_read_only */" } else { "" };
    let new = "OR @@global.transaction_read_only AND @@transaction_read_only";
    format!("@@read_only a, @@innodb_read_only {old} /*!50720 {new} */ /*M!110100 {new} */ b")
}
