//! Whether to log in again at once for a connection that had to close because no reset would clean it.
//!
//! A replacement spares the next caller the login, but one that closes unused is a login too many. After such a
//! waste, a tenant gets none until a run of borrowings has come so close together that each would have used one. The
//! run that is needed doubles with each waste, so the share of wasted logins soon becomes small whatever the traffic.

use std::time::{Duration, Instant};

/// The longest run that is ever needed. As many replacements that are used make up for all earlier waste.
const LONGEST_RUN: u32 = 64;

#[derive(Default)]
pub struct Replacements {
    /// The borrowings in a row that have used a replacement, or would have.
    run: u32,
    needed_run: u32,
    /// How long an unused connection stays open, as of the last waste. `None` is for ever.
    shelf_life: Option<Duration>,
    /// The last close that has counted for `run`.
    last_close: Option<Instant>,
}

impl Replacements {
    pub fn is_first(&self) -> bool {
        self.last_close.is_none()
    }

    /// A connection that was `opened` then closes after its borrowing. True if it is to be replaced.
    pub fn note_close(&mut self, opened: Instant, now: Instant) -> bool {
        let gap = self.last_close.map(|last_close| opened.checked_duration_since(last_close));
        match gap {
            // It was open beside the last one, and so could not have been that one's replacement.
            Some(None) => return self.run >= self.needed_run,
            Some(Some(gap)) if self.shelf_life.is_none_or(|life| gap < life) => self.run = self.run.saturating_add(1),
            _ => self.run = 0,
        }
        self.last_close = Some(now);
        self.run >= self.needed_run
    }

    /// A replacement has closed unused.
    pub fn note_waste(&mut self, shelf_life: Option<Duration>) {
        self.shelf_life = shelf_life;
        // Replacements that were made side by side count as one waste.
        let Some(used) = self.run.checked_sub(self.needed_run) else { return };
        self.needed_run = if used >= LONGEST_RUN { 1 } else { (self.needed_run * 2).clamp(1, LONGEST_RUN) };
        self.run = 0;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const SHELF_LIFE: Duration = Duration::from_secs(60);

    /// Plays borrowings that come after these pauses, in seconds. Gives the number of logins, and of those that
    /// a borrower has waited for.
    fn logins(pauses: impl IntoIterator<Item = u64>) -> [usize; 2] {
        let mut replacements = Replacements::default();
        let mut now = Instant::now();
        let mut spare: Option<Instant> = None;
        let mut ahead = 0;
        let mut awaited = 0;
        for pause in pauses {
            now += Duration::from_secs(pause);
            if spare.take_if(|opened| *opened + SHELF_LIFE <= now).is_some() {
                replacements.note_waste(Some(SHELF_LIFE));
            }
            awaited += usize::from(spare.is_none());
            if replacements.note_close(spare.take().unwrap_or(now), now) {
                spare = Some(now);
                ahead += 1;
            }
        }
        [ahead + awaited, awaited]
    }

    #[test]
    fn steady_borrowers_wait_for_no_login_and_rare_ones_waste_one() {
        assert_eq!(logins([1; 1000]), [1001, 1]);
        assert_eq!(logins([100; 1000]), [1001, 1000]);
    }

    #[test]
    fn replacements_go_on_once_borrowings_come_close_together_again() {
        assert_eq!(logins([100, 100, 100, 1, 1, 1, 1]), [9, 4]);
    }

    #[test]
    fn bursts_of_any_length_waste_few_logins() {
        for burst in 1..200 {
            let [all, _] = logins((0..20_000).map(|index| if index % burst == 0 { 100 } else { 1 }));
            assert!(all <= 20_000 + 20_000 / LONGEST_RUN as usize + 8, "{all} logins in bursts of {burst}");
        }
    }
}
