//! Which named locks a statement takes and releases, where its text shows that.

use super::lex::{Piece, Sql, Token, is};
use super::list;

/// A longer statement is not looked into.
const MOST_TOKENS: usize = 1024;
const FUNCTIONS: [&str; 3] = ["GET_LOCK", "RELEASE_LOCK", "RELEASE_ALL_LOCKS"];
/// With one of these a call may run more than once, or not at all, or have no column.
const CLAUSES: [&str; 13] = [
    "FROM",
    "WHERE",
    "GROUP",
    "HAVING",
    "ORDER",
    "LIMIT",
    "UNION",
    "EXCEPT",
    "INTERSECT",
    "MINUS",
    "INTO",
    "SELECT",
    ";",
];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LockFunction {
    Get,
    Release,
    ReleaseAll,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LockName<'a> {
    /// With its quotes.
    Literal(&'a [u8]),
    /// The position of its placeholder.
    Bound(usize),
    Expression,
}

#[derive(Debug, PartialEq, Eq)]
pub struct LockCall<'a> {
    pub function: LockFunction,
    pub name: LockName<'a>,
    /// Where the row shows what it has returned.
    pub column: Option<usize>,
}

/// The calls of a SELECT or DO with no table, which each run once. `None` for any other statement.
pub fn lock_calls(sql: Sql<'_>) -> Option<Vec<LockCall<'_>>> {
    let mut pieces: Vec<Piece> = sql.significant().take(MOST_TOKENS).collect();
    if pieces.len() == MOST_TOKENS || pieces.iter().any(|(token, text)| token.may_hide_code(text)) {
        return None;
    }
    while pieces.pop_if(|(_, text)| *text == b";").is_some() {}
    let ((_, first), rest) = pieces.split_first()?;
    if !is(first, &["SELECT", "DO"]) {
        return None;
    }
    let mut calls = Vec::new();
    let mut placeholders = 0;
    for (position, item) in list::of_select(rest).enumerate() {
        if item.iter().any(|(_, text)| is(text, &CLAUSES)) {
            return None;
        }
        // An aggregate could have the server evaluate the other items twice.
        if item.iter().any(|(_, text)| *text == b"(") {
            let mut call = call(item, placeholders)?;
            call.column = call.column.filter(|_| is(first, &["SELECT"])).map(|_| position);
            calls.push(call);
        }
        placeholders += item.iter().filter(|(_, text)| *text == b"?").count();
    }
    Some(calls)
}

/// An item that is one call, or an IF whose condition is one.
fn call<'a>(item: &[Piece<'a>], placeholders: usize) -> Option<LockCall<'a>> {
    if item.iter().filter(|(_, text)| is(text, &FUNCTIONS)).count() != 1 {
        return None;
    }
    let (mut function, mut argument) = first_argument(item)?;
    let is_condition = is(function, &["IF"]);
    if is_condition {
        (function, argument) = first_argument(argument)?;
    }
    let function = match &*function.to_ascii_uppercase() {
        b"GET_LOCK" => LockFunction::Get,
        b"RELEASE_LOCK" => LockFunction::Release,
        b"RELEASE_ALL_LOCKS" => LockFunction::ReleaseAll,
        _ => return None,
    };
    let name = match argument {
        [(Token::Quoted(b'\'' | b'"'), text)] => LockName::Literal(text),
        [(_, b"?")] => LockName::Bound(placeholders),
        _ => LockName::Expression,
    };
    Some(LockCall { function, name, column: (!is_condition).then_some(0) })
}

/// For pieces that are one call: the function's name and its first argument.
fn first_argument<'r, 'a>(pieces: &'r [Piece<'a>]) -> Option<(&'a [u8], &'r [Piece<'a>])> {
    let ((_, name), rest) = pieces.split_first()?;
    let (arguments, []) = list::bracket(rest)? else { return None };
    Some((name, list::items(arguments).next()?))
}

#[cfg(test)]
mod tests {
    use super::LockFunction::*;
    use super::LockName::*;
    use super::*;

    #[test]
    fn only_calls_that_run_once_are_known() {
        for (sql, expected) in [
            ("select get_lock('a', '10') AS locked;", vec![(Get, Literal(b"'a'"), Some(0))]),
            ("SELECT ?, GET_LOCK(?, ?) got FROM DUAL", vec![(Get, Bound(1), Some(1))]),
            (
                "DO RELEASE_LOCK(?), RELEASE_ALL_LOCKS()",
                vec![(Release, Bound(0), None), (ReleaseAll, Expression, None)],
            ),
            ("SELECT IF(GET_LOCK(MD5('a'), 1), SYSDATE(6), NULL) AS a", vec![(Get, Expression, None)]),
        ] {
            let calls = lock_calls(Sql::plain(sql.as_bytes())).unwrap();
            assert_eq!(calls.iter().map(|it| (it.function, it.name, it.column)).collect::<Vec<_>>(), expected);
        }
        for sql in [
            "SELECT GET_LOCK(a, 0) FROM t",
            "SELECT GET_LOCK('a', 0), 1 FROM t",
            "SELECT RELEASE_LOCK('a') LIMIT 0",
            "SELECT 1 OR RELEASE_LOCK('a')",
            "SELECT IF(0, RELEASE_LOCK('a'), 1)",
            "SELECT GET_LOCK('a', GET_LOCK('b', 0))",
            "SELECT GET_LOCK('a', 0), COUNT(*)",
            "SELECT NULLIF(GET_LOCK('a', 0), 2)",
            "SELECT RELEASE_LOCK('a'); DO 1",
            "UPDATE t SET a = GET_LOCK('a', 0)",
        ] {
            assert_eq!(lock_calls(Sql::plain(sql.as_bytes())), None, "{sql}");
        }
    }
}
