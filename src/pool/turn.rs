//! How long a process keeps a connection while other processes wait for one.
//!
//! A move takes time and CPU, and to keep an unused connection takes it from the others. So it is kept through a
//! pause for about as long as a few moves take, and only where such pauses have lately been that short.

use std::time::{Duration, Instant};

/// The longest pause through which a connection is kept, in moves.
const LINGER: u32 = 8;
/// How long a busy one is kept, in moves. A longer turn lengthens the slowest waits, and a shorter one costs more CPU.
const TURN: u32 = 24;
const LONGEST_TURN: Duration = Duration::from_millis(8);
/// A move counts as no quicker and no slower than this. Under saturation, most of its time is a wait for a core.
const QUICKEST_MOVE: Duration = Duration::from_micros(25);
const SLOWEST_MOVE: Duration = Duration::from_micros(640);
/// Later pauses of a borrowing count as this one.
const LAST_PAUSE: usize = 63;
const MOST_DOUBT: u8 = 3;
/// A busy connection that cannot move, and so has to close, is kept this long to be worth its login.
const TURN_BEFORE_CLOSE: Duration = Duration::from_millis(20);
const LINGER_BEFORE_CLOSE: Duration = Duration::from_millis(2);

/// For a connection that cannot go to the waiter, and was last used at `used`.
pub fn end_before_close(opened: Instant, used: Instant) -> Instant {
    (opened + TURN_BEFORE_CLOSE).min(used + LINGER_BEFORE_CLOSE)
}

pub struct Turns {
    /// A moving average of the time from a connection's sending to its arrival here.
    move_time: Duration,
    /// For each pause of a borrowing, by its number: rises when it is long, and falls when it is short.
    doubts: [u8; LAST_PAUSE + 1],
    /// The present one, and when it began.
    pause: Option<(usize, Instant)>,
}

impl Default for Turns {
    fn default() -> Self {
        Self { move_time: Duration::ZERO, doubts: [0; _], pause: None }
    }
}

impl Turns {
    pub fn note_move(&mut self, took: Duration) {
        self.move_time = (self.move_time * 7 + took.min(SLOWEST_MOVE * LINGER)) / 8;
    }

    /// A borrowing has one pause at its end, and under `multiplex` one after each call.
    pub fn note_pause(&mut self, number: usize, now: Instant) {
        self.pause.get_or_insert((number.min(LAST_PAUSE), now));
    }

    pub fn note_use(&mut self, now: Instant) {
        if let Some((number, began)) = self.pause.take() {
            let is_long = now > began + self.span(LINGER);
            let doubt = &mut self.doubts[number];
            *doubt = if is_long { MOST_DOUBT.min(*doubt + 1) } else { doubt.saturating_sub(1) };
        }
    }

    /// For a connection that can move, came at `began` and was last used at `used`. `is_wanted` tells that a caller
    /// in this process waits for it too.
    pub fn end(&self, began: Instant, used: Instant, is_wanted: bool) -> Instant {
        let is_short = is_wanted || self.pause.is_none_or(|(number, _)| self.doubts[number] <= MOST_DOUBT / 2);
        let is_in_turn = used < began + self.span(TURN).min(LONGEST_TURN);
        // A turn ends as a pause begins, when its borrower's thread can send the connection and no timer has to wake.
        if is_short && is_in_turn { used + self.span(LINGER) } else { used }
    }

    fn span(&self, moves: u32) -> Duration {
        self.move_time.clamp(QUICKEST_MOVE, SLOWEST_MOVE) * moves
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_connection_is_kept_only_through_pauses_that_have_been_short() {
        let mut turns = Turns::default();
        let now = Instant::now();
        for (number, micros) in [(1, 10), (2, 50_000)].repeat(2) {
            turns.note_pause(number, now);
            turns.note_use(now + Duration::from_micros(micros));
        }
        let mut kept = |number, is_wanted| {
            turns.pause = Some((number, now));
            turns.end(now, now, is_wanted) - now
        };
        let linger = Duration::from_micros(200);
        assert_eq!([kept(1, false), kept(2, false), kept(2, true)], [linger, Duration::ZERO, linger]);
    }

    #[test]
    fn a_turn_ends_as_a_pause_begins_however_slow_moves_are() {
        let mut turns = Turns::default();
        let began = Instant::now();
        (0..50).for_each(|_| turns.note_move(Duration::from_secs(1)));
        let ends = [7, 8].map(|used| (turns.end(began, began + Duration::from_millis(used), true) - began).as_micros());
        assert_eq!(ends, [12_120, 8000]);
    }
}
