//! What the SHOW statements of replication say about filters, and about whom a replica follows.

use super::position::Position;
use super::unfit::Unfit;
use crate::conn::Reply;
use crate::sql::Dialect;

/// MySQL warns of a `SELECT` of this variable.
pub const BINLOG_FORMAT_SQL: &str = "SHOW GLOBAL VARIABLES LIKE 'binlog_format'";

pub fn binlog_status_sql(dialect: Dialect) -> &'static str {
    if matches!(dialect, Dialect::MySql(80200..)) { "SHOW BINARY LOG STATUS" } else { "SHOW MASTER STATUS" }
}

pub fn replica_status_sql(dialect: Dialect) -> &'static str {
    match dialect {
        Dialect::MariaDb(_) => "SHOW ALL SLAVES STATUS",
        Dialect::MySql(80022..) => "SHOW REPLICA STATUS",
        _ => "SHOW SLAVE STATUS",
    }
}

/// For a primary's replies to `binlog_status_sql` and `BINLOG_FORMAT_SQL`.
pub fn check_binlog(status: &Reply, format: &Reply) -> Result<(), Unfit> {
    if status.rows.is_empty() {
        return Err(Unfit::new("it has no binary log, and so no GTIDs"));
    }
    if format.cell(1) == Some("STATEMENT") {
        return Err(Unfit::new("its binlog_format is STATEMENT, under which a replica can store other values"));
    }
    check_filters(status, "Binlog_")
}

/// For the reply to `replica_status_sql`. A server between the two could have filters that nothing here shows.
pub fn check_source(status: &Reply, position: &Position) -> Result<(), Unfit> {
    match status.rows.len() {
        0 => return Err(Unfit::new("it is no replica")),
        1 => {}
        _ => return Err(Unfit::new("it has several sources")),
    }
    let threads = [["Replica_IO_Running", "Slave_IO_Running"], ["Replica_SQL_Running", "Slave_SQL_Running"]];
    if threads.iter().any(|names| cell(status, names) != Some("Yes")) {
        return Err(Unfit::new("its replication is not running"));
    }
    let (names, primary) = position.source();
    if cell(status, names) != Some(primary) {
        return Err(Unfit::new("its source is not this pool's server"));
    }
    check_filters(status, "Replicate_")
}

/// Servers differ in their names for a column.
fn cell<'a>(status: &'a Reply, names: &[&str]) -> Option<&'a str> {
    status.named_cells().find(|(name, _)| names.contains(&name.as_str())).map(|(_, cell)| cell)
}

fn check_filters(status: &Reply, prefix: &str) -> Result<(), Unfit> {
    match status.named_cells().find(|(name, cell)| name.starts_with(prefix) && !cell.is_empty()) {
        Some((name, _)) => Err(Unfit(format!("it has a filter: {name}"))),
        None => Ok(()),
    }
}
