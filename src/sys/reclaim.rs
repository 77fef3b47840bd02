//! A cell whose value can be taken back from a coroutine that died while it used the value.

use std::cell::{Cell, UnsafeCell};

/// Proof that no suspended or skipped stack frame of this thread will ever run again.
pub struct FramesGone(());

impl FramesGone {
    /// # Safety
    /// The claim must be true for every frame that is inside `Reclaimable::with`.
    pub unsafe fn assume() -> Self {
        Self(())
    }
}

pub struct Reclaimable<T> {
    value: UnsafeCell<T>,
    busy: Cell<bool>,
}

struct Release<'a>(&'a Cell<bool>);

impl Drop for Release<'_> {
    fn drop(&mut self) {
        self.0.set(false);
    }
}

impl<T> Reclaimable<T> {
    pub fn new(value: T) -> Self {
        Self { value: UnsafeCell::new(value), busy: Cell::new(false) }
    }

    pub fn is_busy(&self) -> bool {
        self.busy.get()
    }

    /// Lends the value to `work`, which may suspend. `None` if another frame has it.
    pub fn with<R>(&self, work: impl FnOnce(&mut T) -> R) -> Option<R> {
        if self.busy.replace(true) {
            return None;
        }
        let _release = Release(&self.busy);
        // SAFETY: the flag admits one frame at a time, and only a dead one loses it early.
        Some(work(unsafe { &mut *self.value.get() }))
    }

    pub fn reclaim(&self, _proof: &FramesGone) {
        self.busy.set(false);
    }
}
