//! Asks the server for its views, triggers and routines, and keeps of each definition only what it does.

use std::collections::BTreeSet;
use std::time::Instant;

use crate::client::commands;
use crate::client::lease::{Lease, LeaseError};
use crate::client::request::Request;
use crate::conn::{Error, Result};
use crate::sql::{self, Dialect, Escaping, KeptState, Sql};
use crate::sys::wait::Scheduler;

/// Of each of the three sorts.
const MOST_OBJECTS: usize = 10_000;
const MOST_RESULT_BYTES: usize = 8 << 20;
/// For each object. One that calls more routines counts as not read.
const MOST_CALLS: usize = 256;
const SYSTEM_DATABASES: &str = "('mysql', 'sys', 'information_schema', 'performance_schema')";

/// In lower case.
type Names = BTreeSet<Vec<u8>>;
type Row = Vec<Option<Vec<u8>>>;

pub struct Object {
    /// As `SHOW CREATE` takes it.
    pub sort: &'static str,
    pub database: String,
    pub name: String,
    /// `None` if the definition has not been read.
    pub effects: Option<Effects>,
}

pub struct Effects {
    pub kept: BTreeSet<KeptState>,
    /// The routines that it may call, as positions in `Catalog::routine_names`.
    pub calls: Vec<u32>,
    /// The first that it uses of those which the account cannot see.
    pub hidden_database: Option<String>,
}

#[derive(Default)]
pub struct Catalog {
    pub objects: Vec<Object>,
    /// Sorted, in lower case and without their databases.
    pub routine_names: Vec<Vec<u8>>,
    /// A missing privilege, and a database in which the server may hide objects for the lack of it.
    pub hidden: Vec<(&'static str, String)>,
    /// The time or the room has run out.
    pub is_cut_short: bool,
}

impl Object {
    pub fn is_routine(&self) -> bool {
        !matches!(self.sort, "VIEW" | "TRIGGER")
    }
}

impl Catalog {
    pub fn read(lease: &Lease, scheduler: &dyn Scheduler, deadline: Instant) -> Result<Self> {
        let query = |sql: &str| query(lease, scheduler, sql);
        let list = |sql: &str| {
            if Instant::now() > deadline { Err(Error::client(2000, "The time has run out")) } else { query(sql) }
        };
        let names = |sql: &str| {
            list(sql).map(|rows| rows.iter().map(|row| text(row, 0).to_ascii_lowercase().into_bytes()).collect())
        };
        let mut catalog = Self::default();
        for (table, sort, prefix) in [
            ("triggers", "'TRIGGER'", "trigger"),
            ("views", "'VIEW'", "table"),
            ("routines", "routine_type", "routine"),
        ] {
            let from = format!("information_schema.{table} WHERE {prefix}_schema NOT IN {SYSTEM_DATABASES}");
            let rows =
                list(&format!("SELECT {sort}, {prefix}_schema, {prefix}_name FROM {from} LIMIT {MOST_OBJECTS}"))?;
            catalog.is_cut_short |= rows.len() == MOST_OBJECTS;
            catalog.objects.extend(rows.iter().filter_map(listed_object));
        }
        for privilege in ["TRIGGER", "EXECUTE"] {
            let rows = list(&databases_without(privilege))?;
            catalog.hidden.extend(rows.iter().map(|row| (privilege, text(row, 0))));
        }
        let routines = catalog.objects.iter().filter(|object| object.is_routine());
        let routines: BTreeSet<_> = routines.map(|routine| routine.name.to_ascii_lowercase().into_bytes()).collect();
        catalog.routine_names = routines.into_iter().collect();
        let variables = names("SHOW SESSION VARIABLES")?;
        let databases = names("SHOW DATABASES")?;

        let dialect = lease.server().dialect;
        for object in &mut catalog.objects {
            if Instant::now() > deadline {
                catalog.is_cut_short = true;
                break;
            }
            let name = format!("{}.{}", sql::identifier(&object.database), sql::identifier(&object.name));
            // information_schema has the text too, but there MySQL has taken the escapes out of its strings.
            let rows = match query(&format!("SHOW CREATE {} {name}", object.sort)) {
                Err(error) if !lease.is_connected() => return Err(error),
                outcome => outcome.unwrap_or_default(),
            };
            let definition = rows.first().and_then(|row| definition(object, row, dialect));
            object.effects = definition.and_then(|sql| effects(sql, &variables, &databases, &catalog.routine_names));
        }
        Ok(catalog)
    }
}

fn listed_object(row: &Row) -> Option<Object> {
    let sort =
        ["TRIGGER", "VIEW", "FUNCTION", "PROCEDURE", "PACKAGE BODY"].into_iter().find(|sort| *sort == text(row, 0))?;
    Some(Object { sort, database: text(row, 1), name: text(row, 2), effects: None })
}

/// Those on which the account itself has not been granted this, leaving its roles aside.
fn databases_without(privilege: &str) -> String {
    let is_granted = format!("privilege_type = '{privilege}' AND REPLACE(grantee, '''', '') = CURRENT_USER()");
    format!(
        "SELECT schema_name FROM information_schema.schemata WHERE schema_name NOT IN {SYSTEM_DATABASES} \
        AND NOT EXISTS (SELECT 1 FROM information_schema.user_privileges WHERE {is_granted}) \
        AND NOT EXISTS (SELECT 1 FROM information_schema.schema_privileges WHERE {is_granted} \
        AND CAST(schema_name AS BINARY) LIKE CAST(table_schema AS BINARY)) LIMIT {MOST_OBJECTS}"
    )
}

/// From the reply to `SHOW CREATE`, which has none if the account may not read it.
fn definition<'a>(object: &Object, row: &'a Row, dialect: Dialect) -> Option<Sql<'a>> {
    let cell = |index: usize| row.get(index)?.as_deref();
    let (sql_mode, bytes) = if object.sort == "VIEW" { (&b""[..], cell(1)?) } else { (cell(1)?, cell(2)?) };
    Some(Sql { bytes, escaping: Escaping::new(b"utf8mb4", sql_mode), dialect })
}

