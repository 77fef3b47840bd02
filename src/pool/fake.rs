//! Connections that do what a test tells them, in a real pool with the real housekeeper.

use std::os::fd::BorrowedFd;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Weak, mpsc};
use std::time::{Duration, Instant};

use once_cell::sync::OnceCell;
use parking_lot::Mutex;

use super::backend::{Backend, Poolable};
use super::borrow::{BorrowError, Pool};
use super::group::Group;
use super::idle::Guard;
use super::queue::Waiter;
use super::state::Mode;
use crate::config::{Config, Dialect, Environment, Secret, Spec};
use crate::db::{self, Cleanup, Mobility, Progress, Resets, Trace, Unfit};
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
    pub unfit: Option<Unfit>,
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

    fn has_password(&self) -> bool {
        true
    }

    fn open(
        &self,
        _: &Arc<Config>,
        _: Option<&Secret>,
        _: Option<Trace>,
        scheduler: &dyn Scheduler,
    ) -> db::Result<Connection> {
        let (number, login) = (self.begun.fetch_add(1, SeqCst) + 1, self.logins.lock().pop());
        let _the_test_may_be_over = self.events.send(Event::Opening(number));
        match login {
            Some(Login::Fails) => return Err(db::Error::client(1045, "scripted")),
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

impl Poolable for Connection {
    fn progress(&self) -> Progress {
        self.progress.get()
    }

    fn is_shareable(&self) -> bool {
        true
    }

    fn mobility(&self) -> Mobility {
        Mobility::Never
    }

    fn opened(&self) -> Instant {
        Instant::now()
    }

    fn id(&self) -> u32 {
        self.number as u32
    }

    fn take_resets(&mut self) -> Resets {
        Resets::default()
    }

    fn is_offered(&self) -> bool {
        false
    }

    fn vacate(&mut self) -> Result<(), Unfit> {
        unreachable!("it is never offered")
    }

    fn trace(&self) -> Option<Trace> {
        None
    }

    fn pack(&self, _: usize) -> (BorrowedFd<'_>, Vec<u8>) {
        unreachable!("it cannot move")
    }

    fn unpack(_: &Arc<Config>, _: Socket, _: &[u8]) -> Option<Self> {
        None
    }

    fn switch(&mut self, _: &Arc<Config>) -> Result<bool, Unfit> {
        Ok(false)
    }

    fn take_refusal(&mut self) -> Option<db::Error> {
        None
    }

    fn unfit(&self) -> Option<Unfit> {
        None
    }

    fn has_work_running(&self) -> bool {
        false
    }

    fn clean(&mut self) -> Result<Cleanup, Unfit> {
        self.call();
        self.progress.set(self.after_clean);
        Ok(Cleanup::Ping)
    }

    fn keep_alive(&mut self) -> Result<(), Unfit> {
        self.clean().map(drop)
    }

    fn advance(&mut self) -> Result<Progress, Unfit> {
        self.call();
        self.unfit.map_or(Ok(self.progress.get()), Err)
    }

    fn ready(&self, _: &Wait) -> Result<(), Interrupted> {
        self.call();
        assert!(!self.panics, "scripted");
        self.progress.set(Progress::Done);
        Ok(())
    }

    fn give_up(&mut self) {}
}

/// Runs its closure in place of each wait, and so forces a race.
pub struct Meanwhile<F>(pub F);

impl<F: Fn(Until) -> Result<(), Interrupted>> Scheduler for Meanwhile<F> {
    fn wait(&self, until: Until) -> Result<(), Interrupted> {
        self.0(until)
    }
}

pub struct Rig {
    pub pool: Arc<Pool<Fake>>,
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
    pub fn get_with(&self, scheduler: &dyn Scheduler, timeout: Duration) -> Result<Guard<Connection>, BorrowError> {
        let (waiter, mut held) = (Waiter::next(), None);
        let outcome = self.pool.acquire(waiter, &mut held, (scheduler, &|| Ok(None)), Instant::now(), Some(timeout));
        outcome.inspect_err(|_| self.pool.withdraw(waiter, held.take())).map(|()| held.unwrap())
    }

    pub fn get(&self) -> Result<Guard<Connection>, BorrowError> {
        self.get_with(&Blocking, LIMIT)
    }

    pub fn put(&self, entry: Guard<Connection>) {
        self.pool.give_back(entry, Instant::now());
    }

    pub fn events<const N: usize>(&self) -> [Event; N] {
        std::array::from_fn(|_| self.events.lock().recv_timeout(LIMIT).unwrap())
    }

    /// Open, in use and waiting.
    pub fn counts(&self) -> [usize; 3] {
        self.pool.look(|census, waiting| [census.open(), census.in_use(), waiting])
    }
}
