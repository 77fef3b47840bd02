//! A ping in two halves: `put` sends it, and whoever next wants the connection reads the answer.
//! No thread wakes and nobody waits. The crate can only do both halves at once, so these few bytes
//! go around it, which is possible only without TLS and compression.

use std::io::ErrorKind;

use super::clean::FORGET_INSERT_ID;
use super::{Cleanup, Connection, Fault};
use crate::sys::socket;

const COM_QUERY: u8 = 0x03;
const COM_PING: u8 = 0x0e;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Probe {
    Pending,
    Alive,
    Dead,
}

impl Connection {
    /// False when this cleanup has to go through `clean`.
    pub fn send_probe(&mut self, cleanup: Cleanup) -> bool {
        if self.config.server.tls.is_some() || self.config.session.compress || self.statements.has_retired() {
            return false;
        }
        let packet: &[u8] = match cleanup {
            Cleanup::Ping => &[1, 0, 0, 0, COM_PING],
            Cleanup::ForgetInsertId => {
                &[&[FORGET_INSERT_ID.len() as u8 + 1, 0, 0, 0, COM_QUERY], FORGET_INSERT_ID.as_bytes()].concat()
            }
            _ => return false,
        };
        if socket::try_send(self.fd(), packet).ok() != Some(packet.len()) {
            self.fault = Some(Fault::Lost);
        }
        self.probe = Some(Vec::new());
        self.session.has_insert_id = false;
        true
    }

    pub fn is_probed(&self) -> bool {
        self.probe.is_some()
    }

    /// Reads the answer to the probe, if one is due and has come. Never waits.
    pub fn read_probe(&mut self) -> Probe {
        let fd = self.fd();
        while let Some(answer) = self.probe.as_mut().filter(|_| self.fault.is_none()) {
            let mut buffer = [0; 64];
            match socket::try_receive(fd, &mut buffer) {
                Err(error) if error.kind() == ErrorKind::WouldBlock => return Probe::Pending,
                Ok(0) | Err(_) => self.fault = Some(Fault::Lost),
                Ok(count) => {
                    answer.extend_from_slice(&buffer[..count]);
                    // A length, sequence number 1, then an OK packet and nothing after it.
                    match answer[..] {
                        [length, 0, 0, 1, 0, ..] if answer.len() == 4 + usize::from(length) => self.probe = None,
                        [length, 0, 0, 1, 0, ..] if answer.len() < 4 + usize::from(length) => {}
                        _ if answer.len() < 5 => {}
                        _ => self.fault = Some(Fault::Lost),
                    }
                }
            }
        }
        if self.fault.is_some() { Probe::Dead } else { Probe::Alive }
    }

    /// `read_probe`, and a look for a close that came later. No round trip.
    pub fn check(&mut self) -> Probe {
        if self.read_probe() == Probe::Pending {
            return Probe::Pending;
        }
        if self.fault.is_none() && !socket::is_quiet(self.fd()) {
            self.fault = Some(Fault::Lost);
        }
        if self.fault.is_some() { Probe::Dead } else { Probe::Alive }
    }
}
