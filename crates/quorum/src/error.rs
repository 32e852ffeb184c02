//! Why the quorum cannot start or go on.

use std::path::PathBuf;

/// A fault that stops the quorum.
#[derive(Debug, thiserror::Error)]
#[expect(missing_docs, reason = "each message says what its variant and fields mean")]
pub enum QuorumError {
    #[error(transparent)]
    Storage(#[from] kampa_storage::Error),
    #[error("{path:?} cannot be read by this build ({cause}); run the release that wrote it, or a newer one")]
    Unreadable { path: PathBuf, cause: String },
    #[error("{path:?} is missing, though the files beside it depend on it; restore it from a backup")]
    Missing { path: PathBuf },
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
