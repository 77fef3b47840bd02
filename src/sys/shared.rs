//! Files that the processes of one user share: a private directory, locks that die with their
//! holder, words in shared memory, and doorbells.

use std::ffi::CString;
use std::fs::{DirBuilder, File, OpenOptions};
use std::io::{self, Read, Write};
use std::os::fd::{AsRawFd, FromRawFd, RawFd};
use std::os::unix::fs::{DirBuilderExt, FileTypeExt, MetadataExt, OpenOptionsExt};
use std::path::Path;
use std::ptr::{self, NonNull};
use std::sync::atomic::AtomicU64;

use super::check;
use super::fork::Private;

pub fn user_id() -> u32 {
    // SAFETY: the call has no preconditions.
    unsafe { libc::geteuid() }
}

/// Microseconds on a clock that all processes share. Never zero.
pub fn clock() -> u64 {
    let mut now = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: `now` outlives the call.
    unsafe { libc::clock_gettime(libc::CLOCK_MONOTONIC, &mut now) };
    now.tv_sec.unsigned_abs() * 1_000_000 + now.tv_nsec.unsigned_abs() / 1000 + 1
}

/// Growing a file past this ends the process with SIGXFSZ.
fn largest_file() -> io::Result<u64> {
    let mut limit = libc::rlimit { rlim_cur: 0, rlim_max: 0 };
    // SAFETY: `limit` outlives the call.
    check(unsafe { libc::getrlimit(libc::RLIMIT_FSIZE, &mut limit) })?;
    Ok(limit.rlim_cur)
}

/// A file in memory, for a library that insists on a path: `/proc/self/fd/N`.
pub fn anonymous_file() -> io::Result<File> {
    // SAFETY: the name is a C string, and the new descriptor is ours alone.
    unsafe { check(libc::memfd_create(c"rustpool".as_ptr(), libc::MFD_CLOEXEC)).map(|fd| File::from_raw_fd(fd)) }
}

/// A directory that only this user can enter. Files are opened relative to it, never through links.
pub struct Directory(File);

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
        Ok(Self(directory))
    }

    pub fn locks(&self, name: &str) -> io::Result<Locks> {
        Ok(Locks(Private::new(self.open_file(name, libc::O_RDWR | libc::O_CREAT)?)))
    }

    pub fn words(&self, name: &str, count: usize) -> io::Result<Words> {
        let length = (count * size_of::<u64>()) as u64;
        if length > largest_file()? {
            return Err(io::Error::other(format!(
                "{name}, sparse but {length} bytes, is larger than ulimit -f allows"
            )));
        }
        // Opened apart from `locks`: a mapping would keep locks alive in a forked child.
        let file = self.open_file(name, libc::O_RDWR | libc::O_CREAT)?;
        // Holes cost nothing, and whatever reads past a file's end, a debugger too, gets a SIGBUS.
        file.set_len(length)?;
        Words::map(&file, count)
    }

    pub fn doorbell(&self, name: &str) -> io::Result<Doorbell> {
        let c_name = CString::new(name)?;
        // SAFETY: the name is a C string. A failure shows when the pipe is opened.
        unsafe { libc::mkfifoat(self.0.as_raw_fd(), c_name.as_ptr(), 0o600) };
        let pipe = self.open_file(name, libc::O_RDWR)?;
        if !pipe.metadata()?.file_type().is_fifo() {
            return Err(io::Error::other(format!("{name} is not a pipe")));
        }
        Ok(Doorbell(Private::new(pipe)))
    }

    /// False when the doorbell's owner is gone.
    pub fn ring(&self, name: &str) -> bool {
        // A full pipe has been rung enough. PHP ignores SIGPIPE, and our threads block it.
        self.open_file(name, libc::O_WRONLY).map(|mut pipe| drop(pipe.write(&[0]))).is_ok()
    }

    fn open_file(&self, name: &str, flags: i32) -> io::Result<File> {
        let name = CString::new(name)?;
        let flags = flags | libc::O_NOFOLLOW | libc::O_CLOEXEC | libc::O_NONBLOCK;
        // SAFETY: the name is a C string, and the new descriptor is ours alone.
        unsafe { check(libc::openat(self.0.as_raw_fd(), name.as_ptr(), flags, 0o600)).map(|fd| File::from_raw_fd(fd)) }
    }
}

/// Numbered locks. The kernel frees them when their holder dies, and a forked child holds none.
pub struct Locks(Private<File>);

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
        let bytes = |count: usize| (count * size_of::<u64>()) as libc::off_t;
        // SAFETY: the call touches no memory.
        check(unsafe { libc::fallocate(self.0.as_raw_fd(), 0, bytes(words.start), bytes(words.len())) }).map(drop)
    }

    fn control(&self, command: i32, kind: i32, index: usize) -> io::Result<i32> {
        let mut lock = libc::flock {
            l_type: kind as i16,
            l_whence: libc::SEEK_SET as i16,
            l_start: index as libc::off_t,
            l_len: 1,
            l_pid: 0,
        };
        // SAFETY: `lock` outlives the call.
        check(unsafe { libc::fcntl(self.0.as_raw_fd(), command, &mut lock) })?;
        Ok(lock.l_type.into())
    }
}

/// A file mapped as atomic words. Only those given to `Locks::allocate` may be touched.
pub struct Words(NonNull<[AtomicU64]>);

// SAFETY: the mapping is only ever seen as atomics.
unsafe impl Send for Words {}
// SAFETY: as above.
unsafe impl Sync for Words {}

impl Words {
    fn map(file: &File, count: usize) -> io::Result<Self> {
        let (length, access) = (count * size_of::<u64>(), libc::PROT_READ | libc::PROT_WRITE);
        // SAFETY: a new mapping at an address that the kernel picks.
        let start = unsafe { libc::mmap(ptr::null_mut(), length, access, libc::MAP_SHARED, file.as_raw_fd(), 0) };
        match NonNull::new(start.cast()) {
            Some(words) if start != libc::MAP_FAILED => Ok(Self(NonNull::slice_from_raw_parts(words, count))),
            _ => Err(io::Error::last_os_error()),
        }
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
        unsafe { libc::munmap(self.0.as_ptr().cast(), self.0.len() * size_of::<u64>()) };
    }
}

/// The listening end of `Directory::ring`.
pub struct Doorbell(Private<File>);

impl Doorbell {
    pub fn fd(&self) -> RawFd {
        self.0.as_raw_fd()
    }

    pub fn silence(&self) {
        let _empty_is_fine = (&*self.0).read(&mut [0; 256]);
    }
}
