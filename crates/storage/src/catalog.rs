//! The catalog: which logs a directory has, and the state of each at the last checkpoint.
//!
//! It is one file, replaced atomically, so creating or deleting any number of logs is one durable step. Everything
//! that a settled entry describes was synced before the entry was written.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use bytes::{Buf, BufMut};
use kampa_protocol::{LeaderEpoch, Offset, PartitionId, Timestamp, Uuid};

use crate::disk::{Disk, read_file, replace_file};
use crate::epochs::{EpochStart, Epochs};
use crate::error::{At, Error, Result};
use crate::index::{Index, IndexEntry, TimeEntry};
use crate::journal::Origin;
use crate::layout::{self, Serial};
use crate::segment::{Address, Segment};

const VERSION: u16 = 1;

#[derive(Debug, Default)]
pub(crate) struct Catalog {
    pub(crate) phase: Phase,
    pub(crate) journal: Origin,
    pub(crate) next_serial: Serial,
    pub(crate) entries: BTreeMap<Serial, Entry>,
}

/// What the directory was doing when the catalog was written.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Phase {
    #[default]
    Closed = 0,
    Running = 1,
    /// Files may have been cut without a sync, which a later recovery could not tell by looking at them.
    Recovering = 2,
}

#[derive(Clone, Debug)]
pub(crate) struct Entry {
    pub(crate) id: PartitionId,
    pub(crate) topic: Arc<str>,
    /// False until the log's first checkpoint, before which even its folder may be lost.
    pub(crate) settled: bool,
    /// Whether the snapshot at `end` is worth reading.
    pub(crate) has_producers: bool,
    pub(crate) start: Offset,
    /// The recovery point.
    pub(crate) end: Offset,
    pub(crate) high_watermark: Option<Offset>,
    pub(crate) epochs: Epochs,
    /// Never empty.
    pub(crate) segments: Vec<Segment>,
}

impl Entry {
    /// An unsettled log with nothing in it.
    pub(crate) fn empty(id: PartitionId, topic: Arc<str>, start: Offset) -> Self {
        Self {
            id,
            topic,
            settled: false,
            has_producers: false,
            start,
            end: start,
            high_watermark: None,
            epochs: Epochs::default(),
            segments: vec![Segment::new(start, 0)],
        }
    }

    pub(crate) fn folder(&self, dir: &Path) -> Result<PathBuf> {
        Ok(dir.join(layout::folder_name(&self.topic, self.id.index)?))
    }

    pub(crate) fn active(&self) -> &Segment {
        self.segments.last().expect("a log always has a segment")
    }

    pub(crate) fn segment(&self, base: Offset) -> Option<&Segment> {
        self.segments.binary_search_by_key(&base, |segment| segment.base).ok().map(|position| &self.segments[position])
    }
}

impl Catalog {
    pub(crate) fn read(disk: &dyn Disk, dir: &Path) -> Result<Option<Self>> {
        let path = dir.join(layout::CATALOG);
        let Some(bytes) = read_file(disk, &path).at(&path)? else { return Ok(None) };
        let (mut body, _) = bytes
            .split_last_chunk()
            .filter(|&(body, checksum)| crc32c::crc32c(body) == u32::from_be_bytes(*checksum))
            .ok_or_else(|| Error::damaged(&path, "its checksum is wrong"))?;
        match body.try_get_u16() {
            Ok(found) if found > VERSION => Err(Error::FormatTooNew { path, found, supported: VERSION }),
            _ => Self::decode(&mut body).map(Some).ok_or_else(|| Error::damaged(&path, "its contents make no sense")),
        }
    }

    pub(crate) fn write(&self, disk: &dyn Disk, dir: &Path) -> Result<()> {
        let mut out = Vec::new();
        out.put_u16(VERSION);
        self.encode(&mut out);
        out.put_u32(crc32c::crc32c(&out));
        let path = dir.join(layout::CATALOG);
        replace_file(disk, &path, &out).at(&path)
    }

    pub(crate) fn add(&mut self, entry: Entry) -> Serial {
        let serial = self.next_serial;
        self.next_serial.0 += 1;
        self.entries.insert(serial, entry);
        serial
    }
}

/// A part of the catalog's format.
trait Field: Sized {
    fn encode(&self, out: &mut Vec<u8>);
    fn decode(bytes: &mut &[u8]) -> Option<Self>;
}

macro_rules! integers {
    ($($integer:ty),*) => {$(
        impl Field for $integer {
            fn encode(&self, out: &mut Vec<u8>) {
                out.put_slice(&self.to_be_bytes());
            }

            fn decode(bytes: &mut &[u8]) -> Option<Self> {
                Some(Self::from_be_bytes(bytes.split_off(..size_of::<Self>())?.try_into().ok()?))
            }
        }
    )*};
}

