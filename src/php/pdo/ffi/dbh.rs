//! The callbacks of a PDO object. In each, PDO passes a handle that `Pdo::attach` set up.

use std::ffi::c_int;
use std::ptr;
use std::rc::Rc;

use ext_php_rs::types::{ZendObject, ZendStr, Zval};

use super::super::attributes;
use super::super::handle::{Failure, Handle, Outcome};
use super::super::statement::Statement;
use super::core::{core, hold, report};
use super::shared::Shared;
use super::stmt;
use crate::php::zend::bindings::*;
use crate::php::zend::{bytes, guarded, string};

/// What a `pdo_dbh_t` of ours points at.
pub(super) struct DriverData {
    pub handle: Rc<Handle>,
    pub shared: Option<Rc<Shared>>,
    pub object: *const ZendObject,
}

// SAFETY: all fields are optional function pointers.
const EMPTY: pdo_dbh_methods = unsafe { std::mem::zeroed() };

pub(super) static METHODS: pdo_dbh_methods = pdo_dbh_methods {
    closer: Some(close),
    preparer: Some(prepare),
    doer: Some(exec),
    quoter: Some(quote),
    begin: Some(begin),
    commit: Some(commit),
    rollback: Some(roll_back),
    set_attribute: Some(set_attribute),
    last_id: Some(last_insert_id),
    fetch_err: Some(error_info),
    get_attribute: Some(get_attribute),
    in_transaction: Some(in_transaction),
    #[cfg(php84)]
    scanner: Some(scan),
    ..EMPTY
};

/// # Safety
/// `dbh` must be ours, as for all functions below.
unsafe fn handle(dbh: *mut pdo_dbh_t) -> Rc<Handle> {
    // SAFETY: `attach` stores the data together with `METHODS`, and `close` takes both away.
    unsafe { (*(*dbh).driver_data.cast::<DriverData>()).handle.clone() }
}

unsafe fn enter<R>(dbh: *mut pdo_dbh_t, work: impl FnOnce(&Rc<Handle>) -> Outcome<R>) -> Option<R> {
    // SAFETY: the object is alive for the whole call. The handle is cloned, as `work` may run a constructor
    // that replaces it.
    unsafe {
        let handle = handle(dbh);
        report(&raw mut (*dbh).error_code, &handle.error, || work(&handle))
    }
}

pub(super) unsafe extern "C" fn close(dbh: *mut pdo_dbh_t) {
    // SAFETY: the data is the box from `attach`; with the methods gone, nothing reads it again.
    let data = unsafe {
        (*dbh).methods = ptr::null();
        Box::from_raw((&raw mut (*dbh).driver_data).replace(ptr::null_mut()).cast::<DriverData>())
    };
    let _thrown = guarded(move || match &data.shared {
        Some(shared) => shared.leave(dbh),
        None => data.handle.release(),
    });
}

unsafe extern "C" fn prepare(dbh: *mut pdo_dbh_t, sql: *mut ZendStr, stmt: *mut pdo_stmt_t, _: *mut Zval) -> bool {
    // SAFETY: PDO has just allocated the statement, and the table is a static.
    unsafe { (*stmt).methods = &raw const stmt::UNPREPARED };
    let work = |handle: &Rc<Handle>| {
        let is_held_back = handle.holds_back_prepare.take();
        if handle.options.get().emulate_prepares {
            return Statement::new(handle.clone(), None);
        }
        let mut rewritten = ptr::null_mut();
        // SAFETY: PDO made the statement for this call, and a rewritten string is ours to release.
        let positional = unsafe {
            (*stmt).set_supports_placeholders(PDO_PLACEHOLDER_POSITIONAL as _);
            match (core().parse_params)(stmt, sql, &mut rewritten) {
                -1 => return Err(Failure::State(std::array::from_fn(|index| (*stmt).error_code[index] as u8))),
                0 => hold(sql),
                _ => hold(ext_php_rs::boxed::ZBox::from_raw(rewritten).as_ptr()),
            }
        };
        if is_held_back {
            return Statement::unprepared(handle.clone(), positional);
        }
        Statement::new(handle.clone(), Some(bytes(&positional)))
    };
    // SAFETY: `prepare()` or `query()` is running on this live handle of ours, and `stmt` is the statement
    // that it has just made.
    unsafe { enter(dbh, work).map(|statement| stmt::attach(stmt, statement)).is_some() }
}

unsafe extern "C" fn exec(dbh: *mut pdo_dbh_t, sql: *const ZendStr) -> i64 {
    // SAFETY: `exec()` is running on this live handle of ours, and its frame holds the SQL until it returns.
    unsafe { enter(dbh, |handle| handle.exec((*sql).as_bytes())) }.map_or(-1, |count| count as i64)
}

/// Never fails with null, which would make `execute()` return false without a word.
unsafe extern "C" fn quote(dbh: *mut pdo_dbh_t, text: *const ZendStr, kind: pdo_param_type) -> *mut ZendStr {
    // SAFETY: the PDO or a statement of it is running, and keeps this handle of ours alive. Quoting runs no
    // PHP code that could free the text.
    let literal = unsafe { enter(dbh, |handle| Ok(handle.quote((*text).as_bytes(), kind)?)) };
    ZendStr::new(literal.as_deref().unwrap_or(b"NULL"), false).into_raw()
}

