//! Pure expressions: those whose value depends on nothing but variables.

use std::collections::BTreeSet;

use super::dialect::Dialect;
use super::lex::{Piece, Token, is};
use super::variable::{Access, Listed, Variable};

const FUNCTIONS: [&str; 36] = [
    "ABS",
    "CAST",
    "CEIL",
    "CHAR_LENGTH",
    "COALESCE",
    "CONCAT",
    "CONCAT_WS",
    "CONVERT",
    "FIND_IN_SET",
    "FLOOR",
    "GREATEST",
    "HEX",
    "IF",
    "IFNULL",
    "INSTR",
    "ISNULL",
    "LEAST",
    "LEFT",
    "LENGTH",
    "LOCATE",
    "LOWER",
    "LTRIM",
    "MD5",
    "NULLIF",
    "POW",
    "REPLACE",
    "RIGHT",
    "ROUND",
    "RTRIM",
    "SUBSTR",
    "SUBSTRING",
    "SUBSTRING_INDEX",
    "TRIM",
    "UNHEX",
    "UPPER",
    "VERSION",
];
/// A bracket after one of these calls no function.
const OPERATORS: [&str; 15] = [
    "AND", "BETWEEN", "BINARY", "CASE", "CHAR", "DIV", "ELSE", "IN", "LIKE", "MOD", "NOT", "OR", "SELECT", "THEN",
    "WHEN",
];
const KEYWORDS: [&str; 14] = [
    "AS", "BOTH", "COLLATE", "END", "FALSE", "INTEGER", "IS", "LEADING", "NULL", "SIGNED", "TRAILING", "TRUE",
    "UNSIGNED", "USING",
];

/// What some expressions depend on.
#[derive(Default)]
pub struct Inputs {
    pub variables: BTreeSet<Variable>,
    pub has_global: bool,
}

impl Inputs {
    /// `None` if it is not pure. What the server would refuse may pass: only a statement that has succeeded is kept.
    pub fn add_expression(&mut self, mut rest: &[Piece], dialect: Dialect) -> Option<()> {
        if is_number(rest) {
            return Some(());
        }
        self.variables.extend(Variable::OF_TEXT);
        // For each open bracket, whether a FROM in it is a part of a function's arguments.
        let mut takes_from = Vec::new();
        let mut previous = &b""[..];
        while let [(token, text), after @ ..] = rest {
            let next = after.first().map_or(&b""[..], |(_, next)| next);
            rest = after;
            match token {
                _ if token.may_hide_code(text) => return None,
                Token::Symbol(b'@') => rest = self.add_variable(after)?,
                Token::Symbol(b'(') => {
                    takes_from.push(is(previous, &["TRIM", "SUBSTR", "SUBSTRING"]) && !is(next, &["SELECT"]))
                }
                Token::Symbol(b')') => _ = takes_from.pop(),
                Token::Symbol(b'/') => _ = self.variables.insert(Variable::system("div_precision_increment")),
                Token::Symbol(b'.') if next.first().is_some_and(u8::is_ascii_digit) => {}
                Token::Symbol(symbol) if b"+-*%=<>!|&^~,".contains(symbol) => {}
                Token::Quoted(b'\'' | b'"') if next != b"(" => {}
                Token::Word if is(text, &["FROM"]) && takes_from.last() == Some(&true) => {}
                Token::Word if is(text, &OPERATORS) => {}
                Token::Word if next == b"(" => self.add_call(text, next, dialect)?,
                Token::Word if is(text, &KEYWORDS) || is(previous, &["COLLATE", "USING"]) => {}
                Token::Word if is_start_of_literal(text, next) => {}
                _ => return None,
            }
            previous = text;
        }
        Some(())
    }

    fn add_call(&mut self, name: &[u8], bracket: &[u8], dialect: Dialect) -> Option<()> {
        if is(name, &["DATABASE", "SCHEMA"]) {
            self.variables.insert(Variable::Database);
        } else if !is(name, &FUNCTIONS) {
            return None;
        }
        let touches_bracket = name.as_ptr_range().end == bracket.as_ptr();
        dialect.has_built_in(&name.to_ascii_uppercase(), touches_bracket).then_some(())
    }

    /// Takes what follows an `@`, and gives the rest.
    fn add_variable<'r, 'a>(&mut self, pieces: &'r [Piece<'a>]) -> Option<&'r [Piece<'a>]> {
        let (name, rest) = match pieces {
            [(_, b"@"), (_, scope), (_, b"."), name, rest @ ..] => {
                if !is(scope, &["SESSION", "LOCAL", "GLOBAL"]) {
                    return None;
                }
                self.has_global |= is(scope, &["GLOBAL"]) && system_variable(*name)?.access != Access::Constant;
                (name, rest)
            }
            [(_, b"@"), name, rest @ ..] => (name, rest),
            _ => {
                let (variable, rest) = user_variable(pieces)?;
                self.variables.insert(variable);
                return Some(rest);
            }
        };
        self.variables.insert(system_variable(*name)?.variable());
        Some(rest)
    }
}

pub fn system_variable(name: Piece) -> Option<Listed> {
    match name {
        (Token::Word, name) | (Token::Quoted(b'`'), [_, name @ .., _]) => Listed::find(name),
        _ => None,
    }
}

/// The one whose name follows an `@`, and the rest. The server compares other letters than ASCII by its own rules.
pub fn user_variable<'r, 'a>(pieces: &'r [Piece<'a>]) -> Option<(Variable, &'r [Piece<'a>])> {
    let (mut name, mut rest) = match pieces {
        [(Token::Word, name), rest @ ..] => (name.to_vec(), rest),
        [(Token::Quoted(_), [_, name @ .., _]), rest @ ..] => (name.to_vec(), rest),
        _ => return None,
    };
    while let [(_, b"."), (Token::Word, part), after @ ..] = rest {
        name.push(b'.');
        name.extend_from_slice(part);
        rest = after;
    }
    let is_plain = !name.is_empty() && name.iter().all(|byte| byte.is_ascii_alphanumeric() || b"_$.-:".contains(byte));
    is_plain.then(|| (Variable::User(name.to_ascii_lowercase().into()), rest))
}

fn is_number(pieces: &[Piece]) -> bool {
    let is_part = |(_, text): &Piece| matches!(*text, b"-" | b".") || text.iter().all(u8::is_ascii_digit);
    !pieces.is_empty() && pieces.iter().all(is_part)
}

/// A number, or what goes before a quote, as in `x'0f'` and `_latin1'a'`.
fn is_start_of_literal(word: &[u8], next: &[u8]) -> bool {
    word[0].is_ascii_digit() || next.starts_with(b"'") && (word[0] == b'_' || is(word, &["X", "B", "N"]))
}
