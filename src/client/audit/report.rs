//! The text of `RustPool::report()`.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::path::Path;
use std::time::Duration;

use super::kind::Kind;
use super::verdict::Verdict;
use super::{advice, sizing};
use crate::config::per_host;
use crate::stats::audit::{Account, AuditFile, Finding, MOST_ACCOUNTS, Measure, Spread};
use crate::stats::log::one_line;
use crate::sys::shared::user_id;

/// Of each section's findings.
const MOST_SHOWN: usize = 30;
const SHORT_AUDIT: Duration = Duration::from_secs(3600);
const SIZING_NOTES: [&str; 4] = [
    "  Typical is the median second, and busy is the 99th percentile.",
    "  With multiplex, statements and pins count, plus up to 1 ms a call to move the connection.",
    "  Without it, the whole time from connect to close counts.",
    "  Time in which a worker waits for a CPU never counts. On a saturated machine that is most of it.",
];

/// The `host_max` that an account needs in each way of sharing, if that way is safe for it.
#[derive(Clone, Copy)]
struct Sharing {
    with_multiplex: Option<u64>,
    without: Option<u64>,
}

pub fn report(shared_dir: &Path) -> Result<String, String> {
    let file = AuditFile::get_to_read(shared_dir)?;
    let mut accounts = file.accounts();
    accounts.sort_by_cached_key(Account::name);
    let mut lines = Vec::new();
    let mut by_host = BTreeMap::new();
    for account in &accounts {
        let sharing = describe_account(account, &mut lines);
        by_host.entry(account.host()).and_modify(|known| *known = for_both(*known, sharing)).or_insert(sharing);
    }
    if file.unrecorded() > 0 {
        let limit = format!("The audit has room for {MOST_ACCOUNTS} accounts, and its advice is only for those");
        lines.push(format!("Not recorded: {} of other accounts. {limit}.\n", counted(file.unrecorded(), "connect")));
    }
    if accounts.is_empty() {
        lines.push(format!("Nothing has been audited for system user {} in {}.", user_id(), shared_dir.display()));
        lines.push(
            "Ask as the user of your workers, such as www-data. They need the option audit, and some requests.".into(),
        );
    } else {
        describe_settings(&by_host, &mut lines);
    }
    Ok(lines.join("\n") + "\n")
}

fn describe_account(account: &Account, lines: &mut Vec<String>) -> Sharing {
    let mut findings: Vec<_> =
        account.findings().read().into_iter().filter_map(|it| Some((Kind::from_number(it.kind)?, it))).collect();
    findings.sort_by_key(|(_, finding)| Reverse((finding.total, finding.count)));
    let of = |is_wanted: fn(Kind) -> bool| findings.iter().filter(|(kind, _)| is_wanted(*kind)).collect::<Vec<_>>();
    let failures = of(|kind| matches!(kind, Kind::EarlierStatement | Kind::ThirdConnection));
    let several = of(|kind| matches!(kind, Kind::SecondBorrowing | Kind::SecondConnection));
    let pins = of(|kind| matches!(kind, Kind::Pin(_) | Kind::Unresettable));
    let uses_second = !of(|kind| matches!(kind, Kind::SecondConnection | Kind::ThirdConnection)).is_empty();
    let stored_code = account.stored_code();
    let verdict = stored_code.as_ref().map(|it| Verdict::from_number(it.verdict));

    let name = one_line(&account.name());
    lines.push(format!("{name}\n{}", "=".repeat(name.chars().count())));
    let (count, span) = (counted(account.borrowings(), "connect"), time(account.span()));
    lines.push(format!("{count} over {span}, the last {} ago.", time(account.idle_time())));
    if account.span() < SHORT_AUDIT {
        lines.push("That is a short audit. Let it run through your busiest hour before you rely on it.".into());
    }
    let obstacle = match verdict {
        Some(Verdict::KeepsState) => Some("a view or a trigger keeps session state"),
        _ if !failures.is_empty() => Some("some calls could fail"),
        None | Some(Verdict::Failed) => Some("the views and triggers have not been read"),
        Some(Verdict::Incomplete) => Some("the account may not read all views, triggers and routines"),
        Some(Verdict::Clean) => None,
    };
    lines.push(match obstacle {
        Some(obstacle) => format!("Do not turn multiplex on yet: {obstacle}."),
        None => "Nothing that was seen speaks against multiplex.".into(),
    });

    describe_findings("What could fail under multiplex", &failures, "Nothing.", lines);
    describe_findings("Several connections in one request", &several, "No request has had more than one.", lines);
    describe_findings(
        "What would pin a connection, worst first. Pins are safe, and brief ones need no remedy",
        &pins,
        "Nothing.",
        lines,
    );
    lines.push("\nViews, triggers and routines".into());
    match stored_code {
        Some(found) => lines.push(format!("  Read {} ago, and again each hour.\n{}", time(found.age), found.text)),
        None => lines.push("  Not read yet. A worker reads them in the background after a request.".into()),
    }

    let [needed, borrowed] = [Measure::Needed, Measure::Borrowed].map(|measure| account.load(measure).read());
    let multiplexed = sizing::size(needed.busy, uses_second);
    let capped = sizing::size(borrowed.busy, false);
    lines.push(format!("\nConnections needed at once, over {} of load", counted(borrowed.seconds, "second")));
    lines.push(format!("  {:<20}{:>9}{:>9}{:>9}", "Average in a second", "typical", "busy", "most"));
    lines.push(spread_line("With multiplex", &needed));
    lines.push(spread_line("Without", &borrowed));
    lines.extend(SIZING_NOTES.map(String::from));
    lines.push(format!("  With multiplex, host_max {}: {}.", multiplexed.host_max, multiplexed.method));
    lines.push(format!("  Without it, host_max {}: {}.\n", capped.host_max, capped.method));
    let with_multiplex = obstacle.is_none().then_some(multiplexed.host_max);
    Sharing { with_multiplex, without: several.is_empty().then_some(capped.host_max) }
}

