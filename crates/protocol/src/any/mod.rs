//! Requests and responses whose API is known only when they arrive, as in a proxy.
//!
//! What is decoded here is encoded again with the same meaning, and with every unknown tagged field. The bytes differ
//! only where the sender had a choice or made a mistake: a tagged field that spells out its default is left out, null
//! records become empty, text that is not UTF-8 is repaired, and bytes after the message are dropped.
//!
//! ```
//! use kampa_protocol::any::{AnyRequest, RequestBody};
//! use kampa_protocol::messages::heartbeat::HeartbeatRequest;
//! use kampa_protocol::{Encoder, frame};
//!
//! # let mut client = Encoder::new();
//! # frame::write_request(&mut client, 1, None, 4, &HeartbeatRequest { group_id: "billing".into(), ..Default::default() });
//! # let mut received = client.bytes().into();
//! let mut forwarded = Encoder::new();
//! while let Some(frame) = frame::split(&mut received, 1 << 20)? {
//!     let mut request = AnyRequest::decode(frame)?;
//!     if let RequestBody::Heartbeat(HeartbeatRequest { group_id, .. }) = &mut request.body {
//!         *group_id = format!("tenant-7.{group_id}").into();
//!     }
//!     request.encode(&mut forwarded);
//! }
//! assert!(String::from_utf8_lossy(forwarded.bytes()).contains("tenant-7.billing"));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod body;

pub use body::{RequestBody, ResponseBody};
use bytes::Bytes;

use crate::frame::{RequestFrame, ResponseFrame};
use crate::{ApiKey, DecodeError, ErrorCode, RequestHeader, Str, UnknownTags};

/// A whole request: its header and its message.
#[derive(Clone, Debug, PartialEq)]
pub struct AnyRequest {
    /// The version that it was read in, and will be written in.
    pub api_version: i16,
    /// The client's number for the request, which its response repeats.
    pub correlation_id: i32,
    /// The client's `client.id`.
    pub client_id: Option<Str>,
    /// The header's tagged fields.
    pub header_tags: UnknownTags,
    /// The message.
    pub body: RequestBody,
}

impl AnyRequest {
    /// Reads `frame`, which comes without its size prefix.
    ///
    /// If its API or version is [unknown](ApiKey::versions), [`RequestFrame`] can still read its header.
    #[inline]
    pub fn decode(frame: Bytes) -> Result<Self, DecodeError> {
        let (frame, mut header_tags) = (RequestFrame::parse(frame)?, UnknownTags::default());
        let body = RequestBody::decode(&frame, &mut header_tags)?;
        let RequestHeader { api_version, correlation_id, client_id, .. } = frame.header;
        Ok(Self { api_version, correlation_id, client_id, header_tags, body })
    }

    /// Whether a broker answers it. Only a Produce with `acks=0` gets no response.
    #[inline]
    pub fn expects_response(&self) -> bool {
        !matches!(&self.body, RequestBody::Produce(request) if request.acks == 0)
    }
}

/// A whole response: its header and its message.
#[derive(Clone, Debug, PartialEq)]
pub struct AnyResponse {
    /// The version that it was read in, and will be written in.
    pub api_version: i16,
    /// The number of the request that it answers.
    pub correlation_id: i32,
    /// The header's tagged fields.
    pub header_tags: UnknownTags,
    /// The message.
    pub body: ResponseBody,
}

impl AnyResponse {
    /// Reads `frame`, which comes without its size prefix, as the answer to a request of that API and version.
    ///
    /// A broker that finds an ApiVersions request too new answers in version 0, which `api_version` then shows.
    #[inline]
    pub fn decode(frame: Bytes, api_key: ApiKey, api_version: i16) -> Result<Self, DecodeError> {
        // In every version of ApiVersions, the error code follows the correlation id.
        let refused = frame.get(4..6) == Some(&ErrorCode::UNSUPPORTED_VERSION.0.to_be_bytes());
        let api_version = if api_key == ApiKey::API_VERSIONS && refused { 0 } else { api_version };
        let (frame, mut header_tags) = (ResponseFrame::parse(frame)?, UnknownTags::default());
        let body = ResponseBody::decode(&frame, api_key, api_version, &mut header_tags)?;
        Ok(Self { api_version, correlation_id: frame.correlation_id, header_tags, body })
    }
}
