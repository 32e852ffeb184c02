//! Making a damaged segment whole, with batches that the caller gets from another replica.
//!
//! The segment's sound batches and the supplied ones are written to a draft, which is swapped in as a compacted one is.
//! Nothing else of the log changes, so replicas that are damaged in different places can repair each other. What cannot be
//! supplied stays damage, in the form of an empty batch with a wrong checksum.
//!
//! The other replica may have compacted more or less than this one. What it has dropped was superseded. What it still
//! has becomes dirty again here, so that no tombstone goes before it has been applied to that.

use std::collections::BTreeMap;
use std::ops::Range;
use std::{fmt, mem};

use kampa_protocol::batch::{Batch, BatchBuilder, BatchError, Marker, Outcome, RecordBatch, batches};
use kampa_protocol::{LeaderEpoch, Offset, Timestamp};

use crate::compaction::{Draft, STEP_BYTES, Source};
use crate::dir::replay_producers;
use crate::epochs::Epochs;
use crate::error::{Error, Result};
use crate::layout::{FileKind, Serial};
use crate::producers::Producers;
use crate::survey::{Stretch, Survey};
use crate::{Log, LogDir, ProducerBatch, Step};

/// The repair of one segment, whose log may have no other under way, and no compaction.
pub struct Repair {
    dir: LogDir,
    log: Log,
    serial: Serial,
    survey: Survey,
    /// `None` once the repair is over.
    output: Option<Output>,
    epochs: Epochs,
    /// What is yet to be filled of the damage at hand.
    hole: Range<Offset>,
    first_damaged: Option<Offset>,
    report: RepairReport,
}

/// What a repair has done so far.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct RepairReport {
    /// The records that it has been supplied with.
    pub restored_records: u64,
    /// The offsets that it has given up.
    pub discarded: Vec<Range<Offset>>,
}

struct Output {
    draft: Draft,
    /// Tells which transactions each marker aborts, since the old index may be damaged too.
    producers: Producers,
    appended_at: Timestamp,
}

impl LogDir {
    /// Begins to repair the segment that starts at `base`, unless it is gone. This blocks.
    pub fn begin_repair(&self, log: &Log, base: Offset) -> Result<Option<Repair>> {
        if log.lock().active().base == base {
            log.close_segment();
        }
        let planned = self.prepare_for_swaps(log, |state| {
            let position = state.locate(base);
            let is_closed = state.segments[position].base == base && position + 1 < state.segments.len();
            is_closed.then(|| (state.source(position), state.segments[..=position].to_vec(), state.epochs.clone()))
        })?;
        let Some((serial, (source, segments, epochs))) = planned else { return Ok(None) };
        let (producers, _) = replay_producers(&*self.shared().disk, log.path(), &segments, base, |_| true)
            .inspect_err(|error| log.follow_up(error))?;
        let Source { offsets, size, appended_at } = source.clone();
        let path = FileKind::Log.path(log.path(), base);
        let survey = Survey::new(log.open_afresh(base)?, path, offsets, size.into(), epochs.clone());
        let Some(mut draft) = self.create_draft(log, serial, base)? else { return Ok(None) };
        draft.join(&source);
        draft.is_repair = true;
        Ok(Some(Repair {
            dir: self.clone(),
            log: log.clone(),
            serial,
            survey,
            output: Some(Output { draft, producers, appended_at }),
            epochs,
            hole: base..base,
            first_damaged: None,
            report: RepairReport::default(),
        }))
    }
}

impl Log {
    /// The first part of `offsets` that a repair needs and that lies in one leader epoch, if there is any.
    pub fn needed_of(&self, offsets: Range<Offset>) -> Option<(Range<Offset>, Option<LeaderEpoch>)> {
        let state = (!offsets.is_empty()).then(|| self.lock())?;
        let start = offsets.start.max(state.start);
        let next_epoch = state.epochs.entries().iter().map(|epoch| epoch.start).find(|&later| later > start);
        let end = next_epoch.map_or(offsets.end, |next| next.min(offsets.end));
        (start < end).then(|| (start..end, state.epochs.at(start)))
    }
}

