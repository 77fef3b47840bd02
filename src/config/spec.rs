//! What a caller asks for, unchecked.

use std::path::PathBuf;

use super::invalid::{Invalid, invalid};
use super::value::Value;

/// How a DSN is read.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Dialect {
    /// For `new RustPool`: anything unknown is refused.
    Strict,
    /// For the takeover: as pdo_mysql reads it.
    PdoMysql,
}

/// The arguments of a constructor, unchecked.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Spec {
    pub dsn: Vec<u8>,
    pub dialect: Dialect,
    pub max: i64,
    /// PDO attributes go by their constant's name, as their numbers differ between builds of PHP.
    pub options: Vec<(std::borrow::Cow<'static, str>, Value)>,
}

/// What php.ini says, and where the script runs.
#[derive(Default)]
pub struct Environment {
    /// What `localhost` stands for.
    pub default_socket: String,
    /// The CAs to trust when none is given, if not the system's.
    pub default_ca: Option<PathBuf>,
    pub default_ca_directory: Option<PathBuf>,
    pub shared_dir: PathBuf,
    /// Asked only for a relative path.
    pub working_directory: Option<fn() -> Option<PathBuf>>,
}

impl Environment {
    /// Done at once, as the working directory changes from script to script, and from thread to thread.
    pub(super) fn make_absolute(&self, path: &mut PathBuf) -> Result<(), Invalid> {
        if path.is_relative() {
            let folder = self.working_directory.and_then(|read| read());
            *path =
                folder.ok_or_else(|| invalid!("a path is relative, and the working directory is gone"))?.join(&path);
        }
        // So that two spellings give one pool.
        *path = path.components().collect();
        Ok(())
    }
}
