//! `kafka-features`.

use std::sync::Arc;

use kampa_host::Host;
use kampa_protocol::BrokerId;
use serde_json::json;

use super::{AdminOptions, api_versions, broker_id, joined, say_json};
use crate::{Call, Result, Tool, failure, say, warn};

const METADATA_VERSION: &str = "metadata.version";

/// Each release of Kafka with its first level of `metadata.version`.
const RELEASES: [(&str, i16); 12] = [
    ("3.3", 4),
    ("3.4", 8),
    ("3.5", 9),
    ("3.6", 12),
    ("3.7", 15),
    ("3.8", 20),
    ("3.9", 21),
    ("4.0", 22),
    ("4.1", 26),
    ("4.2", 28),
    ("4.3", 30),
    ("4.4", 31),
];
const LAST_KNOWN_LEVEL: i16 = 33;

/// Show a cluster's feature levels. Apache Kafka has them, and Kampa has none.
#[derive(clap::Args)]
pub(crate) struct Features {
    #[command(subcommand)]
    action: Action,
    #[command(flatten)]
    cluster: AdminOptions,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Print each feature's supported and finalized levels
    Describe {
        /// Ask this broker, or with --bootstrap-controller this controller [default: any]
        #[arg(long, value_name = "ID", value_parser = broker_id)]
        node_id: Option<BrokerId>,
        /// Print JSON
        #[arg(long)]
        json: bool,
    },
}

impl Tool for Features {
    async fn run(self, call: &Call, host: Arc<dyn Host>) -> Result {
        let Action::Describe { node_id, json } = self.action;
        let mut client = self.cluster.connect(call, host).await?;
        if let Some(id) = node_id {
            let mut nodes = self.cluster.nodes(&client).await?;
            let unknown = failure!("there is no live node {id}; choose among {}", joined(nodes.keys(), ","));
            client = client.at(nodes.remove(&id).ok_or(unknown)?.address);
        }
        let mut server = api_versions::served(&client).await?;
        server.supported_features.sort_by(|a, b| a.name.cmp(&b.name));
        let (epoch, mut rows) = (server.finalized_features_epoch, Vec::new());
        for feature in &server.supported_features {
            let (name, min, max) = (&feature.name, feature.min_version, feature.max_version);
            let finalized =
                server.finalized_features.iter().find(|it| it.name == *name).map_or(0, |it| it.max_version_level);
            if json {
                rows.push(json!({"feature": name, "min": min, "max": max, "finalized": finalized, "epoch": epoch}));
                continue;
            }
            let [min, max, finalized] = [min, max, finalized].map(|level| level_name(name, level));
            say!(
                "Feature: {name:40}  SupportedMinVersion: {min:15}  SupportedMaxVersion: {max:15}  \
                 FinalizedVersionLevel: {finalized:15}  Epoch: {epoch}"
            )?;
        }
        if server.supported_features.is_empty() {
            warn!("This cluster has no feature levels.");
        }
        if json { say_json(rows) } else { Ok(()) }
    }
}

fn level_name(feature: &str, level: i16) -> String {
    let release = RELEASES.iter().rfind(|&&(_, first)| first <= level);
    match release.filter(|_| feature == METADATA_VERSION && level <= LAST_KNOWN_LEVEL) {
        Some((release, first)) => format!("{release}-IV{}", level - first),
        None => level.to_string(),
    }
}
