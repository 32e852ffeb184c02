//! Cutting logs back, any number at a time with a few syncs in all.
//!
//! A cut takes these steps:
//!
//! 1. Checkpoint, so that the log's files alone hold it, and work out from them the entry of what remains.
//! 2. Amend the catalog with that entry, marked as `cutting`. This is the moment at which the cut happens. The entry
//!    has a new serial, so the journal's records of the old log mean nothing, even those that are yet to be written.
//! 3. Give the log that serial and that state, which disowns any round in flight.
//! 4. Make the files match, and sync them. Recovery repeats this for an entry that is still marked.
//! 5. Amend the catalog to remove the mark.
//!
//! What remains always ends with a new, empty segment file. So no place in a file ever holds a second batch, and a
//! reader that was handed a range finds the bytes that it was promised, or the end of the file.
//!
//! Where only an epoch without batches has to go, one amendment says so, and the log's files are left alone.

use std::collections::BTreeMap;
use std::path::Path;

use kampa_protocol::{Offset, PartitionId};

use super::replay::replay_producers;
use super::unsynced::Unsynced;
use super::{Keeper, LogDir};
use crate::Log;
use crate::catalog::{Catalog, Entry, Phase};
use crate::disk::Disk;
use crate::error::{At, Error, Result};
use crate::layout::{self, FileKind, Listing};
use crate::log::state::LogState;
use crate::producers::Producers;
use crate::scanner::Scanner;
use crate::segment::Segment;

/// What to keep of a log.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Truncation {
    /// The batches that lie wholly below this offset, and the epochs that start below the new end. If that end is below
    /// the log's start, the log restarts there.
    To(Offset),
    /// Nothing: the log is empty, and starts at this offset.
    RestartAt(Offset),
}

/// What will remain of one log.
struct Cut {
    log: Log,
    entry: Entry,
    producers: Producers,
    /// The segment that loses its end, with all of its index entries pending.
    shortened: Option<Segment>,
}

impl LogDir {
    /// Truncates logs, durably. Unknown ids are skipped. This blocks, but makes no system call if nothing changes.
    ///
    /// A log that is damaged below its cut stays as it is, and that is an error once the others have been cut.
    ///
    /// Nobody may append to these logs, or begin an epoch in them, until it returns. A log that loses records is
    /// durable up to its new end by then, and no round reports that.
    pub fn truncate(&self, requests: impl IntoIterator<Item = (PartitionId, Truncation)>) -> Result<()> {
        let requests: BTreeMap<_, _> = requests.into_iter().collect();
        let mut keeper = self.keeper()?;
        let logs = requests.into_iter().filter_map(|(id, truncation)| Some((self.log(id)?, truncation)));
        let (cut, whole): (Vec<_>, Vec<_>) = logs.partition(|(log, truncation)| truncation.cuts(&log.lock()));
        let mut outcome = Ok(());
        if !cut.is_empty() {
            let plans = self.plan_cuts(&mut keeper, cut)?.into_iter();
            let cuts = plans.filter_map(|plan| plan.map_err(|error| outcome = Err(error)).ok()).collect();
            self.shared().latch(self.make_cuts(&mut keeper.catalog, cuts))?;
        }
        for (log, truncation) in &whole {
            if log.doubted_from().is_some_and(|from| *truncation == Truncation::To(from)) {
                log.accept();
            }
        }
        self.shared().latch(self.rewind_epochs(&mut keeper.catalog, whole.into_iter().map(|(log, _)| log))).and(outcome)
    }

    fn plan_cuts(&self, keeper: &mut Keeper, requests: Vec<(Log, Truncation)>) -> Result<Vec<Result<Cut>>> {
        requests.iter().for_each(|(log, _)| log.lock().wanted_start = Offset(0));
        self.checkpoint(keeper, Phase::Running)?;
        let plan = |(log, truncation): (Log, Truncation)| {
            let old = &keeper.catalog.entries[&log.serial()];
            match truncation {
                Truncation::To(offset) if offset >= old.start => Cut::to(log, old, offset),
                Truncation::To(offset) | Truncation::RestartAt(offset) => Ok(Cut::restart(log, old, offset)),
            }
        };
        Ok(requests.into_iter().map(plan).collect())
    }

    fn make_cuts(&self, catalog: &mut Catalog, cuts: Vec<Cut>) -> Result<()> {
        let disk = &*self.shared().disk;
        let old: Vec<_> = cuts.iter().map(|cut| cut.log.serial()).collect();
        let new: Vec<_> = cuts.iter().map(|cut| catalog.add(Entry { cutting: true, ..cut.entry.clone() })).collect();
        for serial in &old {
            catalog.entries.remove(serial);
        }
        catalog.amend(disk, &old, &new)?;

        let mut unsynced = Unsynced::new(disk);
        for (Cut { log, entry, producers, shortened }, &serial) in cuts.into_iter().zip(&new) {
            let (folder, snapshot) = (log.path(), producers.to_snapshot());
            log.succeed(serial, LogState { producers, ..LogState::from_entry(&entry) });
            if !cut_files(disk, folder, &entry, &mut unsynced)? {
                unsynced.write(FileKind::Snapshot.path(folder, entry.end), &snapshot)?;
            }
            if let Some(shortened) = shortened {
                unsynced.store_indexes(folder, &shortened, true)?;
            }
            log.reopen_from(entry.segments[0].base);
            catalog.entries.insert(serial, entry);
        }
        unsynced.sync(self.path())?;
        // A round's sync may have been told of a failure in place of these.
        self.shared().check_healthy()?;
        self.shared().note_change();
        catalog.amend(disk, &[], &new)
    }

