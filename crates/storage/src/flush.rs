//! Moving bytes from tails to segments: planned under the logs' locks, and performed with none held.
//!
//! Every byte has its place from the moment it is appended, and a flush starts where the written bytes end. So
//! flushes may overlap: at worst two of them write the same bytes to the same place. That is why rounds and
//! housekeeping never wait for each other. Only a cut takes places away, and it voids what was planned before it.

use std::io::IoSlice;
use std::ops::Range;
use std::sync::Arc;

use bytes::Bytes;
use kampa_protocol::Offset;

use crate::Log;
use crate::disk::{Access, DiskFile, Hint};
use crate::error::{At, Result};
use crate::layout::{FileKind, Serial};
use crate::log::state::{LogState, spans};
use crate::log::tail::Point;
use crate::segment::Address;

/// Written bytes stay in memory up to about this much, for the consumers that are about to ask for them.
const KEPT_BYTES: u64 = 128 << 10;

/// Room for a busy segment is reserved this much at a time, which spares the filesystem from finding it page by page.
const RESERVATION_STEP: u64 = 16 << 20;

/// A segment is busy if it is written this much at once.
const BUSY_RUN_MIN: u32 = 256 << 10;

/// Bytes for one place in one segment.
#[derive(Debug)]
pub(crate) struct Run {
    log: Log,
    pub(crate) serial: Serial,
    pub(crate) segment: Offset,
    pub(crate) position: u32,
    pub(crate) len: u32,
    pieces: Range<usize>,
}

/// The runs of many logs. Their pieces share one list, so that reuse needs no allocation.
#[derive(Debug, Default)]
pub(crate) struct Runs {
    runs: Vec<Run>,
    pieces: Vec<Bytes>,
    bytes: usize,
}

impl Run {
    /// The room to reserve before writing, if this is a busy segment's first run in a step.
    fn reservation(&self) -> Option<Range<u64>> {
        let (start, end) = (u64::from(self.position), u64::from(self.position) + u64::from(self.len));
        let enters_step = self.len >= BUSY_RUN_MIN && start.next_multiple_of(RESERVATION_STEP) < end;
        enters_step.then(|| start..end.next_multiple_of(RESERVATION_STEP).min(self.log.config().segment_bytes.into()))
    }
}

impl Runs {
    pub(crate) fn add(&mut self, log: &Log, state: &mut LogState, range: Range<Address>) {
        for (segment, span) in spans(&state.segments, range) {
            let (position, len) = ((span.start - segment.address) as u32, (span.end - span.start) as u32);
            let first = self.pieces.len();
            self.pieces.extend(state.tail.share(span));
            self.runs.push(Run {
                log: log.clone(),
                serial: log.serial(),
                segment: segment.base,
                position,
                len,
                pieces: first..self.pieces.len(),
            });
            self.bytes += len as usize;
        }
    }

    pub(crate) fn iter(&self) -> impl ExactSizeIterator<Item = (&Run, &[Bytes])> {
        self.runs.iter().map(|run| (run, &self.pieces[run.pieces.clone()]))
    }

    pub(crate) fn bytes(&self) -> usize {
        self.bytes
    }

    pub(crate) fn clear(&mut self) {
        self.runs.clear();
        self.pieces.clear();
        self.bytes = 0;
    }
}

/// Writes and syncs for any number of logs.
#[derive(Debug, Default)]
pub(crate) struct Flush {
    writes: Runs,
    syncs: Vec<SegmentSync>,
    goals: Vec<Goal>,
}

#[derive(Debug)]
struct SegmentSync {
    log: Log,
    serial: Serial,
    segment: Offset,
    range: Range<u64>,
    /// The newest segment of the log whose name was durable already.
    named: Option<Offset>,
}

impl SegmentSync {
    fn open(&self) -> Result<Option<Arc<dyn DiskFile>>> {
        let Some(_pin) = self.log.pin(self.serial, self.segment) else { return Ok(None) };
        self.log.open(self.segment, FileKind::Log, Access::Write)
    }
}

#[derive(Debug)]
struct Goal {
    log: Log,
    serial: Serial,
    end: Point,
    /// The last segment to be synced, if any is.
    synced: Option<Offset>,
}

impl Flush {
    /// Plans to write a log up to `end`.
    pub(crate) fn write(&mut self, log: &Log, state: &mut LogState, end: Point) {
        self.writes.add(log, state, state.written..end.address);
        self.goals.push(Goal { log: log.clone(), serial: log.serial(), end, synced: None });
    }

    /// Plans to write a log up to `end`, and to sync whatever a power cut could still take from that.
    pub(crate) fn secure(&mut self, log: &Log, state: &mut LogState, end: Point) {
        self.writes.add(log, state, state.written..end.address);
        let (serial, mut synced) = (log.serial(), None);
        for (segment, span) in spans(&state.segments, state.secured.address..end.address) {
            let range = span.start - segment.address..span.end - segment.address;
            self.syncs.push(SegmentSync { log: log.clone(), serial, segment: segment.base, range, named: state.named });
            synced = Some(segment.base);
        }
        self.goals.push(Goal { log: log.clone(), serial, end, synced });
    }

    pub(crate) fn writes(&self) -> &Runs {
        &self.writes
    }

    /// Does the I/O. It skips the segments that have been deleted or compacted meanwhile, and the logs that have been cut.
    pub(crate) fn perform(&mut self) -> Result<()> {
        let mut slices = Vec::new();
        for (run @ Run { log, serial, segment, position, .. }, pieces) in self.writes.iter() {
            let Some(_pin) = log.pin(*serial, *segment) else { continue };
            let Some(file) = log.open(*segment, FileKind::Log, Access::Create)? else { continue };
            if let Some(room) = run.reservation() {
                file.hint(Hint::Preallocate, room);
            }
            slices.clear();
            slices.extend(pieces.iter().map(|piece| IoSlice::new(piece)));
            file.write_at(&slices, (*position).into()).map_err(log.io_error(*segment, FileKind::Log))?;
        }
        self.writes.clear();

        // With every file's write-back under way, the device works on all of them while the first sync waits.
        for sync in self.syncs.iter().filter(|_| self.syncs.len() > 1) {
            sync.open()?.inspect(|file| file.hint(Hint::WriteBack, sync.range.clone()));
        }
        for sync in self.syncs.drain(..) {
            let Some(file) = sync.open()? else { continue };
            let SegmentSync { log, segment, named, .. } = sync;
            file.sync().map_err(log.io_error(segment, FileKind::Log))?;
            if named < Some(segment) {
                log.sync_folder()?;
            }
            if named.is_none() {
                log.shared().disk.sync_dir(&log.shared().path).at(&log.shared().path)?;
            }
        }
        Ok(())
    }

    /// Tells the logs what was performed, and leaves the flush empty.
    pub(crate) fn complete(&mut self) {
        for Goal { log, serial, end, synced } in self.goals.drain(..) {
            let mut state = log.edit();
            if log.serial() != serial {
                continue;
            }
            state.written = state.written.max(end.address);
            if synced.is_some() {
                state.secured = state.secured.max(end);
                state.named = state.named.max(synced);
            }
            state.release_bytes(if log.shared().memory.is_tight() { 0 } else { KEPT_BYTES });
        }
    }
}
