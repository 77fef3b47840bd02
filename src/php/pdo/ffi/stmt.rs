//! The callbacks of a PDOStatement. In each, PDO passes a statement that `attach` set up.

use std::ffi::c_int;
use std::mem::offset_of;

use ext_php_rs::ffi::ext_php_rs_zend_string_init;
use ext_php_rs::flags::ZvalTypeFlags;
use ext_php_rs::types::{ZendStr, Zval};

use super::super::classes::STATEMENT;
use super::super::columns;
use super::super::handle::Outcome;
use super::super::statement::Statement;
use super::core::{core, hold, report};
use super::parameters;
use crate::conn::{self, Cell};
use crate::php::zend::bindings::*;
use crate::php::zend::{engine, exception, guarded};
use crate::protocol::Column;

static METHODS: pdo_stmt_methods = pdo_stmt_methods {
    dtor: Some(free),
    executer: Some(execute),
    fetcher: Some(fetch),
    describer: Some(describe),
    get_col: Some(get_cell),
    param_hook: Some(on_parameter),
    set_attribute: None,
    get_attribute: None,
    get_column_meta: Some(column_meta),
    next_rowset: Some(next_rowset),
    cursor_closer: Some(close_cursor),
};

/// For a statement whose prepare failed. PDO frees it at once, but a subclass's destructor can call it.
pub(super) static UNPREPARED: pdo_stmt_methods = pdo_stmt_methods {
    dtor: None,
    executer: Some(refuse_execute),
    fetcher: Some(refuse_fetch),
    describer: None,
    get_col: None,
    param_hook: None,
    get_column_meta: None,
    next_rowset: None,
    cursor_closer: None,
    ..METHODS
};

extern "C" fn refuse_execute(_: *mut pdo_stmt_t) -> c_int {
    0
}

extern "C" fn refuse_fetch(_: *mut pdo_stmt_t, _: pdo_fetch_orientation, _: i64) -> c_int {
    0
}

struct DriverData {
    statement: Statement,
    /// The frame of the call that is reading or replacing its parameters.
    binder: std::cell::Cell<Option<usize>>,
}

/// # Safety
/// `stmt` must be a new statement; for all functions below, one that this was called on.
pub(super) unsafe fn attach(stmt: *mut pdo_stmt_t, statement: Statement) {
    let placeholders = if statement.is_native() { PDO_PLACEHOLDER_POSITIONAL } else { PDO_PLACEHOLDER_NONE };
    // SAFETY: PDO has just allocated the statement, and has shown it to no PHP code yet.
    unsafe {
        (*stmt).set_supports_placeholders(placeholders as _);
        let data = DriverData { statement, binder: None.into() };
        (*stmt).driver_data = Box::into_raw(data.into()).cast();
        (*stmt).methods = &raw const METHODS;
    }
}

pub(super) fn binder(statement: &Zval) -> Option<&std::cell::Cell<Option<usize>>> {
    data_of(statement).map(|data| &data.binder)
}

pub fn statement_of(statement: &Zval) -> Option<&Statement> {
    data_of(statement).map(|data| &data.statement)
}

/// `None` for all but a `PDOStatement` of ours.
fn data_of(statement: &Zval) -> Option<&DriverData> {
    statement.object().filter(|object| object.instance_of(STATEMENT.get()))?;
    // SAFETY: every PDOStatement is the tail of a `pdo_stmt_t`, only `attach` sets our methods, and the value
    // keeps the object alive.
    unsafe {
        let stmt = statement.dereference().value.obj.byte_sub(offset_of!(pdo_stmt_t, std)).cast::<pdo_stmt_t>();
        std::ptr::eq((*stmt).methods, &raw const METHODS).then(|| data(stmt))
    }
}

unsafe fn data<'a>(stmt: *mut pdo_stmt_t) -> &'a DriverData {
    // SAFETY: `attach` stored the box, and only `free` ends it, with the object.
    unsafe { &*(*stmt).driver_data.cast() }
}

