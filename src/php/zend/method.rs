//! Being called by PHP: the entry to a method, and its arguments.

use std::ffi::{CStr, c_char};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::ptr;

use ext_php_rs::types::{ZendHashTable, ZendStr, Zval};
use ext_php_rs::zend::{ClassEntry, ExecuteData, ce};

use super::exception::throw;
use super::{Php, Thrown, bindings, owned};

pub type Handler = extern "C" fn(&mut ExecuteData, &mut Zval);

/// Makes a `Handler` of a `fn(&Arguments) -> Php<Zval>`.
macro_rules! handler {
    ($body:expr) => {{
        extern "C" fn enter(frame: &mut ext_php_rs::zend::ExecuteData, result: &mut ext_php_rs::types::Zval) {
            $crate::php::zend::run_method(frame, result, $body);
        }
        enter
    }};
}
pub(crate) use handler;

/// Turns a panic into an `Error`: unwinding into the engine would abort the process.
#[inline]
pub fn guarded<R>(work: impl FnOnce() -> R) -> Php<R> {
    catch_unwind(AssertUnwindSafe(work))
        .map_err(|_| throw(ce::error(), "RustPool hit an internal error; the details are on stderr"))
}

pub fn run_method(frame: &mut ExecuteData, result: &mut Zval, body: impl FnOnce(&Arguments) -> Php<Zval>) {
    // Called as a callback, a method has no hold on $this, and the user's code could end the last one.
    let _this = frame.This.is_object().then(|| owned(&frame.This));
    if let Ok(Ok(value)) = guarded(|| body(&Arguments::new(frame)?)) {
        *result = value;
    }
}

/// Converts as the engine's own functions do, by the caller's `strict_types`. Positions start at 0,
/// and `None` is an argument that was left out or, where that is allowed, null.
pub struct Arguments<'a> {
    frame: &'a ExecuteData,
    count: usize,
}

impl<'a> Arguments<'a> {
    pub fn new(frame: &'a ExecuteData) -> Php<Self> {
        // SAFETY: the frame is that of a running internal function.
        unsafe {
            let (count, function) = (frame.This.u2.num_args, &(*frame.func).common);
            if !(function.required_num_args..=function.num_args).contains(&count) {
                bindings::zend_wrong_parameters_count_error(function.required_num_args, function.num_args);
                return Err(Thrown);
            }
            Ok(Self { frame, count: count as usize })
        }
    }

    /// `$this`; not an object in a static method.
    pub fn this(&self) -> &'a Zval {
        &self.frame.This
    }

    /// The class of `$this`, or the one that a static method was called on.
    pub fn class(&self) -> &'static ClassEntry {
        // SAFETY: a method's frame holds either an object or a class.
        self.this().object().map_or_else(|| unsafe { &*self.frame.This.value.ce }, |this| this.get_class_entry())
    }

    pub fn raw(&self, position: usize) -> Option<&'a Zval> {
        // SAFETY: the frame holds `count` arguments until the method returns.
        self.slot(position).map(|slot| unsafe { &*slot })
    }

    pub fn int(&self, position: usize) -> Php<Option<i64>> {
        self.parse(position, c"l", 0, ptr::null_mut())
    }

    pub fn int_or_null(&self, position: usize) -> Php<Option<i64>> {
        if self.is_null(position) { Ok(None) } else { self.parse(position, c"l!", 0, &mut false) }
    }

    pub fn float_or_null(&self, position: usize) -> Php<Option<f64>> {
        if self.is_null(position) { Ok(None) } else { self.parse(position, c"d!", 0.0, &mut false) }
    }

    pub fn bytes(&self, position: usize) -> Php<Option<&'a [u8]>> {
        let text = self.parse(position, c"S", ptr::null::<ZendStr>(), ptr::null_mut())?;
        // SAFETY: the string is the argument, converted in place.
        Ok(text.map(|text| unsafe { &*text }.as_bytes()))
    }

    pub fn bytes_or_null(&self, position: usize) -> Php<Option<&'a [u8]>> {
        if self.is_null(position) { Ok(None) } else { self.bytes(position) }
    }

    pub fn array(&self, position: usize) -> Php<Option<&'a ZendHashTable>> {
        self.parse(position, c"a", ptr::null::<Zval>(), ptr::null_mut())?;
        Ok(self.raw(position).and_then(Zval::array))
    }

    pub fn array_or_null(&self, position: usize) -> Php<Option<&'a ZendHashTable>> {
        self.parse(position, c"a!", ptr::null::<Zval>(), ptr::null_mut())?;
        Ok(self.raw(position).and_then(Zval::array))
    }

    /// A required argument for which `fits` holds.
    pub fn checked(&self, position: usize, must_be: &CStr, fits: impl FnOnce(&Zval) -> bool) -> Php<Zval> {
        if let Some(argument) = self.raw(position).filter(|argument| fits(argument)) {
            return Ok(owned(argument));
        }
        let must_be: *const c_char = must_be.as_ptr();
        // SAFETY: the format takes the one C string.
        unsafe { bindings::zend_argument_type_error(position as u32 + 1, c"must be %s".as_ptr(), must_be) };
        Err(Thrown)
    }

    pub fn callable(&self, position: usize) -> Php<Zval> {
        self.checked(position, c"a valid callback", Zval::is_callable)
    }

    pub fn is_null(&self, position: usize) -> bool {
        self.raw(position).is_none_or(Zval::is_null)
    }

    fn slot(&self, position: usize) -> Option<*mut Zval> {
        // SAFETY: the position is among the arguments that were passed.
        (position < self.count).then(|| unsafe { self.frame.zend_call_arg(position) }.map(ptr::from_mut))?
    }

    fn parse<T>(&self, position: usize, spec: &CStr, mut parsed: T, is_null: *mut bool) -> Php<Option<T>> {
        let Some(slot) = self.slot(position) else { return Ok(None) };
        // SAFETY: `parsed` is of the type that `spec` writes, and `is_null` is valid if it has a `!` after a number.
        let status = unsafe {
            bindings::zend_parse_parameter(0, position as u32 + 1, slot, spec.as_ptr(), &mut parsed, is_null)
        };
        if status == 0 { Ok(Some(parsed)) } else { Err(Thrown) }
    }
}
