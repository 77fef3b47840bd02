//! What the definition of a view, a trigger or a routine can leave in its caller's session.

use std::collections::BTreeSet;

use super::lex::{Sql, Token, is};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum KeptState {
    UserVariable,
    SessionVariable,
    NamedLock,
    TemporaryTable,
    PreparedStatement,
    Sequence,
    ConnectionId,
}

impl KeptState {
    pub fn describe(self) -> &'static str {
        match self {
            Self::UserVariable => "sets a user variable",
            Self::SessionVariable => "sets a session variable",
            Self::NamedLock => "takes a named lock",
            Self::TemporaryTable => "uses a temporary table",
            Self::PreparedStatement => "runs SQL that it builds",
            Self::ConnectionId => "depends on the connection's id",
            Self::Sequence => "reads a sequence's last value",
        }
    }
}

/// Which list the present word is in, within its statement.
#[derive(Clone, Copy, PartialEq, Eq)]
enum List {
    None,
    /// An `UPDATE` or an `INSERT`, whose `SET` assigns to columns.
    Columns,
    /// The assignments of a `SET` or a `GET DIAGNOSTICS`, which has begun at this depth of brackets.
    Assignments(usize),
    /// The arguments of a `CALL`, any of which may be written to.
    Arguments,
}

/// `is_system_variable` gets names in lower case.
pub fn kept_state(sql: Sql, is_system_variable: impl Fn(&[u8]) -> bool) -> BTreeSet<KeptState> {
    let words: Vec<_> = sql.words().collect();
    let word = |at: usize| words.get(at).copied().unwrap_or_default();
    let local_names = local_names(&words);
    let mut kept = BTreeSet::new();
    let mut list = List::None;
    let mut depth = 0_usize;
    let mut is_after_into = false;
    for (at, text) in words.iter().copied().enumerate() {
        let previous = word(at.wrapping_sub(1));
        let is_call = word(at + 1) == b"(";
        let is_first_assignment = is(previous, &["SET", "DIAGNOSTICS"]) || is(word(at.wrapping_sub(2)), &["CONDITION"]);
        let is_target = list == List::Assignments(depth) && (is_first_assignment || previous == b",");
        is_after_into &= !is(text, &["FROM", "SELECT", "VALUES", "VALUE", "SET", "(", ";"]);
        match &*text.to_ascii_uppercase() {
            b"PSEUDO_THREAD_ID" => _ = kept.insert(KeptState::ConnectionId),
            _ if previous == b"@" || previous == b"." => {}
            b";" => list = List::None,
            b"(" => depth += 1,
            b")" => depth = depth.saturating_sub(1),
            b"@" if word(at + 1) == b"@" => kept.extend(is_target.then_some(KeptState::SessionVariable)),
            b"@" => {
                let is_assigned = word(end_of_name(&words, at + 1)) == b":";
                if is_target || is_assigned || is_after_into || list == List::Arguments {
                    kept.insert(KeptState::UserVariable);
                }
            }
            // A trigger's heading has these words too, and ends in this one.
            b"EACH" => list = List::None,
            b"UPDATE" | b"INSERT" | b"REPLACE" | b"SIGNAL" | b"RESIGNAL" if !is_call && !is(previous, &["FOR"]) => {
                list = List::Columns;
            }
            b"SET" if list != List::Columns && !is_call && !is(previous, &["CHARACTER", "CHAR"]) => {
                list = List::Assignments(depth);
            }
            b"DIAGNOSTICS" => list = List::Assignments(depth),
            b"CALL" => list = List::Arguments,
            b"INTO" => is_after_into = true,
            b"GET_LOCK" if is_call => _ = kept.insert(KeptState::NamedLock),
            b"CONNECTION_ID" if is_call => _ = kept.insert(KeptState::ConnectionId),
            b"TEMPORARY" if is(word(at + 1), &["TABLE", "SEQUENCE"]) => _ = kept.insert(KeptState::TemporaryTable),
            b"PREPARE" if is(word(at + 2), &["FROM"]) => _ = kept.insert(KeptState::PreparedStatement),
            b"EXECUTE" if is(word(at + 1), &["IMMEDIATE"]) => _ = kept.insert(KeptState::PreparedStatement),
            b"LASTVAL" if is_call => _ = kept.insert(KeptState::Sequence),
            b"PREVIOUS" if is(word(at + 1), &["VALUE"]) => _ = kept.insert(KeptState::Sequence),
            _ if is_target && word(at + 1) != b"." => {
                let name = bare(text);
                let has_scope = is(text, &["SESSION", "LOCAL", "NAMES", "CHARSET", "CHARACTER", "ROLE", "TRANSACTION"]);
                if !local_names.contains(&name) && (has_scope || is_system_variable(&name)) {
                    kept.insert(KeptState::SessionVariable);
                }
            }
            _ => {}
        }
    }
    kept
}

