//! Files that the processes of one user share: a private directory, locks that die with their
//! holder, words in shared memory, and wake-up pipes.

use std::fs::{DirBuilder, File, OpenOptions};
use std::io::{self, Read, Write};
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd};
use std::os::unix::fs::{DirBuilderExt, FileTypeExt, MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::ptr::{self, NonNull};
use std::sync::atomic::AtomicU64;
use std::time::{Duration, Instant};

use rustix::fs::{self, FallocateFlags, FileType, Mode, OFlags};
use rustix::mm::{self, MapFlags, ProtFlags};
use rustix::process::{self, Resource};
use rustix::time::{ClockId, clock_gettime};

use super::fork::Private;

pub fn user_id() -> u32 {
    process::geteuid().as_raw()
}

/// Microseconds on a clock that all processes share. Never zero.
pub fn clock() -> u64 {
    let now = clock_gettime(ClockId::Monotonic);
    now.tv_sec.unsigned_abs() * 1_000_000 + now.tv_nsec.unsigned_abs() / 1000 + 1
}

/// An instant as any process can read it.
pub fn to_clock(instant: Instant) -> u64 {
    clock().saturating_sub(instant.elapsed().as_micros() as u64)
}

/// `None` for a time that has not come, as one from before a reboot may be.
pub fn from_clock(time: u64) -> Option<Instant> {
    let age = Duration::from_micros(clock().checked_sub(time)?);
    Instant::now().checked_sub(age)
}

/// Runs `open` on this user's directory under `rustpool.shared_dir`, and words any failure.
pub fn open_shared<T>(shared_dir: &Path, open: impl FnOnce(Directory) -> io::Result<T>) -> Result<T, String> {
    let path = shared_dir.join(format!("rustpool-{}", user_id()));
    let failed = |error| format!("cannot use {} (see rustpool.shared_dir): {error}", path.display());
    Directory::open(&path).and_then(open).map_err(failed)
}

const LONGEST_SOCKET_PATH: usize = 107;
const OWNER_ONLY: Mode = Mode::RUSR.union(Mode::WUSR);

/// A directory that only this user can enter. Files are opened relative to it, never through links.
pub struct Directory(File, PathBuf);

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
        Ok(Self(directory, path.into()))
    }

    pub fn locks(&self, name: &str) -> io::Result<Locks> {
        Ok(Locks(Private::new(self.open_file(name, OFlags::RDWR | OFlags::CREATE)?.into())))
    }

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
        Words::map(&file, count)
    }

    pub fn wake_pipe(&self, name: &str) -> io::Result<WakePipe> {
        let _a_failure_shows_below = fs::mknodat(&self.0, name, FileType::Fifo, OWNER_ONLY, 0);
        let pipe = self.open_file(name, OFlags::RDWR)?;
        if !pipe.metadata()?.file_type().is_fifo() {
            return Err(io::Error::other(format!("{name} is not a pipe")));
        }
        Ok(WakePipe(Private::new(pipe)))
    }

    /// False when the wake-up pipe's owner is gone.
    pub fn wake(&self, name: &str) -> bool {
        // A full pipe has been written to enough. PHP ignores SIGPIPE, and our threads block it.
        self.open_file(name, OFlags::WRONLY).map(|mut pipe| drop(pipe.write(&[0]))).is_ok()
    }

    /// A socket's path is limited in length, and cannot be relative to a descriptor.
    pub fn socket_path(&self, name: &str) -> PathBuf {
        let path = self.1.join(name);
        if path.is_absolute() && path.as_os_str().len() <= LONGEST_SOCKET_PATH {
            return path;
        }
        format!("/proc/self/fd/{}/{name}", self.0.as_raw_fd()).into()
    }

    fn open_file(&self, name: &str, flags: OFlags) -> io::Result<File> {
        let flags = flags | OFlags::NOFOLLOW | OFlags::CLOEXEC | OFlags::NONBLOCK;
        Ok(fs::openat(&self.0, name, flags, OWNER_ONLY)?.into())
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
        self.control(libc::F_OFD_SETLK, libc::F_WRLCK, index).is_ok()
    }

    pub fn unlock(&self, index: usize) {
        let _only_fails_in_a_forked_child = self.control(libc::F_OFD_SETLK, libc::F_UNLCK, index);
    }

    pub fn is_held_elsewhere(&self, index: usize) -> bool {
        self.control(libc::F_OFD_GETLK, libc::F_WRLCK, index).is_ok_and(|kind| kind != libc::F_UNLCK)
    }

    /// Gives these words of the file real pages: touching a hole on a full disk is a SIGBUS.
    pub fn allocate(&self, words: std::ops::Range<usize>) -> io::Result<()> {
        let bytes = |count: usize| (count * size_of::<u64>()) as u64;
        Ok(fs::fallocate(&*self.0, FallocateFlags::empty(), bytes(words.start), bytes(words.len()))?)
    }

    fn control(&self, command: i32, kind: i32, index: usize) -> io::Result<i32> {
        let mut lock = libc::flock {
            l_type: kind as i16,
            l_whence: libc::SEEK_SET as i16,
            l_start: index as libc::off_t,
            l_len: 1,
            l_pid: 0,
        };
        // SAFETY: the lock commands read and write one `flock`, and `lock` outlives the call.
        if unsafe { libc::fcntl(self.0.as_raw_fd(), command, &mut lock) } < 0 {
            return Err(io::Error::last_os_error());
        }
        Ok(lock.l_type.into())
    }
}

/// A file mapped as atomic words. Only those given to `Locks::allocate` may be touched.
pub struct Words(NonNull<[AtomicU64]>);

// SAFETY: the mapping belongs to the process, so any thread may use it or unmap it.
unsafe impl Send for Words {}
// SAFETY: the mapping is only ever seen as atomics.
unsafe impl Sync for Words {}

impl Words {
    fn map(file: &File, count: usize) -> io::Result<Self> {
        let (length, access) = (count * size_of::<u64>(), ProtFlags::READ | ProtFlags::WRITE);
        // SAFETY: a new mapping at an address that the kernel picks.
        let start = unsafe { mm::mmap(ptr::null_mut(), length, access, MapFlags::SHARED, file, 0) }?;
        let words = NonNull::new(start.cast()).ok_or(io::ErrorKind::AddrNotAvailable)?;
        Ok(Self(NonNull::slice_from_raw_parts(words, count)))
    }
}

impl std::ops::Deref for Words {
    type Target = [AtomicU64];

    fn deref(&self) -> &[AtomicU64] {
        // SAFETY: mapped until drop, page aligned, and any bits are a valid atomic.
        unsafe { self.0.as_ref() }
    }
}

impl Drop for Words {
    fn drop(&mut self) {
        // SAFETY: the mapping is ours, and no borrow of it outlives `self`.
        let _only_fails_for_a_bad_range =
            unsafe { mm::munmap(self.0.as_ptr().cast(), self.0.len() * size_of::<u64>()) };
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
