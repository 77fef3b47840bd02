//! What PHP sees. `zend/`, `pdo/ffi/` and `module` hold the `unsafe`; the rest is safe Rust.

mod zend;

mod coroutine;
mod errors;
mod garbage;
mod ini;
mod iterable;
mod log;

mod password;
mod pdo;

mod lender;
mod options;
mod parallel;
mod transaction;

mod persistent;
mod pool_class;
mod semaphore_class;
mod takeover;

mod info;
mod laravel;
mod login;
mod module;