/// What a definition refers to. Names are in lower case.
#[derive(Default)]
pub struct References {
    /// Each part of a name that is called, or stands before a bracket.
    pub called: BTreeSet<Vec<u8>>,
    /// What stands before the name of a routine or a table: a database, or on MariaDB a package.
    pub qualifiers: BTreeSet<Vec<u8>>,
}

pub fn references(sql: Sql) -> References {
    let mut references = References::default();
    let mut pieces = sql.significant().peekable();
    let mut previous = &b""[..];
    while let Some((token, text)) = pieces.next() {
        let mut parts = vec![bare(text)];
        while pieces.next_if(|(_, text)| *text == b".").is_some() {
            parts.extend(pieces.next().map(|(_, text)| bare(text)));
        }
        let is_name = matches!(token, Token::Word | Token::Quoted(b'`' | b'"')) && !is(text, &["NEW", "OLD"]);
        let is_called = is(previous, &["CALL"]) || pieces.peek().is_some_and(|(_, text)| *text == b"(");
        let is_object = is_called || is(previous, &["FROM", "JOIN", "INTO", "UPDATE"]);
        // A column's name has the database only as the first of three parts.
        if is_name && parts.len() > if is_object { 1 } else { 2 } {
            references.qualifiers.insert(parts[0].clone());
        }
        if is_name && is_called {
            references.called.extend(parts);
        }
        previous = text;
    }
    references
}

/// Those of the parameters and of each `DECLARE`. They hide the system variables of the same name.
fn local_names(words: &[&[u8]]) -> BTreeSet<Vec<u8>> {
    let mut names = BTreeSet::new();
    let is_routine = words.iter().take_while(|word| **word != b"(").any(|word| is(word, &["FUNCTION", "PROCEDURE"]));
    let mut depth = 0_usize;
    let mut is_in_heading = is_routine;
    let mut is_in_declaration = false;
    for pair in words.windows(2) {
        match pair[0] {
            b"(" => depth += 1,
            b")" => {
                depth = depth.saturating_sub(1);
                is_in_heading &= depth > 0;
            }
            b";" => is_in_declaration = false,
            word => is_in_declaration = is(word, &["DECLARE"]) || is_in_declaration && !is(word, &["FOR"]),
        }
        let begins_parameter = is_in_heading && depth == 1 && is(pair[0], &["(", ",", "IN", "OUT", "INOUT"]);
        if begins_parameter || is_in_declaration && depth == 0 && is(pair[0], &["DECLARE", ","]) {
            names.insert(bare(pair[1]));
        }
    }
    names
}

/// A user variable's name may have dots.
fn end_of_name(words: &[&[u8]], start: usize) -> usize {
    let mut end = start + 1;
    while words.get(end) == Some(&&b"."[..]) {
        end += 2;
    }
    end
}

fn bare(name: &[u8]) -> Vec<u8> {
    match name {
        [b'`', inside @ .., b'`'] | [b'"', inside @ .., b'"'] => inside.to_ascii_lowercase(),
        _ => name.to_ascii_lowercase(),
    }
}

#[cfg(test)]
mod tests {
    use super::KeptState::*;
    use super::*;

