//! PDO's core, and what all callbacks from it need.

use std::cell::RefCell;
use std::ffi::{CStr, c_char, c_int};

use ext_php_rs::types::{ZendStr, Zval};

use super::super::handle::{Failure, Outcome};
use crate::conn;
use crate::php::zend::bindings::{pdo_dbh_t, pdo_stmt_t};
use crate::php::zend::guarded;
use crate::sys::scope::PerStartup;

/// PDO's own functions. Linking to them would fail obscurely when pdo.so is loaded after us.
pub struct Core {
    pub parse_params: unsafe extern "C" fn(*mut pdo_stmt_t, *mut ZendStr, *mut *mut ZendStr) -> c_int,
    pub set_column_count: unsafe extern "C" fn(*mut pdo_stmt_t, c_int),
    pub handle_error: unsafe extern "C" fn(*mut pdo_dbh_t, *mut pdo_stmt_t),
    pub get_bool: unsafe extern "C" fn(*mut bool, *mut Zval) -> bool,
    pub get_long: unsafe extern "C" fn(*mut i64, *mut Zval) -> bool,
}

static CORE: PerStartup<Core> = PerStartup::new();

pub fn link() {
    /// # Safety
    /// `F` must be the type of a pointer to that function.
    unsafe fn find<F>(name: &CStr) -> F {
        // SAFETY: the name is a C string, and the caller vouches for the type.
        unsafe {
            let address = libc::dlsym(libc::RTLD_DEFAULT, name.as_ptr());
            assert!(!address.is_null(), "the pdo extension does not export {name:?}");
            std::mem::transmute_copy(&address)
        }
    }
    // SAFETY: the types are those in php_pdo_driver.h and php_pdo_error.h, from 8.2 to 8.5.
    CORE.set(unsafe {
        Core {
            parse_params: find(c"pdo_parse_params"),
            set_column_count: find(c"php_pdo_stmt_set_column_count"),
            handle_error: find(c"pdo_handle_error"),
            get_bool: find(c"pdo_get_bool_param"),
            get_long: find(c"pdo_get_long_param"),
        }
    });
}

pub fn core() -> &'static Core {
    CORE.get()
}

/// Runs a callback's work. A failure is left where PDO looks for it, in `state` and `details`.
///
/// # Safety
/// `state` must be the `error_code` of a live handle or statement.
#[inline]
pub unsafe fn report<R>(
    state: *mut [c_char; 6],
    details: &RefCell<Option<conn::Error>>,
    work: impl FnOnce() -> Outcome<R>,
) -> Option<R> {
    let (code, error) = match guarded(work).ok()? {
        Ok(value) => return Some(value),
        Err(Failure::Thrown) => return None,
        Err(Failure::State(code)) => (code, None),
        Err(Failure::Server(error)) => (error.state, Some(error)),
    };
    details.replace(error);
    // SAFETY: `state` is six bytes inside a handle or statement that the running method keeps alive.
    unsafe { state.write(std::array::from_fn(|index| code.get(index).map_or(0, |letter| *letter as c_char))) };
    None
}

/// Another hold on a string of PDO's, which a second call on the same object would free.
///
/// # Safety
/// `text` must be null or a live string.
pub unsafe fn hold(text: *const ZendStr) -> Zval {
    let mut held = Zval::new();
    // SAFETY: the box stands for the hold that `shallow_clone` adds, and is then forgotten.
    unsafe {
        if let Some(text) = std::ptr::NonNull::new(text.cast_mut()) {
            held.set_zend_string(ext_php_rs::boxed::ZBox::from_raw(text.as_ptr()));
        }
    }
    std::mem::ManuallyDrop::new(held).shallow_clone()
}
