//! What a log can tell of its producers and their transactions.

use std::ops::Range;

use kampa_protocol::{Offset, ProducerId};

use super::Log;
use crate::aborted::{self, AbortedTransaction};
use crate::disk::{Access, DiskFile};
use crate::error::{Error, Result};
use crate::index::Index;
use crate::layout::FileKind;
use crate::producers::ProducerState;

/// An index with no more entries than this is verified at each use, and a larger one only at its first.
const ALWAYS_VERIFIED_MAX: u32 = 2048;

impl Log {
    /// What the log remembers of a producer. It takes any sequence from one that it does not know.
    pub fn producer(&self, id: ProducerId) -> Option<ProducerState> {
        self.lock().producers.get(id)
    }

    /// Every producer that the log remembers, by id.
    pub fn producers(&self) -> Vec<ProducerState> {
        self.lock().producers.iter().collect()
    }

    /// Something that changes whenever the log may have forgotten an aborted transaction.
    ///
    /// Records and the list of those that are [`aborted`](Self::aborted) belong together only if this is the same
    /// before the first is read and after the second.
    pub fn edition(&self) -> impl Eq + Send + use<> {
        self.files_version(&self.lock())
    }

    /// Like [`aborted`](Self::aborted), but returns `None` where that would block.
    pub fn try_aborted(&self, range: Range<Offset>) -> Option<Vec<AbortedTransaction>> {
        let (state, mut found) = (self.lock(), Vec::new());
        for segment in &state.segments[state.locate(range.start)..] {
            if segment.aborts.stored > 0 && range.start < state.recovery_point.offset {
                return None;
            }
            let pending = &segment.aborts.pending;
            let later = &pending[pending.partition_point(|entry| entry.last_offset < range.start)..];
            if aborted::gather(later.iter().copied(), &range, &mut found).is_break() {
                break;
            }
        }
        Some(found)
    }

    /// The aborted transactions that overlap `range`, in the order of their markers. This may block.
    ///
    /// The list is complete only if the range ends at or below the last stable offset.
    pub fn aborted(&self, range: Range<Offset>) -> Result<Vec<AbortedTransaction>> {
        loop {
            let version = self.edition();
            let found = self.read_aborted(&range);
            if self.edition() == version {
                return found;
            }
        }
    }

    fn read_aborted(&self, range: &Range<Offset>) -> Result<Vec<AbortedTransaction>> {
        let state = self.lock();
        let segments = state.segments[state.locate(range.start)..].iter().filter(|segment| segment.aborts.len() > 0);
        let indexes: Vec<_> = segments.map(|segment| (segment.base, segment.aborts.clone())).collect();
        drop(state);

        let mut found = Vec::new();
        for (base, index) in indexes {
            let mut gather_stored = || {
                let Some(file) = self.open(base, FileKind::TxnIndex, Access::Read)? else { return Ok(false) };
                if !index.is_verified || index.stored <= ALWAYS_VERIFIED_MAX {
                    self.verify_aborts(base, &index, &*file)?;
                }
                let flow = aborted::gather_stored(&*file, index.stored.into(), range, &mut found);
                Ok(flow.map_err(self.io_error(base, FileKind::TxnIndex))?.is_break())
            };
            let is_complete: Result<bool> = if index.stored > 0 { gather_stored() } else { Ok(false) };
            if is_complete.inspect_err(|_| self.report_bad_index(base))?
                || aborted::gather(index.pending, range, &mut found).is_break()
            {
                break;
            }
        }
        Ok(found)
    }

    fn verify_aborts(&self, base: Offset, index: &Index<AbortedTransaction>, file: &dyn DiskFile) -> Result<()> {
        let is_intact = index.is_intact(file);
        if let Some(segment) = self.lock().segment_mut(base) {
            segment.aborts.is_verified = is_intact;
        }
        let path = || FileKind::TxnIndex.path(self.path(), base);
        if is_intact { Ok(()) } else { Err(Error::damaged(&path(), "its length or checksum is wrong")) }
    }
}
