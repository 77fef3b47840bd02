//! The PDO driver. PDO's core supplies fetch modes, binding and error modes on top of it.

pub mod attributes;
mod classes;
mod columns;
mod execution;
mod ffi;
mod handle;
mod pipeline;
mod statement;

use ext_php_rs::args::Arg;
use ext_php_rs::builders::FunctionBuilder;
use ext_php_rs::flags::{DataType, MethodFlags};
use ext_php_rs::types::Zval;

pub use classes::{CONNECTION, PDO};
pub use ffi::{Pdo, Shared, hooks};
pub use handle::{CLIENT_VERSION, Handle, NO_CONSTRUCTOR};

use super::errors;
use super::zend::class;
use super::zend::handler;

pub const CONNECTION_NAME: &str = "RustPool\\Connection";

pub fn register() {
    PDO.set(class::find("pdo"));
    classes::STATEMENT.set(class::find("pdostatement"));
    ffi::link();
    ffi::binding::register();
    attributes::register();
    let refuse = FunctionBuilder::constructor(handler!(|_| Err::<Zval, _>(errors::failure(NO_CONSTRUCTOR))));
    let pipeline = FunctionBuilder::new("pipeline", handler!(pipeline::run))
        .arg(Arg::new("queries", DataType::Iterable))
        .returns(DataType::Array, false, false);
    let connection = class::register(CONNECTION_NAME, |class| {
        class.extends((|| PDO.get(), "PDO")).method(refuse, MethodFlags::Private).method(pipeline, MethodFlags::Public)
    });
    CONNECTION.set(Some(connection));
}
