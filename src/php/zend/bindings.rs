//! What build.rs generated from the headers of PHP and PDO.
#![allow(warnings, clippy::all, clippy::undocumented_unsafe_blocks)]

use ext_php_rs::ffi::{
    _zend_array, _zend_class_entry, _zend_execute_data, _zend_function, _zend_module_entry, _zend_object,
    _zend_object_handlers, _zend_resource, _zend_string, _zval_struct, HashTable, zend_array, zend_class_entry,
    zend_execute_data, zend_function, zend_module_entry, zend_object, zend_object_handlers, zend_resource, zend_string,
    zval,
};

include!(concat!(env!("OUT_DIR"), "/bindings.rs"));
