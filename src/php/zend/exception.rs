//! Throwing and catching.

use std::ptr;

use ext_php_rs::types::{ZendObject, Zval};
use ext_php_rs::zend::{ClassEntry, ce};

pub use super::engine::check;
use super::engine::globals;
use super::{Thrown, bindings, class_of, instantiate, owned, string};

fn pending() -> *mut ZendObject {
    // SAFETY: a plain read on PHP's thread.
    unsafe { (*globals()).exception }
}

pub fn throw(class: &ClassEntry, message: &str) -> Thrown {
    throw_with(class, message, [])
}

/// An exception that is already pending stays: it is the cause, or an `exit`.
pub fn throw_with<const N: usize>(
    class: &ClassEntry,
    message: impl AsRef<[u8]>,
    properties: [(&str, Zval); N],
) -> Thrown {
    let Ok(exception) = check().and_then(|()| instantiate(class)) else { return Thrown };
    for (name, mut value) in [("message", string(message))].into_iter().chain(properties) {
        let scope = ptr::from_ref(class).cast_mut();
        // SAFETY: `instantiate` gave an object of this class, and the engine copies the value.
        unsafe {
            bindings::zend_update_property(scope, exception.value.obj, name.as_ptr().cast(), name.len(), &mut value)
        };
    }
    rethrow(exception)
}

pub fn rethrow(exception: Zval) -> Thrown {
    let mut exception = std::mem::ManuallyDrop::new(exception);
    // SAFETY: the engine checks that it is a Throwable, and takes over our hold on it.
    unsafe { bindings::zend_throw_exception_object(&mut *exception) };
    Thrown
}

/// Catches the pending exception. One that stands for `exit`, or for a Fiber's end, must go on.
pub fn catch() -> Option<Zval> {
    // SAFETY: a pending exception is a live object, and the engine's hold on it becomes ours.
    unsafe {
        let object = pending().as_mut()?;
        if bindings::zend_is_unwind_exit(object) || bindings::zend_is_graceful_exit(object) {
            return None;
        }
        (*globals()).exception = ptr::null_mut();
        let mut exception = Zval::new();
        exception.set_object(object);
        object.gc.refcount -= 1;
        Some(exception)
    }
}

/// The pending exception, which stays so.
pub fn peek() -> Option<Zval> {
    let mut exception = Zval::new();
    // SAFETY: a pending exception is a live object.
    exception.set_object(unsafe { pending().as_mut() }?);
    Some(exception)
}

/// Makes one that was pending earlier in this internal call the pending one again.
pub fn replace(exception: Zval) {
    let exception = std::mem::ManuallyDrop::new(exception);
    // SAFETY: it is an object. The engine takes over our hold on it, and its hold on the later one is released once.
    unsafe {
        let later = ptr::replace(&raw mut (*globals()).exception, exception.value.obj);
        if !later.is_null() {
            ext_php_rs::ffi::ext_php_rs_zend_object_release(later);
        }
    }
}

/// Lets `tidy_up` call PHP while an exception is pending. That one wins over any that it throws.
pub fn set_aside<R>(tidy_up: impl FnOnce() -> R) -> R {
    // SAFETY: we are inside an internal call, so the engine looks at the exception only on return.
    let (first, thrown_at) = unsafe {
        (ptr::replace(&raw mut (*globals()).exception, ptr::null_mut()), (*globals()).opline_before_exception)
    };
    let outcome = tidy_up();
    if !first.is_null() {
        // SAFETY: the internal call is still running, and the engine's hold on a second exception is released once.
        unsafe {
            let second = ptr::replace(&raw mut (*globals()).exception, first);
            if !second.is_null() {
                ext_php_rs::ffi::ext_php_rs_zend_object_release(second);
            }
            // The engine finds the `catch` by this, and any throw in between has overwritten it.
            (*globals()).opline_before_exception = thrown_at;
        }
    }
    outcome
}

/// A property that is public or belongs to `Exception` or `Error`; null if it is not there.
pub fn property(exception: &Zval, name: &str) -> Zval {
    let Some(class) = class_of(exception) else { return Zval::new() };
    let base = if class.instance_of(ce::exception()) { ce::exception() } else { ce::error() };
    let (scope, mut made) = (ptr::from_ref(base).cast_mut(), Zval::new());
    // SAFETY: it is an object, and the answer points into it, at `made` or at a static null.
    owned(unsafe {
        &*bindings::zend_read_property(scope, exception.value.obj, name.as_ptr().cast(), name.len(), true, &mut made)
    })
}
