//! A blocking connection that sends exactly what it is told to.

use std::io::{self, Read, Write};
use std::net::TcpStream;

use kampa_protocol::frame::{self, ResponseFrame};
use kampa_protocol::messages::metadata::MetadataRequest;
use kampa_protocol::{Encoder, Request};

use crate::process::PATIENCE;
use crate::requests;

/// One connection to a broker.
pub struct Client {
    stream: TcpStream,
    sent: i32,
}

impl Client {
    /// Connects to `HOST:PORT`.
    pub fn connect(address: &str) -> io::Result<Self> {
        let stream = TcpStream::connect(address)?;
        stream.set_nodelay(true)?;
        stream.set_read_timeout(Some(PATIENCE))?;
        Ok(Self { stream, sent: 0 })
    }

    /// Sends a request, and returns its correlation id.
    pub fn send<R: Request>(&mut self, version: i16, request: &R) -> io::Result<i32> {
        self.sent += 1;
        let mut encoder = Encoder::new();
        frame::write_request(&mut encoder, self.sent, Some(&"harness".into()), version, request);
        self.stream.write_all(encoder.bytes())?;
        Ok(self.sent)
    }

    /// Reads the bytes of the next response, without its size.
    pub fn receive_frame(&mut self) -> io::Result<Vec<u8>> {
        let mut prefix = [0; frame::PREFIX_LEN];
        self.stream.read_exact(&mut prefix)?;
        let mut body = vec![0; u32::from_be_bytes(prefix) as usize];
        self.stream.read_exact(&mut body)?;
        Ok(body)
    }

    /// Reads the next response, which must be the one to `correlation_id`.
    #[track_caller]
    pub fn receive<R: Request>(&mut self, version: i16, correlation_id: i32) -> io::Result<R::Response> {
        let frame = ResponseFrame::parse(self.receive_frame()?.into()).expect("a response has a header");
        assert_eq!(frame.correlation_id, correlation_id, "responses keep the order of their requests");
        Ok(frame.decode::<R>(version).expect("the response is well formed"))
    }

    /// Sends a request and reads its response, unless the connection ends first.
    #[track_caller]
    pub fn try_call<R: Request>(&mut self, version: i16, request: &R) -> io::Result<R::Response> {
        let correlation_id = self.send(version, request)?;
        self.receive::<R>(version, correlation_id)
    }

    /// Sends a request and reads its response.
    #[track_caller]
    pub fn call<R: Request>(&mut self, version: i16, request: &R) -> R::Response {
        self.try_call(version, request).expect("the broker answers")
    }

    /// The socket, for bytes that are not requests.
    pub fn stream(&mut self) -> &mut TcpStream {
        &mut self.stream
    }

    /// Whether the broker is ready enough to list one.
    pub fn lists_a_broker(&mut self) -> bool {
        self.try_call(1, &MetadataRequest::default()).is_ok_and(|response| !response.brokers.is_empty())
    }

    /// Whether the first record of a topic's first partition can be read.
    pub fn has_a_record(&mut self, topic: &str) -> bool {
        let response = self.try_call(12, &requests::fetch(topic, &[(0, 0)]));
        response.is_ok_and(|response| response.responses.iter().any(|topic| !topic.partitions[0].records.is_empty()))
    }
}
