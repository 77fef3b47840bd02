//! Connections that do what a test tells them, in a real pool with the real housekeeper.

use std::os::fd::BorrowedFd;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Weak, mpsc};
use std::time::{Duration, Instant};

use once_cell::sync::OnceCell;
use parking_lot::Mutex;

use super::backend::{Backend, LoginError, Mobility, Pooled, Progress, Status};
use super::borrow::{BorrowError, Caller, Pool};
use super::group::Group;
use super::idle::Guard;
use super::queue::Waiter;
use super::state::Mode;
use super::{Failure, Tenant};
use crate::config::{Config, Dialect, Environment, Secret, Spec};
use crate::host::cap::Trace;
use crate::stats::meter::Reason;
use crate::sys::socket::Socket;
use crate::sys::wait::{Blocking, Interrupted, Scheduler, Signal, Until, Wait};

/// Only ends a test that has failed.
pub const LIMIT: Duration = Duration::from_secs(60);

/// With no such folder, the meter is the pool's own.
const NOWHERE: &str = "/dev/null";

pub enum Login {
    Fails,
    Panics,
    /// Until the signal is raised.
    Hangs(Arc<Signal>),
}

#[derive(Debug, PartialEq, Eq)]
pub enum Event {
    /// A login has begun. Connections are numbered from 1.
    Opening(usize),
    Closed(usize),
}

pub struct Fake {
    /// What the next logins do, the first one last. All others succeed.
    logins: Mutex<Vec<Login>>,
    begun: AtomicUsize,
    events: mpsc::Sender<Event>,
    pool: Arc<OnceCell<Weak<Group<Fake>>>>,
}

pub struct Connection {
    pub number: usize,
    pub unfit: Option<Reason>,
    /// What its cleanup leaves it in. It is done once it has been waited for.
    pub after_clean: Progress,
    /// When it is waited for, and when it closes.
    pub panics: bool,
    progress: std::cell::Cell<Progress>,
    pool: Arc<OnceCell<Weak<Group<Fake>>>>,
}

impl Connection {
    /// Stands for a system call.
    fn call(&self) {
        let pool = self.pool.wait().upgrade().unwrap();
        assert!(pool.state.try_lock_for(LIMIT).is_some(), "called under the pool's lock");
    }
}

impl Backend for Fake {
    type Connection = Connection;
    type Error = u16;

    fn unpack(&self, _: &Arc<Tenant>, _: Socket, _: &[u8]) -> Option<Connection> {
        None
    }

    fn has_password(&self) -> bool {
        true
    }

    fn open(
        &self,
        _: &Arc<Tenant>,
        _: Option<&Secret>,
        _: Option<Trace>,
        scheduler: &dyn Scheduler,
    ) -> Result<Connection, u16> {
        let (number, login) = (self.begun.fetch_add(1, SeqCst) + 1, self.logins.lock().pop());
        let _the_test_may_be_over = self.events.send(Event::Opening(number));
        match login {
            Some(Login::Fails) => return Err(1045),
            Some(Login::Panics) => panic!("scripted"),
            Some(Login::Hangs(signal)) => scheduler.wait(Until::signal(&signal, None)).unwrap(),
            None => {}
        }
        let (progress, pool) = (Progress::Done.into(), self.pool.clone());
        Ok(Connection { number, unfit: None, after_clean: Progress::Done, panics: false, progress, pool })
    }

    fn close(&self, connection: Connection, _: &dyn Scheduler) -> bool {
        connection.call();
        let _the_test_may_be_over = self.events.send(Event::Closed(connection.number));
        assert!(!connection.panics, "scripted");
        true
    }
}

impl LoginError for u16 {
    fn from_message(_: String) -> Self {
        2000
    }

    fn is_account_limit(&self) -> bool {
        false
    }

    fn to_failure(&self) -> Failure {
        Failure::new("scripted")
    }
}

