//! Requests that only the active controller can answer. Any broker takes them, and passes them on.

use std::net::{Ipv4Addr, SocketAddr};
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use kampa_host::TaskGroup;
use kampa_protocol::frame::{self, RequestFrame, ResponseFrame};
use kampa_protocol::{Encoder, Request, Str};
use kampa_quorum::{Forwarded, Unavailable};
use tokio::sync::oneshot;

use crate::api::{self, Call};
use crate::net::Peer;
use crate::node::Node;

const TURN_PATIENCE: Duration = Duration::from_secs(30);

impl Node {
    /// The active controller's response, once this broker has carried out whatever the request changed.
    pub(crate) async fn forward<R: Request>(&self, version: i16, request: &R) -> Result<R::Response, Unavailable> {
        let mut encoder = Encoder::new();
        frame::write_request(&mut encoder, 0, None, version, request);
        let turn = self.host.timeout_at(self.host.now() + TURN_PATIENCE, self.budget.forwards.acquire()).await;
        let turn = turn.ok_or(Unavailable)?;
        let answered = self.quorum.forward(without_size(encoder)).await?;
        drop(turn);
        self.caught_up(answered.version).await?;
        ResponseFrame::parse(answered.outcome).and_then(|frame| frame.decode::<R>(version)).map_err(|_| Unavailable)
    }
}

/// Answers forwarded requests beside those of clients, so that the quorum's own thread stays free.
pub(crate) fn handler(node: &Arc<Node>, tasks: TaskGroup) -> Forwarded {
    let node = Arc::downgrade(node);
    Box::new(move |request| {
        let (respond, response) = oneshot::channel();
        if let Some(node) = node.upgrade() {
            tasks.spawn(async move { drop(respond.send(answer(&node, request).await)) });
        }
        Box::pin(async { response.await.ok().flatten() })
    })
}

async fn answer(node: &Node, request: Bytes) -> Option<Bytes> {
    let nowhere = SocketAddr::from((Ipv4Addr::UNSPECIFIED, 0));
    let (frame, peer) = (RequestFrame::parse(request).ok()?, Peer::new(Str::default(), nowhere, nowhere));
    let mut response = Encoder::new();
    api::decide(&Call { node, peer: &peer, header: &frame.header }, &frame, &mut response).await.ok()?;
    Some(without_size(response))
}

fn without_size(mut frame: Encoder) -> Bytes {
    frame.take().0.slice(frame::PREFIX_LEN..)
}
