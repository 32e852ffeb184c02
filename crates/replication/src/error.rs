//! Why a partition cannot serve a request.

use std::sync::Arc;

use kampa_protocol::{BrokerId, LeaderEpoch, Offset};
use kampa_storage::{AppendError, Damage, EpochEnd, ReadError};

/// Why a partition cannot serve a request.
#[derive(Clone, Debug, thiserror::Error)]
#[expect(missing_docs, reason = "each message says what its variant and fields mean")]
pub enum PartitionError {
    #[error("the cluster has no such topic or partition")]
    Unknown,
    #[error("the cluster has no topic with this id")]
    UnknownTopicId,
    #[error("this broker does not lead the partition; refresh the metadata")]
    NotLeader,
    #[error("the partition's disk has failed or hung, or its folder could not be created; see the broker's log")]
    Offline,
    #[error("the broker's disk is full; delete topics or records, shorten their retention, or enlarge the disk")]
    NoRoom,
    #[error("the partition is changing log directories; try again")]
    Moving,
    #[error("leader epoch {found} has given way to {current}; refresh the metadata")]
    FencedEpoch { found: LeaderEpoch, current: LeaderEpoch },
    #[error("leader epoch {found} is ahead of this broker's, {current}; try again")]
    FutureEpoch { found: LeaderEpoch, current: LeaderEpoch },
    #[error("the offset is outside the log, which starts at {start}")]
    OutOfRange { start: Offset },
    #[error("the follower's log differs from the leader's, where epoch {} ends at {}", .0.epoch, .0.end)]
    Diverged(EpochEnd),
    #[error("broker {0} has a replica in the consumer's rack; read from there")]
    NearerReplica(BrokerId),
    #[error("the follower's broker has registered again since this process did")]
    StaleBroker,
    #[error("the replication throttle has been reached; try again")]
    Throttled,
    #[error("fewer replicas are in sync than min.insync.replicas asks for; start the missing brokers")]
    NotEnoughReplicas,
    #[error("the records were appended, but fewer replicas are now in sync than min.insync.replicas asks for")]
    NotEnoughReplicasAfterAppend,
    #[error("the records were appended, but the in-sync replicas did not all confirm them in time")]
    TimedOut,
    #[error("the transaction has ended, so it takes no more records; begin another")]
    TransactionOver,
    #[error("the new leader does not know yet how much has been committed; try again")]
    OffsetNotAvailable,
    #[error("{0}; it is being repaired from another replica")]
    Damaged(Box<Damage>),
    #[error("{0}, and no replica has a good copy; read on after those offsets")]
    Lost(Box<Damage>),
    #[error(transparent)]
    Refused(Arc<AppendError>),
    #[error(transparent)]
    Storage(Arc<kampa_storage::Error>),
}

impl From<AppendError> for PartitionError {
    fn from(error: AppendError) -> Self {
        match error {
            AppendError::Deleted | AppendError::StaleLeaderEpoch { .. } => Self::NotLeader,
            AppendError::Storage(error) => Self::Storage(Arc::new(error)),
            refusal => Self::Refused(Arc::new(refusal)),
        }
    }
}

impl From<ReadError> for PartitionError {
    fn from(error: ReadError) -> Self {
        match error {
            ReadError::OutOfRange { start, .. } => Self::OutOfRange { start },
            ReadError::Deleted => Self::NotLeader,
            ReadError::Damaged(damage) if damage.is_lost => Self::Lost(damage),
            ReadError::Damaged(damage) => Self::Damaged(damage),
            ReadError::Storage(error) => Self::Storage(Arc::new(error)),
        }
    }
}
