//! MySQL gives a statement's parameters types at its prepare. It changes them for good when a value does
//! not fit, and when a change to a table makes it prepare the statement again with the values at hand.

use borsh::{BorshDeserialize, BorshSerialize};
use mysql_common::constants::ColumnType;

use crate::protocol::Value;

/// An integer of this many digits fits in 64 bits.
const MOST_DIGITS: usize = 18;

/// What the type that the prepare has given to a parameter takes.
#[derive(Clone, Copy, BorshSerialize, BorshDeserialize)]
pub enum Expected {
    Date,
    Time,
    YearOrBits,
    Number,
    Text,
}

impl Expected {
    pub fn of(column_type: ColumnType) -> Self {
        use ColumnType::*;
        match column_type {
            MYSQL_TYPE_DATE | MYSQL_TYPE_DATETIME | MYSQL_TYPE_TIMESTAMP => Self::Date,
            MYSQL_TYPE_TIME => Self::Time,
            MYSQL_TYPE_YEAR | MYSQL_TYPE_BIT => Self::YearOrBits,
            _ if column_type.is_numeric_type() => Self::Number,
            _ => Self::Text,
        }
    }
}

/// Values of one kind have the same effect on a statement's types.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, BorshSerialize, BorshDeserialize)]
pub enum Kind {
    Null,
    Bool,
    Integer,
    Double,
    /// A string where one is expected. The others are strings that the server converts.
    Text,
    Numeral {
        is_negative: bool,
        has_point: bool,
        has_fraction: bool,
    },
    Date {
        has_time: bool,
    },
}

/// What executions have done to a statement's types.
#[derive(Clone, Debug, Default, PartialEq, Eq, BorshSerialize, BorshDeserialize)]
pub enum Types {
    #[default]
    AsPrepared,
    /// As one execution with these kinds leaves them.
    Following(Vec<Kind>),
    Unknown,
}

impl Types {
    /// Whether values of these kinds get the answer that a newly prepared statement would give.
    pub fn suit(&self, kinds: Option<&[Kind]>) -> bool {
        kinds.is_some_and(|kinds| *self == Self::AsPrepared || matches!(self, Self::Following(own) if own == kinds))
    }

    pub fn note(&mut self, kinds: Option<Vec<Kind>>) {
        match kinds.filter(|kinds| self.suit(Some(kinds))) {
            Some(kinds) if kinds.iter().all(|kind| matches!(kind, Kind::Null | Kind::Text)) => {}
            kinds => *self = kinds.map_or(Self::Unknown, Self::Following),
        }
    }
}

/// `None` if a value is not plainly one of its parameter's type.
pub fn kinds(values: &[Value], expected: &[Expected]) -> Option<Vec<Kind>> {
    let kind = |(value, expected): (&Value, &Expected)| match (value, expected) {
        (Value::Null, _) => Some(Kind::Null),
        (Value::Blob(_) | Value::Typed { .. }, _) => None,
        (Value::Bytes(text), Expected::Date) => date(text),
        (_, Expected::Date | Expected::Time) => None,
        (Value::Bool(_), _) => Some(Kind::Bool),
        (Value::Int(_), _) => Some(Kind::Integer),
        (Value::Double(_), _) => Some(Kind::Double),
        (Value::Bytes(_), Expected::YearOrBits) => None,
        (Value::Bytes(text), Expected::Number) => numeral(text),
        (Value::Bytes(_), Expected::Text) => Some(Kind::Text),
    };
    values.iter().zip(expected).map(kind).collect()
}

fn numeral(text: &[u8]) -> Option<Kind> {
    let unsigned = text.strip_prefix(b"-").unwrap_or(text);
    let mut parts = unsigned.splitn(2, |byte| *byte == b'.');
    let (whole, fraction) = (number(parts.next()?)?, parts.next().map_or(Some(None), |part| number(part).map(Some))?);
    let (is_negative, has_fraction) = (unsigned.len() < text.len(), fraction > Some(0));
    let is_minus_zero = is_negative && whole == 0 && !has_fraction;
    (!is_minus_zero).then_some(Kind::Numeral { is_negative, has_point: fraction.is_some(), has_fraction })
}

fn date(text: &[u8]) -> Option<Kind> {
    const SHAPE: &[u8] = b"0000-00-00 00:00:00.000000";
    let fits = |(byte, wanted): (&u8, &u8)| byte == wanted || *wanted == b'0' && byte.is_ascii_digit();
    if !matches!(text.len(), 10 | 19 | 21..=26) || !text.iter().zip(SHAPE).all(fits) {
        return None;
    }
    let field = |at: usize| text.get(at..at + 2).and_then(number).unwrap_or_default();
    let days = [0, 31, 28, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31].get(field(5) as usize)?;
    let exists = (1..=*days).contains(&field(8)) && field(11) < 24 && field(14) < 60 && field(17) < 60;
    exists.then_some(Kind::Date { has_time: text.len() > 10 })
}

fn number(digits: &[u8]) -> Option<u64> {
    btoi::btou(digits).ok().filter(|_| digits.len() <= MOST_DIGITS)
}

#[cfg(test)]
mod tests {
    use super::ColumnType::{MYSQL_TYPE_DATE as DATE, MYSQL_TYPE_LONGLONG as INT, MYSQL_TYPE_VAR_STRING as STRING};
    use super::*;

    #[test]
    fn a_statement_suits_only_values_like_those_that_it_has_had() {
        let text = |text: &'static str| Value::Bytes(text.as_bytes());
        for (expected, earlier, value, suits) in [
            (STRING, vec![text("abc"), text("1e30"), Value::Null], Value::Int(1), true),
            (STRING, vec![Value::Int(1)], text("1"), false),
            (STRING, vec![Value::Int(1)], Value::Null, false),
            (INT, vec![Value::Int(1), Value::Int(-2)], Value::Int(3), true),
            (INT, vec![Value::Int(1), Value::Double(1.0)], Value::Int(1), false),
            (INT, vec![text("1.5")], text("2.25"), true),
            (INT, vec![text("1.5")], text("2.0"), false),
            (INT, vec![text("-1")], text("1"), false),
            (INT, vec![], text("12abc"), false),
            (INT, vec![text("18446744073709551615")], text("1"), false),
            (DATE, vec![text("2024-01-31")], text("1999-12-01"), true),
            (DATE, vec![text("2024-01-31 23:59:59.5")], text("2024-01-31"), false),
            (DATE, vec![], text("2024-04-31"), false),
        ] {
            let expected = Expected::of(expected);
            let mut types = Types::default();
            earlier.chunks(1).for_each(|values| types.note(kinds(values, &[expected])));
            assert_eq!(types.suit(kinds(&[value], &[expected]).as_deref()), suits, "{earlier:?}");
        }
    }
}
