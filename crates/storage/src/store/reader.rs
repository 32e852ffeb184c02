//! Turning a log's batches into records.
//!
//! A source says where the next batches lie. They are copied into one buffer a piece at a time, and the records that
//! are handed out share that buffer. If none of them is still alive at the next piece, the buffer is used again.

use std::ops::Range;
use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};
use std::{fmt, iter, mem};

use kampa_protocol::Offset;
use kampa_protocol::batch::{Batch, BatchError, Compression, RecordIter, Scratch};

use super::Record;
use crate::Chunk;
use crate::error::{At, Error, Result};

/// Reads start small, which suits a lookup, and grow, which suits a scan.
const LOCATED_MIN: usize = 4 << 10;
const LOCATED_MAX: usize = 16 << 20;
/// Small enough to be still in the processor's cache when it is parsed.
const PIECE_MAX: usize = 256 << 10;

/// Where a reader's batches come from.
pub(super) trait Source: Send + Sync {
    fn path(&self) -> &Path;

    /// Pushes about `max_bytes` of batches, from the first that reaches `from`. Any but that one may be partial.
    ///
    /// If it pushes none, it returns where the next will be at the earliest.
    fn locate(&self, from: Offset, max_bytes: usize, out: &mut Vec<Chunk>) -> Result<Offset>;

    /// Waits until there may be something at `from`, or returns false at the deadline.
    fn wait(&self, from: Offset, deadline: Option<Instant>) -> Result<bool>;

    /// Whether the log has been truncated since [`take_cut`](Self::take_cut), as far as a quick look can tell.
    fn is_cut(&self) -> bool {
        false
    }

    /// Whether the log has been truncated since the last call. A cut below `position` is an error from then on.
    fn take_cut(&mut self, _position: Offset) -> Result<bool> {
        Ok(false)
    }
}

/// A log's records, in order, with their checksums verified.
///
/// As an iterator it ends at the log's end, or after an error. If it is asked again, it goes on with what has been
/// committed since, or tries again.
pub struct Reader {
    source: Box<dyn Source>,
    /// Records below this have been returned, or are not wanted.
    position: Offset,
    /// What has been located and not yet copied, last first.
    chunks: Vec<Chunk>,
    located_bytes: usize,
    buffer: Arc<Vec<u8>>,
    /// The part of the buffer that holds the batches after the current one.
    unparsed: Range<usize>,
    /// No later batch may start below this. The checksum does not cover a batch's offset.
    floor: Option<Offset>,
    current: Option<OpenBatch>,
    scratch: Box<Scratch>,
    /// What [`wait`](Self::wait) has found.
    peeked: Option<Record>,
    has_failed: bool,
}

struct OpenBatch {
    /// The reader's buffer, or the records once they are decompressed.
    bytes: Arc<Vec<u8>>,
    rest: Range<usize>,
    records: RecordIter<'static>,
    offsets: Range<Offset>,
}

impl Reader {
    pub(super) fn new(source: impl Source + 'static, position: Offset) -> Self {
        Self {
            source: Box::new(source),
            position,
            chunks: Vec::new(),
            located_bytes: LOCATED_MIN,
            buffer: Arc::default(),
            unparsed: 0..0,
            floor: None,
            current: None,
            scratch: Box::default(),
            peeked: None,
            has_failed: false,
        }
    }

    /// The offset to read from, to go on where this reader is.
    pub fn next_offset(&self) -> u64 {
        self.peeked.as_ref().map_or(self.position.0 as u64, Record::offset)
    }

    /// Waits until there is a next record, and says whether one came in time.
    #[expect(clippy::disallowed_methods, reason = "an embedder has no Host")]
    pub fn wait(&mut self, timeout: Duration) -> Result<bool> {
        let deadline = Instant::now().checked_add(timeout);
        loop {
            self.peeked = self.read()?;
            if self.peeked.is_some() || !self.source.wait(self.position, deadline)? {
                return Ok(self.peeked.is_some());
            }
        }
    }

