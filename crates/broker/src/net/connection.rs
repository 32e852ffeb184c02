//! One client's connection, served by one task.
//!
//! - Requests take effect in the order that they arrive, and responses leave in that order.
//! - Only a Produce's wait for the disk overlaps with reading further requests, and only with further Produces being
//!   served: any other request sees all that came before it as done.
//! - A follower's Acks are the exception: they take effect while its Fetch is parked.

use std::collections::VecDeque;
use std::future::poll_fn;
use std::io;
use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::task::{Context, Poll, ready};
use std::time::{Duration, Instant};

use bytes::{Bytes, BytesMut};
use kampa_config::BrokerConfig;
use kampa_host::{Alarm, Charge, Connection};
use kampa_protocol::frame::{FrameError, RequestFrame};
use kampa_protocol::messages::fetch::FetchRequest;
use kampa_protocol::messages::produce::ProduceRequest;
use kampa_protocol::{ApiKey, Request, RequestHeader};
use kampa_quorum::Quorum;
use kampa_replication::ack::AckRequest;

use super::inbox::Inbox;
use super::outbox::Outbox;
use super::stall::Watch;
use super::{Hold, Peer};
use crate::api::produce::{self, Unacknowledged};
use crate::api::{self, Call, RequestError, ack, fetch};
use crate::budget::Shortage;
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
    #[error("it has stopped in the middle of a request or a reply")]
    Stalled,
    #[error("it is slow with a request or a reply, and others need what that holds")]
    Shed,
    #[error("it sent a request of {0} bytes; send smaller ones, or raise memory.budget.bytes to eight times that")]
    BeyondBudget(usize),
    #[error("{0}, or socket.request.max.bytes must be raised")]
    Frame(#[from] FrameError),
    #[error(transparent)]
    Request(#[from] RequestError),
}

impl Closed {
    /// Whether the client can no longer be talked to.
    fn is_lost(&self) -> bool {
        matches!(self, Self::Io(_) | Self::Idle | Self::Stalled | Self::Shed)
    }
}

pub(super) fn idle_max(config: &BrokerConfig) -> Duration {
    config.connections_max_idle.map_or(FOR_EVER, |idle_max| idle_max.min(FOR_EVER))
}

/// `arrived` has been read from the stream already. The connection keeps its place until it ends.
pub(super) async fn serve(node: Arc<Node>, stream: Box<dyn Connection>, peer: Peer, arrived: BytesMut, _place: Charge) {
    let view = node.view();
    let mut client = Client {
        inbox: Inbox::new(&node, view.config.broker.socket_request_max_bytes, arrived, peer.is_node),
        arrival: None,
        hold: Hold::new(&node.budget, peer.is_node),
        outbox: Outbox::default(),
        in_flight: InFlight::default(),
        read_ahead: None,
        alarm: Alarm::new(node.host.clone()),
        idle_max: idle_max(&view.config.broker),
        node: &node,
        peer: &peer,
        stream,
    };
    drop(view);
    let outcome = client.serve().await;
    let is_still_reading = matches!(outcome, Err(Closed::Shed)) && client.outbox.is_empty();
    if is_still_reading || !outcome.as_ref().is_err_and(Closed::is_lost) {
        // What was accepted before the end, or before a bad request, is still owed its answer.
        let _ = client.settle().await;
    }
    match outcome {
        Ok(()) => {}
        Err(cause) if cause.is_lost() => {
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
    inbox: Inbox<'a>,
    /// Over the request that has arrived in part.
    arrival: Option<Watch>,
    hold: Hold,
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
                self.arrival = None;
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
        if self.in_flight.has_room() {
            if let Poll::Ready(read) = self.inbox.poll_fill(cx, &mut *self.stream) {
                return Poll::Ready(Ok(read? > 0));
            }
            if let Poll::Ready(cause) = self.poll_arrival_stalled(cx) {
                return Poll::Ready(Err(self.noting(Shortage::Requests, cause)));
            }
        }
        if self.in_flight.requests.is_empty() {
            ready!(self.alarm.poll_until(cx, idle_at));
            return Poll::Ready(Err(Closed::Idle));
        }
        Poll::Pending
    }

    fn poll_arrival_stalled(&mut self, cx: &mut Context<'_>) -> Poll<Closed> {
        let Self { node, inbox, arrival, alarm, idle_max, .. } = self;
        let Some(received) = inbox.midway() else {
            *arrival = None;
            return Poll::Pending;
        };
        let watch = arrival.get_or_insert_with(|| Watch::new(node.host.now(), *idle_max, received));
        watch.poll_stalled(cx, (&*node.host, alarm), received, || inbox.is_short())
    }

    fn noting(&self, shortage: Shortage, cause: Closed) -> Closed {
        if matches!(cause, Closed::Shed) {
            self.node.budget.note(shortage, self.node.host.now());
        }
        cause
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
            // Its batches are now their log directory's to count.
            self.inbox.release();
            return Ok(());
        }

        // Other requests may be parked for minutes, and must not keep producers waiting meanwhile.
        self.inbox.release();
        if call.header.api_key == AckRequest::KEY {
            ack::handle(self.node, &api::decode(&frame)?);
            return Ok(());
        }

        self.settle().await?;
        if call.header.api_key == ApiKey::FETCH {
            let idle_at = self.idle_at();
            let Self { stream, inbox, outbox, hold, alarm, read_ahead, .. } = self;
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
            let response =
                fetch::handle(&call, api::decode(&frame)?, &mut poll_given_up, &mut outbox.chunks, hold).await;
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
        self.send().await.map_err(|cause| self.noting(Shortage::Replies, cause))?;
        self.outbox.clear(&self.node.budget);
        self.hold.release();
        Ok(())
    }

    async fn send(&mut self) -> Result<(), Closed> {
        let Self { node, stream, inbox, outbox, hold, alarm, idle_max, .. } = self;
        let (moved, mut watch) = (AtomicUsize::new(0), None);
        let mut send = pin!(outbox.send(&mut **stream, &moved));
        poll_fn(|cx| {
            let inbox = &mut *inbox;
            if let Poll::Ready(sent) = send.as_mut().poll(cx) {
                return Poll::Ready(Ok(sent?));
            }
            let moved = moved.load(Ordering::Relaxed);
            let watch = match &mut watch {
                Some(watch) => watch,
                // It has only yielded to other tasks.
                None if !tokio::task::coop::has_budget_remaining() => return Poll::Pending,
                None if hold.keep(outbox.footprint()) => watch.insert(Watch::new(node.host.now(), *idle_max, moved)),
                None => return Poll::Ready(Err(Closed::Shed)),
            };
            watch.poll_stalled(cx, (&*node.host, alarm), moved, || hold.is_short(node) || inbox.is_short()).map(Err)
        })
        .await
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
    inbox: &mut Inbox<'_>,
    read_ahead: &mut Option<Result<Bytes, Closed>>,
) -> Poll<()> {
    while read_ahead.is_none() {
        match inbox.next_frame().transpose() {
            Some(Ok(bytes)) if let Some(request) = as_ack(&bytes) => {
                inbox.release();
                ack::handle(node, &request);
                if request.ends_fetch {
                    return Poll::Ready(());
                }
            }
            Some(other) => *read_ahead = Some(other),
            // Nothing would watch a large request that stalled here, so it stays in the socket until the fetch ends.
            None if inbox.would_charge() => break,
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