impl Repair {
    /// The offsets that must be supplied, left or discarded before it can go on, and their leader epoch.
    pub fn needs(&self) -> Option<(Range<Offset>, Option<LeaderEpoch>)> {
        self.log.needed_of(self.hole.clone())
    }

    /// Takes another replica's batches from the first offset that it [needs](Self::needs), with which that replica has
    /// accounted for every offset below `next`. After an error, it still needs the bad batch.
    pub fn supply(&mut self, records: &[u8], next: Offset) -> Result<(), BatchError> {
        let Some(output) = &mut self.output else { return Ok(()) };
        for batch in batches(records) {
            let batch @ Batch { header, .. } = batch?;
            batch.verify_checksum()?;
            let first = if output.draft.segment.size == 0 { header.last_offset() } else { header.base_offset };
            let fits =
                header.last_offset_delta >= 0 && first >= self.hole.start && header.last_offset() < self.hole.end;
            if !fits {
                return Err(BatchError::MalformedRecord { index: 0 });
            }
            // A batch of another epoch is one that had been compacted away before this log was copied.
            if self.epochs.agree_with(&header) {
                output.push(batch)?;
                self.hole.start = header.next_offset();
                self.report.restored_records += header.record_count.max(0) as u64;
            }
        }
        self.hole.start = self.hole.start.max(next);
        Ok(())
    }

    /// Leaves the offsets that it [needs](Self::needs) below `below` damaged. This blocks.
    pub fn leave(&mut self, below: Offset) -> Result<()> {
        let (Some((lost, epoch)), Some(output)) = (self.needs_below(below), &mut self.output) else { return Ok(()) };
        for marker in output.markers_in(&self.log, &lost, epoch)? {
            output.note(marker.as_batch());
        }
        let mut stand_in = placed(BatchBuilder::new().finish(), lost.clone(), epoch);
        stand_in.header.crc ^= 1;
        self.hole.start = lost.end;
        output.push(stand_in.as_batch()).map_err(|error| Error::damaged(self.log.path(), error))
    }

    /// Gives up the offsets that it [needs](Self::needs) below `below`. This blocks.
    ///
    /// Empty batches take their place, which carry consumers and followers past them, and markers are written again.
    pub fn discard(&mut self, below: Offset) -> Result<()> {
        let (Some((lost, epoch)), Some(output)) = (self.needs_below(below), &mut self.output) else { return Ok(()) };
        let markers = output.markers_in(&self.log, &lost, epoch).unwrap_or_else(|error| {
            tracing::error!("aborted records may show, since the outcomes of transactions are lost too: {error}");
            Vec::new()
        });
        let (mut next, mut batches) = (lost.start, Vec::new());
        let filler = |it: Range<Offset>| (!it.is_empty()).then(|| placed(BatchBuilder::new().finish(), it, epoch));
        for marker in markers {
            batches.extend(filler(mem::replace(&mut next, marker.header.next_offset())..marker.header.base_offset));
            batches.push(marker);
        }
        batches.extend(filler(next..lost.end));
        self.hole.start = lost.end;
        self.report.discarded.push(lost);
        let pushed = batches.iter().try_for_each(|batch| output.push(batch.as_batch()));
        pushed.map_err(|error| Error::damaged(self.log.path(), error))
    }

    /// Does a little of the work, up to what it [needs](Self::needs). This blocks. After anything but
    /// [`Step::Unfinished`], the repair is over.
    pub fn step(&mut self) -> Result<Step> {
        let outcome = self.advance();
        if matches!(outcome, Ok(Step::Cancelled) | Err(_)) {
            self.abandon();
        }
        outcome
    }

    /// Removes its unfinished files. This blocks.
    pub fn abandon(&mut self) {
        self.output = None;
        self.dir.discard_drafts(&self.log);
    }

    /// What it has done so far.
    pub fn report(&self) -> &RepairReport {
        &self.report
    }

    fn needs_below(&self, below: Offset) -> Option<(Range<Offset>, Option<LeaderEpoch>)> {
        self.needs().map(|(needed, epoch)| (needed.start..below.clamp(needed.start + 1, needed.end), epoch))
    }

