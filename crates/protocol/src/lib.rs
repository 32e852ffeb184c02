//! Kafka's wire protocol: frames, messages, record batches and compression.
//!
//! It serves clients, brokers and proxies alike, and does no I/O. Record data is never copied to decode it, and no
//! input makes it panic or allocate without bound.
//!
//! - [`frame`] cuts a stream of bytes into requests or responses, and writes them.
//! - [`messages`](mod@messages) has each API's request and response, in every version.
//! - [`batch`] builds, reads and validates the record batches that Produce and Fetch carry.
//! - [`messages!`] declares structs of your own in the same encoding.
//!
//! ```
//! use bytes::BytesMut;
//! use kampa_protocol::frame::{self, RequestFrame};
//! use kampa_protocol::messages::heartbeat::{HeartbeatRequest, HeartbeatResponse};
//! use kampa_protocol::{ApiKey, Encoder, ErrorCode};
//!
//! // A client writes a request, with correlation id 1 and in version 4.
//! let mut client = Encoder::new();
//! let request = HeartbeatRequest { group_id: "billing".into(), ..Default::default() };
//! frame::write_request(&mut client, 1, None, 4, &request);
//!
//! // A broker reads it, and answers in the same version.
//! let mut received = BytesMut::from(client.bytes());
//! let mut broker = Encoder::new();
//! while let Some(bytes) = frame::split(&mut received, 1 << 20)? {
//!     let frame = RequestFrame::parse(bytes)?;
//!     assert_eq!(frame.header.api_key, ApiKey::HEARTBEAT);
//!     assert_eq!(frame.decode::<HeartbeatRequest>()?.group_id, "billing");
//!
//!     let response = HeartbeatResponse { error_code: ErrorCode::UNKNOWN_MEMBER_ID, ..Default::default() };
//!     let header = &frame.header;
//!     frame::write_response::<HeartbeatRequest>(&mut broker, header.correlation_id, header.api_version, &response);
//! }
//! assert_eq!(broker.bytes(), [0, 0, 0, 12, 0, 0, 0, 1, 0, 0, 0, 0, 0, 0, 25, 0]);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod api_key;
pub mod batch;
pub mod codec;
mod compression;
mod error_code;
pub mod frame;
mod ids;
pub mod messages;
mod uuid;
mod varint;

pub use api_key::ApiKey;
pub use codec::{DecodeError, Encoder, Gap, Message, Records, Request, UnknownTags};
pub use error_code::ErrorCode;
pub use frame::RequestHeader;
pub use ids::{BrokerId, LeaderEpoch, Offset, PartitionId, ProducerId, Timestamp};
pub use uuid::{ParseUuidError, Uuid};

/// The protocol's string. A short one is stored inline, and none keeps alive the buffer that it was read from.
pub type Str = smol_str::SmolStr;

/// What Kafka calls its metadata log, in DescribeQuorum and on disk. No topic may take this name.
pub const METADATA_TOPIC: &str = "__cluster_metadata";
