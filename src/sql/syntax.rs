//! What SQL does to the way in which later SQL is read, as far as its text shows.

use borsh::{BorshDeserialize, BorshSerialize};

use super::lex::{Piece, Sql, Token};
use super::quote::Charset;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, BorshSerialize, BorshDeserialize)]
pub struct Syntax {
    /// What it sets the client's character set to, if it may set it.
    pub charset: Option<Charset>,
    pub sql_mode: SqlMode,
    /// It may assign to these as `@@name`, with no scope, which MariaDB does not report.
    pub hides_charset: bool,
    pub hides_sql_mode: bool,
    /// It may stop the server from reporting these.
    pub may_set_tracker: bool,
    /// It may turn MariaDB's profiling on, or choose one of MySQL's resource groups. A reset undoes neither.
    pub outlasts_reset: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, BorshSerialize, BorshDeserialize)]
pub enum SqlMode {
    #[default]
    Leaves,
    MaySet,
    /// MariaDB's SET STATEMENT, whose reply shows the passing value as if it stayed.
    SetsForOneStatement,
    /// It may do both, and the reply does not tell which.
    Unclear,
}

pub fn syntax(whole: Sql) -> Syntax {
    // Quoted text is searched too, as EXECUTE runs it.
    let sql = &whole.without_comments()[..];
    let starts = |word: &'static [u8]| (0..sql.len()).filter(move |at| starts_with(&sql[*at..], word));
    let count = |word| starts(word).count();
    let (mut statements, mut sets, mut has_execute, mut has_prepare, mut is_opaque) = (0, 0, false, false, false);
    let mut previous = &b";"[..];
    for piece @ (token, text) in whole.significant() {
        statements += usize::from(previous == b";");
        // SET STATEMENT has a second statement after its FOR.
        if previous == b";" || previous.eq_ignore_ascii_case(b"FOR") {
            sets += usize::from(is_word(Some(piece), "SET"));
            has_execute |= is_word(Some(piece), "EXECUTE");
            has_prepare |= is_word(Some(piece), "PREPARE");
        }
        is_opaque |= token.may_hide_code(text);
        previous = text;
    }
    let may_set = sets > 0 || is_opaque;
    let charset_words = if may_set { count(b"names") + count(b"char") } else { 0 };
    let mut head = whole.significant().skip(1);
    let second = head.next();
    let is_lone_set = statements == 1 && sets == 1 && !is_opaque && !has_execute;
    let named =
        head.next().filter(|_| is_lone_set && charset_words == 1 && is_word(second, "NAMES")).map(literal_charset);
    let has_set = |word| starts(word).any(|at| ends_with(sql[..at].trim_ascii_end(), b"set"));
    let sql_mode = match (may_set || has_execute) && count(b"sql_mode") > 0 {
        true if is_lone_set && is_word(second, "STATEMENT") => SqlMode::SetsForOneStatement,
        true if has_set(b"statement") => SqlMode::Unclear,
        names_it if names_it || has_execute => SqlMode::MaySet,
        _ => SqlMode::Leaves,
    };
    let is_unscoped_target = |at: usize, name: &[u8]| {
        let is_read = matches!(sql[at + name.len()..].trim_ascii_start(), [] | [b',' | b')' | b';', ..]);
        !is_read && (sql[..at].ends_with(b"@@") || sql[..at].ends_with(b"`") || sql[..at].ends_with(b"\""))
    };
    let hides = |name| (may_set || has_execute || has_prepare) && starts(name).any(|at| is_unscoped_target(at, name));
    let (hides_charset, hides_sql_mode) = (hides(b"character_set_client"), hides(b"sql_mode"));
    Syntax {
        hides_charset,
        hides_sql_mode,
        charset: named.or((has_execute || charset_words > 0).then_some(Charset::Unknown)),
        sql_mode,
        may_set_tracker: may_set && count(b"session_track") > 0 || has_prepare && (hides_charset || hides_sql_mode),
        outlasts_reset: (may_set || has_execute) && (count(b"profiling") > 0 || has_set(b"resource")),
    }
}

/// Whether it is a single SET that calls no function and runs no query, and so changes no data.
pub fn is_one_set(sql: &[u8]) -> bool {
    let mut pieces = Sql::plain(sql).significant();
    !sql.iter().any(|byte| b";(".contains(byte))
        && is_word(pieces.next(), "SET")
        && !is_word(pieces.next(), "STATEMENT")
}

fn starts_with(text: &[u8], word: &[u8]) -> bool {
    text.get(..word.len()).is_some_and(|start| start.eq_ignore_ascii_case(word))
}

fn ends_with(text: &[u8], word: &[u8]) -> bool {
    starts_with(&text[text.len().saturating_sub(word.len())..], word)
}

fn is_word(piece: Option<Piece>, word: &str) -> bool {
    piece.is_some_and(|(_, text)| text.eq_ignore_ascii_case(word.as_bytes()))
}

fn literal_charset((token, text): Piece) -> Charset {
    let name = if matches!(token, Token::Quoted(_)) { &text[1..text.len() - 1] } else { text };
    let is_name = name.iter().all(u8::is_ascii_alphanumeric) && !name.eq_ignore_ascii_case(b"DEFAULT");
    if is_name { Charset::named(name) } else { Charset::Unknown }
}

#[cfg(test)]
mod tests {
    use super::Charset::*;
    use super::SqlMode::*;
    use super::*;

    #[test]
    fn a_charset_is_known_only_from_a_lone_set_names() {
        for (sql, charset, sql_mode) in [
            ("set names 'utf8mb4' collate 'utf8mb4_bin'", Some(AsciiSafe), Leaves),
            ("/* a */ SET NAMES GBK, sql_mode = '';", Some(Gbk), MaySet),
            ("SET NAMES latin1, character_set_client = gbk", Some(Unknown), Leaves),
            ("SET NAMES latin1, NAMES gbk", Some(Unknown), Leaves),
            ("SET NAMES DEFAULT", Some(Unknown), Leaves),
            ("SET NAMES 'gb\\k'", Some(Unknown), Leaves),
            ("SET CHARACTER SET sjis", Some(Unknown), Leaves),
            ("DO 1; SET NAMES latin1", Some(Unknown), Leaves),
            ("/*!40101 SET NAMES big5 */", Some(Unknown), Leaves),
            ("EXECUTE s", Some(Unknown), MaySet),
            ("SET STATEMENT a = 5 FOR SET sql_mode = ''", None, Unclear),
            ("/*M! SET STATEMENT sql_mode = '' FOR */ DO 1", None, Unclear),
            ("SET sql_mode = ''; SET STATEMENT sql_mode = 'ANSI' FOR DO 1", None, Unclear),
            ("USE characters", None, Leaves),
            ("SET /* names sql_mode profiling session_track */ @a = 1", None, Leaves),
            ("SET STATEMENT sql_mode = '' FOR SELECT 1", None, SetsForOneStatement),
            ("CREATE TABLE t (a CHAR(1)); SELECT @@sql_mode", None, Leaves),
        ] {
            let expected = Syntax { charset, sql_mode, ..Syntax::default() };
            assert_eq!(syntax(Sql::plain(sql.as_bytes())), expected, "{sql}");
        }
    }
}
