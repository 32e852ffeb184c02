//! Kafka's wire protocol: frames, messages, record batches and compression.

mod ids;

pub use ids::{BrokerId, LeaderEpoch, Offset, PartitionId, ProducerId, Timestamp, Uuid};
