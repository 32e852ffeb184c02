//! Kafka's error code for each of the errors of the layers below.

use kampa_config::AlterError;
use kampa_coordinator::{CoordinatorError, transactions};
use kampa_metadata::{
    ElectionError, FeatureError, NameError, PlacementError, ReassignError, RetireError, TopicError, ValueTooLong,
};
use kampa_protocol::batch::ValidationError;
use kampa_protocol::{ErrorCode, Str};
use kampa_quorum::{Unavailable, VoterError};
use kampa_replication::PartitionError;
use kampa_replication::fetch::SessionError;
use kampa_storage::AppendError;

/// An error that has a code on the wire.
pub(crate) trait WireError: std::error::Error {
    fn code(&self) -> ErrorCode;
}

/// An error as a response carries it.
#[derive(Clone, Debug)]
pub(super) struct Refusal {
    pub(super) code: ErrorCode,
    pub(super) message: Str,
}

impl Refusal {
    pub(super) fn new(code: ErrorCode, message: impl Into<Str>) -> Self {
        Self { code, message: message.into() }
    }

    pub(super) fn invalid_request(message: impl Into<Str>) -> Self {
        Self::new(ErrorCode::INVALID_REQUEST, message)
    }

    /// The error code and the error message that stand for an outcome.
    pub(super) fn fields<T>(outcome: &Result<T, Self>) -> (ErrorCode, Option<Str>) {
        outcome
            .as_ref()
            .map_or_else(|refusal| (refusal.code, Some(refusal.message.clone())), |_| (ErrorCode::NONE, None))
    }
}

impl<E: WireError> From<E> for Refusal {
    fn from(error: E) -> Self {
        Self::new(error.code(), error.to_string())
    }
}

impl WireError for PartitionError {
    fn code(&self) -> ErrorCode {
        match self {
            Self::Unknown => ErrorCode::UNKNOWN_TOPIC_OR_PARTITION,
            Self::UnknownTopicId => ErrorCode::UNKNOWN_TOPIC_ID,
            Self::NotLeader | Self::Moving | Self::NearerReplica(_) => ErrorCode::NOT_LEADER_OR_FOLLOWER,
            Self::FencedEpoch { .. } => ErrorCode::FENCED_LEADER_EPOCH,
            Self::FutureEpoch { .. } => ErrorCode::UNKNOWN_LEADER_EPOCH,
            Self::OutOfRange { .. } | Self::Diverged(_) => ErrorCode::OFFSET_OUT_OF_RANGE,
            Self::StaleBroker => ErrorCode::STALE_BROKER_EPOCH,
            Self::Throttled => ErrorCode::THROTTLING_QUOTA_EXCEEDED,
            Self::NotEnoughReplicas => ErrorCode::NOT_ENOUGH_REPLICAS,
            Self::NotEnoughReplicasAfterAppend => ErrorCode::NOT_ENOUGH_REPLICAS_AFTER_APPEND,
            Self::TimedOut => ErrorCode::REQUEST_TIMED_OUT,
            Self::TransactionOver => ErrorCode::INVALID_TXN_STATE,
            Self::OffsetNotAvailable => ErrorCode::OFFSET_NOT_AVAILABLE,
            Self::Refused(refusal) => refusal.code(),
            Self::Offline | Self::NoRoom | Self::Damaged(_) | Self::Storage(_) => ErrorCode::KAFKA_STORAGE_ERROR,
            Self::Lost(_) => ErrorCode::CORRUPT_MESSAGE,
        }
    }
}

impl WireError for AppendError {
    fn code(&self) -> ErrorCode {
        match self {
            Self::OutOfOrderSequence { .. } => ErrorCode::OUT_OF_ORDER_SEQUENCE_NUMBER,
            Self::InvalidProducerEpoch { .. } => ErrorCode::INVALID_PRODUCER_EPOCH,
            Self::OutsideTransaction { .. } => ErrorCode::INVALID_TXN_STATE,
            Self::StaleCoordinator { .. } => ErrorCode::TRANSACTION_COORDINATOR_FENCED,
            Self::LargerThanSegment { .. } => ErrorCode::RECORD_LIST_TOO_LARGE,
            Self::Malformed | Self::Overlap { .. } => ErrorCode::INVALID_RECORD,
            Self::Corrupt(_) => ErrorCode::CORRUPT_MESSAGE,
            Self::StaleLeaderEpoch { .. } | Self::Deleted => ErrorCode::NOT_LEADER_OR_FOLLOWER,
            Self::Storage(_) => ErrorCode::KAFKA_STORAGE_ERROR,
        }
    }
}

impl WireError for ValidationError {
    fn code(&self) -> ErrorCode {
        self.error_code()
    }
}

impl WireError for SessionError {
    fn code(&self) -> ErrorCode {
        match self {
            Self::NotFound => ErrorCode::FETCH_SESSION_ID_NOT_FOUND,
            Self::WrongEpoch => ErrorCode::INVALID_FETCH_SESSION_EPOCH,
        }
    }
}

impl WireError for CoordinatorError {
    fn code(&self) -> ErrorCode {
        match self {
            Self::NotCoordinator => ErrorCode::NOT_COORDINATOR,
            Self::Loading => ErrorCode::COORDINATOR_LOAD_IN_PROGRESS,
            Self::TimedOut => ErrorCode::COORDINATOR_NOT_AVAILABLE,
        }
    }
}

