//! Carries small errands to other brokers. Those that pile up during one round trip travel together in the next.
//!
//! An errand that waits, say for a stalled follower, would hold up all that travel with it and behind it. So the other
//! broker gives up on it soon, and it is sent again over a second connection, with others of its kind.

use std::collections::BTreeMap;
use std::sync::{Arc, Weak};
use std::time::Duration;

use futures_util::future::join_all;
use kampa_client::Connection;
use kampa_protocol::{BrokerId, ErrorCode, Request, messages};
use parking_lot::Mutex;
use tokio::sync::{mpsc, oneshot};

use crate::node::Node;

/// How long the other broker works on an errand, at its first attempt and at its second.
const QUICK_MS: i32 = 100;
const PATIENT_MS: i32 = 5_000;
const ROUND_TRIP_MAX: Duration = Duration::from_secs(10);

const ERRANDS_MAX: usize = 1000;

messages! {
    /// One code for each errand, in their order.
    pub(crate) struct Receipts(versions 0..=0, flexible 0..) { codes: Vec<ErrorCode> }
}

impl Receipts {
    /// What each of `errands` comes to within `patience_ms`.
    pub(super) async fn gather(
        node: &Node,
        patience_ms: i32,
        errands: impl Iterator<Item = impl Future<Output = ErrorCode>>,
    ) -> Self {
        let deadline = node.host.now() + Duration::from_millis(patience_ms.clamp(0, PATIENT_MS) as u64);
        let codes = join_all(errands.map(|errand| node.host.timeout_at(deadline, errand))).await;
        Self {
            codes: codes.into_iter().map(|code| code.unwrap_or(ErrorCode::REQUEST_TIMED_OUT)).collect(),
            ..Default::default()
        }
    }
}

/// A request that is a list of errands.
pub(super) trait Delivery: Request<Response = Receipts> + Send + Sync + 'static {
    type Errand: Clone + Send + Sync + 'static;

    fn of(node: &Node, patience_ms: i32, errands: Vec<Self::Errand>) -> Self;
}

type Queued<D> = (<D as Delivery>::Errand, oneshot::Sender<ErrorCode>);

type Queue<D> = mpsc::UnboundedSender<Queued<D>>;

/// One courier for each other broker and patience, started when it is first needed.
#[derive(Default)]
pub(super) struct Couriers<D: Delivery>(Mutex<BTreeMap<(BrokerId, i32), Queue<D>>>);

impl<D: Delivery> Couriers<D> {
    /// An errand whose caller has gone before its turn stays behind.
    pub(super) async fn send(&self, node: &Node, to: BrokerId, errand: D::Errand) -> ErrorCode {
        match self.attempt(node, to, QUICK_MS, errand.clone()).await {
            ErrorCode::REQUEST_TIMED_OUT => self.attempt(node, to, PATIENT_MS, errand).await,
            code => code,
        }
    }

    async fn attempt(&self, node: &Node, to: BrokerId, patience_ms: i32, errand: D::Errand) -> ErrorCode {
        let (receipt, received) = oneshot::channel();
        let start = || {
            let (sender, queue) = mpsc::unbounded_channel();
            node.links.tasks.spawn(run::<D>(node.itself.clone(), to, patience_ms, queue));
            sender
        };
        // The courier is gone only if the broker is stopping.
        let _ = self.0.lock().entry((to, patience_ms)).or_insert_with(start).send((errand, receipt));
        received.await.unwrap_or(ErrorCode::NETWORK_EXCEPTION)
    }
}

async fn run<D: Delivery>(
    node: Weak<Node>,
    to: BrokerId,
    patience_ms: i32,
    mut queue: mpsc::UnboundedReceiver<Queued<D>>,
) {
    let (mut connection, mut queued) = (None, Vec::new());
    while queue.recv_many(&mut queued, ERRANDS_MAX).await > 0
        && let Some(node) = node.upgrade()
    {
        let (errands, receipts): (Vec<_>, Vec<_>) = queued.drain(..).filter(|(_, it)| !it.is_closed()).unzip();
        let request = D::of(&node, patience_ms, errands);
        let delivery = deliver(&node, to, connection.take(), &request);
        if let Some(Some((kept, codes))) = node.host.timeout_at(node.host.now() + ROUND_TRIP_MAX, delivery).await {
            connection = Some(kept);
            receipts.into_iter().zip(codes).for_each(|(receipt, code)| _ = receipt.send(code));
        }
    }
}

async fn deliver<D: Delivery>(
    node: &Arc<Node>,
    to: BrokerId,
    connection: Option<Connection>,
    request: &D,
) -> Option<(Connection, Vec<ErrorCode>)> {
    let mut connection = match connection {
        Some(connection) => connection,
        None => Connection::open(&*node.host, &node.replicas.address_of(to)?).await.ok()?,
    };
    let receipts = connection.call(0, request).await.ok()?;
    Some((connection, receipts.codes))
}
