//! Splits SQL into tokens as the server would.

use super::dialect::{Dialect, Executable};
use super::quote::Escaping;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Token {
    /// White space, a hint, a comment for another server, or the marks and comments of an executable comment.
    Blank,
    /// One that no server looks into.
    Comment,
    /// A keyword, a bare name or a number.
    Word,
    /// Text in any of the three kinds of quotes; holds the quote.
    Quoted(u8),
    /// `/*! … */`, where it is not known what the server makes of it.
    ExecutableComment,
    /// A quote or comment that never ends.
    Unterminated,
    Symbol(u8),
}

impl Token {
    /// Whether the server may run some of this token's text.
    pub fn may_hide_code(self, text: &[u8]) -> bool {
        // Under ANSI_QUOTES the backslash would be no escape, and the text would end elsewhere.
        matches!(self, Self::ExecutableComment | Self::Unterminated)
            || self == Self::Quoted(b'"') && text.contains(&b'\\')
    }

    pub(super) fn is_significant(self) -> bool {
        !matches!(self, Self::Blank | Self::Comment)
    }
}

pub type Piece<'a> = (Token, &'a [u8]);

/// Some SQL, and all that decides how a server reads it.
#[derive(Clone, Copy)]
pub struct Sql<'a> {
    pub bytes: &'a [u8],
    pub escaping: Escaping,
    pub dialect: Dialect,
}

impl<'a> Sql<'a> {
    /// As any server reads it by default.
    pub fn plain(bytes: &'a [u8]) -> Self {
        Self { bytes, escaping: Escaping::default(), dialect: Dialect::Unknown }
    }

    pub(super) fn tokens(self) -> Tokens<'a> {
        Tokens { rest: self, is_in_comment: false }
    }

    /// The tokens that the server's parser gets.
    pub(super) fn significant(self) -> impl Iterator<Item = Piece<'a>> + Clone {
        self.tokens().filter(|(token, _)| token.is_significant())
    }

    /// The texts of the significant tokens.
    pub(super) fn words(self) -> impl Iterator<Item = &'a [u8]> + Clone {
        self.significant().map(|(_, text)| text)
    }

    /// Without the semicolons and the white space at its end, which the server cuts off.
    pub(super) fn trimmed(self) -> Self {
        let last = self.bytes.iter().rposition(|byte| *byte != b';' && !byte.is_ascii_whitespace());
        Self { bytes: &self.bytes[..last.map_or(0, |at| at + 1)], ..self }
    }

    /// With a space for each plain comment.
    pub(super) fn without_comments(self) -> Vec<u8> {
        let mut bytes = Vec::new();
        for (token, text) in self.tokens() {
            bytes.extend_from_slice(if token == Token::Comment { b" " } else { text });
        }
        bytes
    }

    /// With these literals in the place of its first placeholders.
    pub fn filled(self, literals: &[Vec<u8>]) -> Vec<u8> {
        let mut literals = literals.iter();
        let mut bytes = Vec::new();
        for (token, text) in self.tokens() {
            let literal = if token == Token::Symbol(b'?') { literals.next() } else { None };
            bytes.extend_from_slice(literal.map_or(text, Vec::as_slice));
        }
        bytes
    }
}

#[derive(Clone)]
pub(super) struct Tokens<'a> {
    rest: Sql<'a>,
    /// In an executable comment that the server runs.
    is_in_comment: bool,
}

impl<'a> Iterator for Tokens<'a> {
    type Item = Piece<'a>;

    fn next(&mut self) -> Option<Piece<'a>> {
        let sql = self.rest.bytes;
        let (mut token, length) = match sql {
            [] if std::mem::take(&mut self.is_in_comment) => (Token::Unterminated, 0),
            [b'*', b'/', ..] if std::mem::take(&mut self.is_in_comment) => (Token::Blank, 2),
            [b'/', b'*', b'!', ..] | [b'/', b'*', b'M', b'!', ..] => self.executable_comment(),
            _ => first_token(sql, self.rest.escaping)?,
        };
        // MySQL warns about one there.
        if token == Token::Comment && self.is_in_comment {
            token = Token::Blank;
        }
        self.rest.bytes = &sql[length..];
        Some((token, &sql[..length]))
    }
}

impl Tokens<'_> {
    fn executable_comment(&mut self) -> (Token, usize) {
        let sql = self.rest.bytes;
        let (token, length) = match self.rest.dialect.executable(sql) {
            Executable::Runs { start } if !self.is_in_comment => {
                self.is_in_comment = true;
                (Token::Blank, Some(start))
            }
            Executable::Runs { .. } | Executable::Unsure => (Token::ExecutableComment, comment_length(sql)),
            Executable::Skipped => (Token::Blank, skipped_length(sql)),
            Executable::Plain => (Token::Comment, comment_length(sql)),
        };
        length.map_or((Token::Unterminated, sql.len()), |length| (token, length))
    }
}

