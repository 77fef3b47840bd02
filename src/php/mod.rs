//! What PHP sees. `zend/`, `pdo/ffi/` and `module` hold the `unsafe`; the rest is safe Rust.

mod zend;

mod coroutine;
mod errors;
mod ini;
mod leaks;

mod pdo;

mod lender;
mod parallel;
mod transaction;

mod pool_class;
mod semaphore_class;
mod takeover;

mod module;
