//! The handshake. Files are read for each connection, so that renewed ones are picked up.

use std::fs;
use std::net::IpAddr;
use std::os::fd::AsFd;
use std::path::{Path, PathBuf};

use once_cell::sync::Lazy;
use openssl::error::ErrorStack;
use openssl::pkey::PKey;
use openssl::ssl::{ErrorCode, Ssl, SslContext, SslMethod, SslMode, SslOptions, SslRef, SslStream};
use openssl::ssl::{SslVerifyMode, SslVersion};
use openssl::x509::X509VerifyResult;
use openssl::x509::verify::X509VerifyFlags;
use parking_lot::Mutex;
use sha2::{Digest, Sha256};
use zeroize::Zeroizing;

use super::records::Records;
use super::{certificate, secrets};
use crate::config::{Ciphers, Tls, Verify};
use crate::conn::error::{Error, Result};
use crate::sys::socket::Socket;
use crate::sys::wait::{Interest, Wait};

/// As in PHP.
const MOST_INTERMEDIATES: u32 = 8;

/// OpenSSL reads its configuration once, and that may be long before a pool is made.
static FIRST_CONFIGURATION: Lazy<[u8; 32]> =
    Lazy::new(|| Sha256::digest(fs::read(configuration_path()).unwrap_or_default()).into());

