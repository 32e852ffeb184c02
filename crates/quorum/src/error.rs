//! Why the quorum cannot start or go on.

use std::io;
use std::path::PathBuf;

use kampa_protocol::BrokerId;

/// A fault that stops the quorum.
#[derive(Debug, thiserror::Error)]
#[expect(missing_docs, reason = "each message says what its variant and fields mean")]
pub enum QuorumError {
    #[error("{dir:?} is locked by another process; stop that process or choose another folder")]
    Locked { dir: PathBuf },
    #[error("{dir:?} belongs to node {found}, but node.id is {wanted}; correct node.id or choose another folder")]
    WrongNode { dir: PathBuf, found: BrokerId, wanted: BrokerId },
    #[error("{path:?} is damaged at byte {position}; it has not been changed, so restore it from a backup")]
    Damaged { path: PathBuf, position: usize },
    #[error("{path:?} cannot be read by this build ({cause}); run the release that wrote it, or a newer one")]
    Unreadable { path: PathBuf, cause: String },
    #[error("{path:?} is missing, though the files beside it depend on it; restore it from a backup")]
    Missing { path: PathBuf },
    #[error("cannot use {path:?}: {source}; check the folder's permissions and the disk")]
    Io { path: PathBuf, source: io::Error },
    #[error("the metadata log has stopped ({0}); check the disk, then start the broker again")]
    Stopped(String),
}

impl QuorumError {
    pub(crate) fn stopped(cause: impl ToString) -> Self {
        Self::Stopped(cause.to_string())
    }
}

/// The quorum has stopped, so a change may or may not have been committed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("The controller has stopped; the change may or may not have been made.")]
pub struct Unavailable;
