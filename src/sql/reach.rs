//! How far a statement may reach, beyond what `classify` says of it.

use super::dialect::Dialect;
use super::lex::{Piece, Sql, Token, is};
use super::pin::Pin;

/// A server's memory for a statement grows with its lists, by about 500 bytes for each placeholder.
const MOST_LIST_ITEMS: usize = 128;

/// Whether it may change a global variable, a database or a grant.
pub fn may_change_server(sql: Sql) -> bool {
    let mut first = &b""[..];
    let mut position = 0;
    for (token, text) in sql.significant() {
        if position == 0 {
            first = text;
        }
        position = if token == Token::Symbol(b';') { 0 } else { position + 1 };
        let may_change = if token.may_hide_code(text) {
            ["GLOBAL", "PERSIST", "DATABASE", "SCHEMA", "GRANT", "REVOKE"].iter().any(|word| contains(text, word))
        } else if is(first, &["CREATE", "ALTER", "DROP", "RENAME"]) {
            position <= 4 && is(text, &["DATABASE", "SCHEMA", "USER", "ROLE"])
        } else if is(first, &["SET"]) {
            is(text, &["GLOBAL", "PERSIST", "ROLE"])
        } else {
            is(first, &["GRANT", "REVOKE", "FLUSH", "CALL", "EXECUTE", "BEGIN"]) && position > 1
        };
        if may_change {
            return true;
        }
    }
    false
}

/// Whether a write may have a SELECT in it. Quoted text counts too, which spares a large INSERT a second scan.
pub fn may_have_query(sql: &[u8]) -> bool {
    sql.len() > 1 << 10 || contains(sql, "SELECT")
}

/// Whether a hint gives a variable another value while it runs. MySQL reports that as a change of the session.
pub fn has_set_var(sql: Sql) -> bool {
    let is_set_var =
        |(token, text): Piece| token == Token::Blank && text.starts_with(b"/*+") && contains(text, "SET_VAR");
    matches!(sql.dialect, Dialect::MySql(80000..)) && sql.bytes.contains(&b'+') && sql.tokens().any(is_set_var)
}

/// For a statement that ends a transaction.
pub fn is_rollback(sql: Sql) -> bool {
    sql.words().next().is_some_and(|word| is(word, &["ROLLBACK"]))
}

/// Whether it has no subquery and no long list. Servers have answered wrongly at a second execution of others.
pub fn is_simple(sql: Sql) -> bool {
    let mut commas = 0;
    for (position, (token, text)) in sql.significant().enumerate() {
        commas += usize::from(token == Token::Symbol(b','));
        if commas >= MOST_LIST_ITEMS || position > 0 && is(text, &["SELECT", "TABLE"]) {
            return false;
        }
    }
    true
}

/// What a statement of `init` may create that each borrower needs for itself.
pub fn init_pin(sql: Sql) -> Option<Pin> {
    for (token, text) in sql.significant() {
        let has = |word| is(text, &[word]) || token.may_hide_code(text) && contains(text, word);
        if has("TEMPORARY") {
            return Some(Pin::TemporaryTable);
        }
        if has("GET_LOCK") || has("LOCK") {
            return Some(Pin::Lock);
        }
        if has("CALL") || has("EXECUTE") || has("HANDLER") {
            return Some(Pin::Unknown);
        }
    }
    None
}

fn contains(text: &[u8], word: &str) -> bool {
    text.windows(word.len()).any(|part| part.eq_ignore_ascii_case(word.as_bytes()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_may_change_the_server_is_known_in_any_statement_of_a_text() {
        for (sql, expected) in [
            ("set global time_zone = 'UTC'", true),
            ("SET @a = 1, @@GLOBAL.sql_mode = ''", true),
            ("DO 1; DROP DATABASE d", true),
            ("CREATE OR REPLACE SCHEMA d", true),
            ("REVOKE ALL ON d.* FROM u", true),
            ("/*!50000 ALTER DATABASE d CHARSET latin1 */", true),
            ("CALL p()", true),
            ("BEGIN; SET @a = 'global'", false),
            ("CREATE TABLE t (a INT, user INT)", false),
            ("/*!40101 SET NAMES utf8 */", false),
        ] {
            assert_eq!(may_change_server(Sql::plain(sql.as_bytes())), expected, "{sql}");
        }
    }

    #[test]
    fn a_subquery_or_a_long_list_is_not_simple() {
        let list = format!("SELECT 1 FROM t WHERE a IN (?{})", ", ?".repeat(MOST_LIST_ITEMS));
        let all = ["SELECT a, 'select' FROM t WHERE b IN (?, ?)", "SELECT a IN (select b FROM u) FROM t", &list];
        assert_eq!(all.map(|sql| is_simple(Sql::plain(sql.as_bytes()))), [true, false, false]);
    }
}
