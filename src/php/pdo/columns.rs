//! Columns as pdo_mysql shows them.

use ext_php_rs::types::Zval;
use mysql_common::constants::{ColumnFlags, ColumnType};

use crate::php::zend::bindings::{PDO_PARAM_INT, PDO_PARAM_STR};
use crate::php::zend::{array, string, value};
use crate::protocol::Column;

const FLAGS: [(ColumnFlags, &str); 5] = [
    (ColumnFlags::NOT_NULL_FLAG, "not_null"),
    (ColumnFlags::PRI_KEY_FLAG, "primary_key"),
    (ColumnFlags::MULTIPLE_KEY_FLAG, "multiple_key"),
    (ColumnFlags::UNIQUE_KEY_FLAG, "unique_key"),
    (ColumnFlags::BLOB_FLAG, "blob"),
];

/// The driver's part of `getColumnMeta()`.
pub fn meta(column: &Column) -> Zval {
    use ColumnType::*;
    let kind = column.kind;
    let is_integer = matches!(
        kind,
        MYSQL_TYPE_BIT
            | MYSQL_TYPE_YEAR
            | MYSQL_TYPE_TINY
            | MYSQL_TYPE_SHORT
            | MYSQL_TYPE_INT24
            | MYSQL_TYPE_LONG
            | MYSQL_TYPE_LONGLONG
    );
    // pdo_mysql learnt these names in PHP 8.4.
    let has_name = cfg!(php84) || !matches!(kind, MYSQL_TYPE_JSON | MYSQL_TYPE_VECTOR);
    let native_type = has_name.then(|| ("native_type", string(format!("{kind:?}").trim_start_matches("MYSQL_TYPE_"))));
    let flags =
        FLAGS.iter().filter(|(flag, _)| column.flags.contains(*flag)).map(|(_, name)| (Zval::new(), string(name)));
    let rest = [
        ("pdo_type", value(if is_integer { PDO_PARAM_INT } else { PDO_PARAM_STR })),
        ("flags", array(flags)),
        ("table", string(column.table())),
    ];
    array(native_type.into_iter().chain(rest).map(|(key, value)| (string(key), value)))
}
