//! The settings that a connection carries, those that its borrower has asked for, and those that the next one may.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use super::context::{Context, Sets};
use super::packer::{Packer, Unpacker};
use crate::sql::{Escaping, Setting};

/// A borrower's settings beyond this call for a reset.
const MOST_SETTINGS: usize = 16;
const MOST_BYTES: usize = 4 << 10;
/// A setting is answered locally for this long after the server has accepted it.
const TRUSTED: Duration = Duration::from_secs(60);
const MOST_KNOWN: usize = 2 * MOST_SETTINGS;
/// The longest cycle of borrowers that is foreseen.
const LONGEST_CYCLE: usize = 4;

/// What the present borrower has set.
#[derive(Clone, Default)]
pub struct Asked {
    pub context: Context,
    /// What it had set when it first did anything else. From then on the connection carries `context`.
    opening: Option<Context>,
    count: usize,
    bytes: usize,
}

impl Asked {
    /// On a connection that the borrower has not used yet.
    pub fn anew(self) -> Self {
        Self { opening: None, ..self }
    }
}

pub struct Remembered {
    pub base: Context,
    /// How literals are read with no settings.
    pub base_escaping: Escaping,
    pub carried: Context,
    pub asked: Asked,
    /// What a reset is to leave the connection in.
    pub next: Context,
    database_accepted: Instant,
    /// Lists that the server has accepted here, and when. The oldest is first.
    known: VecDeque<(Sets, Instant)>,
    /// What the last borrowers opened and ended with. The base's database is left out, so that tenants count alike.
    history: VecDeque<[Context; 2]>,
}

impl Remembered {
    pub fn new(base: Context, base_escaping: Escaping, now: Instant) -> Self {
        Self {
            base_escaping,
            carried: base.clone(),
            asked: Asked { context: base.clone(), ..Asked::default() },
            next: base.clone(),
            base,
            database_accepted: now,
            known: VecDeque::new(),
            history: VecDeque::new(),
        }
    }

    /// As the borrower has set it so far, whatever the connection carries.
    pub fn escaping(&self) -> Escaping {
        self.asked.context.sets.escaping().unwrap_or(self.base_escaping)
    }

    /// Whether the borrower has sent nothing but settings, and so loses nothing by a reset.
    pub fn is_opening(&self) -> bool {
        self.asked.opening.is_none()
    }

    pub fn end_opening(&mut self) {
        self.asked.opening.get_or_insert_with(|| self.asked.context.clone());
    }

    pub fn is_right(&self) -> bool {
        self.carried == self.asked.context
    }

    pub fn has_room(&self, sql: &[u8]) -> bool {
        self.asked.count < MOST_SETTINGS && self.asked.bytes + sql.len() <= MOST_BYTES
    }

    /// Whether the server has accepted it here, at any time and after any others.
    pub fn knows(&self, setting: &Setting, sql: &[u8]) -> bool {
        match setting {
            Setting::Use(name) => self.carried.database.as_deref() == Some(name),
            Setting::Set => self.known.iter().any(|(sets, _)| sets.split_last().is_some_and(|(last, _)| last == sql)),
        }
    }

    /// Takes it as run, if the server has accepted it lately after the same SETs.
    pub fn answer(&mut self, setting: &Setting, sql: &[u8], now: Instant) -> bool {
        match (setting, self.following(sql)) {
            (Setting::Use(_), _) if self.knows(setting, sql) && now < self.database_accepted + TRUSTED => {
                self.asked.context.database.clone_from(&self.carried.database)
            }
            (Setting::Set, Some((sets, accepted))) if now < *accepted + TRUSTED => {
                self.asked.context.sets = sets.clone()
            }
            _ => return false,
        }
        self.count(sql);
        true
    }

    /// For one that `answer` has refused: what the pool can run in its place, and so save a reset.
    pub fn to_confirm(&self, setting: &Setting, sql: &[u8]) -> Option<Context> {
        let mut context = self.carried.clone();
        let is_of_use = match setting {
            Setting::Use(name) => {
                context.database = Some(name.as_str().into());
                true
            }
            Setting::Set => self.following(sql).is_some_and(|(sets, _)| context.sets.starts_with(sets)),
        };
        (is_of_use && !self.is_right()).then_some(context)
    }

    /// The server has accepted the borrower's own statement.
    pub fn record(&mut self, setting: &Setting, sql: &[u8], escaping: Escaping, now: Instant) {
        let (before, mut after) = (self.carried.clone(), self.carried.clone());
        match setting {
            Setting::Use(name) => after.database = Some(name.as_str().into()),
            Setting::Set => after.sets = before.sets.then(sql, escaping),
        }
        self.asked.context = after.clone();
        self.accepted(
            &Context { database: before.database.filter(|_| *setting == Setting::Set), ..before },
            after,
            now,
        );
        self.count(sql);
    }

    /// The server has accepted all that `to` has beyond `from`.
    pub fn accepted(&mut self, from: &Context, to: Context, now: Instant) {
        if from.database != to.database {
            self.database_accepted = now;
        }
        for sets in to.sets.beginnings().take_while(|sets| **sets != from.sets) {
            self.known.retain(|(known, _)| known != sets);
            self.known.push_back((sets.clone(), now));
        }
        self.known.drain(..self.known.len().saturating_sub(MOST_KNOWN));
        self.carried = to;
    }

