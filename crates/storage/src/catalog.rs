//! The catalog: which logs a directory has, and the state of each at the last checkpoint.
//!
//! It is one [framed file](crate::framed). A checkpoint replaces it, and creating, deleting or cutting any number of logs
//! amends it. Everything that a settled entry describes was synced before the entry was written, unless it is `cutting`.

use std::collections::BTreeMap;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use bytes::BufMut;
use kampa_protocol::{LeaderEpoch, Offset, PartitionId, Timestamp, Uuid};

use crate::compaction::history::{History, Pass};
use crate::disk::Disk;
use crate::epochs::{EpochStart, Epochs};
use crate::error::{Error, Result};
use crate::framed::{Format, FramedFile};
use crate::index::{Index, IndexEntry, TimeEntry};
use crate::journal::Origin;
use crate::layout::{self, Serial};
use crate::segment::{Address, FIRST_ADDRESS, Segment};

const FORMAT: Format = Format { name: "kampa-catalog", version: 3 };
/// No counter gets this far, and one that starts below it cannot overflow.
const COUNT_MAX: u64 = 1 << 62;

#[derive(Debug, Default)]
pub(crate) struct Catalog {
    pub(crate) phase: Phase,
    pub(crate) journal: Origin,
    pub(crate) next_serial: Serial,
    pub(crate) entries: BTreeMap<Serial, Entry>,
    /// The file, once this process has written it.
    file: Option<FramedFile>,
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

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Entry {
    pub(crate) id: PartitionId,
    pub(crate) topic: Arc<str>,
    /// False until the log's first checkpoint, before which even its folder may be lost.
    pub(crate) settled: bool,
    /// Whether the snapshot at `end` is worth reading.
    pub(crate) has_producers: bool,
    /// The log has been cut to this, but its files may still hold more.
    pub(crate) cutting: bool,
    /// If not zero, a truncation has taken back the epochs that only this entry or a frame before this one vouches for.
    pub(crate) rewound_at: u64,
    pub(crate) start: Offset,
    /// The recovery point.
    pub(crate) end: Offset,
    pub(crate) high_watermark: Option<Offset>,
    pub(crate) epochs: Epochs,
    /// Never empty.
    pub(crate) segments: Vec<Segment>,
    pub(crate) history: History,
    /// Recovery has found records missing from here on, and nothing has been decided about that yet.
    pub(crate) doubted_from: Option<Offset>,
}

impl Entry {
    /// An unsettled log with nothing in it.
    pub(crate) fn empty(id: PartitionId, topic: Arc<str>, start: Offset) -> Self {
        Self {
            id,
            topic,
            settled: false,
            has_producers: false,
            cutting: false,
            rewound_at: 0,
            start,
            end: start,
            high_watermark: None,
            epochs: Epochs::default(),
            segments: vec![Segment::new(start, FIRST_ADDRESS)],
            history: History::default(),
            doubted_from: None,
        }
    }

    pub(crate) fn folder(&self, dir: &Path) -> Result<PathBuf> {
        Ok(dir.join(layout::folder_name(&self.topic, self.id.index)?))
    }

    /// Whether it keeps the invariants that the code relies on. A checksum proves only that it was written this way.
    fn is_sound(&self) -> bool {
        let counts = |it: &Segment| [it.offsets.len(), it.times.len(), it.aborts.len(), it.unindexed_bytes];
        adjacent(&self.segments)
            && self.segments.iter().flat_map(counts).all(|count| count <= i32::MAX as u32)
            && [Offset(0), self.segments[0].base, self.active().base, self.end].is_sorted()
            && (Offset(0)..=self.end).contains(&self.start)
    }

    pub(crate) fn active(&self) -> &Segment {
        self.segments.last().expect("a log always has a segment")
    }

    /// The offsets of the segment at `position`, as far as the recovery point.
    pub(crate) fn offsets_of(&self, position: usize) -> Range<Offset> {
        self.segments[position].base..self.segments.get(position + 1).map_or(self.end, |next| next.base)
    }

    pub(crate) fn segment(&self, base: Offset) -> Option<&Segment> {
        self.segments.binary_search_by_key(&base, |segment| segment.base).ok().map(|position| &self.segments[position])
    }
}

impl Catalog {
    pub(crate) fn read(disk: &dyn Disk, dir: &Path) -> Result<Option<Self>> {
        let path = dir.join(layout::CATALOG);
        let Some((file, frames)) = FramedFile::read(disk, path.clone(), FORMAT)? else { return Ok(None) };
        let mut catalog = Self::default();
        let replayed =
            frames.iter().try_for_each(|frame| catalog.replay(&mut Input { bytes: frame, version: file.version() }));
        replayed.map(|()| Some(catalog)).ok_or_else(|| Error::damaged(&path, "its contents make no sense"))
    }

    pub(crate) fn write(&mut self, disk: &dyn Disk, dir: &Path) -> Result<()> {
        self.check_counters()?;
        let whole = self.frame(&[], self.entries.keys());
        self.file = Some(FramedFile::replace(disk, dir.join(layout::CATALOG), FORMAT, &whole)?);
        Ok(())
    }

    /// Records that these entries have been removed and added, at a cost that does not depend on the others.
    pub(crate) fn amend(&mut self, disk: &dyn Disk, removed: &[Serial], added: &[Serial]) -> Result<()> {
        self.check_counters()?;
        let amendment = self.frame(removed, added);
        self.file.as_mut().expect("opening a directory writes its catalog").append(disk, &amendment)
    }

    pub(crate) fn add(&mut self, entry: Entry) -> Serial {
        let serial = self.next_serial;
        self.next_serial.0 += 1;
        self.entries.insert(serial, entry);
        serial
    }

