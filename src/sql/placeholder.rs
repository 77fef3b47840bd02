//! Finds placeholders for PDO, which asks the driver from PHP 8.4 on.

use super::lex::{Token, first_token};
use super::quote::Escaping;

/// What PDO needs to know about a piece of SQL.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Placeholder {
    None,
    Named,
    Positional,
}

/// Goes through one statement from its start to its end.
#[derive(Clone, Copy, Default)]
pub struct Scanner {
    /// For each of `OPENERS`: one has had no end, so no later one has. To look again would take quadratic time.
    has_no_end: [bool; 4],
}

const OPENERS: [u8; 4] = *b"'\"`/";

impl Scanner {
    /// The first piece of the rest of the statement, and its length.
    pub fn next(&mut self, rest: &[u8]) -> Option<(Placeholder, usize)> {
        let run = |belongs: fn(&u8) -> bool| 1 + rest[1..].iter().take_while(|byte| belongs(byte)).count();
        let is_name = |byte: &u8| byte.is_ascii_alphanumeric() || *byte == b'_';
        Some(match rest {
            [] => return None,
            [b'?', b'?', ..] => (Placeholder::None, run(|byte| *byte == b'?')),
            [b'?', ..] => (Placeholder::Positional, 1),
            [b':', b':', ..] => (Placeholder::None, run(|byte| *byte == b':')),
            [b':', next, ..] if is_name(next) => (Placeholder::Named, run(is_name)),
            _ => (Placeholder::None, self.text_length(rest)?),
        })
    }

    /// As in pdo_mysql, a quote with no end is one byte. Under another `sql_mode` or character set it may end after all.
    fn text_length(&mut self, rest: &[u8]) -> Option<usize> {
        let opener = OPENERS.iter().position(|opener| *opener == rest[0]);
        if opener.is_some_and(|opener| self.has_no_end[opener]) {
            return Some(1);
        }
        let (token, length) = first_token(rest, Escaping::default())?;
        if let (Token::Unterminated, Some(opener)) = (token, opener) {
            self.has_no_end[opener] = true;
            return Some(1);
        }
        Some(length)
    }
}
