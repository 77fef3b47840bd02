//! MariaDB's lists of GTIDs. Within a domain, a later transaction has a higher number, whichever server has written it.

use std::collections::BTreeMap;
use std::fmt;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
struct Gtid {
    domain: u32,
    server: u32,
    number: u64,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Gtids(Vec<Gtid>);

impl Gtids {
    /// Reads `0-1-5,1-2-3`.
    pub fn parse(text: &str) -> Option<Self> {
        let mut all = Vec::new();
        for gtid in text.split(',').map(str::trim).filter(|gtid| !gtid.is_empty()) {
            let (domain, rest) = gtid.split_once('-')?;
            let (server, number) = rest.split_once('-')?;
            all.push(Gtid { domain: domain.parse().ok()?, server: server.parse().ok()?, number: number.parse().ok()? });
        }
        Some(Self(all))
    }

    pub fn with(&self, other: &Self) -> Self {
        Self([&self.0[..], &other.0].concat())
    }

    /// The highest of each domain.
    pub fn latest(&self) -> Self {
        let mut by_domain = BTreeMap::new();
        for gtid in &self.0 {
            let latest = by_domain.entry(gtid.domain).or_insert(*gtid);
            if gtid.number > latest.number {
                *latest = *gtid;
            }
        }
        Self(by_domain.into_values().collect())
    }

    /// Whether it has come at least as far as `other` in each of that one's domains.
    pub fn reaches(&self, other: &Self) -> bool {
        other.0.iter().all(|wanted| self.0.iter().any(|own| own.domain == wanted.domain && own.number >= wanted.number))
    }

    /// Those that this server has written.
    pub fn of_server(&self, server: u32) -> Self {
        Self(self.0.iter().copied().filter(|gtid| gtid.server == server).collect())
    }
}

impl fmt::Display for Gtids {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let each = self.0.iter().map(|Gtid { domain, server, number }| format!("{domain}-{server}-{number}"));
        f.write_str(&each.collect::<Vec<_>>().join(","))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn gtids(text: &str) -> Gtids {
        Gtids::parse(text).unwrap()
    }

    #[test]
    fn a_position_is_reached_once_each_of_its_domains_is() {
        let position = gtids("0-1-9, 1-1-3").with(&gtids("0-2-10,1-2-2")).latest();
        assert_eq!(position.to_string(), "0-2-10,1-1-3");
        for (other, expected) in
            [("0-2-10,1-1-3", true), ("1-5-4,0-1-11,2-1-1", true), ("0-2-9,1-1-3", false), ("0-2-99", false)]
        {
            assert_eq!(gtids(other).reaches(&position), expected, "{other}");
        }
        assert!(gtids("").reaches(&gtids("")));
    }

    #[test]
    fn other_text_is_refused() {
        for text in ["0-1", "0-1-2-3", "0-1-x", "0-1-2'", "-1-1-1"] {
            assert_eq!(Gtids::parse(text), None, "{text}");
        }
    }
}
