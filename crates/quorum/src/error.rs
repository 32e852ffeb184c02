//! Why the quorum cannot start or go on.

use std::path::{Path, PathBuf};

use kampa_client::Address;
use kampa_protocol::{BrokerId, Str, Uuid};

/// A fault that stops the quorum.
#[derive(Debug, thiserror::Error)]
#[expect(missing_docs, reason = "each message says what its variant and fields mean")]
pub enum QuorumError {
    #[error(transparent)]
    Storage(#[from] kampa_storage::Error),
    #[error("{path:?} cannot be read by this build ({cause}); run the release that wrote it, or a newer one")]
    Unreadable { path: PathBuf, cause: String },
    #[error(
        "{path:?} is damaged: {reason}; a controller that lists others copies their metadata when it starts, \
         and a sole one needs that folder restored from a backup, and then `kampa recover-quorum`"
    )]
    Damaged { path: PathBuf, reason: String },
    #[error(
        "{dir:?} holds no metadata of a cluster; choose a controller that has kept its folder, or restore a backup"
    )]
    NothingToRecover { dir: PathBuf },
    #[error(
        "the controller at {0} is running, and may have later metadata, which would be lost; \
         stop every controller, and compare what each has"
    )]
    StillRunning(Address),
    #[error("this controller's metadata is set aside, since {0}; start it again, and it joins as a new controller")]
    Superseded(&'static str),
    #[error(
        "the controller at {other} lists {theirs}, and this one lists {ours}; \
         give every node of a new cluster the same controller.quorum.voters, or the same server lines"
    )]
    ListsDiffer { other: Address, ours: String, theirs: String },
    #[error(
        "this node's metadata log belongs to cluster {found}, and the listed controllers to {expected}; \
         list that cluster's controllers, or choose another data directory"
    )]
    WrongCluster { found: Uuid, expected: Uuid },
    #[error("none of the listed controllers is this node; list the address of its controller listener")]
    NotListed,
    #[error(
        "this controller has been removed from the quorum; \
         give it the roles and listeners of a plain broker, or remove its kampa-metadata folder to have it join again"
    )]
    Removed,
    #[error("another running controller has node.id {0}; give each node its own")]
    DuplicateId(BrokerId),
    #[error(
        "{0} is a real ZooKeeper, whose protocol Kampa does not speak; \
         stop it, and run `kampa serve` on its properties file instead"
    )]
    RealZooKeeper(Address),
    #[error("the controller has refused this node: {0}")]
    Refused(Str),
    #[error("the metadata log has stopped ({0}); check the disk, then start the broker again")]
    Stopped(String),
}

impl QuorumError {
    pub(crate) fn unreadable(path: &Path, cause: impl ToString) -> Self {
        Self::Unreadable { path: path.into(), cause: cause.to_string() }
    }

    pub(crate) fn stopped(cause: impl ToString) -> Self {
        Self::Stopped(cause.to_string())
    }
}

/// No active controller answered, so a change may or may not have been committed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("No controller has answered; the change may or may not have been made.")]
pub struct Unavailable;
