//! Errors with the SQLSTATE and number that pdo_mysql would give.

pub type Result<T> = std::result::Result<T, Error>;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Error {
    pub state: [u8; 5],
    pub code: u16,
    pub message: String,
}

impl Error {
    pub const ACCOUNT_LIMITS: [u16; 2] = [1203, 1226];
    pub const LOCK_WAIT_TIMEOUT: u16 = 1205;
    pub const DEADLOCK: u16 = 1213;
    pub const READ_ONLY: u16 = 1290;
    pub(super) const READ_ONLY_MODE: u16 = 1836;
    pub(super) const CANNOT_PREPARE: u16 = 1295;
    pub(super) const TOO_MANY_PREPARED: u16 = 1461;
    pub const CANNOT_CONNECT: u16 = 2002;
    pub(super) const TLS: u16 = 2026;

    /// An error of the client's own making.
    pub fn client(code: u16, message: impl Into<String>) -> Self {
        Self { state: *b"HY000", code, message: message.into() }
    }

    /// Frameworks reconnect on exactly this text.
    pub fn gone_away() -> Self {
        Self::client(2006, "MySQL server has gone away")
    }

    pub(super) fn packet_too_large() -> Self {
        Self { state: *b"08S01", code: 1153, message: "Got a packet bigger than 'max_allowed_packet' bytes".into() }
    }

    pub(super) fn out_of_memory() -> Self {
        Self::client(
            2008,
            "The result does not fit in memory_limit; fetch less, or turn PDO::MYSQL_ATTR_USE_BUFFERED_QUERY off",
        )
    }

    /// Whether the server closes the connection after sending this.
    pub(super) fn is_fatal(&self) -> bool {
        self.state.starts_with(b"08") || matches!(self.code, 1053 | 1927 | 3169 | 4031)
    }
}

impl From<mysql::MySqlError> for Error {
    fn from(error: mysql::MySqlError) -> Self {
        Self { state: error.state.as_bytes().try_into().unwrap_or(*b"HY000"), code: error.code, message: error.message }
    }
}
