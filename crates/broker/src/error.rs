//! Why a broker cannot start, or cannot go on.

use std::io;
use std::path::PathBuf;

use kampa_config::Endpoint;
use kampa_quorum::{QuorumError, Unavailable};

/// A fault that stops the broker.
#[derive(Debug, thiserror::Error)]
#[expect(missing_docs, reason = "each message says what its variant and fields mean")]
pub enum BrokerError {
    #[error("{address} is already in use; stop the program that has the port, or choose another in `listeners`")]
    PortTaken { address: Endpoint },
    #[error("cannot listen on {address}: {error}; give `listeners` an address of this machine and a port it may use")]
    Listen { address: Endpoint, error: io::Error },
    #[error(
        "{data_dir:?} belongs to a cluster, but {metadata_dir:?} has no metadata log, and nothing has been changed; \
         correct metadata.log.dir or the order of log.dirs, or empty the folders to start afresh"
    )]
    MetadataMissing { data_dir: PathBuf, metadata_dir: PathBuf },
    #[error("{first:?} and {second:?} hold the same partition; remove the copy that is out of date")]
    DuplicatePartition { first: PathBuf, second: PathBuf },
    #[error(transparent)]
    Storage(#[from] kampa_storage::Error),
    #[error(transparent)]
    Quorum(#[from] QuorumError),
    #[error(transparent)]
    Controller(#[from] Unavailable),
}
