//! Finding and declaring classes, and Rust state in their objects.
//!
//! The crate's `#[php_class]` cannot extend PDO, and would let two coroutines alias `&mut self`.

use std::any::Any;
use std::cell::OnceCell;
use std::ffi::c_int;
use std::mem::offset_of;
use std::ptr;
use std::rc::{Rc, Weak};
use std::sync::atomic::{AtomicPtr, Ordering::Relaxed};

use ext_php_rs::builders::ClassBuilder;
use ext_php_rs::ffi::{self, HashTable, zend_function, zend_object_handlers};
use ext_php_rs::types::{ZendObject, ZendStr, Zval};
use ext_php_rs::zend::{ClassEntry, ce};

use super::exception::throw;
use super::{Kept, Php, bindings, entries, guarded};

static HANDLERS: AtomicPtr<zend_object_handlers> = AtomicPtr::new(ptr::null_mut());

/// An internal class, set at each module start-up.
pub struct Class(AtomicPtr<ClassEntry>);

impl Class {
    pub const fn new() -> Self {
        Self(AtomicPtr::new(ptr::null_mut()))
    }

    pub fn set(&self, class: Option<&'static ClassEntry>) {
        self.0.store(class.map_or(ptr::null(), ptr::from_ref).cast_mut(), Relaxed);
    }

    pub fn try_get(&self) -> Option<&'static ClassEntry> {
        // SAFETY: internal classes live until the engine shuts down.
        unsafe { self.0.load(Relaxed).as_ref() }
    }

    pub fn get(&self) -> &'static ClassEntry {
        self.try_get().expect("set at module start-up")
    }
}

fn class_table() -> &'static HashTable {
    // SAFETY: the table exists from before any module starts.
    unsafe { &*(*ffi::ext_php_rs_compiler_globals()).class_table }
}

pub(super) fn find_pointer<T>(table: &HashTable, key: &str) -> Option<*mut T> {
    // SAFETY: the tables of classes, methods, modules and settings hold pointers.
    unsafe {
        bindings::zend_hash_str_find(table, key.as_ptr().cast(), key.len()).as_ref().map(|found| found.value.ptr.cast())
    }
}

/// By lower-case name, without autoloading.
pub fn find(name: &str) -> Option<&'static ClassEntry> {
    // SAFETY: a class outlives the request that can see it.
    find_pointer(class_table(), name).map(|class| unsafe { &*class })
}

pub fn find_method(class: &ClassEntry, name: &str) -> Option<*mut zend_function> {
    find_pointer(&class.function_table, name)
}

pub fn function_table() -> &'static HashTable {
    // SAFETY: the table exists from before any module starts.
    unsafe { &*(*ffi::ext_php_rs_compiler_globals()).function_table }
}

pub fn find_function(name: &str) -> Option<*mut zend_function> {
    find_pointer(function_table(), name)
}

pub fn has_extension(name: &str) -> bool {
    extension(name).is_some()
}

pub fn extension(name: &str) -> Option<*mut ffi::zend_module_entry> {
    // SAFETY: the registry changes only while a module is being loaded.
    find_pointer(unsafe { &*ptr::addr_of!(bindings::module_registry) }, name)
}

pub fn descendants(parent: &ClassEntry) -> Vec<&'static ClassEntry> {
    // SAFETY: the class table holds pointers to classes, which outlive the request that can see them.
    let classes = entries(class_table()).map(|(_, class)| unsafe { &*class.value.ce });
    classes.filter(|class| class.instance_of(parent)).collect()
}

pub fn is_internal(class: &ClassEntry) -> bool {
    class.type_ as u32 == bindings::ZEND_INTERNAL_CLASS
}

/// The integer constants of an internal class.
pub fn constants(class: &ClassEntry) -> Vec<(String, i64)> {
    let read = |(name, constant): (Zval, &Zval)| {
        // SAFETY: the entry points at a `zend_class_constant`, which starts with its value.
        Some((name.string()?, unsafe { &*constant.value.ptr.cast::<Zval>() }.long()?))
    };
    entries(&class.constants_table).filter_map(read).collect()
}

/// The engine's own pointer. A write through one made from a shared reference may be optimised away.
fn writable(class: &ClassEntry) -> *mut ClassEntry {
    find_pointer(class_table(), &class.name().unwrap_or_default().to_ascii_lowercase()).expect("a declared class")
}

/// Only at module start-up, as are the functions up to `give_state`.
pub fn declare_constant(class: &ClassEntry, name: &str, value: i64) {
    let class = writable(class);
    // SAFETY: at start-up nothing else uses the class, and the engine copies the name.
    unsafe { bindings::zend_declare_class_constant_long(class, name.as_ptr().cast(), name.len(), value) };
}

pub fn register(name: &str, describe: impl FnOnce(ClassBuilder) -> ClassBuilder) -> &'static ClassEntry {
    // The engine points into the argument tables for as long as it runs.
    let builder = describe(ClassBuilder::new(name)).registration(|_, arguments| std::mem::forget(arguments));
    builder.register().unwrap_or_else(|error| panic!("cannot declare {name}: {error}"));
    find(&name.to_ascii_lowercase()).expect("just registered")
}

