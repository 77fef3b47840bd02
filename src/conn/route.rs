//! A hash of what decides, beside the password, which server a login reaches and whether TLS accepts it. Two
//! processes with the same options can differ in that, and a connection moves only between those that do not.

use std::fs;
use std::net::IpAddr;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use sha2::{Digest, Sha256};

use super::tls::TlsClient;
use crate::config::{Endpoint, Server};

const RESOLVER_FILES: [&str; 2] = ["/etc/hosts", "/etc/resolv.conf"];
const LEAST_LIFE: Duration = Duration::from_secs(1);
/// A folder of certificates takes milliseconds to read, so a route is kept this many times as long as that took.
const LIFE_IN_READS: u32 = 1000;
const MOST_LIFE: Duration = Duration::from_secs(10);

/// The last one that was read, and when to read it again.
#[derive(Default)]
pub struct Route(Mutex<Option<(u64, Instant)>>);

impl Route {
    pub fn recent(&self, server: &Server, tls: Option<&TlsClient>) -> u64 {
        let known = *self.0.lock();
        match known {
            Some((route, expires)) if Instant::now() < expires => route,
            _ => self.read(server, tls),
        }
    }

    pub fn read(&self, server: &Server, tls: Option<&TlsClient>) -> u64 {
        let started = Instant::now();
        let mut digest = Sha256::new();
        for endpoint in &server.endpoints {
            add_endpoint(&mut digest, endpoint);
        }
        if let Some(tls) = tls {
            digest.update(tls.describe());
            for path in tls.files() {
                add_file(&mut digest, &path);
            }
        }
        let route = u64::from_le_bytes(*digest.finalize().first_chunk().expect("32 bytes"));
        let life = (started.elapsed() * LIFE_IN_READS).clamp(LEAST_LIFE, MOST_LIFE);
        *self.0.lock() = Some((route, started + life));
        route
    }
}

fn add_endpoint(digest: &mut Sha256, endpoint: &Endpoint) {
    let inode = |path: &str| format!("{:?}", fs::metadata(path).ok().map(|it| (it.dev(), it.ino())));
    match endpoint {
        Endpoint::Socket(path) => digest.update(inode(path)),
        Endpoint::Tcp { host, .. } => {
            digest.update(inode("/proc/self/ns/net"));
            if host.parse::<IpAddr>().is_err() {
                for path in RESOLVER_FILES {
                    add_file(digest, path.as_ref());
                }
            }
        }
    }
}

/// One that cannot be read counts as empty.
fn add_file(digest: &mut Sha256, path: &Path) {
    // It may be a private key.
    let bytes = zeroize::Zeroizing::new(fs::read(path).unwrap_or_default());
    digest.update(bytes.len().to_le_bytes());
    digest.update(&*bytes);
}
