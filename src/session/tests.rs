use std::collections::BTreeMap;
use std::sync::Arc;

use super::settings::Applied;
use super::*;
use crate::protocol::{Status, WholeResult};
use crate::sql::{Action, Setting, Variable};

/// All that a connection's server holds. A SET is three bytes: a variable, an operator and an operand. `=` assigns the
/// operand, `!` also warns, `+` appends it, `<` copies that variable, `d` takes the database's name, and `?` only reads.
#[derive(Clone, Debug, Default, PartialEq)]
struct Model {
    database: Option<Arc<str>>,
    /// A reset takes it away, unless it is the server's anyway.
    has_databases_collation: bool,
    /// The database has been altered since the connection came into it from another.
    has_old_collation: bool,
    /// The database in which `init` has run, if it depends on that.
    init_database: Option<Arc<str>>,
    has_run_init: bool,
    defaults: Defaults,
    variables: BTreeMap<u8, Vec<u8>>,
    /// The SET that has given them. They last as on MariaDB.
    warnings: Option<Vec<u8>>,
    insert_id: u64,
    multi_statements: bool,
    has_leftovers: bool,
    in_transaction: bool,
}

impl Model {
    fn log_in(home: &Home, defaults: &Defaults) -> Self {
        let mut model = Self { defaults: defaults.clone(), ..Self::default() };
        model.enter(home.database.clone());
        model.run(&Step::Start, home, defaults);
        model
    }

    fn enter(&mut self, database: Option<Arc<str>>) {
        self.has_old_collation &= self.database == database;
        self.database = database;
        self.has_databases_collation = true;
    }

    fn has_servers_collation(&self) -> bool {
        self.database.as_deref() != Some("b")
    }

    fn set(&mut self, sql: &[u8]) -> WholeResult {
        let value = |name| self.variables.get(&name).cloned().unwrap_or_default();
        let new = match sql[1] {
            b'=' | b'!' => vec![sql[2]],
            b'+' => [value(sql[0]), vec![sql[2]]].concat(),
            b'<' => value(sql[2]),
            b'd' => format!("{:?} {}", self.database, self.has_databases_collation).into(),
            _ => return WholeResult { rows: value(sql[0]), ..WholeResult::default() },
        };
        self.variables.insert(sql[0], new);
        if sql[1] == b'!' {
            self.warnings = Some(sql.into());
        }
        Status { warnings: (sql[1] == b'!').into(), ..Status::default() }.into()
    }

    fn run(&mut self, step: &Step, home: &Home, globals: &Defaults) -> WholeResult {
        match step {
            Step::Ping | Step::Check | Step::ShortCheck => {}
            Step::Rollback => self.in_transaction = false,
            Step::Reset(_) => {
                assert!(!self.in_transaction, "a refused reset would let a SET commit");
                let has_databases_collation = self.has_servers_collation();
                let Self { database, has_old_collation, multi_statements, .. } = std::mem::take(self);
                let defaults = globals.clone();
                *self = Self { database, has_databases_collation, has_old_collation, defaults, ..Self::default() };
                self.multi_statements = multi_statements;
            }
            Step::Start => {
                if !home.is_plain && home.database.is_some() {
                    self.enter(home.database.clone());
                }
                if !home.is_plain {
                    self.init_database = self.database.clone();
                }
                self.has_run_init = true;
            }
            Step::Restore(defaults) => self.defaults = Defaults::clone(defaults),
            Step::Use(name) => self.enter(Some(name.clone())),
            Step::Set(Applied { setting, .. }) | Step::RunAhead(setting) => return self.set(&setting.sql),
            Step::ClearWarnings => self.warnings = None,
            Step::InsertId(id) => self.insert_id = *id,
            Step::MultiStatements(is_on) => self.multi_statements = *is_on,
        }
        WholeResult::default()
    }
}

fn defaults(number: u8) -> Defaults {
    Defaults::read(&format!(";utf8mb4{};{number}", ";1".repeat(16)), false, &Status::default()).unwrap()
}

fn set(sql: &[u8]) -> Arc<Setting> {
    let variable = |name: u8| Variable::User([name].into());
    let read = match sql[1] {
        b'+' | b'?' => Some(variable(sql[0])),
        b'<' => Some(variable(sql[2])),
        b'd' => Some(Variable::Database),
        _ => None,
    };
    let writes = (sql[1] != b'?').then(|| variable(sql[0])).into_iter().collect();
    Setting { sql: sql.into(), reads: read.into_iter().collect(), writes, ..Setting::default() }.into()
}

fn random_list(rng: &mut fastrand::Rng) -> Vec<Arc<Setting>> {
    let mut list = Vec::new();
    for _ in 0..rng.usize(..6) {
        let action = Action::Use(rng.choice(["a", "b", "c"]).unwrap().into());
        list.push(match rng.u8(..5) {
            0 => Setting { action, ..Setting::default() }.into(),
            _ => set(&[rng.u8(b'x'..=b'y'), rng.choice(*b"===!+<d?").unwrap(), rng.u8(b'x'..=b'y')]),
        });
    }
    list
}

