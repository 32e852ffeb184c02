//! Why a connector stops.

use std::io;
use std::path::PathBuf;
use std::time::Duration;

use kampa_client::producer::ProduceError;
use kampa_client::{ClientError, TopicPartition};
use kampa_protocol::Offset;

/// Whatever goes wrong in a connector's own code. It stops that connector.
pub type ConnectorError = Box<dyn std::error::Error + Send + Sync>;

/// Why a connector stopped, or a worker could not start.
#[derive(Debug, thiserror::Error)]
#[expect(missing_docs, reason = "each message says what its variant and fields mean")]
pub enum Error {
    #[error(transparent)]
    Connector(#[from] ConnectorError),
    #[error(transparent)]
    Client(#[from] ClientError),
    #[error("a record cannot be sent: {0}")]
    Produce(#[from] ProduceError),
    #[error("cannot convert offset {offset} of {partition}: {reason}; or skip such records with errors.tolerance=all")]
    Unconvertible { partition: TopicPartition, offset: Offset, reason: String },
    #[error("an earlier sync failed, so nothing more is committed; check the disk, and start the connector again")]
    Unsynced,
    #[error("its place was not stored within {patience:?} of the stop, so records may be repeated; check the brokers")]
    StopTimedOut { patience: Duration },
    #[error("cannot keep offsets in {path:?}: {cause}; check offset.storage.file.filename")]
    OffsetFile { path: PathBuf, cause: io::Error },
    #[error("another worker keeps its offsets in {path:?}; stop it, or change offset.storage.file.filename")]
    OffsetFileInUse { path: PathBuf },
    #[error("{path:?} is damaged, or was written by Kafka's worker; remove it to start every source afresh")]
    ForeignOffsetFile { path: PathBuf },
}

/// The [`ConnectorError`] of a sink whose standard output nobody reads any more, as after `head`.
#[derive(Debug, thiserror::Error)]
#[error("standard output has been closed")]
pub struct ClosedPipe;

/// Names the file that an operation failed on.
pub(crate) fn file_error(verb: &str, path: &std::path::Path, cause: &io::Error) -> ConnectorError {
    format!("cannot {verb} {path:?}: {cause}; check the connector's `file`").into()
}
