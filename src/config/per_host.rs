//! `rustpool.per_host`: the takeover's options by server.
//!
//! A DSN may have been pasted in, so messages repeat no values.

use percent_encoding::{AsciiSet, CONTROLS, percent_decode, utf8_percent_encode};

use super::invalid::{Invalid, invalid};
use super::server::{self, Endpoint};
use super::spec::Dialect;

const MAX_BYTES: usize = 64 << 10;
const FORM: &str = "write host[:port]?option=value&option=value, with no space inside and a space between entries";
/// What would end a host here, or the quoted text in php.ini.
const SPECIAL: &AsciiSet = &CONTROLS.add(b' ').add(b'?').add(b'%').add(b'"').add(b'$').add(b'\\');

#[derive(PartialEq, Eq)]
enum Target {
    /// On any port. `localhost` also stands for any socket.
    Host(String),
    Exact(Endpoint),
}

pub type Options = Vec<(String, Vec<u8>)>;

#[derive(Default)]
pub struct PerHost(Vec<(Target, Options)>);

impl PerHost {
    /// `check` is given each option, and says what is wrong with it.
    pub fn parse(text: &[u8], check: impl Fn(&str, &[u8]) -> Result<(), Invalid>) -> Result<Self, Invalid> {
        if text.len() > MAX_BYTES {
            return Err(invalid!("rustpool.per_host is {} bytes long; the limit is {MAX_BYTES}", text.len()));
        }
        let mut all = Self::default();
        for (number, entry) in (1..).zip(text.split(u8::is_ascii_whitespace).filter(|entry| !entry.is_empty())) {
            all.add(entry, &check).map_err(|why| invalid!("rustpool.per_host, entry {number}: {why}"))?;
        }
        Ok(all)
    }

    pub fn entries(&self) -> impl Iterator<Item = &Options> {
        self.0.iter().map(|(_, options)| options)
    }

    /// The entries for the first of a DSN's hosts that has any. One with a port or a path comes last, and so wins.
    pub fn entries_for(&self, endpoints: &[Endpoint]) -> Vec<&Options> {
        let find = |wanted: Target| self.0.iter().find(|(target, _)| *target == wanted).map(|(_, options)| options);
        let host_of = |endpoint: &Endpoint| match endpoint {
            Endpoint::Tcp { host, .. } => host.clone(),
            Endpoint::Socket(_) => "localhost".into(),
        };
        for same_host in endpoints.chunk_by(|one, other| host_of(one) == host_of(other)) {
            let exact = same_host.iter().find_map(|endpoint| find(Target::Exact(endpoint.clone())));
            let entries = [find(Target::Host(host_of(&same_host[0]))), exact];
            if entries.iter().any(Option::is_some) {
                return entries.into_iter().flatten().collect();
            }
        }
        Vec::new()
    }

    fn add(&mut self, entry: &[u8], check: impl Fn(&str, &[u8]) -> Result<(), Invalid>) -> Result<(), Invalid> {
        let (host, query) = split(entry, b'?').ok_or_else(|| invalid!("it has no ? after a host; {FORM}"))?;
        let target = parse_target(host)?;
        let known = self.0.iter().position(|(known, _)| *known == target).unwrap_or(self.0.len());
        if known == self.0.len() {
            self.0.push((target, Options::new()));
        }
        let options = &mut self.0[known].1;
        for pair in query.split(|byte| *byte == b'&').filter(|pair| !pair.is_empty()) {
            let (key, value) = split(pair, b'=').ok_or_else(|| invalid!("an option has no =; {FORM}"))?;
            let key = String::from_utf8_lossy(key).to_ascii_lowercase();
            let key = key.strip_prefix("rustpool.").unwrap_or(&key);
            let value: Vec<u8> = percent_decode(value).collect();
            check(key, &value)?;
            if key != "init" && options.iter().any(|(known, earlier)| known == key && *earlier != value) {
                return Err(invalid!("its server has {key} twice, with different values"));
            }
            options.push((key.into(), value));
        }
        if options.is_empty() {
            return Err(invalid!("it has no option; {FORM}"));
        }
        Ok(())
    }
}

/// A `host:port` or a socket's path, as an entry has it.
pub fn encode_host(host: &str) -> String {
    utf8_percent_encode(host, SPECIAL).to_string()
}

fn parse_target(host: &[u8]) -> Result<Target, Invalid> {
    let refuse = || invalid!("it must begin with one host or address and an optional :port, or with a socket's path");
    let host = percent_decode(host).decode_utf8().map_err(|_| refuse())?;
    if host.starts_with('/') {
        return Ok(Target::Exact(Endpoint::Socket(host.into())));
    }
    // No entry can name port zero.
    match server::parse_host(&host, 0, Dialect::Strict).map_err(|_| refuse())? {
        Endpoint::Tcp { host, port: 0 } => Ok(Target::Host(host)),
        endpoint => Ok(Target::Exact(endpoint)),
    }
}

fn split(text: &[u8], mark: u8) -> Option<(&[u8], &[u8])> {
    let at = text.iter().position(|byte| *byte == mark)?;
    Some((&text[..at], &text[at + 1..]))
}
