//! `RustPool::parallel()`: up to `$max` workers, each a coroutine that takes task after task.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::rc::Rc;

use ext_php_rs::types::Zval;
use ext_php_rs::zend::ce;

use super::coroutine::fibers::Fiber;
use super::coroutine::{Caller, Coroutine};
use super::lender::{Lender, while_lent};
use super::zend::exception::{self, throw};
use super::zend::{Kept, Php, Thrown, array, call, call_static, class, engine, entries, owned, site, value};
use super::{errors, iterable};
use crate::client::{self, BorrowError, Site};
use crate::sys::fork::Process;
use crate::sys::scope::{PerRequest, Visit};
use crate::sys::wait::{Scheduler, Signal, Until};

thread_local! {
    /// By id, which is how a worker finds its batch.
    static BATCHES: PerRequest<BTreeMap<i64, Rc<Batch>>> = const { PerRequest::new() };
}

struct Batch {
    pool_object: Kept,
    process: Process,
    site: Site,
    /// The coroutine that waits for the workers.
    parent: Option<usize>,
    /// Never borrowed across a call into PHP, so that `end_request` can free it.
    tasks: RefCell<Vec<Task>>,
    started: Cell<usize>,
    workers: Cell<usize>,
    /// Workers that have a connection.
    busy: Cell<usize>,
    is_stopped: Cell<bool>,
    failure: RefCell<Option<Kept>>,
    finished: Signal,
}

struct Task {
    key: Kept,
    work: Kept,
    result: Option<Kept>,
}

/// `worker` is a closure that calls `work` with its one argument.
pub fn run(pool_object: &Zval, tasks: &Zval, worker: &Zval) -> Php<Zval> {
    let max = class::state::<Lender>(pool_object)?.pool()?.config().max;
    let batch = Rc::new(Batch {
        pool_object: Kept::new(owned(pool_object)),
        process: Process::current(),
        site: site(),
        parent: present_coroutine()?,
        tasks: RefCell::new(collect(tasks)?),
        started: Cell::default(),
        workers: Cell::default(),
        busy: Cell::default(),
        is_stopped: Cell::default(),
        failure: RefCell::default(),
        finished: Signal::default(),
    });
    let id = BATCHES.visit(|batches| {
        let id = batches.last_key_value().map_or(0, |(id, _)| id + 1);
        batches.insert(id, batch.clone());
        id
    });
    let count = max.min(batch.tasks.borrow().len());
    let outcome = batch.supervise(id, worker, count);
    BATCHES.visit(|batches| batches.remove(&id));
    outcome?;
    if let Some(failure) = batch.failure.take() {
        return Err(exception::rethrow(owned(&failure)));
    }
    let results: Option<Vec<_>> =
        batch.tasks.borrow().iter().map(|task| Some((owned(&task.key), owned(task.result.as_ref()?)))).collect();
    results.map(array).ok_or_else(cancelled)
}

/// The body of a worker.
pub fn work(id: i64) -> Php<Zval> {
    let Some(batch) = BATCHES.visit(|batches| batches.get(&id).cloned()) else { return Ok(Zval::new()) };
    let worker = present_coroutine()?.filter(|own| Some(*own) != batch.parent);
    batch.workers.set(batch.workers.get() + 1);
    worker.inspect(|worker| client::set_parent(*worker, batch.parent));
    if batch.take_tasks().is_err() {
        batch.fail();
    }
    worker.inspect(|worker| client::set_parent(*worker, None));
    batch.workers.set(batch.workers.get() - 1);
    if batch.workers.get() == 0 {
        batch.finished.raise();
    }
    exception::check().map(|()| Zval::new())
}

pub fn end_request() {
    // After a fatal error, the frames that were skipped still hold their batch.
    for batch in BATCHES.visit(std::mem::take).into_values() {
        batch.tasks.take();
    }
}

fn present_coroutine() -> Php<Option<usize>> {
    Caller::current().map(|caller| Scheduler::coroutine(&caller))
}

