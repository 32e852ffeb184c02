//! A `Store` beside `commitlog`, which never syncs, and `okaywal`, which always does.

#![expect(clippy::disallowed_methods, reason = "a benchmark reads the clock")]

use std::hint::black_box;
use std::thread;
use std::time::{Duration, Instant};

use commitlog::message::{MessageBuf, MessageSet};
use commitlog::{CommitLog, ReadLimit};
use criterion::{Criterion, SamplingMode, Throughput, criterion_group, criterion_main};
use kampa_storage::{EventLog, LogOptions, NewRecord, Store};
use okaywal::{LogVoid, WriteAheadLog};
use tempfile::TempDir;

/// A name, the size of a record, and how many records one call appends.
const SHAPES: [(&str, usize, usize); 3] = [("100B", 100, 1), ("100B x 100", 100, 100), ("64KiB", 64 << 10, 1)];
/// What one iteration appends or reads without syncs.
const PAYLOAD_BYTES: usize = 16 << 20;

/// Beside the build, since the system's temporary folder is often in memory.
fn folder() -> TempDir {
    tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap()
}

fn kampa(folder: &TempDir, sync: bool) -> EventLog {
    Store::open(folder).unwrap().log_with("bench", LogOptions::new().sync(sync)).unwrap()
}

fn commitlog(folder: &TempDir) -> CommitLog {
    CommitLog::new(commitlog::LogOptions::new(folder)).unwrap()
}

/// Both fillers return once every record is in the page cache.
fn fill_kampa(log: &EventLog, value: &[u8], per_call: usize) {
    let records = vec![NewRecord::keyless(value); per_call];
    for _ in 0..PAYLOAD_BYTES / value.len() / per_call {
        log.append_all(&records).unwrap();
    }
    log.commit().unwrap();
}

fn fill_commitlog(log: &mut CommitLog, value: &[u8], per_call: usize) {
    let mut messages = MessageBuf::default();
    for _ in 0..PAYLOAD_BYTES / value.len() / per_call {
        messages.clear();
        (0..per_call).for_each(|_| messages.push(value).unwrap());
        log.append(&mut messages).unwrap();
    }
}

/// Times `fill` on a new log for each iteration, and leaves out opening and closing.
fn time_fresh<L>(iterations: u64, open: impl Fn(&TempDir) -> L, fill: impl Fn(&mut L)) -> Duration {
    let once = |_| {
        let folder = folder();
        let (mut log, start) = (open(&folder), Instant::now());
        fill(&mut log);
        start.elapsed()
    };
    (0..iterations).map(once).sum()
}

fn append(criterion: &mut Criterion) {
    for (name, len, per_call) in SHAPES {
        let (mut group, value) = (criterion.benchmark_group(format!("append {name}")), vec![7; len]);
        group.throughput(Throughput::Bytes(PAYLOAD_BYTES as u64)).sampling_mode(SamplingMode::Flat);
        group.bench_function("kampa", |bencher| {
            bencher
                .iter_custom(|n| time_fresh(n, |folder| kampa(folder, false), |log| fill_kampa(log, &value, per_call)));
        });
        group.bench_function("commitlog", |bencher| {
            bencher.iter_custom(|n| time_fresh(n, commitlog, |log| fill_commitlog(log, &value, per_call)));
        });
    }
}

/// Both sides verify checksums, and read 256 KiB at a time.
fn read(criterion: &mut Criterion) {
    for (name, len, per_call) in SHAPES.into_iter().filter(|shape| shape.2 == 1) {
        let (mut group, value) = (criterion.benchmark_group(format!("read {name}")), vec![7; len]);
        group.throughput(Throughput::Bytes(PAYLOAD_BYTES as u64)).sampling_mode(SamplingMode::Flat);
        let (folders, expected) = ([folder(), folder()], PAYLOAD_BYTES / len * len);
        let (ours, mut theirs) = (kampa(&folders[0], false), commitlog(&folders[1]));
        fill_kampa(&ours, &value, per_call);
        fill_commitlog(&mut theirs, &value, per_call);
        group.bench_function("kampa", |bencher| {
            bencher.iter(|| {
                let lens = ours.read(0).unwrap().map(|record| black_box(record.unwrap().value().unwrap()).len());
                assert_eq!(lens.sum::<usize>(), expected);
            });
        });
        group.bench_function("commitlog", |bencher| {
            bencher.iter(|| {
                let (mut next, mut bytes) = (0, 0);
                while next < theirs.next_offset() {
                    for message in theirs.read(next, ReadLimit::max_bytes(256 << 10)).unwrap().iter() {
                        (next, bytes) = (message.offset() + 1, bytes + black_box(message.payload()).len());
                    }
                }
                assert_eq!(bytes, expected);
            });
        });
    }
}

/// Each thread waits for every one of its records. An iteration is one record from each.
fn time_threads(threads: u64, iterations: u64, append: impl Fn() + Sync) -> Duration {
    let start = Instant::now();
    thread::scope(|scope| {
        for _ in 0..threads {
            scope.spawn(|| (0..iterations).for_each(|_| append()));
        }
    });
    start.elapsed()
}

fn durable(criterion: &mut Criterion) {
    for (name, len, threads) in [("100B", 100, 1), ("100B", 100, 64), ("16KiB", 16 << 10, 1), ("16KiB", 16 << 10, 64)] {
        let mut group = criterion.benchmark_group(format!("durable {name}, {threads} threads"));
        group.throughput(Throughput::Elements(threads)).sampling_mode(SamplingMode::Flat);
        let (value, folders) = (vec![7; len], [folder(), folder()]);
        let ours = kampa(&folders[0], true);
        let append = || ours.append_all(&[NewRecord::keyless(&value)]).and_then(|_| ours.commit()).unwrap();
        group.bench_function("kampa", |bencher| bencher.iter_custom(|n| time_threads(threads, n, append)));
        drop(ours);

        // It discards what it has checkpointed, where a store keeps every record.
        let theirs = WriteAheadLog::recover(&folders[1], LogVoid).unwrap();
        let append = || {
            let mut entry = theirs.begin_entry().unwrap();
            entry.write_chunk(&value).and_then(|_| entry.commit()).unwrap();
        };
        group.bench_function("okaywal", |bencher| bencher.iter_custom(|n| time_threads(threads, n, append)));
        theirs.shutdown().unwrap();
    }
}

criterion_group! {
    name = benches;
    config = Criterion::default().sample_size(10).warm_up_time(Duration::from_secs(1)).measurement_time(Duration::from_secs(2));
    targets = append, read, durable
}
criterion_main!(benches);
