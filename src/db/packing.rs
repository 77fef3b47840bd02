//! A connection between two borrowers as a socket and bytes, from which another process carries on.

use std::os::fd::BorrowedFd;
use std::sync::Arc;
use std::time::Instant;

use super::connection::{Activity, Connection};
use super::packer::{Packer, Unpacker};
use super::remembered::Remembered;
use super::setup::Facts;
use super::statements::StatementCache;
use crate::config::Config;
use crate::conn::channel::Channel;
use crate::conn::peer::Peer;
use crate::conn::transport::Transport;
use crate::sys::socket::Socket;

/// Whether a connection can go to another process.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mobility {
    /// At most a ping is unanswered, which goes along.
    Now,
    /// Once the pool's own commands have been answered.
    Later,
    /// The state of TLS stays in OpenSSL.
    Never,
}

impl Connection {
    pub fn mobility(&self) -> Mobility {
        match self.activity {
            _ if self.channel.is_encrypted() => Mobility::Never,
            Activity::None | Activity::Pinging(_) if self.channel.codec.is_empty() => Mobility::Now,
            _ => Mobility::Later,
        }
    }

    pub fn opened(&self) -> Instant {
        self.opened
    }

    /// For one that can move now. The least recently used statements make way until the bytes fit in `room`.
    pub fn pack(&self, room: usize) -> (BorrowedFd<'_>, Vec<u8>) {
        let mut packer = Packer::new();
        packer.put(&(self.channel.codec.features(), &self.config.server.database, &self.facts, &self.session));
        packer.put(&(&self.address, self.id, self.has_served, self.resets));
        packer.time(self.opened);
        packer.time(self.channel.heard);
        packer.put(&matches!(self.activity, Activity::Pinging(_)));
        if let Activity::Pinging(sent) = self.activity {
            packer.time(sent);
        }
        self.remembered.pack(&mut packer);
        self.statements.pack(&mut packer, room);
        (self.channel.fd(), packer.bytes)
    }

    /// `config` differs from the sender's in nothing that shapes a session, but for the database.
    pub fn unpack(config: &Arc<Config>, socket: Socket, bytes: &[u8]) -> Option<Self> {
        let (mut from, mut channel, mut config) =
            (Unpacker::new(bytes), Channel::new(Transport::Plain(socket)), config.clone());
        let (features, database, facts, session): (_, _, Facts, _) = from.get()?;
        if database != config.server.database {
            Arc::make_mut(&mut config).server.database = database;
        }
        channel.codec.agree(features);
        channel.codec.set_pipelining(facts.peer == Peer::Server);
        let ((address, id, has_served, resets), opened) = (from.get()?, from.time()?);
        channel.heard = from.time()?;
        let mut activity = Activity::None;
        if from.get()? {
            activity = Activity::Pinging(from.time()?);
            channel.codec.expect_status();
        }
        let (remembered, mut statements) = (Remembered::unpack(&mut from)?, StatementCache::unpack(&mut from)?);
        statements.keep_at_most(config.session.statement_cache);
        from.bytes.is_empty().then(|| Self {
            channel,
            activity,
            session,
            remembered,
            statements,
            belongings: Default::default(),
            offer: None,
            skipped: Vec::new(),
            early_reply: None,
            refusal: None,
            has_served,
            prompt_reads: 0,
            resets,
            config,
            facts: facts.into(),
            address,
            id,
            opened,
        })
    }
}
