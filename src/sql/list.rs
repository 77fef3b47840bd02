//! Lists whose items are parted by commas.

use super::lex::{Piece, Token, is};

/// The commas in brackets stay in their items.
pub fn items<'r, 'a>(pieces: &'r [Piece<'a>]) -> impl Iterator<Item = &'r [Piece<'a>]> {
    let mut depth = 0_isize;
    pieces.split(move |(token, _)| {
        match token {
            Token::Symbol(b'(') => depth += 1,
            Token::Symbol(b')') => depth -= 1,
            _ => {}
        }
        depth == 0 && *token == Token::Symbol(b',')
    })
}

/// The expression of an item of a SELECT.
pub fn without_alias<'r, 'a>(item: &'r [Piece<'a>]) -> &'r [Piece<'a>] {
    match item {
        [expression @ .., (_, keyword), (Token::Word | Token::Quoted(_), _)] if is(keyword, &["AS"]) => expression,
        // After an operator the word could be a column, or `CURRENT_DATE`.
        [.., (_, b")"), (Token::Word | Token::Quoted(_), _)]
        | [.., (_, b"@" | b"."), (Token::Word, _), (Token::Word | Token::Quoted(_), _)] => &item[..item.len() - 1],
        _ => item,
    }
}

/// For pieces that start with a bracket: what is in it, and what follows it.
pub fn bracket<'r, 'a>(pieces: &'r [Piece<'a>]) -> Option<(&'r [Piece<'a>], &'r [Piece<'a>])> {
    let [(_, b"("), inner @ ..] = pieces else { return None };
    let mut depth = 1;
    for (at, (token, _)) in inner.iter().enumerate() {
        match token {
            Token::Symbol(b'(') => depth += 1,
            Token::Symbol(b')') if depth == 1 => return Some((&inner[..at], &inner[at + 1..])),
            Token::Symbol(b')') => depth -= 1,
            _ => {}
        }
    }
    None
}

/// The items of a SELECT that has no table and gives its row, from the pieces after its first word.
pub fn of_select<'r, 'a>(mut pieces: &'r [Piece<'a>]) -> impl Iterator<Item = &'r [Piece<'a>]> {
    if let [before @ .., (_, limit), (_, b"1")] = pieces
        && is(limit, &["LIMIT"])
    {
        pieces = before;
    }
    if let [before @ .., (_, from), (_, table)] = pieces
        && is(from, &["FROM"])
        && is(table, &["DUAL"])
    {
        pieces = before;
    }
    items(pieces).map(without_alias)
}
