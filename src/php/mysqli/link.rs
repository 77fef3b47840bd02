//! Our side of one pooled mysqli link.

use std::cell::{Cell, OnceCell, RefCell};
use std::collections::HashMap;
use std::os::fd::{AsRawFd, OwnedFd, RawFd};
use std::rc::{Rc, Weak};
use std::sync::Arc;
use std::time::Duration;

use foldhash::fast::RandomState;
use rustix::event::{EventfdFlags, eventfd};

use super::login::{self, Login, Refused};
use crate::client::relay::{Failure, Reading, Relay, Talk};
use crate::client::{Call, Lease, LeaseError, Server, commands};
use crate::conn::{self, Error};
use crate::php::coroutine::Caller;
use crate::php::slow::Stopwatch;
use crate::php::{ini, leases};
use crate::sql::Escaping;
use crate::sys::reclaim::{FramesGone, Reclaimable};
use crate::sys::scope::{PerRequest, Visit};

thread_local! {
    /// By their addresses. A frame that a fatal error has skipped keeps its link for ever, so `sweep` empties those.
    static LINKS: PerRequest<HashMap<usize, Weak<Link>, RandomState>> = const { PerRequest::new() };
}

/// Whether a wait may suspend the calling coroutine. It may not while an object is freed.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Waiting {
    Suspends,
    Blocks,
}

pub struct Link {
    lease: RefCell<Rc<Lease>>,
    state: Reclaimable<State>,
    is_closed: Cell<bool>,
    /// What `mysqli_poll()` watches when it need not wait for the server.
    readable: OnceCell<Option<OwnedFd>>,
}

#[derive(Default)]
struct State {
    login: Option<Login>,
    relay: Relay,
    /// With `slow_after`, while more of the reply is to come.
    stopwatch: Option<Stopwatch>,
}

impl Link {
    /// `None` if php.ini leaves its server to mysqli.
    pub fn open(login: Login) -> Result<Option<Rc<Self>>, Refused> {
        // A bad value is reported where it would be used.
        ini::mysqli()?;
        let settings = login.settings()?;
        if !settings.is_taken_over()? {
            return Ok(None);
        }
        let lease = login.borrow(&settings, false)?.into();
        let state = Reclaimable::new(State { login: Some(login), ..State::default() });
        let link = Rc::new(Self { lease, state, is_closed: Cell::default(), readable: OnceCell::new() });
        LINKS.visit(|links| links.insert(Rc::as_ptr(&link).addr(), Rc::downgrade(&link)));
        Ok(Some(link))
    }

    pub fn server(&self) -> Arc<Server> {
        self.lease().server()
    }

    /// False if the link has to end.
    pub fn send(&self, payload: &[u8], reading: Reading, waiting: Waiting) -> bool {
        let send = |state: &mut State| {
            let lease = self.lease();
            let escaping = lease.escaping();
            let sql = lease.pool().config().slow_after.and_then(|_| state.relay.sql(payload)).map(<[u8]>::to_vec);
            let holds_connection = lease.connection().is_some();
            let mut is_sent = false;
            let spent =
                self.timed(waiting, |talk| is_sent = state.relay.send(payload, reading, holds_connection, talk));
            match sql {
                Some(sql) => {
                    state.stopwatch = Stopwatch::new(lease.pool(), &sql, escaping, spent, state.relay.has_more())
                }
                None => state.add_time(spent),
            }
            state.stopwatch.take_if(|_| !state.relay.has_more());
            is_sent
        };
        self.state.with(send) == Some(true)
    }

    /// Fills `buffer`, if that needs no wait.
    #[inline]
    pub fn take(&self, buffer: &mut [u8]) -> bool {
        self.state.with(|state| state.relay.take(buffer)) == Some(true)
    }

    /// Waits for more of the reply.
    pub fn read(&self, waiting: Waiting) {
        self.state.with(|state| {
            let spent = self.timed(waiting, |talk| state.relay.read(talk));
            state.add_time(spent);
            state.stopwatch.take_if(|_| !state.relay.has_more());
        });
    }

    /// How the server is going to read this text in quotes. `None` if nothing has shown that.
    pub fn escaping(&self, text: &[u8]) -> Option<Escaping> {
        let lease = self.lease();
        if Escaping::is_irrelevant_to(text) {
            return Some(lease.escaping().unwrap_or_default());
        }
        lease.note_quoting();
        self.state.with(|state| self.timed(Waiting::Blocks, |talk| state.relay.read_for_quoting(talk)));
        lease.escaping()
    }

    /// That of the connection which it holds just now.
    pub fn present_id(&self) -> Option<u32> {
        self.lease().connection().map(|(id, _)| id)
    }

