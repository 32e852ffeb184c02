//! The options that say where a cluster is, and with that which era's wording a tool uses.

use std::sync::Arc;

use kampa_client::{Address, Client, ClientConfig, ClientError};
use kampa_config::{Endpoint, Properties, parse_zookeeper_connect};
use kampa_host::Host;

use crate::records::Settings;
use crate::{Call, Result, failure, misuse};

/// Where `kampa serve` listens.
const USUAL_BROKER: &str = "localhost:9092";

/// The generation of Kafka's tools that a command line was written for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Era {
    /// `--bootstrap-server`: Kafka 4.4.
    Modern,
    /// `--broker-list`: the ZooKeeper era's tools that spoke to brokers.
    BrokerList,
    /// `--zookeeper`: Kafka 0.11.
    ZooKeeper,
}

#[derive(clap::Args, Debug, Default)]
#[group(id = "cluster", multiple = false)]
pub(crate) struct ClusterOptions {
    /// Brokers to ask about the cluster, with commas between them [default for a subcommand: localhost:9092]
    #[arg(long, value_name = "HOST:PORT")]
    pub(crate) bootstrap_server: Option<String>,
    /// The older name of --bootstrap-server
    #[arg(long, value_name = "HOST:PORT")]
    pub(crate) broker_list: Option<String>,
    /// The brokers' zookeeper.connect, in place of --bootstrap-server
    #[arg(long, value_name = "HOST:PORT[/CHROOT]")]
    pub(crate) zookeeper: Option<String>,
}

impl ClusterOptions {
    pub(crate) fn era(&self) -> Era {
        match self {
            Self { zookeeper: Some(_), .. } => Era::ZooKeeper,
            Self { broker_list: Some(_), .. } => Era::BrokerList,
            _ => Era::Modern,
        }
    }

    /// Like [`client`](Self::client), once the cluster is known to be the one at `--zookeeper`'s chroot.
    ///
    /// One ZooKeeper served many clusters, so a command line with another chroot was meant for another cluster.
    pub(crate) async fn connect(&self, call: &Call, host: Arc<dyn Host>, properties: &Properties) -> Result<Client> {
        let client = self.client(call, host, properties)?;
        let Some((_, named)) = self.zookeeper.as_deref().and_then(parse_zookeeper_connect) else { return Ok(client) };
        let metadata = client.metadata(Some(&[])).await.map_err(|error| match error {
            ClientError::Unreachable { .. } => {
                failure!("{error}. If the brokers have no zookeeper.connect, use --bootstrap-server {USUAL_BROKER}")
            }
            _ => error.into(),
        })?;
        match metadata.chroot.as_str() {
            actual if steps(actual).eq(steps(&named)) => Ok(client),
            "" => Err(failure!("no broker has joined under chroot {named}; start one, or leave the chroot out")),
            actual => Err(failure!(
                "the address has chroot {named}, but the cluster's is {actual}; copy the brokers' zookeeper.connect"
            )),
        }
    }

    /// A client of this cluster, with the settings that every kind of client has.
    pub(crate) fn client(&self, call: &Call, host: Arc<dyn Host>, properties: &Properties) -> Result<Client> {
        let (usual, settings) = (ClientConfig::new(self.addresses(call, properties)?), Settings(properties.clone()));
        settings.choice("security.protocol", &[("PLAINTEXT", ())])?;
        let config = ClientConfig {
            client_id: settings.text("client.id").map_or(usual.client_id, Into::into),
            connect_timeout: settings.millis("socket.connection.setup.timeout.ms")?.unwrap_or(usual.connect_timeout),
            request_timeout: settings.millis("request.timeout.ms")?.unwrap_or(usual.request_timeout),
            ..usual
        };
        Ok(Client::new(host, config))
    }

    /// The servers to try first: those of the command line, or else those of the client's `properties`.
    pub(crate) fn addresses(&self, call: &Call, properties: &Properties) -> Result<Vec<Address>> {
        if let Some(connect) = &self.zookeeper {
            let (controllers, _) = parse_zookeeper_connect(connect).ok_or_else(|| {
                misuse!("{connect:?} is no ZooKeeper address; write HOST:PORT,HOST:PORT and at the end any /CHROOT")
            })?;
            return Ok(controllers.into_iter().map(address).collect());
        }
        let list = (self.bootstrap_server.as_deref().or(self.broker_list.as_deref()))
            .or(properties.get("bootstrap.servers"))
            .or(matches!(call, Call::Subcommand).then_some(USUAL_BROKER))
            .ok_or_else(|| misuse!("no cluster is named; add --bootstrap-server {USUAL_BROKER}, or the like"))?;
        parse_addresses(list)
    }
}

pub(crate) fn parse_addresses(list: &str) -> Result<Vec<Address>> {
    Address::parse_list(list).map_err(|error| misuse!("{error}"))
}

/// The names along a path in ZooKeeper's tree.
pub(crate) fn steps(path: &str) -> impl Iterator<Item = &str> {
    path.split('/').filter(|step| !step.is_empty())
}

fn address(endpoint: Endpoint) -> Address {
    Address { host: endpoint.host_to_dial().into(), port: endpoint.port }
}
