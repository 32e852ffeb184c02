//! Frames: on a connection, every request and response is a four-byte size, a header and a message.
//!
//! A header ends with tagged fields exactly when its message is in a flexible version. So a frame is read in two
//! steps: first the header's fixed part, which says what the message is, and then the rest, by the message's type.
//! Kafka defines no tags for headers. Any that arrive are skipped here, and kept by [`any`](crate::any).

use bytes::{Buf, Bytes, BytesMut};

use crate::codec::{Decoder, Field, Format, Nullable, check_version};
use crate::{ApiKey, DecodeError, Encoder, Message, Request, Str, UnknownTags};

/// The bytes of the size that opens a frame, which the size does not count.
pub const PREFIX_LEN: usize = 4;

/// A size prefix that is negative or above the limit. Nothing more can be read from the connection.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error(
    "a frame claims {claimed} bytes, and the limit is {size_max}; \
     either the peer is speaking another protocol, such as TLS or HTTP, or it must send less at a time"
)]
pub struct FrameError {
    /// The size in the prefix.
    pub claimed: i32,
    /// The largest size that was allowed.
    pub size_max: usize,
}

/// The size of the frame at the start of `buffer`, not counting its prefix, or `None` until the prefix has arrived.
#[inline]
pub fn size(buffer: &[u8], size_max: usize) -> Result<Option<usize>, FrameError> {
    let Some(&prefix) = buffer.first_chunk() else { return Ok(None) };
    let claimed = i32::from_be_bytes(prefix);
    usize::try_from(claimed).ok().filter(|&size| size <= size_max).map(Some).ok_or(FrameError { claimed, size_max })
}

/// Takes the first frame out of `buffer`, without its prefix, or returns `None` until all of it has arrived.
#[inline]
pub fn split(buffer: &mut BytesMut, size_max: usize) -> Result<Option<Bytes>, FrameError> {
    let size = size(buffer, size_max)?.filter(|&size| size <= buffer.len() - PREFIX_LEN);
    Ok(size.map(|size| {
        buffer.advance(PREFIX_LEN);
        buffer.split_to(size).freeze()
    }))
}

/// What every request says about itself.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct RequestHeader {
    /// The API.
    pub api_key: ApiKey,
    /// The version of the request, which its response shares.
    pub api_version: i16,
    /// The client's number for the request, which its response repeats.
    pub correlation_id: i32,
    /// The client's `client.id`.
    pub client_id: Option<Str>,
}

/// A request whose header has been read. That works for any API and version, known or not.
#[derive(Clone, Debug)]
pub struct RequestFrame {
    /// The header.
    pub header: RequestHeader,
    rest: Bytes,
}

impl RequestFrame {
    /// Reads the header of `frame`, which comes without its size prefix.
    pub fn parse(mut frame: Bytes) -> Result<Self, DecodeError> {
        let mut decoder = Decoder::new(&frame);
        let header = RequestHeader {
            api_key: decoder.header_field("RequestHeader.api_key")?,
            api_version: decoder.header_field("RequestHeader.api_version")?,
            correlation_id: decoder.header_field("RequestHeader.correlation_id")?,
            client_id: decoder.header_field("RequestHeader.client_id")?,
        };
        frame.advance(decoder.position());
        Ok(Self { header, rest: frame })
    }

    /// Reads the message, as the type that the caller has chosen by the header's API key.
    pub fn decode<R: Request>(&self) -> Result<R, DecodeError> {
        self.decode_with_tags(&mut UnknownTags::default())
    }

    pub(crate) fn decode_with_tags<R: Request>(&self, header_tags: &mut UnknownTags) -> Result<R, DecodeError> {
        let version = self.header.api_version;
        decode_rest(&self.rest, R::is_flexible(version).then_some(header_tags), version)
    }
}

/// A response whose header has been read.
#[derive(Clone, Debug)]
pub struct ResponseFrame {
    /// The number of the request that it answers.
    pub correlation_id: i32,
    rest: Bytes,
}

