//! Splits SQL into tokens as the server would.

use super::quote::Escaping;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Token {
    /// White space or a comment.
    Blank,
    /// A keyword, a bare name or a number.
    Word,
    /// Text in any of the three kinds of quotes; holds the quote.
    Quoted(u8),
    /// `/*! … */`, which the server runs.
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
}

pub type Piece<'a> = (Token, &'a [u8]);

/// What PDO needs to know about a piece of SQL.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Placeholder {
    None,
    Named,
    Positional,
}

/// The tokens but for white space and comments.
pub fn significant(sql: &[u8], escaping: Escaping) -> impl Iterator<Item = Piece<'_>> {
    tokens(sql, escaping).filter(|(token, _)| *token != Token::Blank)
}

pub(super) fn tokens(mut sql: &[u8], escaping: Escaping) -> impl Iterator<Item = Piece<'_>> {
    std::iter::from_fn(move || {
        let (token, length) = first_token(sql, escaping)?;
        let (text, rest) = sql.split_at(length);
        sql = rest;
        Some((token, text))
    })
}

/// The first piece of `sql` and its length, for PDO's placeholder parser.
pub fn first_placeholder(sql: &[u8]) -> Option<(Placeholder, usize)> {
    let run = |belongs: fn(&u8) -> bool| 1 + sql[1..].iter().take_while(|byte| belongs(byte)).count();
    let is_name = |byte: &u8| byte.is_ascii_alphanumeric() || *byte == b'_';
    Some(match (first_token(sql, Escaping::default())?, sql.get(1)) {
        ((Token::Symbol(b'?'), _), Some(b'?')) => (Placeholder::None, run(|byte| *byte == b'?')),
        ((Token::Symbol(b'?'), _), _) => (Placeholder::Positional, 1),
        ((Token::Symbol(b':'), _), Some(b':')) => (Placeholder::None, run(|byte| *byte == b':')),
        ((Token::Symbol(b':'), _), Some(next)) if is_name(next) => (Placeholder::Named, run(is_name)),
        // As in pdo_mysql. Under another `sql_mode` or character set, the quote may end after all.
        ((Token::Unterminated, _), _) => (Placeholder::None, 1),
        ((_, length), _) => (Placeholder::None, length),
    })
}

fn first_token(sql: &[u8], escaping: Escaping) -> Option<(Token, usize)> {
    let line = || (Token::Blank, sql.iter().position(|byte| *byte == b'\n').unwrap_or(sql.len()));
    Some(match *sql {
        [] => return None,
        [b' ' | b'\t'..=b'\r', ..] => (Token::Blank, 1),
        [b'#', ..] | [b'-', b'-'] | [b'-', b'-', 0..=b' ' | 0x7f, ..] => line(),
        [b'/', b'*', ref rest @ ..] => match rest.windows(2).position(|pair| pair == b"*/") {
            Some(end) if matches!(rest, [b'!', ..] | [b'M', b'!', ..]) => (Token::ExecutableComment, end + 4),
            Some(end) => (Token::Blank, end + 4),
            None => (Token::Unterminated, sql.len()),
        },
        [quote @ (b'\'' | b'"' | b'`'), ..] => quoted_length(sql, escaping)
            .map_or((Token::Unterminated, sql.len()), |length| (Token::Quoted(quote), length)),
        [first, ..] if is_word(first) => {
            let mut length = 0;
            while sql.get(length).copied().is_some_and(is_word) {
                length += escaping.step(&sql[length..]);
            }
            (Token::Word, length)
        }
        [other, ..] => (Token::Symbol(other), 1),
    })
}

fn is_word(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'$' | 0x80..)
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
    use crate::sql::Charset;

    fn random_bytes(rng: &mut fastrand::Rng) -> Vec<u8> {
        let alphabet = b"'\"`\\?:a-#/*!;@ \n\0\x1a\x81\xa5\xbf\xe0\xff";
        (0..rng.usize(..12)).map(|_| alphabet[rng.usize(..alphabet.len())]).collect()
    }

    fn placeholders(mut sql: &[u8]) -> Vec<&[u8]> {
        let mut found = Vec::new();
        while let Some((kind, length)) = first_placeholder(sql) {
            found.extend((kind != Placeholder::None).then_some(&sql[..length]));
            sql = &sql[length..];
        }
        found
    }

    #[test]
    fn any_bytes_split_into_tokens_that_add_up_and_any_quoted_text_is_one_token() {
        let mut rng = fastrand::Rng::with_seed(3);
        for charset in ["utf8mb4", "gbk", "big5", "sjis"] {
            for sql_mode in ["", "NO_BACKSLASH_ESCAPES"] {
                let escaping = Escaping::new(charset.as_bytes(), sql_mode.as_bytes());
                for _ in 0..3000 {
                    let text = random_bytes(&mut rng);
                    assert_eq!(tokens(&text, escaping).flat_map(|(_, piece)| piece.to_vec()).collect::<Vec<_>>(), text);
                    for quoting in [escaping, Escaping { charset: Charset::Unknown, ..escaping }] {
                        let literal = quoting.quote(&text, "");
                        let found: Vec<_> = tokens(&literal, escaping).collect();
                        assert_eq!(found, [(Token::Quoted(b'\''), &literal[..])]);
                    }
                }
            }
        }
    }

    #[test]
    fn placeholders_are_found_outside_quotes_and_comments_only() {
        let mut rng = fastrand::Rng::with_seed(4);
        for _ in 0..3000 {
            let literal = Escaping::default().quote(&random_bytes(&mut rng), "");
            let sql = [b"SELECT ?, ", &literal[..], b" AS `a?:b\\`, @x := :Name_1 /* ? */ -- :c\n# ?\n, 1--?"].concat();
            assert_eq!(placeholders(&sql), [&b"?"[..], b":Name_1", b"?"]);
        }
    }
}
