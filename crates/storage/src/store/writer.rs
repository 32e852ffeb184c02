//! Gathers a log's appends into batches, since a batch for each small record would double its size.
//!
//! - One append never straddles two batches, and so survives a crash whole or not at all.
//! - Nothing else appends to the log, so a record's offset is known before its batch is sealed.

use std::mem;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use kampa_protocol::batch::{BatchBuilder, BatchHeader};
use kampa_protocol::{LeaderEpoch, Offset};
use parking_lot::{Mutex, RwLock};

use super::engine::Engine;
use super::record::{NewRecord, now};
use super::truncation;
use crate::error::{Error, Result};
use crate::{COPIED_BODY_MAX, Log, LogConfig, LogDir};

const APPEND_MAX: usize = 64 << 20;
/// A batch is sealed once the log would take it without a copy.
const BATCH_TARGET: usize = BatchHeader::LEN + COPIED_BODY_MAX;
/// Without syncs, bytes are best written while they are still in the processor's cache.
const CACHED_COMMIT_BYTES: usize = 256 << 10;
const SYNCED_COMMIT_BYTES: usize = 4 << 20;

pub(super) struct Writer {
    pub(super) log: Log,
    open: Mutex<Open>,
    /// The end that each truncation left. Readers lock it while they read the log, and a truncation while it cuts.
    pub(super) cuts: RwLock<Vec<Offset>>,
    /// The length of `cuts`, for a look that takes no lock.
    pub(super) cut_count: AtomicUsize,
}

/// The batch that is being filled.
struct Open {
    batch: BatchBuilder,
    /// The offset that the next record will get.
    end: Offset,
    config: LogConfig,
    /// The next commit will seal it.
    is_enlisted: bool,
    is_deleted: bool,
    /// Roughly the bytes appended since the last commit.
    uncommitted: usize,
}

impl Writer {
    pub(super) fn new(log: Log) -> Self {
        let (batch, end, config) = (BatchBuilder::new(), log.offsets().end, log.config());
        let open = Mutex::new(Open { batch, end, config, is_enlisted: false, is_deleted: false, uncommitted: 0 });
        Self { log, open, cuts: RwLock::default(), cut_count: AtomicUsize::new(0) }
    }

    pub(super) fn end(&self) -> Offset {
        self.open.lock().end
    }

    pub(super) fn append(self: &Arc<Self>, engine: &Engine, records: &[NewRecord<'_>]) -> Result<Range<Offset>> {
        let size = records.iter().map(NewRecord::size_bound).fold(0, usize::saturating_add);
        let time = now();
        let mut open = self.open.lock();
        self.check_writable(&open)?;
        if open.config.compaction.is_some() && !records.iter().all(NewRecord::has_key) {
            return Err(Error::MissingKey);
        }
        let max = APPEND_MAX.min(open.config.segment_bytes as usize - BatchHeader::LEN);
        if size > max {
            return Err(Error::TooLarge { size, max });
        }
        if open.batch.uncompressed_size() + size > BatchHeader::LEN + max {
            open.seal(&self.log)?;
        }
        if open.batch.is_empty() {
            // A log that has filled one batch since the last commit is likely to fill another.
            let expected = if open.uncommitted > COPIED_BODY_MAX && size <= COPIED_BODY_MAX { BATCH_TARGET } else { 0 };
            open.batch = BatchBuilder::new().capacity(expected + size);
        }
        records.iter().for_each(|record| record.push_to(&mut open.batch, time));
        let offsets = open.end..open.end + records.len() as i64;
        (open.end, open.uncommitted) = (offsets.end, open.uncommitted + size);
        if !mem::replace(&mut open.is_enlisted, true) {
            engine.enlist(self);
        }
        let is_full = open.batch.uncompressed_size() > BATCH_TARGET;
        if is_full {
            open.seal(&self.log)?;
        }
        let limit = if open.config.write_caching { CACHED_COMMIT_BYTES } else { SYNCED_COMMIT_BYTES };
        let must_commit = is_full && (open.uncommitted >= limit || engine.dir.is_congested());
        drop(open);
        if must_commit {
            engine.commit()?;
        }
        Ok(offsets)
    }

    /// Hands the open batch to the log, for a commit.
    pub(super) fn seal(&self) -> Result<()> {
        let mut open = self.open.lock();
        (open.is_enlisted, open.uncommitted) = (false, 0);
        open.seal(&self.log)
    }

    pub(super) fn configure(&self, config: LogConfig) -> Result<()> {
        let mut open = self.open.lock();
        open.seal(&self.log)?;
        open.config = config;
        self.log.set_config(config);
        Ok(())
    }

    pub(super) fn truncate(&self, dir: &LogDir, offset: Offset) -> Result<()> {
        let mut open = self.open.lock();
        self.check_writable(&open)?;
        open.seal(&self.log)?;
        let mut cuts = self.cuts.write();
        let outcome = truncation::cut(dir, &self.log, offset);
        let end = self.log.offsets().end;
        if mem::replace(&mut open.end, end) > end {
            cuts.push(end);
            self.cut_count.store(cuts.len(), Ordering::Release);
        }
        outcome
    }

    pub(super) fn delete(&self, dir: &LogDir) -> Result<()> {
        let mut open = self.open.lock();
        let trash = dir.delete_logs([self.log.id()])?;
        (open.batch, open.is_deleted) = (BatchBuilder::new(), true);
        drop((open, trash));
        Ok(())
    }

    fn check_writable(&self, open: &Open) -> Result<()> {
        self.log.shared().check_running()?;
        if open.is_deleted { Err(Error::Deleted { path: self.log.path().to_owned() }) } else { Ok(()) }
    }
}

impl Open {
    fn seal(&mut self, log: &Log) -> Result<()> {
        if self.batch.is_empty() {
            return Ok(());
        }
        // A folder that was copied in from a broker has epochs already.
        let epoch = log.latest_epoch().map_or(LeaderEpoch(0), |latest| latest.epoch);
        let appended = log.append(mem::take(&mut self.batch).finish(), epoch, now());
        appended.map(drop).map_err(|error| error.plain(log.path()))
    }
}
