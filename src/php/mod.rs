//! What PHP sees. `zend/`, the `ffi/` folders and `module` hold the `unsafe`; the rest is safe Rust.

mod zend;

mod coroutine;
mod errors;
mod fpm_config;
mod garbage;
mod ini;
mod iterable;
mod leases;
mod log;
mod server_settings;
mod slow;

mod password;
mod pdo;

mod lender;
mod options;
mod parallel;
mod transaction;

#[cfg(mysqli)]
mod mysqli;
mod persistent;
mod pool_class;
mod semaphore_class;
mod takeover;

mod info;
mod laravel;
mod login;
mod module;
