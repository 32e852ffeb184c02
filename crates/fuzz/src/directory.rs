//! A small log directory with every kind of file, and what must hold of any directory that opens.

use std::collections::BTreeMap;
use std::io::IoSlice;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use bytes::Bytes;
use kampa_protocol::batch::{BatchBuilder, Marker, Outcome, RecordBatch};
use kampa_protocol::{LeaderEpoch, Offset, PartitionId, ProducerId, Timestamp, Uuid};
use kampa_storage::disk::{Access, create_dirs};
use kampa_storage::{Disk, Error, Fetch, Log, LogConfig, LogDir, LogSpec, Options, ReadError, SimDisk, Truncation};

use crate::Verdict;

pub(crate) const NOW: Timestamp = Timestamp(1_000_000);
pub(crate) const ROOT: &str = "/data";
pub(crate) const ID: PartitionId = PartitionId { topic: Uuid(1), index: 0 };

/// Keeps a write at a wild position from taking the fuzzer's memory.
const CAPACITY: u64 = 4 << 20;

/// The files of a disk.
#[derive(Clone, Default)]
pub(crate) struct Files(pub(crate) BTreeMap<PathBuf, Vec<u8>>);

impl Files {
    pub(crate) fn of(disk: &SimDisk) -> Self {
        Self(disk.files().into_iter().map(|(path, _)| (path.clone(), disk.peek(&path).unwrap())).collect())
    }

    pub(crate) fn to_disk(&self) -> SimDisk {
        let (disk, mut made) = (SimDisk::new(0), None);
        disk.set_capacity(CAPACITY, 0);
        for (path, contents) in &self.0 {
            if std::mem::replace(&mut made, path.parent()) != made {
                create_dirs(&disk, made.unwrap()).unwrap();
            }
            disk.open(path, Access::Create).unwrap().write_at(&[IoSlice::new(contents)], 0).unwrap();
        }
        disk
    }
}

pub(crate) fn path(name: &str) -> PathBuf {
    Path::new(ROOT).join(name)
}

pub(crate) fn open(disk: &SimDisk) -> Result<LogDir, Error> {
    LogDir::open(Arc::new(disk.clone()), ROOT, Options::default(), NOW)
}

pub(crate) fn create(dir: &LogDir, index: i32, config: LogConfig) -> Log {
    dir.create_logs([LogSpec { topic: "t".into(), id: PartitionId { index, ..ID }, config }]).unwrap().remove(0)
}

/// A directory whose log [`ID`] has two segments, two epochs, and transactions that are aborted, committed and open.
pub(crate) fn furnished() -> (SimDisk, LogDir) {
    let disk = SimDisk::new(0);
    let dir = open(&disk).unwrap();
    let log = create(&dir, 0, LogConfig { segment_bytes: 700, index_interval_bytes: 0, ..LogConfig::default() });
    for step in 0..15 {
        let (producer, epoch, time) = (ProducerId(1 + step % 2), (step / 4) as i16, Timestamp(10 * step));
        let batch = if step % 4 < 2 {
            let mut batch = BatchBuilder::new().producer(producer, epoch, 0).transactional();
            batch.push(Timestamp(time.0 + 5), Some(b"key"), None, &[]);
            batch.push(time, None, Some(b"value"), &[]);
            batch.finish()
        } else {
            Marker { outcome: Outcome::from_wire(step % 3 == 0), coordinator_epoch: 0 }.to_batch(producer, epoch, time)
        };
        log.append(batch, LeaderEpoch((step / 10) as i32), NOW).unwrap();
    }
    dir.commit(NOW).unwrap();
    (disk, dir)
}

pub(crate) fn plain_batch() -> RecordBatch {
    let mut batch = BatchBuilder::new();
    batch.push(NOW, None, Some(b"value"), &[]);
    batch.finish()
}

/// The batches that one fetch gets.
pub(crate) fn read(log: &Log, from: Offset, max_bytes: usize) -> Result<Vec<RecordBatch>, ReadError> {
    let mut bytes = Vec::new();
    log.read_to_vec(Fetch { from, below: Offset(i64::MAX), max_bytes, at_least_one: true }, &mut bytes)?;
    let (mut rest, mut batches) = (Bytes::from(bytes), Vec::new());
    while !rest.is_empty() {
        let batch = RecordBatch::parse(rest.clone()).expect("a read gives whole batches");
        rest = rest.slice(batch.header.size()..);
        batches.push(batch);
    }
    Ok(batches)
}

pub(crate) fn read_all(log: &Log) -> Result<Vec<RecordBatch>, ReadError> {
    let (mut all, mut from) = (Vec::new(), log.offsets().start);
    while from < log.offsets().end {
        let batches = read(log, from, usize::MAX)?;
        for batch in &batches {
            assert!(batch.header.next_offset() > from, "a read goes forward");
            from = batch.header.next_offset();
        }
        if batches.is_empty() {
            break;
        }
        all.extend(batches);
    }
    Ok(all)
}

/// Whatever a directory was made of, once it is open its logs are in order, and keep what is appended to them.
pub(crate) fn exercise(disk: &SimDisk, dir: LogDir) -> Verdict {
    let mut appended = Vec::new();
    for log in dir.logs() {
        let offsets = log.offsets();
        assert!(Offset(0) <= offsets.start && offsets.start <= offsets.end, "{offsets:?}");
        dir.scrub(&log, offsets.start)?;
        read_all(&log)?;
        log.offset_for_time(Timestamp(100), offsets.end)?;
        log.offset_of_max_timestamp(offsets.end)?;
        log.aborted(offsets.start..offsets.end)?;
        log.producers();

        dir.truncate([(log.id(), Truncation::To(offsets.start.max(offsets.end + -1)))])?;
        let epoch = log.latest_epoch().map_or(LeaderEpoch(0), |latest| latest.epoch.max(LeaderEpoch(0)));
        appended.push((log.id(), log.append(plain_batch(), epoch, NOW)?));
    }
    dir.commit(NOW)?;
    dir.maintain(NOW)?;

    let dir = open(&disk.restart())?;
    for (id, appended) in appended {
        let log = dir.log(id).expect("a log outlives a restart");
        assert_eq!(log.offsets().end, appended.end);
        assert_eq!(read(&log, appended.base_offset, 0)?[0].body, plain_batch().body);
    }
    dir.expire_producers(NOW, 0);
    dir.apply_retention(NOW)?;
    Ok(dir.close()?)
}
