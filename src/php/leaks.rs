//! `leak_after`: the housekeeper notices, and PHP's own thread writes to the error log.

use std::sync::atomic::{AtomicBool, Ordering};

use super::zend::{engine, interrupt};
use crate::pool::{self, Lease};

static IS_DUE: AtomicBool = AtomicBool::new(false);

pub fn start() {
    interrupt::install(report);
    pool::set_leak_alarm(|| {
        IS_DUE.store(true, Ordering::SeqCst);
        interrupt::request();
    });
}

/// Also called before a return, which may come sooner than the interrupt.
pub fn report() {
    if IS_DUE.load(Ordering::Relaxed) && IS_DUE.swap(false, Ordering::SeqCst) {
        Lease::take_leak_reports().iter().for_each(|line| engine::log(line));
    }
}
