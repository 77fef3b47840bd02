//! Settings: statements whose whole effect is in their text and lasts, so that running one again gives the same session.
//!
//! The variables on the allow-list do not depend on the database, and do nothing to an idle connection or to the
//! reply to a `USE`. So `wait_timeout`, `lc_messages` and `SET CHARACTER SET` are not among them.

use std::iter::Peekable;

use super::lex::{Piece, Token, significant};
use super::quote::Escaping;

const VARIABLES: &str = include_str!("setting_variables.txt");
/// 64 backticks, each doubled, in their quotes.
const LONGEST_NAME: usize = 130;
/// How the bare words start whose value is not their text.
const NO_LITERALS: [&str; 7] = ["default", "current_", "utc_", "localtime", "sysdate", "rownum", "user"];
/// Character sets that give other meanings to ASCII bytes.
const NOT_ASCII: [&str; 2] = ["swe7", "filename"];
const TRANSACTION_WORDS: [&str; 9] =
    ["isolation", "level", "read", "repeatable", "committed", "uncommitted", "serializable", "only", "write"];

#[derive(Debug, PartialEq, Eq)]
pub enum Setting {
    /// With the database's name.
    Use(String),
    Set,
}

/// `None` for any other statement. A setting's text is read alike under every `Escaping`.
pub fn setting(sql: &[u8]) -> Option<Setting> {
    // The server cuts these off. A comment after the semicolon would be a second statement.
    let sql = &sql[..=sql.iter().rposition(|byte| *byte != b';' && !byte.is_ascii_whitespace())?];
    let mut parser = Parser(significant(sql, Escaping::default()).peekable());
    let found =
        if parser.word("use") { parser.database().map(Setting::Use) } else { parser.set().then_some(Setting::Set) };
    found.filter(|_| parser.0.next().is_none() && sql.is_ascii() && !sql.contains(&b'\\'))
}

struct Parser<I: Iterator>(Peekable<I>);

impl<'a, I: Iterator<Item = Piece<'a>>> Parser<I> {
    fn database(&mut self) -> Option<String> {
        match self.0.next().filter(|(_, name)| name.len() <= LONGEST_NAME)? {
            (Token::Word, name) if !name[0].is_ascii_digit() => Some(str::from_utf8(name).ok()?.into()),
            (Token::Quoted(b'`'), [_, name @ .., _]) => Some(str::from_utf8(name).ok()?.replace("``", "`")),
            _ => None,
        }
    }

    fn set(&mut self) -> bool {
        if !self.word("set") {
            return false;
        }
        let mut is_scoped = self.scope();
        if is_scoped && self.word("transaction") {
            while self.one_of(TRANSACTION_WORDS) || self.symbol(b',') {}
            return true;
        }
        while self.assignment(is_scoped) {
            if !self.symbol(b',') {
                return true;
            }
            is_scoped = self.scope();
        }
        false
    }

    fn assignment(&mut self, is_scoped: bool) -> bool {
        if !is_scoped && self.word("names") {
            return self.literal() && (!self.word("collate") || self.literal());
        }
        if !is_scoped && self.symbol(b'@') {
            // With `@@` and no scope, a transaction's traits hold for the next one only.
            let is_trait = |(_, name): &Piece| starts_with(name, "tx_") || starts_with(name, "transaction_");
            let lasts = self.symbol(b'@')
                && if self.scope() { self.symbol(b'.') } else { !self.0.peek().is_some_and(is_trait) };
            if !lasts {
                return false;
            }
        }
        // With a limit of zero, MySQL does not run the pool's own `DO`.
        let is_limit = self.0.peek().is_some_and(|(_, name)| starts_with(name, "sql_select_limit"));
        let is_zero = |(_, text): &Piece| !text.iter().any(|byte| matches!(byte, b'1'..=b'9'));
        self.one_of(VARIABLES.split_ascii_whitespace())
            && (self.symbol(b'=') || self.symbol(b':') && self.symbol(b'='))
            && !(is_limit && self.0.peek().is_some_and(is_zero))
            && self.literal()
    }

