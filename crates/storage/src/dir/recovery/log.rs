//! Recovering one log: scanning it from its recovery point, and telling a torn tail from damage.
//!
//! A bad batch above everything that is known to have been durable is torn, and is cut with all that follows. One below
//! that is damage. Its offsets stay taken and the scan goes on after it, but the log is doubted from there on.

use std::collections::BTreeSet;
use std::path::Path;

use kampa_protocol::batch::Batch;
use kampa_protocol::{LeaderEpoch, Offset, Timestamp};

use super::{keep_copy, tolerate};
use crate::catalog::Entry;
use crate::dir::replay::{replay_producers, restore_producers};
use crate::disk::{Access, Disk, replace_file};
use crate::epochs::EpochStart;
use crate::error::{At, Error, Result};
use crate::journal::Gap;
use crate::layout::{FileKind, Listing};
use crate::log::state::LogState;
use crate::log::tail::Point;
use crate::scanner::Scanner;
use crate::segment::Segment;
use crate::shared::Shared;
use crate::snapshot::read_snapshot;

/// What is known of a log beyond its catalog entry.
#[derive(Default)]
pub(super) struct Evidence {
    durable_end: Offset,
    /// The epoch of the last durable batch.
    durable_epoch: Option<LeaderEpoch>,
    pub(super) epochs: Vec<EpochStart>,
    pub(super) gaps: BTreeSet<Gap>,
    /// The log is new to this directory, so it has no tail that may be torn, and may have been compacted.
    pub(super) adopted: bool,
}

impl Evidence {
    pub(super) fn vouch_for(&mut self, end: Offset, epoch: Option<LeaderEpoch>) {
        (self.durable_end, self.durable_epoch) = (end, epoch);
    }

    /// Whether a log that ends at `end` may go on at `next`.
    fn leads(&self, end: Offset, next: Offset) -> bool {
        next == end || (next > end && (self.adopted || self.gaps.contains(&Gap::new(end, next))))
    }

    /// Whether everything below `offset` was durable.
    fn reaches(&self, offset: Offset) -> bool {
        self.adopted || offset <= self.durable_end
    }
}

pub(super) struct LogRecovery<'a> {
    shared: &'a Shared,
    disk: &'a dyn Disk,
    folder: &'a Path,
    listing: Listing,
    entry: &'a Entry,
    evidence: &'a Evidence,
    pub(super) state: LogState,
    /// The segments that have lost bytes.
    pub(super) suspects: BTreeSet<Offset>,
}

impl<'a> LogRecovery<'a> {
    pub(super) fn new(shared: &'a Shared, folder: &'a Path, entry: &'a Entry, evidence: &'a Evidence) -> Result<Self> {
        let (disk, mut state) = (&*shared.disk, LogState::from_entry(entry));
        state.soundness.doubted_from = entry.doubted_from;
        if shared.options.tolerates_damage {
            state.soundness.distrust(entry.segments[0].base..entry.end);
        }
        let listing = Listing::read(disk, folder)?;
        Ok(Self { shared, disk, folder, listing, entry, evidence, state, suspects: BTreeSet::new() })
    }

