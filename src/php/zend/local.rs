//! State of PHP's thread that holds PHP values.

use std::cell::RefCell;
use std::mem::ManuallyDrop;
use std::thread::LocalKey;

/// Never dropped: a C `exit()` in the middle of a request must not run PHP's destructors.
pub struct Local<T>(ManuallyDrop<RefCell<T>>);

impl<T> Local<T> {
    pub const fn new(value: T) -> Self {
        Self(ManuallyDrop::new(RefCell::new(value)))
    }
}

pub trait Visit<T> {
    /// No PHP code may run inside `work`, so a value that may be the last must be dropped after it.
    fn visit<R>(&'static self, work: impl FnOnce(&mut T) -> R) -> R;
}

impl<T> Visit<T> for LocalKey<Local<T>> {
    fn visit<R>(&'static self, work: impl FnOnce(&mut T) -> R) -> R {
        self.with(|local| work(&mut local.0.borrow_mut()))
    }
}
