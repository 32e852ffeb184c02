//! A partition's folder that someone else may be writing.

use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime};
use std::{io, thread};

use kampa_protocol::Offset;

use super::reader::{Reader, Source, offset_within};
use super::record::timestamp_of;
use crate::error::{Error, Result};
use crate::{Chunk, Disk, OsDisk, PartitionReader};

const POLL_PERIOD: Duration = Duration::from_millis(20);

/// A partition's folder, Apache Kafka's or Kampa's, even while its broker runs. It changes and locks nothing.
///
/// It reads what the segment files hold, which differs from what a consumer gets:
///
/// - It includes records that are not yet replicated, those of aborted transactions, and deleted ones whose segment
///   remains. Transaction markers are left out.
/// - A running Kampa or [`Store`](crate::Store) writes small appends to their segment up to a second late.
///
/// ```
/// # let data = tempfile::tempdir()?;
/// # kampa_storage::Store::open(data.path())?.log("orders")?.append("order-1", "placed")?;
/// let orders = kampa_storage::ReadOnlyLog::open(data.path().join("orders-0"))?;
/// for record in orders.read(orders.offsets()?.start)? {
///     println!("{:?}", record?);
/// }
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug)]
pub struct ReadOnlyLog {
    disk: Arc<dyn Disk>,
    folder: PathBuf,
}

impl ReadOnlyLog {
    /// Opens a folder such as `orders-0`.
    pub fn open(folder: impl AsRef<Path>) -> Result<Self> {
        Self::open_on(Arc::new(OsDisk), folder.as_ref().to_owned())
    }

    /// Opens a folder on any disk.
    #[doc(hidden)]
    pub fn open_on(disk: Arc<dyn Disk>, folder: PathBuf) -> Result<Self> {
        let log = Self { disk, folder };
        log.look(|_| Ok(())).map(|()| log)
    }

    /// From the first segment's offset to the one after the last record, at this moment.
    pub fn offsets(&self) -> Result<Range<u64>> {
        self.look(|files| Ok(files.segments()[0].0 as u64..files.end()?.0 as u64))
    }

    /// Reads the records from `offset` on.
    ///
    /// # Errors
    ///
    /// [`Error::OutOfRange`] unless `offset` lies within [`offsets`](Self::offsets), or at their end.
    pub fn read(&self, offset: u64) -> Result<Reader> {
        Ok(Reader::new(self.clone(), offset_within(offset, self.offsets()?)?))
    }

    /// Reads from the first record whose time is `time` or later, or from the end if there is none.
    pub fn read_since(&self, time: SystemTime) -> Result<Reader> {
        let timestamp = timestamp_of(time);
        let (start, end, batch) =
            self.look(|files| Ok((files.segments()[0], files.end()?, files.find_time(timestamp)?)))?;
        for record in Reader::new(self.clone(), batch.map_or(end, |batch| batch.base_offset.max(start))) {
            let record = record?;
            if timestamp_of(record.time()) >= timestamp {
                return self.read(record.offset());
            }
        }
        Ok(Reader::new(self.clone(), end))
    }

    /// Looks at the files as they are now, and again if retention or compaction removes one meanwhile.
    fn look<T>(&self, mut look: impl FnMut(&PartitionReader) -> Result<T>) -> Result<T> {
        let mut retries = 0..3;
        loop {
            let files = PartitionReader::open(Arc::clone(&self.disk), &self.folder)?;
            if files.segments().is_empty() {
                return Err(Error::NotALog { path: self.folder.clone() });
            }
            match look(&files) {
                Err(Error::Io { error, .. }) if error.kind() == io::ErrorKind::NotFound && retries.next().is_some() => {
                }
                outcome => return outcome,
            }
        }
    }
}

impl Source for ReadOnlyLog {
    fn path(&self) -> &Path {
        &self.folder
    }

    fn locate(&self, from: Offset, _: usize, out: &mut Vec<Chunk>) -> Result<Offset> {
        self.look(|files| {
            let segments = files.segments();
            let Some(first) = segments.partition_point(|&base| base <= from).checked_sub(1) else {
                let (start, end) = (segments[0].0 as u64, files.end()?.0 as u64);
                return Err(Error::OutOfRange { offset: from.0 as u64, start, end });
            };
            for &base in &segments[first..] {
                let mut scanner = files.scanner_at(base, from)?;
                if scanner.peek()?.is_some() {
                    out.push(scanner.into_rest());
                    return Ok(from);
                }
            }
            let end = files.end()?;
            if end < from { Err(Error::Truncated { end: end.0 as u64 }) } else { Ok(from) }
        })
    }

    #[expect(clippy::disallowed_methods, reason = "an embedder has no Host")]
    fn wait(&self, _: Offset, deadline: Option<Instant>) -> Result<bool> {
        let left = deadline.map_or(POLL_PERIOD, |deadline| deadline.saturating_duration_since(Instant::now()));
        thread::sleep(left.min(POLL_PERIOD));
        Ok(!left.is_zero())
    }
}
