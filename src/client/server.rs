//! What a connection's login has shown of its server and its account.

use borsh::{BorshDeserialize, BorshSerialize};

use crate::config::Config;
use crate::conn::Peer;
use crate::replication::Unfit;
use crate::session::{Home, Settings};
use crate::sql::{Dialect, Pin};

#[derive(Clone, Default, BorshSerialize, BorshDeserialize)]
pub struct Server {
    pub version: String,
    /// What mysqli shows. Behind a proxy, they are the proxy's.
    pub greeting_version: String,
    pub greeting_collation: u8,
    /// As `PDO::ATTR_CONNECTION_STATUS` words it.
    pub transport: String,
    pub(super) dialect: Dialect,
    pub(super) peer: Peer,
    pub(super) max_packet: usize,
    /// Tells the servers behind one address apart.
    pub(super) identity: String,
    /// A hash of that.
    pub(super) word: u64,
    /// It is a MariaDB before 11.1, which has other names for a transaction's variables.
    pub(super) has_old_names: bool,
    pub(super) origin: Origin,
    /// A reset brings back neither of these.
    pub(super) database: Option<String>,
    pub(super) role: Option<String>,
    /// It runs at login only, and may depend on the database.
    pub(super) has_init_connect: bool,
    /// `init` has nothing but SETs that are settings, and that do not depend on the database.
    pub(super) has_plain_init: bool,
    /// Those of its statements that are settings.
    pub(super) init_settings: Settings,
    /// What `init` leaves that each borrower needs for itself.
    pub(super) init_pin: Option<Pin>,
    /// With `replicas`: why its binary log may lack some of its changes.
    pub(super) binlog_problem: Option<Unfit>,
    /// Only of a MariaDB replica.
    pub(super) position_at_login: String,
}

/// What a login has set, and a reset may not.
#[derive(Clone, Default, BorshSerialize, BorshDeserialize)]
pub(super) struct Origin {
    /// What follows `SET NAMES`: for the login's character set, and for the one that `init` runs under.
    pub login_names: String,
    pub names: String,
    /// MariaDB's limit on the account's statements.
    pub max_statement_time: Option<f64>,
}

impl Server {
    pub fn is_mariadb(&self) -> bool {
        matches!(self.dialect, Dialect::MariaDb(_))
    }

    pub(super) fn home(&self, config: &Config) -> Home {
        let database = config.server.database.as_deref();
        let is_plain = self.has_plain_init && !self.has_init_connect && database.is_none_or(str::is_ascii);
        Home { database: database.map(Into::into), is_plain }
    }
}
