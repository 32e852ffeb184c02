//! How a seed can fail.

/// A promise that the broker did not keep.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Breach {
    /// A record that was acknowledged or read is gone, or another has its offset.
    RecordLost,
    /// The log holds a record twice, out of order, or after its deletion.
    LogWrong,
    /// A replica that lacks committed records could have been elected, or was.
    UnsafeReplica,
    /// A committed offset or a group's assignment has been forgotten.
    GroupStateLost,
    /// A topic's creation or deletion has been undone.
    TopicChangeLost,
    /// Two producers were given one id.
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
