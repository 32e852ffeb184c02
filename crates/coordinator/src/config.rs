//! The broker's settings that groups obey.

use std::time::Duration;

use kampa_config::{Assignor, MigrationPolicy};

/// Limits and delays for every group of a shard. The defaults are Kafka's.
///
/// The timing of the consumer protocol can differ from group to group, and comes from the cluster's image.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct GroupConfig {
    /// `group.initial.rebalance.delay.ms`: how long an empty group waits for more members after the first.
    pub initial_rebalance_delay: Duration,
    /// `group.min.session.timeout.ms`, inclusive.
    pub min_session_timeout: Duration,
    /// `group.max.session.timeout.ms`, inclusive.
    pub max_session_timeout: Duration,
    /// `group.max.size`: the most members that a classic group admits.
    pub max_size: usize,
    /// `group.consumer.max.size`: the most members that a group of the consumer protocol admits.
    pub consumer_max_size: usize,
    /// `group.consumer.assignors`, the default first.
    pub assignors: Vec<Assignor>,
    /// `group.consumer.migration.policy`
    pub migration_policy: MigrationPolicy,
    /// `offsets.retention.minutes`: how long offsets outlive their use.
    pub offsets_retention: Duration,
    /// `offset.metadata.max.bytes`. Despite its name, Kafka counts UTF-16 code units, and so does this.
    pub offset_metadata_max_bytes: usize,
    /// The most that a group's members and assignments may take, which must fit in a segment.
    pub record_bytes_max: usize,
}

impl Default for GroupConfig {
    fn default() -> Self {
        Self {
            initial_rebalance_delay: Duration::from_secs(3),
            min_session_timeout: Duration::from_secs(6),
            max_session_timeout: Duration::from_mins(30),
            max_size: i32::MAX as usize,
            consumer_max_size: i32::MAX as usize,
            assignors: vec![Assignor::Uniform, Assignor::Range],
            migration_policy: MigrationPolicy { upgrade: true, downgrade: true },
            offsets_retention: Duration::from_hours(7 * 24),
            offset_metadata_max_bytes: 4096,
            record_bytes_max: 100_000_000,
        }
    }
}