fn settings_of(home: &Home, list: &[Arc<Setting>]) -> Settings {
    let mut settings = home.settings();
    for setting in list {
        let warnings = (setting.sql.get(1) == Some(&b'!')).into();
        settings.add(setting, &Status { warnings, ..Status::default() });
    }
    settings
}

fn preamble_of(home: &Home, list: &[Arc<Setting>]) -> Settings {
    let applied = |at: usize| settings_of(home, &list[..at]).applied(&list[at], list[at].sql[1] == b'!');
    let sets = (0..list.len()).filter(|at| list[*at].action == Action::Set).map(applied).collect();
    Settings { sets, ..settings_of(home, list) }
}

/// Carries out plans until the goal is reached. Gives the number of flights, or `None` for another login.
fn follow(state: &mut ConnectionState, model: &mut Model, mut goal: Goal, globals: &Defaults) -> Option<usize> {
    for flights in 0..4 {
        let steps = plan(state, &goal)?;
        let is_last = steps.is_empty() || goal.needs_replies && steps != [Step::Rollback];
        goal.needs_renewal &= steps == [Step::Rollback];
        for step in steps {
            let reply = model.run(&step, goal.home, globals);
            if step == Step::Check {
                let stray = model.database.clone().filter(|_| goal.home.database.is_none());
                state.apply_check(&model.defaults, goal.home, stray, model.has_servers_collation());
            } else {
                state.apply(step, goal.home, reply);
            }
        }
        state.home = goal.home.clone();
        if is_last && state.traces.cause.is_none() {
            return Some(flights);
        }
    }
    panic!("the plans do not end: {:?}", plan(state, &goal));
}

#[test]
fn whatever_a_connection_has_run_the_plan_makes_it_a_new_one_that_has_run_the_borrowers_settings() {
    let mut rng = fastrand::Rng::with_seed(23);
    let mut outcomes = BTreeMap::<_, usize>::new();
    for _ in 0..3000 {
        let is_plain = rng.bool();
        let databases = if rng.u8(..4) == 0 { [None, None] } else { [Some("a"), Some("b")] };
        let homes = databases.map(|name| Home { database: name.map(Into::into), is_plain });
        let mut globals = defaults(0);
        let mut model = Model::log_in(&homes[0], &globals);
        let mut state = ConnectionState::new(homes[0].clone(), globals.clone());
        state.is_resettable = rng.u8(..10) > 0;
        state.keeps_warnings = true;
        for _ in 0..8 {
            let home = &homes[usize::from(rng.u8(..4) == 0)];
            let list = random_list(&mut rng);
            let is_preamble = rng.u8(..4) == 0;
            let settings = if is_preamble { preamble_of(home, &list) } else { settings_of(home, &list) };
            let shows_warnings = settings.sets.iter().any(|set| set.warns) && rng.bool();
            let own_defaults = (!is_preamble && rng.u8(..3) == 0).then(|| Arc::new(defaults(rng.u8(..2))));
            let has_changed = rng.u8(..8) == 0;
            if has_changed {
                globals = defaults(rng.u8(..2));
                model.has_old_collation = model.database.is_some();
            }
            let goal = Goal {
                defaults: own_defaults.as_ref(),
                insert_id: rng.u64(..2),
                multi_statements: Some(rng.bool()),
                needs_renewal: has_changed,
                may_skip_check: rng.bool() && own_defaults.is_none(),
                needs_replies: is_preamble,
                shows_warnings: Some(shows_warnings),
                ..Goal::new(home, &settings)
            };
            let flights = follow(&mut state, &mut model, goal, &globals);
            *outcomes.entry(flights).or_default() += 1;
            if flights.is_none() {
                let needs_none = settings.database.is_none() || list.iter().any(|it| it.sql.get(1) == Some(&b'd'));
                let has_stray_database = (needs_none || !is_plain) && model.database.is_some();
                assert!(!state.is_resettable || home.database.is_none() && has_stray_database, "a needless login");
                break;
            }

            let mut expected = Model::log_in(home, own_defaults.as_deref().unwrap_or(&globals));
            let mut before = home.settings();
            for setting in &list {
                if let Action::Use(name) = &setting.action {
                    expected.enter(Some(name.clone()));
                    before.add(setting, &Status::default());
                    continue;
                }
                let reply = expected.set(&setting.sql);
                if is_preamble {
                    assert_eq!(state.reply_to(&before, setting).as_ref(), Some(&reply), "{list:?}");
                }
                before.add(setting, &reply.status);
            }
            expected.warnings.take_if(|_| !shows_warnings);
            expected.insert_id = goal.insert_id;
            expected.multi_statements = goal.multi_statements == Some(true);
            assert_eq!(model, expected, "{list:?}");

            // What the borrower leaves.
            if rng.u8(..3) == 0 {
                model.has_leftovers = true;
                model.in_transaction = rng.bool();
                state.traces.cause = Some(ResetCause::Statement);
                state.traces.may_be_in_transaction = model.in_transaction;
                state.traces.has_unknown = rng.bool();
                if state.traces.has_unknown && rng.bool() && (is_plain || home.database.is_some()) {
                    model.enter(rng.choice(["unseen", "b"]).map(Into::into));
                }
            } else if rng.bool() {
                model.insert_id = 9;
                state.insert_id = None;
            } else if rng.bool() {
                model.warnings = rng.bool().then(|| b"other".into());
                state.warnings = if model.warnings.is_some() { Warnings::Unknown } else { Warnings::None };
            }
        }
    }
    for outcome in [None, Some(0), Some(1), Some(2)] {
        assert!(outcomes[&outcome] > 100, "{outcomes:?}");
    }
}

