//! The shared file of one kind that a process writes to. If a cleaner removes or empties it, another takes its place.

use std::path::Path;
use std::sync::Arc;

use parking_lot::Mutex;

use super::table::Table;
use crate::sys::fork::PerProcess;

pub struct Current<T>(PerProcess<Mutex<Option<Arc<T>>>>);

impl<T: AsRef<Table> + Send + Sync + 'static> Current<T> {
    pub const fn new() -> Self {
        Self(PerProcess::new())
    }

    pub fn get(&self, shared_dir: &Path, open: fn(&Path) -> Result<T, String>) -> Result<Arc<T>, String> {
        let mut current = self.0.get_or_init(Mutex::default).lock();
        match current.as_ref().filter(|file| !T::as_ref(file).is_outdated()) {
            Some(file) => Ok(file.clone()),
            None => Ok(current.insert(open(shared_dir)?.into()).clone()),
        }
    }

    /// For a reader, which must not go by a check that is a while old.
    pub fn check(&self) {
        if let Some(file) = &*self.0.get_or_init(Mutex::default).lock() {
            T::as_ref(file).check();
        }
    }
}
