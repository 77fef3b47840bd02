//! Writes the pools' lines to the error log, on PHP's own thread and where its code may run.

use std::sync::atomic::{AtomicBool, Ordering};

use super::zend::{directives, engine, interrupt};
use crate::client;
use crate::config::Value;
use crate::stats::log::{self, Line};

static IS_DUE: AtomicBool = AtomicBool::new(false);

pub fn start() {
    interrupt::install(flush);
    log::set_alarm(|| {
        IS_DUE.store(true, Ordering::SeqCst);
        interrupt::request();
    });
}

/// Also called at both ends of a request and before a return, which may come sooner than the interrupt.
pub fn flush() {
    if !IS_DUE.load(Ordering::Relaxed) || !IS_DUE.swap(false, Ordering::SeqCst) {
        return;
    }
    for line in client::leak_lines().into_iter().chain(log::take()) {
        write(line);
    }
}

/// Now, and so only where PHP's code may run.
pub fn write(Line { text, at, is_unasked }: Line) {
    if is_unasked && !has_log() {
        return;
    }
    // The log's own time is the present.
    let delay = Some(at.elapsed().as_secs()).filter(|seconds| *seconds > 0);
    engine::log(&(log::one_line(&text) + &delay.map(|seconds| format!(" ({seconds} s ago)")).unwrap_or_default()));
}

/// Otherwise a line would go to the standard error of a script that has turned logging off.
fn has_log() -> bool {
    let setting = |name| directives::get(name).unwrap_or_default();
    !setting("error_log").is_empty() || Value::Text(setting("log_errors")).flag() != Ok(false)
}