    /// Drops the epoch that starts at each log's end, if one does.
    fn rewind_epochs(&self, catalog: &mut Catalog, logs: impl Iterator<Item = Log>) -> Result<()> {
        let rewound: Vec<_> = logs.filter(|log| log.lock().rewind_to_end()).map(|log| log.serial()).collect();
        if rewound.is_empty() {
            return Ok(());
        }
        // Read afterwards, so that every frame that could name those epochs has been reserved by now.
        let sequence = self.0.committer.lock().cursor.sequence();
        for serial in &rewound {
            catalog.entries.get_mut(serial).expect("every log is in the catalog").rewound_at = sequence;
        }
        self.shared().note_change();
        catalog.amend(&*self.shared().disk, &[], &rewound)
    }
}

impl Truncation {
    /// Whether more changes than the epochs.
    fn cuts(self, state: &LogState) -> bool {
        match self {
            Self::To(offset) => offset < state.end.offset,
            Self::RestartAt(offset) => offset != state.end.offset || state.size() > 0 || !state.producers.is_empty(),
        }
    }
}

impl Cut {
    fn restart(log: Log, old: &Entry, offset: Offset) -> Self {
        let start = offset.max(Offset(0));
        let high_watermark = old.high_watermark.map(|_| start);
        let entry = Entry { settled: true, high_watermark, ..Entry::empty(old.id, old.topic.clone(), start) };
        Self { log, entry, producers: Producers::default(), shortened: None }
    }

    /// Reads the segment that holds `offset`, since indexes are only hints and producers leave no trace in them.
    fn to(log: Log, old: &Entry, offset: Offset) -> Result<Self> {
        let (disk, interval) = (&*log.shared().disk, log.config().index_interval_bytes);
        let position = log.lock().locate(offset);
        let Segment { base, address, size, appended_at, .. } = old.segments[position];
        let (mut shortened, mut end) = (Segment { appended_at, ..Segment::new(base, address) }, base.max(old.start));
        let (producers, aborts) = replay_producers(disk, log.path(), &old.segments[..=position], offset, |header| {
            let is_kept = header.last_offset() < offset;
            if !is_kept {
                end = end.min(header.base_offset);
            } else if header.last_offset() >= base {
                shortened.extend(header, interval, appended_at);
                end = end.max(header.next_offset());
            }
            is_kept
        })
        .and_then(|replayed| {
            // A cut inside a batch or a gap is rare, and a damaged header looks the same.
            if end != offset {
                let ceiling = old.segments.get(position + 1).map_or(old.end, |next| next.base);
                verify(Scanner::open_sized(disk, log.path(), base, size)?.below(ceiling), offset)?;
            }
            Ok(replayed)
        })
        .inspect_err(|error| log.follow_up(error))?;
        // Nothing has been read then, but a follower's first batch may begin below its segment.
        if position == 0 && base >= offset {
            match Scanner::open_sized(disk, log.path(), base, size).and_then(|mut scanner| scanner.peek()) {
                Ok(first) => end = first.map_or(end, |first| end.min(first.base_offset)),
                Err(Error::Damaged { .. }) => {}
                Err(error) => return Err(error),
            }
        }
        if end < old.start {
            return Ok(Self::restart(log, old, end));
        }
        shortened.index_latest();
        shortened.aborts.pending = aborts;

        let mut entry = Entry {
            has_producers: !producers.is_empty(),
            end,
            high_watermark: old.high_watermark.map(|mark| mark.min(end)),
            doubted_from: old.doubted_from.filter(|&from| from < end),
            ..old.clone()
        };
        entry.epochs.end_at(end);
        entry.history.end_at(end);
        let active = Segment { appended_at, ..Segment::new(end, shortened.end_address()) };
        let shortened = (base < end).then_some(shortened);
        entry.segments.splice(position.., shortened.iter().cloned().chain([active]));
        entry.segments.iter_mut().for_each(Segment::mark_stored);
        Ok(Self { log, entry, producers, shortened })
    }
}

/// Makes a folder match an entry that is being cut, and says whether it has kept a snapshot at the entry's end.
pub(super) fn cut_files(disk: &dyn Disk, folder: &Path, entry: &Entry, unsynced: &mut Unsynced<'_>) -> Result<bool> {
    let mut has_snapshot = false;
    for (kind, offset) in Listing::read(disk, folder)?.0 {
        let path = kind.path(folder, offset);
        if entry.has_producers && (kind, offset) == (FileKind::Snapshot, entry.end) {
            // A process that was killed in the middle of this cut may have written it.
            unsynced.files.push(path);
            has_snapshot = true;
        } else if offset == entry.end || entry.segment(offset).is_none_or(|segment| !segment.has_file(kind)) {
            disk.remove(&path).at(&path)?;
        }
    }
    if let [.., shortened, _] = &entry.segments[..] {
        unsynced.shorten(FileKind::Log.path(folder, shortened.base), shortened.size.into())?;
    }
    for kind in [FileKind::Log, FileKind::Index, FileKind::TimeIndex] {
        unsynced.create(kind.path(folder, entry.end))?;
    }
    unsynced.write(folder.join(layout::LEADER_EPOCHS), entry.epochs.to_text().as_bytes())?;
    unsynced.dirs.push(folder.to_owned());
    Ok(has_snapshot)
}

/// Checks the batches that begin below `offset`, and the first that claims not to if there is a gap before it.
fn verify(mut scanner: Scanner, offset: Offset) -> Result<()> {
    while scanner.floor() < offset
        && let Some(header) = scanner.peek()?
    {
        let follows_gap = header.base_offset > scanner.floor();
        scanner.body(header)?;
        scanner.skip(&header);
        // Only the next batch can belie a base offset.
        if follows_gap {
            scanner.peek()?;
        }
    }
    Ok(())
}
