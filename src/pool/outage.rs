//! Failures that no caller hears of. Each cause is logged once, until a login works again.

use std::time::Instant;

use crate::stats::log::{self, Line};

const MOST_CAUSES: usize = 16;

pub struct Failure {
    /// For the log, and so without a secret or a value from a statement.
    pub text: String,
    /// Failures with the same code have one cause, whatever their texts. With no code, the text tells them apart.
    pub code: Option<u16>,
    /// Then another tenant's login shows nothing about it.
    pub is_of_one_tenant: bool,
}

impl Failure {
    pub(super) fn new(text: &str) -> Self {
        Self { text: text.into(), code: None, is_of_one_tenant: false }
    }

    fn has_cause_of(&self, other: &Self) -> bool {
        self.code == other.code && (self.code.is_some() || self.text == other.text)
    }
}

#[derive(Default)]
pub struct Outage {
    causes: Vec<Failure>,
    /// The pool that had the first failure, and when.
    start: Option<(String, Instant)>,
}

impl Outage {
    pub fn note(&mut self, pool: &str, failure: Failure) {
        if self.causes.len() < MOST_CAUSES && !self.causes.iter().any(|known| known.has_cause_of(&failure)) {
            self.start.get_or_insert_with(|| (pool.into(), Instant::now()));
            write(pool, &failure.text);
            self.causes.push(failure);
        }
    }

    /// After a login that has worked.
    pub fn end(&mut self) {
        if let Some((pool, since)) = std::mem::take(self).start {
            let seconds = since.elapsed().as_secs_f64();
            write(&pool, &format!("recovered: a login has worked, {seconds:.1} s after the first failure"));
        }
    }
}

fn write(pool: &str, text: &str) {
    let text = format!("RustPool {pool}: background of pid {}: {text}", std::process::id());
    log::write_background(Line::new(text, true));
}
