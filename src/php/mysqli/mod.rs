//! The takeover for mysqli. That stays PHP's own extension, and mysqlnd its parser. A pooled link is what mysqlnd
//! writes its commands to and reads its replies from.

mod ffi;
mod link;
mod login;

pub use ffi::register;
pub use link::sweep;
