//! Connections that do what a test tells them, in a real pool with the real housekeeper.

use std::cell::Cell;
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixDatagram;
use std::path::Path;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Weak, mpsc};
use std::thread::{self, ThreadId};
use std::time::{Duration, Instant};

use once_cell::sync::OnceCell;
use parking_lot::Mutex;
use zeroize::Zeroizing;

use super::{Backend, BorrowError, Caller, Failure, Group, Guard, LoginError, Mobility, Mode};
use super::{Pool, Pooled, Progress, Status, Tenant, Waiter};
use crate::config::{Config, Dialect, Environment, Secret, Spec};
use crate::host::cap::Trace;
use crate::stats::meter::Reason;
use crate::sys::fork::Private;
use crate::sys::socket::Socket;
use crate::sys::wait::{Blocking, Interrupted, Scheduler, Signal, Until, Wait};

/// Only ends a test that has failed.
pub const LIMIT: Duration = Duration::from_secs(60);
pub const REFUSED: u16 = 1045;
pub const ACCOUNT_LIMIT: u16 = 1226;
pub const OF_THE_POOL: u16 = 2002;
pub const OTHER_SERVER: u16 = 2000;

/// For a pool without `host_max`, which works without shared files.
const NOWHERE: &str = "/dev/null";

pub enum Login {
    Works,
    Fails(u16),
    Panics,
    /// Until the signal is raised.
    Hangs(Arc<Signal>),
}

/// Each pool numbers the connections that it opens from 1.
#[derive(Debug, PartialEq, Eq)]
pub enum Event {
    /// A login has begun.
    Opening(usize),
    Closed(usize),
    /// A parked session has left it.
    Unparked(usize),
    /// From another pool, with this progress.
    Arrived(usize, Progress),
}

struct World {
    events: mpsc::Sender<Event>,
    group: OnceCell<Weak<Group<Fake>>>,
}

impl World {
    fn tell(&self, event: Event) {
        let _the_test_may_be_over = self.events.send(event);
    }

    /// Stands for a system call.
    fn call(&self) {
        let group = self.group.wait().upgrade().unwrap();
        assert!(group.state.try_lock_for(LIMIT).is_some(), "called under the pool's lock");
    }
}

pub struct Fake {
    /// What the next logins do, the first one last. All others work.
    logins: Mutex<Vec<Login>>,
    begun: AtomicUsize,
    world: Arc<World>,
}

pub struct Connection {
    pub number: usize,
    /// It is `Done` once it has been waited for.
    pub progress: Cell<Progress>,
    /// Whose session is on it.
    pub parked: Option<char>,
    /// The session can leave only after a wait for the server.
    pub leaves_slowly: bool,
    /// No other session can have it.
    pub is_spent: bool,
    pub server: u64,
    pub mobility: Mobility,
    pub expires: Option<Instant>,
    /// What `advance` fails with.
    pub fault: Option<Reason>,
    /// When it is waited for, and when it closes.
    pub panics: bool,
    /// Its close lasts until this is raised.
    pub closes_after: Option<Arc<Signal>>,
    /// The thread that has last waited for it.
    pub awaited_by: Cell<Option<ThreadId>>,
    opened: Instant,
    socket: Socket,
    world: Arc<World>,
}

impl Fake {
    fn connection(&self, number: usize, progress: Progress, socket: Socket) -> Connection {
        Connection {
            number,
            progress: progress.into(),
            parked: None,
            leaves_slowly: false,
            is_spent: false,
            server: 1,
            mobility: Mobility::Now,
            expires: None,
            fault: None,
            panics: false,
            closes_after: None,
            awaited_by: Cell::default(),
            opened: Instant::now(),
            socket,
            world: self.world.clone(),
        }
    }
}

impl Backend for Fake {
    type Connection = Connection;
    type Error = u16;

    fn has_password(&self) -> bool {
        true
    }

    fn route(&self, _: &Config) -> u64 {
        0
    }

