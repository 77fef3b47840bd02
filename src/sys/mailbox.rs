//! Descriptors that pass from one process to another.

use std::io::{self, IoSlice, IoSliceMut};
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::path::Path;

use rustix::fs::{self, Mode};
use rustix::net::{
    self, AddressFamily, RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, ReturnFlags, SendAncillaryBuffer,
    SendAncillaryMessage, SendFlags, SocketAddrUnix, SocketFlags, SocketType,
};

use super::fork::Private;

const FLAGS: SocketFlags = SocketFlags::CLOEXEC.union(SocketFlags::NONBLOCK);
const CONTROL_BYTES: usize = rustix::cmsg_space!(ScmRights(2));

pub type Descriptor = Private<OwnedFd>;

/// A socket with a name, to which other processes send envelopes.
pub struct Mailbox(Descriptor);

impl Mailbox {
    /// The caller must have the sole right to this path.
    pub fn bind(path: &Path) -> io::Result<Self> {
        let socket = Private::new(net::socket_with(AddressFamily::UNIX, SocketType::DGRAM, FLAGS, None)?);
        fs::fchmod(&*socket, Mode::RUSR | Mode::WUSR)?;
        let _absent_is_fine = fs::unlink(path);
        net::bind(&*socket, &SocketAddrUnix::new(path)?)?;
        Ok(Self(socket))
    }

    pub fn fd(&self) -> BorrowedFd<'_> {
        self.0.as_fd()
    }

    pub fn send(&self, to: &Path, label: &[u8], envelope: &Envelope) -> io::Result<()> {
        send(self.fd(), Some(&SocketAddrUnix::new(to)?), &[label], &[envelope.reader.as_fd()])
    }

    /// The next envelope that has this label. Others are thrown away unopened.
    pub fn receive<const N: usize>(&self, label: &[u8; N]) -> Option<Descriptor> {
        let mut found = [0; N];
        loop {
            if let (length, Some([envelope])) = receive(self.fd(), &mut found).ok()?
                && found[..length] == *label
            {
                return Some(envelope);
            }
        }
    }
}

/// Holds one message, for whoever reads first. So its sender can take back what its receiver does not collect.
pub struct Envelope {
    writer: Descriptor,
    pub reader: Descriptor,
}

impl Envelope {
    pub fn new() -> io::Result<Self> {
        let (writer, reader) = net::socketpair(AddressFamily::UNIX, SocketType::DGRAM, FLAGS, None)?;
        Ok(Self { writer: Private::new(writer), reader: Private::new(reader) })
    }

    pub fn fill(&self, parts: &[&[u8]], descriptors: [BorrowedFd; 2]) -> io::Result<()> {
        send(self.writer.as_fd(), None, parts, &descriptors)
    }

    pub fn is_empty(&self) -> bool {
        rustix::io::ioctl_fionread(&*self.reader) == Ok(0)
    }

    /// The length of the message, and its descriptors if it has come whole. `None` if it has been taken.
    pub fn open(reader: &Descriptor, buffer: &mut [u8]) -> Option<(usize, Option<[Descriptor; 2]>)> {
        receive(reader.as_fd(), buffer).ok()
    }
}

fn send(socket: BorrowedFd, to: Option<&SocketAddrUnix>, parts: &[&[u8]], passed: &[BorrowedFd]) -> io::Result<()> {
    let mut room = [MaybeUninit::uninit(); CONTROL_BYTES];
    let mut control = SendAncillaryBuffer::new(&mut room);
    assert!(control.push(SendAncillaryMessage::ScmRights(passed)));
    let parts: Vec<_> = parts.iter().map(|part| IoSlice::new(part)).collect();
    match to {
        Some(address) => net::sendmsg_addr(socket, address, &parts, &mut control, SendFlags::NOSIGNAL)?,
        None => net::sendmsg(socket, &parts, &mut control, SendFlags::NOSIGNAL)?,
    };
    Ok(())
}

/// A message that is cut short, as when this process has no room for descriptors, has none.
fn receive<const N: usize>(socket: BorrowedFd, buffer: &mut [u8]) -> io::Result<(usize, Option<[Descriptor; N]>)> {
    let mut room = [MaybeUninit::uninit(); CONTROL_BYTES];
    let mut control = RecvAncillaryBuffer::new(&mut room);
    let received = net::recvmsg(socket, &mut [IoSliceMut::new(buffer)], &mut control, RecvFlags::CMSG_CLOEXEC)?;
    let mut passed = Vec::new();
    for message in control.drain() {
        if let RecvAncillaryMessage::ScmRights(descriptors) = message {
            passed.extend(descriptors.map(Private::new));
        }
    }
    let is_whole = !received.flags.intersects(ReturnFlags::TRUNC | ReturnFlags::CTRUNC);
    Ok((received.bytes, passed.try_into().ok().filter(|_| is_whole)))
}
