//! What a primary has committed, and how to tell that a replica has all of that and nothing of its own.

use super::gtid::Gtids;
use super::unfit::Unfit;

/// How long a replica may take to catch up. On MySQL, zero would be for ever.
const WAIT_SECONDS: &str = "0.05";
/// MySQL's highest transaction number.
const LAST_NUMBER: i64 = i64::MAX - 1;

const LAGS: &str = "it lags behind the primary";
const HAS_DIVERGED: &str = "it has diverged: it has transactions that the primary lacks";

pub enum Position {
    MariaDb {
        server_id: String,
        /// The last transaction of each domain.
        latest: Gtids,
        /// The last of each server too.
        known: Gtids,
    },
    MySql {
        uuid: String,
        executed: String,
    },
}

impl Position {
    /// To be read on a replica at its login, for `check_replica`.
    pub const OF_MARIADB_REPLICA: &str = "SELECT @@gtid_slave_pos LIMIT 1";

    /// For a query on the primary. That may itself be a replica, with transactions that are not in its binary log.
    pub fn columns(is_mariadb: bool) -> &'static str {
        if is_mariadb {
            "@@global.server_id, @@gtid_binlog_state, @@gtid_slave_pos"
        } else {
            "@@server_uuid, @@global.gtid_mode, @@global.gtid_executed"
        }
    }

    /// From the cells of `columns`.
    pub fn read(cells: &[Option<String>], is_mariadb: bool) -> Result<Self, Unfit> {
        let [Some(server), Some(second), Some(third)] = cells else { return Err(Unfit::unreadable()) };
        if is_mariadb {
            let known = parse(second)?.with(&parse(third)?);
            return Ok(Self::MariaDb { server_id: server.clone(), latest: known.latest(), known });
        }
        if second != "ON" {
            return Err(Unfit::new("its gtid_mode is not ON"));
        }
        // They go into SQL between plain quotes.
        let is_plain = |text: &str| text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-:,_\n".contains(&byte));
        if !is_plain(server) || !is_plain(third) {
            return Err(Unfit::unreadable());
        }
        Ok(Self::MySql { uuid: server.clone(), executed: third.clone() })
    }

    /// The columns of a replica's status that can name the primary, and what they must show.
    pub(super) fn source(&self) -> (&'static [&'static str], &str) {
        match self {
            Self::MariaDb { server_id, .. } => (&["Master_Server_Id"], server_id),
            Self::MySql { uuid, .. } => (&["Source_UUID", "Master_UUID"], uuid),
        }
    }

    /// For the replica. A read in the same statement would take its snapshot too early.
    pub fn wait_sql(&self) -> String {
        match self {
            Self::MariaDb { latest, .. } => format!("SELECT MASTER_GTID_WAIT('{latest}', {WAIT_SECONDS}) a LIMIT 1"),
            Self::MySql { executed, .. } => {
                format!("SELECT WAIT_FOR_EXECUTED_GTID_SET('{executed}', {WAIT_SECONDS}) a LIMIT 1")
            }
        }
    }

    /// For the cell of `wait_sql`.
    pub fn check_wait(cell: Option<&str>) -> Result<(), Unfit> {
        if cell == Some("0") { Ok(()) } else { Err(Unfit::new(LAGS)) }
    }

    /// For a query on the replica.
    pub fn replica_columns(&self) -> String {
        match self {
            Self::MariaDb { .. } => {
                "@@global.server_id, @@gtid_binlog_state, @@gtid_slave_pos, @@replicate_events_marked_for_skip".into()
            }
            // It may already have later transactions of the primary's.
            Self::MySql { uuid, executed } => {
                format!("GTID_SUBSET(@@global.gtid_executed, '{uuid}:1-{LAST_NUMBER},{executed}') a")
            }
        }
    }

    /// For the cells of `replica_columns`. `at_login` is a MariaDB's position from before this one was read.
    pub fn check_replica(&self, cells: &[Option<String>], at_login: &str) -> Result<(), Unfit> {
        match (self, cells) {
            (Self::MySql { .. }, [Some(is_subset)]) if is_subset == "1" => Ok(()),
            (Self::MySql { .. }, [_]) => Err(Unfit::new(HAS_DIVERGED)),
            (Self::MariaDb { latest, known, .. }, [Some(id), Some(logged), Some(applied), Some(marked)]) => {
                let id = id.parse().map_err(|_| Unfit::unreadable())?;
                let has_own = !known.of_server(id).reaches(&parse(logged)?.of_server(id));
                // Numbers alone do not tell this primary from another with the same server id.
                let was_ahead = !latest.reaches(&parse(at_login)?);
                if has_own || was_ahead {
                    return Err(Unfit::new(HAS_DIVERGED));
                }
                if marked != "REPLICATE" {
                    return Err(Unfit::new("it has a filter: replicate_events_marked_for_skip"));
                }
                // The wait goes by the highest number that it has ever seen, also before a RESET MASTER.
                if parse(applied)?.reaches(latest) { Ok(()) } else { Err(Unfit::new(LAGS)) }
            }
            _ => Err(Unfit::unreadable()),
        }
    }
}

fn parse(text: &str) -> Result<Gtids, Unfit> {
    Gtids::parse(text).ok_or_else(Unfit::unreadable)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn cells(texts: &[&str]) -> Vec<Option<String>> {
        texts.iter().map(|text| Some(text.to_string())).collect()
    }

    #[test]
    fn a_mariadb_replica_may_have_written_only_what_its_primary_knows() {
        // Server 2 was the primary until transaction 5.
        let position = Position::read(&cells(&["1", "0-1-9", "0-2-5"]), true).unwrap();
        for (logged, applied, at_login, expected) in [
            ("0-2-5", "0-1-9", "0-2-5", Ok(())),
            ("0-2-5,0-1-12", "0-1-12", "0-1-9", Ok(())),
            ("0-2-6", "0-1-9", "", Err(HAS_DIVERGED)),
            ("7-2-1", "0-1-9", "", Err(HAS_DIVERGED)),
            ("", "0-1-12", "0-1-10", Err(HAS_DIVERGED)),
            ("", "0-1-8", "", Err(LAGS)),
        ] {
            let outcome = position.check_replica(&cells(&["2", logged, applied, "REPLICATE"]), at_login);
            assert_eq!(outcome, expected.map_err(Unfit::new), "{logged} {applied} {at_login}");
        }
    }

    #[test]
    fn a_position_that_could_end_its_quotes_is_refused() {
        assert!(Position::read(&cells(&["a-b", "ON", "a-b:1-5:tag_1:2,\nc-d:3"]), false).is_ok());
        assert!(Position::read(&cells(&["a-b", "ON", "a-b:1'"]), false).is_err());
        assert!(Position::read(&cells(&["a\\", "ON", ""]), false).is_err());
    }
}
