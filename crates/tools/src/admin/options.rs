//! How the admin tools are told of their cluster.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;

use kampa_client::Client;
use kampa_client::admin::Broker;
use kampa_host::Host;
use kampa_protocol::BrokerId;

use crate::{Call, ClusterOptions, Era, Result, files};

// Several of these tools mean broker ids by `--broker-list`, so they cannot take all of `ClusterOptions`.
#[derive(clap::Args)]
pub(super) struct AdminOptions {
    /// Brokers to ask about the cluster, with commas between them [default for a subcommand: localhost:9092]
    #[arg(long, short = 'b', value_name = "HOST:PORT", global = true)]
    pub(super) bootstrap_server: Option<String>,
    /// Controllers' listeners, in place of --bootstrap-server
    #[arg(long, short = 'C', value_name = "HOST:PORT", global = true, conflicts_with = "bootstrap_server")]
    pub(super) bootstrap_controller: Option<String>,
    /// The brokers' zookeeper.connect, in place of --bootstrap-server
    #[arg(long, value_name = "HOST:PORT[/CHROOT]", global = true)]
    #[arg(conflicts_with_all = ["bootstrap_server", "bootstrap_controller"])]
    pub(super) zookeeper: Option<String>,
    /// A properties file of client settings
    #[arg(long, value_name = "FILE", global = true, short = 'c', aliases = ["admin.config", "admin-config"])]
    pub(super) command_config: Option<PathBuf>,
}

impl AdminOptions {
    pub(super) fn era(&self) -> Era {
        self.cluster().era()
    }

    pub(super) async fn connect(&self, call: &Call, host: Arc<dyn Host>) -> Result<Client> {
        self.cluster().connect(call, host, &files::client_properties(self.command_config.as_deref(), &[])?).await
    }

    /// Whether the addresses are those of controllers' listeners.
    pub(super) fn names_controllers(&self) -> bool {
        self.bootstrap_controller.is_some() || self.zookeeper.is_some()
    }

    /// The live brokers, or with `--bootstrap-controller` the controllers.
    pub(super) async fn nodes(&self, client: &Client) -> Result<BTreeMap<BrokerId, Broker>> {
        Ok(match self.bootstrap_controller {
            Some(_) => client.controllers().await?,
            None => client.describe_cluster(Some(&[])).await?.brokers,
        })
    }

    fn cluster(&self) -> ClusterOptions {
        let bootstrap_server = self.bootstrap_server.clone().or_else(|| self.bootstrap_controller.clone());
        ClusterOptions { bootstrap_server, broker_list: None, zookeeper: self.zookeeper.clone() }
    }
}
