//! Why a borrower under `multiplex` has to keep its connection, and which statements say so in their text.

use borsh::{BorshDeserialize, BorshSerialize};

use super::classify::Effect;
use super::lex::{Sql, is};

const DEFINING: [&str; 5] = ["CREATE", "ALTER", "DROP", "RENAME", "TRUNCATE"];
/// What a session holds nothing of.
const OBJECTS: [&str; 9] =
    ["TABLE", "TABLES", "INDEX", "VIEW", "TRIGGER", "PROCEDURE", "FUNCTION", "EVENT", "SEQUENCE"];
const BEFORE_OBJECTS: [&str; 5] = ["OR", "REPLACE", "UNIQUE", "FULLTEXT", "SPATIAL"];

/// Other processes read the numbers, so new ones go last.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, BorshSerialize, BorshDeserialize)]
pub enum Pin {
    Transaction,
    UnreadResult,
    Lock,
    Variable,
    TemporaryTable,
    Unknown,
    Error,
    Warning,
    FoundRows,
    ConnectionId,
}

impl Pin {
    /// With a label and a description.
    const ALL: [(Self, &str, &str); 10] = [
        (Self::Transaction, "transaction", "a transaction"),
        (Self::UnreadResult, "unread_result", "an unbuffered result"),
        (Self::Lock, "lock", "a lock"),
        (Self::Variable, "variable", "a variable"),
        (Self::TemporaryTable, "temporary_table", "a temporary table"),
        (Self::Unknown, "statement", "a statement of unknown effect"),
        (Self::Error, "error", "an error"),
        (Self::Warning, "warning", "a warning"),
        (Self::FoundRows, "found_rows", "SQL_CALC_FOUND_ROWS"),
        (Self::ConnectionId, "connection_id", "a read of its id"),
    ];

    pub fn labels() -> [&'static str; 10] {
        Self::ALL.map(|(_, label, _)| label)
    }

    /// Whether it lasts only through the next statement.
    pub fn is_passing(self) -> bool {
        matches!(self, Self::Error | Self::Warning | Self::FoundRows)
    }

    /// Whether the pool ends it rather than let a deadlock stand.
    pub fn may_be_given_up(self) -> bool {
        matches!(self, Self::Error | Self::Warning)
    }

    /// Never zero.
    pub fn number(self) -> u64 {
        self as u64 + 1
    }

    pub fn from_number(number: u64) -> Option<Self> {
        Self::ALL.into_iter().map(|(pin, ..)| pin).find(|pin| pin.number() == number)
    }

    pub fn label(self) -> &'static str {
        Self::ALL[self as usize].1
    }

    pub fn describe(self) -> &'static str {
        Self::ALL[self as usize].2
    }
}

/// A statement that begins or ends a pin which need not last until the return.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Hold {
    LockTables,
    /// Also the start of a transaction.
    UnlockTables,
    /// `SET TRANSACTION`, with no scope.
    NextTransaction,
}

pub fn hold(sql: Sql, effect: Effect) -> Option<Hold> {
    if !matches!(effect, Effect::Transaction | Effect::State | Effect::Unknown) {
        return None;
    }
    let mut words = sql.words();
    let first = words.next()?;
    let second = words.next().unwrap_or_default();
    match &*first.to_ascii_uppercase() {
        b"LOCK" if is(second, &["TABLE", "TABLES"]) => Some(Hold::LockTables),
        b"UNLOCK" if is(second, &["TABLE", "TABLES"]) => Some(Hold::UnlockTables),
        b"BEGIN" | b"START" if effect == Effect::Transaction => Some(Hold::UnlockTables),
        b"SET" if is(second, &["TRANSACTION"]) => Some(Hold::NextTransaction),
        _ => None,
    }
}

