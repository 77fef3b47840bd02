//! Moves a live socket to a waiting process, with its permit and whatever bytes describe it.
//!
//! All three go into an envelope, and the envelope to the waiter's mailbox. The permit stays locked on the way.
//! The sender keeps the envelope too, and takes back what a stopped or dead waiter leaves in it.

use std::collections::VecDeque;
use std::io::{self, ErrorKind};
use std::os::fd::BorrowedFd;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use super::cap::{Cap, Permit};
use super::fingerprint::Fingerprint;
use super::queue::Waiter;
use crate::sys::mailbox::{Descriptor, Envelope, Mailbox};
use crate::sys::shared::{Locks, clock};

/// Well below what the kernel takes in one message by default.
pub const MOST_STATE_BYTES: usize = 120 << 10;
/// How long a waiter has to collect a connection.
pub const COLLECTION: Duration = Duration::from_millis(100);

/// A connection that has come.
pub struct Arrival {
    pub permit: Permit,
    pub socket: Descriptor,
    pub state: Vec<u8>,
    /// Since it was sent.
    pub took: Duration,
    /// This process has sent it, and nobody has collected it.
    pub is_taken_back: bool,
}

pub enum Unsent {
    /// It has died or takes no mail, and has been passed over.
    WaiterGone,
    /// The kernel has no room for it.
    Refused,
}

struct Sent {
    envelope: Envelope,
    to: Waiter,
    due: Instant,
}

pub struct HandOver {
    cap: Arc<Cap>,
    fingerprint: Fingerprint,
    mailbox: Mailbox,
    /// Oldest first.
    sent: Mutex<VecDeque<Sent>>,
    spare: Mutex<Option<Envelope>>,
    buffer: Mutex<Vec<u8>>,
}

impl HandOver {
    /// From here on, holders of this fingerprint may send their connections.
    pub fn open(cap: &Arc<Cap>, fingerprint: Fingerprint) -> io::Result<Self> {
        let mailbox = Mailbox::bind(&address(cap, cap.queue.row))?;
        cap.queue.set_fingerprint(fingerprint.word());
        let buffer = vec![0; size_of::<usize>() + size_of::<u64>() + MOST_STATE_BYTES].into();
        Ok(Self { cap: cap.clone(), fingerprint, mailbox, sent: Mutex::default(), spare: Mutex::default(), buffer })
    }

    /// Readable when `receive` may have something.
    pub fn fd(&self) -> BorrowedFd<'_> {
        self.mailbox.fd()
    }

    /// While its mailbox is watched, a sender does not wake the timer.
    pub fn set_watching(&self, is_on: bool) {
        self.cap.queue.set_watching(is_on);
    }

    pub fn reaches(&self, waiter: Waiter) -> bool {
        self.cap.queue.fingerprint(waiter.row) == self.fingerprint.word()
    }

    /// After a success the caller must close its own descriptor of the socket without a word to the server,
    /// and see to `next_due`.
    pub fn send(&self, to: Waiter, permit: &mut Permit, socket: BorrowedFd, state: &[u8]) -> Result<(), Unsent> {
        let envelope = self.empty_envelope().map_err(|_| Unsent::Refused)?;
        let parts = [&permit.index.to_ne_bytes()[..], &clock().to_ne_bytes(), state];
        envelope.fill(&parts, [socket, permit.fd()]).map_err(|_| Unsent::Refused)?;
        let queue = &self.cap.queue;
        match self
            .mailbox
            .send(&address(&self.cap, to.row), &self.fingerprint.0, &envelope)
            .map_err(|error| error.kind())
        {
            Ok(()) => permit.let_go(),
            Err(ErrorKind::ConnectionRefused) => {
                queue.pass_over(to);
                return Err(Unsent::WaiterGone);
            }
            Err(_) => return Err(Unsent::Refused),
        }
        let is_watched = queue.is_watching(to.row);
        // The kernel often runs the waiter first. Then it need not be woken, and this process needs no timer.
        if !is_watched && envelope.is_empty() {
            self.spare.lock().replace(envelope);
            return Ok(());
        }
        self.sent.lock().push_back(Sent { envelope, to, due: Instant::now() + COLLECTION });
        if !is_watched {
            queue.wake(to.row);
        }
        Ok(())
    }

    /// The next connection in the mailbox that its sender has not taken back.
    pub fn receive(&self) -> Option<Arrival> {
        std::iter::from_fn(|| self.mailbox.receive(&self.fingerprint.0)).find_map(|envelope| self.unwrap(&envelope))
    }

    /// `None` if the other side has emptied it.
    fn unwrap(&self, envelope: &Descriptor) -> Option<Arrival> {
        let mut buffer = self.buffer.lock();
        let (length, [socket, lock]) = Envelope::open(envelope, &mut buffer)?;
        let (index, rest) = buffer[..length].split_first_chunk()?;
        let (sent, state) = rest.split_first_chunk()?;
        let took = Duration::from_micros(clock().saturating_sub(u64::from_ne_bytes(*sent)));
        let index = Some(usize::from_ne_bytes(*index)).filter(|index| *index < self.cap.limit)?;
        let permit = self.cap.own(index, Locks::from(lock));
        Some(Arrival { permit, socket, state: state.into(), took, is_taken_back: false })
    }

    /// When to call `take_back`. No system call.
    pub fn next_due(&self) -> Option<Instant> {
        self.sent.lock().front().map(|it| it.due)
    }

    /// What has not been collected in time.
    pub fn take_back(&self, now: Instant) -> Vec<Arrival> {
        let mut arrivals = Vec::new();
        for sent in std::iter::from_fn(|| self.sent.lock().pop_front_if(|sent| sent.due <= now)) {
            if let Some(arrival) = self.unwrap(&sent.envelope.reader) {
                self.cap.queue.pass_over(sent.to);
                arrivals.push(Arrival { is_taken_back: true, ..arrival });
            }
        }
        arrivals
    }

    /// Spares a later call of `take_back`. A receiver reads once, so an envelope that it has emptied is safe to fill again.
    pub fn forget_collected(&self) {
        while let Some(collected) = self.sent.lock().pop_front_if(|it| it.envelope.is_empty()) {
            self.spare.lock().replace(collected.envelope);
        }
    }

    fn empty_envelope(&self) -> io::Result<Envelope> {
        self.forget_collected();
        self.spare.lock().take().map_or_else(Envelope::new, Ok)
    }
}

