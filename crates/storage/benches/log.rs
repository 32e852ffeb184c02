//! Appending, committing, reading and compacting, on the real disk.

use std::sync::Arc;

use criterion::{BatchSize, Criterion, Throughput, criterion_group, criterion_main};
use fastrand::Rng;
use kampa_protocol::batch::{BatchBuilder, RecordBatch};
use kampa_protocol::{LeaderEpoch, Offset, PartitionId, Timestamp, Uuid};
use kampa_storage::{Fetch, Log, LogConfig, LogDir, LogSpec, Options, OsDisk, Store};
use tempfile::TempDir;

/// A name, the size of a batch's value, and how many partitions get a batch in each round.
const LOADS: [(&str, usize, i32); 4] =
    [("100B", 100, 1), ("100B x 128", 100, 128), ("16KiB x 16", 16 << 10, 16), ("1MiB x 4", 1 << 20, 4)];

struct Bench {
    dir: LogDir,
    logs: Vec<Log>,
    batch: RecordBatch,
    now: Timestamp,
    _folder: TempDir,
}

impl Bench {
    fn new(value_bytes: usize, partitions: i32, write_caching: bool) -> Self {
        // Beside the build, since the system's temporary folder is often in memory.
        let folder = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
        let now = Timestamp(0);
        let dir = LogDir::open(Arc::new(OsDisk), folder.path(), Options::default(), now).unwrap();
        let config = LogConfig {
            write_caching,
            segment_bytes: 16 << 20,
            retention_bytes: Some(16 << 20),
            ..LogConfig::default()
        };
        let spec = |index| LogSpec { topic: "bench".into(), id: PartitionId { topic: Uuid(1), index }, config };
        let logs = dir.create_logs((0..partitions).map(spec)).unwrap();
        let mut batch = BatchBuilder::new();
        batch.push(now, None, Some(&vec![7; value_bytes]), &[]);
        Self { dir, logs, batch: batch.finish(), now, _folder: folder }
    }

    /// One round, with its share of the housekeeping. Each takes a millisecond by the directory's clock.
    fn round(&mut self) {
        self.now.0 += 1;
        for log in &self.logs {
            log.append(self.batch.clone(), LeaderEpoch(0), self.now).unwrap();
        }
        self.dir.commit(self.now).unwrap();
        if self.now.0 % 256 == 0 {
            self.dir.apply_retention(self.now).unwrap();
        }
    }
}

fn append(criterion: &mut Criterion) {
    for (group, write_caching) in [("append durable", false), ("append caching", true)] {
        let mut group = criterion.benchmark_group(group);
        for (name, value_bytes, partitions) in LOADS {
            let mut bench = Bench::new(value_bytes, partitions, write_caching);
            group.throughput(Throughput::Bytes((bench.batch.header.size() * bench.logs.len()) as u64));
            group.bench_function(name, |bencher| bencher.iter(|| bench.round()));
        }
    }
}

fn read(criterion: &mut Criterion) {
    let mut bench = Bench::new(1000, 1, true);
    (0..10_000).for_each(|_| bench.round());
    let (log, mut chunks) = (&bench.logs[0], Vec::new());
    let end = log.offsets().end;
    let mut group = criterion.benchmark_group("read");
    for (name, from, max_bytes) in
        [("tail", end + -1, 1 << 20), ("old 4KiB", Offset(1234), 4 << 10), ("old 1MiB", Offset(1234), 1 << 20)]
    {
        group.bench_function(name, |bencher| {
            bencher.iter(|| {
                chunks.clear();
                log.read(Fetch { from, below: end, max_bytes, at_least_one: true }, &mut chunks).unwrap()
            });
        });
    }
    group.bench_function("by time", |bencher| bencher.iter(|| log.offset_for_time(Timestamp(0), end).unwrap()));
}

/// Each key is written twice on average, at random, with 100 B a record.
fn compact(criterion: &mut Criterion) {
    let mut group = criterion.benchmark_group("compact");
    for keys in [10_000, 1_000_000] {
        let fill = || {
            let (folder, mut random) = (tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap(), Rng::with_seed(0));
            let log = Store::open(&folder).unwrap().log("bench").unwrap();
            (0..2 * keys).for_each(|_| _ = log.append(format!("key-{:012}", random.u64(..keys)), [7; 75]).unwrap());
            log.commit().map(|()| (log, folder)).unwrap()
        };
        group.throughput(Throughput::Elements(2 * keys)).sample_size(10);
        group.bench_function(format!("{keys} keys"), |bencher| {
            bencher.iter_batched_ref(fill, |(log, _)| log.compact().unwrap(), BatchSize::PerIteration);
        });
    }
}

criterion_group!(benches, append, read, compact);
criterion_main!(benches);
