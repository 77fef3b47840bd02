//! What the report calls each kind of finding, and its remedy.

use super::kind::Kind;
use crate::sql::Pin;

pub fn title(kind: Kind) -> &'static str {
    match kind {
        Kind::Pin(pin) => pin.describe(),
        Kind::Unresettable => "a session that needs a reset, on a connection that cannot be reset",
        Kind::EarlierStatement => "a statement that asks about an earlier one",
        Kind::SecondBorrowing => "a second PDO or link while another is open",
        Kind::SecondConnection => "a second connection while one is pinned",
        Kind::ThirdConnection => "a further connection while two are pinned",
    }
}

pub fn remedy(kind: Kind) -> &'static str {
    match kind {
        Kind::Pin(Pin::Transaction) => "Commit sooner, and do slow work outside the transaction.",
        Kind::Pin(Pin::UnreadResult) => "Buffer the result, or read it to its end before other work.",
        Kind::Pin(Pin::Lock) => "Release the lock sooner, or keep such locks outside the database.",
        Kind::Pin(Pin::Variable) => {
            "Unless it is a plain SET, it pins until the return. Use a window function, or close the connection sooner."
        }
        Kind::Pin(Pin::TemporaryTable) => "It pins until the return. Use a subquery, or close the connection sooner.",
        Kind::Pin(Pin::Unknown) => {
            "It pins until the return. Move set-up to the option init, check for a trigger, or close sooner."
        }
        Kind::Pin(Pin::Error) => "It pins through the next statement. Avoid the error.",
        Kind::Pin(Pin::Warning) => "It pins through the next statement. Avoid the warning; SHOW WARNINGS names it.",
        Kind::Pin(Pin::FoundRows) => {
            "It pins through the next statement. Ask for FOUND_ROWS() at once, or use COUNT(*)."
        }
        Kind::Pin(Pin::ConnectionId) => "It pins until the return. Read the id only where it is needed.",
        Kind::Unresettable => {
            "Avoid the statement, or remove what bars a reset: init_connect, or MariaDB's limits on the account."
        }
        Kind::EarlierStatement => {
            "It gets error 2000 if the connection has changed in between. Run both in one transaction."
        }
        Kind::SecondBorrowing => "None is needed with multiplex. Without it, host_max can deadlock.",
        Kind::SecondConnection => "None is needed: with multiplex, the pool keeps a connection free for this.",
        Kind::ThirdConnection => "Such requests can deadlock under host_max. End one transaction or lock first.",
    }
}