/// What a statement with this effect may leave that its borrower needs later, beside its `hold` and named locks.
pub fn pin(sql: Sql, effect: Effect) -> Option<Pin> {
    if effect < Effect::State || hold(sql, effect).is_some() {
        return None;
    }
    let words = || sql.words();
    if let Some(pin) = named_pin(words()) {
        return Some(pin);
    }
    if effect == Effect::Syntax {
        return Some(Pin::Unknown);
    }
    let has = |wanted: &[&str]| words().any(|word| is(word, wanted));
    let first = words().next().unwrap_or_default();
    let object = words().skip(1).find(|word| !is(word, &BEFORE_OBJECTS)).unwrap_or_default();
    if is(first, &DEFINING) && (is(object, &OBJECTS) || is(first, &["TRUNCATE"])) {
        let copies_table = is(first, &["CREATE"]) && words().filter(|word| is(word, &["TABLE"])).count() > 1;
        let has_query = copies_table || has(&["SELECT"]) || has(&["VALUES"]) && !has(&["PARTITION"]);
        // A view's query does not run.
        if !has_query || is(object, &["VIEW"]) {
            return None;
        }
    }
    if is(first, &["DESCRIBE", "DESC", "EXPLAIN"]) && !has(&["(", "ANALYZE"]) {
        return None;
    }
    if effect == Effect::State && has(&["SQL_CALC_FOUND_ROWS"]) {
        return Some(Pin::FoundRows);
    }
    Some(Pin::Unknown)
}

/// The first variable or temporary table that these words name.
fn named_pin<'a>(words: impl Iterator<Item = &'a [u8]>) -> Option<Pin> {
    let mut words = words.peekable();
    let mut previous = &b""[..];
    while let Some(word) = words.next() {
        let next = words.peek().copied().unwrap_or_default();
        let is_user_variable = word == b"@" && next != b"@" && previous != b"@";
        if is_user_variable || is(word, &["NEXTVAL"]) || is(word, &["NEXT"]) && is(next, &["VALUE"]) {
            return Some(Pin::Variable);
        }
        if is(word, &["TEMPORARY"]) {
            return Some(Pin::TemporaryTable);
        }
        previous = word;
    }
    None
}

#[cfg(test)]
mod tests {
    use super::Pin::*;
    use super::*;
    use crate::sql::classify;

    #[test]
    fn only_what_leaves_something_for_its_borrower_pins() {
        for (sql, expected) in [
            ("INSERT INTO t VALUES ('@a', @@version)", None),
            ("create table t (a int default 1)", None),
            ("CREATE OR REPLACE VIEW v AS SELECT mine()", None),
            ("CREATE UNIQUE INDEX i ON t (a)", None),
            ("ALTER TABLE t ADD b INT;", None),
            ("TRUNCATE t", None),
            ("DESCRIBE t", None),
            ("EXPLAIN SELECT mine()", Some(Unknown)),
            ("CREATE TABLE t SELECT mine()", Some(Unknown)),
            ("CREATE TABLE t AS VALUES (mine())", Some(Unknown)),
            ("CREATE TABLE t TABLE u ORDER BY mine()", Some(Unknown)),
            ("DROP TABLE t; DO mine()", Some(Unknown)),
            ("DROP DATABASE d", Some(Unknown)),
            ("DROP PREPARE event", Some(Unknown)),
            ("SET TRANSACTION ISOLATION LEVEL READ COMMITTED", None),
            ("CALL p(@@version)", Some(Unknown)),
            ("CREATE /**/ temporary TABLE t (a INT)", Some(TemporaryTable)),
            ("lock tables t write", None),
            ("LOCK TABLES t WRITE; DO 1", Some(Unknown)),
            ("LOCK INSTANCE FOR BACKUP", Some(Unknown)),
            ("SELECT a FROM t WHERE b = @b", None),
            ("SELECT SQL_CALC_FOUND_ROWS @a := 1", Some(Variable)),
            ("SELECT SQL_CALC_FOUND_ROWS mine()", Some(Unknown)),
            ("SELECT SQL_CALC_FOUND_ROWS a FROM t", Some(FoundRows)),
            ("SET TRANSACTION READ ONLY; SELECT SQL_CALC_FOUND_ROWS a FROM t", Some(Unknown)),
            ("SELECT SQL_CALC_FOUND_ROWS a FROM t; LOCK TABLES t WRITE", Some(Unknown)),
            ("SELECT NEXT VALUE FOR s", Some(Variable)),
        ] {
            let (effect, _) = classify(Sql::plain(sql.as_bytes()));
            assert_eq!(pin(Sql::plain(sql.as_bytes()), effect), expected, "{sql}");
        }
        assert!(Pin::ALL.iter().all(|(pin, _, text)| Pin::from_number(pin.number()).unwrap().describe() == *text));
    }
}
