//! Finds each new connection a place, and hands it to the quorum or to the broker.
//!
//! - The quorum is served from before the broker has started until after it has stopped, since it needs the quorum for
//!   both. Where one listener is for the two, a connection's first request says whose it is.
//! - That request also tells another node from a client. Nodes have places of their own, so a flood cannot shut them out.
//! - As in Kafka, a client past the limit waits for another to leave. But a listener never stops accepting, since a node
//!   may be next in the queue: when too many are waiting, the one that has waited longest is closed.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use bytes::BytesMut;
use futures_util::FutureExt;
use kampa_config::BrokerConfig;
use kampa_host::{Charge, Connection, Host, TaskGroup};
use kampa_protocol::ApiKey;
use kampa_protocol::frame::{self, PREFIX_LEN};
use kampa_quorum::Quorum;
use tokio::io::AsyncReadExt;
use tokio::sync::watch;

use super::acceptor::Purpose;
use super::connection::{self, idle_max};
use super::{Acceptor, Peer};
use crate::budget::{Budget, Shortage};
use crate::node::Node;

/// The APIs of Kampa's own, which only nodes call, are numbered from here.
const FIRST_NODE_API: i16 = 1000;

/// A request's size and its API key.
const START_LEN: usize = PREFIX_LEN + 2;

/// How often the connections that have no place are looked at.
const WAITING_INTERVAL: Duration = Duration::from_millis(20);

/// How long a client of a shared listener waits for the broker to start.
const OPENING_PATIENCE: Duration = Duration::from_secs(60);

#[derive(Clone)]
pub(crate) struct Entrance {
    host: Arc<dyn Host>,
    quorum: Quorum,
    budget: Arc<Budget>,
    node: watch::Sender<Option<Arc<Node>>>,
    /// `max.connections`, until there is a broker to follow its changes.
    clients_max: usize,
    idle_max: Duration,
    request_max: usize,
    /// Clients' listeners, and their connections.
    acceptors: TaskGroup,
    connections: TaskGroup,
    /// The listeners that the quorum needs. A connection is polled by the kind of task that accepted it.
    shared: TaskGroup,
    control: TaskGroup,
}

/// A connection that has not been handed on.
struct Visitor {
    stream: Box<dyn Connection>,
    peer: Peer,
    start: [u8; START_LEN],
    arrived: usize,
}

impl Entrance {
    pub(crate) fn new(
        host: Arc<dyn Host>,
        quorum: Quorum,
        budget: Arc<Budget>,
        config: &BrokerConfig,
        listeners: Vec<Acceptor>,
    ) -> Self {
        let [acceptors, connections, shared] = [(); 3].map(|()| TaskGroup::new(host.clone()));
        let (control, node) = (TaskGroup::for_control(host.clone()), watch::Sender::new(None));
        let (clients_max, idle_max, request_max) =
            (config.max_connections, idle_max(config), config.socket_request_max_bytes);
        let entrance = Self {
            host,
            quorum,
            budget,
            node,
            clients_max,
            idle_max,
            request_max,
            acceptors,
            connections,
            shared,
            control,
        };
        for acceptor in listeners {
            entrance.tasks_of(acceptor.purpose).spawn(Arc::new(entrance.clone()).receive_all(acceptor));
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

    fn tasks_of(&self, purpose: Purpose) -> &TaskGroup {
        match purpose {
            Purpose::Clients => &self.acceptors,
            Purpose::Both => &self.shared,
            Purpose::Controller => &self.control,
        }
    }

    /// The quorum has a limit of its own.
    fn size_max(&self, purpose: Purpose) -> usize {
        if purpose == Purpose::Clients { self.request_max } else { usize::MAX }
    }

    async fn receive_all(self: Arc<Self>, mut acceptor: Acceptor) {
        let (host, purpose, mut waiting) = (&*self.host, acceptor.purpose, VecDeque::new());
        if purpose == Purpose::Clients {
            self.opened().await;
        }
        let mut looks_at = host.now();
        loop {
            let accept = acceptor.accept(host, &self.budget);
            let accepted =
                if waiting.is_empty() { Some(accept.await) } else { host.timeout_at(looks_at, accept).await };
            waiting.extend(accepted.map(|(stream, peer)| Visitor { stream, peer, start: [0; START_LEN], arrived: 0 }));
            if waiting.len() == 1 || host.now() >= looks_at {
                waiting = waiting.into_iter().filter_map(|visitor| self.place(visitor, purpose)).collect();
                looks_at = host.now() + WAITING_INTERVAL;
            }
            while waiting.len() >= self.budget.descriptors.waiting {
                // Other tasks get their turn in a flood, and the system says what has arrived.
                tokio::task::yield_now().await;
                drop(waiting.pop_front().and_then(|oldest| self.place(oldest, purpose)));
            }
        }
    }

    /// Hands a visitor on if there is a place for it, and gives it back if it must wait.
    fn place(self: &Arc<Self>, mut visitor: Visitor, purpose: Purpose) -> Option<Visitor> {
        let clients_max = self.node.borrow().as_ref().map(|node| node.view().config.broker.max_connections);
        let clients_max = clients_max.unwrap_or(self.clients_max);
        let mut place = self.budget.clients.take(1, clients_max);
        if place.is_none() {
            self.budget.note(Shortage::Connections(clients_max), self.host.now());
            if let Some(api) = tokio::task::coop::unconstrained(visitor.api(self.size_max(purpose))).now_or_never()
                && is_nodes(api?)
            {
                place = self.budget.nodes.take(1, usize::MAX);
            }
        }
        let Some(place) = place else { return Some(visitor) };
        self.tasks_of(purpose).spawn(self.clone().sort(visitor, place, purpose).map(drop));
        None
    }

    async fn sort(self: Arc<Self>, mut visitor: Visitor, mut place: Charge, purpose: Purpose) -> Option<()> {
        let api = self.host.timeout_at(self.host.now() + self.idle_max, visitor.api(self.size_max(purpose))).await??;
        if is_nodes(api) {
            place = self.budget.nodes.take(1, usize::MAX).unwrap_or(place);
        }
        let Visitor { stream, peer, start, arrived } = visitor;
        if purpose != Purpose::Clients && Quorum::serves(api) {
            self.quorum.serve(stream, &start, place);
        } else {
            let node = self.host.timeout_at(self.host.now() + OPENING_PATIENCE, self.opened()).await??;
            let peer = Peer { is_node: is_nodes(api), ..peer };
            self.connections.spawn(connection::serve(node, stream, peer, BytesMut::from(&start[..arrived]), place));
        }
        Some(())
    }

    async fn opened(&self) -> Option<Arc<Node>> {
        self.node.subscribe().wait_for(Option::is_some).await.ok()?.clone()
    }
}

fn is_nodes(api: ApiKey) -> bool {
    api.0 >= FIRST_NODE_API
}

impl Visitor {
    /// What its first request calls, unless it leaves before that. Dropping the future loses nothing.
    async fn api(&mut self, size_max: usize) -> Option<ApiKey> {
        // Nothing may follow a bad size, which is the broker's to refuse.
        let is_bad = |start: &[u8]| frame::size(start, size_max).map_or(true, |size| size.is_some_and(|size| size < 2));
        while self.arrived < START_LEN && !is_bad(&self.start[..self.arrived]) {
            self.arrived += self.stream.read(&mut self.start[self.arrived..]).await.ok().filter(|&read| read > 0)?;
        }
        let [.., high, low] = self.start;
        Some(ApiKey(i16::from_be_bytes([high, low])))
    }
}