    fn advance(&mut self) -> Result<Step> {
        let is_current = self.log.serial() == self.serial && !self.log.lock().deleted;
        let Some(mut output) = self.output.take().filter(|_| is_current) else { return Ok(Step::Cancelled) };
        self.dir.check_room_for_draft(&self.log)?;
        let limit = self.survey.scanner.position() + STEP_BYTES;
        while self.needs().is_none() && self.survey.scanner.position() < limit {
            match self.survey.next()? {
                Some(Stretch::Sound(batch)) => {
                    self.hole = Offset(0)..Offset(0);
                    output.push(batch).map_err(|error| Error::damaged(self.log.path(), error))?;
                }
                Some(Stretch::Damaged(damage)) => {
                    self.first_damaged.get_or_insert(damage.offsets.start);
                    self.hole = damage.offsets;
                }
                None => return self.finish(output.draft),
            }
        }
        output.draft.flush()?;
        self.output = Some(output);
        Ok(Step::Unfinished)
    }

    fn finish(&self, mut draft: Draft) -> Result<Step> {
        draft.flush()?;
        if let Some(first) = self.first_damaged.filter(|&first| first < self.log.cleaned_end()) {
            self.dir.amend_history(&self.log, self.serial, |history| history.end_at(first))?;
        }
        Ok(if self.dir.swap_in(&self.log, self.serial, draft)? { Step::Finished } else { Step::Cancelled })
    }
}

impl Output {
    fn push(&mut self, batch: Batch<'_>) -> Result<(), BatchError> {
        self.draft.push(&batch.header, batch.body).map(|()| self.note(batch))
    }

    fn note(&mut self, batch: Batch<'_>) {
        self.draft.segment.aborts.pending.extend(self.producers.record(batch, self.appended_at));
        self.producers.decide_below(batch.header.next_offset());
    }

    /// The markers that lost offsets have held, in order, so that the records before them keep their outcomes.
    ///
    /// Nothing says where a commit was. Every open transaction that has committed since gets one while there are offsets
    /// to spare, which does no harm if its own is still to come.
    fn markers_in(&self, log: &Log, lost: &Range<Offset>, epoch: Option<LeaderEpoch>) -> Result<Vec<RecordBatch>> {
        let aborted = log.aborted(lost.clone())?;
        let aborts = aborted.iter().filter(|it| lost.contains(&it.last_offset));
        let mut markers = BTreeMap::from_iter(aborts.map(|it| (it.last_offset, (it.producer, Outcome::Abort))));
        for ProducerBatch { producer, transaction_start, .. } in self.producers.iter().map(|state| state.latest) {
            let has_committed = transaction_start.is_some()
                && log.producer(producer).is_none_or(|now| now.latest.transaction_start != transaction_start)
                && !aborted.iter().any(|it| it.producer == producer && it.first_offset < lost.start);
            let spare = (lost.start.0..lost.end.0).map(Offset).find(|offset| !markers.contains_key(offset));
            markers.extend(spare.filter(|_| has_committed).map(|offset| (offset, (producer, Outcome::Commit))));
        }
        let marker = |(offset, (producer, outcome))| {
            let producer_epoch = self.producers.get(producer).map_or(0, |state| state.latest.epoch);
            let batch = Marker { outcome, coordinator_epoch: 0 }.to_batch(producer, producer_epoch, self.appended_at);
            placed(batch, offset..offset + 1, epoch)
        };
        Ok(markers.into_iter().map(marker).collect())
    }
}

/// Makes a batch take up these offsets.
fn placed(
    RecordBatch { mut header, body }: RecordBatch,
    offsets: Range<Offset>,
    epoch: Option<LeaderEpoch>,
) -> RecordBatch {
    header.last_offset_delta = (offsets.end - offsets.start - 1).min(i32::MAX.into()) as i32;
    (header.base_offset, header.leader_epoch) = (offsets.start, LeaderEpoch::to_wire(epoch));
    header.seal(&body);
    RecordBatch { header, body }
}

impl fmt::Debug for Repair {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Repair").field("log", &self.log).field("report", &self.report).finish_non_exhaustive()
    }
}
