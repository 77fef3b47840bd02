//! Finds the part of the audit's file that a pool writes to.

use std::path::{Path, PathBuf};

use parking_lot::Mutex;

use crate::config::{Endpoint, Server};
use crate::host::cap;
use crate::stats::audit::{Account, AuditFile};

pub struct Records {
    pub shared_dir: PathBuf,
    known: Mutex<Option<Account>>,
}

impl Records {
    pub fn new(shared_dir: &Path) -> Self {
        Self { shared_dir: shared_dir.into(), known: Mutex::default() }
    }

    /// For a new borrowing. `None` if the file cannot be had or has no room, as the report then says.
    pub fn open(&self, server: &Server) -> Option<Account> {
        let mut known = self.known.lock();
        if known.as_ref().is_some_and(|account| !account.is_outdated()) {
            return known.clone();
        }
        let file = AuditFile::get(&self.shared_dir).ok()?;
        let hosts: Vec<_> = server.endpoints.iter().map(Endpoint::with_port).collect();
        let name = format!("{}@{}", server.user, hosts.join(","));
        *known = file.account(cap::account(server) as u64 | 1, &name, &hosts[0]);
        if known.is_none() {
            file.count_unrecorded();
        }
        known.clone()
    }

    /// That of the last borrowing.
    pub fn account(&self) -> Option<Account> {
        self.known.lock().clone()
    }
}
