//! Follows one borrowing, and records when it would need a connection under `multiplex`, and why.

use super::kind::Kind;
use super::neighbours::Neighbour;
use crate::client::pin_sites::PinSites;
use crate::client::source::{Site, Source};
use crate::session::{Intent, Session};
use crate::sql::{self, Escaping, Pin};
use crate::stats::audit::{Account, Measure, Tally};
use crate::sys::clock::clock;
use crate::sys::run_queue;

const SECOND: u64 = 1_000_000;
/// More than a finding can show, as literals and comments are left out.
const MOST_SQL_BYTES: usize = 4096;

/// A connection is of no use while it changes hands, which takes about as long as a short call.
const LONGEST_CHANGE_OF_HANDS: u64 = 1000;

/// Something that holds the connection, since this time.
struct Hold {
    kind: Kind,
    tally: Option<Tally>,
    since: u64,
}

pub struct Observer {
    account: Account,
    neighbour: Neighbour,
    locate: fn() -> Site,
    /// It is one of `dedicated()`, which holds its connection throughout and never moves.
    is_dedicated: bool,
    holds: Vec<Hold>,
    /// A call is running, or has left rows that the borrower is about to read.
    is_in_call: bool,
    /// The last call would have had to take one.
    has_taken_connection: bool,
    /// The start of the last statement, and how the server has read it.
    sql: Vec<u8>,
    escaping: Option<Escaping>,
    /// The most pinned borrowings beside which it has needed a connection.
    most_pinned_beside: usize,
    /// Time is counted up to here.
    counted_until: u64,
    /// The part of that which is not in the file yet, by `Measure`. All of it lies in the second of `counted_until`.
    unwritten: [u64; 2],
    /// As of `counted_until`.
    waited_for_cpu: u64,
}

impl Observer {
    /// `coroutines` are the caller's, and then those that wait for it.
    pub fn begin(account: Account, source: &Source, coroutines: Vec<usize>, is_dedicated: bool) -> Self {
        let now = clock();
        account.count_borrowing(now);
        let mut observer = Self {
            neighbour: Neighbour::new(account.index(), coroutines),
            account,
            locate: source.locate,
            is_dedicated,
            holds: Vec::new(),
            is_in_call: false,
            has_taken_connection: false,
            sql: Vec::new(),
            escaping: None,
            most_pinned_beside: 0,
            counted_until: now,
            unwritten: [0; 2],
            waited_for_cpu: run_queue::time_waited(now),
        };
        observer.neighbour.set_pinned(is_dedicated);
        if observer.neighbour.others().open > 0 {
            observer.count(Kind::SecondBorrowing, &source.site);
        }
        observer
    }

    /// The call has its connection.
    pub fn begin_call(&mut self) {
        self.count_time();
        self.has_taken_connection = !self.is_needed();
        self.is_in_call = true;
    }

    /// The borrower is about to prepare or to run this.
    pub fn note_sql(&mut self, sql: &[u8], session: &Session) {
        self.sql.clear();
        self.sql.extend_from_slice(&sql[..sql.len().min(MOST_SQL_BYTES)]);
        self.escaping = Some(session.quoting.escaping).filter(|_| !session.quoting.is_in_doubt);
    }

    /// It is about to run the last of `note_sql`, which is no setting.
    pub fn note_statement(&mut self, intent: Intent, session: &Session) {
        if !self.is_dedicated && session.earlier.missing_after_moves(intent).is_some() {
            self.count(Kind::EarlierStatement, &(self.locate)());
        }
        let pinned = self.neighbour.others().pinned;
        if pinned > self.most_pinned_beside && !self.is_pinned() {
            self.most_pinned_beside = pinned;
            self.count(if pinned == 1 { Kind::SecondConnection } else { Kind::ThirdConnection }, &(self.locate)());
        }
    }

    /// `reads_ahead` tells that `multiplex` would have read the unread rows in this call, so that they would not pin.
    pub fn end_call(&mut self, session: &mut Session, pins: &PinSites, reads_ahead: bool, is_resettable: bool) {
        let took = self.count_time();
        if self.has_taken_connection {
            self.unwritten[Measure::Needed as usize] += took.min(LONGEST_CHANGE_OF_HANDS);
        }
        self.is_in_call = reads_ahead;
        if self.is_dedicated {
            return;
        }
        let pins = || pins.all().iter().filter(|it| !(reads_ahead && it.pin == Pin::UnreadResult));
        let goes_on = |hold: &Hold| pins().any(|it| hold.kind == Kind::Pin(it.pin) && !it.is_new);
        self.holds.retain(|hold| hold.kind == Kind::Unresettable || goes_on(hold));
        for it in pins() {
            self.add_hold(Kind::Pin(it.pin), || it.site.clone());
        }
        if !is_resettable && session.calls_for_reset() {
            self.add_hold(Kind::Unresettable, self.locate);
        }
        self.neighbour.set_pinned(pins().any(|it| !it.pin.may_be_given_up()));
        if !self.is_pinned() && !reads_ahead {
            session.earlier.note_chance_to_move();
        }
    }

    /// At the return.
    pub fn end(mut self) {
        self.count_time();
        self.write_time(self.counted_until);
    }

    fn add_hold(&mut self, kind: Kind, site: impl FnOnce() -> Site) {
        if self.holds.iter().all(|hold| hold.kind != kind) {
            let tally = self.count(kind, &site());
            self.holds.push(Hold { kind, tally, since: self.counted_until });
        }
    }

    fn count(&self, kind: Kind, site: &Site) -> Option<Tally> {
        self.account.findings().count(kind.number(), &site.file, site.line, &sql::redact(&self.sql, self.escaping))
    }

    /// A session that only keeps a connection which cannot be reset may still have to yield it.
    fn is_pinned(&self) -> bool {
        self.holds.iter().any(|hold| matches!(hold.kind, Kind::Pin(_)))
    }

    fn is_needed(&self) -> bool {
        self.is_in_call || self.is_dedicated || !self.holds.is_empty()
    }

    /// Gives the microseconds that it has counted.
    fn count_time(&mut self) -> u64 {
        let from = self.counted_until;
        let now = clock().max(from);
        for hold in &self.holds {
            if let Some(tally) = hold.tally {
                self.account.findings().add_time(tally, now - from, now - hold.since);
            }
        }
        let measures = if self.is_needed() { &[Measure::Borrowed, Measure::Needed][..] } else { &[Measure::Borrowed] };
        // On a machine with no CPU to spare, a cap shortens that wait by as much as it adds its own.
        let waited_for_cpu = run_queue::time_waited(now);
        let waited = waited_for_cpu.saturating_sub(std::mem::replace(&mut self.waited_for_cpu, waited_for_cpu));
        let start = now.min(from + waited);
        // All workers write to the same word, so that is done once in a second and at the return.
        if now / SECOND == from / SECOND {
            measures.iter().for_each(|measure| self.unwritten[*measure as usize] += now - start);
        } else {
            self.write_time(now);
            measures.iter().for_each(|measure| self.account.load(*measure).add_span(start, now));
        }
        self.counted_until = now;
        now - start
    }

    fn write_time(&mut self, now: u64) {
        for measure in [Measure::Needed, Measure::Borrowed] {
            let micros = std::mem::take(&mut self.unwritten[measure as usize]);
            self.account.load(measure).add(self.counted_until, micros, now);
        }
    }
}
