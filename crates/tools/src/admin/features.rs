//! `kafka-features`.

use std::collections::BTreeMap;
use std::sync::Arc;

use kampa_client::Client;
use kampa_client::admin::LevelChange;
use kampa_host::Host;
use kampa_protocol::{BrokerId, Str};
use serde_json::json;

use super::{AdminOptions, api_versions, broker_id, exceptions, joined, say_json};
use crate::{Call, Result, Tool, failure, misuse, say, warn};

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

/// Show and change a cluster's feature levels, by which clients choose their protocols.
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
    /// Raise features' levels
    Upgrade {
        #[command(flatten)]
        wanted: Levels,
        #[command(flatten)]
        mode: Mode,
    },
    /// Lower features' levels
    Downgrade {
        #[command(flatten)]
        wanted: Levels,
        #[command(flatten)]
        mode: DownwardMode,
    },
    /// Lower features to level 0
    Disable {
        /// A feature, such as group.version
        #[arg(long, value_name = "NAME", required = true)]
        feature: Vec<Str>,
        #[command(flatten)]
        mode: DownwardMode,
    },
}

#[derive(clap::Args)]
struct Levels {
    /// A feature and its new level, such as transaction.version=2
    #[arg(long, value_name = "NAME=LEVEL", required = true, value_parser = feature_and_level)]
    feature: Vec<(Str, i16)>,
}

#[derive(clap::Args)]
struct Mode {
    /// Only ask whether it would be accepted
    #[arg(long)]
    dry_run: bool,
}

#[derive(clap::Args)]
struct DownwardMode {
    #[command(flatten)]
    mode: Mode,
    /// Go ahead even if metadata is lost by it, which in Kampa never happens
    #[arg(long = "unsafe")]
    is_unsafe: bool,
}

fn feature_and_level(text: &str) -> Result<(Str, i16), &'static str> {
    let parsed = text.split_once('=').and_then(|(name, level)| Some((name.trim().into(), level.trim().parse().ok()?)));
    parsed.ok_or("give a name and a number, as in transaction.version=2")
}

impl Tool for Features {
    async fn run(self, call: &Call, host: Arc<dyn Host>) -> Result {
        let (verb, wanted, (change, mode)) = match &self.action {
            Action::Describe { node_id, json } => {
                return self.describe(self.cluster.connect(call, host).await?, *node_id, *json).await;
            }
            Action::Upgrade { wanted, mode } => ("upgrade", wanted.feature.clone(), (LevelChange::Upgrade, mode)),
            Action::Downgrade { wanted, mode } => ("downgrade", wanted.feature.clone(), mode.parts()),
            Action::Disable { feature, mode } => {
                ("disable", feature.iter().map(|name| (name.clone(), 0)).collect(), mode.parts())
            }
        };
        let mut levels = BTreeMap::new();
        for (name, level) in wanted {
            if levels.insert(name.clone(), level).is_some() {
                return Err(misuse!("{name} is named twice"));
            }
        }
        let outcomes = self.cluster.connect(call, host).await?.update_features(&levels, change, mode.dry_run).await?;
        let (is, cannot) = if mode.dry_run { ("can be", "Can not") } else { ("was", "Could not") };
        for (name, outcome) in &outcomes {
            let goal = match self.action {
                Action::Disable { .. } => String::new(),
                _ => format!(" to {}", levels[name]),
            };
            match outcome {
                Ok(()) => say!("{name} {is} {verb}d{goal}.")?,
                Err(refusal) => say!("{cannot} {verb} {name}{goal}. {}", exceptions::message(refusal))?,
            }
        }
        match outcomes.values().filter(|outcome| outcome.is_err()).count() {
            0 => Ok(()),
            failed => Err(failure!("{failed} out of {} operation(s) failed.", outcomes.len())),
        }
    }
}

impl DownwardMode {
    fn parts(&self) -> (LevelChange, &Mode) {
        (if self.is_unsafe { LevelChange::UnsafeDowngrade } else { LevelChange::Downgrade }, &self.mode)
    }
}

impl Features {
    async fn describe(&self, mut client: Client, node_id: Option<BrokerId>, json: bool) -> Result {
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
