//! Files that the processes of one user share: a private directory, locks that die with their
//! holder, words in shared memory, and wake-up pipes.

use std::fs::{DirBuilder, File, OpenOptions};
use std::io::{self, Read, Write};
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd};
use std::os::unix::fs::{DirBuilderExt, FileTypeExt, MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use parking_lot::Mutex;
use rustix::fs::{self, AtFlags, FallocateFlags, FileType, FlockOperation, Mode, OFlags};
use rustix::process::{self, Resource};

use super::fork::Private;
use super::words::Words;

pub fn user_id() -> u32 {
    process::geteuid().as_raw()
}

/// Runs `open` on this user's directory under `rustpool.shared_dir`, and words any failure.
pub fn open_shared<T>(shared_dir: &Path, open: impl Fn(Directory) -> io::Result<T>) -> Result<T, String> {
    let path = shared_dir.join(format!("rustpool-{}", user_id()));
    let mut tries = 0;
    loop {
        tries += 1;
        match Directory::open(&path).and_then(&open) {
            // A cleaner may be at work in it.
            Err(error) if error.kind() == io::ErrorKind::NotFound && tries < MOST_TRIES => {}
            Err(error) => return Err(format!("cannot use {} (see rustpool.shared_dir): {error}", path.display())),
            Ok(opened) => return Ok(opened),
        }
    }
}

const MOST_TRIES: usize = 10;
const LONGEST_SOCKET_PATH: usize = 107;
const OWNER_ONLY: Mode = Mode::RUSR.union(Mode::WUSR);

/// A directory that only this user can enter. Files are opened relative to it, never through links.
pub struct Directory {
    file: Private<File>,
    path: PathBuf,
    /// The files that its owner relies on, each with its inode and its size.
    watched: Mutex<Vec<(String, u64, i64)>>,
}

impl Directory {
    pub fn open(path: &Path) -> io::Result<Self> {
        match DirBuilder::new().mode(0o700).create(path) {
            Err(error) if error.kind() != io::ErrorKind::AlreadyExists => return Err(error),
            _ => {}
        }
        let directory = OpenOptions::new().read(true).custom_flags(libc::O_DIRECTORY | libc::O_NOFOLLOW).open(path)?;
        let metadata = directory.metadata()?;
        if metadata.uid() != user_id() {
            return Err(io::Error::other("it belongs to another user"));
        }
        if metadata.mode() & 0o077 != 0 {
            return Err(io::Error::other("other users have access to it"));
        }
        // systemd-tmpfiles spares a directory that has such a lock.
        let _only_a_hint = fs::flock(&directory, FlockOperation::NonBlockingLockShared);
        Ok(Self { file: Private::new(directory), path: path.into(), watched: Mutex::default() })
    }

    /// False once a watched file has been removed, replaced or truncated.
    pub fn is_intact(&self) -> bool {
        let is_same = |(name, inode, size): &(String, u64, i64)| {
            fs::statat(&*self.file, name, AtFlags::SYMLINK_NOFOLLOW)
                .is_ok_and(|it| it.st_ino == *inode && it.st_size >= *size)
        };
        self.watched.lock().iter().all(is_same)
    }

    /// `file` is what has been opened under this name. Gives its inode.
    pub fn watch(&self, name: &str, file: impl AsFd) -> io::Result<u64> {
        let found = fs::fstat(file)?;
        self.watched.lock().push((name.into(), found.st_ino, found.st_size));
        Ok(found.st_ino)
    }

    /// `watch`, for a socket that has just been bound.
    pub fn watch_socket(&self, name: &str) -> io::Result<()> {
        self.watch(name, self.open_file(name, OFlags::PATH)?).map(drop)
    }

    pub fn has(&self, name: &str) -> bool {
        fs::statat(&*self.file, name, AtFlags::SYMLINK_NOFOLLOW).is_ok()
    }

    pub fn names(&self) -> io::Result<Vec<String>> {
        let entries = fs::Dir::read_from(&*self.file)?;
        Ok(entries.flatten().map(|entry| entry.file_name().to_string_lossy().into_owned()).collect())
    }

    pub fn remove(&self, name: &str) {
        let _gone_is_fine = fs::unlinkat(&*self.file, name, AtFlags::empty());
    }

    /// All locks of a file at once. `None` if anybody holds one.
    pub fn lock_whole(&self, name: &str) -> Option<Locks> {
        let locks = Locks(Private::new(self.open_file(name, OFlags::RDWR).ok()?.into()));
        locks.control(libc::F_OFD_SETLK, libc::F_WRLCK, 0, 0).is_ok().then_some(locks)
    }

    pub fn locks(&self, name: &str) -> io::Result<Locks> {
        Ok(Locks(Private::new(self.open_file(name, OFlags::RDWR | OFlags::CREATE)?.into())))
    }

    /// The file is watched.
    pub fn words(&self, name: &str, count: usize) -> io::Result<Words> {
        let length = (count * size_of::<u64>()) as u64;
        // Growing a file past the limit ends the process with SIGXFSZ.
        if process::getrlimit(Resource::Fsize).current.is_some_and(|largest| length > largest) {
            return Err(io::Error::other(format!(
                "{name}, sparse but {length} bytes, is larger than ulimit -f allows"
            )));
        }
        // Opened apart from `locks`: a mapping would keep locks alive in a forked child.
        let file = self.open_file(name, OFlags::RDWR | OFlags::CREATE)?;
        // Holes cost nothing, and whatever reads past a file's end, a debugger too, gets a SIGBUS.
        file.set_len(length)?;
        self.watched.lock().push((name.into(), file.metadata()?.ino(), length.cast_signed()));
        Words::map(&file, count)
    }

    /// It is watched.
    pub fn wake_pipe(&self, name: &str) -> io::Result<WakePipe> {
        let _a_failure_shows_below = fs::mknodat(&*self.file, name, FileType::Fifo, OWNER_ONLY, 0);
        let pipe = self.open_file(name, OFlags::RDWR)?;
        if !pipe.metadata()?.file_type().is_fifo() {
            return Err(io::Error::other(format!("{name} is not a pipe")));
        }
        self.watch(name, &pipe)?;
        Ok(WakePipe(Private::new(pipe)))
    }

    /// False when the wake-up pipe's owner is gone.
    pub fn wake(&self, name: &str) -> bool {
        // A full pipe has been written to enough. PHP ignores SIGPIPE, and our threads block it.
        self.open_file(name, OFlags::WRONLY).map(|mut pipe| drop(pipe.write(&[0]))).is_ok()
    }

    /// A socket's path is limited in length, and cannot be relative to a descriptor.
    pub fn socket_path(&self, name: &str) -> PathBuf {
        let path = self.path.join(name);
        if path.is_absolute() && path.as_os_str().len() <= LONGEST_SOCKET_PATH {
            return path;
        }
        format!("/proc/self/fd/{}/{name}", self.file.as_raw_fd()).into()
    }

    fn open_file(&self, name: &str, flags: OFlags) -> io::Result<File> {
        let flags = flags | OFlags::NOFOLLOW | OFlags::CLOEXEC | OFlags::NONBLOCK;
        Ok(fs::openat(&*self.file, name, flags, OWNER_ONLY)?.into())
    }
}

/// Numbered locks. The kernel frees them when their holder dies, and a forked child holds none.
pub struct Locks(Private<OwnedFd>);

/// With the locks that another process has taken through it.
impl From<Private<OwnedFd>> for Locks {
    fn from(descriptor: Private<OwnedFd>) -> Self {
        Self(descriptor)
    }
}

impl AsFd for Locks {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.as_fd()
    }
}

