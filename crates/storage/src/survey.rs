//! Walks a segment that may be damaged, telling its sound batches from the stretches between them.
//!
//! A batch is sound if its checksum holds, and the fields that this leaves out agree with their surroundings: the length
//! with the file, the base offset with both neighbours, and the leader epoch with the log's.

use std::io::{self, IoSlice};
use std::ops::Range;
use std::path::PathBuf;
use std::sync::Arc;

use kampa_protocol::Offset;
use kampa_protocol::batch::{Batch, BatchHeader};

use crate::Damage;
use crate::disk::DiskFile;
use crate::epochs::Epochs;
use crate::error::{Error, Result};
use crate::scanner::Scanner;

/// What a device fails to read at a time.
const BLOCK: usize = 4096;

pub(crate) struct Survey {
    pub(crate) scanner: Scanner,
    offsets: Range<Offset>,
    epochs: Epochs,
}

pub(crate) enum Stretch<'a> {
    Sound(Batch<'a>),
    Damaged(Damage),
}

impl Survey {
    /// Of a segment that should hold `offsets` in `size` bytes, and whose file may be missing.
    pub(crate) fn new(
        file: Option<Arc<dyn DiskFile>>,
        path: PathBuf,
        offsets: Range<Offset>,
        size: u64,
        epochs: Epochs,
    ) -> Self {
        let scanner = Scanner::new(Arc::new(Remains(file)), path, offsets.start, size).below(offsets.end);
        Self { scanner, offsets, epochs }
    }

    /// The offset that it has reached.
    pub(crate) fn reached(&self) -> Offset {
        if self.is_over() { self.offsets.end } else { self.scanner.floor() }
    }

    pub(crate) fn is_over(&self) -> bool {
        self.scanner.position() >= self.scanner.end()
    }

    pub(crate) fn next(&mut self) -> Result<Option<Stretch<'_>>> {
        let (position, floor) = (self.scanner.position(), self.scanner.floor());
        let has_its_epoch = |header: &BatchHeader| self.epochs.agree_with(header);
        let (path, reason) = match self.scanner.peek_sound(has_its_epoch) {
            Ok(Some(header)) => return Ok(Some(Stretch::Sound(Batch { header, body: self.scanner.take(&header)? }))),
            Ok(None) => return Ok(None),
            Err(Error::Damaged { path, reason }) => (path, reason),
            Err(error) => return Err(error),
        };
        let end = self.scanner.resume(has_its_epoch)?.map_or(self.offsets.end, |next| next.base_offset);
        let (segment, bytes) = (self.offsets.start, position..self.scanner.position());
        Ok(Some(Stretch::Damaged(Damage { offsets: floor..end, segment, path, bytes, reason, is_lost: false })))
    }
}

/// What can be read of a file. Zeros, which no batch starts with, stand for the rest.
#[derive(Debug)]
pub(crate) struct Remains(pub(crate) Option<Arc<dyn DiskFile>>);

impl DiskFile for Remains {
    fn size(&self) -> io::Result<u64> {
        self.0.as_ref().map_or(Ok(0), |file| file.size())
    }

    fn read_at(&self, buffer: &mut [u8], position: u64) -> io::Result<()> {
        let read = |buffer: &mut [u8], at| self.0.as_ref().is_some_and(|file| file.read_at(buffer, at).is_ok());
        if !read(buffer, position) {
            buffer.fill(0);
            let len = self.size()?.saturating_sub(position).min(buffer.len() as u64) as usize;
            for (at, block) in (position..).step_by(BLOCK).zip(buffer[..len].chunks_mut(BLOCK)) {
                if !read(block, at) {
                    block.fill(0);
                }
            }
        }
        Ok(())
    }

    fn write_at(&self, _: &[IoSlice<'_>], _: u64) -> io::Result<()> {
        Err(io::ErrorKind::Unsupported.into())
    }

    fn set_len(&self, _: u64) -> io::Result<()> {
        Err(io::ErrorKind::Unsupported.into())
    }

    fn sync(&self) -> io::Result<()> {
        Ok(())
    }
}
