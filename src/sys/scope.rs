//! State by how long it lives and who sees it. `fork::PerProcess` is the fourth kind.
//!
//! A static must be `Sync`, and no PHP value is. So those fit only into `PerThread` and `PerRequest`, and cannot leave
//! their thread.

use std::cell::RefCell;
use std::mem::ManuallyDrop;
use std::ptr;
use std::sync::atomic::{AtomicPtr, Ordering};
use std::thread::LocalKey;

/// Set at module start-up, for all threads. A reload may start the module again in the same process.
pub struct PerStartup<T>(AtomicPtr<T>);

impl<T: Sync + 'static> PerStartup<T> {
    #[expect(clippy::new_without_default, reason = "only ever a static")]
    pub const fn new() -> Self {
        Self(AtomicPtr::new(ptr::null_mut()))
    }

    /// The former value is leaked, as a reader may still have it.
    pub fn set(&self, value: T) {
        self.0.store(Box::into_raw(value.into()), Ordering::Release);
    }

    #[inline]
    pub fn try_get(&self) -> Option<&'static T> {
        // SAFETY: the pointer is null or a leaked box.
        unsafe { self.0.load(Ordering::Acquire).as_ref() }
    }

    #[inline]
    pub fn get(&self) -> &'static T {
        self.try_get().expect("set at module start-up")
    }
}

/// For `thread_local!`. It begins as its default, and `end_request` drops it.
pub type PerRequest<T> = Local<T, true>;
/// For `thread_local!`. It begins as its default, and `end_thread` drops it.
pub type PerThread<T> = Local<T, false>;

/// Rust itself never drops it. That would happen at a C `exit()`, in the middle of a request or in a forked child.
pub struct Local<T, const ENDS_WITH_REQUEST: bool>(ManuallyDrop<RefCell<Option<T>>>);

impl<T, const ENDS_WITH_REQUEST: bool> Local<T, ENDS_WITH_REQUEST> {
    #[expect(clippy::new_without_default, reason = "only ever a constant")]
    pub const fn new() -> Self {
        Self(ManuallyDrop::new(RefCell::new(None)))
    }
}

pub trait Visit<T> {
    /// No PHP code may run inside `work`, so a value that may be the last must be dropped after it.
    fn visit<R>(&'static self, work: impl FnOnce(&mut T) -> R) -> R;
}

impl<T: Default, const ENDS_WITH_REQUEST: bool> Visit<T> for LocalKey<Local<T, ENDS_WITH_REQUEST>> {
    #[inline]
    fn visit<R>(&'static self, work: impl FnOnce(&mut T) -> R) -> R {
        let begin = || {
            let list = if ENDS_WITH_REQUEST { &OF_REQUEST } else { &OF_THREAD };
            list.with(|list| list.borrow_mut().push(self));
            T::default()
        };
        self.with(|local| work(local.0.borrow_mut().get_or_insert_with(begin)))
    }
}

trait End {
    fn end(&'static self);
}

impl<T, const ENDS_WITH_REQUEST: bool> End for LocalKey<Local<T, ENDS_WITH_REQUEST>> {
    fn end(&'static self) {
        drop(self.with(|local| local.0.take()));
    }
}

/// The values that have been used, and so have to be dropped.
type List = ManuallyDrop<RefCell<Vec<&'static dyn End>>>;

thread_local! {
    static OF_REQUEST: List = const { ManuallyDrop::new(RefCell::new(Vec::new())) };
    static OF_THREAD: List = const { ManuallyDrop::new(RefCell::new(Vec::new())) };
}

pub fn end_request() {
    end_all(&OF_REQUEST);
}

/// After `end_request`. Leaves no memory and no descriptor behind.
pub fn end_thread() {
    end_all(&OF_THREAD);
    for list in [&OF_REQUEST, &OF_THREAD] {
        list.with(|list| list.take());
    }
}

/// A drop may use another value, which then joins the list again.
fn end_all(list: &'static LocalKey<List>) {
    while let Some(local) = list.with(|list| list.borrow_mut().pop()) {
        local.end();
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use super::*;

    thread_local! {
        static SHORT: PerRequest<Vec<Arc<()>>> = const { PerRequest::new() };
        static LONG: PerThread<Vec<Arc<()>>> = const { PerThread::new() };
    }

    #[test]
    fn each_value_is_dropped_at_the_end_of_its_own_scope_and_can_be_used_again() {
        let counted = Arc::new(());
        for _ in 0..2 {
            SHORT.visit(|all| all.push(counted.clone()));
            LONG.visit(|all| all.push(counted.clone()));
            std::thread::spawn(end_request).join().unwrap();
            assert_eq!(Arc::strong_count(&counted), 3);
            end_request();
            assert_eq!((Arc::strong_count(&counted), LONG.visit(|all| all.len())), (2, 1));
            end_thread();
            assert_eq!(Arc::strong_count(&counted), 1);
        }
    }
}
