//! Failures that no caller hears of. Each cause is logged once, until a login works again.

use std::time::Instant;

use super::log;
use crate::db::Error;

const MOST_CAUSES: usize = 16;

#[derive(Clone, PartialEq, Eq)]
pub enum Failure {
    Login(Error),
    /// Of a connection with no borrower.
    Lost,
    ReadOnly,
    /// Of the statement of a connection that has been closed.
    NotStopped,
}

impl Failure {
    /// Then another tenant's login shows nothing about it. `init` runs in the tenant's database too.
    pub fn is_of_one_tenant(&self) -> bool {
        matches!(self, Self::Login(error) if Error::DATABASE_REFUSALS.contains(&error.code) || !error.quotes_no_statement())
    }

    /// A server's text for one cause can vary from try to try. The client has one code for many causes.
    fn has_cause_of(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Login(one), Self::Login(other)) if one.code != Error::CANNOT_CONNECT => one.code == other.code,
            _ => self == other,
        }
    }

    fn describe(&self) -> String {
        match self {
            Self::Login(error) if error.quotes_no_statement() => {
                format!("a login has failed: [{}] {}", error.code, error.text())
            }
            Self::Login(error) => format!("a login has failed: error {}, whose text get() shows", error.code),
            Self::Lost => "an idle connection is lost: the server has closed it, or does not answer".into(),
            Self::ReadOnly => "the server has turned read-only".into(),
            Self::NotStopped => {
                "no login was possible to stop a closed connection's statement, which may still run".into()
            }
        }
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
            write(pool, &failure.describe());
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
    log::write_unasked(format!("RustPool {pool}: background of pid {}: {text}", std::process::id()));
}
