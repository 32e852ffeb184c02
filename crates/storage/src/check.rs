//! Verifying a directory that is not open, and changing nothing in it.

use std::path::{Path, PathBuf};

use crate::catalog::{Catalog, Entry, Phase};
use crate::derived::{bad_indexes, bad_snapshot, bad_texts};
use crate::disk::{Access, Disk, if_found};
use crate::error::{At, Error, Result};
use crate::layout::{self, Fate, FileKind};
use crate::survey::{Stretch, Survey};
use crate::{Damage, LogDir, journal};

/// Something that a check has come across.
#[derive(Debug)]
#[expect(missing_docs, reason = "a file, and what is wrong with it")]
pub enum Finding {
    /// Records that cannot be read.
    Records(Damage),
    /// A file that can be made again from the others.
    Derived(PathBuf),
    /// A partition's folder is gone.
    Vanished(PathBuf),
    /// The catalog is damaged, so nothing else can be judged.
    Catalog { path: PathBuf, reason: String },
    /// The journal lacks records that were acknowledged.
    Journal { path: PathBuf, reason: String },
    /// A damaged file or a stray folder that has been kept for an operator. It is no fault.
    KeptAside(PathBuf),
}

/// What a check has covered.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Checked {
    /// Whether the directory was closed. If not, what follows its last checkpoint is left for recovery to check.
    pub was_clean: bool,
    /// How many logs it has.
    pub logs: u64,
    /// The size of their segments.
    pub bytes: u64,
}

/// Reads every file of a log directory, or returns `None` if the folder is not one. This blocks.
pub fn check_directory(disk: &dyn Disk, dir: &Path, found: &mut dyn FnMut(Finding)) -> Result<Option<Checked>> {
    let Some(identity) = LogDir::inspect(disk, dir)? else { return Ok(None) };
    let catalog = match Catalog::read(disk, dir) {
        Ok(Some(catalog)) => Ok(catalog),
        // A node that is only a controller has no more than an identity.
        Ok(None) if !disk.list(dir).at(dir)?.iter().any(|it| it.name == layout::RECOVERY_POINTS) => return Ok(None),
        Ok(None) => Err(Finding::Catalog { path: dir.join(layout::CATALOG), reason: "it is missing".to_owned() }),
        Err(Error::Damaged { path, reason }) => Err(Finding::Catalog { path, reason }),
        Err(error) => return Err(error),
    };
    let catalog = catalog.map_err(&mut *found).unwrap_or_default();
    let mut checked = Checked { was_clean: catalog.phase == Phase::Closed, ..Checked::default() };
    if !checked.was_clean {
        let replayed = journal::replay(disk, dir, identity.directory_id, &catalog, |_, _, _| Ok(()))?;
        if let Some(Error::Damaged { path, reason }) = replayed.loss {
            found(Finding::Journal { path, reason });
        }
    }
    let names = kept_aside(disk, dir, found)?;
    for (serial, entry) in catalog.entries.iter().filter(|(_, entry)| entry.settled) {
        let folder = entry.folder(dir)?;
        if if_found(disk.list(&folder)).at(&folder)?.is_some() {
            check_log(disk, &folder, entry, checked.was_clean, found)?;
            checked.logs += 1;
            checked.bytes += entry.active().end_address() - entry.segments[0].address;
        } else if !names.iter().any(|name| Fate::parse(name).is_some_and(|(_, renamed)| renamed == *serial)) {
            found(Finding::Vanished(folder));
        }
    }
    Ok(Some(checked))
}

fn check_log(
    disk: &dyn Disk,
    folder: &Path,
    entry: &Entry,
    is_clean: bool,
    found: &mut dyn FnMut(Finding),
) -> Result<()> {
    let names = kept_aside(disk, folder, found)?;
    // A crash may have interrupted a swap or a cut, which recovery finishes.
    let drafts = Vec::from_iter(names.iter().filter_map(|name| FileKind::parse_draft(name)));
    let is_settled = !entry.cutting && drafts.is_empty();
    for (position, segment) in entry.segments.iter().enumerate() {
        let (base, swap) = (segment.base, entry.history.swaps);
        let path = match drafts.contains(&(FileKind::Log, base, swap)) {
            true => FileKind::Log.draft_path(folder, base, swap),
            false => FileKind::Log.path(folder, base),
        };
        let file = if_found(disk.open(&path, Access::Read)).at(&path)?;
        let mut survey = Survey::new(file, path, entry.offsets_of(position), segment.size.into(), entry.epochs.clone());
        while let Some(stretch) = survey.next()? {
            if let Stretch::Damaged(damage) = stretch {
                found(Finding::Records(damage));
            }
        }
        if is_settled {
            let snapshot = bad_snapshot(disk, folder, entry, base)?.filter(|_| base < entry.end);
            bad_indexes(disk, folder, segment)?.into_iter().chain(snapshot).for_each(|it| found(Finding::Derived(it)));
        }
    }
    if is_clean {
        let texts = bad_texts(disk, folder, entry)?.into_iter().map(|(path, _)| path);
        bad_snapshot(disk, folder, entry, entry.end)?
            .into_iter()
            .chain(texts)
            .for_each(|it| found(Finding::Derived(it)));
    }
    Ok(())
}

/// Tells of what has been kept aside in a folder, and returns all of its names.
fn kept_aside(disk: &dyn Disk, folder: &Path, found: &mut dyn FnMut(Finding)) -> Result<Vec<String>> {
    let names = Vec::from_iter(disk.list(folder).at(folder)?.into_iter().map(|entry| entry.name));
    let is_stray = |name: &str| Fate::parse(name).is_some_and(|(fate, _)| fate == Fate::Stray);
    for name in names.iter().filter(|name| is_stray(name) || name.ends_with(&format!(".{}", layout::ASIDE))) {
        found(Finding::KeptAside(folder.join(name)));
    }
    Ok(names)
}
