//! Lines for PHP's error log, which only a thread of PHP's may write. Those of no request wait here for the first.

use std::time::Instant;

use parking_lot::Mutex;

use crate::sys::fork::PerProcess;
use crate::sys::scope::PerStartup;

const MOST_PENDING: usize = 256;

static ALARM: PerStartup<fn()> = PerStartup::new();
static BACKGROUND: PerProcess<Mutex<Pending>> = PerProcess::new();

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

/// Lines that have not been written yet.
#[derive(Default)]
pub struct Pending {
    lines: Vec<Line>,
    /// How many have found no room.
    dropped: usize,
}

impl Pending {
    pub fn push(&mut self, line: Line) {
        if self.lines.len() < MOST_PENDING {
            self.lines.push(line);
        } else {
            self.dropped += 1;
        }
    }

    pub fn take(&mut self) -> Vec<Line> {
        let Self { mut lines, dropped } = std::mem::take(self);
        if dropped > 0 {
            let text = format!("RustPool: {dropped} more lines were dropped before PHP could write them");
            lines.push(Line::new(text, true));
        }
        lines
    }
}

/// `alarm` runs on any thread. It must get each of PHP's to call `take_background`, and to report its own leaks.
pub fn set_alarm(alarm: fn()) {
    ALARM.set(alarm);
}

pub fn raise_alarm() {
    if let Some(alarm) = ALARM.try_get() {
        alarm();
    }
}

pub fn write_background(line: Line) {
    BACKGROUND.get_or_init(Mutex::default).lock().push(line);
    raise_alarm();
}

pub fn take_background() -> Vec<Line> {
    BACKGROUND.get().map(|pending| pending.lock().take()).unwrap_or_default()
}

/// With all that could end a line, or steer a terminal, as an escape sequence.
pub fn one_line(text: &str) -> String {
    let is_special = |letter: char| letter.is_control() || matches!(letter, '\u{2028}' | '\u{2029}');
    text.chars()
        .map(|letter| if is_special(letter) { letter.escape_default().collect() } else { letter.to_string() })
        .collect()
}
