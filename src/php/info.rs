//! What `phpinfo()` shows beside the settings.

use super::zend::class;
use super::{ini, pdo};
use crate::client::registry;
use crate::stats::log;

pub const VERSION: &str = env!("CARGO_PKG_VERSION");
pub const POOL_HEADINGS: [&str; 2] = ["Pool in this process", "Connections"];

pub fn about() -> Vec<[&'static str; 2]> {
    let mut rows = vec![["RustPool", "enabled"], ["Version", VERSION]];
    if ini::takeover() == Ok(true) {
        rows.extend([["PDO Driver for MySQL", "enabled"], ["Client API version", pdo::CLIENT_VERSION]]);
    }
    if ini::mysqli() == Ok(true) && class::has_extension("mysqli") {
        rows.push(["mysqli", if cfg!(mysqli) { "pooled" } else { "not pooled: built without its headers" }]);
    }
    rows
}

pub fn pools() -> Vec<[String; 2]> {
    let row = |pool: std::sync::Arc<crate::client::Pool>| {
        let counts: Vec<_> = pool.stats().0.into_iter().map(|(name, count)| format!("{name} {count}")).collect();
        [log::one_line(&pool.config().name), counts[..9].join(", ")]
    };
    registry::pools().into_iter().map(row).collect()
}
