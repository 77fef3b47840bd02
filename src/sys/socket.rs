//! A connected stream socket, which blocks only when told to.

use std::io::{self, Read, Write};
use std::net::SocketAddr;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::time::{Duration, Instant};

use rustix::io::Errno;
use rustix::net::addr::SocketAddrArg;
use rustix::net::{self, AddressFamily, RecvFlags, SendFlags, SocketAddrUnix, SocketFlags, SocketType, sockopt};

use super::fork::Private;
use super::wait::{Interest, Until, Wait};

/// Lets the kernel notice a host that vanished in the middle of a query.
const TCP_KEEPALIVE: Duration = Duration::from_secs(60);

pub struct Socket {
    fd: Private<OwnedFd>,
    /// Whether `read` waits for bytes, which saves a call to `poll`. `write` never waits.
    pub read_blocks: bool,
}

impl Socket {
    pub fn connect_tcp(address: SocketAddr, wait: &Wait) -> io::Result<Self> {
        let family = if address.is_ipv4() { AddressFamily::INET } else { AddressFamily::INET6 };
        let socket = Self::connect(family, &address, wait)?;
        sockopt::set_tcp_nodelay(&socket, true)?;
        sockopt::set_socket_keepalive(&socket, true)?;
        sockopt::set_tcp_keepidle(&socket, TCP_KEEPALIVE)?;
        Ok(socket)
    }

    pub fn connect_unix(path: &str, wait: &Wait) -> io::Result<Self> {
        Self::connect(AddressFamily::UNIX, &SocketAddrUnix::new(path)?, wait)
    }

    pub fn try_clone(&self) -> io::Result<Self> {
        Ok(Private::new(self.fd.try_clone()?).into())
    }

    fn connect(family: AddressFamily, address: &impl SocketAddrArg, wait: &Wait) -> io::Result<Self> {
        let flags = SocketFlags::CLOEXEC | SocketFlags::NONBLOCK;
        let fd = Private::new(net::socket_with(family, SocketType::STREAM, flags, None)?);
        // Each further call tells how the first one has gone.
        loop {
            match net::connect(&*fd, address) {
                Ok(()) | Err(Errno::ISCONN) => break,
                Err(Errno::INPROGRESS | Errno::ALREADY | Errno::INTR) => {
                    wait.ready(fd.as_fd(), Interest::Write).map_err(|_| Errno::TIMEDOUT)?
                }
                // A unix socket's backlog is full, and no event tells when there is room.
                Err(Errno::AGAIN) if wait.deadline.is_none_or(|deadline| Instant::now() < deadline) => {
                    let _elapsed = wait.scheduler.wait(Until::elapsed(Duration::from_millis(5)));
                }
                Err(other) => return Err(other.into()),
            }
        }
        rustix::io::ioctl_fionbio(&*fd, false)?;
        Ok(Self { fd, read_blocks: false })
    }
}

/// One that another process has connected.
impl From<Private<OwnedFd>> for Socket {
    fn from(fd: Private<OwnedFd>) -> Self {
        Self { fd, read_blocks: false }
    }
}

/// The port at this end of a TCP connection.
pub fn local_port(socket: BorrowedFd) -> Option<u16> {
    Some(SocketAddr::try_from(net::getsockname(socket).ok()?).ok()?.port())
}

impl AsFd for Socket {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.fd.as_fd()
    }
}

impl Read for Socket {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let flags = if self.read_blocks { RecvFlags::empty() } else { RecvFlags::DONTWAIT };
        Ok(rustix::io::retry_on_intr(|| net::recv(&*self.fd, &mut *buffer, flags))?.0)
    }
}

impl Write for Socket {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        Ok(net::send(&*self.fd, bytes, SendFlags::DONTWAIT | SendFlags::NOSIGNAL)?)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
