//! `RustPool\Connection::pipeline()`. PDO prepares and binds each query as usual, but the driver holds them all back.

use std::time::Instant;

use ext_php_rs::types::Zval;
use ext_php_rs::zend::ce;

use super::classes::{PDO, STATEMENT};
use super::execution::Execution;
use super::ffi::{Pdo, statement_of};
use super::handle::{Failure, Handle, NO_CONSTRUCTOR, Outcome};
use super::statement::Statement;
use crate::client::pipeline::{self, NoPlainRead};
use crate::conn::ResultSet;
use crate::php::slow::Stopwatch;
use crate::php::zend::exception::throw;
use crate::php::zend::{Arguments, Php, Thrown, array, bytes, call_method_of, engine, entries, insert, owned};
use crate::php::{errors, iterable};

const NAME: &str = "RustPool\\Connection::pipeline()";

pub fn run(arguments: &Arguments) -> Php<Zval> {
    let (this, queries) = (arguments.this(), arguments.checked(0, c"of type iterable", Zval::is_iterable)?);
    let queries = iterable::to_array(&queries, &format!("{NAME}: the queries'"))?;
    let Some((pdo, handle)) = Pdo::of(this).and_then(|pdo| Some((pdo, pdo.handle()?))) else {
        return Err(errors::failure(NO_CONSTRUCTOR));
    };
    let mut statements = array([]);
    let mut work = || {
        handle.check_ready()?;
        for (key, query) in each(&queries) {
            let statement = hold_back(this, &handle, &key, query)?;
            insert(statements.array_mut().expect("made above"), &key, statement);
        }
        send(&handle, &statements)?;
        // PDO describes the columns of a rowset only in methods of its own.
        each(&statements).try_for_each(|(_, it)| call_method_of(STATEMENT.get(), it, "nextrowset", &[]).map(drop))?;
        Ok(())
    };
    work().map_err(|failure| pdo.throw(&handle, failure)).map(|()| statements)
}

fn each(array: &Zval) -> impl Iterator<Item = (Zval, &Zval)> {
    array.array().into_iter().flat_map(entries)
}

fn describe(key: &Zval) -> String {
    format!("{NAME}: query {}", iterable::quote_key(key))
}

/// The SQL and the parameters.
fn parts(key: &Zval, query: &Zval) -> Php<[Zval; 2]> {
    let part = |index| Some(owned(query.array()?.get_index(index)?));
    let parts = match query.array().map(|parts| parts.len()) {
        None => Some([owned(query), Zval::new()]),
        Some(1) => part(0).map(|sql| [sql, Zval::new()]),
        Some(2) => part(0).zip(part(1)).map(Into::into),
        Some(_) => None,
    };
    parts.filter(|[sql, parameters]| sql.is_string() && (parameters.is_array() || parameters.is_null())).ok_or_else(
        || throw(ce::type_error(), &format!("{} must be SQL, or [SQL, an array of parameters]", describe(key))),
    )
}

/// A statement that PDO takes for executed.
fn hold_back(this: &Zval, handle: &Handle, key: &Zval, query: &Zval) -> Outcome<Zval> {
    let [sql, parameters] = parts(key, query)?;
    if sql.zend_str().is_some_and(|sql| sql.is_empty()) {
        return Err(no_plain_read(key).into());
    }
    handle.holds_back_prepare.set(true);
    let made = call_method_of(PDO.get(), this, "prepare", &[sql]);
    handle.holds_back_prepare.set(false);
    let made = made?;
    let Some(statement) = statement_of(&made) else {
        return Err(failure(call_method_of(PDO.get(), this, "errorcode", &[])));
    };
    if !statement.hold_back(|| call_method_of(STATEMENT.get(), &made, "execute", &[parameters]))?.is_true() {
        return Err(failure(call_method_of(STATEMENT.get(), &made, "errorcode", &[])));
    }
    Ok(made)
}

/// For what PDO has not thrown, because of its error mode.
fn failure(code: Php<Zval>) -> Failure {
    code.map_or(Failure::Thrown, |code| {
        Failure::State(code.str().and_then(|code| code.as_bytes().try_into().ok()).unwrap_or(*b"HY000"))
    })
}

fn no_plain_read(key: &Zval) -> Thrown {
    errors::invalid(&format!(
        "{} is not a plain read: one SELECT with no locking clause, INTO, user variable or function beyond the \
        harmless built-in ones. Nothing was sent",
        describe(key)
    ))
}

/// Leaves each result with its statement.
fn send(handle: &Handle, all: &Zval) -> Outcome<()> {
    handle.check_ready()?;
    let statements: Vec<&Statement> = each(all).filter_map(|(_, statement)| statement_of(statement)).collect();
    let escaping = handle.lease.escaping();
    // A parameter's `__toString()` or a statement's constructor can have run anything since.
    let is_intact = |execution: &Execution| execution.quoted_by == escaping;
    let executions: Option<Vec<_>> = statements.iter().map(|it| it.take_held_back().filter(is_intact)).collect();
    let executions = executions.ok_or_else(|| {
        errors::failure(&format!("{NAME}: a statement or the session was changed while the queries were being read"))
    })?;
    let reads = executions.iter().map(Execution::to_read).collect::<Outcome<Vec<_>>>()?;
    if reads.is_empty() {
        return Ok(());
    }
    let pool = handle.lease.pool();
    let outcome = handle.talk(|call| {
        let mut last = Instant::now();
        let mut receive = |position: usize, result: Option<ResultSet>| {
            if pool.config().slow_after.is_some() {
                let spent = std::mem::replace(&mut last, Instant::now()).elapsed();
                drop(Stopwatch::new(pool, bytes(&executions[position].as_written), escaping, spent, false));
            }
            if let Some(result) = result {
                handle.note_result(result.insert_id, result.warnings);
                statements[position].set_next_rowset(result);
            }
        };
        pipeline::run(call, &reads, engine::memory_room(), &mut receive)
    });
    match outcome {
        Ok(Ok(())) => Ok(()),
        Ok(Err(NoPlainRead(position))) => Err(no_plain_read(&each(all).nth(position).expect("one of them").0).into()),
        Err(Failure::Server(error)) if error.is_pdos() => Err(Failure::State(error.state)),
        Err(failure) => Err(failure),
    }
}
