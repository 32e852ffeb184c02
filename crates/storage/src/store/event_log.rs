//! One of a store's logs.

use std::fmt;
use std::ops::Range;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::{Instant, SystemTime};

use kampa_protocol::Offset;

use super::Store;
use super::reader::{Reader, Source, offset_within};
use super::record::{NewRecord, timestamp_of};
use super::writer::Writer;
use crate::error::{Error, Result};
use crate::{Chunk, Fetch};

/// A run of records, whose offsets rise by one until compaction leaves gaps. Clones are handles to the same log.
///
/// Threads that commit at the same time share one sync:
///
/// ```
/// # let folder = tempfile::tempdir()?;
/// let log = kampa_storage::Store::open(folder.path())?.log("visits")?;
/// std::thread::scope(|scope| {
///     for page in ["home", "cart", "help"] {
///         let log = &log;
///         scope.spawn(move || log.append(page, "seen").and_then(|_| log.commit()).expect("the disk works"));
///     }
/// });
/// assert_eq!(log.read(0)?.count(), 3);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone)]
pub struct EventLog {
    store: Store,
    pub(super) writer: Arc<Writer>,
}

impl EventLog {
    pub(super) fn new(store: Store, writer: Arc<Writer>) -> Self {
        Self { store, writer }
    }

    /// The log's folder, which [`ReadOnlyLog`](crate::ReadOnlyLog) and Kafka's `DumpLogSegments` can read.
    pub fn path(&self) -> &Path {
        self.writer.log.path()
    }

    /// From the first offset that can be read to the one that the next record will get.
    pub fn offsets(&self) -> Range<u64> {
        self.writer.log.offsets().start.0 as u64..self.writer.end().0 as u64
    }

    /// The bytes that its committed records take on disk, roughly.
    pub fn size(&self) -> u64 {
        self.writer.log.size()
    }

    /// Appends a record, and returns its offset. It waits for the disk only when much is uncommitted.
    ///
    /// Readers see the record once it is durable. [`commit`](Self::commit) waits for that, which otherwise comes about
    /// within a quarter of a second.
    pub fn append(&self, key: impl AsRef<[u8]>, value: impl AsRef<[u8]>) -> Result<u64> {
        self.append_all(&[NewRecord::new(&key, &value)]).map(|offsets| offsets.start)
    }

