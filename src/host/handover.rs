//! Moves a live socket to a waiting process, with its permit and whatever bytes describe it.
//!
//! All three go into an envelope, and the envelope to the waiter's mailbox. The permit stays locked on the way.
//! The sender keeps the envelope too, and takes back what a stopped or dead waiter leaves in it.

use std::collections::VecDeque;
use std::io::{self, ErrorKind};
use std::os::fd::{AsFd, BorrowedFd};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use zeroize::{Zeroize, Zeroizing};

use super::cap::{Cap, Permit};
use super::fingerprint::{BUILD, Fingerprint};
use super::queue::Waiter;
use crate::sys::clock::clock;
use crate::sys::mailbox::{Descriptor, Envelope, Mailbox};
use crate::sys::shared::Locks;
use crate::sys::socket::Socket;

/// Well below what the kernel takes in one message by default.
pub const MOST_STATE_BYTES: usize = 120 << 10;
/// The permit's number, its lock file, the time, and the quick fingerprint.
const HEAD_BYTES: usize = 56;
/// How long a waiter has to collect a connection.
pub const COLLECTION: Duration = Duration::from_millis(100);
/// A row shows a hash of the build and the route in its upper half. The lower has the slow fingerprint, or zero.
const SLOW_BITS: u64 = u32::MAX as u64;

/// A connection between two processes.
pub struct Parcel {
    pub permit: Permit,
    pub socket: Socket,
    pub state: Zeroizing<Vec<u8>>,
}

pub struct Arrival {
    pub parcel: Parcel,
    /// Since it was sent.
    pub took: Duration,
    pub sender: Sender,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Sender {
    /// This process has sent it, and nobody has collected it.
    Own,
    Alike,
    /// Its credentials or options are others, so the connection must not be used.
    Stranger,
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
    fingerprint: Arc<Fingerprint>,
    /// It has met a pool that may have another fingerprint.
    needs_slow_hash: AtomicBool,
    mailbox: Mailbox,
    /// Oldest first.
    sent: Mutex<VecDeque<Sent>>,
    spare: Mutex<Option<Envelope>>,
    buffer: Mutex<Vec<u8>>,
}

impl HandOver {
    /// Holders may send their connections once `show` has been called.
    pub fn open(cap: &Arc<Cap>, fingerprint: Arc<Fingerprint>) -> io::Result<Self> {
        let name = mailbox_name(cap, cap.queue.row);
        let mailbox = Mailbox::bind(&cap.queue.directory.socket_path(&name))?;
        cap.queue.directory.watch_socket(&name)?;
        Ok(Self {
            cap: cap.clone(),
            fingerprint,
            needs_slow_hash: AtomicBool::new(false),
            mailbox,
            sent: Mutex::default(),
            spare: Mutex::default(),
            buffer: vec![0; HEAD_BYTES + MOST_STATE_BYTES].into(),
        })
    }

    /// Tells holders which connections it takes. That may take 10 ms, once.
    pub fn show(&self, route: u64) {
        let salt = self.cap.records.salt;
        let slow = if self.needs_slow_hash.load(SeqCst) {
            Some(self.fingerprint.slow(salt))
        } else {
            self.fingerprint.known_slow(salt)
        };
        self.cap.queue.set_fingerprint(route_bits(route) | slow.map_or(0, |slow| slow & SLOW_BITS | 1));
    }

    /// Whether `show` has to be called before `reaches` can tell.
    pub fn is_in_doubt(&self) -> bool {
        self.needs_slow_hash.load(SeqCst) && self.cap.queue.fingerprint(self.cap.queue.row) & SLOW_BITS == 0
    }

    /// Readable when `receive` may have something.
    pub fn fd(&self) -> BorrowedFd<'_> {
        self.mailbox.fd()
    }

    /// While its mailbox is watched, a sender does not wake the timer.
    pub fn set_watching(&self, is_on: bool) {
        self.cap.queue.set_watching(is_on);
    }

