//! Carries small errands to other brokers. Those that pile up during one round trip travel together in the next.

use std::collections::BTreeMap;
use std::sync::{Arc, Weak};
use std::time::Duration;

use kampa_client::Connection;
use kampa_protocol::{BrokerId, ErrorCode, Request, messages};
use parking_lot::Mutex;
use tokio::sync::{mpsc, oneshot};

use crate::node::Node;

/// Above the longest that the other broker waits for a commit, by default.
const ROUND_TRIP_MAX: Duration = Duration::from_secs(10);

const ERRANDS_MAX: usize = 1000;

messages! {
    /// One code for each errand, in their order.
    pub(crate) struct Receipts(versions 0..=0, flexible 0..) { codes: Vec<ErrorCode> }
}

/// A request that is a list of errands.
pub(super) trait Delivery: Request<Response = Receipts> + Send + Sync + 'static {
    type Errand: Send + 'static;

    fn of(node: &Node, errands: Vec<Self::Errand>) -> Self;
}

type Queued<D> = (<D as Delivery>::Errand, oneshot::Sender<ErrorCode>);

/// One courier for each other broker, started when it is first needed.
#[derive(Default)]
pub(super) struct Couriers<D: Delivery>(Mutex<BTreeMap<BrokerId, mpsc::UnboundedSender<Queued<D>>>>);

impl<D: Delivery> Couriers<D> {
    /// Errands for one broker leave in the order of these calls. One whose caller has gone by then stays behind.
    pub(super) async fn send(&self, node: &Node, to: BrokerId, errand: D::Errand) -> ErrorCode {
        let (receipt, received) = oneshot::channel();
        let start = || {
            let (sender, queue) = mpsc::unbounded_channel();
            node.links.tasks.spawn(run::<D>(node.itself.clone(), to, queue));
            sender
        };
        // The courier is gone only if the broker is stopping.
        let _ = self.0.lock().entry(to).or_insert_with(start).send((errand, receipt));
        received.await.unwrap_or(ErrorCode::NETWORK_EXCEPTION)
    }
}

async fn run<D: Delivery>(node: Weak<Node>, to: BrokerId, mut queue: mpsc::UnboundedReceiver<Queued<D>>) {
    let (mut connection, mut queued) = (None, Vec::new());
    while queue.recv_many(&mut queued, ERRANDS_MAX).await > 0
        && let Some(node) = node.upgrade()
    {
        let (errands, receipts): (Vec<_>, Vec<_>) = queued.drain(..).filter(|(_, it)| !it.is_closed()).unzip();
        let request = D::of(&node, errands);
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
