//! The allow-list behind `reset => 'auto'`: what a statement may leave on the connection.

use borsh::{BorshDeserialize, BorshSerialize};

use super::dialect::Dialect;
use super::lex::{Piece, Sql, Token, is};
use super::list;

/// A bracket after the next name holds its columns.
const BEFORE_TABLE_NAMES: [&str; 3] = ["WITH", "RECURSIVE", "AS"];
/// What may stand between INSERT and its table. All are reserved.
const BEFORE_TARGET: [&str; 5] = ["LOW_PRIORITY", "DELAYED", "HIGH_PRIORITY", "IGNORE", "INTO"];
/// Keywords that some servers also take as a function's name, but not right after a bracket or a string.
const AFTER_VALUES: [&str; 4] = ["AGAINST", "COLUMNS", "OVER", "RETURNING"];

/// Ordered from harmless to far-reaching.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, BorshSerialize, BorshDeserialize)]
pub enum Effect {
    /// One SELECT that locks and stores nothing, so that running it twice does no harm.
    PlainRead,
    Nothing,
    /// May fire a trigger.
    Write,
    InsertId,
    /// Begins or ends a transaction, which the reply shows.
    Transaction,
    /// Leaves something in the session, such as a user variable.
    State,
    /// Not on the allow-list. It may change a session variable, what a name means, or who may use it.
    Unknown,
    /// May also change how later SQL is read: the character set, `sql_mode` or the database.
    Syntax,
}

/// What a statement may use of its session, beside the settings.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, BorshSerialize, BorshDeserialize)]
pub struct Reads {
    /// The last statement's warnings.
    pub warnings: bool,
    /// `ROW_COUNT()` or `FOUND_ROWS()`.
    pub counts: bool,
    /// Each of those, where it can refer to a statement outside this text.
    pub row_count: bool,
    pub found_rows: bool,
    /// The value that a sequence last gave to the session, or the GTID of its last write.
    pub sequence: bool,
    /// It may use a table.
    pub table: bool,
    pub user_variable: bool,
    pub connection_id: bool,
    /// It may take or release a named lock.
    pub locks: bool,
    pub takes_lock: bool,
}

