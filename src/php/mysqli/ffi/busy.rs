//! The links that wait just now. Other PHP code runs meanwhile, and must not free what mysqlnd's frames are using.

use std::collections::HashSet;

use ext_php_rs::types::Zval;
use foldhash::fast::RandomState;

use super::objects;
use crate::php::zend::{Kept, exception, guarded};
use crate::sys::scope::{PerRequest, Visit};

thread_local! {
    /// The addresses of their connections, and of the objects that are connecting.
    static BUSY: PerRequest<HashSet<usize, RandomState>> = const { PerRequest::new() };
    /// What a runtime has thrown to end a wait. mysqli throws an exception of its own on top of it.
    static INTERRUPTION: PerRequest<Option<Kept>> = const { PerRequest::new() };
}

/// `None` after a panic.
pub fn during<R>(address: usize, work: impl FnOnce() -> R) -> Option<R> {
    let is_first = BUSY.visit(|busy| busy.insert(address));
    let outcome = guarded(work).ok();
    if is_first {
        BUSY.visit(|busy| busy.remove(&address));
    }
    if let Some(thrown) = exception::peek().filter(|_| objects::mysqli_call().is_some()) {
        INTERRUPTION.visit(|slot| slot.replace(Kept::new(thrown)));
    }
    outcome
}

#[inline]
pub fn has_any() -> bool {
    BUSY.visit(|busy| !busy.is_empty())
}

pub fn has(address: usize) -> bool {
    BUSY.visit(|busy| busy.contains(&address))
}

#[inline]
pub fn take_interruption() -> Option<Zval> {
    INTERRUPTION.visit(Option::take).map(|thrown| thrown.shallow_clone())
}
