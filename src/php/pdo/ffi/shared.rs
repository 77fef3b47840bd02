//! A handle that several PDO objects share, with the attributes that PDO keeps in each of them.

use std::cell::{Cell, RefCell};
use std::collections::BTreeSet;
use std::rc::Rc;

use super::super::handle::Handle;
use crate::php::zend::bindings::*;

#[derive(Clone, Copy, PartialEq)]
struct Attributes {
    error_mode: pdo_error_mode,
    case: pdo_case_conversion,
    fetch_mode: pdo_fetch_type,
    oracle_nulls: u32,
    stringify: bool,
}

/// The connection goes back when the last hold on this ends.
pub struct Shared {
    pub handle: Rc<Handle>,
    members: RefCell<BTreeSet<*mut pdo_dbh_t>>,
    attributes: Cell<Option<Attributes>>,
}

impl Shared {
    pub fn new(handle: Handle) -> Rc<Self> {
        Rc::new(Self { handle: handle.into(), members: RefCell::default(), attributes: Cell::default() })
    }

    /// As in PDO's constructor, all attributes but the error mode are taken over.
    ///
    /// # Safety
    /// `dbh` must be live until `leave` is called with it.
    pub(super) unsafe fn join(&self, dbh: *mut pdo_dbh_t) {
        self.members.borrow_mut().insert(dbh);
        // SAFETY: the caller vouches for it.
        unsafe {
            self.attributes
                .get()
                .inspect(|all| Attributes { error_mode: Attributes::read(dbh).error_mode, ..*all }.write(dbh));
            self.spread(dbh);
        }
    }

    /// From PHP 8.4.27, PDO does so for the last member only.
    pub(super) fn rolls_back_at_free(&self) -> bool {
        !cfg!(php84) || self.members.borrow().len() == 1
    }

    pub(super) fn leave(&self, dbh: *mut pdo_dbh_t) {
        self.members.borrow_mut().remove(&dbh);
    }

    /// Gives all members the attributes of this one.
    ///
    /// # Safety
    /// `dbh` must be a member.
    pub(super) unsafe fn spread(&self, dbh: *mut pdo_dbh_t) {
        // SAFETY: members are live, and no PHP code runs here.
        unsafe {
            let attributes = Attributes::read(dbh);
            if self.attributes.replace(Some(attributes)) != Some(attributes) {
                self.members.borrow().iter().for_each(|member| attributes.write(*member));
            }
        }
    }
}

impl Drop for Shared {
    fn drop(&mut self) {
        self.handle.release();
    }
}

#[allow(clippy::unnecessary_cast, reason = "the types of these fields differ between versions of PHP")]
impl Attributes {
    /// # Safety
    /// `dbh` must be live, here and below.
    unsafe fn read(dbh: *mut pdo_dbh_t) -> Self {
        // SAFETY: the caller vouches for it, and the borrow ends here.
        let dbh = unsafe { &*dbh };
        #[cfg(not(php85))]
        let oracle_nulls = dbh.oracle_nulls();
        #[cfg(php85)]
        let oracle_nulls = dbh.oracle_nulls.into();
        let (error_mode, case, fetch_mode) = (dbh.error_mode as _, dbh.desired_case as _, dbh.default_fetch_type as _);
        Self { error_mode, case, fetch_mode, oracle_nulls, stringify: dbh.stringify() as u8 != 0 }
    }

    unsafe fn write(self, dbh: *mut pdo_dbh_t) {
        // SAFETY: the caller vouches for it, and the borrow ends here.
        let dbh = unsafe { &mut *dbh };
        (dbh.error_mode, dbh.desired_case) = (self.error_mode as _, self.case as _);
        dbh.default_fetch_type = self.fetch_mode as _;
        dbh.set_stringify(self.stringify as _);
        #[cfg(not(php85))]
        dbh.set_oracle_nulls(self.oracle_nulls);
        #[cfg(php85)]
        {
            dbh.oracle_nulls = self.oracle_nulls as _;
        }
    }
}
