//! `kafka-cluster`.

use std::path::PathBuf;
use std::sync::Arc;

use kampa_client::{Client, ClientError};
use kampa_host::Host;
use kampa_protocol::BrokerId;
use serde_json::{Value, json};

use super::table::Table;
use super::{AdminOptions, api_versions, broker_id, exceptions, say_json};
use crate::{Call, Result, Tool, failure, say};

/// Show a cluster's id or its nodes, or unregister one.
#[derive(clap::Args)]
pub(crate) struct Cluster {
    #[command(subcommand)]
    action: Action,
    /// Print JSON
    #[arg(long, global = true)]
    json: bool,
    #[command(flatten)]
    options: AdminOptions,
    // The older name of --command-config, which other tools mean something else by.
    #[arg(long, global = true, hide = true, conflicts_with = "command_config")]
    config: Option<PathBuf>,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Print the cluster's id
    ClusterId,
    /// List the brokers, or with --bootstrap-controller the controllers
    ListEndpoints {
        /// List brokers that are registered but down, too
        #[arg(long)]
        include_fenced_brokers: bool,
    },
    /// Show which APIs each broker serves, or with --bootstrap-controller each controller
    ApiVersions,
    /// Forget a broker that is gone for good
    Unregister {
        /// The broker's id
        #[arg(short, long, value_parser = broker_id)]
        id: BrokerId,
    },
    /// Have Apache Kafka forget a controller that has left its quorum
    UnregisterController {
        /// The controller's id
        #[arg(short, long, value_parser = broker_id)]
        id: BrokerId,
    },
}

impl Tool for Cluster {
    async fn run(mut self, call: &Call, host: Arc<dyn Host>) -> Result {
        self.options.command_config = self.options.command_config.or(self.config.take());
        let client = self.options.connect(call, host).await?;
        match self.action {
            Action::ClusterId => match client.registry(self.options.names_controllers(), false).await?.cluster_id {
                id if self.json => say_json(json!({"cluster_id": id})),
                id => say!("Cluster ID: {id}"),
            },
            Action::ListEndpoints { include_fenced_brokers } => self.list(&client, include_fenced_brokers).await,
            Action::ApiVersions => api_versions::report(&client, &self.options, self.json).await,
            Action::Unregister { id } => {
                client.unregister_broker(id).await.map_err(exceptions::bare)?;
                say!("Broker {id} is no longer registered.")
            }
            Action::UnregisterController { id } => match client.unregister_controller(id).await {
                Ok(()) => say!("Controller {id} is no longer registered."),
                Err(ClientError::Unsupported { .. }) => {
                    say!("The target cluster does not support the controller unregistration API.")?;
                    Err(failure!("Kampa forgets a controller at `kafka-metadata-quorum remove-controller`; use that"))
                }
                Err(error) => Err(exceptions::bare(error)),
            },
        }
    }
}

impl Cluster {
    async fn list(&self, client: &Client, include_fenced: bool) -> Result {
        let controllers = self.options.names_controllers();
        let rows = client.registry(controllers, include_fenced).await?.brokers.into_iter().map(|node| {
            json!({
                "id": node.broker_id,
                "host": node.host,
                "port": node.port,
                "rack": node.rack.or((!self.json).then(|| "null".into())),
                "state": if node.is_fenced { "fenced" } else { "unfenced" },
                "endpoint_type": if controllers { "controller" } else { "broker" },
            })
        });
        if self.json {
            return say_json(Value::from_iter(rows));
        }
        let columns = [("ID", 10), ("HOST", 1), ("PORT", 10), ("RACK", 10), ("STATE", 10), ("ENDPOINT_TYPE", 15)];
        say!("{}", Table::new(columns.into_iter().filter(|&(heading, _)| !controllers || heading != "STATE"), rows))
    }
}
