//! Writes the pools' lines to the error log, where PHP's code may run. Each thread may have a log of its own, so it
//! writes its own lines and reports its own leaks.

use std::collections::BTreeSet;
use std::sync::atomic::{AtomicU64, Ordering};

use parking_lot::Mutex;

use super::zend::{directives, engine, interrupt, thread};
use crate::client;
use crate::config::Value;
use crate::stats::log::{self, Line, Pending};
use crate::sys::fork::PerProcess;
use crate::sys::scope::{PerThread, Visit};

/// Bounds what `write_once` remembers.
const MOST_COMPLAINTS: usize = 64;

/// How often the alarm has been raised.
static ALARMS: AtomicU64 = AtomicU64::new(0);
static COMPLAINTS: PerProcess<Mutex<BTreeSet<String>>> = PerProcess::new();

#[derive(Default)]
struct Own {
    pending: Pending,
    /// `ALARMS` at the last flush, unless a line has come since.
    flushed_at: Option<u64>,
}

thread_local! {
    static OWN: PerThread<Own> = const { PerThread::new() };
}

pub fn start() {
    interrupt::install(flush);
    log::set_alarm(|| {
        ALARMS.fetch_add(1, Ordering::SeqCst);
        interrupt::request_all();
    });
}

/// Has this thread write the line before its next opcode.
pub fn write_soon(line: Line) {
    OWN.visit(|own| {
        own.pending.push(line);
        own.flushed_at = None;
    });
    thread::interrupt();
}

/// `write_soon`, unless this process has had the same complaint before.
pub fn write_once(complaint: &str, line: impl FnOnce() -> Line) {
    let mut known = COMPLAINTS.get_or_init(Mutex::default).lock();
    let is_new = known.len() < MOST_COMPLAINTS && known.insert(complaint.into());
    drop(known);
    if is_new {
        write_soon(line());
    }
}

/// Also called at both ends of a request and before a return, which may come sooner than the interrupt.
pub fn flush() {
    let alarms = Some(ALARMS.load(Ordering::SeqCst));
    if OWN.visit(|own| std::mem::replace(&mut own.flushed_at, alarms)) == alarms {
        return;
    }
    let own = OWN.visit(|own| own.pending.take());
    for line in client::leak_lines().into_iter().chain(log::take_background()).chain(own) {
        write(line);
    }
}

/// Leaves this thread's last lines to the others.
pub fn end_thread() {
    OWN.visit(|own| own.pending.take()).into_iter().for_each(log::write_background);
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
