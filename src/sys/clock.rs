//! A clock that all processes of a machine share.

use std::time::{Duration, Instant};

use rustix::time::{ClockId, clock_gettime};

use super::fork::PerProcess;

/// How many microseconds this process's time namespace is ahead of the machine.
static OFFSET: PerProcess<i64> = PerProcess::new();

/// In microseconds. Never zero.
pub fn clock() -> u64 {
    let now = clock_gettime(ClockId::Monotonic);
    let offset = OFFSET.get_or_init(|| read_offset().unwrap_or(0));
    (now.tv_sec * 1_000_000 + now.tv_nsec / 1000 - offset).unsigned_abs() + 1
}

/// An instant as any process can read it.
pub fn to_clock(instant: Instant) -> u64 {
    let now = Instant::now();
    let ahead = instant.saturating_duration_since(now).as_micros() as u64;
    (clock() + ahead).saturating_sub(now.saturating_duration_since(instant).as_micros() as u64)
}

/// `None` for a time that has not come, as one from before a reboot may be.
pub fn from_clock(time: u64) -> Option<Instant> {
    let age = Duration::from_micros(clock().checked_sub(time)?);
    Instant::now().checked_sub(age)
}

/// Whether `time` lies within `span` of now. Zero never does.
pub fn is_within(time: u64, span: Duration) -> bool {
    time != 0 && clock().abs_diff(time) < span.as_micros() as u64
}

fn read_offset() -> Option<i64> {
    let text = std::fs::read_to_string("/proc/self/timens_offsets").ok()?;
    let mut fields = text.split_whitespace().skip_while(|field| *field != "monotonic").skip(1);
    let seconds: i64 = fields.next()?.parse().ok()?;
    let nanoseconds: i64 = fields.next()?.parse().ok()?;
    Some(seconds * 1_000_000 + nanoseconds / 1000)
}
