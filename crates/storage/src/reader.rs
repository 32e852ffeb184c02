//! Reading one partition's folder, Kampa's or Kafka's, without changing or locking anything.

use std::path::PathBuf;
use std::sync::Arc;

use bytes::Bytes;
use kampa_protocol::batch::{BatchHeader, RecordBatch};
use kampa_protocol::{Offset, Timestamp, Uuid};

use crate::disk::{Access, Disk, if_found};
use crate::epochs::{EpochStart, Epochs};
use crate::error::{At, Result};
use crate::index::{self, IndexEntry, OffsetEntry, TimeEntry};
use crate::layout::{self, FileKind, Listing};
use crate::scanner::Scanner;
use crate::snapshot::{ProducerBatch, read_snapshot};

/// A read-only view of a partition's folder. Every method blocks.
///
/// It sees the segments that existed when it was opened, and not the batches that a running Kampa has so far only
/// journaled. Log starts are kept outside the folder, so it also sees deleted records whose segment remains.
#[derive(Debug)]
pub struct PartitionReader {
    disk: Arc<dyn Disk>,
    folder: PathBuf,
    segments: Vec<Offset>,
    snapshots: Vec<Offset>,
}

impl PartitionReader {
    /// Lists a folder such as `orders-0`.
    pub fn open(disk: Arc<dyn Disk>, folder: impl Into<PathBuf>) -> Result<Self> {
        let folder = folder.into();
        let listing = Listing::read(&*disk, &folder)?;
        let [segments, snapshots] = [FileKind::Log, FileKind::Snapshot].map(|kind| listing.offsets(kind).collect());
        Ok(Self { disk, folder, segments, snapshots })
    }

    /// The topic's id, from `partition.metadata`.
    pub fn topic_id(&self) -> Result<Option<Uuid>> {
        layout::read_topic_id(&*self.disk, &self.folder)
    }

    /// The base offsets of the segments, in order.
    pub fn segments(&self) -> &[Offset] {
        &self.segments
    }

    /// The offsets of the producer snapshots, in order.
    pub fn snapshots(&self) -> &[Offset] {
        &self.snapshots
    }

    /// The entries of the producer snapshot at `offset`.
    pub fn producers(&self, offset: Offset) -> Result<Vec<ProducerBatch>> {
        read_snapshot(&*self.disk, &self.folder, offset)
    }

    /// The entries of `leader-epoch-checkpoint`.
    pub fn epochs(&self) -> Result<Vec<EpochStart>> {
        Ok(Epochs::read(&*self.disk, &self.folder)?.entries().to_vec())
    }

    /// The batches from the one that holds `from`, or the next after it, with their checksums verified.
    pub fn batches(&self, from: Offset) -> StoredBatches<'_> {
        let first = self.segments.partition_point(|&base| base <= from).saturating_sub(1);
        StoredBatches { reader: self, from, segments: &self.segments[first..], scanner: None }
    }

    /// The header of the first batch with a timestamp of `timestamp` or later.
    pub fn find_time(&self, timestamp: Timestamp) -> Result<Option<BatchHeader>> {
        for &base in &self.segments {
            let mut scanner = self.scanner_at(base, base)?;
            if let Some(entry) = self.search(base, |entry: &TimeEntry| entry.timestamp <= timestamp)? {
                let mut ahead = self.scanner_at(base, entry.offset)?;
                if ahead.peek()?.is_some_and(|header| header.max_timestamp == entry.timestamp) {
                    scanner = ahead;
                }
            }
            if let Some(header) = scanner.skip_until(|_, header| header.max_timestamp >= timestamp)? {
                return Ok(Some(header));
            }
        }
        Ok(None)
    }

    /// The first offset after the last whole batch.
    pub(crate) fn end(&self) -> Result<Offset> {
        let Some(&base) = self.segments.last() else { return Ok(Offset(0)) };
        let indexed = self.search(base, |_: &OffsetEntry| true)?.map_or(base, |entry| entry.offset);
        let mut end = base;
        // The index may promise more than the segment holds.
        for from in [indexed, base] {
            self.scanner_at(base, from)?.skip_until(|_, header| {
                end = header.next_offset();
                false
            })?;
            if end > base {
                break;
            }
        }
        Ok(end)
    }

    /// A scanner of one segment, at the first batch that reaches `offset`.
    pub(crate) fn scanner_at(&self, base: Offset, offset: Offset) -> Result<Scanner> {
        let mut scanner = Scanner::open(&*self.disk, &self.folder, base)?;
        if self.segments.last() == Some(&base) {
            // A batch that has an indexed one after it is not being written, whatever its length says.
            let indexed = self.search(base, |entry: &OffsetEntry| u64::from(entry.position) < scanner.end())?;
            scanner = scanner.growing_from(indexed.map_or(0, |entry| entry.position.into()));
        }
        if let Some(entry) = self.search(base, |entry: &OffsetEntry| entry.offset <= offset)? {
            scanner.jump(entry)?;
        }
        scanner.skip_until(|_, header| header.last_offset() >= offset)?;
        Ok(scanner)
    }

    fn search<E: IndexEntry>(&self, base: Offset, accept: impl Fn(&E) -> bool) -> Result<Option<E>> {
        let path = E::KIND.path(&self.folder, base);
        let Some(file) = if_found(self.disk.open(&path, Access::Read)).at(&path)? else { return Ok(None) };
        file.size()
            .and_then(|size| index::search(&*file, base, size / E::LEN as u64, accept))
            .at(&path)
            .map(|(_, found)| found)
    }
}

/// The batches of a [`PartitionReader`]. It ends after an error.
#[derive(Debug)]
pub struct StoredBatches<'a> {
    reader: &'a PartitionReader,
    from: Offset,
    segments: &'a [Offset],
    scanner: Option<Scanner>,
}

impl StoredBatches<'_> {
    fn try_next(&mut self) -> Result<Option<RecordBatch>> {
        loop {
            if let Some(scanner) = &mut self.scanner
                && let Some(header) = scanner.peek()?
            {
                let body = Bytes::copy_from_slice(scanner.body(header)?);
                scanner.skip(&header);
                return Ok(Some(RecordBatch { header, body }));
            }
            let Some(&base) = self.segments.split_off_first() else { return Ok(None) };
            self.scanner = Some(self.reader.scanner_at(base, self.from)?);
        }
    }
}

impl Iterator for StoredBatches<'_> {
    type Item = Result<RecordBatch>;

    fn next(&mut self) -> Option<Self::Item> {
        self.try_next().inspect_err(|_| (self.segments, self.scanner) = (&[], None)).transpose()
    }
}
