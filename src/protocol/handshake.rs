//! The packets of a login, as far as they must be understood beside the mysql crate.

use mysql_common::constants::{CapabilityFlags, MariadbCapabilities};
use mysql_common::io::{BufMutExt, ParseBuf};
use mysql_common::packets::HandshakePacket;

use super::codec::Features;
use super::error::Violation::{self, Malformed};
use super::packets::{self, EOF, OK, Status};

/// The fixed part of a response, which is also the request for TLS.
const RESPONSE_HEAD: usize = 32;

pub struct Greeting {
    pub version: Vec<u8>,
    pub collation: u8,
    pub connection_id: u32,
    pub offers_tls: bool,
    pub takes_attributes: bool,
    pub nonce: Vec<u8>,
    pub status: Status,
}

impl Greeting {
    pub fn is_mariadb(&self) -> bool {
        self.version.windows(7).any(|part| part == b"MariaDB")
    }

    pub fn parse(payload: &[u8]) -> Result<Self, Violation> {
        // mysql_common overflows on a nonce that is said to be over 127 bytes long.
        let nonce_length = payload.iter().skip_while(|byte| **byte != 0).nth(21);
        let packet: HandshakePacket = nonce_length
            .filter(|length| length.is_ascii())
            .and_then(|_| ParseBuf(payload).parse(()).ok())
            .ok_or(Malformed("this is not the greeting of a MySQL server"))?;
        let offers_tls = packet.capabilities().contains(CapabilityFlags::CLIENT_SSL);
        Ok(Self {
            version: packet.server_version_ref().into(),
            collation: packet.default_collation(),
            connection_id: packet.connection_id(),
            offers_tls,
            takes_attributes: packet.capabilities().contains(CapabilityFlags::CLIENT_CONNECT_ATTRS),
            nonce: packet.nonce(),
            status: Status { flags: packet.status_flags(), ..Status::default() },
        })
    }
}

/// The client's answer to the greeting.
pub struct Response {
    head: [u8; RESPONSE_HEAD],
    credentials: Vec<u8>,
}

impl Response {
    pub fn parse(payload: &[u8]) -> Option<Self> {
        payload.split_first_chunk().map(|(head, rest)| Self { head: *head, credentials: rest.into() })
    }

    pub fn set(&mut self, capability: CapabilityFlags, is_on: bool) {
        let mut capabilities = self.capabilities();
        capabilities.set(capability, is_on);
        self.head[..4].copy_from_slice(&capabilities.bits().to_le_bytes());
    }

    pub fn set_collation(&mut self, id: u8) {
        self.head[8] = id;
    }

    /// For one that has none.
    pub fn add_attributes(&mut self, attributes: &[(&str, &str)]) {
        let mut pairs = Vec::new();
        attributes
            .iter()
            .flat_map(|(name, value)| [name, value])
            .for_each(|text| pairs.put_lenenc_str(text.as_bytes()));
        self.set(CapabilityFlags::CLIENT_CONNECT_ATTRS, true);
        self.credentials.put_lenenc_str(&pairs);
    }

    /// Gives what is agreed.
    pub fn settle_features(&mut self) -> Features {
        let [.., a, b, c, d] = self.head;
        let mut mariadb = MariadbCapabilities::from_bits_retain(u32::from_le_bytes([a, b, c, d]));
        // Proxies that do not take that id do not offer cached columns either.
        let last_prepared = mariadb.contains(MariadbCapabilities::MARIADB_CLIENT_CACHE_METADATA);
        // The server does not notice that cached columns are out of date after a change of `character_set_results`.
        mariadb.remove(MariadbCapabilities::MARIADB_CLIENT_CACHE_METADATA);
        self.head[RESPONSE_HEAD - 4..].copy_from_slice(&mariadb.bits().to_le_bytes());
        Features {
            compression: self.capabilities().contains(CapabilityFlags::CLIENT_COMPRESS),
            session_tracker: self.capabilities().contains(CapabilityFlags::CLIENT_SESSION_TRACK),
            last_prepared,
        }
    }

    pub fn tls_request(&self) -> &[u8] {
        &self.head
    }

    pub fn payload(&self) -> Vec<u8> {
        [&self.head[..], &self.credentials].concat()
    }

    fn capabilities(&self) -> CapabilityFlags {
        let [a, b, c, d, ..] = self.head;
        CapabilityFlags::from_bits_retain(u32::from_le_bytes([a, b, c, d]))
    }
}

/// What the server says after the response.
#[derive(Debug, PartialEq, Eq)]
pub enum Step<'a> {
    Accepted,
    /// Start again with this plugin.
    Switch {
        plugin: &'a [u8],
        data: &'a [u8],
    },
    /// Data for the plugin in use.
    More(&'a [u8]),
}

impl<'a> Step<'a> {
    pub fn parse(payload: &'a [u8]) -> Result<Self, Violation> {
        match payload {
            [] => None,
            [OK, ..] => packets::ok(payload, false).map(|_| Self::Accepted),
            [EOF] => Some(Self::Switch { plugin: b"mysql_old_password", data: &[] }),
            [EOF, rest @ ..] => {
                let end = rest.iter().position(|byte| *byte == 0);
                end.map(|end| Self::Switch { plugin: &rest[..end], data: &rest[end + 1..] })
            }
            // MariaDB sends the marker only where the data could be misread.
            [1, data @ ..] | data => Some(Self::More(data)),
        }
        .ok_or(Malformed("a packet of the login cannot be read"))
    }
}
