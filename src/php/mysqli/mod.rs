//! The takeover for mysqli. That stays PHP's own extension, and mysqlnd its parser. A pooled link is what mysqlnd
//! writes its commands to and reads its replies from.

mod ffi;
mod link;
mod login;

use crate::sys::reclaim::FramesGone;

pub use ffi::register;

/// After the engine has freed the request's objects.
pub fn end_request(proof: &FramesGone) {
    link::sweep(proof);
    ffi::end_request();
}
