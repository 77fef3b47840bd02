//! What a waiter asks of a connection, in a form that fits in one shared word.

use crate::sys::clock::clock;

const IS_SET: u64 = 1;
const PINS: u64 = 2;
const SERVER_SHIFT: u32 = 2;
const SERVER_MASK: u64 = (1 << 18) - 1;
const TIME_SHIFT: u32 = 20;

/// The default takes any connection, and at any cost. That is what a waiter of an older release shows.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Wish {
    /// Zero for any.
    server: u64,
    /// It is for the first pin of a request or a coroutine.
    pub pins: bool,
    /// By `clock()`, in milliseconds. From then on, it is worth a login to serve it.
    insists_at: u64,
}

impl Wish {
    pub fn new(server: Option<u64>, pins: bool, insists_at: u64) -> Self {
        Self { server: server.map_or(0, tag), pins, insists_at: insists_at / 1000 }
    }

    pub fn takes_server(self, server: u64) -> bool {
        self.server == 0 || self.server == tag(server)
    }

    pub fn has_server(self) -> bool {
        self.server != 0
    }

    pub fn insists(self) -> bool {
        self.insists_at <= clock() / 1000
    }

    pub fn insisting(self) -> Self {
        Self { insists_at: 0, ..self }
    }

    /// Never zero.
    pub(super) fn to_word(self) -> u64 {
        self.insists_at << TIME_SHIFT | self.server << SERVER_SHIFT | if self.pins { PINS } else { 0 } | IS_SET
    }

    pub(super) fn from_word(word: u64) -> Option<Self> {
        let wish =
            Self { server: word >> SERVER_SHIFT & SERVER_MASK, pins: word & PINS != 0, insists_at: word >> TIME_SHIFT };
        (word != 0).then_some(wish)
    }
}

fn tag(server: u64) -> u64 {
    (server & SERVER_MASK).max(1)
}
