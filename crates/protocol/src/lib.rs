//! Kafka's wire protocol: frames, messages, record batches and compression.

pub mod batch;
mod compression;
mod ids;
mod uuid;
mod varint;

pub use ids::{BrokerId, LeaderEpoch, Offset, PartitionId, ProducerId, Timestamp};
pub use uuid::{ParseUuidError, Uuid};

/// The protocol's string. A short one is stored inline, and none keeps alive the buffer that it was read from.
pub type Str = smol_str::SmolStr;
