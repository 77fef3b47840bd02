//! `LOAD DATA LOCAL`. The server names the file, so every request is checked.

use std::ffi::OsStr;
use std::fs::File;
use std::io::{self, Read};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use super::connection::{Connection, Fault};
use super::error::{Error, Result};
use crate::config::SessionOptions;
use crate::sys::scope::{PerRequest, Visit};
use crate::sys::wait::Wait;

const FORBIDDEN: u16 = 2068;
const PART_BYTES: usize = 64 << 10;

/// How a request sees the file system.
#[derive(Clone, Copy)]
pub struct Files {
    /// With threads, it is not that of the process.
    pub working_directory: fn() -> Option<PathBuf>,
    pub may_read: fn(&Path) -> bool,
}

thread_local! {
    static FILES: PerRequest<Option<Files>> = const { PerRequest::new() };
}

/// Without this, the thread loads no file.
pub fn allow_for_request(files: Files) {
    FILES.visit(|own| *own = Some(files));
}

/// Answers the server's request for a file. A refused one looks empty to the server, so the reason
/// is given back, for the caller to raise once the server has replied.
pub fn send(
    connection: &mut Connection,
    wait: &Wait,
    name: &[u8],
    options: &SessionOptions,
    max_packet: usize,
) -> Result<Option<Error>> {
    let name = Path::new(OsStr::from_bytes(name));
    let mut file = open(name, options.local_infile, options.local_infile_directory.as_deref());
    let mut part = Vec::new();
    loop {
        part.clear();
        let read = file.iter_mut().try_for_each(|file| {
            file.take(PART_BYTES.min(max_packet / 2) as u64)
                .read_to_end(&mut part)
                .map(drop)
                .map_err(|why| unreadable(name, &why))
        });
        // The empty packet would have the server take a part of the file for all of it.
        read.and_then(|()| Ok(connection.codec.continue_with(&part)?))
            .map_err(|why| connection.fail(Fault::Abandoned, why))?;
        connection.flush(wait)?;
        if part.is_empty() {
            return Ok(file.err());
        }
    }
}

fn unreadable(name: &Path, why: &io::Error) -> Error {
    Error::client(7890, format!("Can't find file '{}': {why}", name.display()))
}

fn open(name: &Path, enabled: bool, directory: Option<&Path>) -> Result<File> {
    if !enabled && directory.is_none() {
        let message = "LOAD DATA LOCAL INFILE is forbidden, check related settings like \
            mysqli.allow_local_infile|mysqli.local_infile_directory or PDO::MYSQL_ATTR_LOCAL_INFILE|PDO::MYSQL_ATTR_LOCAL_INFILE_DIRECTORY";
        return Err(Error::client(FORBIDDEN, message));
    }
    let unreadable = |why: io::Error| unreadable(name, &why);
    let files = FILES.visit(|files| *files);
    let folder = files.and_then(|files| (files.working_directory)()).unwrap_or_default();
    let path = folder.join(name).canonicalize().map_err(unreadable)?;
    if directory.is_some_and(|allowed| !allowed.canonicalize().is_ok_and(|allowed| path.starts_with(allowed))) {
        return Err(Error::client(
            FORBIDDEN,
            "LOAD DATA LOCAL INFILE DIRECTORY restriction in effect. Unable to open file",
        ));
    }
    if !files.is_some_and(|files| (files.may_read)(&path)) {
        return Err(Error::client(FORBIDDEN, "open_basedir restriction in effect. Unable to open file"));
    }
    if path.is_dir() {
        return Err(unreadable(io::ErrorKind::IsADirectory.into()));
    }
    File::open(path).map_err(unreadable)
}
