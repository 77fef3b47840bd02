//! How servers differ in reading SQL: which executable comments they run, and which names are built in. Before a
//! bracket, any other name calls a stored function.

use std::ops::Range;

use borsh::{BorshDeserialize, BorshSerialize};
use foldhash::{HashMap, HashMapExt};
use once_cell::sync::Lazy;

static BUILT_INS: Lazy<HashMap<&[u8], BuiltIn>> = Lazy::new(|| read_list(include_str!("harmless_calls.txt")));

/// A server's make and version, where 80402 is 8.4.2.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, BorshSerialize, BorshDeserialize)]
pub enum Dialect {
    /// It has only what all servers have.
    #[default]
    Unknown,
    MySql(u32),
    MariaDb(u32),
}

/// What a server makes of a comment that starts with `/*!` or `/*M!`.
pub(super) enum Executable {
    /// Its SQL starts at this position.
    Runs {
        start: usize,
    },
    /// It is for a later version.
    Skipped,
    Plain,
    Unsure,
}

impl Dialect {
    /// From `@@version`.
    pub fn of(version: &str) -> Self {
        match version_number(version) {
            Some(number) if version.contains("MariaDB") => Self::MariaDb(number),
            // From 10 on, it may be a MariaDB that does not give its name.
            Some(number @ 50000..100000) => Self::MySql(number),
            _ => Self::Unknown,
        }
    }

    /// Whether it has `tx_isolation` and `tx_read_only` in the place of the `transaction_` variables.
    pub fn has_old_names(self) -> bool {
        matches!(self, Self::MariaDb(..110100))
    }

    pub(super) fn executable(self, comment: &[u8]) -> Executable {
        let is_for_mariadb = comment.starts_with(b"/*M!");
        let mark = if is_for_mariadb { 4 } else { 3 };
        let digits = comment[mark..].iter().take(7).take_while(|byte| byte.is_ascii_digit()).count();
        let has_space = comment.get(mark + digits).is_some_and(u8::is_ascii_whitespace);
        let (own, length) = match (self, digits) {
            (Self::Unknown, _) => return Executable::Unsure,
            (Self::MySql(_), _) if is_for_mariadb => return Executable::Plain,
            (_, ..5) => return Executable::Runs { start: mark },
            (Self::MySql(own @ ..80034), _) | (Self::MySql(own) | Self::MariaDb(own), 5) => (own, 5),
            (Self::MySql(own), 6) if has_space => (own, 6),
            (Self::MariaDb(own), 6) => (own, 6),
            _ => return Executable::Unsure,
        };
        let needed: u32 = btoi::btou(&comment[mark..mark + length]).expect("they are digits");
        match (self, needed) {
            // Galera's own.
            (Self::MariaDb(_), 99997) => Executable::Unsure,
            (Self::MariaDb(_), 50700..=99999) if !is_for_mariadb => Executable::Skipped,
            _ if needed <= own => Executable::Runs { start: mark + length },
            _ => Executable::Skipped,
        }
    }

    /// Whether this name in upper case is on the list, and is sure to call no stored function.
    pub(super) fn has_built_in(self, name: &[u8], touches_bracket: bool) -> bool {
        let Some(built_in) = BUILT_INS.get(name) else { return false };
        if built_in.must_touch_bracket && !touches_bracket {
            return false;
        }
        match (&built_in.only_on, self) {
            (None, _) => true,
            (Some(servers), Self::MySql(version)) => servers.mysql.contains(&version),
            (Some(servers), Self::MariaDb(version)) => servers.mariadb.contains(&version),
            (Some(_), Self::Unknown) => false,
        }
    }
}

struct BuiltIn {
    must_touch_bracket: bool,
    only_on: Option<Servers>,
}

#[derive(Clone, Default)]
struct Servers {
    mysql: Range<u32>,
    mariadb: Range<u32>,
}

fn read_list(list: &str) -> HashMap<&[u8], BuiltIn> {
    let mut built_ins = HashMap::new();
    let mut only_on = None;
    for line in list.lines().filter(|line| !line.starts_with('#')) {
        if line.starts_with('[') {
            only_on = Some(read_heading(line));
            continue;
        }
        for name in line.split_whitespace() {
            let built_in = BuiltIn { must_touch_bracket: name.ends_with('('), only_on: only_on.clone() };
            built_ins.insert(name.trim_end_matches('(').as_bytes(), built_in);
        }
    }
    built_ins
}

/// Reads `[mysql 5.7.9 until 9.6.0, mariadb 10.2.6]`.
fn read_heading(heading: &str) -> Servers {
    let mut servers = Servers::default();
    for part in heading.trim_matches(['[', ']']).split(", ") {
        let mut versions = part.split(' ').filter_map(version_number);
        let first = versions.next().expect("a heading gives each server a version");
        let end = versions.next().unwrap_or(u32::MAX);
        if part.starts_with("mysql") {
            servers.mysql = first..end;
        } else {
            servers.mariadb = first..end;
        }
    }
    servers
}

fn version_number(version: &str) -> Option<u32> {
    let mut parts = version.split(|letter: char| !letter.is_ascii_digit());
    let mut number = 0;
    for _ in 0..3 {
        let part: u8 = parts.next()?.parse().ok()?;
        number = 100 * number + u32::from(part.min(99));
    }
    Some(number)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_is_built_in_only_on_the_servers_that_have_it() {
        for (version, name, expected) in [
            ("8.4.2", "BIN_TO_UUID", true),
            ("5.7.44-log", "BIN_TO_UUID", false),
            ("10.11.6-MariaDB-0+deb12u1", "BIN_TO_UUID", false),
            ("10.11.6-MariaDB-0+deb12u1", "JSON_OVERLAPS", true),
            ("10.6.18-MariaDB", "JSON_OVERLAPS", false),
            ("10.6.18", "JSON_OVERLAPS", false),
            ("8.0.36-28", "LASTVAL", false),
            ("9.5.0", "MD5", true),
            ("9.6.0", "MD5", false),
            ("", "JSON_EXTRACT", false),
            ("", "CONCAT", true),
        ] {
            assert_eq!(Dialect::of(version).has_built_in(name.as_bytes(), true), expected, "{name} on {version}");
        }
    }
}
