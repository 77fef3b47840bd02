//! SQL for a log: with a `?` for each literal, and with no comments, which may hold values too.

use super::lex::{Piece, Sql, Token, is};
use super::quote::{Charset, Escaping};

const MOST_BYTES: usize = 2000;
/// Of one list, so that what follows it still fits.
const MOST_VALUES: usize = 10;

/// `escaping` is `None` if it is not known how the server reads quoted text.
pub fn redact(sql: &[u8], escaping: Option<Escaping>) -> String {
    let mut is_sure = escaping.is_some_and(|it| it.charset != Charset::Unknown);
    let (mut shown, mut previous, mut values) = (Vec::new(), &b""[..], 0);
    // All ways of reading agree on ASCII with no backslash.
    let mut is_plain = true;
    for (token, text) in (Sql { escaping: escaping.unwrap_or_default(), ..Sql::plain(sql) }).tokens() {
        is_plain &= is_sure || Escaping::all_read_alike(text);
        let is_exponent = matches!(text, [b'e' | b'E'] | [b'e' | b'E', b'0'..=b'9', ..]) && shown.ends_with(b"?.");
        let is_number = token == Token::Word && (text[0].is_ascii_digit() || is_exponent);
        let is_value = match token {
            Token::Word => is_number || is(text, &["NULL", "TRUE", "FALSE"]) && !is(previous, &["IS", "NOT"]),
            other => matches!(other, Token::Quoted(b'\'' | b'"') | Token::Symbol(b'?')),
        };
        if !is_plain || token.may_hide_code(text) && token != Token::ExecutableComment || shown.len() >= MOST_BYTES {
            shown.truncate(MOST_BYTES);
            return String::from_utf8_lossy(&shown).into_owned() + "…";
        }
        if !token.is_significant() || token == Token::ExecutableComment {
            shown.extend((values <= MOST_VALUES && shown.last().is_some_and(|last| *last != b' ')).then_some(b' '));
            let is_read_by_server = token == Token::ExecutableComment || text.starts_with(b"/*+");
            is_plain &= !is_read_by_server || !may_end_later(&text[3..text.len() - 2]);
            continue;
        }
        // A statement before this one may have changed the mode.
        is_sure &= token != Token::Symbol(b';');
        previous = text;
        let is_number_part = values > MOST_VALUES && matches!(token, Token::Symbol(b'-' | b'+' | b'.'));
        values = if is_value || text == b"," || is_number_part { values + usize::from(is_value) } else { 0 };
        match values {
            ..=MOST_VALUES if is_number => end_number(&mut shown),
            ..=MOST_VALUES if is_value => shown.push(b'?'),
            ..=MOST_VALUES => shown.extend(&text[..text.len().min(MOST_BYTES)]),
            _ if shown.ends_with("…".as_bytes()) => {}
            _ => shown.extend("…".as_bytes()),
        }
    }
    String::from_utf8_lossy(shown.trim_ascii_end()).into()
}

/// Whether a quote or a comment in this text of a comment may hide the `*/` from the server.
fn may_end_later(sql: &[u8]) -> bool {
    let is_open = |(token, text): Piece| match token {
        Token::Blank => !text[0].is_ascii_whitespace(),
        other => matches!(other, Token::Comment | Token::Unterminated),
    };
    // Of a comment for a later version, the server reads only the comments within.
    !sql.is_ascii()
        || sql.contains(&b'\\')
        || sql.windows(2).any(|pair| pair == b"/*")
        || Sql::plain(sql).tokens().any(is_open)
}

/// Makes one `?` of these digits and of the sign, the point or the earlier digits before them.
fn end_number(shown: &mut Vec<u8>) {
    while let [.., before, b'.' | b'-' | b'+'] = shown[..]
        && !before.is_ascii_alphanumeric()
        && !b")`_".contains(&before)
    {
        shown.pop();
    }
    shown.pop_if(|last| *last == b'?');
    shown.push(b'?');
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn literals_and_comments_are_left_out() {
        for (sql, expected) in [
            ("\n SELECT a1,\t`b 2`\r\nFROM t2 -- x\n WHERE c = :c1 # y", "SELECT a1, `b 2` FROM t2 WHERE c = :c1"),
            (r#"SELECT 'a''b\'c', "d", N'e', x'0f', 0x1F /* f */"#, "SELECT ?, ?, N?, x?, ?"),
            ("SELECT 12, -1.5e-3, .5, (-7), a-1, a - 1", "SELECT ?, ?, ?, (?), a-?, a - ?"),
            ("SET a = NULL, b = true WHERE c IS NOT NULL", "SET a = ?, b = ? WHERE c IS NOT NULL"),
            ("a IN (1,2,3,4,5,6,7,8,9,10,11,-12.5,'x') OR b", "a IN (?,?,?,?,?,?,?,?,?,?,…) OR b"),
            ("SELECT /*!50000 'a', */ 1", "SELECT ?"),
            ("SELECT /*! 'a */ b' */ 1", "SELECT …"),
            ("SELECT /*!99999 a /* b */ it's */ 'c', 'd'", "SELECT …"),
            ("SELECT /*! 1, # */ it's\n */ 'a' -- '", "SELECT …"),
            ("SELECT /*+ QB_NAME(a) */ 1.e5, /*+*/ 2", "SELECT ?, ?"),
            ("SELECT 'no end", "SELECT …"),
            (r#"SELECT "a\", "b""#, "SELECT …"),
            (r"SET sql_mode = 'x'; SELECT 'a\', 'b'", "SET sql_mode = ?; SELECT …"),
        ] {
            assert_eq!(redact(sql.as_bytes(), Some(Escaping::default())), expected);
        }
        assert_eq!(redact(&b"a ".repeat(9000), None).len(), MOST_BYTES + "…".len());
    }

    #[test]
    fn no_quoted_value_shows_however_the_server_reads_it() {
        let mut rng = fastrand::Rng::with_seed(6);
        let alphabet = b"ZZZ'\"`\\-#/* \n\x81\xbf";
        for charset in ["utf8mb4", "gbk", "sjis"] {
            for escaping in ["", "NO_BACKSLASH_ESCAPES"].map(|mode| Escaping::new(charset.as_bytes(), mode.as_bytes()))
            {
                for _ in 0..2000 {
                    let mut value = || (0..rng.usize(..8)).map(|_| *rng.choice(alphabet).unwrap()).collect::<Vec<_>>();
                    let sql = [&b"SELECT "[..], &escaping.quote(&value(), ""), b", ", &escaping.quote(&value(), "")];
                    assert_eq!(redact(&sql.concat(), Some(escaping)), "SELECT ?, ?");
                    for unsure in [None, Some(Escaping { charset: Charset::Unknown, ..escaping })] {
                        assert!(!redact(&sql.concat(), unsure).contains('Z'));
                    }
                }
            }
        }
    }
}