fn describe_findings(heading: &str, findings: &[&(Kind, Finding)], if_none: &str, lines: &mut Vec<String>) {
    lines.push(format!("\n{heading}"));
    if findings.is_empty() {
        lines.push(format!("  {if_none}"));
    }
    for (kind, finding) in findings.iter().take(MOST_SHOWN) {
        let mut summary = format!("  - {}: {}", advice::title(*kind), counted(finding.count, "time"));
        if !finding.total.is_zero() {
            summary += &format!(", {} in all, {} at most", time(finding.total), time(finding.longest));
        }
        lines.push(summary);
        lines.push(format!("    at {}", finding.site.as_deref().map_or("further places".into(), one_line)));
        match &finding.statement {
            Some(statement) => lines.push(format!("    {}", one_line(statement))),
            None if *kind == Kind::SecondBorrowing => {}
            None => lines.push("    (various statements)".into()),
        }
        lines.push(format!("    Remedy: {}", advice::remedy(*kind)));
    }
    if findings.len() > MOST_SHOWN {
        lines.push(format!("  And {} more.", findings.len() - MOST_SHOWN));
    }
}

fn describe_settings(by_host: &BTreeMap<String, Sharing>, lines: &mut Vec<String>) {
    lines.push("Settings\n========".into());
    let mut entries = Vec::new();
    let mut global_lines = String::new();
    for (host, sharing) in by_host {
        let (host_max, multiplex) = match (sharing.with_multiplex, sharing.without) {
            (Some(host_max), _) => (host_max.to_string(), 1),
            (None, Some(host_max)) => (host_max.to_string(), 0),
            (None, None) => {
                let why = "its requests open several connections, and so could deadlock without multiplex";
                lines.push(format!("Share nothing on {} yet: {why}.", one_line(host)));
                ("off".into(), 0)
            }
        };
        entries.push(format!("{}?host_max={host_max}&multiplex={multiplex}", per_host::encode_host(host)));
        global_lines = format!("rustpool.host_max = {host_max}\nrustpool.multiplex = {multiplex}");
    }
    let per_host = format!("rustpool.per_host = \"{}\"", entries.join(" "));
    lines.push("Add these beside rustpool.takeover = 1. With the class RustPool, pass them as options.\n".into());
    if entries.len() == 1 {
        lines.push(global_lines);
        lines.push(format!("; Or, if you also use servers that are not audited:\n; {per_host}"));
    } else {
        lines.push(per_host);
    }
    lines.push("\nKeep any entries that your per_host already has.".into());
    lines.push("host_max counts for each account on this machine. Keep the sum of all below max_connections.".into());
}

/// One line of php.ini serves all accounts of a server.
fn for_both(one: Sharing, other: Sharing) -> Sharing {
    let larger = |one: Option<u64>, other: Option<u64>| Some(one?.max(other?));
    Sharing {
        with_multiplex: larger(one.with_multiplex, other.with_multiplex),
        without: larger(one.without, other.without),
    }
}

fn spread_line(label: &str, spread: &Spread) -> String {
    format!("  {label:<20}{:>9.2}{:>9.2}{:>9.2}", spread.median, spread.busy, spread.most)
}

fn counted(count: u64, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

fn time(time: Duration) -> String {
    match time.as_secs_f64() {
        seconds @ ..1.0 => format!("{:.1} ms", seconds * 1000.0),
        seconds @ ..120.0 => format!("{seconds:.1} s"),
        seconds @ ..7200.0 => format!("{:.1} min", seconds / 60.0),
        seconds => format!("{:.1} h", seconds / 3600.0),
    }
}