unsafe extern "C" fn begin(dbh: *mut pdo_dbh_t) -> bool {
    // SAFETY: `beginTransaction()` is running on this handle of ours, and its frame keeps the object alive.
    unsafe { enter(dbh, |handle| handle.begin()) }.is_some()
}

unsafe extern "C" fn commit(dbh: *mut pdo_dbh_t) -> bool {
    // SAFETY: `commit()` is running on this handle of ours, and its frame keeps the object alive.
    unsafe { enter(dbh, |handle| handle.end_transaction(true)) }.is_some()
}

unsafe extern "C" fn roll_back(dbh: *mut pdo_dbh_t) -> bool {
    // SAFETY: `rollBack()` is running on this handle of ours, and its frame keeps the object alive.
    unsafe { enter(dbh, |handle| handle.end_transaction(false)) }.is_some()
}

unsafe extern "C" fn in_transaction(dbh: *mut pdo_dbh_t) -> bool {
    // SAFETY: the handle is ours, from a method or from the object's `free_obj`. Either way the engine has
    // not released the object's memory yet.
    unsafe {
        let data = &*(*dbh).driver_data.cast::<DriverData>();
        let is_freed = (*data.object).gc.u.type_info & IS_OBJ_FREE_CALLED != 0;
        // PDO asks in order to roll back. The pool does that with no wait, unless the session goes on.
        let goes_on = |shared: &Rc<Shared>| Rc::strong_count(shared) > 1 && shared.rolls_back_at_free();
        if is_freed && data.shared.as_ref().is_some_and(goes_on) {
            let _thrown = guarded(|| data.handle.roll_back_at_free());
        }
        !is_freed && data.handle.in_transaction()
    }
}

unsafe extern "C" fn last_insert_id(dbh: *mut pdo_dbh_t, _: *const ZendStr) -> *mut ZendStr {
    // SAFETY: `lastInsertId()` is running on this handle of ours, and its frame keeps the object alive.
    let id = unsafe { handle(dbh) }.insert_id.get();
    ZendStr::new(itoa::Buffer::new().format(id), false).into_raw()
}

unsafe extern "C" fn set_attribute(dbh: *mut pdo_dbh_t, attribute: i64, value: *mut Zval) -> bool {
    let (mut flag, mut number) = (false, 0);
    // SAFETY: `setAttribute()` is running on this live handle of ours, and its frame holds the value. PDO's
    // readers throw if that has the wrong type.
    unsafe {
        let flag = || (core().get_bool)(&mut flag, value).then_some(flag).ok_or(Failure::Thrown);
        let number = || (core().get_long)(&mut number, value).then_some(number).ok_or(Failure::Thrown);
        enter(dbh, |handle| handle.set_attribute(&attributes::name(attribute), flag, number)) == Some(true)
    }
}

unsafe extern "C" fn get_attribute(dbh: *mut pdo_dbh_t, attribute: i64, result: *mut Zval) -> c_int {
    // SAFETY: `getAttribute()` is running on this live handle of ours, and `result` is its return value,
    // still empty.
    unsafe {
        let found = enter(dbh, |handle| handle.attribute(&attributes::name(attribute)));
        found.map_or(-1, |found| found.map(|value| result.write(value)).is_some().into())
    }
}

unsafe extern "C" fn error_info(dbh: *mut pdo_dbh_t, stmt: *mut pdo_stmt_t, info: *mut Zval) {
    // SAFETY: PDO passes a live handle of ours, null or a live statement of it, and an array that it has just
    // made.
    unsafe {
        let error = if stmt.is_null() { handle(dbh).error.borrow().clone() } else { stmt::error(stmt) };
        if let Some((error, info)) = error.zip((*info).array_mut()) {
            let _only_fails_when_full = info.push(error.code).and(info.push(string(error.message)));
        }
    }
}

/// PDO's default scanner knows neither backslash escapes nor backticks.
#[cfg(php84)]
unsafe extern "C" fn scan(scanner: *mut pdo_scanner_t) -> c_int {
    use crate::sql::placeholder::{Placeholder, Scanner};
    use crate::sys::scope::{PerRequest, Visit};
    thread_local! {
        /// PDO's structure has no room for it. PDO scans each statement to its end, and calls no PHP code meanwhile.
        static STATE: PerRequest<Scanner> = const { PerRequest::new() };
    }
    // SAFETY: `cur` to `end` is the rest of the SQL and its closing NUL.
    let (scanner, rest) = unsafe {
        let length = (*scanner).end.offset_from((*scanner).cur) - 1;
        (&mut *scanner, std::slice::from_raw_parts((*scanner).cur.cast::<u8>(), length.max(0).unsigned_abs()))
    };
    let Some((kind, length)) = STATE.visit(|state| state.next(rest)) else {
        STATE.visit(std::mem::take);
        return PDO_PARSER_EOI as c_int;
    };
    (scanner.tok, scanner.cur) = (scanner.cur, scanner.cur.wrapping_add(length));
    (match kind {
        Placeholder::None => PDO_PARSER_TEXT,
        Placeholder::Named => PDO_PARSER_BIND,
        Placeholder::Positional => PDO_PARSER_BIND_POS,
    }) as c_int
}
