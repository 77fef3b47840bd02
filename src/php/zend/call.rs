//! Calling PHP code. Any of these may suspend the coroutine, or never return after a fatal error.

use std::ptr;

use ext_php_rs::ffi::zend_function;
use ext_php_rs::types::{ZendObject, Zval};
use ext_php_rs::zend::{ClassEntry, ce};

use super::class::find_method;
use super::exception::{check, throw};
use super::{Php, bindings, owned, string};

pub fn call(callable: &Zval, arguments: &[Zval]) -> Php<Zval> {
    let (callable, mut result) = (ptr::from_ref(callable).cast_mut(), Zval::new());
    let (count, arguments) = (arguments.len() as u32, arguments.as_ptr().cast_mut());
    // SAFETY: the engine checks the callable and copies the arguments; none is passed by reference.
    unsafe {
        bindings::_call_user_function_impl(ptr::null_mut(), callable, &mut result, count, arguments, ptr::null_mut())
    };
    check().map(|()| owned(&result))
}

/// What an object's `__toString()` gives, if it has one.
pub fn to_string(object: &Zval) -> Php<Option<Zval>> {
    let has_one = object.object().is_some_and(|object| find_method(object.get_class_entry(), "__tostring").is_some());
    has_one.then(|| call_method(object, "__tostring", &[])).transpose()
}

pub fn call_function(name: &str, arguments: &[Zval]) -> Php<Zval> {
    call(&string(name), arguments)
}

/// `name` is in lower case, here and below.
pub fn call_method(object: &Zval, name: &str, arguments: &[Zval]) -> Php<Zval> {
    // The engine takes no hold on $this, and the method could end the caller's.
    let held = owned(object);
    let object = held.object().ok_or_else(|| throw(ce::type_error(), &format!("{name}() needs an object")))?;
    invoke(object.get_class_entry(), ptr::from_ref(object).cast_mut(), name, arguments)
}

/// The method as `class` has it, whatever a child class puts in its place.
pub fn call_method_of(class: &ClassEntry, object: &Zval, name: &str, arguments: &[Zval]) -> Php<Zval> {
    let object = object.object().filter(|object| object.instance_of(class)).expect("an instance of the class");
    invoke(class, ptr::from_ref(object).cast_mut(), name, arguments)
}

pub fn call_static(class: &ClassEntry, name: &str, arguments: &[Zval]) -> Php<Zval> {
    invoke(class, ptr::null_mut(), name, arguments)
}

/// A `Closure` of a static method, private or not.
pub fn closure(class: &ClassEntry, name: &str) -> Php<Zval> {
    let (method, class, mut closure) = (method(class, name)?, ptr::from_ref(class).cast_mut(), Zval::new());
    // SAFETY: the method is this class's, and lives as long as it.
    unsafe { bindings::zend_create_fake_closure(&mut closure, method, class, class, ptr::null_mut()) };
    Ok(closure)
}

fn method(class: &ClassEntry, name: &str) -> Php<*mut zend_function> {
    let missing = || throw(ce::error(), &format!("{} has no method {name}()", class.name().unwrap_or_default()));
    find_method(class, name).ok_or_else(missing)
}

fn invoke(class: &ClassEntry, object: *mut ZendObject, name: &str, arguments: &[Zval]) -> Php<Zval> {
    let (method, class, mut result) = (method(class, name)?, ptr::from_ref(class).cast_mut(), Zval::new());
    let (count, arguments) = (arguments.len() as u32, arguments.as_ptr().cast_mut());
    // SAFETY: the method is this class's, the object is of it or null, and the arguments are copied.
    unsafe {
        bindings::zend_call_known_function(method, object, class, &mut result, count, arguments, ptr::null_mut())
    };
    check().map(|()| owned(&result))
}