    /// The same records, but at the log's end it waits for more. It ends when the store is closed, or after an error.
    ///
    /// ```
    /// # let folder = tempfile::tempdir()?;
    /// let store = kampa_storage::Store::open(folder.path())?;
    /// let log = store.log("jobs")?;
    /// let jobs = log.read(0)?.follow();
    /// let worker = std::thread::spawn(move || jobs.count());
    ///
    /// log.append("job-1", "resize")?;
    /// store.close()?;
    /// assert_eq!(worker.join().unwrap(), 1);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn follow(self) -> impl Iterator<Item = Result<Record>> + Send {
        let mut reader = Some(self);
        iter::from_fn(move || {
            let live = reader.as_mut()?;
            let outcome = match live.read() {
                Ok(None) => live.wait(Duration::MAX).map(|_| live.peeked.take()),
                found => found,
            };
            match outcome.inspect_err(|_| reader = None) {
                Err(Error::Closed { .. }) => None,
                outcome => outcome.transpose(),
            }
        })
    }

    fn read(&mut self) -> Result<Option<Record>> {
        loop {
            if self.source.is_cut() {
                self.rewind();
                self.source.take_cut(self.position)?;
            }
            if let Some(record) = self.peeked.take() {
                return Ok(Some(record));
            }
            let outcome = match self.current.as_mut().map(|batch| batch.next(&mut self.position)) {
                Some(Ok(Some(record))) => return Ok(Some(record)),
                Some(Err(error)) => Err(self.damage(error)),
                Some(Ok(None)) | None => self.open_batch(),
            };
            match outcome {
                Ok(true) => {}
                Ok(false) => return Ok(None),
                Err(error) => {
                    self.rewind();
                    // Files that were cut under the read are not damaged.
                    if !self.source.take_cut(self.position)? {
                        return Err(error);
                    }
                }
            }
        }
    }

    /// Forgets all that has been read ahead.
    #[cold]
    fn rewind(&mut self) {
        self.position = Offset(self.next_offset() as i64);
        (self.unparsed, self.floor, self.current, self.peeked) = (0..0, None, None, None);
        self.chunks.clear();
    }

    /// Moves on to the next batch, or returns false if there is none yet.
    fn open_batch(&mut self) -> Result<bool> {
        self.current = None;
        let mut has_located = false;
        let batch = loop {
            match Batch::parse(&self.buffer[self.unparsed.clone()]) {
                Ok(batch) => break batch,
                Err(BatchError::Truncated { needed, .. }) if !self.chunks.is_empty() => self.fill(needed)?,
                Err(BatchError::Truncated { .. }) if !has_located => {
                    self.position = self.position.max(self.floor.unwrap_or_default());
                    let next = self.source.locate(self.position, self.located_bytes, &mut self.chunks)?;
                    if self.chunks.is_empty() {
                        self.position = next;
                        return Ok(false);
                    }
                    self.chunks.reverse();
                    (self.unparsed, self.located_bytes) = (0..0, LOCATED_MAX.min(self.located_bytes * 8));
                    has_located = true;
                }
                Err(error) => return Err(self.damage(error)),
            }
        };
        let header = batch.header;
        batch.verify_checksum().map_err(|error| self.damage(error))?;
        let offsets = header.base_offset..header.next_offset();
        if offsets.start < self.floor.unwrap_or_default() || offsets.is_empty() || offsets.end <= self.position {
            return Err(self.damage("a batch's offsets are out of order"));
        }
        self.unparsed.start += header.size();
        self.floor = Some(offsets.end);
        if header.is_control() {
            return Ok(true);
        }
        let records = match batch.records(&mut self.scratch) {
            Ok(records) => records,
            Err(error) => return Err(self.damage(error)),
        };
        let (bytes, end) = match header.compression() {
            Compression::None => (Arc::clone(&self.buffer), self.unparsed.start),
            _ => (Arc::new(records.remainder().to_vec()), records.remainder().len()),
        };
        let rest = end - records.remainder().len()..end;
        self.current = Some(OpenBatch { bytes, rest, records: records.resume(&[]), offsets });
        Ok(true)
    }

    /// Copies another piece into the buffer, towards a batch of `needed` bytes.
    fn fill(&mut self, needed: usize) -> Result<()> {
        let kept = self.unparsed.len();
        if Arc::get_mut(&mut self.buffer).is_none() {
            self.buffer = Arc::new(self.buffer[self.unparsed.clone()].to_vec());
            self.unparsed = 0..kept;
        }
        let buffer = Arc::make_mut(&mut self.buffer);
        buffer.copy_within(mem::replace(&mut self.unparsed, 0..kept), 0);
        let available = self.chunks.iter().map(Chunk::size).fold(kept, usize::saturating_add);
        // A piece that ends just past a large batch leaves little to move, and shows the size of the next.
        let goal = available.min(if needed > PIECE_MAX / 4 { needed + LOCATED_MIN } else { PIECE_MAX });
        if buffer.len() < goal {
            buffer.resize(goal, 0);
        }
        while let Some(chunk) = self.chunks.last_mut() {
            let len = chunk.size().min(goal - self.unparsed.end);
            let piece = &mut buffer[self.unparsed.end..][..len];
            match chunk {
                Chunk::Memory(bytes) => piece.copy_from_slice(&bytes.split_to(len)),
                Chunk::File { file, position, len: left } => {
                    file.read_at(piece, *position).at(self.source.path())?;
                    (*position, *left) = (*position + len as u64, *left - len);
                }
            }
            self.unparsed.end += len;
            if self.chunks.pop_if(|chunk| chunk.size() == 0).is_none() {
                break;
            }
        }
        Ok(())
    }

    #[cold]
    fn damage(&self, reason: impl fmt::Display) -> Error {
        Error::damaged(self.source.path(), format_args!("at offset {}, {reason}", self.position))
    }
}