pub fn classify(sql: Sql) -> (Effect, Reads) {
    let mut reads = Reads::default();
    let mut pieces = sql.significant().peekable();
    while pieces.next_if(|(token, _)| *token == Token::Symbol(b'(')).is_some() {}
    let first = match pieces.next() {
        Some((Token::Word, first)) => first,
        Some(_) => return (Effect::Syntax, reads),
        None => return (Effect::Nothing, reads),
    };
    let second = Upper::new(pieces.peek().map_or(&[], |(_, text)| text));
    let (mut previous_text, first) = (first, Upper::new(first));
    let mut effect = match (first.bytes(), second.bytes()) {
        (b"SELECT" | b"WITH", _) => Effect::PlainRead,
        (b"VALUES" | b"TABLE" | b"DO" | b"SHOW", _) => Effect::Nothing,
        (b"UPDATE" | b"DELETE", _) => Effect::Write,
        (b"INSERT" | b"REPLACE", _) => Effect::InsertId,
        (b"BEGIN", b"" | b";" | b"WORK") | (b"START", b"TRANSACTION") | (b"RELEASE", b"SAVEPOINT") => {
            Effect::Transaction
        }
        (b"COMMIT" | b"ROLLBACK" | b"SAVEPOINT", _) => Effect::Transaction,
        (b"USE" | b"EXECUTE" | b"PREPARE", _) => return (Effect::Syntax, reads),
        (b"SET", b"@" | b"TRANSACTION") if leaves_prepares_alone(sql) => Effect::State,
        _ => Effect::Unknown,
    };
    reads.table = effect != Effect::Transaction && !matches!(first.bytes(), b"SELECT" | b"DO" | b"SET");
    // It gives a meaning to a name that had none, and changes no other.
    let mut only_adds_a_table = (first.bytes(), second.bytes()) == (b"CREATE", b"TABLE");
    let is_set = first.bytes() == b"SET";
    // In `INSERT INTO t (a)`, the table's name is no function.
    let mut is_target = effect == Effect::InsertId;
    let (mut first_reads, mut calculates) = (None, false);
    while let Some((token, text)) = pieces.next() {
        let next = pieces.peek().copied();
        let next_text = next.map_or(&[][..], |(_, text)| text);
        let is_call = next_text == b"(" && !is_target && !is(previous_text, &BEFORE_TABLE_NAMES);
        is_target = is_target && (is(text, &BEFORE_TARGET) || text == b"." || next_text == b".");
        let touches_next = text.as_ptr_range().end == next_text.as_ptr();
        let may_be_stored = is_call && !is_built_in(previous_text, text, touches_next, sql.dialect);
        if token == Token::Symbol(b';') {
            first_reads.get_or_insert(reads);
        }
        effect = effect.max(match token {
            _ if token.may_hide_code(text) => Effect::Syntax,
            Token::Symbol(b';') if next.is_some() => Effect::Syntax,
            Token::Symbol(b'@') if pieces.next_if(|(token, _)| *token == Token::Symbol(b'@')).is_none() => {
                // Its name is no keyword.
                pieces.next_if(|(token, _)| touches_next && *token == Token::Word);
                reads.user_variable = true;
                if is(previous_text, &["INTO"]) { Effect::State } else { Effect::Nothing }
            }
            Token::Symbol(b':') if next_text == b"=" && reads.user_variable => Effect::State,
            Token::Quoted(b'`' | b'"') if is_set => Effect::Syntax,
            Token::Quoted(b'`' | b'"') if is_call => Effect::Unknown,
            Token::Word => match note(Upper::new(text), previous_text, next_text, &mut reads).bytes() {
                word if is_set && (word.starts_with(b"CHAR") || word.starts_with(b"COLLATION")) => Effect::Syntax,
                word if is_set && word.starts_with(b"SESSION_TRACK") => Effect::Syntax,
                b"NAMES" | b"SQL_MODE" | b"PROFILING" | b"RESOURCE" if is_set => Effect::Syntax,
                _ if may_be_stored => Effect::Unknown,
                // A new table may be filled by a query. A partition's VALUES are none.
                b"SELECT" | b"TABLE" | b"VALUES" => {
                    only_adds_a_table &= is(previous_text, &["CREATE"]) || is(next_text, &["LESS", "IN"]);
                    Effect::PlainRead
                }
                b"NEXTVAL" => Effect::State,
                b"SQL_CALC_FOUND_ROWS" => {
                    calculates |= first_reads.is_none();
                    Effect::State
                }
                b"GET_LOCK" | b"RELEASE_LOCK" | b"RELEASE_ALL_LOCKS" => Effect::Nothing,
                b"NEXT" if next_text.eq_ignore_ascii_case(b"VALUE") => Effect::State,
                b"LAST_INSERT_ID" => Effect::InsertId,
                b"UPDATE" if previous_text.eq_ignore_ascii_case(b"FOR") => Effect::Nothing,
                b"SHARE" | b"INTO" | b"PROCEDURE" => Effect::Nothing,
                // After a WITH.
                b"UPDATE" | b"DELETE" => Effect::Write,
                b"INSERT" | b"REPLACE" if !is_call => Effect::InsertId,
                _ => Effect::PlainRead,
            },
            _ => Effect::PlainRead,
        });
        previous_text = text;
    }
    reads.table &= !(first.bytes() == b"SHOW" && reads.warnings);
    if let Some(first) = first_reads {
        (reads.row_count, reads.found_rows) = (first.row_count, if calculates { first } else { reads }.found_rows);
    }
    (if only_adds_a_table && effect == Effect::Unknown { Effect::State } else { effect }, reads)
}

/// Whether a name before a bracket is sure to call no stored function.
fn is_built_in(previous: &[u8], name: &[u8], touches_bracket: bool, dialect: Dialect) -> bool {
    if previous == b"." {
        return false;
    }
    if (previous == b")" || previous.starts_with(b"'")) && is(name, &AFTER_VALUES) {
        return true;
    }
    dialect.has_built_in(Upper::new(name).bytes(), touches_bracket)
}

/// Whether it starts as a SELECT does.
pub fn is_select(sql: Sql) -> bool {
    sql.words().find(|word| *word != b"(").is_some_and(|word| is(word, &["SELECT", "WITH"]))
}

/// Whether it selects `ROW_COUNT()` and nothing else.
pub fn is_row_count(sql: Sql) -> bool {
    // More than such a statement has, so that a longer one cannot pass for it.
    const MOST_TOKENS: usize = 16;
    let mut pieces: Vec<Piece> = sql.significant().take(MOST_TOKENS).collect();
    if pieces.len() == MOST_TOKENS {
        return false;
    }
    pieces.pop_if(|(_, text)| *text == b";");
    let Some(((_, first), rest)) = pieces.split_first() else { return false };
    let items: Vec<_> = list::of_select(rest).collect();
    is(first, &["SELECT"]) && matches!(items[..], [[(_, name), (_, b"("), (_, b")")]] if is(name, &["ROW_COUNT"]))
}

/// Whether it is a `SHOW` of the warnings, which leaves them as they are.
pub fn only_shows_warnings(sql: Sql, reads: Reads) -> bool {
    reads.warnings && sql.words().next().is_some_and(|word| is(word, &["SHOW"]))
}

