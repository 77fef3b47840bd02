//! The values bound to a native statement. Reading them can run a stream's code or `__toString()`.

use ext_php_rs::types::Zval;

use super::super::handle::{Failure, Outcome};
use crate::php::zend::bindings::*;
use crate::php::zend::{Kept, engine, owned, to_string};

/// Each value with its position, as a scalar or null.
///
/// # Safety
/// `stmt` must be a live statement of ours, inside `execute()` or `query()`.
pub(super) unsafe fn read(stmt: *mut pdo_stmt_t) -> Outcome<Vec<(i64, Kept)>> {
    // SAFETY: the table holds pointers to parameters. They are copied before any PHP code runs.
    let bound: Vec<*mut pdo_bound_param_data> = unsafe {
        (*stmt).bound_params.as_ref().iter().flat_map(|table| table.values()).map(|it| it.value.ptr.cast()).collect()
    };
    // SAFETY: only `execute()` and the two bind methods free a parameter, and binding.rs keeps them out.
    // No borrow of one lasts while PHP code runs.
    let read = |bound: *mut pdo_bound_param_data| unsafe {
        let (position, value) = ((*bound).paramno, owned(&(*bound).parameter));
        let scalar = match (*bound).param_type & !PDO_PARAM_FLAGS {
            PDO_PARAM_NULL => Zval::new(),
            PDO_PARAM_LOB if value.is_resource() => {
                let contents = engine::stream_contents(&value)?.ok_or(Failure::State(*b"HY105"))?;
                // As in pdo_mysql, so that a second `execute()` has them.
                let _stream = std::mem::replace((*bound).parameter.dereference_mut(), owned(&contents));
                contents
            }
            _ if value.is_object() => to_string(&value)?.ok_or(Failure::State(*b"HY105"))?,
            _ => value,
        };
        Ok((position, Kept::new(scalar)))
    };
    bound.into_iter().map(read).collect()
}
