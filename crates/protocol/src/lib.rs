#![doc = include_str!("../README.md")]

pub mod any;
mod api_key;
pub mod batch;
#[doc(hidden)]
pub mod codec;
mod compression;
mod error_code;
pub mod frame;
mod ids;
pub mod messages;
mod node_ids;
mod uuid;
mod varint;

pub use api_key::ApiKey;
pub use bytes;
#[doc(inline)]
pub use codec::{
    DecodeError, ELEMENTS_MAX, Encoder, Gap, Message, Problem, Records, Request, STRING_LEN_MAX, UnknownTags,
};
pub use error_code::ErrorCode;
pub use frame::RequestHeader;
pub use ids::{BrokerId, LeaderEpoch, Offset, PartitionId, ProducerId, Timestamp};
pub use node_ids::NodeIds;
pub use uuid::{ParseUuidError, Uuid};

/// The protocol's string. A short one is stored inline, and none keeps alive the buffer that it was read from.
pub type Str = smol_str::SmolStr;

/// What Kafka calls its metadata log, in DescribeQuorum and on disk. No topic may take this name.
pub const METADATA_TOPIC: &str = "__cluster_metadata";
