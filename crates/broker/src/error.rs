//! Why a broker cannot start, or cannot go on.

use std::io;
use std::path::PathBuf;

use kampa_config::Endpoint;
use kampa_protocol::Offset;
use kampa_quorum::{QuorumError, Unavailable};

/// A fault that stops the broker.
#[derive(Debug, thiserror::Error)]
#[expect(missing_docs, reason = "each message says what its variant and fields mean")]
pub enum BrokerError {
    #[error("{address} is already in use; stop the program that has the port, or choose another in the settings")]
    PortTaken { address: Endpoint },
    #[error("cannot listen on {address}: {error}; give `listeners` an address of this machine and a port it may use")]
    Listen { address: Endpoint, error: io::Error },
    #[error(
        "{data_dir:?} belongs to a cluster, but {metadata_dir:?} has no metadata log, and nothing has been changed; \
         put the folder that holds kampa-metadata back in log.dirs or metadata.log.dir, or restore it from a backup"
    )]
    MetadataMissing { data_dir: PathBuf, metadata_dir: PathBuf },
    #[error(
        "{dir:?} is one of this broker's log directories, but is no longer in log.dirs; \
         put it back, or to give up its records, move the folder away"
    )]
    DirectoryLeftOut { dir: PathBuf },
    #[error(
        "{:?}, which ends at offset {}, and {:?}, which ends at {}, are copies of one partition; \
         move away the one whose records you can spare",
        first.0, first.1, second.0, second.1
    )]
    DuplicatePartition { first: (PathBuf, Offset), second: (PathBuf, Offset) },
    #[error(transparent)]
    Storage(#[from] kampa_storage::Error),
    #[error(transparent)]
    Quorum(#[from] QuorumError),
    #[error(transparent)]
    Controller(#[from] Unavailable),
}

impl BrokerError {
    /// Whether the node has only had to set its metadata aside, and joins as a new controller when it is next started.
    pub fn is_cured_by_restart(&self) -> bool {
        matches!(self, Self::Quorum(QuorumError::Superseded(_)))
    }
}
