//! What the text of a plain read says about where it may run.

use std::hash::{BuildHasher, Hasher};

use foldhash::fast::FixedState;

use super::lex::{Sql, Token, is};

/// Each server has its own.
const SYSTEM_DATABASES: [&str; 4] = ["information_schema", "performance_schema", "mysql", "sys"];
/// They tell of the server or the login, or use its own clock, locks or tables of time zones.
const SERVERS_FUNCTIONS: [&str; 7] =
    ["CONVERT_TZ", "IS_FREE_LOCK", "IS_USED_LOCK", "USER", "UUID", "UUID_SHORT", "VERSION"];
/// The same, and they need no bracket.
const SERVERS_KEYWORDS: [&str; 3] = ["CURRENT_ROLE", "CURRENT_USER", "SYSDATE"];

/// A hash of some SQL without its values and comments. Lists of any length have the same.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Shape(u64);

impl Shape {
    pub fn of(sql: Sql) -> Self {
        let mut hasher = FixedState::default().build_hasher();
        for (token, text) in sql.significant() {
            let is_value = match token {
                Token::Word => text[0].is_ascii_digit() || is(text, &["NULL", "TRUE", "FALSE"]),
                other => matches!(other, Token::Quoted(b'\'' | b'"') | Token::Symbol(b'?' | b',' | b'.' | b'-')),
            };
            if !is_value {
                hasher.write(text);
            }
        }
        Self(hasher.finish())
    }
}

pub fn is_system_database(name: &[u8]) -> bool {
    is(name, &SYSTEM_DATABASES)
}

/// Whether a server with the same tables may answer otherwise.
pub fn depends_on_server(sql: Sql) -> bool {
    let mut previous = &b""[..];
    for (token, text) in sql.significant() {
        let depends = match token {
            Token::Symbol(b'@') => true,
            Token::Symbol(b'(') => is(previous, &SERVERS_FUNCTIONS),
            Token::Symbol(b'.') => is_system_database(previous),
            Token::Word => is(text, &SERVERS_KEYWORDS),
            _ => false,
        };
        if depends {
            return true;
        }
        previous = if matches!(token, Token::Quoted(_)) { &text[1..text.len() - 1] } else { text };
    }
    false
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn values_lists_and_comments_make_no_other_shape() {
        let shape = |sql: &str| Shape::of(Sql::plain(sql.as_bytes()));
        let first = shape("SELECT a FROM t WHERE b IN (1) AND c = 'x'");
        assert_eq!(shape("SELECT a /* 7 */ FROM t WHERE b IN (-2.5, NULL, ?)  AND c = \"y\""), first);
        assert_ne!(shape("SELECT a FROM t2 WHERE b IN (1) AND c = 'x'"), first);
        assert_ne!(shape("SELECT a FROM t WHERE b IN (1) AND c > 'x'"), first);
    }

    #[test]
    fn variables_system_tables_and_some_functions_depend_on_the_server() {
        for (sql, expected) in [
            ("SELECT @@hostname", true),
            ("SELECT uuid /**/ ()", true),
            ("SELECT current_user", true),
            ("SELECT * FROM `INFORMATION_SCHEMA` . tables", true),
            ("SELECT * FROM \"mysql\".user", true),
            ("SELECT user, version, mysql, t.sys, NOW() FROM user WHERE a = '@@b uuid()'", false),
        ] {
            assert_eq!(depends_on_server(Sql::plain(sql.as_bytes())), expected, "{sql}");
        }
    }
}
