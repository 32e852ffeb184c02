//! How a seed can fail.

/// A promise that the broker did not keep.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Breach {
    /// A record that was acknowledged or read is gone, or another has its offset.
    RecordLost,
    /// A consumer was sent damaged bytes that the broker should have caught, or damage was never repaired.
    RecordDamaged,
    /// The log holds a record twice, out of order, or after its deletion.
    LogWrong,
    /// A replica that lacks committed records could have been elected, or was.
    UnsafeReplica,
    /// A committed offset or a group's assignment has been forgotten.
    GroupStateLost,
    /// A topic's creation or deletion has been undone.
    TopicChangeLost,
    /// A consumer with `read_committed` was shown a record or an offset of a transaction that is open or aborted.
    AbortedRead,
    /// A part of a committed transaction is hidden or gone, or a key has lost its latest value.
    CommitLost,
    /// One part of a transaction is committed, and another aborted.
    TransactionTorn,
    /// A transaction has not ended, long after the last fault and its own timeout.
    TransactionHangs,
    /// A producer committed after it had been fenced.
    ZombieCommitted,
    /// A group's output does not hold exactly the input below its committed offsets.
    NotExactlyOnce,
    /// A replica shows a key that has been deleted.
    KeyRevived,
    /// Two members of a group owned one partition.
    TwoOwners,
    /// Two producers were given one id, or one epoch of it.
    ProducerIdReused,
    /// The broker did not start, stopped for no reason, or left a client waiting for ever.
    Unavailable,
    /// The broker or a client panicked.
    Panic,
}

/// The first thing that went wrong in a seed.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("seed {seed}: {breach:?}: {detail}")]
pub struct Failure {
    /// Replays the failure.
    pub seed: u64,
    /// What kind of thing went wrong.
    pub breach: Breach,
    /// What was expected, and what was found.
    pub detail: String,
}
