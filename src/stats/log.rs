//! Lines for PHP's error log. Any thread leaves them here, and only PHP's own may write them.

use std::time::Instant;

use once_cell::sync::OnceCell;
use parking_lot::Mutex;

use crate::sys::fork::PerProcess;

const MOST_PENDING: usize = 256;

static ALARM: OnceCell<fn()> = OnceCell::new();
/// With the number of lines that found no room.
static PENDING: PerProcess<Mutex<(Vec<Line>, usize)>> = PerProcess::new();

pub struct Line {
    pub text: String,
    pub at: Instant,
    /// No option has asked for it.
    pub is_unasked: bool,
}

impl Line {
    pub fn new(text: String, is_unasked: bool) -> Self {
        Self { text, at: Instant::now(), is_unasked }
    }
}

/// `alarm` runs on any thread, and must get PHP's to call `take` and to report leaks.
pub fn set_alarm(alarm: fn()) {
    ALARM.get_or_init(|| alarm);
}

pub fn raise_alarm() {
    if let Some(alarm) = ALARM.get() {
        alarm();
    }
}

pub fn write(text: String) {
    push(Line::new(text, false));
}

pub fn write_unasked(text: String) {
    push(Line::new(text, true));
}

fn push(line: Line) {
    match &mut *PENDING.get_or_init(Mutex::default).lock() {
        (lines, _) if lines.len() < MOST_PENDING => lines.push(line),
        (_, dropped) => *dropped += 1,
    }
    raise_alarm();
}

pub fn take() -> Vec<Line> {
    let (mut lines, dropped) = PENDING.get().map(|pending| std::mem::take(&mut *pending.lock())).unwrap_or_default();
    if dropped > 0 {
        lines.push(Line::new(format!("RustPool: {dropped} more lines were dropped before PHP could write them"), true));
    }
    lines
}

/// With all that could end a line, or steer a terminal, as an escape sequence.
pub fn one_line(text: &str) -> String {
    let is_special = |letter: char| letter.is_control() || matches!(letter, '\u{2028}' | '\u{2029}');
    text.chars()
        .map(|letter| if is_special(letter) { letter.escape_default().collect() } else { letter.to_string() })
        .collect()
}
