//! The process's one background thread. Each job is a coroutine that suspends when it waits, so a
//! stuck connection holds up no other and costs no thread.
//!
//! It is also r2d2's worker: the loop queues itself as a task, turn after turn, with r2d2's tasks
//! in between. Never idle, the thread is never parked in parking_lot's global table, which a fork
//! would leave pointing at a dead thread.

use std::cell::RefCell;
use std::collections::{HashMap, VecDeque};
use std::io;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::rc::Rc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, mpsc};
use std::time::{Duration, Instant};

use corosensei::stack::DefaultStack;
use corosensei::{Coroutine, CoroutineResult, Yielder};
use once_cell::sync::OnceCell;
use parking_lot::Mutex;
use scheduled_thread_pool::ScheduledThreadPool;

use crate::sys::fork::{self, PerProcess};
use crate::sys::reactor::{Event, Notifier, Reactor, Token};
use crate::sys::reminders::Reminders;
use crate::sys::thread::{catch_quietly, without_signals};
use crate::sys::wait::{Blocking, Interest, Interrupted, Scheduler, Signal, Until};

const STACK_BYTES: usize = 512 << 10;
const SPARE_STACKS: usize = 8;
/// After the kernel has refused a stack or a watch.
const RETRY: Duration = Duration::from_millis(10);

type Job = Box<dyn FnOnce(&dyn Scheduler) + Send>;
type Outcome = Result<(), Interrupted>;
type Task = Coroutine<Outcome, Token, ()>;

static HOUSEKEEPER: PerProcess<OnceCell<&Housekeeper>> = PerProcess::new();

thread_local! {
    static LOOP: RefCell<Option<Loop>> = const { RefCell::new(None) };
}

pub struct Housekeeper {
    pub thread: Arc<ScheduledThreadPool>,
    pub reminders: Reminders,
    notifier: Arc<Notifier>,
    inbox: Mutex<VecDeque<Job>>,
    /// Jobs that `finish_jobs` waits a short while for.
    awaited: Count,
    /// Jobs that it waits for until they end.
    essential: Count,
}

#[derive(Default)]
struct Count {
    running: AtomicUsize,
    all_done: Signal,
}

/// Counts for as long as it lives.
pub struct Counted(&'static Count);

impl Count {
    fn add(&'static self) -> Counted {
        self.running.fetch_add(1, Ordering::Relaxed);
        Counted(self)
    }

    fn wait(&self, deadline: Option<Instant>) {
        while self.running.load(Ordering::Acquire) > 0 && Blocking.wait(Until::signal(&self.all_done, deadline)).is_ok()
        {
        }
    }
}

impl Drop for Counted {
    fn drop(&mut self) {
        if self.0.running.fetch_sub(1, Ordering::AcqRel) == 1 {
            self.0.all_done.raise();
        }
    }
}

impl Housekeeper {
    pub fn get() -> io::Result<&'static Self> {
        HOUSEKEEPER.get_or_init(OnceCell::new).get_or_try_init(Self::start).copied()
    }

    fn start() -> io::Result<&'static Self> {
        fork::stop_work_at_exit();
        let reactor = Reactor::new()?;
        let reminders = Reminders::new()?;
        // The crate panics if the kernel refuses it a thread.
        let spawn = || ScheduledThreadPool::builder().num_threads(1).thread_name_pattern("rustpool").build();
        let thread =
            without_signals(|| catch_quietly(spawn)).ok_or_else(|| io::Error::other("no thread can be created"))?;
        let keeper: &Self = Box::leak(Box::new(Self {
            thread: thread.into(),
            reminders,
            notifier: reactor.notifier().clone(),
            inbox: Mutex::default(),
            awaited: Count::default(),
            essential: Count::default(),
        }));
        let (started, has_started) = mpsc::channel();
        keeper.thread.execute(move || {
            LOOP.set(Some(Loop::new(reactor)));
            let _ = started.send(());
            keeper.turn();
        });
        // From here on the thread is not parked, and a fork is safe.
        has_started.recv().map_err(io::Error::other)?;
        keeper.spawn(|scheduler| keeper.remind(scheduler));
        Ok(keeper)
    }

    /// Starts a job that may last as long as the process.
    pub fn spawn(&self, job: impl FnOnce(&dyn Scheduler) + Send + 'static) {
        self.inbox.lock().push_back(Box::new(job));
        self.notifier.notify();
    }

    /// Starts a job that `finish_jobs` waits for.
    pub fn spawn_awaited(&'static self, job: impl FnOnce(&dyn Scheduler) + Send + 'static) {
        let counted = self.awaited.add();
        self.spawn(move |scheduler| {
            job(scheduler);
            drop(counted);
        });
    }

    /// For a job that an exit must not cut short, and that has a deadline of its own.
    pub fn delay_exit(&'static self) -> Counted {
        self.essential.add()
    }

    fn remind(&self, scheduler: &dyn Scheduler) {
        loop {
            // The kernel can refuse to watch the timer, and this job must still yield.
            if scheduler.wait(Until::socket(self.reminders.fd(), Interest::Read, None)).is_err() {
                let _elapsed = scheduler.wait(Until::elapsed(RETRY));
            }
            self.reminders.raise_due();
        }
    }

    fn turn(&'static self) {
        LOOP.with_borrow_mut(|state| state.as_mut().expect("set on this thread").turn(&self.inbox));
        self.thread.execute(move || self.turn());
    }
}

