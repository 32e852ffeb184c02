//! Where each leader epoch starts in a log (KIP-101).
//!
//! Epochs and their starts both strictly increase, so an epoch in which nothing was appended gives way to the next.

use std::path::Path;

use kampa_protocol::batch::BatchHeader;
use kampa_protocol::{LeaderEpoch, Offset};

use crate::disk::Disk;
use crate::error::Result;
use crate::layout;

/// The first offset of a leader epoch.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct EpochStart {
    /// The epoch.
    pub epoch: LeaderEpoch,
    /// Its first offset.
    pub start: Offset,
}

/// Where a leader epoch ends, as OffsetForLeaderEpoch reports it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct EpochEnd {
    /// The latest known epoch that is not above the one asked about.
    pub epoch: LeaderEpoch,
    /// The first offset after it.
    pub end: Offset,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Epochs(Vec<EpochStart>);

impl Epochs {
    pub(crate) fn read(disk: &dyn Disk, folder: &Path) -> Result<Self> {
        let parse = |line: &str| {
            let (epoch, start) = line.split_once(' ')?;
            Some(EpochStart { epoch: LeaderEpoch(epoch.parse().ok()?), start: Offset(start.parse().ok()?) })
        };
        Ok(layout::read_checkpoint(disk, &folder.join(layout::LEADER_EPOCHS), parse)?.into_iter().collect())
    }

    pub(crate) fn to_text(&self) -> String {
        layout::checkpoint_text(self.0.iter().map(|entry| format!("{} {}", entry.epoch, entry.start)))
    }

    pub(crate) fn entries(&self) -> &[EpochStart] {
        &self.0
    }

    pub(crate) fn latest(&self) -> Option<EpochStart> {
        self.0.last().copied()
    }

    /// Records an epoch if it is a new one, and says whether it was.
    pub(crate) fn begin(&mut self, new: EpochStart) -> bool {
        let is_new = new.epoch.0 >= 0 && self.latest().is_none_or(|latest| new.epoch > latest.epoch);
        if is_new {
            self.end_at(new.start);
            self.0.push(new);
        }
        is_new
    }

    pub(crate) fn end_of(&self, epoch: LeaderEpoch, log_end: Offset) -> Option<EpochEnd> {
        let (through, after) = self.0.split_at(self.0.partition_point(|entry| entry.epoch <= epoch));
        match (through.last(), after.first()) {
            _ if epoch.0 < 0 => None,
            (known, Some(next)) => Some(EpochEnd { epoch: known.map_or(epoch, |known| known.epoch), end: next.start }),
            (known, None) => (known?.epoch == epoch).then_some(EpochEnd { epoch, end: log_end }),
        }
    }

    pub(crate) fn at(&self, offset: Offset) -> Option<LeaderEpoch> {
        self.position_of(offset).map(|position| self.0[position].epoch)
    }

    /// Whether a batch has the epoch of its offsets, if both are known.
    pub(crate) fn agree_with(&self, header: &BatchHeader) -> bool {
        header.leader_epoch == -1 || self.at(header.last_offset()).is_none_or(|epoch| epoch.0 == header.leader_epoch)
    }

    /// The epoch of the records just below `offset`.
    pub(crate) fn before(&self, offset: Offset) -> Option<LeaderEpoch> {
        self.at(offset + -1)
    }

    /// Forgets the epochs that start at `log_end` or later, and says whether there were any.
    pub(crate) fn end_at(&mut self, log_end: Offset) -> bool {
        self.0.drain(self.0.partition_point(|entry| entry.start < log_end)..).len() > 0
    }

    /// Forgets what lies before a new log start.
    pub(crate) fn start_at(&mut self, log_start: Offset) {
        if let Some(position) = self.position_of(log_start) {
            self.0.drain(..position);
            self.0[0].start = log_start;
        }
    }

    fn position_of(&self, offset: Offset) -> Option<usize> {
        self.0.partition_point(|entry| entry.start <= offset).checked_sub(1)
    }
}

impl FromIterator<EpochStart> for Epochs {
    fn from_iter<I: IntoIterator<Item = EpochStart>>(starts: I) -> Self {
        let mut epochs = Self::default();
        for start in starts {
            epochs.begin(start);
        }
        epochs
    }
}
