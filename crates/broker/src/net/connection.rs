//! One client's connection, served by one task.
//!
//! - Requests take effect in the order that they arrive, and responses leave in that order.
//! - Only a Produce's wait for the disk overlaps with reading further requests, and only with further Produces being
//!   served: any other request sees all that came before it as done.
//! - A follower's Acks are the exception: they take effect while its Fetch is parked.

use std::collections::VecDeque;
use std::future::poll_fn;
use std::io;
use std::sync::Arc;
use std::task::{Context, Poll, ready};
use std::time::{Duration, Instant};

use bytes::{Bytes, BytesMut};
use kampa_host::{Alarm, Connection};
use kampa_protocol::frame::{FrameError, RequestFrame};
use kampa_protocol::messages::fetch::FetchRequest;
use kampa_protocol::messages::produce::ProduceRequest;
use kampa_protocol::{ApiKey, Request, RequestHeader};
use kampa_quorum::Quorum;
use kampa_replication::ack::AckRequest;

use super::Peer;
use super::inbox::Inbox;
use super::outbox::Outbox;
use crate::api::produce::{self, Unacknowledged};
use crate::api::{self, Call, RequestError, ack, fetch};
use crate::node::Node;

/// Reading stops while this many Produce requests, or this many bytes of them, await their acknowledgement.
const IN_FLIGHT_REQUESTS_MAX: usize = 1024;
const IN_FLIGHT_BYTES_MAX: usize = 32 << 20;

/// Stands in for `connections.max.idle.ms` where that is unlimited.
const FOR_EVER: Duration = Duration::from_secs(10 * 365 * 24 * 60 * 60);

/// Why a connection ends, other than by the client's choice.
#[derive(Debug, thiserror::Error)]
pub(super) enum Closed {
    #[error("{0}")]
    Io(#[from] io::Error),
    #[error("it has been idle for connections.max.idle.ms")]
    Idle,
    #[error("{0}, or socket.request.max.bytes must be raised")]
    Frame(#[from] FrameError),
    #[error(transparent)]
    Request(#[from] RequestError),
}

/// `arrived` has been read from the stream already.
pub(super) async fn serve(node: Arc<Node>, stream: Box<dyn Connection>, peer: Peer, arrived: BytesMut) {
    let view = node.view();
    let mut client = Client {
        inbox: Inbox::new(node.buffers.clone(), view.config.broker.socket_request_max_bytes, arrived),
        outbox: Outbox::default(),
        in_flight: InFlight::default(),
        read_ahead: None,
        alarm: Alarm::new(node.host.clone()),
        idle_max: view.config.broker.connections_max_idle.map_or(FOR_EVER, |idle_max| idle_max.min(FOR_EVER)),
        node: &node,
        peer: &peer,
        stream,
    };
    drop(view);
    let outcome = client.serve().await;
    if !matches!(outcome, Err(Closed::Io(_) | Closed::Idle)) {
        // What was accepted before the end, or before a bad request, is still owed its answer.
        let _ = client.settle().await;
    }
    match outcome {
        Ok(()) => {}
        Err(cause @ (Closed::Io(_) | Closed::Idle)) => {
            tracing::debug!("lost the connection from {}: {cause}", peer.remote)
        }
        // A node that takes this for a controller tries many times a second, and says so in its own log.
        Err(Closed::Request(RequestError::UnknownApi(api))) if Quorum::serves(api) => {}
        Err(cause) => tracing::warn!("closing the connection from {}: {cause}", peer.remote),
    }
}

struct Client<'a> {
    node: &'a Node,
    peer: &'a Peer,
    stream: Box<dyn Connection>,
    inbox: Inbox,
    outbox: Outbox,
    in_flight: InFlight,
    /// What came after the Acks while a fetch was parked.
    read_ahead: Option<Result<Bytes, Closed>>,
    alarm: Alarm,
    idle_max: Duration,
}

/// The Produce requests that have been appended and not yet answered, oldest first, each with its size.
#[derive(Default)]
struct InFlight {
    requests: VecDeque<(RequestHeader, Unacknowledged, usize)>,
    bytes: usize,
}

impl Client<'_> {
    async fn serve(&mut self) -> Result<(), Closed> {
        loop {
            while self.in_flight.has_room()
                && let Some(frame) =
                    self.read_ahead.take().map_or_else(|| self.inbox.next_frame(), |read| read.map(Some))?
            {
                self.handle(frame).await?;
            }
            self.flush().await?;
            let idle_at = self.idle_at();
            if !poll_fn(|cx| self.poll_progress(cx, idle_at)).await? {
                return Ok(());
            }
        }
    }

    /// Ready once there is something to send or to handle, with whether the client is still sending.
    fn poll_progress(&mut self, cx: &mut Context<'_>, idle_at: Instant) -> Poll<Result<bool, Closed>> {
        if self.poll_answer(cx).is_ready() {
            return Poll::Ready(Ok(true));
        }
        if self.in_flight.has_room()
            && let Poll::Ready(read) = self.inbox.poll_fill(cx, &mut *self.stream)
        {
            return Poll::Ready(Ok(read? > 0));
        }
        if self.in_flight.requests.is_empty() {
            ready!(self.alarm.poll_until(cx, idle_at));
            return Poll::Ready(Err(Closed::Idle));
        }
        Poll::Pending
    }

    async fn handle(&mut self, bytes: Bytes) -> Result<(), Closed> {
        let size = bytes.len();
        let frame = RequestFrame::parse(bytes).map_err(RequestError::from)?;
        let call = Call { node: self.node, peer: self.peer, header: &frame.header };
        if !api::is_served(call.peer, call.header.api_key) {
            return Err(RequestError::NotAtBroker(call.header.api_key).into());
        }
        if call.header.api_key == ApiKey::PRODUCE {
            if let Some(unacknowledged) = produce::handle(&call, api::decode(&frame)?).await? {
                self.in_flight.bytes += size;
                self.in_flight.requests.push_back((frame.header, unacknowledged, size));
            }
            return Ok(());
        }

        if call.header.api_key == AckRequest::KEY {
            ack::handle(self.node, &api::decode(&frame)?);
            return Ok(());
        }

        self.settle().await?;
        if call.header.api_key == ApiKey::FETCH {
            let idle_at = self.idle_at();
            let Self { stream, inbox, outbox, alarm, read_ahead, .. } = self;
            let mut poll_given_up = |cx: &mut Context<'_>, deadline: Instant| match poll_while_parked(
                cx,
                call.node,
                &mut **stream,
                inbox,
                read_ahead,
            ) {
                Poll::Pending => alarm.poll_until(cx, deadline.min(idle_at)),
                ended => ended,
            };
            let response = fetch::handle(&call, api::decode(&frame)?, &mut poll_given_up, &mut outbox.chunks).await;
            outbox.push::<FetchRequest>(call.header, &response);
        } else {
            // Boxed, so that an idle connection does not carry room for the largest handler.
            Box::pin(api::dispatch(&call, &frame, self.outbox.encoder())).await?;
        }
        Ok(())
    }