    fn open(
        &self,
        _: &Arc<Tenant>,
        _: Option<&Secret>,
        _: Option<Trace>,
        scheduler: &dyn Scheduler,
    ) -> Result<Connection, u16> {
        let number = self.begun.fetch_add(1, SeqCst) + 1;
        let login = self.logins.lock().pop().unwrap_or(Login::Works);
        self.world.tell(Event::Opening(number));
        match login {
            Login::Works => {}
            Login::Fails(code) => return Err(code),
            Login::Panics => panic!("scripted"),
            Login::Hangs(signal) => scheduler.wait(Until::signal(&signal, None)).unwrap(),
        }
        let socket = Private::new(OwnedFd::from(UnixDatagram::unbound().unwrap()));
        Ok(self.connection(number, Progress::Done, socket.into()))
    }

    fn close(&self, connection: Connection, scheduler: &dyn Scheduler) -> bool {
        self.world.call();
        if let Some(signal) = &connection.closes_after {
            scheduler.wait(Until::signal(signal, None)).unwrap();
        }
        self.world.tell(Event::Closed(connection.number));
        assert!(!connection.panics, "scripted");
        true
    }

    fn unpack(&self, _: &Arc<Tenant>, socket: Socket, bytes: &[u8]) -> Option<Connection> {
        let number = usize::from(bytes[0]);
        let progress = [Progress::Done, Progress::Awaited][usize::from(bytes[1])];
        self.world.tell(Event::Arrived(number, progress));
        Some(self.connection(number, progress, socket))
    }
}

impl LoginError for u16 {
    fn from_message(_: String) -> Self {
        OF_THE_POOL
    }

    fn other_server(_: usize) -> Self {
        OTHER_SERVER
    }

    fn is_account_limit(&self) -> bool {
        *self == ACCOUNT_LIMIT
    }

    fn to_failure(&self) -> Failure {
        Failure::new("scripted")
    }
}

impl Pooled for Connection {
    fn status(&self) -> Status {
        let progress = self.progress.get();
        Status {
            progress,
            is_parked: self.parked.is_some(),
            closes_without_session: self.parked.is_some() && self.is_spent,
            is_shareable: true,
            mobility: match self.mobility {
                Mobility::Later if progress == Progress::Done => Mobility::Now,
                mobility => mobility,
            },
            has_work_running: false,
            id: self.number as u32,
            opened: self.opened,
            expires: self.expires,
            server: self.server,
            route: 0,
        }
    }

    fn advance(&mut self) -> Result<(), Reason> {
        self.world.call();
        if std::mem::take(&mut self.leaves_slowly) {
            self.progress.set(Progress::Stalled);
        }
        if self.progress.get() == Progress::Done && self.parked.take().is_some() {
            self.world.tell(Event::Unparked(self.number));
        }
        self.fault.map_or(Ok(()), Err)
    }

    fn keep_alive(&mut self) -> Result<(), Reason> {
        self.progress.set(Progress::Awaited);
        Ok(())
    }

    fn wait(&self, _: &Wait) -> Result<(), Interrupted> {
        self.world.call();
        assert!(!self.panics, "scripted");
        self.progress.set(Progress::Done);
        self.awaited_by.set(Some(thread::current().id()));
        Ok(())
    }

    fn give_up(&mut self) -> bool {
        true
    }

    fn pack(self, _: usize) -> (Socket, Zeroizing<Vec<u8>>) {
        assert!(self.status().mobility == Mobility::Now && self.parked.is_none());
        (self.socket, vec![self.number as u8, (self.progress.get() == Progress::Awaited).into()].into())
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

pub fn caller(scheduler: &dyn Scheduler) -> Caller<'_, u16> {
    Caller {
        waiter: Waiter::next(),
        scheduler,
        passwords: &|| Ok(None),
        holder: Default::default(),
        server: None,
        pins: false,
    }
}

pub fn config(max: i64) -> Config {
    let spec = Spec { dsn: b"mysql:host=fake;dbname=d".into(), dialect: Dialect::Strict, max, options: Vec::new() };
    Config::parse(&spec, &Environment::default()).unwrap()
}

/// For what raises no signal.
pub fn eventually(holds: impl Fn() -> bool) {
    let give_up = Instant::now() + LIMIT;
    while !holds() {
        assert!(Instant::now() < give_up);
        thread::sleep(Duration::from_millis(1));
    }
}

pub struct Rig {
    pub pool: Pool<Fake>,
    events: Arc<Mutex<mpsc::Receiver<Event>>>,
}

impl Rig {
    pub fn new(max: i64, logins: Vec<Login>) -> Self {
        Self::with(config(max), Mode::Pooling, NOWHERE.as_ref(), logins)
    }

