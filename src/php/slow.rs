//! `slow_after`: logs a statement for which its caller has waited that long.

use std::sync::Arc;
use std::time::Duration;

use crate::client::{Pool, Site};
use crate::php::log;
use crate::php::zend::site;
use crate::sql::{self, Escaping};
use crate::stats::log::Line;

/// A statement's time so far. It is judged when this is dropped.
pub struct Stopwatch {
    pub spent: Duration,
    pool: Arc<Pool>,
    site: Site,
    sql: String,
}

impl Stopwatch {
    /// After a statement's first call. `None` if it cannot turn out slow. `goes_on` tells that more of its reply is to come.
    pub fn new(
        pool: &Arc<Pool>,
        sql: &[u8],
        escaping: Option<Escaping>,
        spent: Duration,
        goes_on: bool,
    ) -> Option<Self> {
        let may_be_slow = spent >= pool.config().slow_after? || goes_on;
        may_be_slow.then(|| Self { spent, pool: pool.clone(), site: site(), sql: sql::redact(sql, escaping) })
    }
}

impl Drop for Stopwatch {
    fn drop(&mut self) {
        let (Self { spent, site, sql, .. }, config) = (&*self, self.pool.config());
        if config.slow_after.is_some_and(|limit| *spent >= limit) && !self.pool.is_inherited() {
            self.pool.count_slow_statement();
            let text =
                format!("RustPool {}: slow statement: {:.3} s at {site}: {sql}", config.name, spent.as_secs_f64());
            log::write_soon(Line::new(text, false));
        }
    }
}
