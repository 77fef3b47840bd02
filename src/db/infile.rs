//! `LOAD DATA LOCAL`. The server names the file, so every request is checked.

use std::cell::Cell;
use std::ffi::OsStr;
use std::fs::File;
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::sync::Arc;

use mysql::LocalInfileHandler;
use parking_lot::Mutex;

use super::{Error, Result};
use crate::config::SessionOptions;

const FORBIDDEN: u16 = 2068;

/// A refused load looks like an empty file to the server, so the error waits here for the reply.
pub(super) type Refusal = Arc<Mutex<Option<Error>>>;

thread_local! {
    static MAY_READ: Cell<fn(&Path) -> bool> = const { Cell::new(|_| false) };
}

/// Lets this thread load the files that `may_read` accepts. Other threads load none.
pub fn set_file_guard(may_read: fn(&Path) -> bool) {
    MAY_READ.set(may_read);
}

pub(super) fn handler(options: &SessionOptions, refusal: Refusal) -> LocalInfileHandler {
    let (enabled, directory) = (options.local_infile, options.local_infile_directory.clone());
    LocalInfileHandler::new(move |name, server| {
        match open(Path::new(OsStr::from_bytes(name)), enabled, directory.as_deref()) {
            Ok(mut file) => drop(io::copy(&mut file, server)?),
            Err(error) => *refusal.lock() = Some(error),
        }
        Ok(())
    })
}

fn open(name: &Path, enabled: bool, directory: Option<&Path>) -> Result<File> {
    if !enabled && directory.is_none() {
        let message = "LOAD DATA LOCAL INFILE is forbidden, check related settings like \
            mysqli.allow_local_infile|mysqli.local_infile_directory or PDO::MYSQL_ATTR_LOCAL_INFILE|PDO::MYSQL_ATTR_LOCAL_INFILE_DIRECTORY";
        return Err(Error::client(FORBIDDEN, message));
    }
    let unreadable = |error: io::Error| Error::client(7890, format!("Can't find file '{}': {error}", name.display()));
    let path = name.canonicalize().map_err(unreadable)?;
    if directory.is_some_and(|allowed| !allowed.canonicalize().is_ok_and(|allowed| path.starts_with(allowed))) {
        return Err(Error::client(
            FORBIDDEN,
            "LOAD DATA LOCAL INFILE DIRECTORY restriction in effect. Unable to open file",
        ));
    }
    if !MAY_READ.get()(&path) {
        return Err(Error::client(FORBIDDEN, "open_basedir restriction in effect. Unable to open file"));
    }
    if path.is_dir() {
        return Err(unreadable(io::ErrorKind::IsADirectory.into()));
    }
    File::open(path).map_err(unreadable)
}
