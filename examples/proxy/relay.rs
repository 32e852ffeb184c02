//! Passes requests one way and responses the other, with a thread for each direction of a connection.

use std::io::{Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::mpsc::{self, Receiver, Sender};
use std::thread;

use bytes::{Bytes, BytesMut};
use kampa_protocol::any::{AnyRequest, AnyResponse, ResponseBody};
use kampa_protocol::messages::api_versions::ApiVersionsResponse;
use kampa_protocol::{ApiKey, Encoder, frame};

use crate::{Result, Routes, print};

/// Kafka's default for `socket.request.max.bytes`.
const FRAME_SIZE_MAX: usize = 100 << 20;

/// A response does not say what it is, but responses keep the order of their requests.
type Awaited = (ApiKey, i16);

/// Connects each client of `listener` to `broker`.
pub(crate) fn serve(listener: &TcpListener, broker: &str, routes: &Routes) {
    thread::scope(|scope| {
        for client in listener.incoming().flatten() {
            scope.spawn(move || {
                if let Err(error) = relay(&client, broker, routes) {
                    eprintln!("a connection to {broker} has ended: {error}");
                }
            });
        }
    });
}

fn relay(client: &TcpStream, broker: &str, routes: &Routes) -> Result {
    let (name, broker) = (&client.peer_addr()?.to_string(), &TcpStream::connect(broker)?);
    client.set_nodelay(true)?;
    broker.set_nodelay(true)?;
    let (sender, receiver) = mpsc::channel();
    thread::scope(|scope| {
        let requests = scope.spawn(|| {
            let outcome = pass_requests(name, client, broker, sender);
            // The broker may still answer what it has been sent.
            _ = broker.shutdown(Shutdown::Write);
            outcome
        });
        let responses = pass_responses(name, broker, client, &receiver, routes);
        _ = client.shutdown(Shutdown::Both);
        _ = broker.shutdown(Shutdown::Both);
        requests.join().expect("passing requests does not panic").and(responses)
    })
}

fn pass_requests(name: &str, client: &TcpStream, broker: &TcpStream, awaited: Sender<Awaited>) -> Result {
    pass(client, broker, |frame, encoder| {
        let request = AnyRequest::decode(frame)?;
        if request.expects_response() {
            awaited.send((request.body.api_key(), request.api_version))?;
        }
        request.encode(encoder);
        print::request(name, request);
        Ok(())
    })
}

fn pass_responses(
    name: &str,
    broker: &TcpStream,
    client: &TcpStream,
    awaited: &Receiver<Awaited>,
    routes: &Routes,
) -> Result {
    pass(broker, client, |frame, encoder| {
        let (api_key, api_version) = awaited.try_recv().map_err(|_| "the broker sent a response to no request")?;
        let mut response = AnyResponse::decode(frame, api_key, api_version)?;
        if let ResponseBody::ApiVersions(offer) = &mut response.body {
            keep_readable_versions(offer);
        }
        routes.rewrite(&mut response.body)?;
        response.encode(encoder);
        print::response(name, response);
        Ok(())
    })
}

/// Sends on what `translate` makes of each frame, until the stream ends.
fn pass(mut from: &TcpStream, mut to: &TcpStream, mut translate: impl FnMut(Bytes, &mut Encoder) -> Result) -> Result {
    let (mut chunk, mut received, mut encoder) = (vec![0; 64 << 10], BytesMut::new(), Encoder::new());
    while let len @ 1.. = from.read(&mut chunk)? {
        received.extend_from_slice(&chunk[..len]);
        while let Some(frame) = frame::split(&mut received, FRAME_SIZE_MAX)? {
            translate(frame, &mut encoder)?;
            to.write_all(encoder.bytes())?;
            encoder.clear();
        }
    }
    Ok(())
}

/// A newer broker must not agree with its clients on something that the proxy cannot read.
fn keep_readable_versions(offer: &mut ApiVersionsResponse) {
    offer.api_keys.retain_mut(|api| {
        let Some(readable) = api.api_key.versions() else { return false };
        api.max_version = api.max_version.min(*readable.end());
        api.min_version <= api.max_version
    });
}
