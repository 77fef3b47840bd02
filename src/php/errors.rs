//! The exceptions that we throw ourselves. PDO throws those of a statement.

use std::time::Duration;

use ext_php_rs::types::Zval;
use ext_php_rs::zend::ce;

use super::zend::class::{self, Class};
use super::zend::exception::{throw, throw_with};
use super::zend::{Php, Thrown, array, string, value};
use crate::client::BorrowError;
use crate::client::registry::Refusal;
use crate::config::{self, Config};

pub const MODE_IN_DOUBT: &str = "Cannot quote: after this use of SET STATEMENT the server has not shown its sql_mode. \
    Run SET sql_mode = @@sql_mode first";

pub static PDO_EXCEPTION: Class = Class::new();
static TIMEOUT: Class = Class::new();

pub fn register() {
    PDO_EXCEPTION.set(class::find("pdoexception"));
    let parent = (|| PDO_EXCEPTION.get()) as fn() -> _;
    TIMEOUT.set(Some(class::register("RustPool\\TimeoutException", |class| class.extends((parent, "PDOException")))));
}

pub fn invalid(message: &str) -> Thrown {
    throw(ce::value_error(), message)
}

/// Thrown in every error mode.
pub fn failure(message: &str) -> Thrown {
    throw_with(PDO_EXCEPTION.get(), message, [("code", string("HY000")), error_info("HY000", None, message)])
}

pub fn timeout(message: &str) -> Thrown {
    throw_with(TIMEOUT.get(), message, [("code", string("HYT00")), error_info("HYT00", None, message)])
}

pub fn refusal(refusal: Refusal) -> Thrown {
    match refusal {
        Refusal::Invalid(why) => invalid(&why.0),
        Refusal::Unavailable(why) => failure(&why),
    }
}

pub fn borrow_failed(error: BorrowError, config: &Config, waited: Option<Duration>) -> Thrown {
    match error {
        BorrowError::TimedOut(_) | BorrowError::Deadlock(_) => timeout(&borrow_message(&error, config, waited)),
        BorrowError::Cancelled => failure(&borrow_message(&error, config, waited)),
        BorrowError::Connect(error) => {
            let message =
                [b"SQLSTATE[", &error.state[..], format!("] [{}] ", error.code).as_bytes(), &error.message].concat();
            let info = error_info(error.state, Some(error.code), &error.message);
            throw_with(PDO_EXCEPTION.get(), &message, [("code", value(error.code)), info])
        }
    }
}

/// No wording of ours may be one that frameworks take for a lost connection.
pub fn borrow_message(error: &BorrowError, config: &Config, waited: Option<Duration>) -> String {
    let name = &config.name;
    match error {
        BorrowError::TimedOut(doing) => {
            format!("{name}: no connection within {} s ({doing})", waited.unwrap_or_default().as_secs_f64())
        }
        BorrowError::Deadlock(cause) => format!("{name}: a deadlock of connections: {cause}"),
        BorrowError::Cancelled => format!("{name}: the coroutine was cancelled while it waited for a connection"),
        BorrowError::Connect(error) => error.text().into(),
    }
}

/// Checks a `$timeout` argument. `None` is for ever.
pub fn timeout_argument(seconds: f64) -> Php<Option<Duration>> {
    config::seconds(seconds).ok_or_else(|| invalid("$timeout must be a number of seconds, 0 or more, or null"))
}

fn error_info(state: impl AsRef<[u8]>, code: Option<u16>, message: impl AsRef<[u8]>) -> (&'static str, Zval) {
    ("errorInfo", array([string(state), value(code), string(message)].map(|item| (Zval::new(), item))))
}