/// For a statement whose effect is `Transaction`: whether it is a COMMIT or a whole ROLLBACK.
pub fn ends_transaction(sql: Sql) -> bool {
    let has = |wanted: &str| sql.words().any(|word| is(word, &[wanted]));
    (has("COMMIT") || has("ROLLBACK")) && !has("TO") && !has("SAVEPOINT")
}

/// Whether a SET assigns to user variables alone, or to the next transaction's isolation level.
fn leaves_prepares_alone(sql: Sql) -> bool {
    let mut words = sql.words().skip(1);
    loop {
        let is_harmless = match (words.next(), words.next()) {
            (Some(b"@"), Some(name)) => name != b"@",
            (Some(first), Some(second)) => is(first, &["TRANSACTION"]) && is(second, &["ISOLATION"]),
            _ => false,
        };
        if !is_harmless {
            return false;
        }
        let mut depth = 0_isize;
        loop {
            match words.next() {
                None => return true,
                Some(b"(") => depth += 1,
                Some(b")") => depth -= 1,
                Some(b",") if depth == 0 => break,
                Some(_) => {}
            }
        }
    }
}

fn note(word: Upper, previous: &[u8], next: &[u8], reads: &mut Reads) -> Upper {
    let follows = |keyword: &[u8]| previous.eq_ignore_ascii_case(keyword);
    match word.bytes() {
        b"WARNING_COUNT" | b"ERROR_COUNT" if follows(b"@") || follows(b".") => reads.warnings = true,
        b"DIAGNOSTICS" => reads.warnings = true,
        b"WARNINGS" | b"ERRORS" if follows(b"SHOW") || follows(b")") => reads.warnings = true,
        // GET DIAGNOSTICS has it with no bracket.
        b"ROW_COUNT" if next == b"(" || reads.warnings => (reads.counts, reads.row_count) = (true, true),
        b"FOUND_ROWS" if next == b"(" => (reads.counts, reads.found_rows) = (true, true),
        b"LASTVAL" | b"CURRVAL" | b"LAST_GTID" | b"WSREP_LAST_WRITTEN_GTID" => reads.sequence = true,
        b"VALUE" if follows(b"PREVIOUS") => reads.sequence = true,
        b"CONNECTION_ID" if next == b"(" => reads.connection_id = true,
        b"FROM" | b"TABLE" => reads.table = true,
        b"PSEUDO_THREAD_ID" => reads.connection_id = true,
        b"GET_LOCK" if next == b"(" => (reads.locks, reads.takes_lock) = (true, true),
        b"RELEASE_LOCK" | b"RELEASE_ALL_LOCKS" if next == b"(" => reads.locks = true,
        _ => {}
    }
    word
}

/// A word in upper case, cut where no keyword reaches.
struct Upper([u8; 24], usize);

impl Upper {
    fn new(word: &[u8]) -> Self {
        let mut upper = Self([0; 24], word.len().min(24));
        upper.0[..upper.1].copy_from_slice(&word[..upper.1]);
        upper.0.make_ascii_uppercase();
        upper
    }

    fn bytes(&self) -> &[u8] {
        &self.0[..self.1]
    }
}

#[cfg(test)]
mod tests {
    use super::Effect::*;
    use super::*;
    use crate::sql::Escaping;

