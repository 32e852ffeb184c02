//! Cuts a connection's bytes into frames.
//!
//! Small frames share the connection's own buffer, and several arrive in one read. A large one is read straight into a
//! buffer of its own, which its batches keep until they are written. Either takes memory only as bytes arrive, and is
//! charged to the budget in the same way, so that claiming a size costs others nothing.

use std::pin::pin;
use std::task::{Context, Poll, ready};
use std::time::Duration;

use bytes::{Bytes, BytesMut};
use kampa_host::{BoxFuture, Charge, Connection, Level};
use kampa_protocol::frame::{self, PREFIX_LEN};
use tokio::io::AsyncReadExt;
use tokio::sync::OwnedSemaphorePermit;

use super::buffers::Loan;
use super::connection::Closed;
use crate::budget::Shortage;
use crate::node::Node;

/// The storage layer copies the batches of a frame up to this size, so they never pin the shared buffer.
const SMALL_FRAME_MAX: usize = kampa_storage::COPIED_BODY_MAX;

/// Above what clients send unless they are told to. No one read takes more, which bounds how far it passes the budget.
const USUAL_FRAME_MAX: usize = 1280 << 10;

/// The least room that a read is given. A frame within this never waits for memory.
const READ_MIN: usize = 2 << 10;

/// How long a frame may wait for memory. Its sender may have stalled too, which only reading on would show, and a crowd
/// of those would keep everyone else waiting.
const NEWCOMERS_PATIENCE: Duration = Duration::from_secs(3);
const REGULARS_PATIENCE: Duration = Duration::from_secs(10);
const PATIENCE_STEP: Duration = Duration::from_millis(250);

pub(super) struct Inbox<'a> {
    node: &'a Node,
    size_max: usize,
    small: BytesMut,
    has_grown: bool,
    /// The large frame that is arriving.
    large: Option<Loan>,
    received: usize,
    standing: Standing,
    charge: Charge,
    /// Stands in for any further charge, until the frame has been handled.
    overdraft: Option<OwnedSemaphorePermit>,
    /// Set while reading waits for memory. It yields the overdraft, unless there is room first.
    wait: Option<BoxFuture<'a, Result<Option<OwnedSemaphorePermit>, Closed>>>,
}

/// Who is sending, which decides how full the budget may be for it to go on.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Standing {
    Newcomer,
    /// A client that has finished a frame of some size before.
    Regular,
    Node,
}

impl<'a> Inbox<'a> {
    pub(super) fn new(node: &'a Node, size_max: usize, arrived: BytesMut, is_from_node: bool) -> Self {
        Self {
            node,
            size_max,
            small: arrived,
            has_grown: false,
            large: None,
            received: 0,
            standing: if is_from_node { Standing::Node } else { Standing::Newcomer },
            charge: node.budget.requests.charge(),
            overdraft: None,
            wait: None,
        }
    }

    /// The next frame without its prefix, if all of it has arrived. It stays charged until [`release`](Self::release).
    pub(super) fn next_frame(&mut self) -> Result<Option<Bytes>, Closed> {
        if self.large.is_none() {
            let Some(size) = frame::size(&self.small, self.size_max)?.filter(|&size| size > SMALL_FRAME_MAX) else {
                return Ok(frame::split(&mut self.small, self.size_max)?);
            };
            if size > self.node.budget.memory.requests && self.standing != Standing::Node {
                return Err(Closed::BeyondBudget(size));
            }
            let arrived = self.small.split_to(self.small.len().min(PREFIX_LEN + size)).split_off(PREFIX_LEN);
            let large = self.large.insert(self.node.buffers.lend(size)?);
            large.unfilled()[..arrived.len()].copy_from_slice(&arrived);
            large.advance(arrived.len());
        }
        Ok(self.large.take_if(|large| large.unfilled().is_empty()).map(Loan::into_bytes))
    }

    /// Stops counting the frame that was last taken.
    pub(super) fn release(&mut self) {
        if self.standing == Standing::Newcomer && (self.charge.amount() > 0 || self.overdraft.is_some()) {
            self.standing = Standing::Regular;
        }
        (self.overdraft, self.wait) = (None, None);
        self.charge.set(0);
        if self.has_grown && self.small.len() < READ_MIN && self.node.budget.is_crowded() {
            (self.small, self.has_grown) = (self.small[..].into(), false);
        }
    }

