//! What a SET reads and writes, if it is a setting.

use super::dialect::Dialect;
use super::expression::{Inputs, system_variable, user_variable};
use super::lex::{Piece, Token, is};
use super::list;
use super::setting::Setting;
use super::variable::{Access, Listed, Variable};

/// How the bare words start whose value is not their text.
const NO_LITERALS: [&str; 7] = ["default", "current_", "utc_", "localtime", "sysdate", "rownum", "user"];
/// Character sets under which the ASCII of a later setting or its reply would mean something else.
const NOT_ASCII: [&str; 5] = ["swe7", "filename", "ucs2", "utf16", "utf32"];
const MAY_GIVE_NULL: [&str; 13] = [
    "NULL",
    "NULLIF",
    "CASE",
    "CAST",
    "CONVERT",
    "UNHEX",
    "/",
    "DIV",
    "%",
    "MOD",
    "DATABASE",
    "SCHEMA",
    "character_set_results",
];
const NAMES: [Variable; 3] = [Variable::CLIENT_CHARSET, Variable::CONNECTION_CHARSET, Variable::RESULTS_CHARSET];

/// From the pieces after SET.
pub fn parse(pieces: &[Piece], dialect: Dialect) -> Option<Setting> {
    let mut setting = Setting::default();
    if let [(_, scope), (_, word), traits @ ..] = pieces
        && is_scope(scope)
        && is(word, &["TRANSACTION"])
    {
        for item in list::items(traits) {
            let is_level = is(item.first()?.1, &["ISOLATION"]);
            setting.writes.insert(Variable::system(if is_level {
                "transaction_isolation"
            } else {
                "transaction_read_only"
            }));
        }
        return Some(setting);
    }
    for (position, item) in list::items(pieces).enumerate() {
        setting.is_list = position > 0;
        add_item(&mut setting, item, dialect)?;
    }
    Some(setting)
}

fn add_item(setting: &mut Setting, item: &[Piece], dialect: Dialect) -> Option<()> {
    let (name, rest) = match item {
        [(_, word), names @ ..] if is(word, &["NAMES"]) => return add_names(setting, names),
        [(_, word), name] if is(word, &["CHARSET"]) => return add_character_set(setting, name),
        [(_, word), (_, set), name] if is(word, &["CHARACTER", "CHAR"]) && is(set, &["SET"]) => {
            return add_character_set(setting, name);
        }
        [(_, b"@"), (_, b"@"), (_, scope), (_, b"."), name, rest @ ..] if is_scope(scope) => (name, rest),
        [(_, b"@"), (_, b"@"), name, rest @ ..] => {
            // With `@@` and no scope, a transaction's traits hold for the next one only.
            let listed = system_variable(*name)?;
            if listed.name.starts_with("tx_") || listed.name.starts_with("transaction_") {
                return None;
            }
            (name, rest)
        }
        [(_, b"@"), rest @ ..] => {
            let (variable, rest) = user_variable(rest)?;
            return add_user_variable(setting, variable, value(rest)?, dialect);
        }
        [(_, scope), name, rest @ ..] if is_scope(scope) => (name, rest),
        [name, rest @ ..] => (name, rest),
        [] => return None,
    };
    let listed = system_variable(*name).filter(|listed| listed.access == Access::Settable)?;
    add_system_variable(setting, listed, value(rest)?, dialect)
}

fn add_names(setting: &mut Setting, names: &[Piece]) -> Option<()> {
    let is_valid = match names {
        [charset] => is_ascii_charset(charset),
        [charset, (_, word), collation] => is_ascii_charset(charset) && is(word, &["COLLATE"]) && is_literal(collation),
        _ => false,
    };
    setting.writes.extend(NAMES);
    setting.sets_names = true;
    is_valid.then_some(())
}

/// The connection gets the collation of the present database.
fn add_character_set(setting: &mut Setting, name: &Piece) -> Option<()> {
    setting.reads.insert(Variable::Database);
    setting.writes.extend(NAMES);
    setting.sets_names = false;
    is_ascii_charset(name).then_some(())
}

