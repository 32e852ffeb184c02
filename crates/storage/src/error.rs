//! What can go wrong, by area: the directory, an append, a read.

use std::io;
use std::path::{Path, PathBuf};

use kampa_protocol::batch::BatchError;
use kampa_protocol::{BrokerId, LeaderEpoch, Offset, ProducerId, Uuid};

use crate::Damage;

pub(crate) type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a call failed. Each message names the cause and the cure.
#[derive(Debug, thiserror::Error)]
#[expect(missing_docs, reason = "the messages document the fields")]
#[non_exhaustive]
pub enum Error {
    /// The operating system refused a call.
    #[error("cannot use {path:?}: {error}; check the path and its permissions, the disk and its free space")]
    Io { path: PathBuf, error: io::Error },
    /// The folder is open already, in this process or another.
    #[error("{dir:?} is locked by another process, or open in this one; stop or close that, or choose another folder")]
    Locked { dir: PathBuf },
    /// The folder is an Apache Kafka broker's. [`ReadOnlyLog`](crate::ReadOnlyLog) reads its partitions.
    #[error("{dir:?} holds Apache Kafka's data, which Kampa leaves untouched; choose another data directory")]
    BelongsToKafka { dir: PathBuf },
    /// The folder is a Kampa broker's. [`ReadOnlyLog`](crate::ReadOnlyLog) reads its partitions.
    #[error("{dir:?} belongs to a broker; open its partitions read-only, or choose another folder")]
    BelongsToBroker { dir: PathBuf },
    #[doc(hidden)]
    #[error("{dir:?} belongs to cluster {found}, not {expected}; join that cluster or choose another data directory")]
    WrongCluster { dir: PathBuf, found: Uuid, expected: Uuid },
    #[doc(hidden)]
    #[error("{dir:?} belongs to node {found}, not {expected}; set node.id={found} or choose another data directory")]
    WrongNode { dir: PathBuf, found: BrokerId, expected: BrokerId },
    /// A later release wrote the file.
    #[error("{path:?} has format {found} but this build reads up to {supported}; run a newer build")]
    FormatTooNew { path: PathBuf, found: u16, supported: u16 },
    /// A file does not hold what was written to it.
    #[error("{path:?} is damaged: {reason}; nothing was discarded, so restore it from a backup or another replica")]
    Damaged { path: PathBuf, reason: String },
    /// A log's name would not do for a folder.
    #[error(
        "{name:?} cannot name a partition; use a topic of 1 to 249 letters, digits, '.', '_' or '-', \
         and an index of 0 or more"
    )]
    BadName { name: String },
    /// Something else is where a new log's folder should go.
    #[error("{path:?} already holds something else; delete that log, or move the folder away")]
    FolderTaken { path: PathBuf },
    /// The folder has no segment.
    #[error("{path:?} holds no log; name a partition's folder, such as orders-0")]
    NotALog { path: PathBuf },
    /// An earlier write or sync failed, so what the disk holds is unknown until it is opened again.
    #[error("{dir:?} takes no more writes after an earlier failure, so reopen it once that is fixed: {cause}")]
    Failed { dir: PathBuf, cause: String },
    /// The store has been closed.
    #[error("{dir:?} has been closed; open it again")]
    Closed { dir: PathBuf },
    /// The log has been deleted.
    #[error("{path:?} has been deleted; ask the store for a new log of that name")]
    Deleted { path: PathBuf },
    /// The offset lies before the log's start or past its end.
    #[error("offset {offset} is out of range; use one from {start} to {end}")]
    OutOfRange { offset: u64, start: u64, end: u64 },
    /// The log has lost records that this reader had returned already.
    #[error("the log was truncated to offset {end}, behind this reader; read again from there")]
    Truncated { end: u64 },
    /// One append is too large. Nothing of it was written.
    #[error("an append may take {max} bytes, and this one up to {size}; split it, or raise the segment size")]
    TooLarge { size: usize, max: usize },
    /// A record for a compacted log has no key. Nothing of the append was written.
    #[error("a compacted log keeps one record for each key, so give every record a key")]
    MissingKey,
    #[doc(hidden)]
    #[error("a round is already in flight; drive a directory either by rounds or by `commit`")]
    RoundInFlight,
}