    pub fn dedicated() -> Self {
        Self::with(config(1), Mode::Dedicated, NOWHERE.as_ref(), Vec::new())
    }

    /// Stands for one of the processes that share a `host_max` of 1. Their locks conflict within one process too.
    pub fn capped(shared_dir: &Path) -> Self {
        Self::with(Config { host_max: Some(1), ..config(2) }, Mode::Pooling, shared_dir, Vec::new())
    }

    fn with(config: Config, mode: Mode, shared_dir: &Path, mut logins: Vec<Login>) -> Self {
        let (events, heard) = mpsc::channel();
        let world = Arc::new(World { events, group: OnceCell::new() });
        logins.reverse();
        let fake = Fake { logins: logins.into(), begun: 0.into(), world: world.clone() };
        let group = Group::new(config.shared_part().into(), fake, mode, shared_dir).unwrap();
        world.group.get_or_init(|| Arc::downgrade(&group));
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
        let caller = caller(scheduler);
        let mut held = None;
        if let Err(error) = self.pool.acquire(&caller, &mut held, Instant::now(), Some(timeout)) {
            self.pool.withdraw(caller.waiter, held);
            return Err(error);
        }
        Ok(held.unwrap())
    }

    pub fn get(&self) -> Guard<Connection> {
        self.get_with(&Blocking, LIMIT).unwrap()
    }

    /// Gives its number.
    pub fn put(&self, entry: Guard<Connection>) -> usize {
        let number = entry.connection.number;
        self.pool.give_back(entry, Ok(()), Instant::now());
        number
    }

    /// Borrows and returns. Gives the connection's number, or the login's error.
    pub fn number(&self) -> Result<usize, u16> {
        match self.get_with(&Blocking, LIMIT) {
            Ok(entry) => Ok(self.put(entry)),
            Err(BorrowError::Connect(error)) => Err(error),
            Err(other) => panic!("{other:?}"),
        }
    }

    /// Lets so many callers queue up in turn, runs `then`, and gives what each got in the order of service.
    pub fn queued<R>(&self, count: usize, then: impl FnOnce() -> R) -> Vec<(usize, Option<usize>)> {
        let (joined, has_joined) = mpsc::channel();
        let (served, order) = mpsc::channel();
        thread::scope(|scope| {
            for caller in 0..count {
                let joined = Cell::new(Some(joined.clone()));
                let served = served.clone();
                scope.spawn(move || {
                    let announcing = Meanwhile(|until: Until| {
                        if let Some(joined) = joined.take() {
                            joined.send(()).unwrap();
                        }
                        Blocking.wait(until)
                    });
                    let entry = self.get_with(&announcing, LIMIT).ok();
                    served.send((caller, entry.as_ref().map(|entry| entry.connection.number))).unwrap();
                    entry.map(|entry| self.put(entry))
                });
                has_joined.recv_timeout(LIMIT).unwrap();
            }
            then();
        });
        order.try_iter().collect()
    }

    pub fn events<const N: usize>(&self) -> [Event; N] {
        std::array::from_fn(|_| self.events.lock().recv_timeout(LIMIT).unwrap())
    }

    /// Those that have happened so far, and have not been given yet.
    pub fn past_events(&self) -> Vec<Event> {
        self.events.lock().try_iter().collect()
    }

    /// Open, in use and waiting.
    pub fn counts(&self) -> [usize; 3] {
        let usage = self.pool.usage();
        [usage.idle + usage.in_use, usage.in_use, usage.waiting]
    }
}
