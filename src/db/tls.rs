//! TLS settings for the crate, read afresh for each connection so that renewed files are picked up.
//!
//! The crate adds a given CA to the public roots instead of replacing them. It verifies with the
//! default rustls provider, though, so ours refuses signatures of public roots when a CA was given.

use std::fs::{self, File};
use std::io::{self, Write};
use std::os::fd::AsRawFd;
use std::path::{Path, PathBuf};
use std::sync::Once;

use mysql::{ClientIdentity, SslOpts};
use rustls::crypto::CryptoProvider;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{AlgorithmIdentifier, CertificateDer, InvalidSignature, SignatureVerificationAlgorithm};

use super::{Error, Result};
use crate::config::{Tls, Verify};
use crate::sys::seam::Io;
use crate::sys::shared;

#[derive(Default)]
pub(super) struct Material {
    pub options: Option<SslOpts>,
    /// The given CA certificates, in DER.
    pub authorities: Vec<Vec<u8>>,
    /// All of them in the one file that the crate takes.
    _bundle: Option<File>,
}

impl Material {
    pub fn load(tls: &Tls) -> Result<Self> {
        install_provider();
        let mut suites = ring_provider().cipher_suites;
        suites.retain(|suite| suite.suite().as_str().is_some_and(|name| tls.ciphers.contains(&name)));
        let identity =
            tls.identity.clone().map(|(cert, key)| read(&cert).and(read(&key)).map(|_| ClientIdentity::new(cert, key)));
        let mut options = SslOpts::default()
            .with_danger_accept_invalid_certs(tls.verify == Verify::Nothing)
            .with_danger_skip_domain_validation(tls.verify != Verify::Identity)
            .with_client_identity(identity.transpose()?)
            .with_cipher_suites(&suites);
        let Some(given) = tls.ca.as_ref().or(tls.ca_directory.as_ref()).filter(|_| tls.verify != Verify::Nothing)
        else {
            return Ok(Self { options: Some(options), ..Self::default() });
        };
        let pem = read_authorities(tls)?;
        let authorities: Vec<_> = CertificateDer::pem_slice_iter(&pem).flatten().map(|der| der.to_vec()).collect();
        if authorities.is_empty() {
            return Err(Error::client(
                Error::TLS,
                format!("SSL connection error: no PEM certificate in {}", given.display()),
            ));
        }
        let bundle = shared::anonymous_file().and_then(|mut file| file.write_all(&pem).map(|()| file));
        let bundle = bundle.map_err(|error| unreadable(given, &error))?;
        options = options.with_root_cert_path(Some(PathBuf::from(format!("/dev/fd/{}", bundle.as_raw_fd()))));
        Ok(Self { options: Some(options), authorities, _bundle: Some(bundle) })
    }
}

fn unreadable(path: &Path, error: &io::Error) -> Error {
    Error::client(Error::TLS, format!("SSL connection error: cannot read {}: {error}", path.display()))
}

fn read(path: &Path) -> Result<Vec<u8>> {
    fs::read(path).map_err(|error| unreadable(path, &error))
}

fn read_authorities(tls: &Tls) -> Result<Vec<u8>> {
    let mut files = Vec::from_iter(tls.ca.as_deref().map(read).transpose()?);
    if let Some(directory) = &tls.ca_directory {
        let entries = fs::read_dir(directory).map_err(|error| unreadable(directory, &error))?;
        files.extend(entries.flatten().filter_map(|entry| fs::read(entry.path()).ok()));
    }
    Ok(files.join(&b'\n'))
}

#[expect(deprecated, reason = "it is the provider that the mysql crate is built with")]
fn ring_provider() -> CryptoProvider {
    rustls::crypto::ring::default_provider()
}

fn install_provider() {
    static INSTALL: Once = Once::new();
    INSTALL.call_once(|| {
        let mut provider = ring_provider();
        let algorithms = &mut provider.signature_verification_algorithms;
        let wrap =
            |inner: &&'static dyn SignatureVerificationAlgorithm| &*Box::leak(Box::new(GivenRootsOnly(*inner))) as _;
        algorithms.all = Vec::leak(algorithms.all.iter().map(wrap).collect());
        provider.install_default().expect("nothing else in this library installs a provider");
    });
}

#[derive(Debug)]
struct GivenRootsOnly(&'static dyn SignatureVerificationAlgorithm);

impl SignatureVerificationAlgorithm for GivenRootsOnly {
    fn verify_signature(
        &self,
        key: &[u8],
        message: &[u8],
        signature: &[u8],
    ) -> std::result::Result<(), InvalidSignature> {
        let is_public_root =
            || webpki_roots::TLS_SERVER_ROOTS.iter().any(|root| root.subject_public_key_info.ends_with(key));
        let holds_key = |certificate: &Vec<u8>| certificate.windows(key.len().max(1)).any(|bytes| bytes == key);
        let is_shut_out =
            |io: &Io| !io.authorities.is_empty() && is_public_root() && !io.authorities.iter().any(holds_key);
        if Io::current(is_shut_out) == Some(true) {
            return Err(InvalidSignature);
        }
        self.0.verify_signature(key, message, signature)
    }

    fn public_key_alg_id(&self) -> AlgorithmIdentifier {
        self.0.public_key_alg_id()
    }

    fn signature_alg_id(&self) -> AlgorithmIdentifier {
        self.0.signature_alg_id()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::sys::wait::Blocking;

    /// No public CA signs for a test server, but a public root's signature on itself is as good.
    #[test]
    fn a_public_root_counts_only_if_no_ca_was_given_or_it_is_the_given_one() {
        install_provider();
        let root = CertificateDer::from_pem_file("/etc/ssl/certs/ISRG_Root_X1.pem").unwrap().to_vec();
        // DER: a 4-byte header, the signed part with a 4-byte header, and last an RSA-4096 signature.
        let signed = &root[4..8 + usize::from(u16::from_be_bytes([root[6], root[7]]))];
        let signature = &root[root.len() - 512..];
        let anchors = webpki_roots::TLS_SERVER_ROOTS.iter();
        let info = anchors
            .map(|anchor| &anchor.subject_public_key_info)
            .find(|info| root.windows(info.len()).any(|bytes| bytes == &info[..]));
        let key = info.map(|info| &info[info.len() - 526..]).unwrap();

        let accepts = |authorities: &[Vec<u8>]| {
            let mut io = Io::new(&Blocking, None);
            io.authorities = authorities;
            let algorithms = CryptoProvider::get_default().unwrap().signature_verification_algorithms.all;
            io.apply(|| algorithms.iter().any(|algorithm| algorithm.verify_signature(key, signed, signature).is_ok()))
        };
        assert!(accepts(&[]));
        assert!(accepts(std::slice::from_ref(&root)));
        assert!(!accepts(&[b"some private CA".to_vec()]));
    }
}
