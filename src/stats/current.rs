//! The shared file of one kind that a process writes to. If a cleaner removes or empties it, another takes its place.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use parking_lot::Mutex;

use super::table::Table;
use crate::sys::fork::PerProcess;

/// By `rustpool.shared_dir`, which a reload or a virtual host can change.
type Files<T> = BTreeMap<PathBuf, Arc<T>>;

pub struct Current<T>(PerProcess<Mutex<Files<T>>>);

impl<T: AsRef<Table> + Send + Sync + 'static> Current<T> {
    pub const fn new() -> Self {
        Self(PerProcess::new())
    }

    pub fn get(&self, shared_dir: &Path, open: fn(&Path) -> Result<T, String>) -> Result<Arc<T>, String> {
        let mut current = self.0.get_or_init(Mutex::default).lock();
        if let Some(file) = current.get(shared_dir).filter(|file| !T::as_ref(file).is_outdated()) {
            return Ok(file.clone());
        }
        let file = Arc::new(open(shared_dir)?);
        current.insert(shared_dir.into(), file.clone());
        Ok(file)
    }

    /// For a reader, which must not go by a check that is a while old.
    pub fn check(&self) {
        for file in self.0.get_or_init(Mutex::default).lock().values() {
            T::as_ref(file).check();
        }
    }
}