fn cancelled() -> Thrown {
    errors::failure("RustPool::parallel() was cancelled before all tasks had finished")
}

impl Batch {
    fn supervise(&self, id: i64, worker: &Zval, count: usize) -> Php<()> {
        let (caller, mut fibers) = (Caller::current()?, Vec::new());
        if count <= 1 || caller.coroutine().is_none() && !engine::may_switch_fibers() {
            return work(id).map(drop);
        }
        for _ in (0..count).take_while(|_| self.has_tasks()) {
            let started = match caller.coroutine().filter(|parent| parent.can_spawn()) {
                Some(parent) => parent.spawn(worker, &[value(id)]),
                None => Fiber::new(worker, caller.coroutine().is_some_and(Coroutine::has_loop))
                    .and_then(|fiber| fibers.push_mut(fiber).start(id)),
            };
            if started.is_err() {
                self.fail();
            }
        }
        // Only if the runtime had no room for a worker.
        if self.workers.get() == 0 && self.has_tasks() {
            work(id)?;
        }
        while self.workers.get() > 0 {
            if !self.process.is_current() || caller.serve_others(Until::signal(&self.finished, None)).is_err() {
                self.is_stopped.set(true);
                return Err(cancelled());
            }
        }
        exception::check()
    }

    fn has_tasks(&self) -> bool {
        !self.is_stopped.get() && self.process.is_current() && self.started.get() < self.tasks.borrow().len()
    }

    fn take_tasks(&self) -> Php<()> {
        let lender = class::state::<Lender>(&self.pool_object)?;
        while self.has_tasks() {
            let pool = lender.pool()?;
            let timeout = pool.config().timeout;
            let lease = match lender.try_borrow(&pool, timeout, self.site.clone())? {
                Ok(lease) => lease,
                // Others hold the rest of the pool, and the workers that have a connection go on.
                Err(BorrowError::TimedOut(_)) if self.busy.get() > 0 => break,
                Err(BorrowError::TimedOut(_) | BorrowError::Connect(_)) if !self.has_tasks() => break,
                Err(error) => return Err(errors::borrow_failed(error, pool.config(), timeout)),
            };
            let connection = lender.connection(lease)?;
            while_lent(&connection, |_, _| if self.has_tasks() { self.run_next(&connection) } else { Ok(()) })?;
        }
        Ok(())
    }

    fn run_next(&self, connection: &Zval) -> Php<()> {
        let index = self.started.replace(self.started.get() + 1);
        let work = owned(&self.tasks.borrow()[index].work);
        self.busy.set(self.busy.get() + 1);
        let result = call(&work, &[owned(connection)]);
        self.busy.set(self.busy.get() - 1);
        // Now, as the return may at once run a worker that waits.
        self.is_stopped.set(self.is_stopped.get() || result.is_err());
        self.tasks.borrow_mut()[index].result = Some(Kept::new(result?));
        Ok(())
    }

    fn fail(&self) {
        self.is_stopped.set(true);
        let thrown = exception::catch().map(Kept::new);
        let first = self.failure.take().or(thrown);
        self.failure.replace(first);
    }
}

/// Reads all tasks before any starts, so that a bad one is refused while nothing has happened.
fn collect(given: &Zval) -> Php<Vec<Task>> {
    let tasks = iterable::to_array(given, "RustPool::parallel(): the tasks'")?;
    let closure = class::find("closure").expect("part of the engine");
    let check = |(key, work): (Zval, Zval)| {
        if !work.is_callable() {
            let key = iterable::quote_key(&key);
            return Err(throw(ce::type_error(), &format!("RustPool::parallel(): task {key} is not callable")));
        }
        // A private method can be called from here, but not from a worker.
        let work = if work.is_object() { work } else { call_static(closure, "fromcallable", &[work])? };
        Ok(Task { key: Kept::new(key), work: Kept::new(work), result: None })
    };
    tasks.array().into_iter().flat_map(entries).map(|(key, work)| check((key, owned(work)))).collect()
}
