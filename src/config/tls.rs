//! Settles what the DSN and the attributes together say about TLS.

use std::path::PathBuf;

use super::invalid::{Invalid, invalid};
use super::spec::Environment;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Verify {
    Nothing,
    Authority,
    Identity,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Tls {
    pub verify: Verify,
    /// A server that offers no TLS is used in plain text.
    pub is_optional: bool,
    pub ca: Option<PathBuf>,
    pub ca_directory: Option<PathBuf>,
    /// The client's certificate and its key.
    pub identity: Option<(PathBuf, PathBuf)>,
    pub ciphers: Ciphers,
}

/// In OpenSSL's words. `None` is its default.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Ciphers {
    /// For TLS 1.2 and below.
    pub list: Option<String>,
    pub tls13: Option<String>,
    /// A modern suite of TLS 1.2 is asked for by name and none of 1.3, as for an account that must use it.
    pub prefers_tls12: bool,
}

/// The attributes, by what pdo_mysql does when one is given as null, false or the empty string.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Attribute {
    /// It encrypts, but fails if it has to verify.
    Ca,
    /// It fails.
    CertOrCipher,
    /// It encrypts.
    Key,
    /// It does not verify.
    Verify,
}

#[derive(Default)]
pub(super) struct TlsRequest {
    pub mode: Option<String>,
    /// Other drivers' modes are allowed only in their URLs.
    pub is_from_url: bool,
    pub verify: Option<bool>,
    pub ca: Option<PathBuf>,
    pub ca_directory: Option<PathBuf>,
    pub cert: Option<PathBuf>,
    pub key: Option<PathBuf>,
    pub ciphers: Option<String>,
    pub empty: Vec<Attribute>,
}

impl TlsRequest {
    pub fn resolve(&self, environment: &Environment) -> Result<Option<Tls>, Invalid> {
        let has_ca = self.ca.is_some() || self.ca_directory.is_some();
        let implied =
            has_ca || self.cert.is_some() || self.key.is_some() || self.ciphers.is_some() || self.verify == Some(true);
        let mode = self.mode.as_ref().map(|mode| mode.to_ascii_lowercase().replace('-', "_"));
        let is_preferred = self.is_from_url && mode.as_deref() == Some("preferred");
        let verify = match (if is_preferred { Some("required") } else { mode.as_deref() }, self.verify) {
            (None | Some("disabled"), _) if !implied => return Ok(None),
            (Some("disabled"), _) => return Err(invalid!("ssl_mode=disabled contradicts the other TLS settings")),
            (None | Some("required"), Some(false)) => Verify::Nothing,
            (Some("required"), None) if has_ca => Verify::Authority,
            (Some("required"), None) => Verify::Nothing,
            (Some("verify_ca" | "verify_identity"), Some(false)) => {
                return Err(invalid!("ssl_mode asks for verification, but MYSQL_ATTR_SSL_VERIFY_SERVER_CERT is false"));
            }
            (Some("verify_ca"), None) if has_ca || self.is_from_url => Verify::Authority,
            (Some("verify_ca"), None) => return Err(invalid!("ssl_mode=verify_ca needs ssl_ca")),
            (None | Some("required" | "verify_ca" | "verify_identity"), _) => Verify::Identity,
            _ => {
                return Err(invalid!(
                    "ssl_mode must be disabled, required, verify_ca or verify_identity (there is no preferred: TLS is never downgraded)"
                ));
            }
        };
        Ok(Some(Tls { is_optional: is_preferred && !implied, ..self.settings(verify, environment) }))
    }

    /// For a request that `resolve` leaves in plain text: TLS where pdo_mysql would use it.
    pub fn implied_by_empty_attributes(&self, environment: &Environment) -> Option<Tls> {
        let has = |attribute| self.empty.contains(&attribute);
        let verifies = self.verify.is_none() && !has(Attribute::Verify);
        let fails = has(Attribute::CertOrCipher) || has(Attribute::Ca) && verifies;
        let encrypts = self.mode.is_none() && (has(Attribute::Ca) || has(Attribute::Key)) && !fails;
        encrypts.then(|| self.settings(if verifies { Verify::Identity } else { Verify::Nothing }, environment))
    }

    fn settings(&self, verify: Verify, environment: &Environment) -> Tls {
        let (ca, ca_directory) = match (&self.ca, &self.ca_directory) {
            (None, None) => (environment.default_ca.clone(), environment.default_ca_directory.clone()),
            (ca, directory) => (ca.clone(), directory.clone()),
        };
        // As in pdo_mysql, a key without a certificate is not used.
        let identity = self.cert.clone().map(|cert| (cert.clone(), self.key.clone().unwrap_or(cert)));
        let ciphers = self.ciphers.as_deref().map(ciphers).unwrap_or_default();
        Tls { verify, is_optional: false, ca, ca_directory, identity, ciphers }
    }
}

/// OpenSSL takes the suites of TLS 1.3 apart from the rest, and names of suites in upper case only.
fn ciphers(text: &str) -> Ciphers {
    let (mut list, mut tls13, mut names_tls12) = (Vec::new(), Vec::new(), false);
    for item in text.split([':', ',', ' ']).filter(|item| !item.is_empty()) {
        let name = item.to_ascii_uppercase();
        if name.starts_with("TLS_AES_") || name.starts_with("TLS_CHACHA20_") {
            tls13.push(name);
        } else if name.starts_with("ECDHE-") && (name.contains("-GCM-") || name.contains("-CHACHA20-")) {
            names_tls12 = true;
            list.push(name);
        } else {
            list.push(item.to_owned());
        }
    }
    let [list, tls13] = [list, tls13].map(|items| (!items.is_empty()).then(|| items.join(":")));
    Ciphers { prefers_tls12: names_tls12 && tls13.is_none(), list, tls13 }
}
