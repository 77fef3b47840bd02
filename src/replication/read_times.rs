//! Which reads have lately been slow.

use std::time::{Duration, Instant};

use foldhash::fast::RandomState;
use hashlink::LinkedHashMap;

use crate::sql::Shape;

const MOST_SHAPES: usize = 1024;
/// How long a read stays on the primary after a replica's reply to it was of no use.
const STAY: Duration = Duration::from_secs(60);

#[derive(Default)]
struct Record {
    /// Each time counts as much as all before it.
    usual: Duration,
    stays_until: Option<Instant>,
}

/// Holds only the slow ones, least recently run first.
#[derive(Default)]
pub struct ReadTimes(LinkedHashMap<Shape, Record, RandomState>);

impl ReadTimes {
    /// How long it is expected to take, if it is one for a replica. `least` is the option `replica_after`.
    pub fn expected(&self, shape: Shape, least: Duration) -> Option<Duration> {
        match self.0.get(&shape) {
            Some(record) if record.stays_until.is_some_and(|until| Instant::now() < until) => None,
            Some(record) => Some(record.usual),
            None => least.is_zero().then_some(Duration::ZERO),
        }
    }

    pub fn note(&mut self, shape: Shape, took: Duration, least: Duration) {
        let record = match self.0.remove(&shape) {
            Some(record) => Record { usual: (record.usual + took) / 2, ..record },
            None => Record { usual: took, stays_until: None },
        };
        if record.usual >= least {
            self.insert(shape, record);
        }
    }

    /// It would otherwise run twice each time.
    pub fn keep_on_primary(&mut self, shape: Shape, now: Instant) {
        let record = self.0.remove(&shape).unwrap_or_default();
        self.insert(shape, Record { stays_until: Some(now + STAY), ..record });
    }

    fn insert(&mut self, shape: Shape, record: Record) {
        self.0.insert(shape, record);
        if self.0.len() > MOST_SHAPES {
            self.0.pop_front();
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::sql::Sql;

    const LEAST: Duration = Duration::from_millis(5);

    fn shape(number: usize) -> Shape {
        Shape::of(Sql::plain(format!("SELECT c{number}").as_bytes()))
    }

    #[test]
    fn a_read_is_slow_while_its_last_times_are() {
        let mut times = ReadTimes::default();
        let expected = [1, 20, 0, 0, 0, 4].map(|millis| {
            times.note(shape(0), Duration::from_millis(millis), LEAST);
            times.expected(shape(0), LEAST).map(|time| time.as_millis())
        });
        assert_eq!(expected, [None, Some(20), Some(10), Some(5), None, None]);
        assert_eq!(times.expected(shape(0), Duration::ZERO), Some(Duration::ZERO));
    }

    #[test]
    fn the_least_recent_are_forgotten_and_a_kept_one_stays_whatever_it_takes() {
        let mut times = ReadTimes::default();
        (0..=MOST_SHAPES).for_each(|number| times.note(shape(number), LEAST, LEAST));
        times.keep_on_primary(shape(1), Instant::now());
        times.note(shape(1), LEAST, LEAST);
        assert_eq!([0, 1, 2].map(|number| times.expected(shape(number), LEAST)), [None, None, Some(LEAST)]);
    }
}