fn effects(sql: Sql, variables: &Names, databases: &Names, routine_names: &[Vec<u8>]) -> Option<Effects> {
    let references = sql::references(sql);
    let position = |name: &Vec<u8>| routine_names.binary_search(name).ok().map(|position| position as u32);
    let calls: Vec<_> = references.called.iter().filter_map(position).collect();
    let hidden = references.qualifiers.iter().find(|name| !databases.contains(*name) && position(name).is_none());
    let hidden_database = hidden.map(|name| String::from_utf8_lossy(name).into());
    let kept = sql::kept_state(sql, |name| variables.contains(name));
    (calls.len() <= MOST_CALLS).then_some(Effects { kept, calls, hidden_database })
}

fn query(lease: &Lease, scheduler: &dyn Scheduler, sql: &str) -> Result<Vec<Row>> {
    let outcome = lease.with(scheduler, |call| {
        commands::start(call, Request::Text(sql.as_bytes()))?;
        let mut result = call.next_result()?.unwrap_or_default();
        call.buffer_rows(&mut result, MOST_RESULT_BYTES)?;
        let to_row = |cells: Vec<Option<&[u8]>>| cells.into_iter().map(|cell| cell.map(<[u8]>::to_vec)).collect();
        Ok(result.buffered_rows().map(to_row).collect())
    });
    outcome.map_err(|error| match error {
        LeaseError::Server(error) => error,
        LeaseError::Misuse(_) | LeaseError::NoConnection(..) => Error::gone_away(),
    })
}

fn text(row: &Row, index: usize) -> String {
    String::from_utf8_lossy(row.get(index).and_then(Option::as_deref).unwrap_or_default()).into()
}