    fn literal(&mut self) -> bool {
        let is_number = |(_, text): Piece| text.iter().all(u8::is_ascii_digit);
        match self.0.next() {
            Some(piece) if is_number(piece) => !self.symbol(b'.') || self.0.next().is_some_and(is_number),
            Some((Token::Symbol(b'-'), _)) => self.0.next().is_some_and(is_number),
            Some((Token::Word, word)) => !NO_LITERALS.iter().chain(&NOT_ASCII).any(|start| starts_with(word, start)),
            Some((Token::Quoted(_), text)) => !NOT_ASCII.iter().any(|start| starts_with(&text[1..], start)),
            _ => false,
        }
    }

    fn scope(&mut self) -> bool {
        self.one_of(["session", "local"])
    }

    fn word(&mut self, word: &str) -> bool {
        self.0.next_if(|(_, text)| text.eq_ignore_ascii_case(word.as_bytes())).is_some()
    }

    fn one_of<'w>(&mut self, words: impl IntoIterator<Item = &'w str>) -> bool {
        words.into_iter().any(|word| self.word(word))
    }

    fn symbol(&mut self, symbol: u8) -> bool {
        self.0.next_if(|(token, _)| *token == Token::Symbol(symbol)).is_some()
    }
}

fn starts_with(text: &[u8], start: &str) -> bool {
    text.get(..start.len()).is_some_and(|text| text.eq_ignore_ascii_case(start.as_bytes()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_setting_is_known_however_it_is_spelt() {
        for sql in [
            "SET NAMES utf8",
            "set names 'utf8mb4' collate 'utf8mb4_unicode_ci';",
            " /* app */ SET\n\ttime_zone=\"+00:00\" ;; \n",
            "SET NAMES 'utf8mb4' COLLATE 'utf8mb4_bin', time_zone='+00:00', SESSION sql_mode=''",
            "SET @@session.tx_read_only = 1, @@SQL_MODE := ANSI, LOCAL max_statement_time = 0.5 -- why",
            "SET character_set_results = NULL, sql_select_limit = 10, max_join_size = -1, tx_isolation = 'READ-COMMITTED'",
            "SET SESSION TRANSACTION ISOLATION LEVEL READ COMMITTED, READ ONLY",
        ] {
            assert_eq!(setting(sql.as_bytes()), Some(Setting::Set), "{sql}");
        }
        for (sql, name) in [("use shop", "shop"), ("use `shop`;", "shop"), ("USE`a``b c`", "a`b c")] {
            assert_eq!(setting(sql.as_bytes()), Some(Setting::Use(name.into())), "{sql}");
        }
    }

    #[test]
    fn what_only_looks_like_one_is_none() {
        for sql in [
            "",
            "SET",
            "SET @@tx_read_only = 1",
            "SET SESSION time_zone = 'UTC', @@transaction_isolation = 'SERIALIZABLE'",
            "SET TRANSACTION READ ONLY",
            "SET GLOBAL time_zone = 'UTC'",
            "SET @@global.time_zone = 'UTC'",
            "SET @time_zone = 'UTC'",
            "SET time_zone = 'UTC', @a = 1",
            "SET time_zone = 'UTC', insert_id = 5",
            "SET time_zone = DEFAULT",
            "SET time_zone = @@global.time_zone",
            "SET time_zone = ?",
            "SET time_zone = mine()",
            "SET time_zone = 'UTC' 'x'",
            "SET time_zone = 'UTC'; DO 1",
            "SET time_zone = 'UTC'; -- a second, empty statement",
            "SET time_zone = 'UTC' /*! , @a = 1 */",
            "SET time_zone = 'UTC\\'",
            "SET time_zone = 'UTC",
            "SET sql_select_limit = 00",
            "SET sql_select_limit = 1 + 1",
            "SET sql_select_limit = CURRENT_TIMESTAMP",
            "SET STATEMENT time_zone = 'UTC' FOR DO 1",
            "SET CHARACTER SET latin1",
            "SET NAMES swe7",
            "SET wait_timeout = 1",
            "USE `é`",
            "USE \"shop\"",
            "USE a; USE b",
        ] {
            assert_eq!(setting(sql.as_bytes()), None, "{sql}");
        }
    }
}
