//! Socket calls that never block, on descriptors that the mysql crate owns.

use std::io;
use std::os::fd::{FromRawFd, OwnedFd, RawFd};
use std::ptr;
use std::time::Duration;

use super::check;
use super::seam::{__real_recv, __real_send};
use super::wait::Interest;

/// Whether the socket is ready, or closed, within `timeout`. A signal ends the wait early.
pub fn poll(fd: RawFd, interest: Interest, timeout: Option<Duration>) -> bool {
    let events = match interest {
        Interest::Read => libc::POLLIN,
        Interest::Write => libc::POLLOUT,
    };
    let mut entry = libc::pollfd { fd, events, revents: 0 };
    let timeout = timeout.map(|timeout| libc::timespec {
        tv_sec: timeout.as_secs().try_into().unwrap_or(libc::time_t::MAX),
        tv_nsec: timeout.subsec_nanos().into(),
    });
    // SAFETY: one valid entry, and a timeout that is null or outlives the call.
    unsafe { libc::ppoll(&mut entry, 1, timeout.as_ref().map_or(ptr::null(), ptr::from_ref), ptr::null()) > 0 }
}

pub fn try_receive(fd: RawFd, buffer: &mut [u8]) -> io::Result<usize> {
    // SAFETY: the pointer and length come from one slice.
    check(unsafe { __real_recv(fd, buffer.as_mut_ptr().cast(), buffer.len(), libc::MSG_DONTWAIT) })
        .map(isize::unsigned_abs)
}

pub fn try_send(fd: RawFd, bytes: &[u8]) -> io::Result<usize> {
    let flags = libc::MSG_DONTWAIT | libc::MSG_NOSIGNAL;
    // SAFETY: the pointer and length come from one slice.
    check(unsafe { __real_send(fd, bytes.as_ptr().cast(), bytes.len(), flags) }).map(isize::unsigned_abs)
}

/// True when the peer has neither sent anything nor closed.
pub fn is_quiet(fd: RawFd) -> bool {
    try_receive(fd, &mut [0]).is_err_and(|error| error.kind() == io::ErrorKind::WouldBlock)
}

pub fn duplicate(fd: RawFd) -> io::Result<OwnedFd> {
    // SAFETY: the call touches no memory, and the new descriptor is ours alone.
    unsafe { check(libc::fcntl(fd, libc::F_DUPFD_CLOEXEC, 0)).map(|copy| OwnedFd::from_raw_fd(copy)) }
}
