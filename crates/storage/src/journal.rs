//! The journal, which lets one synced write stand in for a sync of every partition.
//!
//! - Each round writes at most one frame, and the next is not begun until that one is durable. So only the last frame
//!   can be torn, and an intact frame after a bad one proves damage.
//! - Frames have consecutive sequence numbers, which tells them from the remains of a file's earlier use.
//! - There are two files. A checkpoint switches to the other and then makes the frames before the switch needless.

mod replay;

use std::io::IoSlice;
use std::path::PathBuf;
use std::sync::Arc;

use bytes::BufMut;
use kampa_protocol::{LeaderEpoch, Offset, Uuid};

pub(crate) use self::replay::{Record, replay};
use crate::disk::{Access, DIRECT_ALIGNMENT, DiskFile};
use crate::epochs::EpochStart;
use crate::error::{At, Error, Result};
use crate::flush::Runs;
use crate::layout::{self, Serial};
use crate::shared::Shared;

const VERSION: u16 = 1;
const BLOCK: usize = DIRECT_ALIGNMENT;
const HEADER_LEN: usize = 18;
const RUN_HEADER_LEN: usize = 25;
const NOTE_LEN: usize = 21;
const RUN: u8 = 1;
const DURABLE_END: u8 = 2;
const EPOCH_START: u8 = 3;
const GAP: u8 = 4;

/// A round stops taking logs once its frame is this large.
pub(crate) const FRAME_TARGET: usize = 1 << 20;
/// A journal starts with this capacity and is not prewritten, so that opening a directory does not wait for it.
const FIRST_CAPACITY: u64 = 1 << 20;
const GROWTH: u64 = 8;

/// Where a replay starts: at the beginning of this file, with this frame.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Origin {
    pub(crate) file: u8,
    pub(crate) sequence: u64,
}

/// A fact about a log, journaled beside the runs.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Note {
    /// A recovery that finds less than this, or a later epoch below it, has found damage.
    DurableEnd(Offset, Option<LeaderEpoch>),
    EpochStart(EpochStart),
    Gap(Gap),
}

/// Offsets that a log skips. The low bits of the first are enough to confirm it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Gap {
    end: Offset,
    start_bits: i32,
}

impl Gap {
    pub(crate) fn new(start: Offset, end: Offset) -> Self {
        Self { end, start_bits: start.0 as i32 }
    }
}

/// The two files.
pub(crate) struct Journal {
    files: [(Arc<dyn DiskFile>, PathBuf); 2],
    directory_id: Uuid,
}

/// Where the next frame goes.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Cursor {
    file: u8,
    position: u64,
    sequence: u64,
    capacity: u64,
}

impl Cursor {
    /// Reserves room for a frame. A full file just grows, which is slower but never makes a round wait.
    pub(crate) fn reserve(&mut self, frame_len: usize) -> Self {
        let slot = *self;
        self.position += frame_len.next_multiple_of(BLOCK) as u64;
        self.sequence += 1;
        slot
    }

    /// The next frame's number.
    pub(crate) fn sequence(&self) -> u64 {
        self.sequence
    }

    /// This one, with no more than this capacity.
    pub(crate) fn within(self, capacity: u64) -> Self {
        Self { capacity: self.capacity.min(capacity), ..self }
    }

    /// Leaves this many numbers unused.
    pub(crate) fn skip(&mut self, frames: u64) {
        self.sequence = self.sequence.saturating_add(frames);
    }

    pub(crate) fn capacity(&self) -> u64 {
        self.capacity
    }

    /// Whether to start a checkpoint, which needs some room to prepare the other file.
    pub(crate) fn is_nearly_full(&self) -> bool {
        self.position > self.capacity / 4 * 3
    }

    /// The capacity that the other file should have when its turn comes.
    pub(crate) fn next_capacity(&self, max: u64) -> u64 {
        max.min(if self.is_nearly_full() { self.capacity * GROWTH } else { self.capacity })
    }

    pub(crate) fn switch(&mut self, capacity: u64) -> Origin {
        *self = Self { file: self.file ^ 1, position: 0, sequence: self.sequence, capacity };
        Origin { file: self.file, sequence: self.sequence }
    }
}

/// The length of a frame before padding.
pub(crate) fn frame_len(runs: &Runs, notes: usize) -> usize {
    HEADER_LEN + runs.iter().len() * RUN_HEADER_LEN + runs.bytes() + notes * NOTE_LEN
}

