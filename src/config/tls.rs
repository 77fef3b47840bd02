//! Settles what the DSN and the attributes together say about TLS.

use std::path::PathBuf;

use super::{Invalid, invalid};

/// OpenSSL's names for the TLS 1.2 suites that rustls has, and the IANA names that it uses.
const CIPHERS: [(&str, &str); 9] = [
    ("ECDHE-ECDSA-AES128-GCM-SHA256", "TLS_ECDHE_ECDSA_WITH_AES_128_GCM_SHA256"),
    ("ECDHE-ECDSA-AES256-GCM-SHA384", "TLS_ECDHE_ECDSA_WITH_AES_256_GCM_SHA384"),
    ("ECDHE-ECDSA-CHACHA20-POLY1305", "TLS_ECDHE_ECDSA_WITH_CHACHA20_POLY1305_SHA256"),
    ("ECDHE-RSA-AES128-GCM-SHA256", "TLS_ECDHE_RSA_WITH_AES_128_GCM_SHA256"),
    ("ECDHE-RSA-AES256-GCM-SHA384", "TLS_ECDHE_RSA_WITH_AES_256_GCM_SHA384"),
    ("ECDHE-RSA-CHACHA20-POLY1305", "TLS_ECDHE_RSA_WITH_CHACHA20_POLY1305_SHA256"),
    ("TLS_AES_128_GCM_SHA256", "TLS13_AES_128_GCM_SHA256"),
    ("TLS_AES_256_GCM_SHA384", "TLS13_AES_256_GCM_SHA384"),
    ("TLS_CHACHA20_POLY1305_SHA256", "TLS13_CHACHA20_POLY1305_SHA256"),
];

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Verify {
    Nothing,
    Authority,
    Identity,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Tls {
    pub verify: Verify,
    pub ca: Option<PathBuf>,
    pub ca_directory: Option<PathBuf>,
    /// The client's certificate and its key.
    pub identity: Option<(PathBuf, PathBuf)>,
    /// rustls's names. Empty allows all.
    pub ciphers: Vec<&'static str>,
}

#[derive(Default)]
pub(super) struct TlsRequest {
    pub mode: Option<String>,
    pub verify: Option<bool>,
    pub ca: Option<PathBuf>,
    pub ca_directory: Option<PathBuf>,
    pub cert: Option<PathBuf>,
    pub key: Option<PathBuf>,
    pub ciphers: Option<String>,
}

impl TlsRequest {
    pub fn resolve(self) -> Result<Option<Tls>, Invalid> {
        let has_ca = self.ca.is_some() || self.ca_directory.is_some();
        let implied =
            has_ca || self.cert.is_some() || self.key.is_some() || self.ciphers.is_some() || self.verify == Some(true);
        let mode = self.mode.map(|mode| mode.to_ascii_lowercase().replace('-', "_"));
        let verify = match (mode.as_deref(), self.verify) {
            (None | Some("disabled"), _) if !implied => return Ok(None),
            (Some("disabled"), _) => return Err(invalid!("ssl_mode=disabled contradicts the other TLS settings")),
            (None | Some("required"), Some(false)) => Verify::Nothing,
            (Some("required"), None) if has_ca => Verify::Authority,
            (Some("required"), None) => Verify::Nothing,
            (Some("verify_ca" | "verify_identity"), Some(false)) => {
                return Err(invalid!("ssl_mode asks for verification, but MYSQL_ATTR_SSL_VERIFY_SERVER_CERT is false"));
            }
            (Some("verify_ca"), None) if has_ca => Verify::Authority,
            (Some("verify_ca"), None) => return Err(invalid!("ssl_mode=verify_ca needs ssl_ca")),
            (None | Some("required" | "verify_ca" | "verify_identity"), _) => Verify::Identity,
            _ => {
                return Err(invalid!(
                    "ssl_mode must be disabled, required, verify_ca or verify_identity (there is no preferred: TLS is never downgraded)"
                ));
            }
        };
        let identity = match (self.cert, self.key) {
            (Some(cert), key) => Some((cert.clone(), key.unwrap_or(cert))),
            (None, Some(_)) => return Err(invalid!("ssl_key needs ssl_cert")),
            (None, None) => None,
        };
        let ciphers = self.ciphers.as_deref().map_or(Ok(Vec::new()), known_ciphers)?;
        Ok(Some(Tls { verify, ca: self.ca, ca_directory: self.ca_directory, identity, ciphers }))
    }
}

fn known_ciphers(list: &str) -> Result<Vec<&'static str>, Invalid> {
    let listed = |name: &str| list.split([':', ',', ' ']).any(|item| item.eq_ignore_ascii_case(name));
    let ciphers: Vec<_> = CIPHERS.iter().filter(|(openssl, _)| listed(openssl)).map(|(_, rustls)| *rustls).collect();
    if ciphers.is_empty() {
        let known = CIPHERS.map(|(openssl, _)| openssl).join(", ");
        return Err(invalid!("attribute PDO::MYSQL_ATTR_SSL_CIPHER must name at least one of {known}"));
    }
    Ok(ciphers)
}