    /// That of the connection which it holds from now on.
    pub fn pin_id(&self, waiting: Waiting) -> Result<u32, Failure> {
        talk(&self.lease(), waiting, &Cell::default(), commands::connection_id)
    }

    /// A descriptor that is readable when the next read would not wait.
    pub fn poll_fd(&self) -> Option<RawFd> {
        if self.state.with(|state| state.relay.awaits_server())?
            && let Some((_, socket)) = self.lease().connection()
        {
            return Some(socket);
        }
        let readable = self.readable.get_or_init(|| eventfd(1, EventfdFlags::CLOEXEC).ok());
        readable.as_ref().map(AsRawFd::as_raw_fd)
    }

    /// Goes on with a new session, under a login that `change` makes of the present one.
    pub fn change_user(&self, change: impl FnOnce(&mut Login)) -> Result<(), Error> {
        let change_user = |state: &mut State| {
            let lease = self.lease();
            let mut former = state.login.clone().filter(|_| lease.is_connected()).ok_or_else(Error::gone_away)?;
            let mut login = former.clone();
            change(&mut login);
            // After a refusal MariaDB keeps the former account and database, with a new session. MySQL hangs up.
            let goes_back = lease.server().is_mariadb();
            if goes_back {
                former.database = talk(&lease, Waiting::Suspends, &Cell::default(), commands::database)?;
                former.charset.clone_from(&login.charset);
            }
            // The new session may have another connection, and must not meet this one's locks.
            if lease.connection().is_some() {
                let _left_to_the_return = talk(&lease, Waiting::Suspends, &Cell::default(), commands::discard_session);
            }
            state.relay.end_session();
            lease.release();
            let outcome = self.switch_to(state, login);
            if outcome.is_err() && goes_back {
                let _stays_closed = self.switch_to(state, former);
            }
            outcome
        };
        self.state.with(change_user).unwrap_or_else(|| Err(Error::gone_away()))
    }

    /// Gives the connection back: now, or as soon as the call that is using it ends.
    pub fn close(&self) {
        self.is_closed.set(true);
        leases::release(&self.lease());
    }

    fn switch_to(&self, state: &mut State, login: Login) -> Result<(), Error> {
        let borrow = || login.borrow(&login.settings()?, state.relay.multi_statements);
        let lease = borrow().map_err(|refused| match refused {
            Refused::Unfit(why) => login::failure(format!("RustPool: this link cannot change its user: {why}")),
            Refused::Failed(error) => error.at_change_of_user(),
        })?;
        state.login = Some(login);
        self.lease.replace(lease);
        if self.is_closed.get() {
            self.close();
        }
        Ok(())
    }

    fn lease(&self) -> Rc<Lease> {
        self.lease.borrow().clone()
    }

    /// With `slow_after`, gives the time that the work's calls have taken.
    fn timed(&self, waiting: Waiting, work: impl FnOnce(&Talk)) -> Duration {
        let lease = self.lease();
        let spent = Cell::default();
        work(&|work| talk(&lease, waiting, &spent, work));
        spent.get()
    }
}

impl Drop for Link {
    fn drop(&mut self) {
        LINKS.visit(|links| links.remove(&std::ptr::from_ref(self).addr()));
    }
}

impl State {
    fn add_time(&mut self, spent: Duration) {
        if let Some(stopwatch) = &mut self.stopwatch {
            stopwatch.spent += spent;
        }
    }
}

/// At the end of a request: frees the passwords and the buffers of links that nothing will ever close.
pub fn sweep(proof: &FramesGone) {
    for link in LINKS.visit(std::mem::take).values().filter_map(Weak::upgrade) {
        link.state.reclaim(proof);
        link.state.with(std::mem::take);
    }
}

fn talk<R>(
    lease: &Lease,
    waiting: Waiting,
    spent: &Cell<Duration>,
    work: impl FnMut(&mut Call) -> conn::Result<R>,
) -> Result<R, Failure> {
    let caller = match waiting {
        Waiting::Suspends => Caller::current().map_err(|_| Error::cancelled())?,
        Waiting::Blocks => Caller::blocking(),
    };
    let (outcome, taken) = leases::call(lease, caller, work);
    spent.set(spent.get() + taken);
    outcome.map_err(|error| match error {
        LeaseError::Misuse(_) if lease.is_returned() && !lease.pool().is_inherited() => Failure::Lost,
        LeaseError::Misuse(message) => login::failure(message).into(),
        LeaseError::NoConnection(error, config, timeout) => login::borrow_failed(error, &config, timeout).into(),
        LeaseError::Server(error) if error == Error::gone_away() && !lease.is_connected() => Failure::Lost,
        LeaseError::Server(error) => error.into(),
    })
}
