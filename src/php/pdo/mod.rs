//! The PDO driver. PDO's core supplies fetch modes, binding and error modes on top of it.

pub mod attributes;
mod classes;
mod columns;
mod ffi;
mod handle;
mod slow;
mod statement;

use ext_php_rs::builders::FunctionBuilder;
use ext_php_rs::flags::MethodFlags;
use ext_php_rs::types::Zval;

pub use classes::{CONNECTION, PDO};
pub use ffi::{Pdo, Shared, hooks, register_driver};
pub use handle::{CLIENT_VERSION, Handle};

use super::errors;
use super::zend::class;
use super::zend::{engine, handler};

pub const CONNECTION_NAME: &str = "RustPool\\Connection";
pub const NO_CONSTRUCTOR: &str = "A pooled connection cannot be constructed; get one from RustPool::get()";

pub fn register() {
    PDO.set(class::find("pdo"));
    ffi::link();
    ffi::binding::register();
    attributes::register();
    crate::db::set_file_guard(engine::open_basedir_allows);
    let refuse = FunctionBuilder::constructor(handler!(|_| Err::<Zval, _>(errors::failure(NO_CONSTRUCTOR))));
    let connection = class::register(CONNECTION_NAME, |class| {
        class.extends((|| PDO.get(), "PDO")).method(refuse, MethodFlags::Private)
    });
    CONNECTION.set(Some(connection));
}
