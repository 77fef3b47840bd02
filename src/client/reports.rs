//! What is said about connections when somebody asks, and after `leak_after`.

use std::path::Path;

use super::lease::Lease;
use crate::session::ResetCause;
use crate::sql::Pin;
use crate::stats::listing::{Among, Listed, Listing};
use crate::stats::log::Line;
use crate::stats::meter::{self, Stat};

pub fn metrics(shared_dir: &Path) -> Result<String, String> {
    meter::check_file();
    for pool in super::registry::pools() {
        pool.meter().follow_file();
    }
    crate::stats::metrics::render(shared_dir, ResetCause::LABELS, Pin::labels())
}

/// Those of all processes.
pub fn connections(shared_dir: &Path) -> Result<Vec<Listed>, String> {
    let mut all = Listing::get_to_read(shared_dir)?.read(Among::All);
    all.sort_by(|a, b| (&a.pool, a.pid, a.id).cmp(&(&b.pool, b.pid, b.id)));
    Ok(all)
}

/// One line for each connection that has now been held for `leak_after`.
pub fn leak_lines() -> Vec<Line> {
    let mut lines = Vec::new();
    for lease in Lease::take_new_leaks() {
        let config = lease.pool().config();
        let seconds = config.leak_after.unwrap_or_default().as_secs_f64();
        lease.pool().meter().add(Stat::Leaks, 1);
        let what = format!("the connection taken at {} has been held for over {seconds} s", lease.source.site);
        lines.push(Line::new(format!("RustPool {}: possible leak: {what}", config.name), false));
    }
    lines
}