impl Locks {
    /// Also succeeds for a lock that this handle already holds.
    pub fn try_lock(&self, index: usize) -> bool {
        self.control(libc::F_OFD_SETLK, libc::F_WRLCK, index, 1).is_ok()
    }

    pub fn unlock(&self, index: usize) {
        let _only_fails_in_a_forked_child = self.control(libc::F_OFD_SETLK, libc::F_UNLCK, index, 1);
    }

    pub fn is_held_elsewhere(&self, index: usize) -> bool {
        self.control(libc::F_OFD_GETLK, libc::F_WRLCK, index, 1).is_ok_and(|kind| kind != libc::F_UNLCK)
    }

    /// Gives these words of the file real pages: to touch a hole on a full disk would lose the mapping.
    pub fn allocate(&self, words: std::ops::Range<usize>) -> io::Result<()> {
        let bytes = |count: usize| (count * size_of::<u64>()) as u64;
        Ok(fs::fallocate(&*self.0, FallocateFlags::empty(), bytes(words.start), bytes(words.len()))?)
    }

    /// A `count` of zero is all from `index` on.
    fn control(&self, command: i32, kind: i32, index: usize, count: libc::off_t) -> io::Result<i32> {
        let mut lock = libc::flock {
            l_type: kind as i16,
            l_whence: libc::SEEK_SET as i16,
            l_start: index as libc::off_t,
            l_len: count,
            l_pid: 0,
        };
        // SAFETY: the lock commands read and write one `flock`, and `lock` outlives the call.
        if unsafe { libc::fcntl(self.0.as_raw_fd(), command, &mut lock) } < 0 {
            return Err(io::Error::last_os_error());
        }
        Ok(lock.l_type.into())
    }
}

/// The listening end of `Directory::wake`.
pub struct WakePipe(Private<File>);

impl WakePipe {
    pub fn fd(&self) -> BorrowedFd<'_> {
        self.0.as_fd()
    }

    pub fn clear(&self) {
        let _empty_is_fine = (&*self.0).read(&mut [0; 256]);
    }
}
