//! The way to one server: a socket, with or without TLS.

use std::io::{self, Read, Write};
use std::net::{IpAddr, SocketAddr};
use std::os::fd::{AsFd, BorrowedFd};

use borsh::{BorshDeserialize, BorshSerialize};
use openssl::error::ErrorStack;

use super::error::{Error, Result};
use super::tls::{PackedRecords, Records, Stream as TlsStream};
use crate::sys::socket::Socket;
use crate::sys::wait::Wait;

#[derive(Clone, PartialEq, Eq, Hash, BorshSerialize, BorshDeserialize)]
pub enum Address {
    Tcp { host: String, ip: IpAddr, port: u16 },
    Unix(String),
}

impl Address {
    /// As `PDO::ATTR_CONNECTION_STATUS` words it.
    pub fn describe(&self) -> String {
        match self {
            Self::Tcp { host, .. } => format!("{host} via TCP/IP"),
            Self::Unix(_) => "Localhost via UNIX socket".into(),
        }
    }
}

pub enum Transport {
    Plain(Socket),
    Tls(TlsStream),
}

/// What another process needs beside the socket.
pub type PackedTransport = Option<PackedRecords>;

impl Transport {
    pub fn connect(address: &Address, wait: &Wait) -> Result<Self> {
        let socket = match address {
            Address::Tcp { ip, port, .. } => Socket::connect_tcp(SocketAddr::new(*ip, *port), wait),
            Address::Unix(path) => Socket::connect_unix(path, wait),
        };
        socket.map(Self::Plain).map_err(|error| {
            Error::client(Error::CANNOT_CONNECT, error.to_string().split(" (os error").next().unwrap_or_default())
        })
    }

    pub fn read(&mut self, buffer: &mut [u8], blocks: bool) -> io::Result<usize> {
        self.stream(blocks).read(buffer)
    }

    pub fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.stream(false).write(bytes)
    }

    pub fn can_move(&self) -> bool {
        !matches!(self, Self::Tls(TlsStream::OpenSsl(_)))
    }

    /// Whether its keys have been used for as much as they should be.
    pub fn is_worn(&self) -> bool {
        matches!(self, Self::Tls(TlsStream::Movable(records)) if records.is_worn())
    }

    /// Only if it `can_move`, and has written all.
    pub fn pack(self) -> (Socket, PackedTransport) {
        match self {
            Self::Plain(socket) => (socket, None),
            Self::Tls(TlsStream::Movable(records)) => {
                let (socket, packed) = records.pack();
                (socket, Some(packed))
            }
            Self::Tls(TlsStream::OpenSsl(_)) => unreachable!("its keys are OpenSSL's"),
        }
    }

    pub fn unpack(socket: Socket, packed: PackedTransport) -> Self {
        match packed {
            None => Self::Plain(socket),
            Some(packed) => Self::Tls(TlsStream::Movable(Records::unpack(socket, packed).into())),
        }
    }

    /// Whether all that `read` could give is still in the socket, where `poll` sees it.
    pub fn is_unbuffered(&self) -> bool {
        matches!(self, Self::Plain(_))
    }

    fn stream(&mut self, read_blocks: bool) -> &mut dyn Stream {
        match self {
            Self::Plain(socket) => {
                socket.read_blocks = read_blocks;
                socket
            }
            Self::Tls(TlsStream::Movable(records)) => {
                records.socket.read_blocks = read_blocks;
                records
            }
            Self::Tls(TlsStream::OpenSsl(stream)) => {
                // OpenSSL would take an error that another extension left on this thread for ours.
                drop(ErrorStack::get());
                stream.get_mut().read_blocks = read_blocks;
                stream
            }
        }
    }
}

impl AsFd for Transport {
    fn as_fd(&self) -> BorrowedFd<'_> {
        match self {
            Self::Plain(socket) => socket.as_fd(),
            Self::Tls(TlsStream::OpenSsl(stream)) => stream.get_ref().as_fd(),
            Self::Tls(TlsStream::Movable(records)) => records.socket.as_fd(),
        }
    }
}

trait Stream: Read + Write {}

impl<T: Read + Write> Stream for T {}
