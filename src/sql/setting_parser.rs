//! Tells settings from other statements.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::expression::Inputs;
use super::lex::{Piece, Sql, Token, is};
use super::quote::{Charset, Escaping};
use super::setting::{Action, MOST_SETTING_BYTES, Setting};
use super::syntax::{Syntax, syntax};
use super::variable::{Access, Listed, Variable};
use super::{assignment, list};

/// 64 backticks, each doubled, in their quotes.
const LONGEST_NAME: usize = 130;
/// Of one call. Each takes far more memory than its text.
const MOST_STATEMENTS: usize = 100;

/// The statements of one call, if all are settings. A `?` may stand for the whole of a value.
///
/// `is_multiple` tells that the server takes several statements in a call.
pub fn settings(sql: Sql, is_multiple: bool) -> Option<Vec<Setting>> {
    if !is(sql.words().next()?, &["SET", "USE", "SELECT", "SHOW"]) || !is_short(sql) {
        return None;
    }
    let mut all: Vec<Setting> = Vec::new();
    let mut statements = split(sql.trimmed()).into_iter().peekable();
    while let Some(statement) = statements.next() {
        let pieces: Vec<Piece> = statement.significant().collect();
        // A comment after the last semicolon gets a reply of its own.
        if pieces.is_empty() && statements.peek().is_none() {
            all.extend(is_multiple.then(|| Setting { sql: b"/**/".into(), ..Setting::default() }));
            break;
        }
        if all.len() == MOST_STATEMENTS {
            return None;
        }
        let mut setting = parse(&pieces, statement)?;
        if !setting.is_plain() {
            let has_other_escaping = all.iter().any(|earlier| earlier.syntax != Syntax::default());
            if has_other_escaping || sql.escaping.charset == Charset::Unknown {
                return None;
            }
            setting.reads.extend(Variable::OF_TEXT);
            // A read's text is its columns' names.
            if setting.action == Action::Set {
                setting.sql = with_doubled_quotes(Sql { bytes: &setting.sql, ..sql });
            }
            if !has_one_reading(Sql { bytes: &setting.sql, ..sql }) {
                return None;
            }
        }
        all.push(setting);
    }
    if all.len() == 1 || is_multiple { Some(all) } else { None }
}

/// With `''` for each `\'`, which means the same.
fn with_doubled_quotes(sql: Sql) -> Vec<u8> {
    let mut bytes = Vec::with_capacity(sql.bytes.len());
    for (token, mut text) in sql.tokens() {
        while token == Token::Quoted(b'\'') && sql.escaping.backslashes && !text.is_empty() {
            let (part, rest) = text.split_at(if text[0] == b'\\' { 2 } else { sql.escaping.step(text) });
            bytes.extend_from_slice(if part == b"\\'" { b"''" } else { part });
            text = rest;
        }
        bytes.extend_from_slice(text);
    }
    bytes
}

/// Whether it has the same tokens under any character set and `sql_mode`. A setting is sent again before the pool has
/// seen which the connection has, and its quoted text must never become code.
fn has_one_reading(sql: Sql) -> bool {
    let is_alike =
        |backslashes, charset| Sql { escaping: Escaping { backslashes, charset }, ..sql }.tokens().eq(sql.tokens());
    let charsets = [Charset::AsciiSafe, Charset::Big5, Charset::Gbk, Charset::Sjis];
    charsets.into_iter().all(|charset| is_alike(true, charset) && is_alike(false, charset))
}

/// Nothing of a longer text is copied.
fn is_short(sql: Sql) -> bool {
    if sql.bytes.len() <= MOST_SETTING_BYTES {
        return true;
    }
    let mut bytes = 0;
    for (token, text) in sql.tokens() {
        bytes += if token == Token::Comment { 1 } else { text.len() };
        if bytes > MOST_SETTING_BYTES {
            return false;
        }
    }
    true
}

fn split(sql: Sql) -> Vec<Sql> {
    let mut statements = Vec::new();
    let (mut start, mut end) = (0, 0);
    for (token, text) in sql.tokens() {
        if token == Token::Symbol(b';') {
            statements.push(Sql { bytes: &sql.bytes[start..end], ..sql });
            start = end + 1;
        }
        end += text.len();
    }
    statements.push(Sql { bytes: &sql.bytes[start..], ..sql });
    statements
}

fn parse(pieces: &[Piece], sql: Sql) -> Option<Setting> {
    // A semicolon in an executable comment leaves both halves open.
    if pieces.iter().any(|(token, text)| token.may_hide_code(text)) {
        return None;
    }
    let ((_, first), rest) = pieces.split_first()?;
    let mut setting = match &*first.to_ascii_uppercase() {
        b"USE" => Setting { action: Action::Use(database(rest)?), ..Setting::default() },
        b"SET" => assignment::parse(rest, sql.dialect)?,
        b"SELECT" => shown(select(rest, sql)?),
        b"SHOW" => shown(show(rest)?),
        _ => return None,
    };
    setting.sql = sql.without_comments().trim_ascii().into();
    if setting.action == Action::Set {
        setting.syntax = syntax(sql);
    }
    Some(setting)
}

/// The pool enters it under any character set, so it must be ASCII.
fn database(pieces: &[Piece]) -> Option<Arc<str>> {
    let [(token, text)] = pieces else { return None };
    let text = str::from_utf8(text).ok().filter(|text| text.is_ascii() && text.len() <= LONGEST_NAME)?;
    match token {
        Token::Word if !text.starts_with(|letter: char| letter.is_ascii_digit()) => Some(text.into()),
        Token::Quoted(b'`') => Some(text[1..text.len() - 1].replace("``", "`").into()),
        _ => None,
    }
}

fn shown(reads: BTreeSet<Variable>) -> Setting {
    Setting { action: Action::Show, reads, ..Setting::default() }
}

/// What a SELECT of variables reads.
fn select(pieces: &[Piece], sql: Sql) -> Option<BTreeSet<Variable>> {
    let mut inputs = Inputs::default();
    for expression in list::of_select(pieces) {
        if has_inner_comment(expression, sql) {
            return None;
        }
        inputs.add_expression(expression, sql.dialect)?;
    }
    // `SELECT 1` asks whether the server is there.
    let has_variable = pieces.iter().any(|(_, text)| is(text, &["@", "VERSION", "DATABASE", "SCHEMA"]));
    if has_variable && !inputs.has_global { Some(inputs.variables) } else { None }
}

/// Such a comment becomes a part of the column's name.
fn has_inner_comment(expression: &[Piece], sql: Sql) -> bool {
    let (Some((_, first)), Some((_, last))) = (expression.first(), expression.last()) else { return false };
    let offset = |text: &[u8]| text.as_ptr().addr() - sql.bytes.as_ptr().addr();
    let inner = Sql { bytes: &sql.bytes[offset(first)..offset(last)], ..sql };
    inner.tokens().any(|(token, _)| token == Token::Comment)
}

/// What `SHOW VARIABLES LIKE 'name'` reads.
fn show(pieces: &[Piece]) -> Option<BTreeSet<Variable>> {
    let [scope @ .., (_, variables), (_, like), (Token::Quoted(b'\''), [_, name @ .., _])] = pieces else {
        return None;
    };
    let listed = Listed::find(name).filter(|_| is(variables, &["VARIABLES"]) && is(like, &["LIKE"]))?;
    let is_of_session = match scope {
        [] => true,
        [(_, scope)] => is(scope, &["SESSION", "LOCAL"]) || is(scope, &["GLOBAL"]) && listed.access == Access::Constant,
        _ => false,
    };
    is_of_session.then(|| [listed.variable()].into())
}