    const CASES: &[(&str, Effect)] = &[
        ("SELECT a , count( * ) FROM t WHERE b IN ( 'x@y;get_lock(' , ? ) FOR UPDATE ;", Nothing),
        ("( SELECT @@version ) UNION ( SELECT 2 )", PlainRead),
        ("WITH a AS ( SELECT replace ( b , 'UPDATE' , '' ) FROM t ) SELECT `share` FROM a ;", PlainRead),
        ("SELECT a FROM t LOCK IN SHARE MODE", Nothing),
        ("SELECT a FROM t FOR SHARE", Nothing),
        ("SELECT a FROM t INTO OUTFILE 'x'", Nothing),
        ("SHOW WARNINGS", Nothing),
        ("WITH RECURSIVE c ( n ) AS ( SELECT 1 ) SELECT * FROM ( SELECT 2 ) AS d ( x )", PlainRead),
        ("WITH c ( n ) AS ( SELECT mine ( ) ) SELECT 1", Unknown),
        ("WITH a AS ( SELECT 1 ) DELETE FROM t", Write),
        ("WITH a AS ( SELECT 1 ) UPDATE t SET b = 1", Write),
        ("UPDATE `t` SET a = now( )", Write),
        ("INSERT INTO db . `t` ( a ) VALUES ( 1 ) ON DUPLICATE KEY UPDATE a = VALUES ( a )", InsertId),
        ("UPDATE t SET a = LAST_INSERT_ID ( a + 1 )", InsertId),
        ("BEGIN", Transaction),
        ("ROLLBACK TO SAVEPOINT a", Transaction),
        ("SELECT @a := 1", State),
        ("SELECT 1 INTO @a", State),
        ("SELECT GET_LOCK ( 'a' , 0 )", Nothing),
        ("SELECT a FROM t WHERE b = @update", Nothing),
        ("", Nothing),
        ("SELECT mine ( )", Unknown),
        ("SELECT `mine` ( )", Unknown),
        ("SELECT db . concat ( )", Unknown),
        ("INSERT INTO t SET a = mine ( )", Unknown),
        ("INSERT INTO t ( a ) VALUES ( mine ( ) )", Unknown),
        ("INSERT IGNORE t ( a ) SELECT 1", InsertId),
        ("INSERT INTO t TABLE u ON DUPLICATE KEY UPDATE c = f ( )", Unknown),
        ("INSERT INTO t TABLE u ORDER BY `f` ( )", Unknown),
        ("REPLACE db . t TABLE u ORDER BY db . f ( )", Unknown),
        ("SELECT db . values ( )", Unknown),
        ("SELECT db . nextval ( )", Unknown),
        ("SELECT count ( a )", Unknown),
        ("SELECT against ( a )", Unknown),
        ("SELECT MATCH ( a ) AGAINST ( 'b' ) , sum( a ) OVER ( ) FROM t", PlainRead),
        ("SELECT NEXT VALUE FOR s", State),
        ("SET @a = 1 , @b := concat ( 'x' , @@version )", State),
        ("SET @a = 1 , time_zone = 'UTC'", Unknown),
        ("SET @a = 1 , @@time_zone = 'UTC'", Unknown),
        ("SET @a = mine ( )", Unknown),
        ("SET TRANSACTION ISOLATION LEVEL READ COMMITTED", State),
        ("SET TRANSACTION ISOLATION LEVEL READ COMMITTED , READ ONLY", Unknown),
        ("SET TRANSACTION READ ONLY", Unknown),
        ("HANDLER t OPEN", Unknown),
        ("CALL p ( )", Unknown),
        ("SET lc_time_names = de_DE", Unknown),
        ("SET ROLE r", Unknown),
        ("CREATE TABLE IF NOT EXISTS t ( a INT ( 3 ) )", State),
        ("CREATE TABLE t SELECT mine ( )", Unknown),
        ("CREATE TABLE t TABLE u ORDER BY mine ( )", Unknown),
        ("CREATE TABLE t AS VALUES ( mine ( ) )", Unknown),
        ("CREATE TEMPORARY TABLE t ( a INT )", Unknown),
        ("SET @a = 1 , @@session.sql_mode = ''", Syntax),
        ("SET NAMES gbk", Syntax),
        ("USE other", Syntax),
        ("SELECT 1 ; SELECT 2", Syntax),
        ("SELECT 1 /*!,GET_LOCK('a',0)*/", Syntax),
        ("BEGIN NOT ATOMIC DO 1 ; END", Syntax),
    ];

    #[test]
    fn case_white_space_and_comments_do_not_change_the_verdict() {
        let mut rng = fastrand::Rng::with_seed(5);
        let blanks = [" ", "\n\t", "/* ; @a f( ' */", " -- ; @a '\n", "# f( \"\n"];
        for _ in 0..200 {
            for (sql, expected) in CASES {
                let respell = |word: &str| {
                    let word = if rng.bool() { word.to_lowercase() } else { word.to_uppercase() };
                    format!("{}{word}", blanks[rng.usize(..blanks.len())])
                };
                let sql: String = sql.split(' ').map(respell).collect();
                assert_eq!(classify(Sql::plain(sql.as_bytes())).0, *expected, "{sql}");
            }
        }
    }

    #[test]
    fn a_look_at_the_warnings_is_known() {
        let reads = |sql: &str| classify(Sql::plain(sql.as_bytes())).1.warnings;
        assert_eq!(["show warnings", "SHOW COUNT(*) ERRORS", "SELECT errors FROM t"].map(reads), [true, true, false]);
    }

    #[test]
    fn a_backslash_hides_code_only_where_the_server_lets_it() {
        let sql = Sql::plain(b"SELECT '\xbf\\', @a := 1, '\xbf\\'");
        assert_eq!(classify(Sql { escaping: Escaping::new(b"gbk", b""), ..sql }).0, State);
        assert_eq!(classify(Sql { escaping: Escaping::new(b"latin1", b"NO_BACKSLASH_ESCAPES"), ..sql }).0, State);
        assert_eq!(classify(Sql::plain(b"SELECT '\\', @a := 1'")).0, PlainRead);
    }
}
