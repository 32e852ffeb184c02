//! Reading everything back, in steps that the caller paces, so that damage is found while good copies still exist.

use std::path::Path;

use kampa_protocol::Offset;

use super::{LogDir, replay_producers};
use crate::Log;
use crate::catalog::Entry;
use crate::compaction::STEP_BYTES;
use crate::derived::{bad_indexes, bad_snapshot, bad_texts};
use crate::disk::{Hint, replace_file};
use crate::error::{At, Result};

/// How far a scrub has come.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Scrubbed {
    /// Where its next step starts, unless it has reached the recovery point.
    pub next: Option<Offset>,
    /// What it has read of the segment.
    pub bytes: u64,
}

impl LogDir {
    /// The logs that have [damage](Log::damage), or something to [examine](Log::examine).
    pub fn ailing_logs(&self) -> Vec<Log> {
        let listed = Vec::from_iter(self.shared().ailing.lock().values().cloned());
        listed.into_iter().filter(|log| log.note_ailment(&log.lock())).collect()
    }

    /// Verifies a little of a log, from offset zero or from where the last step ended. This blocks.
    ///
    /// Damage to records is noted in the log. Any other file that is damaged is made again.
    pub fn scrub(&self, log: &Log, from: Offset) -> Result<Scrubbed> {
        // The next scrub should read the device, and consumers have better uses for the cache.
        let verified = log.verify(from, STEP_BYTES as usize, Some(Hint::Evict))?;
        let next = verified.as_ref().map(|verified| verified.next);
        let keeper = self.keeper()?;
        if let Some(entry) = keeper.catalog.entries.get(&log.serial()).filter(|entry| entry.settled) {
            let is_passed = |base: Offset| base >= from && next.is_none_or(|next| base < next);
            for segment in entry.segments.iter().filter(|segment| is_passed(segment.base)) {
                if !bad_indexes(&*self.shared().disk, log.path(), segment)?.is_empty() {
                    log.report_bad_index(segment.base);
                }
                self.mend_snapshot(log, entry, segment.base)?;
            }
            if next.is_none() {
                self.mend_snapshot(log, entry, entry.end)?;
                for (path, text) in bad_texts(&*self.shared().disk, log.path(), entry)? {
                    self.rebuild(&path, text.as_bytes())?;
                }
            }
        }
        Ok(Scrubbed { next, bytes: verified.map_or(0, |verified| verified.bytes) })
    }

    /// Has the next checkpoint come soon, which writes the catalog and Kafka's checkpoint files afresh.
    pub fn refresh_catalog(&self) {
        self.shared().note_change();
    }

    fn mend_snapshot(&self, log: &Log, entry: &Entry, offset: Offset) -> Result<()> {
        let disk = &*self.shared().disk;
        let Some(path) = bad_snapshot(disk, log.path(), entry, offset)? else { return Ok(()) };
        let earlier = &entry.segments[..entry.segments.partition_point(|segment| segment.base < offset)];
        match replay_producers(disk, log.path(), earlier, offset, |_| true) {
            Ok((producers, _)) => self.rebuild(&path, &producers.to_snapshot()),
            // It can wait for the records to be repaired.
            Err(error) => {
                log.follow_up(&error);
                Ok(())
            }
        }
    }

    fn rebuild(&self, path: &Path, contents: &[u8]) -> Result<()> {
        self.shared().latch(replace_file(&*self.shared().disk, path, contents).at(path))?;
        tracing::warn!("rebuilt {path:?}, which was damaged");
        Ok(())
    }
}
