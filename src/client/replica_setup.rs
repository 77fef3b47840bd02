//! What a login asks for the sake of `replicas`, on a primary and on a replica. Neither answer changes in a way that
//! matters while the connection lives.

use super::flight::CLEAR_WARNINGS;
use super::server::Server;
use crate::config::Config;
use crate::conn::{Connection, Peer, Result};
use crate::protocol::Command;
use crate::replication::{self, Position, Unfit};
use crate::sql::Dialect;
use crate::sys::wait::Wait;

#[derive(Clone, Copy)]
pub enum Question {
    Binlog,
    Position,
}

/// `server` is as the greeting has shown it.
pub fn push(connection: &mut Connection, config: &Config, server: &Server) -> Result<Option<Question>> {
    if server.peer != Peer::Server {
        return Ok(None);
    }
    if !config.replicas.is_empty() {
        connection.push(Command::Query(replication::binlog_status_sql(server.dialect).as_bytes()))?;
        connection.push(Command::Query(replication::BINLOG_FORMAT_SQL.as_bytes()))?;
        // The first borrower must not see a refusal.
        connection.push(Command::Query(CLEAR_WARNINGS.as_bytes()))?;
        return Ok(Some(Question::Binlog));
    }
    if config.is_replica && server.is_mariadb() {
        connection.push(Command::Query(Position::OF_MARIADB_REPLICA.as_bytes()))?;
        return Ok(Some(Question::Position));
    }
    Ok(None)
}

pub fn receive(connection: &mut Connection, question: Question, server: &mut Server, wait: &Wait) -> Result<()> {
    let reply = connection.reply(wait);
    match question {
        Question::Binlog => {
            let format = connection.reply(wait);
            let _cleared = connection.reply(wait);
            server.binlog_problem = match (reply, format) {
                (Ok(status), Ok(format)) => replication::check_binlog(&status, &format).err(),
                (Err(error), _) | (_, Err(error)) => Some(Unfit::refused(&error, server.dialect)),
            };
        }
        Question::Position => server.position_at_login = reply?.cell(0).unwrap_or_default().into(),
    }
    Ok(())
}

pub fn check_primary(primary: &Server) -> std::result::Result<(), Unfit> {
    check_peer(primary)?;
    if !primary.has_plain_init {
        return Err(Unfit::new("the option init has more than SETs, and must not run on a replica"));
    }
    primary.binlog_problem.clone().map_or(Ok(()), Err)
}

pub fn check_replica(replica: &Server, primary: &Server) -> std::result::Result<(), Unfit> {
    check_peer(replica)?;
    if series(replica.dialect) != series(primary.dialect) {
        return Err(Unfit(format!("its version is {}, and the primary's is {}", replica.version, primary.version)));
    }
    Ok(())
}

/// Two commands to a proxy may reach two servers. Aurora's readers and Galera's nodes have no position to wait for.
fn check_peer(server: &Server) -> std::result::Result<(), Unfit> {
    if server.peer != Peer::Server {
        return Err(Unfit(format!("it is {}, whose position cannot be relied on", server.peer.name())));
    }
    if server.dialect == Dialect::Unknown {
        return Err(Unfit::new("it is neither MariaDB nor MySQL"));
    }
    Ok(())
}

/// Without the last part of the version.
fn series(dialect: Dialect) -> Dialect {
    match dialect {
        Dialect::MySql(version) => Dialect::MySql(version / 100),
        Dialect::MariaDb(version) => Dialect::MariaDb(version / 100),
        Dialect::Unknown => Dialect::Unknown,
    }
}
