//! Reading the journal back, and telling a torn last frame from lost ones.

use std::io;
use std::path::Path;
use std::sync::Arc;

use bytes::Buf;
use kampa_protocol::{LeaderEpoch, Offset, Uuid};

use super::{
    BLOCK, Cursor, DURABLE_END, EPOCH_START, FIRST_CAPACITY, FRAME_TARGET, GAP, Gap, HEADER_LEN, Note, RUN, VERSION,
    checksum,
};
use crate::catalog::{Catalog, Phase};
use crate::disk::{Access, Disk, DiskFile, if_found};
use crate::epochs::EpochStart;
use crate::error::{At, Error, Result};
use crate::layout::{self, Serial};

/// How far past a bad frame to look for a later one.
const LOOK_AHEAD: usize = 4 * FRAME_TARGET;

/// What a replay finds.
pub(crate) enum Record<'a> {
    Run { segment: Offset, position: u32, bytes: &'a [u8] },
    Note(Note),
}

pub(crate) struct Replayed {
    /// May be used only after a checkpoint.
    pub(crate) cursor: Cursor,
    /// Why something that was durable has not been handed over. Nothing says which logs it concerned.
    pub(crate) loss: Option<Error>,
}

/// Hands over every record since the catalog was written, with its frame's number. This changes nothing.
pub(crate) fn replay(
    disk: &dyn Disk,
    dir: &Path,
    directory_id: Uuid,
    catalog: &Catalog,
    mut apply: impl FnMut(u64, Serial, Record<'_>) -> Result<()>,
) -> Result<Replayed> {
    let origin = catalog.journal;
    let (mut sequence, mut capacity, mut buffer, mut loss) = (origin.sequence, FIRST_CAPACITY, Vec::new(), None);
    for file in [origin.file, origin.file ^ 1] {
        let path = &dir.join(layout::JOURNALS[usize::from(file)]);
        let Some(file) = if_found(disk.open(path, Access::Read)).at(path)? else {
            loss = loss.or_else(|| (catalog.phase != Phase::Closed).then(|| Error::damaged(path, "it is missing")));
            continue;
        };
        let mut frames = Frames { size: file.size().at(path)?, file, position: 0, directory_id };
        while let Some(found) = frames.find(sequence, &mut buffer).at(path)? {
            if found > sequence {
                loss.get_or_insert(Error::damaged(
                    path,
                    format_args!("frame {sequence} is lost, though later ones exist"),
                ));
            }
            let mut records = &buffer[HEADER_LEN..];
            while !records.is_empty() {
                let (serial, record) = parse_record(&mut records)
                    .ok_or_else(|| Error::damaged(path, format_args!("frame {found} has an unknown record")))?;
                if serial >= catalog.next_serial {
                    let path = dir.join(layout::CATALOG);
                    loss.get_or_insert(Error::damaged(&path, "it lacks a log that the journal has records of"));
                }
                apply(found, serial, record)?;
            }
            sequence = found.saturating_add(1);
        }
        capacity = capacity.max(frames.size);
    }
    // Skipping a number keeps the pieces of a torn frame from ever counting.
    let cursor = Cursor { file: origin.file, position: 0, sequence: sequence.saturating_add(1), capacity };
    Ok(Replayed { cursor, loss })
}

struct Frames {
    directory_id: Uuid,
    file: Arc<dyn DiskFile>,
    size: u64,
    position: u64,
}

impl Frames {
    /// Reads the next intact frame whose number is `sequence` or higher, and returns that number.
    fn find(&mut self, sequence: u64, frame: &mut Vec<u8>) -> io::Result<Option<u64>> {
        for position in (self.position..self.size).step_by(BLOCK).take(LOOK_AHEAD / BLOCK) {
            if let Some(found) = self.read(position, sequence, frame)? {
                self.position = position + frame.len().next_multiple_of(BLOCK) as u64;
                return Ok(Some(found));
            }
        }
        Ok(None)
    }

    fn read(&self, position: u64, sequence_min: u64, frame: &mut Vec<u8>) -> io::Result<Option<u64>> {
        let left = self.size - position;
        if left < HEADER_LEN as u64 {
            return Ok(None);
        }
        let mut header = [0; HEADER_LEN];
        self.file.read_at(&mut header, position)?;
        let mut fields = &header[..];
        let (stored, version, len, sequence) = (fields.get_u32(), fields.get_u16(), fields.get_u32(), fields.get_u64());
        if version != VERSION || !(HEADER_LEN as u64..=left).contains(&len.into()) || sequence < sequence_min {
            return Ok(None);
        }
        frame.resize(len as usize, 0);
        self.file.read_at(frame, position)?;
        Ok((stored == checksum(self.directory_id, frame)).then_some(sequence))
    }
}

fn parse_record<'a>(bytes: &mut &'a [u8]) -> Option<(Serial, Record<'a>)> {
    let (kind, serial) = (bytes.try_get_u8().ok()?, Serial(bytes.try_get_u64().ok()?));
    let (offset, number) = (Offset(bytes.try_get_i64().ok()?), bytes.try_get_i32().ok()?);
    let record = match kind {
        RUN => {
            let len = bytes.try_get_u32().ok()? as usize;
            Record::Run { segment: offset, position: number.try_into().ok()?, bytes: bytes.split_off(..len)? }
        }
        DURABLE_END => Record::Note(Note::DurableEnd(offset, LeaderEpoch::from_wire(number))),
        EPOCH_START => Record::Note(Note::EpochStart(EpochStart { epoch: LeaderEpoch(number), start: offset })),
        GAP => Record::Note(Note::Gap(Gap { end: offset, start_bits: number })),
        _ => return None,
    };
    Some((serial, record))
}