impl OpenBatch {
    /// The next record from `position` on, which moves past it. An error changes nothing.
    #[inline(always)]
    fn next(&mut self, position: &mut Offset) -> Result<Option<Record>, BatchError> {
        let mut records = self.records.resume(&self.bytes[self.rest.clone()]);
        let found = loop {
            match records.next().transpose()? {
                Some(record) if !self.offsets.contains(&record.offset) => {
                    return Err(BatchError::MalformedRecord { index: (record.offset - self.offsets.start) as i32 });
                }
                Some(record) if record.offset < *position => {}
                found => break found,
            }
        };
        (self.records, self.rest.start) = (records.resume(&[]), self.rest.end - records.remainder().len());
        let Some(record) = found else { return Ok(None) };
        *position = record.offset + 1;
        Ok(Some(Record::new(&self.bytes, &record)))
    }
}

impl Iterator for Reader {
    type Item = Result<Record>;

    #[inline]
    fn next(&mut self) -> Option<Self::Item> {
        if self.peeked.is_none()
            && !self.source.is_cut()
            && let Some(batch) = &mut self.current
            && let Ok(Some(record)) = batch.next(&mut self.position)
        {
            return Some(Ok(record));
        }
        if mem::take(&mut self.has_failed) {
            return None;
        }
        self.read().inspect_err(|_| self.has_failed = true).transpose()
    }
}

impl fmt::Debug for Reader {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Reader").field("path", &self.source.path()).field("next_offset", &self.next_offset()).finish()
    }
}

/// Checks that a caller's offset lies within `offsets`, or at their end.
pub(super) fn offset_within(offset: u64, Range { start, end }: Range<u64>) -> Result<Offset> {
    if (start..=end).contains(&offset) {
        Ok(Offset(offset as i64))
    } else {
        Err(Error::OutOfRange { offset, start, end })
    }
}
