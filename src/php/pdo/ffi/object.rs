//! Making a PDO object ours, and finding our handle in one.

use std::ffi::c_void;
use std::marker::PhantomData;
use std::mem::offset_of;
use std::ptr;
use std::rc::Rc;

use ext_php_rs::types::{ZendObject, Zval};

use super::super::classes::PDO;
use super::super::handle::{Failure, Handle};
use super::core::{core, report};
use super::dbh::{self, DriverData};
use super::shared::Shared;
use crate::php::zend::Thrown;
use crate::php::zend::bindings::*;

/// Spares PDO a walk over the parameters for each event that `stmt::on_parameter` ignores.
const SKIPPED_EVENTS: u32 = 0x7f & !(1 << PDO_PARAM_EVT_ALLOC);

/// It is not registered, so PDO only reads its name.
const DRIVER: &pdo_driver_t = &pdo_driver_t {
    driver_name: c"mysql".as_ptr(),
    driver_name_len: 5,
    api_version: PDO_DRIVER_API as _,
    db_handle_factory: None,
};

/// A PDO object, of any driver or none yet.
#[derive(Clone, Copy)]
pub struct Pdo<'a> {
    object: *const ZendObject,
    held_by: PhantomData<&'a Zval>,
}

impl<'a> Pdo<'a> {
    pub fn of(value: &'a Zval) -> Option<Self> {
        let value = value.dereference();
        value.object().filter(|object| object.instance_of(PDO.get()))?;
        // SAFETY: it is an object.
        Some(Self { object: unsafe { value.value.obj }, held_by: PhantomData }).filter(|pdo| !pdo.dbh().is_null())
    }

    /// Whether some driver, ours or another, has set it up or has begun to.
    pub fn is_open(self) -> bool {
        // SAFETY: PDO frees the `pdo_dbh_t` with its object, which `held_by` keeps alive.
        unsafe { !(*self.dbh()).methods.is_null() || !(*self.dbh()).data_source.is_null() }
    }

    pub fn handle(self) -> Option<Rc<Handle>> {
        self.data(|data| data.handle.clone())
    }

    pub fn is_shared(self) -> bool {
        self.data(|data| data.shared.is_some()) == Some(true)
    }

    /// Passes PDO's own attributes on to the objects that share its handle.
    pub fn spread_attributes(self) {
        // SAFETY: `attach` made it a member.
        self.data(|data| data.shared.as_ref().inspect(|shared| unsafe { shared.spread(self.dbh()) }).is_some());
    }

    /// After pdo_mysql's constructor `errorCode()` is null, unless an option has gone to the driver.
    pub fn begin_error_code(self, has_driver_options: bool) {
        let code = if has_driver_options { *b"00000\0" } else { [0; 6] };
        // SAFETY: PDO frees the `pdo_dbh_t` with its object, which `held_by` keeps alive.
        unsafe { (*self.dbh()).error_code = code.map(|letter| letter as _) };
    }

    /// Sets what PDO's constructor would. An earlier handle of ours goes back to its pool.
    pub fn attach(self, handle: Rc<Handle>, shared: Option<Rc<Shared>>) {
        assert!(!self.is_open() || self.handle().is_some(), "the object belongs to another driver");
        let data = Box::new(DriverData { handle, shared: shared.clone(), object: self.object });
        // SAFETY: the handle is empty or ours, no callback keeps a borrow of its data, and `close` ends its membership.
        unsafe {
            if self.is_open() {
                dbh::close(self.dbh());
            }
            (*self.dbh()).driver_data = Box::into_raw(data).cast::<c_void>();
            (*self.dbh()).methods = &raw const dbh::METHODS;
            self.set_defaults();
            shared.inspect(|shared| shared.join(self.dbh()));
        }
    }

    /// Throws what PDO would throw in its exception mode, whatever the mode is.
    pub fn throw(self, handle: &Handle, failure: Failure) -> Thrown {
        // SAFETY: the handle is live, and its mode is back before any PHP code runs.
        unsafe {
            if !matches!(failure, Failure::Thrown) {
                report::<()>(&raw mut (*self.dbh()).error_code, &handle.error, || Err(failure));
                self.in_exception_mode(|| (core().handle_error)(self.dbh(), ptr::null_mut()));
            }
        }
        Thrown
    }

    /// Runs `work` with the error mode that throws.
    pub fn in_exception_mode<R>(self, work: impl FnOnce() -> R) -> R {
        // SAFETY: PDO frees the `pdo_dbh_t` with its object, which `held_by` keeps alive. It is looked up anew after
        // `work`, which may run PHP code.
        let replace = |mode| unsafe { (&raw mut (*self.dbh()).error_mode).replace(mode) };
        let mode = replace(PDO_ERRMODE_EXCEPTION as _);
        let outcome = work();
        replace(mode);
        outcome
    }

    /// Read anew each time: the constructor of a persistent PDO replaces it.
    fn dbh(self) -> *mut pdo_dbh_t {
        // SAFETY: every instance of PDO is the tail of a `pdo_dbh_object_t`.
        unsafe { (*self.object.byte_sub(offset_of!(pdo_dbh_object_t, std)).cast::<pdo_dbh_object_t>()).inner }
    }

    /// `read` must run no PHP code.
    fn data<R>(self, read: impl FnOnce(&DriverData) -> R) -> Option<R> {
        // SAFETY: only `attach` sets our methods, together with the data.
        unsafe {
            ptr::eq((*self.dbh()).methods, &raw const dbh::METHODS).then(|| read(&*(*self.dbh()).driver_data.cast()))
        }
    }

    fn set_defaults(self) {
        // SAFETY: the borrow ends before anything else can run.
        let dbh = unsafe { &mut *self.dbh() };
        dbh.driver = ptr::from_ref(DRIVER).cast_mut();
        dbh.error_mode = PDO_ERRMODE_EXCEPTION as _;
        dbh.default_fetch_type = PDO_FETCH_BOTH as _;
        dbh.set_auto_commit(true as _);
        dbh.set_alloc_own_columns(true as _);
        #[cfg(not(php85))]
        {
            dbh.set_max_escaped_char_length(2);
            dbh.set_skip_param_evt(SKIPPED_EVENTS);
        }
        #[cfg(php85)]
        {
            (dbh.max_escaped_char_length, dbh.skip_param_evt) = (2, SKIPPED_EVENTS as u8);
        }
    }
}