#[inline]
unsafe fn enter<R>(stmt: *mut pdo_stmt_t, work: impl FnOnce(&Statement) -> Outcome<R>) -> Option<R> {
    // SAFETY: the running method keeps the statement, and so its data and `error_code`, alive across any
    // wait.
    unsafe {
        let statement = &data(stmt).statement;
        report(&raw mut (*stmt).error_code, &statement.error, || work(statement))
    }
}

pub(super) unsafe fn error(stmt: *mut pdo_stmt_t) -> Option<conn::Error> {
    // SAFETY: PDO also asks about a statement whose placeholders it refused before `attach`.
    unsafe { (!(*stmt).driver_data.is_null()).then(|| data(stmt).statement.error.borrow().clone())? }
}

/// Has PDO take on the current rowset. As under pdo_mysql, it keeps the columns' names while their count stays.
unsafe fn show_rowset(stmt: *mut pdo_stmt_t) {
    // SAFETY: the running method keeps the statement alive, and no PHP code runs here.
    unsafe {
        let (column_count, row_count) = data(stmt).statement.shape();
        (*stmt).row_count = row_count as i64;
        (core().set_column_count)(stmt, column_count as c_int);
    }
}

unsafe extern "C" fn free(stmt: *mut pdo_stmt_t) -> c_int {
    // SAFETY: the data is the box from `attach`, and PDO calls this once. The statement's hold on the PDO ends
    // afterwards, unless its `query()` has failed, and the engine keeps the memory of what it frees with it.
    let (data, holds) = unsafe {
        #[cfg(not(php85))]
        let pdo = (*stmt).database_object_handle.object();
        #[cfg(php85)]
        let pdo = (*stmt).database_object_handle.as_ref();
        (Box::from_raw((*stmt).driver_data.cast::<DriverData>()), pdo.map(|pdo| pdo.gc.refcount))
    };
    guarded(move || holds.map(|holds| data.statement.finish(holds <= 1 || engine::is_shutting_down()))).is_ok().into()
}

unsafe extern "C" fn execute(stmt: *mut pdo_stmt_t) -> c_int {
    // SAFETY: `execute()` or `query()` keeps the statement alive. The SQL gets a hold of its own, and nothing
    // else of PDO's is borrowed across the wait.
    unsafe {
        let (sql, as_written) = (hold((*stmt).active_query_string), hold((*stmt).query_string));
        // A pending exception is the quoter's, and its stand-in for a value must not be sent.
        let executed = enter(stmt, |statement| {
            exception::check()?;
            let values = if statement.is_native() { parameters::read(stmt)? } else { Vec::new() };
            data(stmt).binder.set(None);
            statement.execute(sql, as_written, values)
        });
        if executed.is_some() {
            show_rowset(stmt);
            // PDO describes the columns, if it has none, after what it takes for the first execution.
            (*stmt).set_executed(0);
        }
        executed.is_some().into()
    }
}

unsafe extern "C" fn fetch(stmt: *mut pdo_stmt_t, _: pdo_fetch_orientation, _: i64) -> c_int {
    // SAFETY: a fetch method or an iterator holds this statement of ours until the call returns.
    (unsafe { enter(stmt, Statement::fetch) } == Some(true)).into()
}

unsafe extern "C" fn next_rowset(stmt: *mut pdo_stmt_t) -> c_int {
    // SAFETY: `nextRowset()` keeps this statement of ours alive. PDO has dropped its columns, and describes
    // the new ones.
    unsafe {
        let has_next = enter(stmt, Statement::next_rowset) == Some(true);
        if has_next {
            show_rowset(stmt);
        }
        has_next.into()
    }
}

unsafe extern "C" fn close_cursor(stmt: *mut pdo_stmt_t) -> c_int {
    // SAFETY: `closeCursor()` is running on this statement of ours, and its frame keeps the object alive.
    unsafe { enter(stmt, Statement::close_cursor) }.is_some().into()
}