fn address(cap: &Cap, row: usize) -> PathBuf {
    cap.queue.directory.socket_path(&format!("mail-{}.{row}", cap.account))
}

#[cfg(test)]
mod tests {
    use std::io::{Read, Write};
    use std::os::fd::AsFd;
    use std::os::unix::net::UnixStream;

    use super::super::cap::tests::{caps, take};
    use super::*;

    /// Sends the one permit to the first waiter, and gives the far end of its socket.
    fn send(from: &HandOver, mut permit: Permit) -> UnixStream {
        let (near, far) = UnixStream::pair().unwrap();
        let to = from.cap.queue.waiters().next().unwrap();
        assert!(from.send(to, &mut permit, near.as_fd(), b"state").is_ok());
        far
    }

    #[test]
    fn a_connection_goes_to_one_side_only_and_its_permit_stays_taken() {
        for is_collected in [true, false] {
            let (_parent, [a, b, other]) = caps([1, 1, 1]);
            let [from, to] = [&a, &b].map(|cap| HandOver::open(cap, Fingerprint([1; 32])).unwrap());
            let permit = take(&a).unwrap();
            assert!(take(&b).is_none());
            let mut far = send(&from, permit);
            b.withdraw();
            assert!(from.take_back(Instant::now() - COLLECTION).is_empty() && take(&other).is_none());
            let collect = || to.receive();
            let take_back = || from.take_back(Instant::now() + COLLECTION).pop();
            let [first, second] = if is_collected { [collect(), take_back()] } else { [take_back(), collect()] };
            let arrival = first.unwrap();
            assert_eq!(arrival.is_taken_back, !is_collected);
            let mut word = [0; 2];
            far.write_all(b"hi").unwrap();
            UnixStream::from(arrival.socket.try_clone().unwrap()).read_exact(&mut word).unwrap();
            assert_eq!((&arrival.state[..], &word, second.is_none()), (&b"state"[..], b"hi", true));
            assert!(take(&other).is_none());
            drop(arrival);
            assert!(take(&other).is_some());
        }
    }

    #[test]
    fn an_envelope_of_another_fingerprint_stays_unopened() {
        let (_parent, [a, b]) = caps([1, 1]);
        // These differ beyond the part that a row shows.
        let [from, to] = [(&a, 1), (&b, 2)].map(|(cap, last)| {
            HandOver::open(cap, Fingerprint(std::array::from_fn(|at| if at == 31 { last } else { 0 }))).unwrap()
        });
        let permit = take(&a).unwrap();
        assert!(take(&b).is_none());
        send(&from, permit);
        assert!(to.receive().is_none());
        assert_eq!(from.take_back(Instant::now() + COLLECTION).len(), 1);
    }
}