    /// Returns the number of bytes cut.
    pub(super) fn run(&mut self, now: Timestamp) -> Result<u64> {
        self.check_sizes()?;
        self.load_producers()?;
        if self.entry.rewound_at > 0 {
            self.state.epochs.end_at(self.entry.end);
        }
        let (evidence, &Segment { base: first, size, .. }) = (self.evidence, self.entry.active());
        let mut scanner = Scanner::open(self.disk, self.folder, first)?.between(size.into(), u64::MAX);
        let mut later = Vec::from_iter(self.listing.offsets(FileKind::Log).filter(|&base| base > first));
        loop {
            let tear = match self.scan(&mut scanner, now) {
                Err(damage @ Error::Damaged { .. }) => Some(damage),
                scanned => scanned.map(|()| None)?,
            };
            let end = self.state.end.offset;
            let mut next = later.first().copied().filter(|&base| tear.is_none() && evidence.leads(end, base));
            let is_short = end < evidence.durable_end || (evidence.adopted && (tear.is_some() || !later.is_empty()));
            if next.is_none() && is_short {
                let gone = || scanner.damage(format_args!("the records from offset {end} on are gone"));
                tolerate(self.shared, tear.unwrap_or_else(gone), "going on with what follows")?;
                // A compaction may have been interrupted while it removed the segments that it had joined.
                later.retain(|&base| base >= end);
                if self.bridge(&mut scanner, later.first().copied())? {
                    continue;
                }
                next = later.first().copied().filter(|&base| base == self.state.end.offset);
            }
            let Some(base) = next else { break };
            later.remove(0);
            self.state.end.offset = base;
            self.state.roll();
            scanner = Scanner::open(self.disk, self.folder, base)?;
        }

        // Below the end, the batches say which epochs there were.
        for &epoch in evidence.epochs.iter().filter(|epoch| epoch.start == self.state.end.offset) {
            self.state.epochs.begin(epoch);
        }
        self.state.epochs.start_at(self.entry.start);
        self.state.dirty |= self.state.epochs != self.entry.epochs;
        self.state.rest_at_end();
        self.cut(scanner.end())
    }

    pub(super) fn doubt(&mut self, from: Offset) {
        let doubted_from = self.state.soundness.doubted_from.get_or_insert(from);
        (*doubted_from, self.state.dirty) = (from.min(*doubted_from), true);
    }

    /// Checks that the synced bytes are all there.
    fn check_sizes(&mut self) -> Result<()> {
        for &Segment { base, size, .. } in &self.entry.segments {
            if let Err(error) = Scanner::open_sized(self.disk, self.folder, base, size) {
                tolerate(self.shared, error, "going on with the rest")?;
                self.suspects.insert(base);
                if base == self.entry.active().base {
                    self.pad(base, size)?;
                }
            }
        }
        Ok(())
    }

    /// Extends a segment's file to `size` with zeros, so that its loss shows and later batches are in their places.
    fn pad(&self, base: Offset, size: u32) -> Result<()> {
        let path = FileKind::Log.path(self.folder, base);
        let file = self.disk.open(&path, Access::Create).at(&path)?;
        file.size().and_then(|found| file.set_len(found.max(size.into()))).at(&path)
    }

    /// Loads the producers' state at the recovery point, from its snapshot or else from the log.
    fn load_producers(&mut self) -> Result<()> {
        let Entry { segments, start, end, has_producers: true, .. } = self.entry else { return Ok(()) };
        match read_snapshot(self.disk, self.folder, *end) {
            Ok(batches) => self.state.producers = restore_producers(batches, segments),
            Err(Error::Damaged { path, reason }) => {
                tracing::warn!("rebuilding {path:?} from the log, since {reason}");
                match replay_producers(self.disk, self.folder, segments, *end, |_| true) {
                    Ok((producers, _)) => self.state.producers = producers,
                    Err(error) => {
                        tolerate(self.shared, error, "the state of its producers is lost")?;
                        self.doubt(*start);
                        return Ok(());
                    }
                }
                replace_file(self.disk, &path, &self.state.producers.to_snapshot()).at(&path)?;
            }
            Err(error) => return Err(error),
        }
        Ok(())
    }