/// Before an exit: waits for the statements that borrowers have left running, and then `patience` for all other jobs.
pub fn finish_jobs(patience: Duration) {
    if let Some(keeper) = HOUSEKEEPER.get().and_then(OnceCell::get) {
        keeper.essential.wait(None);
        keeper.awaited.wait(Some(Instant::now() + patience));
    }
}

struct Loop {
    reactor: Rc<RefCell<Reactor>>,
    events: VecDeque<Event>,
    waiting: HashMap<Token, Task>,
    stacks: Vec<DefaultStack>,
    out_of_stacks: bool,
}

impl Loop {
    fn new(reactor: Reactor) -> Self {
        let reactor = Rc::new(RefCell::new(reactor));
        Self { reactor, events: VecDeque::new(), waiting: HashMap::new(), stacks: Vec::new(), out_of_stacks: false }
    }

    fn turn(&mut self, inbox: &Mutex<VecDeque<Job>>) {
        let next =
            self.reactor.borrow().next_deadline().map(|deadline| deadline.saturating_duration_since(Instant::now()));
        let timeout = if self.out_of_stacks { Some(RETRY) } else { next };
        self.reactor.borrow_mut().collect(timeout, &mut self.events);
        let _no_fork = fork::postpone();
        while let Some((token, outcome)) = self.events.pop_front() {
            if let Some(task) = self.waiting.remove(&token) {
                self.resume(task, outcome);
            }
        }
        let mut jobs = std::mem::take(&mut *inbox.lock());
        while let Some(job) = jobs.pop_front() {
            let stack = self.stacks.pop().or_else(|| DefaultStack::new(STACK_BYTES).ok());
            self.out_of_stacks = stack.is_none();
            let Some(stack) = stack else { return inbox.lock().extend([job].into_iter().chain(jobs)) };
            let reactor = self.reactor.clone();
            let run = move |yielder: &Yielder<Outcome, Token>, _| {
                let _reported_by_the_hook = catch_unwind(AssertUnwindSafe(|| job(&Suspend { yielder, reactor })));
            };
            self.resume(Task::with_stack(stack, run), Ok(()));
        }
    }

    fn resume(&mut self, mut task: Task, outcome: Outcome) {
        match task.resume(outcome) {
            CoroutineResult::Yield(token) => drop(self.waiting.insert(token, task)),
            CoroutineResult::Return(()) if self.stacks.len() < SPARE_STACKS => self.stacks.push(task.into_stack()),
            CoroutineResult::Return(()) => {}
        }
    }
}

struct Suspend<'a> {
    yielder: &'a Yielder<Outcome, Token>,
    reactor: Rc<RefCell<Reactor>>,
}

impl Scheduler for Suspend<'_> {
    fn wait(&self, until: Until) -> Outcome {
        let token = self.reactor.borrow_mut().begin(until).map_err(|_| Interrupted::Cancelled)?;
        let outcome = self.yielder.suspend(token);
        self.reactor.borrow_mut().end(token, until);
        outcome
    }
}