    const TRIGGER: &str = "CREATE DEFINER=`a`@`%` TRIGGER t BEFORE INSERT ON u FOR EACH ROW";
    const ROUTINE: &str = "CREATE DEFINER=`a`@`b` PROCEDURE `p`(IN n DECIMAL(5, 2), OUT timestamp INT)";

    #[test]
    fn only_what_outlasts_the_call_counts() {
        for (heading, body, expected) in [
            (TRIGGER, "SET NEW.a = @user, NEW.time_zone = 'SET @a = 1' -- GET_LOCK()", &[][..]),
            (TRIGGER, "UPDATE v SET time_zone = 1, b = @b WHERE c = 1", &[]),
            (TRIGGER, "INSERT INTO v SELECT @a, @b", &[]),
            (TRIGGER, "INSERT INTO v (a) VALUES (@a) ON DUPLICATE KEY UPDATE a = @a", &[]),
            (TRIGGER, "IF @a = 1 THEN SET NEW.a = IF(1, @a = 1, @@time_zone); END IF", &[]),
            (TRIGGER, "SET NEW.id = NEXT VALUE FOR s", &[]),
            (TRIGGER, "SIGNAL SQLSTATE '45000' SET MESSAGE_TEXT = @a", &[]),
            (ROUTINE, "BEGIN DECLARE a, time_zone CHAR(3) CHARACTER SET utf8; SET time_zone = 1; END", &[]),
            (ROUTINE, "SET timestamp = 1, n = 2", &[]),
            (TRIGGER, "SET @last = NEW.a", &[UserVariable]),
            (TRIGGER, "SET NEW.a = 1, @`b c` = 2", &[UserVariable]),
            (TRIGGER, "UPDATE v SET a = (@my.count := 1)", &[UserVariable]),
            (TRIGGER, "IF REPLACE(NEW.a, 'a', '') THEN SET @a = 1; END IF", &[UserVariable]),
            (TRIGGER, "BEGIN UPDATE v SET a = 1; SET @a = 1; END", &[UserVariable]),
            (TRIGGER, "SELECT a, b INTO n, @b FROM v", &[UserVariable]),
            (TRIGGER, "CALL p(1, @out)", &[UserVariable]),
            (ROUTINE, "GET DIAGNOSTICS CONDITION 1 @code = MYSQL_ERRNO", &[UserVariable]),
            (ROUTINE, "BEGIN DECLARE EXIT HANDLER FOR 1062, 1213 SET @failed = 1; END", &[UserVariable]),
            (TRIGGER, "SELECT get_lock('job', 0) INTO @last", &[UserVariable, NamedLock]),
            (TRIGGER, "SET time_zone = '+00:00'", &[SessionVariable]),
            (TRIGGER, "SET NEW.a = 1, @@session.other = 1", &[SessionVariable]),
            (ROUTINE, "SET SESSION other = 1", &[SessionVariable]),
            (ROUTINE, "CREATE TEMPORARY TABLE v (a SET('b'))", &[TemporaryTable]),
            (TRIGGER, "SET NEW.a = connection_id(), NEW.b = @@pseudo_thread_id", &[ConnectionId]),
            (ROUTINE, "PREPARE s FROM n", &[PreparedStatement]),
            ("CREATE VIEW v AS", "select lastval(`d`.`s`) AS `a`", &[Sequence]),
        ] {
            let sql = format!("{heading} {body}");
            let kept = kept_state(Sql::plain(sql.as_bytes()), |name| name == b"time_zone" || name == b"timestamp");
            assert_eq!(Vec::from_iter(kept), expected, "{body}");
        }
    }

    #[test]
    fn routines_and_databases_are_found_by_their_bare_names() {
        let sql = b"CALL a; CALL b.C; SELECT `d`.`E`(1), 'f(', t.g, `h`.t.g INTO NEW.x FROM i.t JOIN u; DO 1.5";
        let References { called, qualifiers } = references(Sql::plain(sql));
        assert_eq!(Vec::from_iter(called).concat(), b"abcde");
        assert_eq!(Vec::from_iter(qualifiers).concat(), b"bdhi");
    }
}
