//! A directory on a simulated disk, and batches to put in it.

use std::io::IoSlice;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use kampa_protocol::batch::{BatchBuilder, RecordBatch, batches};
use kampa_protocol::{LeaderEpoch, Offset, PartitionId, ProducerId, Timestamp, Uuid};
use kampa_storage::disk::{Access, read_file};
use kampa_storage::{Appended, Disk, Error, Fetch, Log, LogConfig, LogDir, LogSpec, Options, ReadError, SimDisk};

pub(crate) const NOW: Timestamp = Timestamp(1_000_000);
pub(crate) const ID: PartitionId = PartitionId { topic: Uuid(1), index: 0 };
pub(crate) const ROOT: &str = "/data";

/// Set `KAMPA_SEEDS` to a range such as `17..18` or `0..100000` to run other seeds than the `usual`.
pub(crate) fn seeds(usual: Range<u64>) -> Range<u64> {
    let Ok(seeds) = std::env::var("KAMPA_SEEDS") else { return usual };
    let (first, end) = seeds.split_once("..").unwrap();
    first.parse().unwrap()..end.parse().unwrap()
}

/// A batch of one record with a value of `len` bytes.
pub(crate) fn sized(len: usize) -> RecordBatch {
    let mut batch = BatchBuilder::new();
    batch.push(NOW, None, Some(&vec![b'x'; len]), &[]);
    batch.finish()
}

/// A batch with a record for each timestamp.
pub(crate) fn timed(timestamps: &[i64]) -> RecordBatch {
    let mut batch = BatchBuilder::new();
    timestamps.iter().for_each(|&timestamp| batch.push(Timestamp(timestamp), None, Some(b"value"), &[]));
    batch.finish()
}

/// A batch from an idempotent producer.
pub(crate) fn sequenced(producer: i64, epoch: i16, sequence: i32, records: usize) -> RecordBatch {
    let mut batch = BatchBuilder::new().producer(ProducerId(producer), epoch, sequence);
    (0..records).for_each(|_| batch.push(NOW, None, Some(b"value"), &[]));
    batch.finish()
}

/// Batches as a fetch returns them.
pub(crate) fn wire(batches: &[RecordBatch]) -> Vec<u8> {
    batches.iter().flat_map(|batch| [&batch.header.to_bytes()[..], &batch.body].concat()).collect()
}

pub(crate) fn spec(topic: &str, id: PartitionId, config: LogConfig) -> LogSpec {
    LogSpec { topic: topic.into(), id, config }
}

/// Everything from an offset on.
pub(crate) fn fetch(from: i64) -> Fetch {
    Fetch { from: Offset(from), below: Offset(i64::MAX), max_bytes: usize::MAX, at_least_one: true }
}

/// The batches of one read.
pub(crate) fn read(log: &Log, fetch: Fetch) -> Result<Vec<RecordBatch>, ReadError> {
    let mut bytes = Vec::new();
    let fetched = log.read_to_vec(fetch, &mut bytes)?;
    let mut rest = batches(&bytes);
    let found = rest.by_ref().map(|batch| batch.unwrap());
    let found: Vec<_> =
        found.map(|batch| RecordBatch { header: batch.header, body: batch.body.to_vec().into() }).collect();
    assert_eq!(rest.remainder(), [], "a read ends between batches");
    assert_eq!(fetched.bytes, bytes.len());
    let end = found.last().map_or(fetch.from, |last| last.header.next_offset());
    if fetched.next != end {
        let mut rest = Vec::new();
        log.read_to_vec(Fetch { from: end, below: Offset(i64::MAX), max_bytes: 0, at_least_one: true }, &mut rest)?;
        let resumes = batches(&rest).next().unwrap().unwrap().header.base_offset;
        assert!((end..=resumes).contains(&fetched.next), "a read skips nothing but a gap");
    }
    Ok(found)
}

pub(crate) fn read_all(log: &Log) -> Result<Vec<RecordBatch>, ReadError> {
    let (mut all, mut from) = (Vec::<RecordBatch>::new(), log.offsets().start);
    while from < log.offsets().end {
        all.extend(read(log, fetch(from.0))?);
        from = all.last().unwrap().header.next_offset();
    }
    Ok(all)
}

pub(crate) fn open(disk: &SimDisk) -> Result<LogDir, Error> {
    LogDir::open(Arc::new(disk.clone()), ROOT, Options::default(), NOW)
}

/// As a store opens its folder.
pub(crate) fn open_strictly(disk: &SimDisk) -> Result<LogDir, Error> {
    LogDir::open(Arc::new(disk.clone()), ROOT, Options { tolerates_damage: false, ..Options::default() }, NOW)
}

pub(crate) fn path(name: &str) -> PathBuf {
    Path::new(ROOT).join(name)
}

/// The path of a file of the segment at `base` in the fixture's log.
pub(crate) fn segment(base: i64, extension: &str) -> PathBuf {
    path(&format!("t-0/{base:020}.{extension}"))
}

pub(crate) fn names(disk: &dyn Disk, folder: &Path) -> Vec<String> {
    disk.list(folder).unwrap().into_iter().map(|entry| entry.name).collect()
}

pub(crate) fn contents(disk: &dyn Disk, path: &Path) -> Vec<u8> {
    read_file(disk, path).unwrap().unwrap()
}

pub(crate) fn overwrite(disk: &dyn Disk, path: &Path, position: u64, bytes: &[u8]) {
    disk.open(path, Access::Create).unwrap().write_at(&[IoSlice::new(bytes)], position).unwrap();
}

/// A directory with one log, `t-0`.
pub(crate) struct Fixture {
    pub(crate) disk: SimDisk,
    pub(crate) dir: LogDir,
    pub(crate) log: Log,
}

impl Fixture {
    pub(crate) fn new(config: LogConfig) -> Self {
        Self::create(SimDisk::new(0), config)
    }

    pub(crate) fn create(disk: SimDisk, config: LogConfig) -> Self {
        let dir = open(&disk).unwrap();
        let log = dir.create_logs([spec("t", ID, config)]).unwrap().remove(0);
        Self { disk, dir, log }
    }

    pub(crate) fn on(disk: SimDisk) -> Self {
        let dir = open(&disk).unwrap();
        Self { log: dir.log(ID).unwrap(), disk, dir }
    }

    pub(crate) fn append(&self, batch: RecordBatch) -> Appended {
        let epoch = self.log.latest_epoch().map_or(LeaderEpoch(0), |latest| latest.epoch);
        self.log.append(batch, epoch, NOW).unwrap()
    }

    pub(crate) fn commit(&self, batches: impl IntoIterator<Item = RecordBatch>) {
        for batch in batches {
            self.append(batch);
        }
        self.dir.commit(NOW).unwrap();
    }

    pub(crate) fn power_cut(self) -> Self {
        Self::on(self.disk.reboot())
    }

    pub(crate) fn close(self) -> SimDisk {
        self.dir.close().unwrap();
        self.disk
    }

    pub(crate) fn reopen(self) -> Self {
        Self::on(self.close())
    }

    /// How many calls to the disk `action` makes.
    pub(crate) fn calls_of<T>(&self, action: impl FnOnce() -> T) -> u64 {
        let before = self.disk.calls();
        action();
        self.disk.calls() - before
    }
}