    /// Appends records at consecutive offsets. A crash keeps all of them or none.
    ///
    /// ```
    /// use kampa_storage::{NewRecord, Store};
    ///
    /// # let folder = tempfile::tempdir()?;
    /// let ledger = Store::open(folder.path())?.log("ledger")?;
    /// let transfer = [NewRecord::new("ann", "-5"), NewRecord::new("bob", "+5").headers(&[("from", b"ann")])];
    /// assert_eq!(ledger.append_all(&transfer)?, 0..2);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    ///
    /// # Errors
    ///
    /// [`Error::TooLarge`] if together they exceed 64 MiB, or a segment.
    pub fn append_all(&self, records: &[NewRecord<'_>]) -> Result<Range<u64>> {
        let Range { start, end } = self.writer.append(self.store.engine(), records)?;
        Ok(start.0 as u64..end.0 as u64)
    }

    /// Waits until all that has been appended is durable. It is [`Store::commit`].
    pub fn commit(&self) -> Result<()> {
        self.store.commit()
    }

    /// Reads the committed records from `offset` on.
    ///
    /// # Errors
    ///
    /// [`Error::OutOfRange`] unless `offset` lies within [`offsets`](Self::offsets), or at their end.
    pub fn read(&self, offset: u64) -> Result<Reader> {
        let cuts_seen = self.writer.cut_count.load(Ordering::Acquire);
        self.check_open()?;
        Ok(Reader::new(Tail { log: self.clone(), cuts_seen }, offset_within(offset, self.offsets())?))
    }

    /// Reads from the first record whose time is `time` or later, or from the end if there is none.
    pub fn read_since(&self, time: SystemTime) -> Result<Reader> {
        self.check_open()?;
        let (log, cuts) = (&self.writer.log, self.writer.cuts.read());
        let end = log.offsets().durable_end;
        let found = log.offset_for_time(timestamp_of(time), end).map_err(|error| error.plain(log.path()))?;
        Ok(Reader::new(Tail { log: self.clone(), cuts_seen: cuts.len() }, found.map_or(end, |found| found.offset)))
    }

    /// Drops the records from `offset` on, durably. The next record gets the first offset after those that remain.
    ///
    /// A reader that is further on gets [`Error::Truncated`].
    pub fn truncate(&self, offset: u64) -> Result<()> {
        self.writer.truncate(&self.store.engine().dir, offset_within(offset, self.offsets())?)?;
        self.commit()
    }

    /// Drops the records below `offset`, durably. Their space is freed a segment at a time.
    pub fn delete_before(&self, offset: u64) -> Result<()> {
        let offset = offset_within(offset, 0..self.offsets().end)?;
        self.commit()?;
        let _no_cut = self.writer.cuts.read();
        // A new log may have been given a deleted one's id.
        self.check_open()?;
        let starts = self.store.engine().dir.delete_records([(self.writer.log.id(), offset)])?;
        starts.into_iter().try_for_each(|start| start.map(drop).map_err(|error| error.plain(self.path())))
    }

    /// Keeps only the latest record of each key, at the offset that it had, and none without a key. Appends and reads
    /// go on meanwhile. It takes up to 128 MiB of memory, however many keys there are.
    ///
    /// A tombstone goes at a later compaction, after a day unless [`LogOptions::compact`](crate::LogOptions::compact)
    /// says otherwise. [`truncate`](Self::truncate) does not bring back what a dropped record had replaced.
    ///
    /// ```
    /// # let folder = tempfile::tempdir()?;
    /// let prices = kampa_storage::Store::open(folder.path())?.log("prices")?;
    /// for (item, price) in [("tea", "3"), ("jam", "5"), ("tea", "4")] {
    ///     prices.append(item, price)?;
    /// }
    /// prices.compact()?;
    /// assert_eq!(prices.read(0)?.flatten().map(|record| record.offset()).collect::<Vec<_>>(), [1, 2]);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn compact(&self) -> Result<()> {
        self.commit()?;
        self.check_open()?;
        self.store.engine().compact_fully(&self.writer.log)
    }

    fn check_open(&self) -> Result<()> {
        let log = &self.writer.log;
        log.shared().check_running()?;
        if log.lock().deleted { Err(Error::Deleted { path: log.path().to_owned() }) } else { Ok(()) }
    }
}

impl fmt::Debug for EventLog {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("EventLog").field(&self.path()).finish()
    }
}

/// A reader's view of a log that is open for writing.
struct Tail {
    log: EventLog,
    cuts_seen: usize,
}

impl Source for Tail {
    fn path(&self) -> &Path {
        self.log.path()
    }

    fn locate(&self, from: Offset, max_bytes: usize, out: &mut Vec<Chunk>) -> Result<Offset> {
        let (log, _no_cut) = (&self.log.writer.log, self.log.writer.cuts.read());
        let below = log.offsets().durable_end;
        if from >= below {
            return Ok(from);
        }
        let fetched = log.read(Fetch { from, below, max_bytes, at_least_one: true }, out);
        fetched.map(|fetched| fetched.next).map_err(|error| error.plain(log.path()))
    }

    fn is_cut(&self) -> bool {
        self.log.writer.cut_count.load(Ordering::Acquire) != self.cuts_seen
    }

    fn take_cut(&mut self, position: Offset) -> Result<bool> {
        let cuts = self.log.writer.cuts.read();
        match cuts[self.cuts_seen..].iter().min() {
            Some(&end) if end < position => Err(Error::Truncated { end: end.0 as u64 }),
            lowest => {
                self.cuts_seen = cuts.len();
                Ok(lowest.is_some())
            }
        }
    }

    fn wait(&self, from: Offset, deadline: Option<Instant>) -> Result<bool> {
        let has_news = || self.log.writer.log.offsets().durable_end > from || self.is_cut();
        let is_ready = self.log.store.engine().wait_until(deadline, || has_news() || self.log.check_open().is_err());
        match self.log.check_open() {
            Err(Error::Closed { .. }) if has_news() => Ok(true),
            checked => checked.map(|()| is_ready),
        }
    }
}