impl ResponseFrame {
    /// Reads the header of `frame`, which comes without its size prefix.
    pub fn parse(mut frame: Bytes) -> Result<Self, DecodeError> {
        let mut decoder = Decoder::new(&frame);
        let correlation_id = decoder.header_field("ResponseHeader.correlation_id")?;
        frame.advance(decoder.position());
        Ok(Self { correlation_id, rest: frame })
    }

    /// Reads the message, as the response to an `R` that was sent in `version`.
    ///
    /// A broker that finds an ApiVersions request too new answers it in version 0, so on an error try that.
    pub fn decode<R: Request>(&self, version: i16) -> Result<R::Response, DecodeError> {
        self.decode_with_tags::<R>(version, &mut UnknownTags::default())
    }

    pub(crate) fn decode_with_tags<R: Request>(
        &self,
        version: i16,
        header_tags: &mut UnknownTags,
    ) -> Result<R::Response, DecodeError> {
        decode_rest(&self.rest, response_header_has_tags::<R>(version).then_some(header_tags), version)
    }
}

/// Appends a whole request frame.
pub fn write_request<R: Request>(
    encoder: &mut Encoder,
    correlation_id: i32,
    client_id: Option<&Str>,
    version: i16,
    request: &R,
) {
    write_request_with_tags(encoder, correlation_id, client_id, version, &UnknownTags::default(), request);
}

pub(crate) fn write_request_with_tags<R: Request>(
    encoder: &mut Encoder,
    correlation_id: i32,
    client_id: Option<&Str>,
    version: i16,
    header_tags: &UnknownTags,
    request: &R,
) {
    encoder.with_size_prefix(|encoder| {
        R::KEY.write(encoder, Format::HEADER);
        version.write(encoder, Format::HEADER);
        correlation_id.write(encoder, Format::HEADER);
        Str::write_nullable(client_id, encoder, Format::HEADER);
        encode_rest(encoder, R::is_flexible(version).then_some(header_tags), version, request);
    });
}

/// Appends a whole frame that answers an `R`. Its size counts any detached records.
pub fn write_response<R: Request>(encoder: &mut Encoder, correlation_id: i32, version: i16, response: &R::Response) {
    write_response_with_tags::<R>(encoder, correlation_id, version, &UnknownTags::default(), response);
}

pub(crate) fn write_response_with_tags<R: Request>(
    encoder: &mut Encoder,
    correlation_id: i32,
    version: i16,
    header_tags: &UnknownTags,
    response: &R::Response,
) {
    encoder.with_size_prefix(|encoder| {
        correlation_id.write(encoder, Format::HEADER);
        encode_rest(encoder, response_header_has_tags::<R>(version).then_some(header_tags), version, response);
    });
}

/// A client reads ApiVersions' response before it knows what the broker speaks, so that header never changes.
fn response_header_has_tags<R: Request>(version: i16) -> bool {
    R::KEY != ApiKey::API_VERSIONS && R::Response::is_flexible(version)
}

fn decode_rest<M: Message>(
    rest: &Bytes,
    header_tags: Option<&mut UnknownTags>,
    version: i16,
) -> Result<M, DecodeError> {
    // Nothing is known about the header of an unsupported version, and the version is the better complaint.
    check_version::<M>(version)?;
    let mut decoder = Decoder::new(rest);
    if let Some(tags) = header_tags {
        decoder.tagged_fields(tags, |_, _| None).map_err(|error| error.within("header"))?;
    }
    decoder.message(version)
}

fn encode_rest(encoder: &mut Encoder, header_tags: Option<&UnknownTags>, version: i16, message: &impl Message) {
    match header_tags {
        Some(tags) if tags.is_empty() => encoder.no_tagged_fields(),
        Some(tags) => encoder.tagged_fields(&mut [], tags),
        None => {}
    }
    message.encode(encoder, version);
}
