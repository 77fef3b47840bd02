//! Leaves a server alone for a while after it has failed, and says which of its failures to log.

use std::time::{Duration, Instant};

use super::unfit::Unfit;

const FIRST_PAUSE: Duration = Duration::from_secs(1);
const LONGEST_PAUSE: Duration = Duration::from_secs(10);
/// A replica that fails and recovers by turns is logged this seldom for each cause.
const LOG_PERIOD: Duration = Duration::from_secs(60);
const MOST_CAUSES: usize = 16;

#[derive(Default)]
pub struct Health {
    /// Since a failure: how long the present pause is, and when it ends.
    pause: Option<(Duration, Instant)>,
    /// The causes that have been logged lately, and when.
    logged: Vec<(Unfit, Instant)>,
    /// The log's last line tells of a failure.
    is_logged_as_failed: bool,
}

impl Health {
    /// Whether a read may try it. After a pause only one may, and the next pause begins.
    pub fn admits(&mut self, now: Instant) -> bool {
        let Some((length, end)) = self.pause else { return true };
        if now < end {
            return false;
        }
        let length = LONGEST_PAUSE.min(length * 2);
        self.pause = Some((length, now + length));
        true
    }

    /// True if that is to be logged.
    pub fn note_failure(&mut self, cause: &Unfit, now: Instant) -> bool {
        let length = self.pause.map_or(FIRST_PAUSE, |(length, _)| length);
        self.pause = Some((length, now + length));
        if !self.is_logged_as_failed {
            self.logged.retain(|(_, at)| now < *at + LOG_PERIOD);
        }
        if self.logged.len() >= MOST_CAUSES || self.logged.iter().any(|(known, _)| known == cause) {
            return false;
        }
        self.logged.push((cause.clone(), now));
        self.is_logged_as_failed = true;
        true
    }

    /// True if that is to be logged.
    pub fn note_success(&mut self) -> bool {
        self.pause = None;
        std::mem::take(&mut self.is_logged_as_failed)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn one_read_tries_after_each_pause_and_the_pauses_grow_to_a_limit() {
        let (mut health, start, lags) = (Health::default(), Instant::now(), Unfit::new("lags"));
        let mut tries = Vec::new();
        for second in 0..40 {
            let now = start + Duration::from_secs(second);
            if health.admits(now) {
                tries.push(second);
                assert_eq!(health.admits(now), second == 0);
                health.note_failure(&lags, now);
            }
        }
        assert_eq!(tries, [0, 1, 3, 7, 15, 25, 35]);
        health.note_success();
        assert!(health.admits(start) && health.admits(start));
    }

    #[test]
    fn a_cause_is_logged_once_in_an_outage_and_once_a_minute_if_it_comes_and_goes() {
        let (mut health, start, lags) = (Health::default(), Instant::now(), Unfit::new("lags"));
        let at = |second| start + Duration::from_secs(second);
        assert!(health.note_failure(&lags, at(0)) && !health.note_failure(&lags, at(100)));
        assert!(health.note_failure(&Unfit::new("stopped"), at(100)));
        assert!(health.note_success() && !health.note_success());
        assert!(health.note_failure(&lags, at(101)) && health.note_success());
        assert!(!health.note_failure(&lags, at(102)) && !health.note_success());
        assert!(health.note_failure(&lags, at(161)));
    }
}
