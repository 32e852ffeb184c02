//! Verifying a log's stored bytes, and what a log can tell of its damage.

use kampa_protocol::Offset;

use super::Log;
use super::state::LogState;
use crate::Damage;
use crate::disk::Hint;
use crate::error::{Error, Result};
use crate::layout::FileKind;
use crate::survey::{Stretch, Survey};

/// How far a verification has come.
pub(crate) struct Verified {
    pub(crate) next: Offset,
    pub(crate) bytes: u64,
}

impl Log {
    /// The damage that has been found and not repaired, in the order of its offsets.
    pub fn damage(&self) -> Vec<Damage> {
        self.lock().soundness.damage().to_vec()
    }

    /// Notes that no replica has a good copy of the damage at `offset`, and returns whether that is news.
    pub fn mark_lost(&self, offset: Offset) -> bool {
        self.lock().soundness.mark_lost(offset)
    }

    /// Where recovery has found durable records missing. From there on the log may be short, and its producers' state
    /// wrong, so it must not count as a replica until it has been truncated to there or [accepted](Self::accept).
    pub fn doubted_from(&self) -> Option<Offset> {
        self.lock().soundness.doubted_from
    }

    /// Takes a log that has been doubted as it is.
    pub fn accept(&self) {
        let mut state = self.lock();
        if state.soundness.doubted_from.take().is_some() {
            state.dirty = true;
            self.shared().note_change();
        }
    }

    /// Verifies about `max_bytes` of what something has stumbled over, and says whether there was any. This blocks.
    pub fn examine(&self, max_bytes: usize) -> Result<bool> {
        let Some(from) = self.lock().soundness.first_suspect() else { return Ok(false) };
        Ok(self.verify(from, max_bytes, None)?.is_some())
    }

    /// Has the next read of about `max_bytes` from `from` on find any damage there, however recent. This blocks.
    pub fn verify_again(&self, from: Offset, max_bytes: usize) -> Result<()> {
        let is_known = self.lock().soundness.damage().iter().any(|damage| damage.offsets.contains(&from));
        if is_known { Ok(()) } else { self.verify(from, max_bytes, None).map(drop) }
    }

    /// Surveys about `max_bytes` of one segment, or returns `None` if nothing below the recovery point lies past `from`.
    pub(crate) fn verify(&self, from: Offset, max_bytes: usize, afterwards: Option<Hint>) -> Result<Option<Verified>> {
        loop {
            let state = self.lock();
            let from = from.max(state.segments[0].base);
            if state.deleted || from >= state.recovery_point.offset {
                return Ok(None);
            }
            let (offsets, size) = state.checkpointed_part(state.locate(from));
            let (base, version, epochs) = (offsets.start, self.files_version(&state), state.epochs.clone());
            let (position, floor) = state.resumption(base, from);
            drop(state);

            let outcome = self.open_afresh(base).and_then(|file| {
                let mut survey =
                    Survey::new(file.clone(), FileKind::Log.path(self.path(), base), offsets, size, epochs);
                survey.scanner.seek(position, floor);
                self.jump(&mut survey.scanner, base, |entry| entry.offset <= from)?;
                let (start, first, mut found) = (survey.scanner.position(), survey.scanner.floor(), Vec::new());
                let mut limit = u64::MAX;
                while survey.scanner.position() < limit
                    && let Some(stretch) = survey.next()?
                {
                    found.extend(if let Stretch::Damaged(damage) = stretch { Some(damage) } else { None });
                    if limit == u64::MAX && survey.reached() > from {
                        limit = survey.scanner.position().saturating_add(max_bytes as u64);
                    }
                }
                let bytes = start..survey.scanner.position();
                file.zip(afterwards).inspect(|(file, hint)| file.hint(*hint, bytes.clone()));
                Ok((first..survey.reached(), bytes.end - bytes.start, found))
            });

            let mut state = self.lock();
            if self.files_version(&state) == version {
                let (offsets, bytes, found) = outcome?;
                state.soundness.record(offsets.clone(), found);
                self.note_ailment(&state);
                return Ok(Some(Verified { next: offsets.end, bytes }));
            }
        }
    }

    /// Has the segment that an error names examined soon, unless its damage is known.
    pub(crate) fn follow_up(&self, error: &Error) {
        let (Error::Damaged { path, .. } | Error::Io { path, .. }) = error else { return };
        if let Some((FileKind::Log, base)) = path.file_name().and_then(|name| FileKind::parse(name.to_str()?)) {
            self.suspect(base);
        }
    }

    /// Has a segment examined soon, unless its damage is known.
    pub(crate) fn suspect(&self, base: Offset) {
        let mut state = self.lock();
        let is_known = state.soundness.damage().iter().any(|damage| damage.segment == base);
        if self.shared().options.tolerates_damage && !is_known && state.segment_mut(base).is_some() {
            let (offsets, _) = state.checkpointed_part(state.locate(base));
            state.soundness.suspect(offsets);
            self.note_ailment(&state);
        }
    }

    /// Keeps the directory's list true. The log's lock orders the changes.
    pub(crate) fn note_ailment(&self, state: &LogState) -> bool {
        let (mut ailing, is_ailing) = (self.shared().ailing.lock(), state.soundness.is_ailing() && !state.deleted);
        if is_ailing {
            ailing.insert(self.path().to_owned(), self.clone());
        } else if ailing.get(self.path()).is_some_and(|listed| listed.serial() == self.serial()) {
            ailing.remove(self.path());
        }
        is_ailing
    }
}

impl LogState {
    /// The position and the offset at which the segment at `base` goes on after its last damage below `offset`.
    pub(super) fn resumption(&self, base: Offset, offset: Offset) -> (u64, Offset) {
        let last = self.soundness.damage_around(offset).0.last().filter(|damage| damage.segment == base);
        last.map_or((0, base), |damage| (damage.bytes.end, damage.offsets.end))
    }

    /// Has the segment that holds `offset` verified again before it is read.
    pub(super) fn distrust_segment(&mut self, offset: Offset) {
        let (offsets, _) = self.checkpointed_part(self.locate(offset));
        self.soundness.distrust(offsets);
    }
}
