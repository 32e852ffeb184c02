//! How the transactions in a pass ended.
//!
//! The aborted index says so before their markers are reached. But an old one has no checksum, and what a pass makes of it
//! cannot be undone, so each marker that the mapping meets must agree with it.

use std::collections::BTreeMap;

use kampa_protocol::batch::{Batch, BatchHeader, Outcome};
use kampa_protocol::{Offset, ProducerId};

use super::Flaw;
use super::plan::Source;
use crate::error::Result;
use crate::{AbortedTransaction, Log};

#[derive(Default)]
pub(super) struct Outcomes {
    segment: Offset,
    /// Those that reach into that segment, by their producer and their marker's offset.
    aborted: BTreeMap<(ProducerId, Offset), AbortedTransaction>,
    /// For each transaction whose marker is yet to come, whether some of its batches were taken for aborted, and
    /// whether some were not.
    assumed: BTreeMap<ProducerId, (bool, bool)>,
}

impl Outcomes {
    pub(super) fn enter(&mut self, source: &Source, log: &Log) -> Result<()> {
        let aborted = log.aborted(source.offsets.clone())?.into_iter().map(|it| ((it.producer, it.last_offset), it));
        (self.segment, self.aborted) = (source.base(), aborted.collect());
        Ok(())
    }

    pub(super) fn is_aborted(&self, header: &BatchHeader) -> bool {
        let Some(producer) = header.producer().filter(|_| header.is_transactional()) else { return false };
        let next = self.aborted.range((producer, header.base_offset)..=(producer, Offset(i64::MAX))).next();
        next.is_some_and(|(_, aborted)| aborted.first_offset <= header.last_offset())
    }

    /// The index's entry for this batch, if it is an abort marker.
    pub(super) fn ended_by(&self, header: &BatchHeader) -> Option<AbortedTransaction> {
        self.aborted.get(&(header.producer()?, header.base_offset)).copied()
    }

    /// Follows the batches in order, and has the index rebuilt if a marker belies it.
    pub(super) fn confirm(&mut self, batch: Batch<'_>, log: &Log) -> Result<(), Flaw> {
        let header = &batch.header;
        let Some(producer) = header.producer().filter(|_| header.is_transactional()) else { return Ok(()) };
        if !header.is_control() {
            let is_aborted = self.is_aborted(header);
            let (aborted, committed) = self.assumed.entry(producer).or_default();
            *(if is_aborted { aborted } else { committed }) = true;
        } else if let Some(((aborted, committed), marker)) = self.assumed.remove(&producer).zip(batch.marker())
            && (if marker.outcome == Outcome::Abort { committed } else { aborted })
        {
            log.report_bad_index(self.segment);
            return Err("the marker disagrees with the index of aborted transactions, which is being rebuilt".into());
        }
        Ok(())
    }
}