impl Journal {
    pub(crate) fn open(shared: &Shared, directory_id: Uuid) -> Result<Self> {
        let Shared { disk, path: dir, .. } = shared;
        let paths = layout::JOURNALS.map(|name| dir.join(name));
        let open = |path: &PathBuf| Ok::<_, Error>((disk.open(path, Access::Direct).at(path)?, path.clone()));
        let open_both = || Ok::<_, Error>([open(&paths[0])?, open(&paths[1])?]);
        let files = open_both().or_else(|_| {
            // Their names must be durable before any catalog that counts on them.
            paths.iter().try_for_each(|path| disk.open(path, Access::Create).map(drop).at(path))?;
            disk.sync_dir(dir).at(dir).and_then(|()| open_both())
        })?;
        Ok(Self { files, directory_id })
    }

    /// Writes one frame, durably. `buffer` is only scratch space.
    pub(crate) fn write(
        &self,
        slot: Cursor,
        runs: &Runs,
        notes: &[(Serial, Note)],
        buffer: &mut Vec<u8>,
    ) -> Result<()> {
        let len = frame_len(runs, notes.len());
        let frame = aligned(buffer, len.next_multiple_of(BLOCK));
        let mut out = &mut frame[size_of::<u32>()..];
        out.put_u16(VERSION);
        out.put_u32(len as u32);
        out.put_u64(slot.sequence);
        for (run, pieces) in runs.iter() {
            out.put_u8(RUN);
            out.put_u64(run.serial.0);
            out.put_i64(run.segment.0);
            out.put_u32(run.position);
            out.put_u32(run.len);
            pieces.iter().for_each(|piece| out.put_slice(piece));
        }
        for &(serial, note) in notes {
            let (kind, offset, number) = match note {
                Note::DurableEnd(end, epoch) => (DURABLE_END, end, LeaderEpoch::to_wire(epoch)),
                Note::EpochStart(EpochStart { epoch, start }) => (EPOCH_START, start, epoch.0),
                Note::Gap(Gap { end, start_bits }) => (GAP, end, start_bits),
            };
            out.put_u8(kind);
            out.put_u64(serial.0);
            out.put_i64(offset.0);
            out.put_i32(number);
        }
        out.fill(0);
        let checksum = checksum(self.directory_id, &frame[..len]);
        (&mut frame[..]).put_u32(checksum);
        let (file, path) = &self.files[usize::from(slot.file)];
        file.write_synced_at(&[IoSlice::new(frame)], slot.position).at(path)
    }

    /// Extends the file that is not in use with zeros, so that a write there has no metadata to sync.
    pub(crate) fn prewrite_spare(&self, cursor: Cursor, capacity: u64) -> Result<()> {
        let (file, path) = &self.files[usize::from(cursor.file ^ 1)];
        let size = file.size().at(path)?;
        if capacity <= size.max(FIRST_CAPACITY) {
            return Ok(());
        }
        let mut buffer = Vec::new();
        // Small steps, since a round's write may have to queue behind one.
        let zeros = aligned(&mut buffer, 64 * BLOCK);
        for position in (size - size % BLOCK as u64..capacity).step_by(zeros.len()) {
            file.write_at(&[IoSlice::new(zeros)], position).at(path)?;
        }
        file.sync().at(path)
    }

    /// Gives the space back, after the last checkpoint.
    pub(crate) fn empty(&self) -> Result<()> {
        self.files.iter().try_for_each(|(file, path)| file.set_len(0).and_then(|()| file.sync()).at(path))
    }
}

fn checksum(directory_id: Uuid, frame: &[u8]) -> u32 {
    // The id keeps a record's contents from passing for a frame by accident.
    crc32c::crc32c_append(crc32c::crc32c(&directory_id.0.to_be_bytes()), &frame[size_of::<u32>()..])
}

/// `len` bytes of `buffer` at an address that suits direct I/O. They are zeros if the buffer is new.
fn aligned(buffer: &mut Vec<u8>, len: usize) -> &mut [u8] {
    if buffer.len() < len + BLOCK {
        *buffer = vec![0; len + BLOCK];
    }
    let padding = buffer.as_ptr().addr().wrapping_neg() % BLOCK;
    &mut buffer[padding..][..len]
}
