//! Finding the damaged ones among the files that can be made again from a log's segments and its catalog entry.

use std::path::{Path, PathBuf};

use kampa_protocol::Offset;

use crate::catalog::Entry;
use crate::disk::{Access, Disk, if_found, read_file};
use crate::error::{At, Result};
use crate::index::{Index, IndexEntry};
use crate::layout::{self, FileKind};
use crate::parse_snapshot;
use crate::segment::Segment;

/// A segment's index files that are missing or do not hold their entries.
pub(crate) fn bad_indexes(disk: &dyn Disk, folder: &Path, segment: &Segment) -> Result<Vec<PathBuf>> {
    let Segment { base, offsets, times, aborts, .. } = segment;
    let aborts = if aborts.stored > 0 { bad_index(disk, folder, *base, aborts)? } else { None };
    let found = [bad_index(disk, folder, *base, offsets)?, bad_index(disk, folder, *base, times)?, aborts];
    Ok(found.into_iter().flatten().collect())
}

fn bad_index<E: IndexEntry>(disk: &dyn Disk, folder: &Path, base: Offset, index: &Index<E>) -> Result<Option<PathBuf>> {
    let path = E::KIND.path(folder, base);
    let file = if_found(disk.open(&path, Access::Read)).at(&path)?;
    Ok(file.is_none_or(|file| !index.is_intact(&*file)).then_some(path))
}

/// The snapshot at `offset`, if it is bad. Only the one at the recovery point has to exist.
pub(crate) fn bad_snapshot(disk: &dyn Disk, folder: &Path, entry: &Entry, offset: Offset) -> Result<Option<PathBuf>> {
    let path = FileKind::Snapshot.path(folder, offset);
    let is_bad = match read_file(disk, &path).at(&path)? {
        Some(bytes) => parse_snapshot(&bytes).is_none(),
        None => entry.has_producers && offset == entry.end,
    };
    Ok(is_bad.then_some(path))
}

/// The text files that do not say what the catalog does, each with what it should hold.
pub(crate) fn bad_texts(disk: &dyn Disk, folder: &Path, entry: &Entry) -> Result<Vec<(PathBuf, String)>> {
    let mut bad = Vec::new();
    if layout::read_topic_id(disk, folder)? != Some(entry.id.topic) {
        bad.push((folder.join(layout::PARTITION_METADATA), layout::partition_metadata(entry.id.topic)));
    }
    let (path, text) = (folder.join(layout::LEADER_EPOCHS), entry.epochs.to_text());
    if layout::read_text(disk, &path)?.is_none_or(|found| found != text) {
        bad.push((path, text));
    }
    Ok(bad)
}