/// Stores a struct as its fields, in the order given.
macro_rules! structs {
    ($($name:ident { $($field:tt),* })*) => {$(
        impl Field for $name {
            fn encode(&self, out: &mut Vec<u8>) {
                $(self.$field.encode(out);)*
            }

            fn decode(bytes: &mut &[u8]) -> Option<Self> {
                Some(Self { $($field: Field::decode(bytes)?),* })
            }
        }
    )*};
}

integers!(u8, u32, i32, u64, i64, u128);

structs! {
    Offset { 0 }
    Timestamp { 0 }
    LeaderEpoch { 0 }
    Uuid { 0 }
    Serial { 0 }
    PartitionId { topic, index }
    Origin { file, sequence }
    EpochStart { epoch, start }
    TimeEntry { timestamp, offset }
    Segment { base, address, size, latest, opened_at, appended_at, unindexed_bytes, indexed_timestamp, offsets, times }
    Entry { id, topic, settled, has_producers, start, end, high_watermark, epochs, segments }
}

impl Field for Catalog {
    fn encode(&self, out: &mut Vec<u8>) {
        (self.phase as u8).encode(out);
        self.journal.encode(out);
        self.next_serial.encode(out);
        for (serial, entry) in &self.entries {
            serial.encode(out);
            entry.encode(out);
        }
    }

    fn decode(bytes: &mut &[u8]) -> Option<Self> {
        let phase = *[Phase::Closed, Phase::Running, Phase::Recovering].get(usize::from(u8::decode(bytes)?))?;
        let journal = Origin::decode(bytes).filter(|origin| origin.file <= 1)?;
        let mut catalog = Self { phase, journal, next_serial: Serial::decode(bytes)?, entries: BTreeMap::new() };
        while !bytes.is_empty() {
            catalog
                .entries
                .insert(Serial::decode(bytes)?, Entry::decode(bytes).filter(|entry| adjacent(&entry.segments))?);
        }
        Some(catalog)
    }
}

/// Whether there are segments, each starting where the one before it ends.
fn adjacent(segments: &[Segment]) -> bool {
    !segments.is_empty()
        && segments.iter().all(|segment| segment.address <= Address::MAX / 2 && segment.size <= i32::MAX as u32)
        && segments.array_windows().all(|[a, b]| a.base < b.base && a.end_address() == b.address)
}

impl Field for bool {
    fn encode(&self, out: &mut Vec<u8>) {
        u8::from(*self).encode(out);
    }

    fn decode(bytes: &mut &[u8]) -> Option<Self> {
        Some(u8::decode(bytes)? != 0)
    }
}

impl Field for Option<Offset> {
    fn encode(&self, out: &mut Vec<u8>) {
        Offset::to_wire(*self).encode(out);
    }

    fn decode(bytes: &mut &[u8]) -> Option<Self> {
        i64::decode(bytes).map(Offset::from_wire)
    }
}

/// Only the number of entries, which are in the index's own file.
impl<E: IndexEntry> Field for Index<E> {
    fn encode(&self, out: &mut Vec<u8>) {
        self.len().encode(out);
    }

    fn decode(bytes: &mut &[u8]) -> Option<Self> {
        u32::decode(bytes).map(Self::with_stored)
    }
}

impl<T: Field> Field for Vec<T> {
    fn encode(&self, out: &mut Vec<u8>) {
        encode_list(self, out);
    }

    fn decode(bytes: &mut &[u8]) -> Option<Self> {
        let mut list: Self = (0..u32::decode(bytes)?).map(|_| T::decode(bytes)).collect::<Option<_>>()?;
        list.shrink_to_fit();
        Some(list)
    }
}

impl Field for Arc<str> {
    fn encode(&self, out: &mut Vec<u8>) {
        encode_list(self.as_bytes(), out);
    }

    fn decode(bytes: &mut &[u8]) -> Option<Self> {
        Some(String::from_utf8(Vec::decode(bytes)?).ok()?.into())
    }
}

impl Field for Epochs {
    fn encode(&self, out: &mut Vec<u8>) {
        encode_list(self.entries(), out);
    }

    fn decode(bytes: &mut &[u8]) -> Option<Self> {
        Vec::<EpochStart>::decode(bytes).map(Self::from_iter)
    }
}

fn encode_list(list: &[impl Field], out: &mut Vec<u8>) {
    (list.len() as u32).encode(out);
    list.iter().for_each(|item| item.encode(out));
}
