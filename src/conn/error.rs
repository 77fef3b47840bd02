//! Errors with the SQLSTATE and number that pdo_mysql would give.

use std::borrow::Cow;
use std::fmt::Display;

use borsh::{BorshDeserialize, BorshSerialize};

use crate::protocol::{ServerError, Violation};

pub type Result<T> = std::result::Result<T, Error>;

#[derive(Clone, Debug, PartialEq, Eq, BorshSerialize, BorshDeserialize)]
pub struct Error {
    pub state: [u8; 5],
    pub code: u16,
    /// A server's is in the session's character set.
    pub message: Vec<u8>,
}

impl Error {
    /// Wrong, missing or expired, and the two servers' codes for too many wrong ones.
    pub const PASSWORD_REFUSALS: [u16; 5] = [1045, 1698, 1862, 3955, 4150];
    pub const DATABASE_REFUSALS: [u16; 2] = [1044, 1049];
    /// A Galera node's answer while it is outside the quorum. Other servers mean an unknown command by it.
    pub const NOT_READY: u16 = 1047;
    pub const NO_SUCH_CHARSET: u16 = 1115;
    pub const ACCOUNT_LIMITS: [u16; 2] = [1203, 1226];
    pub const LOCK_WAIT_TIMEOUT: u16 = 1205;
    pub const DEADLOCK: u16 = 1213;
    pub const READ_ONLY: u16 = 1290;
    pub const CANNOT_PREPARE: u16 = 1295;
    pub const TOO_MANY_PREPARED: u16 = 1461;
    pub const PASSWORD_EXPIRED: u16 = 1820;
    pub const CANNOT_CONNECT: u16 = 2002;
    pub const OUT_OF_MEMORY: u16 = 2008;
    pub const OVERSIZED: u16 = 2020;
    pub const TLS: u16 = 2026;
    pub const AUTHENTICATION: u16 = 2054;
    /// It has no code of its own. No framework takes these words for a lost connection.
    pub const OTHER_SERVER: &str =
        "Under multiplex a PDO stays on the server that it has used, and that cannot be reached";

    /// An error of the client's own making.
    pub fn client(code: u16, message: impl Into<String>) -> Self {
        Self { state: *b"HY000", code, message: message.into().into() }
    }

    pub fn text(&self) -> Cow<'_, str> {
        String::from_utf8_lossy(&self.message)
    }

    /// A deadlock always does. The others do on some servers, or under some settings.
    pub fn may_undo_transaction(&self) -> bool {
        matches!(self.code, 1020 | Self::LOCK_WAIT_TIMEOUT | 1206 | Self::DEADLOCK)
    }

    /// The server may hang up after it.
    pub fn may_hang_up(&self) -> bool {
        matches!(self.code, 1053 | 1317 | 1927 | 4031)
    }

    /// Whether the same command would meet it again at once.
    pub fn is_repeatable(&self) -> bool {
        // MariaDB's `max_statement_time`, and MySQL's `max_execution_time`.
        let is_timeout = matches!(self.code, 1969 | 3024);
        !self.may_undo_transaction() && !self.may_hang_up() && !is_timeout
    }

    /// As pdo_mysql reports it for a login.
    pub fn at_login(self) -> Self {
        Self { state: *b"HY000", ..self }
    }

    /// A login's, as mysqli reports it for a change of user: with the server's SQLSTATE.
    pub fn at_change_of_user(self) -> Self {
        let state = match self.code {
            1045 | 1698 => *b"28000",
            code if Self::DATABASE_REFUSALS.contains(&code) => *b"42000",
            _ => self.state,
        };
        Self { state, ..self }
    }

    /// Whether it is the client's own, or a login's. Another's text may quote values from a statement.
    pub fn quotes_no_statement(&self) -> bool {
        const OTHER_REFUSALS: [u16; 9] = [1040, Error::NOT_READY, Error::READ_ONLY, 1053, 1129, 1130, 3118, 3159, 4151];
        let known = [&Self::PASSWORD_REFUSALS[..], &Self::ACCOUNT_LIMITS, &OTHER_REFUSALS, &Self::DATABASE_REFUSALS];
        (2000..3000).contains(&self.code) || known.iter().any(|codes| codes.contains(&self.code))
    }

    /// Frameworks reconnect on exactly this text.
    pub fn gone_away() -> Self {
        Self::client(2006, "MySQL server has gone away")
    }

    pub fn cancelled() -> Self {
        Self::client(2050, "The coroutine was cancelled while it waited for the server; the statement may still run")
    }

    pub fn connect_timed_out() -> Self {
        Self::client(Self::CANNOT_CONNECT, "Connection timed out")
    }

    pub fn unknown_charset() -> Self {
        Self::client(2019, "Unknown character set")
    }

    pub fn is_other_server(&self) -> bool {
        self.message.starts_with(Self::OTHER_SERVER.as_bytes())
    }

    pub fn tls(why: impl Display) -> Self {
        Self::client(Self::TLS, format!("SSL connection error: {why}"))
    }

    pub fn packet_too_large() -> Self {
        Self { state: *b"08S01", code: 1153, message: "Got a packet bigger than 'max_allowed_packet' bytes".into() }
    }

    pub fn cannot_prepare() -> Self {
        let why = "The server cannot prepare this statement; in a pipeline it can have parameters only with \
            PDO::ATTR_EMULATE_PREPARES";
        Self::client(Self::CANNOT_PREPARE, why)
    }

    /// PDO's own, which has no number.
    pub fn parameter_count() -> Self {
        Self { state: *b"HY093", code: 0, message: Vec::new() }
    }

    pub fn is_pdos(&self) -> bool {
        self.code == 0
    }

    pub fn over_memory_limit() -> Self {
        Self::client(
            Self::OUT_OF_MEMORY,
            "The result does not fit in memory_limit; fetch less, or turn PDO::MYSQL_ATTR_USE_BUFFERED_QUERY off",
        )
    }
}

impl From<ServerError> for Error {
    fn from(ServerError { state, code, message }: ServerError) -> Self {
        Self { state, code, message }
    }
}

impl From<Error> for ServerError {
    fn from(Error { state, code, message }: Error) -> Self {
        Self { state, code, message }
    }
}

impl From<Violation> for Error {
    fn from(violation: Violation) -> Self {
        match violation {
            Violation::Malformed(why) => Self::client(2027, format!("Malformed packet: {why}")),
            Violation::Goodbye => Self::gone_away(),
            Violation::Oversized => {
                Self::client(Self::OVERSIZED, "The server sent a packet that is too large for its place")
            }
            Violation::OutOfMemory => Self::client(Self::OUT_OF_MEMORY, "MySQL client ran out of memory"),
        }
    }
}
