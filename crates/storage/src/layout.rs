//! The names of files and folders, and Kafka's small text files.

use std::fmt::Display;
use std::io;
use std::path::{Path, PathBuf};

use kampa_protocol::{Offset, PartitionId, Uuid};

use crate::disk::{Access, Disk, if_found, read_file};
use crate::error::{At, Error, Result};

pub(crate) const LOCK: &str = ".lock";
pub(crate) const META_PROPERTIES: &str = "meta.properties";
pub(crate) const CATALOG: &str = "kampa-catalog";
pub(crate) const RESERVE: &str = "kampa-reserve";
/// With a dash, these would be the folders of a topic named `kampa-journal`.
pub(crate) const JOURNALS: [&str; 2] = ["kampa-journal.0", "kampa-journal.1"];
pub(crate) const RECOVERY_POINTS: &str = "recovery-point-offset-checkpoint";
pub(crate) const HIGH_WATERMARKS: &str = "replication-offset-checkpoint";
pub(crate) const LOG_STARTS: &str = "log-start-offset-checkpoint";
pub(crate) const CLEANER_OFFSETS: &str = "cleaner-offset-checkpoint";
pub(crate) const LEADER_EPOCHS: &str = "leader-epoch-checkpoint";
pub(crate) const PARTITION_METADATA: &str = "partition.metadata";
pub(crate) const ASIDE: &str = "damaged";

const FUTURE: &str = "-future";
const FILE_NAME_MAX: usize = 255;
const TOPIC_MAX: usize = 249;

/// Tells a log from every other that its directory has ever held, even from itself before a cut.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Serial(pub(crate) u64);

impl Serial {
    /// No log's.
    pub(crate) const NONE: Self = Self(u64::MAX);
}

/// The files of a partition that are named after an offset.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum FileKind {
    Log,
    Index,
    TimeIndex,
    TxnIndex,
    Snapshot,
}

impl FileKind {
    pub(crate) const ALL: [Self; 5] = [Self::Log, Self::Index, Self::TimeIndex, Self::TxnIndex, Self::Snapshot];

    pub(crate) fn path(self, folder: &Path, offset: Offset) -> PathBuf {
        folder.join(format!("{:020}.{}", offset.0, self.extension()))
    }

    pub(crate) fn parse(name: &str) -> Option<(Self, Offset)> {
        let (digits, extension) = name.split_once('.')?;
        let kind = Self::ALL.into_iter().find(|kind| kind.extension() == extension)?;
        let canonical = digits.len() == 20 && digits.bytes().all(|byte| byte.is_ascii_digit());
        canonical.then_some((kind, Offset(digits.parse().ok()?)))
    }

    /// Where compaction writes the file for a log's swap of this number. Kafka, too, removes what ends in `.cleaned`.
    pub(crate) fn draft_path(self, folder: &Path, offset: Offset, swap: u64) -> PathBuf {
        self.path(folder, offset).with_added_extension(format!("{swap}.cleaned"))
    }

    pub(crate) fn parse_draft(name: &str) -> Option<(Self, Offset, u64)> {
        let (name, swap) = name.strip_suffix(".cleaned")?.rsplit_once('.')?;
        let (kind, offset) = Self::parse(name)?;
        Some((kind, offset, swap.parse().ok()?))
    }

    fn extension(self) -> &'static str {
        match self {
            Self::Log => "log",
            Self::Index => "index",
            Self::TimeIndex => "timeindex",
            Self::TxnIndex => "txnindex",
            Self::Snapshot => "snapshot",
        }
    }
}

/// The offset-named files in a partition's folder, sorted by kind and then by offset.
pub(crate) struct Listing(pub(crate) Vec<(FileKind, Offset)>);

impl Listing {
    pub(crate) fn read(disk: &dyn Disk, folder: &Path) -> Result<Self> {
        let entries = disk.list(folder).at(folder)?;
        let mut files: Vec<_> = entries.iter().filter_map(|entry| FileKind::parse(&entry.name)).collect();
        files.sort_unstable();
        Ok(Self(files))
    }

    pub(crate) fn has(&self, kind: FileKind, offset: Offset) -> bool {
        self.0.binary_search(&(kind, offset)).is_ok()
    }

    pub(crate) fn offsets(&self, kind: FileKind) -> impl Iterator<Item = Offset> {
        self.0.iter().filter(move |file| file.0 == kind).map(|file| file.1)
    }
}

/// A free name under which to keep a damaged file for an operator.
pub(crate) fn aside(disk: &dyn Disk, path: &Path) -> io::Result<PathBuf> {
    let (mut name, mut number) = (path.with_added_extension(ASIDE), 1);
    while if_found(disk.open(&name, Access::Read))?.is_some() {
        number += 1;
        name = path.with_added_extension(format!("{number}.{ASIDE}"));
    }
    Ok(name)
}