impl WireError for transactions::Refusal {
    fn code(&self) -> ErrorCode {
        match self {
            Self::InvalidId => ErrorCode::INVALID_REQUEST,
            Self::InvalidTimeout => ErrorCode::INVALID_TRANSACTION_TIMEOUT,
            Self::UnknownProducer => ErrorCode::INVALID_PRODUCER_ID_MAPPING,
            Self::Fenced => ErrorCode::PRODUCER_FENCED,
            Self::Ending => ErrorCode::CONCURRENT_TRANSACTIONS,
            Self::InvalidState => ErrorCode::INVALID_TXN_STATE,
            Self::NotAdded => ErrorCode::TRANSACTION_ABORTABLE,
            Self::NeedsProducerId => ErrorCode::COORDINATOR_LOAD_IN_PROGRESS,
        }
    }
}

impl WireError for TopicError {
    fn code(&self) -> ErrorCode {
        match self {
            Self::BadName(_) | Self::Collides { .. } => ErrorCode::INVALID_TOPIC_EXCEPTION,
            Self::Reserved => ErrorCode::INVALID_REQUEST,
            Self::Exists(_) => ErrorCode::TOPIC_ALREADY_EXISTS,
            Self::Unknown => ErrorCode::UNKNOWN_TOPIC_OR_PARTITION,
            Self::Placement(error) => error.code(),
            Self::TooManyAtOnce => ErrorCode::POLICY_VIOLATION,
            Self::TooManyPartitions | Self::SameCount(_) | Self::Shrinks { .. } | Self::FixedCount => {
                ErrorCode::INVALID_PARTITIONS
            }
            Self::AssignmentCount { .. } => ErrorCode::INVALID_REPLICA_ASSIGNMENT,
            Self::ValueTooLong(error) => error.code(),
        }
    }
}

impl WireError for PlacementError {
    fn code(&self) -> ErrorCode {
        match self {
            Self::NoPartitions => ErrorCode::INVALID_PARTITIONS,
            Self::NoReplicas | Self::TooFewBrokers { .. } | Self::NoActiveBroker => {
                ErrorCode::INVALID_REPLICATION_FACTOR
            }
            Self::EmptyAssignment
            | Self::InactiveAssignment
            | Self::OnlyNewReplicasInSync
            | Self::UnknownBroker(_)
            | Self::RepeatedBroker(_)
            | Self::UnevenAssignment { .. } => ErrorCode::INVALID_REPLICA_ASSIGNMENT,
        }
    }
}

impl WireError for ElectionError {
    fn code(&self) -> ErrorCode {
        match self {
            Self::Unknown => ErrorCode::UNKNOWN_TOPIC_OR_PARTITION,
            Self::NotNeeded => ErrorCode::ELECTION_NOT_NEEDED,
            Self::PreferredUnavailable => ErrorCode::PREFERRED_LEADER_NOT_AVAILABLE,
            Self::NoEligibleLeader => ErrorCode::ELIGIBLE_LEADERS_NOT_AVAILABLE,
        }
    }
}

impl WireError for ReassignError {
    fn code(&self) -> ErrorCode {
        match self {
            Self::Unknown => ErrorCode::UNKNOWN_TOPIC_OR_PARTITION,
            Self::NotInProgress => ErrorCode::NO_REASSIGNMENT_IN_PROGRESS,
            Self::FactorChanges { .. } => ErrorCode::INVALID_REPLICATION_FACTOR,
            Self::InvalidAssignment(error) => error.code(),
        }
    }
}

impl WireError for RetireError {
    fn code(&self) -> ErrorCode {
        match self {
            Self::Unknown(_) => ErrorCode::BROKER_ID_NOT_REGISTERED,
            Self::Running(_) => ErrorCode::INVALID_REQUEST,
        }
    }
}

impl WireError for VoterError {
    fn code(&self) -> ErrorCode {
        match self {
            Self::NotFound { .. } | Self::NotFollowing(_) => ErrorCode::VOTER_NOT_FOUND,
            Self::Votes(_) => ErrorCode::DUPLICATE_VOTER,
            Self::Running(_) => ErrorCode::INVALID_REQUEST,
            Self::Unavailable(error) => error.code(),
        }
    }
}

impl WireError for FeatureError {
    fn code(&self) -> ErrorCode {
        ErrorCode::INVALID_UPDATE_VERSION
    }
}

impl WireError for NameError {
    fn code(&self) -> ErrorCode {
        ErrorCode::INVALID_TOPIC_EXCEPTION
    }
}

impl WireError for ValueTooLong {
    fn code(&self) -> ErrorCode {
        ErrorCode::INVALID_CONFIG
    }
}

impl WireError for AlterError {
    fn code(&self) -> ErrorCode {
        match self {
            Self::InvalidConfig(_) => ErrorCode::INVALID_CONFIG,
            Self::InvalidRequest(_) => ErrorCode::INVALID_REQUEST,
        }
    }
}

impl WireError for Unavailable {
    /// The change may have landed, so the code must not say that it failed.
    fn code(&self) -> ErrorCode {
        ErrorCode::REQUEST_TIMED_OUT
    }
}
