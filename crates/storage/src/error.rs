//! What can go wrong, by area: the directory, an append, a read.

use std::io;
use std::path::{Path, PathBuf};

use kampa_protocol::batch::BatchError;
use kampa_protocol::{BrokerId, LeaderEpoch, Offset, ProducerId, Uuid};

pub(crate) type Result<T, E = Error> = std::result::Result<T, E>;

/// A failure of a log directory or of one of its files.
#[derive(Debug, thiserror::Error)]
#[expect(missing_docs, reason = "the messages document the variants")]
#[non_exhaustive]
pub enum Error {
    #[error("cannot use {path:?}: {error}; check the path and its permissions, the disk and its free space")]
    Io { path: PathBuf, error: io::Error },
    #[error("{dir:?} is locked by another process; stop that process or choose another data directory")]
    Locked { dir: PathBuf },
    #[error("{dir:?} holds Apache Kafka's data, which Kampa leaves untouched; choose another data directory")]
    BelongsToKafka { dir: PathBuf },
    #[error("{dir:?} belongs to cluster {found}, not {expected}; join that cluster or choose another data directory")]
    WrongCluster { dir: PathBuf, found: Uuid, expected: Uuid },
    #[error("{dir:?} belongs to node {found}, not {expected}; set node.id={found} or choose another data directory")]
    WrongNode { dir: PathBuf, found: BrokerId, expected: BrokerId },
    #[error("{path:?} has format {found} but this build reads up to {supported}; run a newer build")]
    FormatTooNew { path: PathBuf, found: u16, supported: u16 },
    #[error("{path:?} is damaged: {reason}; nothing was discarded, so restore it from a backup or another replica")]
    Damaged { path: PathBuf, reason: String },
    #[error(
        "{name:?} cannot name a partition; use a topic of 1 to 249 letters, digits, '.', '_' or '-', \
         and an index of 0 or more"
    )]
    BadName { name: String },
    #[error("{path:?} already holds something else; delete that log, or move the folder away")]
    FolderTaken { path: PathBuf },
    #[error("{dir:?} takes no more writes after an earlier failure, so reopen it once that is fixed: {cause}")]
    Failed { dir: PathBuf, cause: String },
    #[error("{dir:?} has been closed; open it again")]
    Closed { dir: PathBuf },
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
    #[error(transparent)]
    Storage(#[from] Error),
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