/// For the start of the process.
pub fn note_configuration() {
    Lazy::force(&FIRST_CONFIGURATION);
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Versions {
    Any,
    Only12,
}

pub struct TlsClient {
    settings: Tls,
    /// Its connections are to be able to move to other processes.
    takes_keys: bool,
    /// With the digest of its route and CA files. Parsing a bundle of them takes many times as long as a login.
    context: Mutex<Option<([u8; 32], SslContext)>>,
}

impl TlsClient {
    /// Fails if OpenSSL has none of the ciphers.
    pub fn new(settings: Tls, takes_keys: bool) -> std::result::Result<Self, ErrorStack> {
        openssl::init();
        if settings.ciphers != Ciphers::default() {
            choose_ciphers(&mut *Ssl::new(&SslContext::builder(SslMethod::tls_client())?.build())?, &settings.ciphers)?;
        }
        Ok(Self { settings, takes_keys, context: Mutex::default() })
    }

    /// What to offer, in order. A suite that is asked for by name applies only below TLS 1.3.
    pub fn attempts(&self) -> &'static [Versions] {
        if self.settings.ciphers.prefers_tls12 { &[Versions::Only12, Versions::Any] } else { &[Versions::Any] }
    }

    /// All that bears on which server it accepts and how it shows itself, beside `files`.
    pub fn describe(&self) -> String {
        // What OpenSSL's configuration said when the process started.
        static POLICY: Lazy<String> = Lazy::new(|| {
            let Ok(mut context) = SslContext::builder(SslMethod::tls_client()) else { return String::new() };
            let versions = (context.min_proto_version(), context.max_proto_version());
            format!("{:?}", (openssl::version::number(), versions, context.options(), context.build().security_level()))
        });
        format!("{:?} {} {:?}", self.settings, *POLICY, *FIRST_CONFIGURATION)
    }

    /// Those that a handshake may depend on.
    pub fn files(&self) -> Vec<PathBuf> {
        let Tls { verify, ca, ca_directory, identity, .. } = &self.settings;
        let mut files = vec![configuration_path()];
        files.extend(identity.iter().flat_map(|(certificate, key)| [certificate.clone(), key.clone()]));
        let (ca, ca_directory) = match (verify, ca, ca_directory) {
            (Verify::Nothing, ..) => return files,
            (_, None, None) => {
                (Some(default_path("SSL_CERT_FILE", "cert.pem")), Some(default_path("SSL_CERT_DIR", "certs")))
            }
            _ => (ca.clone(), ca_directory.clone()),
        };
        files.extend(ca);
        files.extend(ca_directory.iter().flat_map(|folders| files_in(folders)).flatten());
        files
    }

    /// Reads the files, before anything is sent. Under another `route`, OpenSSL's default CAs are read again too.
    pub fn prepare(&self, host: &str, versions: Versions, route: Option<u64>) -> Result<Handshake> {
        let mut ssl = Ssl::new(self.context(route)?.as_ref()).map_err(failed)?;
        if self.takes_keys {
            secrets::collect(&mut ssl);
        }
        choose_ciphers(&mut ssl, &self.settings.ciphers).map_err(failed)?;
        if versions == Versions::Only12 {
            ssl.set_max_proto_version(Some(SslVersion::TLS1_2)).map_err(failed)?;
        }
        if host.parse::<IpAddr>().is_err() {
            ssl.set_hostname(host.trim_end_matches('.')).map_err(failed)?;
        }
        if let Some((certificate, key)) = &self.settings.identity {
            read(certificate)?;
            ssl.set_certificate_chain_file(certificate).map_err(|why| unusable(certificate, &why))?;
            // With no passphrase at all, OpenSSL would ask for one on the terminal.
            let parsed = PKey::private_key_from_pem_passphrase(&read(key)?, b"");
            parsed.and_then(|parsed| ssl.set_private_key(&parsed)).map_err(|why| unusable(key, &why))?;
        }
        Ok(Handshake { ssl, host: host.into(), verify: self.settings.verify })
    }

    fn context(&self, route: Option<u64>) -> Result<SslContext> {
        let (files, digest) = self.ca_files(route)?;
        let mut cached = self.context.lock();
        if let Some((_, context)) = cached.as_ref().filter(|(known, _)| *known == digest) {
            return Ok(context.clone());
        }
        let context = self.new_context(&files)?;
        // OpenSSL has read them itself, perhaps while they were rewritten.
        if self.ca_files(route)?.1 == digest {
            *cached = Some((digest, context.clone()));
        }
        Ok(context)
    }

    /// With a digest of their contents and of the route.
    fn ca_files(&self, route: Option<u64>) -> Result<(Vec<PathBuf>, [u8; 32])> {
        let Tls { verify, ca, ca_directory, .. } = &self.settings;
        let (mut files, mut digest) = (Vec::new(), Sha256::new_with_prefix(route.unwrap_or_default().to_le_bytes()));
        if *verify != Verify::Nothing {
            for path in ca.iter() {
                digest.update(read(path)?);
                files.push(path.clone());
            }
            for path in ca_directory.as_deref().map(files_in).transpose()?.into_iter().flatten() {
                // The folder may hold keys that this user cannot read.
                files.extend(read(&path).map(|bytes| digest.update(bytes)).map(|()| path));
            }
        }
        Ok((files, digest.finalize().into()))
    }

    fn new_context(&self, ca_files: &[PathBuf]) -> Result<SslContext> {
        let mut context = SslContext::builder(SslMethod::tls_client()).map_err(failed)?;
        context.set_options(SslOptions::ALL | SslOptions::NO_COMPRESSION);
        context
            .set_mode(SslMode::ACCEPT_MOVING_WRITE_BUFFER | SslMode::ENABLE_PARTIAL_WRITE | SslMode::RELEASE_BUFFERS);
        // OpenSSL must not read beyond the handshake if `Records` is to go on from there.
        context.set_read_ahead(!self.takes_keys);
        if self.takes_keys {
            context.set_keylog_callback(secrets::note);
        }
        if self.settings.verify == Verify::Nothing {
            return Ok(context.build());
        }
        context.set_verify(SslVerifyMode::PEER);
        context.set_verify_depth(MOST_INTERMEDIATES);
        match self.settings.ca.as_ref().or(self.settings.ca_directory.as_ref()) {
            None => context.set_default_verify_paths().map_err(failed)?,
            Some(given) if ca_files.iter().filter(|path| context.set_ca_file(path).is_ok()).count() == 0 => {
                return Err(Error::tls(format_args!("no PEM certificate in {}", given.display())));
            }
            // An intermediate CA that was given is trusted without its root.
            Some(_) => context.verify_param_mut().set_flags(X509VerifyFlags::PARTIAL_CHAIN).map_err(failed)?,
        }
        Ok(context.build())
    }
}

/// A socket after its handshake.
pub enum Stream {
    OpenSsl(SslStream<Socket>),
    Movable(Box<Records<Socket>>),
}

pub struct Handshake {
    ssl: Ssl,
    host: String,
    verify: Verify,
}

impl Handshake {
    pub fn run(self, socket: Socket, wait: &Wait) -> Result<Stream> {
        let stream = self.connect(socket, wait)?;
        let Some(keys) = secrets::take(stream.ssl()) else { return Ok(Stream::OpenSsl(stream)) };
        // The stream does not give its socket back. Dropping it writes nothing, and wipes OpenSSL's keys.
        let socket = stream.get_ref().try_clone().map_err(Error::tls)?;
        Ok(Stream::Movable(Records::new(socket, keys).into()))
    }

