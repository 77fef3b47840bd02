//! All workers' numbers as Prometheus metrics.

use std::collections::BTreeMap;
use std::path::Path;

use prometheus::TextEncoder;
use prometheus::proto::{Bucket, Counter, Gauge, Histogram, LabelPair, Metric, MetricFamily, MetricType};

use super::listing::{Among, Listing};
use super::meter::{self, BUCKETS, Caused, PIN_CAUSES, RESET_CAUSES, Reading, Reason, Stat, Timing};

const GAUGES: [(&str, &str, Stat); 2] = [
    ("max_connections", "The sum of $max over the live pools.", Stat::Max),
    ("waiters", "Callers waiting for a connection.", Stat::Waiting),
];

const STATES: [(&str, Stat); 3] = [("idle", Stat::Idle), ("in_use", Stat::InUse), ("opening", Stat::Opening)];

const COUNTERS: [(&str, &str, Stat); 13] = [
    ("acquired_total", "Connections lent.", Stat::Acquired),
    ("created_total", "Connections opened.", Stat::Created),
    ("hand_overs_total", "Connections that came alive from another process.", Stat::HandOvers),
    ("connect_errors_total", "Attempts to connect that failed.", Stat::ConnectErrors),
    ("broken_total", "Connections found dead or timed out.", Stat::Broken),
    ("timeouts_total", "Callers that gave up waiting for a connection.", Stat::Timeouts),
    ("resets_total", "Connections reset between borrowers.", Stat::Resets),
    ("leaks_total", "Connections held for longer than leak_after.", Stat::Leaks),
    ("slow_statements_total", "Statements that took slow_after or longer.", Stat::SlowStatements),
    ("statement_cache_hits_total", "Prepares answered from the statement cache.", Stat::CacheHits),
    ("statement_cache_misses_total", "Prepares sent to the server.", Stat::CacheMisses),
    ("replica_reads_total", "Reads that this replica has served.", Stat::ReplicaReads),
    ("replica_fallbacks_total", "Reads for this replica that went to the primary.", Stat::ReplicaFallbacks),
];

const REASONS: [(&str, Reason); 14] = [
    ("broken", Reason::Broken),
    ("read_timeout", Reason::ReadTimeout),
    ("abandoned", Reason::Abandoned),
    ("read_only", Reason::ReadOnly),
    ("not_ready", Reason::NotReady),
    ("unresettable", Reason::Unresettable),
    ("idle_timeout", Reason::Idle),
    ("idle_pools", Reason::IdlePools),
    ("max_lifetime", Reason::Lifetime),
    ("drained", Reason::Drained),
    ("host_max", Reason::HostMax),
    ("other_server", Reason::OtherServer),
    ("dedicated", Reason::Dedicated),
    ("shutdown", Reason::Shutdown),
];

const HISTOGRAMS: [(&str, &str, Timing); 3] = [
    ("wait_seconds", "Time spent waiting for a connection, timeouts included.", Timing::Wait),
    ("hold_seconds", "Time from borrowing a connection to returning it.", Timing::Hold),
    ("connect_seconds", "Time to open a connection.", Timing::Connect),
];

const CAUSED: [(&str, &str, Caused); 2] = [
    ("reset_causes_total", "Connections reset, by cause.", Caused::Reset),
    ("pins_total", "Times that a PDO under multiplex came to keep its connection, by cause.", Caused::Pin),
];

/// Takes the labels of the causes, by number.
pub fn render(shared_dir: &Path, resets: [&str; RESET_CAUSES], pins: [&str; PIN_CAUSES]) -> Result<String, String> {
    let pools = meter::read_all(shared_dir)?;
    let mut pinned = BTreeMap::<_, u64>::new();
    for listed in Listing::get_to_read(shared_dir)?.read(Among::All) {
        *pinned.entry(listed.pool).or_default() += u64::from(listed.pin != 0);
    }
    let mut families = vec![family(&pools, "connections", "Connections by state.", MetricType::GAUGE, |_, reading| {
        STATES.map(|(state, stat)| labelled(gauge(reading.stat(stat)), "state", state)).into()
    })];
    for (name, help, stat) in GAUGES {
        families.push(family(&pools, name, help, MetricType::GAUGE, |_, reading| vec![gauge(reading.stat(stat))]));
    }
    let help = "Connections that a PDO under multiplex has to keep.";
    families.push(family(&pools, "pinned_connections", help, MetricType::GAUGE, |pool, _| {
        vec![gauge(pinned.get(pool).copied().unwrap_or_default())]
    }));
    for (name, help, stat) in COUNTERS {
        families.push(family(&pools, name, help, MetricType::COUNTER, |_, reading| vec![counter(reading.stat(stat))]));
    }
    families.push(family(
        &pools,
        "closed_total",
        "Connections closed, by reason.",
        MetricType::COUNTER,
        |_, reading| REASONS.map(|(label, reason)| labelled(counter(reading.closes(reason)), "reason", label)).into(),
    ));
    for ((name, help, caused), labels) in CAUSED.into_iter().zip([&resets[..], &pins]) {
        families.push(family(&pools, name, help, MetricType::COUNTER, |_, reading| {
            let labels = labels.iter().enumerate();
            labels.map(|(cause, label)| labelled(counter(reading.caused(caused, cause)), "cause", label)).collect()
        }));
    }
    for (name, help, timing) in HISTOGRAMS {
        families.push(family(&pools, name, help, MetricType::HISTOGRAM, |_, reading| {
            vec![histogram(reading.timing(timing))]
        }));
    }
    families.retain(|family| !family.get_metric().is_empty());
    TextEncoder::new().encode_to_string(&families).map_err(|error| error.to_string())
}

fn family(
    pools: &BTreeMap<String, Reading>,
    name: &str,
    help: &str,
    metric_type: MetricType,
    series: impl Fn(&str, &Reading) -> Vec<Metric>,
) -> MetricFamily {
    let mut family = MetricFamily::default();
    family.set_name(format!("rustpool_{name}"));
    family.set_help(help.into());
    family.set_field_type(metric_type);
    for (pool, reading) in pools {
        family.mut_metric().extend(series(pool, reading).into_iter().map(|metric| labelled(metric, "pool", pool)));
    }
    family
}

fn labelled(mut metric: Metric, name: &str, value: &str) -> Metric {
    let mut label = LabelPair::default();
    label.set_name(name.into());
    label.set_value(value.into());
    let others = metric.take_label();
    metric.set_label([label].into_iter().chain(others).collect());
    metric
}

fn gauge(value: u64) -> Metric {
    let mut gauge = Gauge::default();
    gauge.set_value(value as f64);
    Metric::from_gauge(gauge)
}

fn counter(value: u64) -> Metric {
    let mut metric = Metric::default();
    let mut counter = Counter::default();
    counter.set_value(value as f64);
    metric.set_counter(counter);
    metric
}

fn histogram((counts, sum): (&[u64], f64)) -> Metric {
    let bucket = |(index, micros): (usize, &u64)| {
        let mut bucket = Bucket::default();
        bucket.set_upper_bound(*micros as f64 / 1e6);
        bucket.set_cumulative_count(counts[..=index].iter().sum());
        bucket
    };
    let mut metric = Metric::default();
    let mut histogram = Histogram::default();
    histogram.set_bucket(BUCKETS.iter().enumerate().map(bucket).collect());
    histogram.set_sample_count(counts.iter().sum());
    histogram.set_sample_sum(sum);
    metric.set_histogram(histogram);
    metric
}