impl Error {
    pub(crate) fn damaged(path: &Path, reason: impl ToString) -> Self {
        Self::Damaged { path: path.to_owned(), reason: reason.to_string() }
    }

    pub(crate) fn io(path: impl Into<PathBuf>, error: io::Error) -> Self {
        Self::Io { path: path.into(), error }
    }
}

/// Why a batch was refused. Nothing of it was written.
#[derive(Debug, thiserror::Error)]
#[expect(missing_docs, reason = "the messages document the variants")]
pub enum AppendError {
    #[error("producer {producer} sent sequence {found} where {expected} comes next; resend the batches in order")]
    OutOfOrderSequence { producer: ProducerId, found: i32, expected: i32 },
    #[error("producer {producer} sent epoch {found}, but epoch {current} has replaced it")]
    InvalidProducerEpoch { producer: ProducerId, found: i16, current: i16 },
    #[error("producer {producer} has a transaction open, so its batches must be transactional")]
    OutsideTransaction { producer: ProducerId },
    #[error("the marker is from coordinator epoch {found}, but epoch {current} has replaced it")]
    StaleCoordinator { found: i32, current: i32 },
    #[error("leader epoch {found} is over, since epoch {current} has begun")]
    StaleLeaderEpoch { found: LeaderEpoch, current: LeaderEpoch },
    #[error("a batch of {size} bytes cannot fit a segment; send smaller batches or raise segment.bytes ({max})")]
    LargerThanSegment { size: usize, max: u32 },
    #[error("the batch is empty, or its header disagrees with its body; validate it first")]
    Malformed,
    #[error("a replicated batch is damaged, so fetch it again: {0}")]
    Corrupt(#[from] BatchError),
    #[error("a replicated batch starts at {found}, below the log's end at {end}; truncate the log first")]
    Overlap { found: Offset, end: Offset },
    #[error("the log has been deleted")]
    Deleted,
    #[error(transparent)]
    Storage(#[from] Error),
}

/// Why a part of a log cannot be had.
#[derive(Debug, thiserror::Error)]
#[expect(missing_docs, reason = "the messages document the variants")]
pub enum ReadError {
    #[error("offset {offset} is out of range; use one from {start} to {end}")]
    OutOfRange { offset: Offset, start: Offset, end: Offset },
    #[error("the log has been deleted")]
    Deleted,
    #[error("{0}")]
    Damaged(Box<Damage>),
    #[error(transparent)]
    Storage(#[from] Error),
}

impl AppendError {
    /// As an embedder sees it, who appends only batches that the crate has built for the log in `folder`.
    pub(crate) fn plain(self, folder: &Path) -> Error {
        match self {
            Self::Deleted => Error::Deleted { path: folder.to_owned() },
            Self::Storage(error) => error,
            unexpected => Error::damaged(folder, unexpected),
        }
    }
}

impl ReadError {
    /// As an embedder sees it, for the log in `folder`.
    pub(crate) fn plain(self, folder: &Path) -> Error {
        match self {
            Self::OutOfRange { offset, start, end } => {
                Error::OutOfRange { offset: offset.0 as u64, start: start.0 as u64, end: end.0 as u64 }
            }
            Self::Deleted => Error::Deleted { path: folder.to_owned() },
            Self::Damaged(damage) => Error::damaged(&damage.path, damage.reason),
            Self::Storage(error) => error,
        }
    }
}

/// Names the file in an I/O error.
pub(crate) trait At<T> {
    fn at(self, path: &Path) -> Result<T>;
}

impl<T> At<T> for io::Result<T> {
    fn at(self, path: &Path) -> Result<T> {
        self.map_err(|error| Error::io(path, error))
    }
}