    /// What could not be read back is not written.
    fn check_counters(&self) -> Result<()> {
        let fit = self.journal.sequence.max(self.next_serial.0) <= COUNT_MAX;
        if fit { Ok(()) } else { Err(Error::damaged(Path::new(layout::CATALOG), "its counters have run out")) }
    }

    fn frame<'a>(&self, removed: &[Serial], added: impl IntoIterator<Item = &'a Serial>) -> Vec<u8> {
        let mut out = vec![self.phase as u8];
        self.journal.encode(&mut out);
        self.next_serial.encode(&mut out);
        encode_list(removed, &mut out);
        for serial in added {
            serial.encode(&mut out);
            self.entries[serial].encode(&mut out);
        }
        out
    }

    fn replay(&mut self, input: &mut Input<'_>) -> Option<()> {
        self.phase = *[Phase::Closed, Phase::Running, Phase::Recovering].get(usize::from(u8::decode(input)?))?;
        self.journal = Origin::decode(input).filter(|origin| origin.file <= 1 && origin.sequence <= COUNT_MAX)?;
        self.next_serial = Serial::decode(input).filter(|next| (self.next_serial.0..=COUNT_MAX).contains(&next.0))?;
        for removed in Vec::<Serial>::decode(input)? {
            self.entries.remove(&removed);
        }
        while !input.bytes.is_empty() {
            let serial = Serial::decode(input).filter(|&serial| serial < self.next_serial)?;
            let mut entry = Entry::decode(input).filter(Entry::is_sound)?;
            let first = entry.segments[0].address;
            entry.segments.iter_mut().for_each(|segment| segment.address = segment.address - first + FIRST_ADDRESS);
            self.entries.insert(serial, entry);
        }
        Some(())
    }
}

/// What is left of a frame, and the version of its file.
struct Input<'a> {
    bytes: &'a [u8],
    version: u16,
}

/// A part of the catalog's format.
trait Field: Sized {
    fn encode(&self, out: &mut Vec<u8>);
    fn decode(input: &mut Input<'_>) -> Option<Self>;
}

macro_rules! integers {
    ($($integer:ty),*) => {$(
        impl Field for $integer {
            fn encode(&self, out: &mut Vec<u8>) {
                out.put_slice(&self.to_be_bytes());
            }

            fn decode(input: &mut Input<'_>) -> Option<Self> {
                Some(Self::from_be_bytes(input.bytes.split_off(..size_of::<Self>())?.try_into().ok()?))
            }
        }
    )*};
}

/// Stores a struct as its fields, in the order given. One that is younger than the file has its default.
macro_rules! structs {
    ($($name:ident { $($field:tt $(since $version:literal)?),* })*) => {$(
        impl Field for $name {
            fn encode(&self, out: &mut Vec<u8>) {
                $(self.$field.encode(out);)*
            }

            fn decode(input: &mut Input<'_>) -> Option<Self> {
                Some(Self { $($field: $(if input.version < $version { Default::default() } else)? { Field::decode(input)? }),* })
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
    Segment { base, address, size, latest, opened_at, appended_at, unindexed_bytes, indexed_timestamp, offsets, times,
        aborts since 2 }
    Entry { id, topic, settled, has_producers, cutting, rewound_at, start, end, high_watermark, epochs, segments,
        history since 2, doubted_from since 3 }
    History { swaps, swept_at, first_waiting, passes }
    Pass { end, at }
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

    fn decode(input: &mut Input<'_>) -> Option<Self> {
        Some(u8::decode(input)? != 0)
    }
}

impl Field for Option<Offset> {
    fn encode(&self, out: &mut Vec<u8>) {
        Offset::to_wire(*self).encode(out);
    }

    fn decode(input: &mut Input<'_>) -> Option<Self> {
        i64::decode(input).map(Offset::from_wire)
    }
}

/// Only the number and the checksum of the entries, which are in the index's own file.
impl<E: IndexEntry> Field for Index<E> {
    fn encode(&self, out: &mut Vec<u8>) {
        self.len().encode(out);
        self.checksum.map_or(-1, i64::from).encode(out);
    }

    fn decode(input: &mut Input<'_>) -> Option<Self> {
        let len = u32::decode(input)?;
        let checksum = if input.version < 3 { None } else { i64::decode(input)?.try_into().ok() };
        Some(Self::with_stored(len, checksum))
    }
}

impl<T: Field> Field for Vec<T> {
    fn encode(&self, out: &mut Vec<u8>) {
        encode_list(self, out);
    }

    fn decode(input: &mut Input<'_>) -> Option<Self> {
        let mut list: Self = (0..u32::decode(input)?).map(|_| T::decode(input)).collect::<Option<_>>()?;
        list.shrink_to_fit();
        Some(list)
    }
}

impl Field for Arc<str> {
    fn encode(&self, out: &mut Vec<u8>) {
        encode_list(self.as_bytes(), out);
    }

    fn decode(input: &mut Input<'_>) -> Option<Self> {
        Some(String::from_utf8(Vec::decode(input)?).ok()?.into())
    }
}

impl Field for Epochs {
    fn encode(&self, out: &mut Vec<u8>) {
        encode_list(self.entries(), out);
    }

    fn decode(input: &mut Input<'_>) -> Option<Self> {
        Vec::<EpochStart>::decode(input).map(Self::from_iter)
    }
}

fn encode_list(list: &[impl Field], out: &mut Vec<u8>) {
    (list.len() as u32).encode(out);
    list.iter().for_each(|item| item.encode(out));
}
