//! One listener for clients.

use std::io::ErrorKind;
use std::net::{IpAddr, SocketAddr};
use std::sync::Arc;
use std::time::Duration;

use kampa_config::BrokerConfig;
use kampa_host::{Host, ListenOptions, Listener, TaskGroup};
use kampa_metadata::Endpoint;
use kampa_protocol::Str;

use super::{Peer, connection};
use crate::BrokerError;
use crate::node::Node;

/// How long accepting pauses when there is no room for another connection.
const PAUSE: Duration = Duration::from_millis(100);

pub(crate) struct Acceptor {
    listener: Box<dyn Listener>,
    endpoint: Endpoint,
}

impl Acceptor {
    /// Binds the listeners for clients, and the controller's if there is one.
    pub(crate) async fn bind_all(
        host: &dyn Host,
        config: &BrokerConfig,
    ) -> Result<(Vec<Self>, Option<Box<dyn Listener>>), BrokerError> {
        let is_lone = config.is_controller && config.controllers.len() <= 1;
        let mut acceptors = Vec::new();
        for wanted in config.listeners.iter().filter(|listener| !listener.is_controller) {
            let (listener, advertised) = (bind(host, config, wanted).await?, wanted.advertised.as_ref());
            // Other nodes tell clients of this one too, and cannot know what address a client would have reached.
            let bound = wanted
                .bind
                .host
                .as_deref()
                .filter(|host| host.parse().map_or(!is_lone, |ip: IpAddr| !ip.is_unspecified()));
            let endpoint = Endpoint {
                listener: wanted.name.as_str().into(),
                host: advertised.and_then(|endpoint| endpoint.host.as_deref()).or(bound).map(Str::from),
                port: advertised.map(|it| it.port).filter(|&port| port != 0).unwrap_or(listener.local_addr().port()),
            };
            acceptors.push(Self { listener, endpoint });
        }
        match config.listeners.iter().find(|listener| listener.is_controller && config.is_controller) {
            Some(wanted) => Ok((acceptors, Some(bind(host, config, wanted).await?))),
            None => Ok((acceptors, None)),
        }
    }

    pub(crate) fn address(&self) -> SocketAddr {
        self.listener.local_addr()
    }

    pub(crate) fn endpoint(&self) -> Endpoint {
        self.endpoint.clone()
    }

    pub(crate) async fn run(mut self, node: Arc<Node>, connections: TaskGroup) {
        let mut was_failing = false;
        loop {
            match self.listener.accept().await {
                Ok(stream) => {
                    was_failing = false;
                    // As in Kafka, a client past the limit waits for another to leave.
                    while connections.running() >= node.view().config.broker.max_connections {
                        node.host.sleep(PAUSE).await;
                    }
                    let listener = self.endpoint.listener.clone();
                    let peer = Peer::new(listener, stream.local_addr(), stream.peer_addr());
                    connections.spawn(connection::serve(node.clone(), stream, peer));
                }
                Err(error) if matches!(error.kind(), ErrorKind::ConnectionAborted | ErrorKind::ConnectionReset) => {}
                Err(error) => {
                    if !std::mem::replace(&mut was_failing, true) {
                        tracing::warn!("cannot accept connections on {} for now: {error}", self.address());
                    }
                    node.host.sleep(PAUSE).await;
                }
            }
        }
    }
}

async fn bind(
    host: &dyn Host,
    config: &BrokerConfig,
    wanted: &kampa_config::Listener,
) -> Result<Box<dyn Listener>, BrokerError> {
    let bytes = |size: Option<usize>| size?.try_into().ok();
    let options = ListenOptions {
        backlog: config.socket_listen_backlog,
        send_buffer_bytes: bytes(config.socket_send_buffer_bytes),
        receive_buffer_bytes: bytes(config.socket_receive_buffer_bytes),
    };
    let address = wanted.bind.clone();
    match host.listen(address.host.as_deref().unwrap_or_default(), address.port, options).await {
        Ok(listener) => Ok(listener),
        Err(error) if error.kind() == ErrorKind::AddrInUse => Err(BrokerError::PortTaken { address }),
        Err(error) => Err(BrokerError::Listen { address, error }),
    }
}
