//! A segment that is being written to replace one or more others.

use std::io::IoSlice;
use std::ops::Range;
use std::path::PathBuf;
use std::sync::Arc;

use kampa_protocol::batch::{BatchError, BatchHeader};
use kampa_protocol::{Offset, Timestamp};

use super::plan::Source;
use crate::disk::{Access, DiskFile, Hint};
use crate::error::{At, Result};
use crate::layout::FileKind;
use crate::segment::Segment;
use crate::{Log, LogConfig};

pub(crate) struct Draft {
    pub(crate) segment: Segment,
    /// The offsets of the segments that it replaces.
    pub(crate) offsets: Range<Offset>,
    /// The offsets of the markers that it leaves out lie below this.
    pub(crate) markers_dropped_below: Offset,
    /// Whether it is more than a copy of one segment.
    pub(crate) is_changed: bool,
    /// Whether the file that it replaces is damaged, and so is to be kept aside.
    pub(crate) is_repair: bool,
    /// In the order of [`Draft::KINDS`].
    files: Vec<(Arc<dyn DiskFile>, PathBuf)>,
    unwritten: Vec<u8>,
    config: LogConfig,
    appended_at: Timestamp,
}

impl Draft {
    pub(crate) const KINDS: [FileKind; 4] = [FileKind::Log, FileKind::Index, FileKind::TimeIndex, FileKind::TxnIndex];

    /// Creates the files for the log's swap of this number.
    pub(crate) fn create(log: &Log, base: Offset, swap: u64) -> Result<Self> {
        let create = |kind: FileKind| {
            let path = kind.draft_path(log.path(), base, swap);
            Ok((log.shared().disk.open(&path, Access::Truncate).at(&path)?, path))
        };
        Ok(Self {
            segment: Segment::new(base, 0),
            offsets: base..base,
            markers_dropped_below: Offset(0),
            is_changed: false,
            is_repair: false,
            files: Self::KINDS.into_iter().map(create).collect::<Result<_>>()?,
            unwritten: Vec::new(),
            config: log.config(),
            appended_at: Timestamp(-1),
        })
    }

    /// Whether it has room for another segment, even if all of that stays.
    pub(super) fn takes(&self, source: Option<&Source>) -> bool {
        source.is_some_and(|source| {
            u64::from(self.segment.size) + u64::from(source.size) <= self.config.segment_bytes.min(1 << 30).into()
                && source.offsets.end - self.segment.base <= i32::MAX.into()
        })
    }

    /// Begins to take a segment's place.
    pub(crate) fn join(&mut self, source: &Source) {
        self.is_changed |= !self.offsets.is_empty();
        (self.offsets.end, self.appended_at) = (source.offsets.end, source.appended_at);
    }

    pub(crate) fn push(&mut self, header: &BatchHeader, body: &[u8]) -> Result<(), BatchError> {
        // Compressing again can make a batch larger.
        if !self.segment.fits(header, u32::MAX) {
            return Err(BatchError::BadLength { length: header.length });
        }
        self.segment.extend(header, self.config.index_interval_bytes, self.appended_at);
        self.unwritten.extend_from_slice(&header.to_bytes());
        self.unwritten.extend_from_slice(body);
        Ok(())
    }

    pub(super) fn note_change(&mut self) {
        self.is_changed = true;
    }

    pub(super) fn drop_marker(&mut self, offset: Offset) {
        (self.is_changed, self.markers_dropped_below) = (true, offset + 1);
    }

    /// Writes what has been pushed, and sends it on to the device, so that the sync at the end holds up no round.
    pub(crate) fn flush(&mut self) -> Result<()> {
        let ((file, path), end) = (&self.files[0], u64::from(self.segment.size));
        let start = end - self.unwritten.len() as u64;
        file.write_at(&[IoSlice::new(&self.unwritten)], start).at(path)?;
        file.hint(Hint::WriteBack, start..end);
        self.unwritten.clear();
        Ok(())
    }

    /// Writes the indexes, and syncs everything.
    pub(crate) fn finish(&mut self) -> Result<()> {
        let segment = &mut self.segment;
        segment.appended_at = self.appended_at;
        segment.index_latest();
        segment.offsets.store(segment.base, &*self.files[1].0).at(&self.files[1].1)?;
        segment.times.store(segment.base, &*self.files[2].0).at(&self.files[2].1)?;
        segment.aborts.store(segment.base, &*self.files[3].0).at(&self.files[3].1)?;
        segment.mark_stored();
        self.files.iter().try_for_each(|(file, path)| file.sync().at(path))
    }
}
