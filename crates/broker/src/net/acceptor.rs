//! One bound listener.

use std::io::ErrorKind;
use std::net::{IpAddr, SocketAddr};
use std::time::Duration;

use kampa_client::Address;
use kampa_config::BrokerConfig;
use kampa_host::{Connection, Host, ListenOptions, Listener};
use kampa_metadata::Endpoint;
use kampa_protocol::Str;

use super::Peer;
use crate::BrokerError;
use crate::budget::{Budget, Shortage};

/// How long accepting pauses when there is no room for another connection.
const PAUSE: Duration = Duration::from_millis(100);

pub(crate) struct Acceptor {
    listener: Box<dyn Listener>,
    endpoint: Endpoint,
    pub(crate) purpose: Purpose,
}

/// Whom a listener is for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Purpose {
    Clients,
    /// The quorum, and the tools that administer the cluster.
    Controller,
    /// Clients, and the quorum of a controller that has no listener of its own.
    Both,
}

impl Acceptor {
    pub(crate) async fn bind_all(host: &dyn Host, config: &BrokerConfig) -> Result<Vec<Self>, BrokerError> {
        let is_lone = config.is_controller && config.controllers.len() <= 1;
        let needs_a_port = config.is_controller
            && !config.controllers.is_empty()
            && !config.listeners.iter().any(|listener| listener.is_controller);
        let mut acceptors = Vec::new();
        for wanted in &config.listeners {
            let purpose = match wanted.is_controller {
                true => Purpose::Controller,
                false if needs_a_port && wanted.name == config.inter_broker_listener => Purpose::Both,
                false => Purpose::Clients,
            };
            let (listener, advertised) = (bind(host, config, wanted).await?, wanted.advertised.as_ref());
            // Other nodes tell clients of this one too, and cannot know what address a client would have reached.
            let is_named = |host: &&str| match host.parse::<IpAddr>() {
                Ok(ip) => !ip.is_unspecified(),
                Err(_) => !is_lone || wanted.is_controller,
            };
            let bound = wanted.bind.host.as_deref().filter(is_named);
            let address = Address { host: wanted.bind.host.as_deref().unwrap_or_default().into(), port: 0 };
            if purpose != Purpose::Clients
                && !is_lone
                && !address.is_local()
                && listener.local_addr().ip().is_loopback()
            {
                tracing::warn!(
                    "{} resolves to loopback here, so no other machine can reach this controller; \
                     correct /etc/hosts, or listen on 0.0.0.0",
                    address.host
                );
            }
            let endpoint = Endpoint {
                listener: wanted.name.as_str().into(),
                host: advertised.and_then(|endpoint| endpoint.host.as_deref()).or(bound).map(Str::from),
                port: advertised.map(|it| it.port).filter(|&port| port != 0).unwrap_or(listener.local_addr().port()),
            };
            acceptors.push(Self { listener, endpoint, purpose });
        }
        Ok(acceptors)
    }

    pub(crate) fn address(&self) -> SocketAddr {
        self.listener.local_addr()
    }

    /// What it is advertised as, if it serves clients.
    pub(crate) fn endpoint_for_clients(&self) -> Option<Endpoint> {
        (self.purpose != Purpose::Controller).then(|| self.endpoint.clone())
    }

    /// What it is advertised as, if it serves the quorum.
    pub(crate) fn address_for_quorum(&self) -> Option<Address> {
        let Endpoint { host, port, .. } = self.endpoint.clone();
        (self.purpose != Purpose::Clients).then(|| Address { host: host.unwrap_or_default(), port })
    }

    /// The next connection, however long the system is unable to give one.
    pub(super) async fn accept(&mut self, host: &dyn Host, budget: &Budget) -> (Box<dyn Connection>, Peer) {
        loop {
            match self.listener.accept().await {
                Ok(stream) => {
                    let peer = Peer::new(self.endpoint.listener.clone(), stream.local_addr(), stream.peer_addr());
                    return (stream, Peer { is_at_controller: self.purpose == Purpose::Controller, ..peer });
                }
                Err(error) if matches!(error.kind(), ErrorKind::ConnectionAborted | ErrorKind::ConnectionReset) => {}
                Err(error) => {
                    tracing::debug!("cannot accept connections on {} for now: {error}", self.address());
                    budget.note(Shortage::Descriptors, host.now());
                    host.sleep(PAUSE).await;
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
