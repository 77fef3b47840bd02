//! Whether a certificate is for a host, by the rules of PHP's streams, which are not OpenSSL's.

use std::net::IpAddr;

use openssl::nid::Nid;
use openssl::x509::{GeneralNameRef, X509Ref};

pub fn is_for(certificate: &X509Ref, host: &str) -> bool {
    let host = host.trim_end_matches('.');
    let address = host.parse().ok().map(|address| match address {
        IpAddr::V4(address) => address.octets().to_vec(),
        IpAddr::V6(address) => address.octets().to_vec(),
    });
    let is_host = |name: &GeneralNameRef| match (name.dnsname(), name.ipaddress()) {
        (Some(pattern), _) => matches(pattern.strip_suffix('.').unwrap_or(pattern).as_bytes(), host.as_bytes()),
        (_, given) => given.is_some() && given == address.as_deref(),
    };
    let names = certificate.subject_alt_names();
    let names = || names.iter().flatten();
    let common_name = certificate.subject_name().entries_by_nid(Nid::COMMONNAME).next();
    names().any(is_host)
        || names().all(|name| name.dnsname().is_none() && name.uri().is_none())
            && common_name.is_some_and(|name| matches(name.data().as_slice(), host.as_bytes()))
}

/// One `*`, anywhere in the first label, stands for any part of one label.
fn matches(pattern: &[u8], host: &[u8]) -> bool {
    let (pattern, host) = (pattern.to_ascii_lowercase(), host.to_ascii_lowercase());
    let Some(star) = pattern.iter().take_while(|byte| **byte != b'.').position(|byte| *byte == b'*') else {
        return pattern == host;
    };
    let middle = host.strip_prefix(&pattern[..star]).and_then(|rest| rest.strip_suffix(&pattern[star + 1..]));
    middle.is_some_and(|middle| !middle.contains(&b'.'))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_wildcard_covers_part_of_the_first_label_only() {
        for (pattern, host, expected) in [
            ("DB.example", "db.example", true),
            ("*.example", "db.example", true),
            ("d*1.example", "db1.example", true),
            ("db*b.example", "db.example", false),
            ("*.example", "a.db.example", false),
            ("*.example", "example", false),
            ("db.*", "db.example", false),
            ("db.example\0.other", "db.example", false),
        ] {
            assert_eq!(matches(pattern.as_bytes(), host.as_bytes()), expected, "{pattern} for {host}");
        }
    }
}