fn add_user_variable(setting: &mut Setting, variable: Variable, value: &[Piece], dialect: Dialect) -> Option<()> {
    let mut inputs = Inputs::default();
    if let [(_, b"?")] = value {
        setting.binds_user_variable = true;
        inputs.variables.insert(Variable::CLIENT_CHARSET);
    } else {
        inputs.add_expression(value, dialect)?;
    }
    // Even a number gets the connection's collation.
    inputs.variables.insert(Variable::CONNECTION_CHARSET);
    // A NULL keeps the collation that the variable has, and may keep its type.
    if inputs.variables.iter().any(Variable::is_user) || value.iter().any(|(_, text)| is(text, &MAY_GIVE_NULL)) {
        setting.reads.insert(variable.clone());
    }
    setting.reads.append(&mut inputs.variables);
    setting.writes.insert(variable);
    (!inputs.has_global).then_some(())
}

fn add_system_variable(setting: &mut Setting, listed: Listed, value: &[Piece], dialect: Dialect) -> Option<()> {
    let variable = listed.variable();
    let is_default = matches!(value, [(_, word)] if is(word, &["DEFAULT"]));
    let is_bound = matches!(value, [(_, b"?")]);
    let mut inputs = Inputs::default();
    if !is_default && !is_bound && !matches!(value, [piece] if is_literal(piece)) {
        inputs.add_expression(value, dialect)?;
    }
    if is_default || inputs.has_global {
        setting.from_globals.push(listed.name.into());
    }
    setting.reads.append(&mut inputs.variables);

    let number = if let [(_, digits)] = value { btoi::btou::<u64>(digits).ok() } else { None };
    let is_allowed = match listed.name {
        _ if is_bound => true,
        // With a limit of zero, MySQL does not run the pool's own `DO`.
        "sql_select_limit" => is_default || number.is_some_and(|number| number > 0),
        // With it on, a query shows the last insert id in a way that no statement restores.
        "sql_auto_is_null" => number == Some(0),
        "character_set_client" | "character_set_connection" | "character_set_results" | "collation_connection" => {
            setting.sets_names &= variable == Variable::RESULTS_CHARSET;
            !value.iter().any(|(_, text)| names_other_than_ascii(text))
        }
        _ => true,
    };
    match listed.name {
        "wait_timeout" => setting.wait_timeout = Some(number.unwrap_or(0)),
        "max_join_size" => _ = setting.writes.insert(Variable::system("sql_big_selects")),
        // It changes only the switches that it names.
        "optimizer_switch" => _ = setting.reads.insert(variable.clone()),
        _ => {}
    }
    setting.writes.insert(variable);
    is_allowed.then_some(())
}

/// What follows the `=` or `:=`.
fn value<'r, 'a>(pieces: &'r [Piece<'a>]) -> Option<&'r [Piece<'a>]> {
    match pieces {
        [(_, b"="), value @ ..] | [(_, b":"), (_, b"="), value @ ..] if !value.is_empty() => Some(value),
        _ => None,
    }
}

fn is_scope(word: &[u8]) -> bool {
    is(word, &["SESSION", "LOCAL"])
}

/// A system variable takes a bare word as its text.
fn is_literal((token, text): &Piece) -> bool {
    match token {
        Token::Word => !NO_LITERALS.iter().any(|start| starts_with(text, start)),
        other => matches!(other, Token::Quoted(_)),
    }
}

fn is_ascii_charset(name: &Piece) -> bool {
    is_literal(name) && !names_other_than_ascii(name.1)
}

fn names_other_than_ascii(text: &[u8]) -> bool {
    let name = if matches!(text, [b'\'' | b'"' | b'`', ..]) { &text[1..] } else { text };
    NOT_ASCII.iter().any(|start| starts_with(name, start))
}

fn starts_with(text: &[u8], start: &str) -> bool {
    text.get(..start.len()).is_some_and(|text| text.eq_ignore_ascii_case(start.as_bytes()))
}
