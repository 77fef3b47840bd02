//! Permits, handed out by the same queue as connections.

use std::cell::{Cell, RefCell};
use std::time::Duration;

use super::queue::{Queue, Waiter};
use crate::sys::wait::{self, Interrupted, Scheduler, Until};

pub struct Semaphore {
    permits: usize,
    free: Cell<usize>,
    queue: RefCell<Queue<()>>,
}

impl Semaphore {
    pub fn new(permits: usize) -> Self {
        Self { permits, free: Cell::new(permits), queue: RefCell::default() }
    }

    pub fn acquire(&self, scheduler: &dyn Scheduler, timeout: Option<Duration>) -> Result<(), Interrupted> {
        if let Some(left) = self.free.get().checked_sub(1) {
            self.free.set(left);
            return Ok(());
        }
        // Only this thread could release a permit, so blocking it for ever would be just that.
        if timeout == Some(Duration::ZERO) || timeout.is_none() && scheduler.blocks() {
            return Err(Interrupted::TimedOut);
        }
        let waiter = Waiter::next();
        let deadline = wait::deadline(timeout);
        let signal = self.queue.borrow_mut().join(waiter, ());
        loop {
            let Err(why) = scheduler.wait(Until::signal(&signal, deadline)) else {
                match self.queue.borrow_mut().collect(waiter) {
                    Some(()) => return Ok(()),
                    None => continue,
                }
            };
            let granted = self.queue.borrow_mut().leave(waiter).is_some();
            if granted && why == Interrupted::TimedOut {
                return Ok(());
            }
            if granted {
                self.release();
            }
            return Err(why);
        }
    }

    /// False if no permit is out.
    pub fn release(&self) -> bool {
        if self.free.get() == self.permits {
            return false;
        }
        let granted = self.queue.borrow_mut().grant(());
        match granted {
            Some(signal) => signal.raise(),
            None => self.free.set(self.free.get() + 1),
        }
        true
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::sys::wait::Blocking;

    /// Forces the race: the permit is granted at the very moment at which the wait is interrupted.
    struct ReleasesThen<'a>(&'a Semaphore, Interrupted);

    impl Scheduler for ReleasesThen<'_> {
        fn wait(&self, _: Until) -> Result<(), Interrupted> {
            assert!(self.0.release());
            Err(self.1)
        }
    }

    #[test]
    fn a_permit_granted_as_the_wait_ends_is_not_lost() {
        let semaphore = Semaphore::new(1);
        let try_acquire = || semaphore.acquire(&Blocking, Some(Duration::ZERO));
        assert_eq!(try_acquire(), Ok(()));
        assert_eq!(semaphore.acquire(&ReleasesThen(&semaphore, Interrupted::TimedOut), None), Ok(()));
        assert_eq!(try_acquire(), Err(Interrupted::TimedOut));
        assert_eq!(
            semaphore.acquire(&ReleasesThen(&semaphore, Interrupted::Cancelled), None),
            Err(Interrupted::Cancelled)
        );
        assert!(!semaphore.release());
        assert_eq!(try_acquire(), Ok(()));
    }
}