    /// Queues the answers that are due, and is ready if there were any.
    fn poll_answer(&mut self, cx: &mut Context<'_>) -> Poll<()> {
        let Self { node, peer, in_flight, outbox, alarm, .. } = self;
        let mut progress = Poll::Pending;
        while let Some((header, done, size)) =
            in_flight.requests.pop_front_if(|(_, next, _)| next.poll_settled(cx, alarm).is_ready())
        {
            outbox.push::<ProduceRequest>(&header, &done.into_response(&Call { node, peer, header: &header }));
            in_flight.bytes -= size;
            progress = Poll::Ready(());
        }
        progress
    }

    /// Answers every request so far.
    async fn settle(&mut self) -> Result<(), Closed> {
        while !self.in_flight.requests.is_empty() {
            poll_fn(|cx| self.poll_answer(cx)).await;
        }
        self.flush().await
    }

    async fn flush(&mut self) -> Result<(), Closed> {
        if self.outbox.is_empty() {
            return Ok(());
        }
        let Self { node, stream, outbox, alarm, idle_max, .. } = self;
        tokio::select! {
            biased;
            flushed = outbox.flush(&mut **stream) => Ok(flushed?),
            () = async { alarm.until(node.host.now() + *idle_max).await } => Err(Closed::Idle),
        }
    }

    fn idle_at(&self) -> Instant {
        self.node.host.now() + self.idle_max
    }
}

impl InFlight {
    fn has_room(&self) -> bool {
        self.requests.len() < IN_FLIGHT_REQUESTS_MAX && self.bytes < IN_FLIGHT_BYTES_MAX
    }
}

/// Applies Acks until some other request arrives, which is left in `read_ahead`. Ready if the fetch should end, because
/// a follower asks for that or because the client has gone.
fn poll_while_parked(
    cx: &mut Context<'_>,
    node: &Node,
    stream: &mut dyn Connection,
    inbox: &mut Inbox,
    read_ahead: &mut Option<Result<Bytes, Closed>>,
) -> Poll<()> {
    while read_ahead.is_none() {
        match inbox.next_frame().transpose() {
            Some(Ok(bytes)) if let Some(request) = as_ack(&bytes) => {
                ack::handle(node, &request);
                if request.ends_fetch {
                    return Poll::Ready(());
                }
            }
            Some(other) => *read_ahead = Some(other),
            None if matches!(ready!(inbox.poll_fill(cx, stream)), Ok(0) | Err(_)) => return Poll::Ready(()),
            None => {}
        }
    }
    Poll::Pending
}

fn as_ack(bytes: &Bytes) -> Option<AckRequest> {
    let frame = RequestFrame::parse(bytes.clone()).ok().filter(|frame| frame.header.api_key == AckRequest::KEY)?;
    frame.decode().ok()
}
