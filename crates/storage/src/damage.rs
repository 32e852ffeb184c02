//! What is known of the soundness of a log's stored bytes.
//!
//! It is kept by offset, which neither compaction nor a repair changes. Only the doubt is stored: the rest is found
//! again after a restart, before any of it is served.

use std::fmt;
use std::ops::Range;
use std::path::PathBuf;

use kampa_protocol::Offset;
use rangemap::RangeSet;

/// Scattered reads are verified again rather than remembered without bound.
const UNVERIFIED_RANGES_MAX: usize = 1024;

/// A stretch of a segment that does not hold the batches that were written there.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Damage {
    /// The offsets that cannot be read.
    pub offsets: Range<Offset>,
    /// The segment's first offset.
    pub segment: Offset,
    /// The segment's file.
    pub path: PathBuf,
    /// The place in that file.
    pub bytes: Range<u64>,
    /// What is wrong with the first batch there.
    pub reason: String,
    /// Whether every other replica has been asked for a good copy, and has none.
    pub is_lost: bool,
}

impl fmt::Display for Damage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { offsets, path, reason, .. } = self;
        if offsets.is_empty() {
            write!(f, "{path:?} is damaged before offset {}: {reason}", offsets.end)
        } else {
            write!(f, "{path:?} is damaged in offsets {} to {}: {reason}", offsets.start, offsets.end + -1)
        }
    }
}

#[derive(Debug, Default)]
pub(crate) struct Soundness {
    /// What this process has neither written nor verified. It lies below the recovery point.
    unverified: RangeSet<Offset>,
    /// The part of that in which something has stumbled.
    suspect: RangeSet<Offset>,
    /// In order, and apart from each other.
    damage: Vec<Damage>,
    /// Recovery found records missing from here on, so the log's end and its producers' state may be wrong.
    pub(crate) doubted_from: Option<Offset>,
}

impl Soundness {
    pub(crate) fn damage(&self) -> &[Damage] {
        &self.damage
    }

    /// The damage that lies below `offset`, and the rest.
    pub(crate) fn damage_around(&self, offset: Offset) -> (&[Damage], &[Damage]) {
        self.damage.split_at(self.damage.partition_point(|damage| damage.offsets.end <= offset))
    }

    pub(crate) fn is_ailing(&self) -> bool {
        !self.damage.is_empty() || !self.suspect.is_empty()
    }

    pub(crate) fn first_suspect(&self) -> Option<Offset> {
        self.suspect.first().map(|range| range.start)
    }

    /// The first offset from `from` on that has not been verified.
    pub(crate) fn first_unverified(&self, from: Offset) -> Option<Offset> {
        self.unverified.overlapping(from..Offset(i64::MAX)).next().map(|range| range.start.max(from))
    }

    pub(crate) fn distrust(&mut self, offsets: Range<Offset>) {
        if !offsets.is_empty() {
            self.unverified.insert(offsets);
        }
    }

    pub(crate) fn suspect(&mut self, offsets: Range<Offset>) {
        if !offsets.is_empty() {
            self.unverified.insert(offsets.clone());
            self.suspect.insert(offsets);
        }
    }

    /// Takes the outcome of a survey of `offsets`, and logs what is news.
    pub(crate) fn record(&mut self, offsets: Range<Offset>, mut found: Vec<Damage>) {
        if self.unverified.len() >= UNVERIFIED_RANGES_MAX {
            let ends = self.unverified.first().zip(self.unverified.last());
            self.distrust(ends.map(|(first, last)| first.start..last.end).unwrap_or_default());
        }
        let known = self.forget(offsets.clone());
        for damage in &known {
            self.suspect(damage.offsets.start..offsets.start);
            self.suspect(offsets.end..damage.offsets.end);
        }
        for damage in &mut found {
            match known.iter().find(|known| known.offsets == damage.offsets) {
                Some(known) => damage.is_lost = known.is_lost,
                None => tracing::error!("{damage}"),
            }
        }
        self.damage.extend(found);
        self.damage.sort_by_key(|damage| (damage.offsets.start, damage.offsets.end));
    }

    /// Notes that other bytes hold these offsets now, which may still not be sound if a repair has written them.
    pub(crate) fn replace(&mut self, offsets: Range<Offset>, is_repair: bool) {
        if !self.forget_damage(&offsets).is_empty() || is_repair {
            self.suspect(offsets);
        }
    }

    /// Returns whether that is news.
    pub(crate) fn mark_lost(&mut self, offset: Offset) -> bool {
        let damage = self.damage.iter_mut().find(|damage| damage.offsets.contains(&offset));
        damage.is_some_and(|damage| !std::mem::replace(&mut damage.is_lost, true))
    }

    /// Forgets the segments below `base`.
    pub(crate) fn start_at(&mut self, base: Offset) {
        self.forget(Offset(i64::MIN)..base);
    }

    /// Follows a truncation.
    pub(crate) fn end_at(&mut self, end: Offset) {
        for damage in self.forget(end..Offset(i64::MAX)) {
            self.suspect(damage.offsets.start..end);
        }
        self.doubted_from.take_if(|from| end <= *from);
    }

    /// Returns the damage that was known there.
    fn forget(&mut self, offsets: Range<Offset>) -> Vec<Damage> {
        if !offsets.is_empty() {
            self.unverified.remove(offsets.clone());
            self.suspect.remove(offsets.clone());
        }
        self.forget_damage(&offsets)
    }

    fn forget_damage(&mut self, offsets: &Range<Offset>) -> Vec<Damage> {
        let touches = |Damage { offsets: it, .. }: &mut Damage| {
            offsets.contains(&it.start) || it.contains(&offsets.start) || (it.is_empty() && it.end == offsets.end)
        };
        self.damage.extract_if(.., touches).collect()
    }
}
