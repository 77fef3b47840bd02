//! Safe calls into the engine. All of it runs on a thread of PHP's, except `interrupt::request_all`.
#![allow(unsafe_code)]

pub mod bindings;
mod call;
pub mod class;
pub mod directives;
pub mod engine;
pub mod exception;
pub mod interrupt;
mod method;
pub mod request;
pub mod response;
mod site;
pub mod thread;
mod thrown;
mod value;

pub use call::{call, call_function, call_method, call_method_of, call_static, closure, to_string};
pub(crate) use method::handler;
pub use method::{Arguments, Handler, guarded, run_method};
pub use site::{site, source};
pub use thrown::{Php, Thrown};
pub use value::{Kept, array, bytes, class_of, copy_c_string, entries, insert, instantiate, owned, string, value};
