//! An option's value as PHP gave it, and the ways to read one.

use std::ops::RangeInclusive;
use std::os::unix::ffi::OsStringExt;
use std::path::PathBuf;
use std::time::Duration;

/// Beyond this a timer is as good as off, and deadlines cannot overflow.
const CENTURY: f64 = 100.0 * 365.0 * 86_400.0;

#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Value {
    Null,
    Bool(bool),
    Int(i64),
    /// The bits of an `f64`.
    Float(u64),
    Text(Vec<u8>),
    List(Vec<Value>),
    Closure,
    /// Another object, a resource or an array within an array.
    Other,
}

/// On failure, what would have been allowed.
pub type Read<T> = Result<T, String>;

/// A wait of so many seconds; the inner `None` is for ever. Refuses NaN and negative numbers.
pub fn seconds(count: f64) -> Option<Option<Duration>> {
    (count >= 0.0).then(|| (count < CENTURY).then(|| Duration::from_secs_f64(count)))
}

impl Value {
    /// The text in lower case, without outer white space.
    pub(super) fn word(&self) -> Option<String> {
        let Self::Text(text) = self else { return None };
        Some(str::from_utf8(text).ok()?.trim().to_ascii_lowercase())
    }

    pub(super) fn is_unset(&self) -> bool {
        *self == Self::Null || self.word().is_some_and(|word| word.is_empty())
    }

    fn number(&self) -> Option<f64> {
        match self {
            Self::Int(number) => Some(*number as f64),
            Self::Float(bits) => Some(f64::from_bits(*bits)),
            _ => self.word()?.parse().ok(),
        }
    }

    /// As PHP's `(int)` gives it.
    pub fn integer(&self) -> i64 {
        match self {
            Self::Null => 0,
            Self::Bool(flag) => (*flag).into(),
            Self::Int(number) => *number,
            Self::Float(bits) => f64::from_bits(*bits) as i64,
            Self::Text(text) => {
                let text = text.trim_ascii_start();
                let length = text.iter().take_while(|byte| b"0123456789+-.eE".contains(byte)).count();
                let number = |length| str::from_utf8(&text[..length]).ok()?.parse::<f64>().ok();
                (1..=length).rev().find_map(number).unwrap_or_default() as i64
            }
            Self::List(items) => (!items.is_empty()).into(),
            Self::Closure | Self::Other => 1,
        }
    }

    /// As PHP's `(string)` gives a scalar.
    pub fn bytes(&self) -> Option<Vec<u8>> {
        match self {
            Self::Null | Self::Bool(false) => Some(Vec::new()),
            Self::Text(text) => Some(text.clone()),
            Self::Bool(true) | Self::Int(_) => Some(self.integer().to_string().into()),
            Self::Float(bits) => Some(f64::from_bits(*bits).to_string().into()),
            Self::List(_) | Self::Closure | Self::Other => None,
        }
    }

    pub(super) fn wait(&self) -> Read<Option<Duration>> {
        let wait = if *self == Self::Null { Some(None) } else { self.number().and_then(seconds) };
        wait.ok_or_else(|| "a number of seconds, 0 or more, or null".into())
    }

    /// Zero is refused: some mean "off" by it and some "at once".
    pub(super) fn timer(&self) -> Read<Option<Duration>> {
        let timer = self.wait().ok().filter(|timer| timer.is_none_or(|timer| timer >= Duration::from_millis(1)));
        timer.ok_or_else(|| "a number of seconds, 0.001 or more, or null to turn it off".into())
    }

    pub fn count(&self, range: RangeInclusive<usize>) -> Read<usize> {
        let whole = self.number().filter(|number| *number >= 0.0 && number.fract() == 0.0);
        let count = whole.map(|number| number as usize).filter(|count| range.contains(count));
        count.ok_or_else(|| format!("a whole number from {} to {}", range.start(), range.end()))
    }

    pub fn flag(&self) -> Read<bool> {
        match (self, self.word().as_deref()) {
            (Self::Bool(flag), _) => Ok(*flag),
            (Self::Int(number @ 0..=1), _) => Ok(*number == 1),
            (_, Some("1" | "true" | "on" | "yes")) => Ok(true),
            (_, Some("" | "0" | "false" | "off" | "no")) => Ok(false),
            _ => Err("true or false".into()),
        }
    }

    pub(super) fn text(&self) -> Read<String> {
        match self {
            Self::Int(number) => Some(number.to_string()),
            Self::Text(text) if !text.contains(&0) => String::from_utf8(text.clone()).ok(),
            _ => None,
        }
        .ok_or_else(|| "a UTF-8 string without NUL bytes".into())
    }

    pub(super) fn path(&self) -> Read<Option<PathBuf>> {
        match self {
            _ if self.is_unset() || *self == Self::Bool(false) => Ok(None),
            Self::Text(text) if !text.contains(&0) => Ok(Some(std::ffi::OsString::from_vec(text.clone()).into())),
            _ => Err("a path".into()),
        }
    }

    pub(super) fn statements(&self) -> Read<Vec<Vec<u8>>> {
        let items = match self {
            Self::Null => &[],
            Self::List(items) => items.as_slice(),
            one => std::slice::from_ref(one),
        };
        let mut statements = Vec::new();
        for item in items {
            let Self::Text(sql) = item else { return Err("a list of SQL strings".into()) };
            let length = sql.iter().rposition(|byte| *byte != b';' && !byte.is_ascii_whitespace());
            statements.extend(length.map(|last| sql[..=last].to_vec()));
        }
        Ok(statements)
    }
}