/// The name of a partition's folder, which is always one plain component of a path.
pub(crate) fn folder_name(topic: &str, index: i32) -> Result<String> {
    let name = format!("{topic}-{index}");
    let legal = topic.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"._-".contains(&byte));
    let fits = (1..=TOPIC_MAX).contains(&topic.len()) && name.len() <= FILE_NAME_MAX;
    if legal && fits && index >= 0 { Ok(name) } else { Err(Error::BadName { name }) }
}

pub(crate) fn parse_folder_name(name: &str) -> Option<(&str, i32)> {
    let (topic, index) = name.rsplit_once('-')?;
    let index = index.parse().ok()?;
    folder_name(topic, index).is_ok_and(|canonical| canonical == name).then_some((topic, index))
}

/// What becomes of the folder of a log that leaves its directory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Fate {
    Delete,
    Stray,
}

impl Fate {
    /// The folder's new name. It is shaped like Kafka's, with the serial where Kafka has a random id.
    pub(crate) fn folder_name(self, topic: &str, index: i32, serial: Serial) -> String {
        tagged_name(topic, index, serial.0.into(), self.suffix())
    }

    pub(crate) fn parse(name: &str) -> Option<(Self, Serial)> {
        [Self::Delete, Self::Stray].into_iter().find_map(|fate| {
            let (_, hex) = name.strip_suffix(fate.suffix())?.rsplit_once('.').filter(|(_, hex)| hex.len() == 32)?;
            Some((fate, Serial(u64::from_str_radix(hex, 16).ok()?)))
        })
    }

    /// The path that a folder which has had another fate gets with this one.
    pub(crate) fn renamed(self, folder: &Path) -> Option<PathBuf> {
        let (stem, _) = folder.file_name()?.to_str()?.rsplit_once('-')?;
        Some(folder.with_file_name(format!("{stem}{}", self.suffix())))
    }

    fn suffix(self) -> &'static str {
        match self {
            Self::Delete => "-delete",
            Self::Stray => "-stray",
        }
    }
}

/// Where a log that is moving here is copied to. It is shaped like Kafka's, with the topic's id for the random one.
pub(crate) fn future_folder_name(topic: &str, id: PartitionId) -> String {
    tagged_name(topic, id.index, id.topic.0, FUTURE)
}

pub(crate) fn parse_future_folder_name(name: &str) -> Option<PartitionId> {
    let (partition, hex) = name.strip_suffix(FUTURE)?.rsplit_once('.').filter(|(_, hex)| hex.len() == 32)?;
    Some(PartitionId { topic: Uuid(u128::from_str_radix(hex, 16).ok()?), index: parse_folder_name(partition)?.1 })
}

fn tagged_name(topic: &str, index: i32, tag: u128, suffix: &str) -> String {
    let suffix = format!("-{index}.{tag:032x}{suffix}");
    format!("{}{suffix}", &topic[..topic.len().min(FILE_NAME_MAX - suffix.len())])
}

pub(crate) fn partition_metadata(topic: Uuid) -> String {
    format!("version: 0\ntopic_id: {topic}")
}

/// The topic id in a folder's `partition.metadata`, if it has a readable one.
pub(crate) fn read_topic_id(disk: &dyn Disk, folder: &Path) -> Result<Option<Uuid>> {
    let text = read_text(disk, &folder.join(PARTITION_METADATA))?.unwrap_or_default();
    Ok(text.lines().find_map(|line| line.strip_prefix("topic_id:")?.trim().parse().ok()))
}

/// One of Kafka's checkpoint files: a version, a count, and that many lines.
pub(crate) fn checkpoint_text(lines: impl Iterator<Item = impl Display>) -> String {
    let lines: Vec<_> = lines.map(|line| format!("{line}\n")).collect();
    format!("0\n{}\n{}", lines.len(), lines.concat())
}

/// Parses each line of a checkpoint file. A missing or empty file has none.
pub(crate) fn read_checkpoint<T>(disk: &dyn Disk, path: &Path, parse: impl Fn(&str) -> Option<T>) -> Result<Vec<T>> {
    let Some(text) = read_text(disk, path)?.filter(|text| !text.is_empty()) else { return Ok(Vec::new()) };
    let mut lines = text.lines();
    let (version, count) = (lines.next(), lines.next().and_then(|count| count.parse().ok()));
    let entries: Option<Vec<T>> = lines.map(parse).collect();
    entries
        .filter(|entries| version == Some("0") && count == Some(entries.len()))
        .ok_or_else(|| Error::damaged(path, "it is not a checkpoint file of version 0"))
}

pub(crate) fn read_text(disk: &dyn Disk, path: &Path) -> Result<Option<String>> {
    Ok(read_file(disk, path).at(path)?.map(|bytes| String::from_utf8_lossy(&bytes).into_owned()))
}
