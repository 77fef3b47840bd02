//! Why a server takes no part in reads from replicas.

use borsh::{BorshDeserialize, BorshSerialize};

use crate::conn::Error;
use crate::sql::Dialect;

const NEEDS_PRIVILEGE: u16 = 1227;

/// For the log. It has no secret, and no value from a statement.
#[derive(Clone, Debug, PartialEq, Eq, BorshSerialize, BorshDeserialize)]
pub struct Unfit(pub String);

impl Unfit {
    pub fn new(why: &str) -> Self {
        Self(why.into())
    }

    pub fn unreadable() -> Self {
        Self::new("its replication state cannot be read")
    }

    /// For a server's error in a statement of the pool's own.
    pub fn refused(error: &Error, dialect: Dialect) -> Self {
        if error.code != NEEDS_PRIVILEGE {
            return Self(format!("it has refused a check: [{}] {}", error.code, error.text()));
        }
        let privileges = match dialect {
            Dialect::MariaDb(100509..) => "BINLOG MONITOR, SLAVE MONITOR",
            _ => "REPLICATION CLIENT",
        };
        Self(format!("the account cannot see replication filters; it needs GRANT {privileges} ON *.*"))
    }
}