/// It takes an executable comment for a plain one.
pub(super) fn first_token(sql: &[u8], escaping: Escaping) -> Option<(Token, usize)> {
    let is_space = |byte: &u8| matches!(byte, b' ' | b'\t'..=b'\r');
    let (token, length) = match *sql {
        [] => return None,
        [first, ..] if is_space(&first) => (Token::Blank, Some(sql.iter().take_while(|byte| is_space(byte)).count())),
        [b'#', ..] | [b'-', b'-'] | [b'-', b'-', 0..=b' ' | 0x7f, ..] => (Token::Comment, Some(line_length(sql))),
        [b'/', b'*', b'+', ..] => (Token::Blank, comment_length(sql)),
        [b'/', b'*', ..] => (Token::Comment, comment_length(sql)),
        [quote @ (b'\'' | b'"' | b'`'), ..] => (Token::Quoted(quote), quoted_length(sql, escaping)),
        [first, ..] if is_word(first) => (Token::Word, Some(word_length(sql, escaping))),
        [other, ..] => (Token::Symbol(other), Some(1)),
    };
    Some(length.map_or((Token::Unterminated, sql.len()), |length| (token, length)))
}

/// Whether a token's text is one of these words, in any case.
pub(super) fn is(text: &[u8], words: &[&str]) -> bool {
    words.iter().any(|word| text.eq_ignore_ascii_case(word.as_bytes()))
}

fn is_word(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'$' | 0x80..)
}

fn word_length(sql: &[u8], escaping: Escaping) -> usize {
    let mut length = 0;
    while sql.get(length).copied().is_some_and(is_word) {
        length += escaping.step(&sql[length..]);
    }
    length
}

fn line_length(sql: &[u8]) -> usize {
    sql.iter().position(|byte| *byte == b'\n').unwrap_or(sql.len())
}

fn comment_length(sql: &[u8]) -> Option<usize> {
    Some(sql[2..].windows(2).position(|pair| pair == b"*/")? + 4)
}

/// A comment for a later version may hold plain ones.
fn skipped_length(sql: &[u8]) -> Option<usize> {
    let mut at = 2;
    loop {
        match sql.get(at..at + 2)? {
            b"*/" => return Some(at + 2),
            b"/*" => at += comment_length(&sql[at..])?,
            _ => at += 1,
        }
    }
}

fn quoted_length(sql: &[u8], escaping: Escaping) -> Option<usize> {
    let quote = sql[0];
    let mut at = 1;
    loop {
        at += match *sql.get(at)? {
            b'\\' if escaping.backslashes && quote != b'`' => 2,
            byte if byte == quote && sql.get(at + 1) == Some(&quote) => 2,
            byte if byte == quote => return Some(at + 1),
            _ => escaping.step(&sql[at..]),
        };
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_executable_comment_is_the_sql_that_this_server_would_run() {
        let versions = "/*!50000 a*/ /*!50700 b*/ /*!80402 c*/ /*!80403 d*/ /*!100000 e*/ /*M! f*/ /*M!110000 g*/";
        for (version, sql, expected) in [
            ("8.4.2", versions, "a b c"),
            ("5.7.44", versions, "a b 0 e"),
            ("10.11.6-MariaDB", versions, "a e f"),
            ("8.4.2", "a /*! b /* c */ '*/' -- */\n */ d /*!12 */", "a b '*/' d 12"),
            ("8.4.2", "a /*!99999 ' /* b */ c */ d /*+ ' */ e", "a d e"),
            ("8.4.2", "a /*! b /*!99999 c */ d */ e */", "a b d e * /"),
        ] {
            let sql = Sql { dialect: Dialect::of(version), ..Sql::plain(sql.as_bytes()) };
            assert_eq!(sql.words().collect::<Vec<_>>().join(&b' '), expected.as_bytes(), "{version}");
        }
    }

    #[test]
    fn one_that_may_be_read_in_another_way_hides_code() {
        for (version, sql) in [
            ("", "/*! a */"),
            ("8.4.2", "/*! a"),
            ("8.4.2", "/*! /*! a */ */"),
            ("8.4.2", "/*!5000012 */"),
            ("10.11.6-MariaDB", "/*!99997 a */"),
        ] {
            let sql = Sql { dialect: Dialect::of(version), ..Sql::plain(sql.as_bytes()) };
            assert!(sql.significant().any(|(token, text)| token.may_hide_code(text)), "{version}");
        }
    }
}