/// Keeps an argument out of stack traces.
pub fn mark_sensitive(class: &ClassEntry, method: &str, position: u32) {
    let method = find_method(class, method).expect("declared by the caller");
    let name = ZendStr::new_interned("SensitiveParameter", true).into_raw();
    let flags = bindings::ZEND_ATTRIBUTE_PERSISTENT;
    // SAFETY: at start-up nothing else uses the method.
    unsafe { bindings::zend_add_attribute(&raw mut (*method).common.attributes, name, 0, flags, position + 1, 0) };
}

#[repr(C)]
struct Object {
    state: OnceCell<Box<dyn Any>>,
    /// A value that the garbage collector is shown.
    held: OnceCell<Rc<Kept>>,
    /// Last, as the properties follow it.
    php: ZendObject,
}

/// Gives the class's objects room for `construct`, and forbids `clone` and `serialize`.
pub fn give_state(class: &ClassEntry) {
    let class = writable(class);
    // SAFETY: at start-up the class has no objects and no children yet.
    unsafe {
        if HANDLERS.load(Relaxed).is_null() {
            let mut handlers = ptr::addr_of!(bindings::std_object_handlers).read();
            handlers.offset = offset_of!(Object, php) as i32;
            handlers.free_obj = Some(free);
            handlers.get_gc = Some(show_held);
            handlers.clone_obj = None;
            HANDLERS.store(Box::into_raw(handlers.into()), Relaxed);
        }
        (*class).__bindgen_anon_2.create_object = Some(create);
        (*class).ce_flags |= bindings::ZEND_ACC_NOT_SERIALIZABLE;
    }
}

unsafe extern "C" fn create(class: *mut ClassEntry) -> *mut ZendObject {
    // SAFETY: the allocation has room for an `Object` and the class's properties.
    unsafe {
        let object = ffi::ext_php_rs_zend_object_alloc(size_of::<Object>(), class).cast::<Object>();
        (&raw mut (*object).state).write(OnceCell::new());
        (&raw mut (*object).held).write(OnceCell::new());
        let php = &raw mut (*object).php;
        bindings::zend_object_std_init(php, class);
        bindings::object_properties_init(php, class);
        (*php).handlers = HANDLERS.load(Relaxed);
        php
    }
}

unsafe extern "C" fn free(php: *mut ZendObject) {
    // SAFETY: `create` made the object, and no method of it can run any more.
    unsafe {
        let object = php.byte_sub(offset_of!(Object, php)).cast::<Object>();
        let state = ((*object).state.take(), (*object).held.take());
        let _thrown = guarded(|| drop(state));
        bindings::zend_object_std_dtor(php);
    }
}

unsafe extern "C" fn show_held(php: *mut ZendObject, values: *mut *mut Zval, count: *mut c_int) -> *mut HashTable {
    // SAFETY: `create` made the object, which owns the value, and the engine passes room for both answers.
    unsafe {
        let Some(held) = (*php.byte_sub(offset_of!(Object, php)).cast::<Object>()).held.get() else {
            return bindings::zend_std_get_gc(php, values, count);
        };
        (*values, *count) = (ptr::from_ref::<Zval>(held).cast_mut(), 1);
        bindings::zend_std_get_properties(php)
    }
}

fn cells(this: &Zval) -> (&OnceCell<Box<dyn Any>>, &OnceCell<Rc<Kept>>) {
    assert!(this.is_object() && this.object().is_some_and(|php| ptr::eq(php.handlers, HANDLERS.load(Relaxed))));
    // SAFETY: only `create` gives an object these handlers.
    unsafe {
        let object = this.value.obj.byte_sub(offset_of!(Object, php)).cast::<Object>();
        (&(*object).state, &(*object).held)
    }
}

fn cell(this: &Zval) -> &OnceCell<Box<dyn Any>> {
    cells(this).0
}

/// Has the object own one value, so that a cycle through it can be collected. A later one is not taken.
pub fn hold(this: &Zval, value: Kept) -> Weak<Kept> {
    let value = Rc::new(value);
    let weak = Rc::downgrade(&value);
    let _the_first_stays = cells(this).1.set(value);
    weak
}

fn misuse(this: &Zval, what: &str) -> super::Thrown {
    let name = super::class_of(this).and_then(ClassEntry::name).unwrap_or_default();
    throw(ce::error(), &format!("{name} {what}"))
}

pub fn construct<T: Any>(this: &Zval, make: impl FnOnce() -> Php<T>) -> Php<Zval> {
    let twice = || misuse(this, "is already constructed; make a new object instead");
    if cell(this).get().is_some() {
        return Err(twice());
    }
    cell(this).set(Box::new(make()?)).map(|()| Zval::new()).map_err(|_| twice())
}

pub fn state<T: Any>(this: &Zval) -> Php<&T> {
    let state = cell(this).get().and_then(|state| state.downcast_ref());
    state.ok_or_else(|| misuse(this, "is not initialized, because its constructor was not called"))
}
