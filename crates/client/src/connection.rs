//! One connection, on which responses come in the order of their requests.

use std::io::{self, IoSlice};

use kampa_host::Host;
use kampa_protocol::batch::RecordBatch;
use kampa_protocol::frame::{self, FrameError, ResponseFrame};
use kampa_protocol::{DecodeError, Encoder, Request, Str};
use tokio::io::AsyncWriteExt;

use crate::{Address, FrameReader};

const CLIENT_ID: Str = Str::new_static("kampa");

/// Above any response that a broker sends, and far below what text from some other kind of server claims to be.
const RESPONSE_BYTES_MAX: usize = 256 << 20;

/// Why a call got no response. The connection is of no further use.
#[derive(Debug, thiserror::Error)]
#[expect(missing_docs, reason = "each message says what its variant and fields mean")]
pub enum CallError {
    #[error(transparent)]
    Io(#[from] io::Error),
    #[error(transparent)]
    Frame(#[from] FrameError),
    #[error("the response cannot be read: {0}")]
    Decode(#[from] DecodeError),
    #[error("the response to request {found} came where that to {expected} was due")]
    OutOfStep { found: i32, expected: i32 },
}

/// A connection to one server. Nothing here times out by itself.
pub struct Connection {
    stream: Box<dyn kampa_host::Connection>,
    client_id: Str,
    queued: Encoder,
    responses: FrameReader,
    last_correlation_id: i32,
}

impl Connection {
    /// Connects.
    pub async fn open(host: &dyn Host, address: &Address) -> io::Result<Self> {
        let stream = host.connect(&address.host, address.port).await?;
        Ok(Self {
            stream,
            client_id: CLIENT_ID,
            queued: Encoder::new(),
            responses: FrameReader::new(RESPONSE_BYTES_MAX),
            last_correlation_id: 0,
        })
    }

    /// This connection, with its requests sent under another `client.id`.
    #[must_use]
    pub fn named(self, client_id: Str) -> Self {
        Self { client_id, ..self }
    }

    /// Adds a request to what the next [`flush`](Self::flush) sends, and returns its correlation id.
    pub fn queue<R: Request>(&mut self, version: i16, request: &R) -> i32 {
        self.last_correlation_id = self.last_correlation_id.wrapping_add(1);
        frame::write_request(&mut self.queued, self.last_correlation_id, Some(&self.client_id), version, request);
        self.last_correlation_id
    }

    /// Sends what has been queued. If the future is dropped midway, so must the connection be.
    pub async fn flush(&mut self) -> Result<(), CallError> {
        self.stream.write_all(self.queued.bytes()).await?;
        self.queued.clear();
        Ok(())
    }

    /// Like [`flush`](Self::flush), with `batches` in the places of the detached records, and not copied.
    pub(crate) async fn flush_with(&mut self, batches: &[RecordBatch]) -> Result<(), CallError> {
        let headers: Vec<_> = batches.iter().map(|batch| batch.header.to_bytes()).collect();
        let (mut slices, mut from) = (Vec::new(), 0);
        for ((gap, header), batch) in self.queued.gaps().iter().zip(&headers).zip(batches) {
            slices.extend([&self.queued.bytes()[from..gap.at], header, &batch.body].map(IoSlice::new));
            from = gap.at;
        }
        slices.push(IoSlice::new(&self.queued.bytes()[from..]));
        let mut unsent = &mut slices[..];
        while !unsent.is_empty() {
            match self.stream.write_vectored(unsent).await? {
                0 => return Err(io::Error::from(io::ErrorKind::WriteZero).into()),
                sent => IoSlice::advance_slices(&mut unsent, sent),
            }
        }
        self.queued.clear();
        Ok(())
    }

    /// Reads the next response, which must be the one to `correlation_id`. Dropping the future loses nothing.
    pub async fn receive<R: Request>(&mut self, version: i16, correlation_id: i32) -> Result<R::Response, CallError> {
        let frame = ResponseFrame::parse(self.responses.next(&mut *self.stream).await?)?;
        if frame.correlation_id != correlation_id {
            return Err(CallError::OutOfStep { found: frame.correlation_id, expected: correlation_id });
        }
        Ok(frame.decode::<R>(version)?)
    }

    /// Sends a request and reads its response.
    pub async fn call<R: Request>(&mut self, version: i16, request: &R) -> Result<R::Response, CallError> {
        let correlation_id = self.queue(version, request);
        self.flush().await?;
        self.receive::<R>(version, correlation_id).await
    }
}
