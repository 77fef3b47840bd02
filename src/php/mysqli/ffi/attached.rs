//! A pooled link in the place of a connection's stream.

use std::cell::Cell;
use std::ffi::{c_int, c_void};
use std::ptr;
use std::rc::Rc;

use super::busy;
use super::library::{self, Conn};
use crate::config::Value;
use crate::php::mysqli::link::Link;
use crate::php::zend::bindings::{CONN_QUERY_SENT, MYSQLND_STATS, MYSQLND_VIO, php_stream, php_stream_ops};
use crate::php::zend::directives;

/// `PHP_STREAM_AS_FD_FOR_SELECT`.
const AS_FD_FOR_SELECT: c_int = 3;

struct Operations(php_stream_ops);

// SAFETY: its only pointer is to a constant.
unsafe impl Sync for Operations {}

/// Only `mysqli_poll()` gives our stream to PHP, which then only casts it.
static OPERATIONS: Operations = Operations(php_stream_ops {
    label: c"rustpool".as_ptr(),
    cast: Some(cast),
    write: None,
    read: None,
    close: None,
    flush: None,
    seek: None,
    stat: None,
    set_option: None,
});

pub struct Attached {
    pub link: Rc<Link>,
    /// Null once the link is closed, after which the connection may be freed.
    conn: Cell<Conn>,
    /// mysqlnd's for the process, unless it collects none.
    pub global_statistics: Option<*mut MYSQLND_STATS>,
    /// mysqli has counted it among its persistent links.
    pub is_counted_as_persistent: Cell<bool>,
}

impl Attached {
    /// # Safety
    /// `conn` must be alive and have no stream, and must call `detach` before it is freed.
    pub unsafe fn attach(conn: Conn, link: Rc<Link>) {
        let setting = directives::get("mysqlnd.collect_statistics").unwrap_or_default();
        let collects = Value::Text(setting).flag() != Ok(false);
        // SAFETY: mysqlnd's statistics last until it shuts down. A stream of zeros has no buffer, filter or resource.
        unsafe {
            let global_statistics = collects.then(|| *library::get().global_stats);
            let attached = Self { link, conn: conn.into(), global_statistics, is_counted_as_persistent: false.into() };
            let mut stream: Box<php_stream> = Box::new(std::mem::zeroed());
            stream.ops = &OPERATIONS.0;
            stream.abstract_ = Rc::into_raw(Rc::new(attached)).cast_mut().cast();
            (*(*(*conn).vio).data).stream = Box::into_raw(stream);
        }
    }

    /// Closes the link, if there is one.
    ///
    /// # Safety
    /// `vio` must be alive.
    pub unsafe fn detach(vio: *mut MYSQLND_VIO) {
        // SAFETY: `attach` has made the stream and its hold, and nothing else points to that stream.
        let attached = unsafe {
            let Some(attached) = Self::peek(vio) else { return };
            let attached = Rc::from_raw(attached);
            drop(Box::from_raw(ptr::replace(&raw mut (*(*vio).data).stream, ptr::null_mut())));
            attached
        };
        attached.conn.set(ptr::null_mut());
        if attached.is_counted_as_persistent.get() {
            // SAFETY: a link is closed while mysqli is loaded, on the thread that has opened it.
            unsafe { (*library::mysqli_globals()).num_active_persistent -= 1 };
        }
        attached.link.close();
    }

    /// Valid until PHP code runs.
    ///
    /// # Safety
    /// `vio` must be alive.
    #[inline]
    pub unsafe fn peek(vio: *const MYSQLND_VIO) -> Option<*const Self> {
        // SAFETY: only `attach` makes a stream with these operations.
        unsafe {
            let stream = (*(*vio).data).stream.as_ref().filter(|stream| ptr::eq(stream.ops, &OPERATIONS.0))?;
            Some(stream.abstract_.cast())
        }
    }

    /// # Safety
    /// `vio` must be alive.
    pub unsafe fn of(vio: *const MYSQLND_VIO) -> Option<Rc<Self>> {
        // SAFETY: the stream has a hold, to which this adds one.
        unsafe {
            let attached = Self::peek(vio)?;
            Rc::increment_strong_count(attached);
            Some(Rc::from_raw(attached))
        }
    }

    /// `None` once it is closed.
    pub fn conn(&self) -> Option<Conn> {
        Some(self.conn.get()).filter(|conn| !conn.is_null())
    }

    /// Runs work that may wait. Meanwhile mysqlnd takes the connection for one that awaits a reply, and so sends and
    /// reads nothing for a statement or a result that other code frees.
    pub fn wait<R>(&self, work: impl FnOnce(&Link) -> R) -> Option<R> {
        let conn = self.conn()?;
        // SAFETY: the connection is alive until the link is closed.
        let state = unsafe { ptr::replace(&raw mut (*conn).state.state, CONN_QUERY_SENT) };
        let outcome = busy::during(conn.addr(), || work(&self.link));
        if self.conn().is_some() {
            // SAFETY: as above.
            unsafe {
                (*conn).state.state = state;
                // With its own id, `kill()` would not read the reply.
                (*conn).thread_id = self.link.present_id().unwrap_or_default().into();
            }
        }
        outcome
    }
}

unsafe extern "C" fn cast(stream: *mut php_stream, kind: c_int, fd: *mut *mut c_void) -> c_int {
    // SAFETY: the stream is one of `attach`'s, and for this kind PHP passes null or room for a descriptor.
    unsafe {
        let attached = &*(*stream).abstract_.cast::<Attached>();
        let Some(own) = attached.link.poll_fd().filter(|_| kind == AS_FD_FOR_SELECT) else { return -1 };
        if !fd.is_null() {
            fd.cast::<c_int>().write(own);
        }
    }
    0
}