unsafe extern "C" fn describe(stmt: *mut pdo_stmt_t, index: c_int) -> c_int {
    // SAFETY: PDO has just given this live statement of ours `column_count` empty columns, and `index` counts
    // through them.
    unsafe {
        let statement = &data(stmt).statement;
        let describe = |column: &Column| {
            let name = match statement.handle.options.get().fetch_table_names {
                true => ZendStr::new([column.table(), b".", column.name()].concat(), false),
                false => ZendStr::new(column.name(), false),
            };
            let (maxlen, precision) = (column.length as usize, column.decimals.into());
            (*stmt).columns.add(index as usize).write(pdo_column_data { name: name.into_raw(), maxlen, precision });
        };
        statement.columns().and_then(|columns| columns.get(index as usize).map(describe)).is_some().into()
    }
}

unsafe extern "C" fn get_cell(stmt: *mut pdo_stmt_t, index: c_int, result: *mut Zval, _: *mut pdo_param_type) -> c_int {
    // SAFETY: a fetch keeps the statement and its PDO alive, and passes an empty result.
    unsafe {
        let (statement, as_sent) = (&data(stmt).statement, (*(*stmt).dbh).stringify() as u8 != 0);
        let fill = || {
            statement.with_cell(
                index as usize,
                as_sent,
                #[inline(always)]
                |cell| store(cell, result),
            )
        };
        matches!(guarded(fill), Ok(Some(()))).into()
    }
}

/// # Safety
/// `result` must hold nothing that needs releasing.
#[inline(always)]
unsafe fn store(cell: Cell, result: *mut Zval) {
    // SAFETY: the caller vouches for it. Its second word may belong to an array's bucket, so that stays.
    unsafe {
        let kind = match cell {
            Cell::Null => ZvalTypeFlags::Null,
            Cell::Int(number) => {
                (*result).value.lval = number;
                ZvalTypeFlags::Long
            }
            Cell::Float(number) => {
                (*result).value.dval = number;
                ZvalTypeFlags::Double
            }
            Cell::Text(text) => {
                let text = ext_php_rs_zend_string_init(text.as_ptr().cast(), text.len(), false);
                (*result).value.str_ = text;
                // The shortest strings are the engine's own, and have no count of holders.
                let is_interned = (*text).gc.u.type_info & GC_IMMUTABLE != 0;
                if is_interned { ZvalTypeFlags::InternedStringEx } else { ZvalTypeFlags::StringEx }
            }
        };
        (*result).u1.type_info = kind.bits();
    }
}

unsafe extern "C" fn column_meta(stmt: *mut pdo_stmt_t, index: i64, result: *mut Zval) -> c_int {
    // SAFETY: `getColumnMeta()` keeps this statement of ours alive, and `result` is its empty return value.
    // After a success PDO reads its own column of that index.
    unsafe {
        let Some(columns) = data(stmt).statement.columns() else { return -1 };
        let is_described = !(*stmt).columns.is_null() && index < (*stmt).column_count.into();
        let Some(column) = columns.get(index as usize).filter(|_| is_described) else { return -1 };
        guarded(|| result.write(columns::meta(column))).map_or(-1, |()| 0)
    }
}

unsafe extern "C" fn on_parameter(
    stmt: *mut pdo_stmt_t,
    bound: *mut pdo_bound_param_data,
    event: pdo_param_event,
) -> c_int {
    // SAFETY: a method keeps this statement of ours alive, and `bound` is one of its parameters or columns.
    unsafe {
        let is_checked = event == PDO_PARAM_EVT_ALLOC && (*bound).is_param != 0 && data(stmt).statement.is_native();
        (!is_checked || enter(stmt, |statement| statement.check_position((*bound).paramno)).is_some()).into()
    }
}