#[test]
fn a_plan_has_only_what_is_missing() {
    let home = Home { database: Some("a".into()), is_plain: true };
    let step = |sql: &[u8]| Step::Set(Settings::default().applied(&set(sql), false));
    let mut state = ConnectionState::new(home.clone(), defaults(0));
    let mut model = Model::log_in(&home, &defaults(0));
    state.is_resettable = true;
    let first = settings_of(&home, &[set(b"x=0")]);
    follow(&mut state, &mut model, Goal { needs_renewal: true, ..Goal::new(&home, &first) }, &defaults(0));
    let steps = |state: &ConnectionState, list: &[Arc<Setting>]| {
        plan(state, &Goal { may_skip_check: true, ..Goal::new(&home, &settings_of(&home, list)) }).unwrap()
    };
    assert_eq!(steps(&state, &[set(b"x=0")]), []);
    assert_eq!(steps(&state, &[set(b"x=0"), set(b"y=1")]), [step(b"y=1")]);
    assert_eq!(steps(&state, &[set(b"x=1"), set(b"x=2")]), [step(b"x=2")]);
    state.traces.cause = Some(ResetCause::Always);
    assert_eq!(steps(&state, &[]), [Step::Reset(Some(ResetCause::Always)), Step::Start]);
}

#[test]
fn settings_that_are_sent_again_and_again_take_no_more_room() {
    let list = [b"x=0", b"y!1", b"z<x", b"x=1", b"yd0", b"x!1", b"x?0"].map(|sql| set(sql));
    let home = Home::default();
    let many: Vec<_> = list.iter().cycle().take(100 * list.len()).cloned().collect();
    assert_eq!(settings_of(&home, &many), settings_of(&home, &list));
}

/// With a SET for each value.
fn preamble(values: &[u8]) -> Preamble {
    let list: Vec<_> = values.iter().map(|value| set(&[b'x', b'=', *value])).collect();
    Preamble { sets: preamble_of(&Home::default(), &list).sets, ..Preamble::default() }
}

#[test]
fn of_a_preamble_with_a_changing_value_the_part_before_that_is_foreseen() {
    let mut forecast = Forecast::default();
    for value in 0..9 {
        forecast.note(preamble(&[b'a', b'b', value, b'c']));
        assert_eq!(forecast.next(), (value > 0).then(|| preamble(b"ab")));
    }
    forecast.note(preamble(b""));
    assert_eq!(forecast.next(), Some(preamble(b"ab")));
}

/// Each letter is a borrower with that one SET. Gives those whose preamble was not expected.
fn misses(forecast: &mut Forecast, borrowers: &str) -> String {
    let mut missed = String::new();
    for letter in borrowers.chars() {
        let preamble = preamble(&[letter as u8]);
        if forecast.next().as_ref() != Some(&preamble) {
            missed.push(letter);
        }
        forecast.note(preamble);
    }
    missed
}

#[test]
fn a_cycle_is_foreseen_from_its_third_round_and_an_exception_misleads_nobody_else() {
    for (borrowers, expected) in
        [("aaaaaa", "aa"), ("abababab", "abab"), ("abdcabdcabdc", "abdcabdc"), ("aaabaaa", "aab")]
    {
        assert_eq!(misses(&mut Forecast::default(), borrowers), expected);
    }
}

#[test]
fn what_keeps_missing_is_run_ahead_less_and_less() {
    let mut forecast = Forecast::default();
    let mut pauses = Vec::new();
    for _ in 0..5 {
        forecast.note_costly_miss();
        pauses.push(misses(&mut forecast, &"a".repeat(40)).len());
    }
    assert_eq!(pauses, [2, 3, 7, 15, 31]);
}