    /// Takes in one segment's batches, up to the first that is not whole and in its place.
    fn scan(&mut self, scanner: &mut Scanner, now: Timestamp) -> Result<()> {
        let evidence = self.evidence;
        // The journal vouches for every gap in a log of this directory's own.
        while let Some(header) = if evidence.adopted { scanner.peek_sound(|_| true)? } else { scanner.peek()? } {
            let end = self.state.end.offset;
            let follows = evidence.leads(end, header.base_offset) || self.state.starts_inside(&header);
            if !follows || !self.state.active().fits(&header, u32::MAX) {
                return Err(scanner.damage("the batch's offsets do not follow those before it"));
            }
            let previous = self.state.epochs.before(end);
            let latest = match evidence.adopted && self.shared.options.tolerates_damage {
                true => Some(scanner.latest_epoch_of(&header, previous)?),
                false => evidence.durable_epoch.filter(|_| header.base_offset < evidence.durable_end),
            };
            let epoch = LeaderEpoch::from_wire(header.leader_epoch);
            if header.leader_epoch != -1 && latest.is_some_and(|latest| !(previous..=Some(latest)).contains(&epoch)) {
                return Err(scanner.damage("the batch has the wrong leader epoch"));
            }
            self.state.extend(Batch { header, body: scanner.body(header)? }, now);
            scanner.skip(&header);
        }
        Ok(())
    }

    /// Counts the damage at the scanner as part of the log, as far as durable records went. Returns whether the segment
    /// goes on after it.
    fn bridge(&mut self, scanner: &mut Scanner, next_segment: Option<Offset>) -> Result<bool> {
        let (evidence, base, from) = (self.evidence, self.state.active().base, self.state.end.offset);
        if self.suspects.insert(base) {
            keep_copy(self.disk, &FileKind::Log.path(self.folder, base));
        }
        self.doubt(from);
        scanner.seek(scanner.position(), from);
        let is_known = |next: &Offset| evidence.reaches(*next);
        let resumes_at = scanner.resume(|_| true)?.map(|next| next.base_offset).filter(is_known);
        let resumes_at = resumes_at.filter(|_| scanner.position() < i32::MAX as u64);
        let end = resumes_at.or(next_segment.filter(is_known)).unwrap_or(evidence.durable_end.max(from));
        if end > from || resumes_at.is_some() {
            // Damage must take up some bytes, or it would later pass for a gap that compaction has left.
            let size = (scanner.position().min(i32::MAX as u64) as u32).max(self.state.active().size + 1);
            self.pad(base, size)?;
            self.state.active_mut().size = size;
            self.state.end = Point { offset: end, address: self.state.active().end_address() };
        }
        Ok(resumes_at.is_some())
    }

    /// Cuts the last segment, whose file has `file_size` bytes, and removes the files that belong to no segment.
    fn cut(&mut self, file_size: u64) -> Result<u64> {
        let (base, size) = (self.state.active().base, u64::from(self.state.active().size));
        let mut cut_bytes = file_size.saturating_sub(size);
        if cut_bytes > 0 {
            let path = FileKind::Log.path(self.folder, base);
            self.disk.open(&path, Access::Write).and_then(|file| file.set_len(size)).at(&path)?;
            self.state.dirty = true;
        }
        for &(kind, offset) in &self.listing.0 {
            let belongs = self.state.segment_mut(offset).is_some_and(|segment| segment.has_file(kind));
            if !belongs && (kind, offset) != (FileKind::Snapshot, self.entry.end) {
                let path = kind.path(self.folder, offset);
                if kind == FileKind::Log && offset > base {
                    cut_bytes += Scanner::open(self.disk, self.folder, offset)?.end();
                }
                self.disk.remove(&path).at(&path)?;
                self.state.dirty = true;
            }
        }
        Ok(cut_bytes)
    }

    pub(super) fn segments_without_indexes(&self) -> Vec<Offset> {
        // An interrupted cut may have left entries for the batches that it took.
        let shortened = self.entry.segments.iter().nth_back(1).filter(|_| self.entry.cutting).map(|last| last.base);
        let lacks = |segment: &&Segment| {
            let is_missing = |&kind: &FileKind| segment.has_file(kind) && !self.listing.has(kind, segment.base);
            shortened == Some(segment.base)
                || [FileKind::Index, FileKind::TimeIndex, FileKind::TxnIndex].iter().any(is_missing)
        };
        self.entry.segments.iter().filter(|_| self.entry.settled).filter(lacks).map(|segment| segment.base).collect()
    }
}
