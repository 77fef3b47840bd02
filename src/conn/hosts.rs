//! The order in which a login tries the hosts of a DSN.

use std::time::{Duration, Instant};

/// A silent host takes long to fail, so it is passed over for this many times as long as that took. One that
/// refuses at once is soon tried again, as a session may be waiting for it.
const PAUSE_IN_FAILURES: u32 = 10;
const LONGEST_PAUSE: Duration = Duration::from_secs(30);

pub struct Hosts {
    /// Where the next order starts.
    first: usize,
    is_balanced: bool,
    /// For each host, until when it comes last under `balance`.
    paused_until: Vec<Option<Instant>>,
}

impl Hosts {
    /// Each login starts with the host that has last worked.
    pub fn preferring(count: usize) -> Self {
        Self { first: 0, is_balanced: false, paused_until: vec![None; count] }
    }

    /// Each login starts with the next host, from `first` on.
    pub fn balanced(count: usize, first: usize) -> Self {
        Self { first, is_balanced: true, ..Self::preferring(count) }
    }

    /// The positions of all hosts, for one login.
    pub fn order(&mut self, now: Instant) -> Vec<usize> {
        let count = self.paused_until.len();
        let mut order: Vec<_> = (0..count).map(|step| (self.first + step) % count).collect();
        if self.is_balanced {
            order.sort_by_key(|host| self.paused_until[*host].is_some_and(|until| now < until));
            self.first = order[0] + 1;
        }
        order
    }

    pub fn note_success(&mut self, host: usize) {
        self.paused_until[host] = None;
        if !self.is_balanced {
            self.first = host;
        }
    }

    pub fn note_failure(&mut self, host: usize, took: Duration, now: Instant) {
        self.paused_until[host] = Some(now + LONGEST_PAUSE.min(took * PAUSE_IN_FAILURES));
        // The next host gets this login, which counts as its turn.
        if self.is_balanced {
            self.first += 1;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn firsts(hosts: &mut Hosts, now: Instant) -> [usize; 4] {
        std::array::from_fn(|_| hosts.order(now)[0])
    }

    #[test]
    fn without_balance_a_login_starts_with_the_host_that_has_last_worked() {
        let (mut hosts, now) = (Hosts::preferring(3), Instant::now());
        assert_eq!(firsts(&mut hosts, now), [0; 4]);
        hosts.note_failure(0, Duration::ZERO, now);
        hosts.note_success(1);
        assert_eq!(hosts.order(now + LONGEST_PAUSE), [1, 2, 0]);
    }

    #[test]
    fn a_failed_host_comes_last_for_a_while_and_the_others_share_its_turns() {
        let (mut hosts, now) = (Hosts::balanced(3, 2), Instant::now());
        assert_eq!(firsts(&mut hosts, now), [2, 0, 1, 2]);
        hosts.note_failure(1, Duration::from_secs(2), now);
        assert_eq!(hosts.order(now), [2, 0, 1]);
        assert_eq!(firsts(&mut hosts, now + Duration::from_secs(19)), [0, 2, 0, 2]);
        assert_eq!(firsts(&mut hosts, now + Duration::from_secs(20)), [0, 1, 2, 0]);
    }

    #[test]
    fn a_host_that_refuses_at_once_keeps_its_turns_and_the_next_gets_no_more_than_its_share() {
        let (mut hosts, now) = (Hosts::balanced(3, 0), Instant::now());
        let used = [(); 4].map(|()| match hosts.order(now)[..] {
            [1, next, _] => {
                hosts.note_failure(1, Duration::ZERO, now);
                next
            }
            ref order => order[0],
        });
        assert_eq!(used, [0, 2, 0, 2]);
    }
}