    /// Reads once, when [`next_frame`](Self::next_frame) has nothing. Zero means that the peer has stopped sending.
    pub(super) fn poll_fill(
        &mut self,
        cx: &mut Context<'_>,
        stream: &mut dyn Connection,
    ) -> Poll<Result<usize, Closed>> {
        ready!(self.poll_room(cx))?;
        let read = match &mut self.large {
            Some(large) => {
                let room = large.unfilled();
                let len = room.len().min(USUAL_FRAME_MAX);
                ready!(pin!(stream.read(&mut room[..len])).poll(cx)).inspect(|&read| large.advance(read))?
            }
            None => {
                // Room for as much again as is waiting lets the buffer grow to suit its client. In a crowd it starts
                // afresh for each frame, so a regular's word is taken for the size, which saves several reads.
                let claimed = frame::size(&self.small, self.size_max)?.filter(|_| self.standing != Standing::Newcomer);
                let room = self.small.len().max(claimed.unwrap_or(0).min(SMALL_FRAME_MAX));
                self.has_grown |= room > READ_MIN;
                self.small.reserve(room.max(READ_MIN));
                ready!(pin!(stream.read_buf(&mut self.small)).poll(cx))?
            }
        };
        self.received = self.received.wrapping_add(read);
        if self.large.is_some() && self.would_charge() {
            self.recharge();
        }
        Poll::Ready(Ok(read))
    }

    /// How many bytes it has ever read, if it now waits for its peer to go on with a frame.
    pub(super) fn midway(&self) -> Option<usize> {
        (self.wait.is_none() && (self.large.is_some() || !self.small.is_empty())).then_some(self.received)
    }

    /// Whether a further read would count against the budget.
    pub(super) fn would_charge(&self) -> bool {
        self.standing != Standing::Node && (self.large.is_some() || self.small.len() >= READ_MIN)
    }

    /// Whether others need the memory that it holds.
    pub(super) fn is_short(&self) -> bool {
        let holds_any = self.charge.amount() > 0 || self.overdraft.is_some() || self.wait.is_some();
        holds_any && !self.charge.share().is_below(Level::Half)
    }

    fn poll_room(&mut self, cx: &mut Context<'_>) -> Poll<Result<(), Closed>> {
        if !self.would_charge() {
            return Poll::Ready(Ok(()));
        }
        self.recharge();
        let level = match self.standing {
            _ if self.large.as_ref().is_some_and(|large| large.size() > USUAL_FRAME_MAX) => Level::Half,
            Standing::Newcomer => Level::ThreeQuarters,
            Standing::Regular | Standing::Node => Level::Full,
        };
        let node @ Node { budget, host, .. } = self.node;
        while self.overdraft.is_none() && !budget.requests.is_below(level) {
            let wait = self.wait.get_or_insert_with(|| {
                budget.note(Shortage::Requests, host.now());
                let patience = if self.standing == Standing::Newcomer { NEWCOMERS_PATIENCE } else { REGULARS_PATIENCE };
                Box::pin(async move {
                    tokio::select! {
                        biased;
                        overdraft = budget.overdraft.clone().acquire_owned() => Ok(overdraft.ok()),
                        () = budget.requests.below(level) => Ok(None),
                        () = run_out(node, patience) => Err(Closed::Shed),
                    }
                })
            });
            let outcome = ready!(wait.as_mut().poll(cx));
            self.wait = None;
            self.overdraft = outcome?;
        }
        self.wait = None;
        Poll::Ready(Ok(()))
    }

    fn recharge(&mut self) {
        if self.overdraft.is_none() {
            self.charge.set(self.large.as_ref().map_or(self.small.len(), Loan::resident));
        }
    }
}

/// Waits until `patience` has passed without a disk holding producers up. While one does, nobody is to blame.
async fn run_out(node: &Node, patience: Duration) {
    let mut gives_up_at = node.host.now() + patience;
    while node.host.now() < gives_up_at {
        node.host.sleep(PATIENCE_STEP).await;
        if node.dirs.iter().any(|dir| dir.is_usable() && dir.dir().is_congested()) {
            gives_up_at = node.host.now() + patience;
        }
    }
}