    /// Whether the waiter takes a connection with this route, as far as its row shows. `None` if it `is_in_doubt`.
    pub fn reaches(&self, waiter: Waiter, route: u64) -> Option<bool> {
        let [own, theirs] = [self.cap.queue.row, waiter.row].map(|row| self.cap.queue.fingerprint(row));
        if theirs & !SLOW_BITS != route_bits(route) {
            return Some(false);
        }
        match (own & SLOW_BITS, theirs & SLOW_BITS) {
            (_, 0) => Some(true),
            (0, _) => {
                self.needs_slow_hash.store(true, SeqCst);
                None
            }
            (own, theirs) => Some(own == theirs),
        }
    }

    /// After a success the caller must see to `next_due`. After a failure the parcel is the only copy again.
    pub fn send(&self, to: Waiter, mut parcel: Parcel) -> Result<(), (Unsent, Parcel)> {
        let queue = &self.cap.queue;
        let envelope = match self.post(to, &parcel) {
            Ok(envelope) => envelope,
            Err(error) if matches!(error.kind(), ErrorKind::ConnectionRefused | ErrorKind::NotFound) => {
                queue.pass_over(to);
                return Err((Unsent::WaiterGone, parcel));
            }
            Err(_) => return Err((Unsent::Refused, parcel)),
        };
        parcel.permit.let_go();
        drop(parcel);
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

    fn post(&self, to: Waiter, Parcel { permit, socket, state }: &Parcel) -> io::Result<Envelope> {
        let envelope = self.empty_envelope()?;
        let [index, lock_file, sent] =
            [permit.index as u64, permit.cap.records.lock_file, clock()].map(u64::to_ne_bytes);
        let parts = [&index[..], &lock_file, &sent, &self.fingerprint.quick, state];
        envelope.fill(&parts, [socket.as_fd(), permit.fd()])?;
        let address = self.cap.queue.directory.socket_path(&mailbox_name(&self.cap, to.row));
        self.mailbox.send(&address, &BUILD.to_ne_bytes(), &envelope)?;
        Ok(envelope)
    }

    /// The next connection in the mailbox that its sender has not taken back.
    pub fn receive(&self) -> Option<Arrival> {
        let label = BUILD.to_ne_bytes();
        std::iter::from_fn(|| self.mailbox.receive(&label)).find_map(|envelope| self.unwrap(&envelope))
    }

    /// `None` if the other side has emptied it.
    fn unwrap(&self, envelope: &Descriptor) -> Option<Arrival> {
        let mut buffer = self.buffer.lock();
        let (length, descriptors) = Envelope::open(envelope, &mut buffer)?;
        let arrival = descriptors.and_then(|descriptors| self.read(&buffer[..length], descriptors));
        buffer[..length].zeroize();
        arrival
    }

    fn read(&self, message: &[u8], [socket, lock]: [Descriptor; 2]) -> Option<Arrival> {
        let (index, rest) = message.split_first_chunk()?;
        let (lock_file, rest) = rest.split_first_chunk()?;
        let (sent, rest) = rest.split_first_chunk()?;
        let (quick, state) = rest.split_first_chunk()?;
        let took = Duration::from_micros(clock().saturating_sub(u64::from_ne_bytes(*sent)));
        let index = Some(u64::from_ne_bytes(*index) as usize).filter(|index| *index < self.cap.records.limit)?;
        // Its permit is none of this cap's.
        if u64::from_ne_bytes(*lock_file) != self.cap.records.lock_file {
            return None;
        }
        let is_alike = *quick == self.fingerprint.quick;
        self.needs_slow_hash.fetch_or(!is_alike, SeqCst);
        let sender = if is_alike { Sender::Alike } else { Sender::Stranger };
        let permit = self.cap.own(index, Locks::from(lock));
        let parcel = Parcel { permit, socket: socket.into(), state: state.to_vec().into() };
        Some(Arrival { parcel, took, sender })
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
                arrivals.push(Arrival { sender: Sender::Own, ..arrival });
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

fn mailbox_name(cap: &Cap, row: usize) -> String {
    format!("mail-{}.{row}", cap.account)
}

/// Never zero.
fn route_bits(route: u64) -> u64 {
    (route ^ BUILD) & !SLOW_BITS | (SLOW_BITS + 1)
}

#[cfg(test)]
mod tests {
    use std::io::{Read, Write};
    use std::os::fd::OwnedFd;
    use std::os::unix::net::UnixStream;

    use super::super::cap::tests::{caps, take};
    use super::*;
    use crate::sys::fork::Private;

    const ROUTE: u64 = 5 << 40;

    fn open(cap: &Arc<Cap>, password: u8) -> HandOver {
        let hand_over = HandOver::open(cap, Fingerprint::from([password; 32]).into()).unwrap();
        hand_over.show(ROUTE);
        hand_over
    }

    fn first_waiter(hand_over: &HandOver) -> Waiter {
        hand_over.cap.queue.waiters().next().unwrap()
    }

    /// Sends the one permit to the first waiter, and gives the far end of its socket.
    fn send(from: &HandOver, permit: Permit) -> UnixStream {
        let (near, far) = UnixStream::pair().unwrap();
        let parcel =
            Parcel { permit, socket: Private::new(OwnedFd::from(near)).into(), state: b"keys".to_vec().into() };
        assert!(from.send(first_waiter(from), parcel).is_ok());
        far
    }

    #[test]
    fn a_connection_goes_to_one_side_only_and_its_permit_stays_taken() {
        for is_collected in [true, false] {
            let (_parent, [a, b, other]) = caps([1, 1, 1]);
            let [from, to] = [&a, &b].map(|cap| open(cap, 1));
            let permit = take(&a).unwrap();
            assert!(take(&b).is_none());
            let mut far = send(&from, permit);
            b.withdraw();
            assert!(from.take_back(Instant::now() - COLLECTION).is_empty() && take(&other).is_none());
            let collect = || to.receive();
            let take_back = || from.take_back(Instant::now() + COLLECTION).pop();
            let [first, second] = if is_collected { [collect(), take_back()] } else { [take_back(), collect()] };
            let Arrival { mut parcel, sender, .. } = first.unwrap();
            assert_eq!(sender, if is_collected { Sender::Alike } else { Sender::Own });
            let mut word = [0; 2];
            far.write_all(b"hi").unwrap();
            parcel.socket.read_exact(&mut word).unwrap();
            assert_eq!((&parcel.state[..], &word, second.is_none()), (&b"keys"[..], b"hi", true));
            assert!([&from, &to].iter().all(|side| side.buffer.lock().iter().all(|byte| *byte == 0)));
            assert!(take(&other).is_none());
            drop(parcel);
            assert!(take(&other).is_some());
        }
    }

    #[test]
    fn a_slow_hash_is_shown_only_once_a_stranger_has_been_met() {
        let (_parent, [a, b]) = caps([1, 1]);
        let [from, to] = [open(&a, 1), open(&b, 2)];
        let permit = take(&a).unwrap();
        assert!(take(&b).is_none());
        let waiter = first_waiter(&from);
        assert_eq!(a.queue.fingerprint(a.queue.row), b.queue.fingerprint(b.queue.row));
        assert_eq!([ROUTE, !ROUTE].map(|route| from.reaches(waiter, route)), [Some(true), Some(false)]);
        send(&from, permit);
        assert_eq!(to.receive().map(|arrival| arrival.sender), Some(Sender::Stranger));
        to.show(ROUTE);
        assert_eq!((from.reaches(waiter, ROUTE), from.is_in_doubt()), (None, true));
        from.show(ROUTE);
        assert_eq!(from.reaches(waiter, ROUTE), Some(false));
    }
}
