//! Changes to the files of many logs, which are made one by one and then synced all at once.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use kampa_protocol::Offset;

use crate::disk::{Access, Disk, DiskFile, write_file};
use crate::error::{At, Result};
use crate::index::{Index, IndexEntry};
use crate::layout::FileKind;
use crate::segment::Segment;

/// The files and folders that have been changed and not yet synced.
pub(super) struct Unsynced<'a> {
    disk: &'a dyn Disk,
    pub(super) files: Vec<PathBuf>,
    pub(super) dirs: Vec<PathBuf>,
}

impl<'a> Unsynced<'a> {
    pub(super) fn new(disk: &'a dyn Disk) -> Self {
        Self { disk, files: Vec::new(), dirs: Vec::new() }
    }

    /// `root` names the directory in an error.
    pub(super) fn sync(self, root: &Path) -> Result<()> {
        self.disk.sync_many(&self.files, &self.dirs).at(root)
    }

    /// Cuts a file, but never pads one, which would hide that it has lost bytes.
    pub(super) fn shorten(&mut self, path: PathBuf, len: u64) -> Result<()> {
        let file = self.disk.open(&path, Access::Write).at(&path)?;
        file.size().and_then(|size| file.set_len(size.min(len))).at(&path)?;
        self.files.push(path);
        Ok(())
    }

    pub(super) fn create(&mut self, path: PathBuf) -> Result<Arc<dyn DiskFile>> {
        let file = self.disk.open(&path, Access::Create).at(&path)?;
        self.files.push(path);
        Ok(file)
    }

    pub(super) fn write(&mut self, path: PathBuf, contents: &[u8]) -> Result<()> {
        write_file(self.disk, &path, contents).at(&path)?;
        self.files.push(path);
        Ok(())
    }

    /// Writes a segment's pending index entries. With `force`, an index that has none is cut to its length.
    pub(super) fn store_indexes(&mut self, folder: &Path, segment: &Segment, force: bool) -> Result<()> {
        self.store_index(folder, segment.base, &segment.offsets, force)?;
        self.store_index(folder, segment.base, &segment.times, force)?;
        self.store_index(folder, segment.base, &segment.aborts, force && segment.has_file(FileKind::TxnIndex))
    }

    fn store_index<E: IndexEntry>(&mut self, folder: &Path, base: Offset, index: &Index<E>, force: bool) -> Result<()> {
        if index.pending.is_empty() && !force {
            return Ok(());
        }
        let path = E::KIND.path(folder, base);
        index.store(base, &*self.create(path.clone())?).at(&path)
    }
}