impl Pooled for Connection {
    fn status(&self) -> Status {
        Status {
            progress: self.progress.get(),
            is_parked: false,
            is_shareable: true,
            mobility: Mobility::Never,
            has_work_running: false,
            id: self.number as u32,
            opened: Instant::now(),
            expires: None,
        }
    }

    fn advance(&mut self) -> Result<(), Reason> {
        self.call();
        self.unfit.map_or(Ok(()), Err)
    }

    fn keep_alive(&mut self) -> Result<(), Reason> {
        Ok(())
    }

    fn wait(&self, _: &Wait) -> Result<(), Interrupted> {
        self.call();
        assert!(!self.panics, "scripted");
        self.progress.set(Progress::Done);
        Ok(())
    }

    fn give_up(&mut self) -> bool {
        true
    }

    fn pack(&self, _: usize) -> (BorrowedFd<'_>, Vec<u8>) {
        unreachable!("it cannot move")
    }

    fn trace(&self) -> Trace {
        [1; 4]
    }
}

/// Runs its closure in place of each wait, and so forces a race.
pub struct Meanwhile<F>(pub F);

impl<F: Fn(Until) -> Result<(), Interrupted>> Scheduler for Meanwhile<F> {
    fn wait(&self, until: Until) -> Result<(), Interrupted> {
        self.0(until)
    }
}

pub struct Rig {
    pub pool: Pool<Fake>,
    events: Arc<Mutex<mpsc::Receiver<Event>>>,
}

impl Rig {
    pub fn new(max: i64, mut logins: Vec<Login>) -> Self {
        let spec = Spec { dsn: b"mysql:host=fake;dbname=d".into(), dialect: Dialect::Strict, max, options: Vec::new() };
        let config = Config::parse(&spec, &Environment::default()).unwrap();
        let ((events, heard), cell) = (mpsc::channel(), Arc::<OnceCell<_>>::default());
        logins.reverse();
        let fake = Fake { logins: logins.into(), begun: 0.into(), events, pool: cell.clone() };
        let group = Group::new(config.shared_part().into(), fake, Mode::Pooling, NOWHERE.as_ref()).unwrap();
        cell.get_or_init(|| Arc::downgrade(&group));
        Self { pool: Pool::new(config.into(), group, NOWHERE.as_ref()), events: Arc::new(heard.into()) }
    }

    /// Another pool that shares this one's connections.
    pub fn tenant(&self, max: usize) -> Self {
        let config = Config { max, ..Config::clone(self.pool.config()) };
        Self { pool: Pool::new(config.into(), self.pool.group.clone(), NOWHERE.as_ref()), events: self.events.clone() }
    }

    /// As a lease does it.
    pub fn get_with(
        &self,
        scheduler: &dyn Scheduler,
        timeout: Duration,
    ) -> Result<Guard<Connection>, BorrowError<u16>> {
        let (waiter, mut held) = (Waiter::next(), None);
        let outcome = self.pool.acquire(
            &Caller { waiter, scheduler, passwords: &|| Ok(None) },
            &mut held,
            Instant::now(),
            Some(timeout),
        );
        outcome.inspect_err(|_| self.pool.withdraw(waiter, held.take())).map(|()| held.unwrap())
    }

    pub fn get(&self) -> Result<Guard<Connection>, BorrowError<u16>> {
        self.get_with(&Blocking, LIMIT)
    }

    pub fn put(&self, entry: Guard<Connection>) {
        entry.connection.progress.set(entry.connection.after_clean);
        self.pool.give_back(entry, Ok(()), Instant::now());
    }

    pub fn events<const N: usize>(&self) -> [Event; N] {
        std::array::from_fn(|_| self.events.lock().recv_timeout(LIMIT).unwrap())
    }

    /// Open, in use and waiting.
    pub fn counts(&self) -> [usize; 3] {
        let usage = self.pool.usage();
        [usage.idle + usage.in_use, usage.in_use, usage.waiting]
    }
}