    /// After the server has refused what it once accepted.
    pub fn forget(&mut self) {
        self.known.clear();
        self.history.clear();
        self.next = self.base.clone();
    }

    /// For another tenant, before its borrower has done anything.
    pub fn set_base(&mut self, base: Context) {
        self.asked = Asked { context: base.clone(), ..Asked::default() };
        self.base = base;
    }

    /// Ends a borrowing, and chooses `next`.
    pub fn pass_on(&mut self, needs_reset: bool) {
        let fresh = Asked { context: self.base.clone(), ..Asked::default() };
        let Asked { context, opening, .. } = std::mem::replace(&mut self.asked, fresh);
        let Some(opening) = opening else { return self.next = self.carried.clone() };
        let relative = |Context { database, sets }: Context| Context {
            database: database.filter(|name| Some(name) != self.base.database.as_ref()),
            sets,
        };
        self.history.truncate(2 * LONGEST_CYCLE - 1);
        self.history.push_front([opening.clone(), context.clone()].map(relative));
        let repeats = |length: &usize| {
            2 * length <= self.history.len() && (0..*length).all(|at| self.history[at] == self.history[at + length])
        };
        self.next = match (1..=LONGEST_CYCLE).rev().find(repeats) {
            Some(length) => {
                let Context { database, sets } = self.history[length - 1][0].clone();
                Context { database: database.or_else(|| self.base.database.clone()), sets }
            }
            None if needs_reset => opening,
            None => context,
        };
    }

    /// Between two borrowers.
    pub fn pack(&self, packer: &mut Packer) {
        [&self.base, &self.carried, &self.next].into_iter().for_each(|context| packer.context(context));
        packer.put(&self.base_escaping);
        packer.time(self.database_accepted);
        packer.put(&self.known.len());
        for (sets, accepted) in &self.known {
            packer.sets(sets);
            packer.time(*accepted);
        }
        packer.put(&self.history.len());
        self.history.iter().flatten().for_each(|context| packer.context(context));
    }

    pub fn unpack(from: &mut Unpacker) -> Option<Self> {
        let (base, carried, next) = (from.context()?, from.context()?, from.context()?);
        let new = Self::new(base, from.get()?, from.time()?);
        let known = from.list(|from| Some((from.sets()?, from.time()?)))?;
        Some(Self { carried, next, known, history: from.list(|from| Some([from.context()?, from.context()?]))?, ..new })
    }

    #[cfg(test)]
    pub fn expire(&mut self) {
        self.database_accepted -= TRUSTED;
        self.known.iter_mut().for_each(|(_, accepted)| *accepted -= TRUSTED);
    }

    /// The borrower's SETs with this one added, if that list is known.
    fn following(&self, sql: &[u8]) -> Option<&(Sets, Instant)> {
        self.known.iter().find(|(sets, _)| sets.split_last() == Some((sql, &self.asked.context.sets)))
    }

    fn count(&mut self, sql: &[u8]) {
        self.asked.count += 1;
        self.asked.bytes += sql.len();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn new(now: Instant) -> Remembered {
        Remembered::new(Context { database: Some("d".into()), sets: Sets::default() }, Escaping::default(), now)
    }

    /// Each letter is a borrower with that one SET, and a dash one with none. Gives those that were not foreseen.
    fn misses(borrowers: &str) -> String {
        let now = Instant::now();
        let mut remembered = new(now);
        let is_miss = |letter: &char| {
            let sets = Sets::default();
            let sets = if *letter == '-' { sets } else { sets.then(&[*letter as u8], Escaping::default()) };
            remembered.asked.context.sets = sets;
            let is_miss = remembered.next != remembered.asked.context;
            remembered.carried = remembered.asked.context.clone();
            remembered.end_opening();
            remembered.pass_on(false);
            is_miss
        };
        borrowers.chars().filter(is_miss).collect()
    }

    #[test]
    fn a_cycle_is_foreseen_from_its_third_round_and_an_exception_misleads_nobody_else() {
        assert_eq!(misses("aaaaaa"), "a");
        assert_eq!(misses("abababababab"), "abab");
        assert_eq!(misses("ab-cab-cab-cab-c"), "ab-cab-c");
        assert_eq!(misses("aabaabaabaabaab"), "abab");
        assert_eq!(misses("aaa-aaaaaa"), "a-a");
    }

    #[test]
    fn a_setting_is_trusted_for_a_minute_and_only_after_the_same_others() {
        let now = Instant::now();
        let (mut remembered, choose) = (new(now), Setting::Use("d".into()));
        [b"a", b"b"].iter().for_each(|sql| remembered.record(&Setting::Set, *sql, Escaping::default(), now));
        remembered.pass_on(false);
        let mut answers = |age: u64| {
            let later = now + Duration::from_secs(age);
            let list = [(&choose, b"u"), (&Setting::Set, b"b"), (&Setting::Set, b"a"), (&Setting::Set, b"b")];
            let answers = list.map(|(setting, sql)| remembered.answer(setting, sql, later));
            remembered.pass_on(false);
            answers
        };
        assert_eq!([answers(59), answers(60)], [[true, false, true, true], [false; 4]]);
        assert_eq!(remembered.to_confirm(&Setting::Set, b"a").as_ref(), Some(&remembered.carried));
        assert_eq!(remembered.to_confirm(&Setting::Set, b"b"), None);
    }
}