    fn connect(self, socket: Socket, wait: &Wait) -> Result<SslStream<Socket>> {
        let mut stream = SslStream::new(self.ssl, socket).map_err(failed)?;
        while let Err(error) = stream.connect() {
            let interest = match (error.code(), stream.ssl().verify_result()) {
                (ErrorCode::WANT_READ, _) => Interest::Read,
                (ErrorCode::WANT_WRITE, _) => Interest::Write,
                (_, why) if why != X509VerifyResult::OK && self.verify != Verify::Nothing => return Err(invalid(why)),
                _ => return Err(Error::tls(error.ssl_error().map_or("the server hung up".into(), reason))),
            };
            wait.ready(stream.get_ref().as_fd(), interest).map_err(|_| Error::connect_timed_out())?;
        }
        if self.verify == Verify::Nothing {
            return Ok(stream);
        }
        let chain = stream.ssl().verified_chain();
        let Some((chain, own)) = chain.zip(chain.and_then(|chain| chain.get(0))) else {
            return Err(invalid("the server sent none"));
        };
        if chain.len() == 1 && own.issuer_name().try_cmp(own.subject_name()).is_ok_and(|order| order.is_ne()) {
            return Err(invalid("the CA that was given is the server's own certificate, not its issuer's"));
        }
        if self.verify == Verify::Identity && !certificate::is_for(own, &self.host) {
            return Err(invalid(format_args!("it is not valid for name {:?}", self.host)));
        }
        Ok(stream)
    }
}

fn choose_ciphers(ssl: &mut SslRef, ciphers: &Ciphers) -> std::result::Result<(), ErrorStack> {
    ciphers.tls13.iter().try_for_each(|suites| ssl.set_ciphersuites(suites))?;
    match (&ciphers.list, &ciphers.tls13) {
        (Some(list), _) => ssl.set_cipher_list(list),
        (None, Some(_)) => ssl.set_min_proto_version(Some(SslVersion::TLS1_3)),
        (None, None) => Ok(()),
    }
}

/// All of them, hashed names or not. As in OpenSSL, colons separate folders.
fn files_in(folders: &Path) -> Result<Vec<PathBuf>> {
    let mut files: Vec<_> = std::env::split_paths(folders).flat_map(fs::read_dir).flatten().flatten().collect();
    if files.is_empty() {
        files.extend(fs::read_dir(folders).map_err(|error| unreadable(folders, error))?.flatten());
    }
    let mut paths: Vec<_> = files.iter().map(fs::DirEntry::path).filter(|path| path.is_file()).collect();
    paths.sort();
    Ok(paths)
}

fn configuration_path() -> PathBuf {
    default_path("OPENSSL_CONF", "openssl.cnf")
}

/// Where OpenSSL looks for something that no option names.
fn default_path(variable: &str, name: &str) -> PathBuf {
    // That reads `OPENSSLDIR: "/usr/lib/ssl"`.
    let folder = Path::new(openssl::version::dir().split('"').nth(1).unwrap_or_default());
    std::env::var_os(variable).map_or_else(|| folder.join(name), PathBuf::from)
}

/// It may hold a private key.
fn read(path: &Path) -> Result<Zeroizing<Vec<u8>>> {
    // The bindings panic on any other.
    path.to_str().ok_or_else(|| unreadable(path, "its name is not UTF-8"))?;
    fs::read(path).map(Zeroizing::new).map_err(|error| unreadable(path, error))
}

fn unreadable(path: &Path, why: impl std::fmt::Display) -> Error {
    Error::tls(format_args!("cannot read {}: {why}", path.display()))
}

fn unusable(path: &Path, why: &ErrorStack) -> Error {
    Error::tls(format_args!("cannot use {}: {}", path.display(), reason(why)))
}

fn invalid(why: impl std::fmt::Display) -> Error {
    Error::tls(format_args!("invalid peer certificate: {why}"))
}

fn failed(why: ErrorStack) -> Error {
    Error::tls(reason(&why))
}

fn reason(errors: &ErrorStack) -> String {
    errors.errors().iter().find_map(|error| error.reason()).unwrap_or("OpenSSL gave no reason").into()
}
