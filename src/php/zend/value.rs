//! Making and holding PHP values.

use std::cell::Cell;
use std::ffi::{CStr, c_char};
use std::mem::ManuallyDrop;
use std::ptr;

use ext_php_rs::convert::IntoZval;
use ext_php_rs::types::{ZendHashTable, ZendStr, Zval};
use ext_php_rs::zend::ClassEntry;

use super::bindings;
use super::thrown::{Php, Thrown};

thread_local! {
    /// How many this thread has ended.
    static REQUEST: Cell<u64> = const { Cell::new(0) };
}

/// A value in a Rust structure that a fatal error may leave behind. Once its request is over,
/// dropping it does nothing: the engine has freed it.
pub struct Kept(ManuallyDrop<Zval>, u64);

impl Kept {
    pub fn new(value: Zval) -> Self {
        Self(ManuallyDrop::new(value), REQUEST.get())
    }

    pub fn end_request() {
        REQUEST.set(REQUEST.get() + 1);
    }
}

impl std::ops::Deref for Kept {
    type Target = Zval;

    fn deref(&self) -> &Zval {
        assert!(self.1 == REQUEST.get(), "a value outlived its request");
        &self.0
    }
}

impl Clone for Kept {
    fn clone(&self) -> Self {
        Self::new(self.shallow_clone())
    }
}

impl Drop for Kept {
    fn drop(&mut self) {
        if self.1 == REQUEST.get() {
            self.0.set_null();
        }
    }
}

/// For numbers, booleans, `()` and options of them.
pub fn value(scalar: impl IntoZval) -> Zval {
    scalar.into_zval(false).unwrap_or_default()
}

#[inline]
pub fn string(bytes: impl AsRef<[u8]>) -> Zval {
    let mut value = Zval::new();
    value.set_zend_string(ZendStr::new(bytes, false));
    value
}

/// Empty for what is no string.
pub fn bytes(text: &Zval) -> &[u8] {
    text.zend_str().map_or(&[], ZendStr::as_bytes)
}

/// Another hold on the value, behind any PHP reference.
pub fn owned(value: &Zval) -> Zval {
    value.dereference().shallow_clone()
}

/// An entry whose key is null is appended.
pub fn array(entries: impl IntoIterator<Item = (Zval, Zval)>) -> Zval {
    let mut table = ZendHashTable::new();
    entries.into_iter().for_each(|(key, value)| insert(&mut table, &key, value));
    let mut value = Zval::new();
    value.set_hashtable(table);
    value
}

pub fn insert(table: &mut ZendHashTable, key: &Zval, value: Zval) {
    let _only_fails_when_full = match (key.long(), key.zend_str()) {
        (Some(index), _) => table.insert_at_index(index, value),
        (_, Some(name)) => table.insert(name, value),
        _ => table.push(value),
    };
}

/// The crate's own iterator panics on a key that is not UTF-8.
pub fn entries(table: &ZendHashTable) -> impl Iterator<Item = (Zval, &Zval)> {
    let mut cursor = table.iter();
    std::iter::from_fn(move || cursor.next_zval().map(|(key, value)| (key, value.dereference())))
}

/// A new object whose constructor has not run.
pub fn instantiate(class: &ClassEntry) -> Php<Zval> {
    let mut object = Zval::new();
    // SAFETY: the engine fills in an empty value, or throws and leaves it null.
    unsafe { bindings::object_init_ex(&mut object, ptr::from_ref(class).cast_mut()) };
    if object.is_object() { Ok(object) } else { Err(Thrown) }
}

pub fn class_of(value: &Zval) -> Option<&'static ClassEntry> {
    Some(value.object()?.get_class_entry())
}

/// # Safety
/// `text` must be null or a C string.
pub unsafe fn copy_c_string(text: *const c_char) -> Option<Vec<u8>> {
    // SAFETY: as the caller has vouched.
    if text.is_null() { None } else { Some(unsafe { CStr::from_ptr(text) }.to_bytes().into()) }
}
