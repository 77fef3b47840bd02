//! Under `audit`: reads the views, triggers and routines of an account, and finds those that keep session state.
//!
//! One process does so for all, in the background and on a connection of its own, so that no borrower notices.

mod catalog;
mod summary;

use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};

use self::catalog::Catalog;
use super::audit::Verdict;
use super::lease::Lease;
use super::pool::{BorrowError, Pool};
use super::registry::{self, Refusal};
use super::source::Source;
use crate::config::{Charset, Config, MAX_NAME_BYTES, Secret};
use crate::pool::Housekeeper;
use crate::stats::log::one_line;
use crate::sys::wait::Scheduler;

const PERIOD: Duration = Duration::from_secs(3600);
/// No query is sent after this time, and no wait for the server is longer.
const TIME_LIMIT: Duration = Duration::from_secs(30);
/// After this time an inspection that has not ended is made again.
const PATIENCE: Duration = Duration::from_secs(120);
const NAME_SUFFIX: &str = " (audit)";

/// After a borrow from this pool.
pub fn inspect_if_due(pool: &Pool) {
    let Some(records) = &pool.audit else { return };
    let Some(account) = records.account().filter(|account| account.needs_inspection(PERIOD, PATIENCE)) else { return };
    let (Some(password), Ok(housekeeper)) = (pool.backend().connector.last_password(), Housekeeper::get()) else {
        return;
    };
    if !account.begin_inspection(PATIENCE) {
        return;
    }
    let config = own_config(pool.config(), password);
    let shared_dir = records.shared_dir.clone();
    housekeeper.spawn_awaited(move |scheduler| match inspect(&config, &shared_dir, scheduler) {
        Ok((text, verdict)) => account.end_inspection(&text, verdict as u32),
        Err(why) => {
            account.fail_inspection(&format!("  Could not be read: {}", one_line(&why)), Verdict::Failed as u32)
        }
    });
}

/// The account and its `host_max` stay. The name differs, so that the pool's own metrics do not change.
fn own_config(like: &Config, password: Secret) -> Config {
    let mut config =
        Config { audit: false, has_password_closure: false, read_timeout: Some(TIME_LIMIT), ..like.clone() };
    config.name.truncate(config.name.floor_char_boundary(MAX_NAME_BYTES - NAME_SUFFIX.len()));
    config.name += NAME_SUFFIX;
    config.server.password = password;
    config.server.charset = Charset::Forced("utf8mb4".into());
    // The server's own values could cut a list short, or change how a view's definition is quoted.
    config.session.init = vec![b"SET sql_select_limit = 1000000, sql_mode = ''".into()];
    config.session.autocommit = Some(true);
    config
}

fn inspect(config: &Config, shared_dir: &Path, scheduler: &dyn Scheduler) -> Result<(String, Verdict), String> {
    let pool: Arc<Pool> = registry::dedicated(config, shared_dir).map_err(|refusal| match refusal {
        Refusal::Invalid(why) => why.0,
        Refusal::Unavailable(why) => why,
    })?;
    let borrowed = Lease::borrow(&pool, scheduler, None, Some(TIME_LIMIT), Source::named("[audit]"));
    let lease = borrowed.map_err(|error| match error {
        BorrowError::Connect(error) => format!("a further login has failed with error {}", error.code),
        _ => "no further connection has come in time".into(),
    })?;
    let catalog = Catalog::read(&lease, scheduler, Instant::now() + TIME_LIMIT);
    lease.release();
    Ok(summary::summarize(&catalog.map_err(|error| format!("[{}] {}", error.code, error.text()))?))
}
