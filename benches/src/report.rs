//! The figures side by side, as Markdown.

use crate::figures::Figures;

/// A kind of figure.
#[derive(Clone, Copy)]
struct Measure {
    key: &'static str,
    label: &'static str,
    more_is_better: bool,
}

const RATE: Measure = Measure { key: "rate", label: "records a second", more_is_better: true };
const CPU: Measure = Measure { key: "cpu", label: "CPU a record, µs", more_is_better: false };
const P50: Measure = Measure { key: "p50", label: "median, ms", more_is_better: false };
const P99: Measure = Measure { key: "p99", label: "p99, ms", more_is_better: false };

/// A load, what is measured of it, and the least ratio that is asked for, if any is.
type Row = (&'static str, Measure, Option<f64>);

const NEITHER_SYNCS: &[Row] = &[
    ("bulk", CPU, Some(1.5)),
    ("chatty", CPU, Some(2.0)),
    ("steady", CPU, Some(2.0)),
    ("wide", CPU, Some(2.0)),
    ("lz4", CPU, Some(2.0)),
    ("zstd", CPU, Some(2.0)),
    ("ping", CPU, Some(2.0)),
    ("catch-up", CPU, Some(2.0)),
    ("steady", P99, Some(1.5)),
    ("wide", P99, Some(1.5)),
    ("lz4", P99, Some(1.5)),
    ("zstd", P99, Some(1.5)),
    ("catch-up", P99, Some(1.5)),
    ("ping", P50, None),
    ("bulk", RATE, None),
    ("sustained", RATE, None),
    ("chatty", RATE, None),
];

/// The rows of both comparisons in which Kampa syncs.
fn syncing(gate: f64, bulk_gate: Option<f64>) -> [Row; 9] {
    [
        ("chatty", RATE, Some(gate)),
        ("bulk", RATE, bulk_gate),
        ("sustained", RATE, None),
        ("steady", P99, Some(gate)),
        ("wide", P99, Some(gate)),
        ("catch-up", P99, None),
        ("ping", P50, None),
        ("chatty on a slow disk", RATE, None),
        ("steady on a slow disk", P99, None),
    ]
}

const AS_SHIPPED: &[(&str, &str, bool, Option<f64>)] = &[
    ("memory/idle", "resident memory when idle, MiB", false, Some(10.0)),
    ("memory/peak", "resident memory at its peak over all loads, MiB", false, Some(10.0)),
    ("start/seconds", "start to first Metadata reply, s", false, Some(20.0)),
    ("recover/seconds", "`kill -9` with 2 GB stored, to first record read, s", false, Some(10.0)),
    ("spread/seconds", "create 8,000 partitions and pass records through, s", false, Some(2.0)),
    ("kill/seconds", "`kill -9` the node that is also controller: longest delivery, s", false, Some(5.0)),
    ("stop/seconds", "orderly stop of that node: longest delivery, s", false, Some(1.0)),
    ("idle/percent", "busiest node when idle with 8,000 partitions, % of a core", false, None),
    ("java/rate", "`kafka-producer-perf-test`, 1 KiB records a second", true, None),
];

const STATEFUL: &[(&str, &str, bool, Option<f64>)] = &[
    ("transactions-1/rate", "transactions a second, one producer", true, Some(2.0)),
    ("transactions-64/rate", "transactions a second, 64 producers", true, Some(2.0)),
    ("transactions-64/cpu", "CPU a transaction, 64 producers, µs", false, None),
    ("commits/rate", "offset commits a second, 64 clients", true, Some(2.0)),
    ("commits/cpu", "CPU an offset commit, µs", false, None),
    ("compaction/cpu", "compact 2 GB with 10 million keys: CPU, s", false, Some(2.0)),
    ("compaction/seconds", "the same: time, s", false, None),
    ("settle/seconds", "a KIP-848 group of 200 members settles on 2,000 partitions, s", false, Some(1.0)),
    ("takeover/seconds", "a coordinator with a million offsets takes over, s", false, Some(2.0)),
];

const TOOLS: &[(&str, &str, bool, Option<f64>)] = &[
    ("call/seconds", "`kafka-topics --list`, s", false, Some(30.0)),
    ("produce/seconds", "console producer, 1 GB of 100 B lines, s", false, Some(2.0)),
    ("consume/seconds", "console consumer, the same, s", false, Some(2.0)),
    ("connect/seconds", "Connect, the same from file to file, s", false, Some(2.0)),
];

pub(crate) fn tables(kampa: &Figures, kafka: &Figures) -> String {
    let loads = |rows: &[Row], ours: &str, theirs: &str| -> String {
        let row = |&(load, measure, gate): &Row| {
            let figure = |figures: &Figures, promise| figures.get(&format!("{load}/{promise}/{}", measure.key));
            let pair = figure(kampa, ours).zip(figure(kafka, theirs))?;
            Some(line(&format!("{load}: {}", measure.label), pair, measure.more_is_better, gate))
        };
        rows.iter().filter_map(row).collect()
    };
    let plain = |rows: &[(&str, &str, bool, Option<f64>)]| -> String {
        let row = |&(name, label, more_is_better, gate): &_| {
            Some(line(label, kampa.get(name).zip(kafka.get(name))?, more_is_better, gate))
        };
        rows.iter().filter_map(row).collect()
    };
    let beside_kcat = ["produce", "consume"].into_iter().filter_map(|verb| {
        let pair = kampa.get(&format!("{verb}/seconds")).zip(kampa.get(&format!("{verb}/kcat")))?;
        Some(line(&format!("console {verb}r beside kcat, both on Kampa, s"), pair, false, Some(1.0)))
    });
    [
        ("Each as shipped, so only Kampa syncs", loads(&syncing(0.8, Some(0.8)), "syncing", "caching")),
        ("Both sync: Kafka with `flush.messages=1`", loads(&syncing(3.0, None), "syncing", "syncing")),
        ("Neither syncs: Kampa with `write.caching=true`", loads(NEITHER_SYNCS, "caching", "caching")),
        ("Other figures, each as shipped", plain(AS_SHIPPED)),
        ("Transactions, groups and compaction, each as shipped", plain(STATEFUL)),
        ("Command-line tools", plain(TOOLS) + &String::from_iter(beside_kcat)),
    ]
    .into_iter()
    .filter(|(_, lines)| !lines.is_empty())
    .map(|(title, lines)| {
        format!("### {title}\n\n| Figure | Kampa | Kafka | Times better | Target |\n|---|--:|--:|--:|---|\n{lines}\n")
    })
    .collect()
}

fn line(label: &str, (kampa, kafka): (f64, f64), more_is_better: bool, gate: Option<f64>) -> String {
    let ratio = if more_is_better { kampa / kafka } else { kafka / kampa };
    let verdict = gate.map(|gate| format!("{gate}, {}", if ratio >= gate { "met" } else { "**missed**" }));
    let [kampa, kafka, ratio] = [kampa, kafka, ratio].map(three_digits);
    format!("| {label} | {kampa} | {kafka} | {ratio} | {} |\n", verdict.unwrap_or_default())
}

fn three_digits(value: f64) -> String {
    let decimals = (2.0 - value.log10().floor()).clamp(0.0, 4.0) as usize;
    format!("{value:.decimals$}")
}
