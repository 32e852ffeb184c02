//! Hands each new connection to the quorum or to the broker.
//!
//! The quorum is served from before the broker has started until after it has stopped, since it needs the quorum for
//! both. Where one listener is for the two, a connection's first request says whose it is.

use std::sync::Arc;
use std::time::Duration;

use bytes::BytesMut;
use kampa_host::{Connection, Host, TaskGroup};
use kampa_protocol::ApiKey;
use kampa_protocol::frame::PREFIX_LEN;
use kampa_quorum::Quorum;
use tokio::io::AsyncReadExt;
use tokio::sync::watch;

use super::acceptor::{PAUSE, Purpose};
use super::{Acceptor, Peer, connection};
use crate::node::Node;

/// How long a connection to a shared listener may take over its first request, and then wait for the broker.
const SORTING_PATIENCE: Duration = Duration::from_secs(60);

#[derive(Clone)]
pub(crate) struct Entrance {
    host: Arc<dyn Host>,
    quorum: Quorum,
    node: watch::Sender<Option<Arc<Node>>>,
    /// Clients' listeners, and their connections.
    acceptors: TaskGroup,
    connections: TaskGroup,
    /// The listeners that the quorum needs. A connection is polled by the kind of task that accepted it.
    shared: TaskGroup,
    control: TaskGroup,
}

impl Entrance {
    pub(crate) fn new(host: Arc<dyn Host>, quorum: Quorum, listeners: Vec<Acceptor>) -> Self {
        let [acceptors, connections, shared] = [(); 3].map(|()| TaskGroup::new(host.clone()));
        let control = TaskGroup::for_control(host.clone());
        let entrance = Self { host, quorum, node: watch::Sender::new(None), acceptors, connections, shared, control };
        for acceptor in listeners {
            match acceptor.purpose {
                Purpose::Clients => entrance.acceptors.spawn(entrance.clone().admit_all(acceptor)),
                Purpose::Both => entrance.shared.spawn(entrance.clone().sort_all(acceptor, entrance.shared.clone())),
                Purpose::Controller => {
                    entrance.control.spawn(entrance.clone().sort_all(acceptor, entrance.control.clone()));
                }
            }
        }
        entrance
    }

    /// Lets clients in.
    pub(crate) fn open(&self, node: Arc<Node>) {
        self.node.send_replace(Some(node));
    }

    pub(crate) async fn close_to_clients(&self) {
        self.acceptors.stop().await;
        self.connections.stop().await;
    }

    /// Stops the quorum, and releases every port.
    pub(crate) async fn close(&self) {
        self.close_to_clients().await;
        self.quorum.stop().await;
        self.shared.stop().await;
        self.control.stop().await;
    }

    async fn admit_all(self, mut acceptor: Acceptor) {
        loop {
            let (stream, peer) = acceptor.accept(&*self.host).await;
            self.admit(stream, peer, BytesMut::new()).await;
        }
    }

    async fn sort_all(self, mut acceptor: Acceptor, tasks: TaskGroup) {
        loop {
            let ((stream, peer), this) = (acceptor.accept(&*self.host).await, self.clone());
            let deadline = self.host.now() + SORTING_PATIENCE;
            tasks.spawn(async move { _ = this.host.timeout_at(deadline, this.sort(stream, peer)).await });
        }
    }

    async fn sort(&self, mut stream: Box<dyn Connection>, peer: Peer) {
        let mut start = [0; PREFIX_LEN + 2];
        if stream.read_exact(&mut start).await.is_ok() {
            let [.., high, low] = start;
            match Quorum::serves(ApiKey(i16::from_be_bytes([high, low]))) {
                true => self.quorum.serve(stream, &start),
                false => self.admit(stream, peer, start[..].into()).await,
            }
        }
    }

    async fn admit(&self, stream: Box<dyn Connection>, peer: Peer, arrived: BytesMut) {
        let Ok(Some(node)) = self.node.subscribe().wait_for(Option::is_some).await.map(|node| node.clone()) else {
            return;
        };
        // As in Kafka, a client past the limit waits for another to leave.
        while self.connections.running() >= node.view().config.broker.max_connections {
            self.host.sleep(PAUSE).await;
        }
        self.connections.spawn(connection::serve(node, stream, peer, arrived));
    }
}
