//! `kafka-topics`.

mod describe;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use clap::ArgGroup;
use kampa_client::Client;
use kampa_client::admin::{Changes, Cluster, Deletion, NewTopic, Placement, Resource};
use kampa_host::Host;
use kampa_protocol::{BrokerId, ErrorCode, Str, Uuid};

use self::describe::Filters;
use super::exceptions::bare;
use super::{AdminOptions, has_no_effect, joined, on_standard_output, say_json, topic_pattern};
use crate::{Call, Era, Result, Tool, failure, misuse, say, warn};

/// Create, list, describe, grow or delete topics.
#[derive(clap::Args)]
#[command(group = ArgGroup::new("action").required(true))]
#[command(group = ArgGroup::new("writing").args(["create", "alter"]).multiple(true))]
pub(crate) struct Topics {
    /// Print the topics' names
    #[arg(long, group = "action")]
    list: bool,
    /// Print the topics' settings, leaders and replicas
    #[arg(long, group = "action")]
    describe: bool,
    /// Create a topic
    #[arg(long, group = "action", requires = "topic")]
    create: bool,
    /// Add partitions; with --zookeeper, also change settings
    #[arg(long, group = "action", requires = "topic")]
    alter: bool,
    /// Delete topics
    #[arg(long, group = "action", requires = "topic")]
    delete: bool,
    /// A topic's name; except with --create, a regular expression
    #[arg(long)]
    topic: Option<String>,
    /// The id of the topic to describe
    #[arg(long, value_name = "ID", allow_hyphen_values = true, conflicts_with_all = ["writing", "delete"])]
    topic_id: Option<Uuid>,
    /// How many partitions the topic is to have [default: the brokers' num.partitions]
    #[arg(long, value_name = "COUNT", requires = "writing")]
    partitions: Option<i32>,
    /// How many replicas each has [default: the brokers' default.replication.factor]
    #[arg(long, value_name = "COUNT", conflicts_with_all = ["list", "describe", "alter", "delete", "replica_assignment"])]
    replication_factor: Option<i16>,
    /// Each partition's brokers, as in 1:2,2:3 for two partitions of two replicas
    #[arg(long, value_name = "LIST", requires = "writing")]
    replica_assignment: Option<String>,
    /// A setting of the topic; may be repeated
    #[arg(long, value_name = "KEY=VALUE", requires = "writing")]
    config: Vec<String>,
    /// With --alter and --zookeeper, a setting to remove; may be repeated
    #[arg(long, value_name = "KEY", conflicts_with_all = ["list", "describe", "create", "delete"])]
    delete_config: Vec<String>,
    /// Succeed even if no topic matches
    #[arg(long, conflicts_with = "create")]
    if_exists: bool,
    /// Succeed even if the topic has been created already
    #[arg(long, conflicts_with_all = ["list", "describe", "alter", "delete"])]
    if_not_exists: bool,
    /// Leave out the brokers' own topics
    #[arg(long)]
    exclude_internal: bool,
    /// List or describe as JSON
    #[arg(long, conflicts_with_all = ["writing", "delete"])]
    json: bool,
    #[command(flatten)]
    filters: Filters,
    #[command(flatten)]
    cluster: AdminOptions,
    // Nothing asks for confirmation.
    #[arg(long, hide = true)]
    force: bool,
    #[arg(long, hide = true)]
    disable_rack_aware: bool,
    #[arg(long, hide = true)]
    partition_size_limit_per_response: Option<u32>,
}

impl Tool for Topics {
    async fn run(self, call: &Call, host: Arc<dyn Host>) -> Result {
        let client = self.cluster.connect(call, host).await?;
        if self.disable_rack_aware {
            has_no_effect("--disable-rack-aware");
        }
        let outcome = match self {
            Self { create: true, .. } => self.create(&client).await,
            Self { alter: true, .. } => self.alter(&client).await,
            Self { delete: true, .. } => self.delete(&client).await,
            Self { describe: true, .. } => self.describe(&client).await,
            _ => self.list(&client).await,
        };
        on_standard_output("Error while executing topic command : ", outcome)
    }
}

impl Topics {
    fn is_old(&self) -> bool {
        self.cluster.era() == Era::ZooKeeper
    }

    /// The cluster, with only the topics that the options select.
    async fn select(&self, client: &Client) -> Result<Cluster> {
        let wanted = self.topic.as_deref().filter(|_| self.topic_id.is_none());
        // A plain name needs neither a pattern nor every topic of a large cluster.
        let is_plain = |name: &&str| !name.is_empty() && name.chars().all(|c| c.is_alphanumeric() || "-_".contains(c));
        let name = wanted.filter(is_plain).map(|name| [Str::from(name)]);
        let pattern = wanted.filter(|text| !text.is_empty() && name.is_none()).map(topic_pattern).transpose()?;
        let mut cluster = client.describe_cluster(name.as_ref().map(|name| &name[..])).await?;
        cluster.topics.retain(|name, topic| {
            pattern.as_ref().is_none_or(|pattern| pattern.is_match(name))
                && self.topic_id.is_none_or(|id| id == topic.id)
                && !(self.exclude_internal && topic.is_internal)
        });
        Ok(cluster)
    }

    /// Like [`select`](Self::select), but a `--topic` that matches nothing is a failure.
    async fn select_existing(&self, client: &Client) -> Result<Cluster> {
        // Kafka would take it for every topic, and it is most likely a script's unset variable.
        if !self.describe && self.topic.as_deref() == Some("") {
            return Err(misuse!("--topic is empty; name a topic, or write '.*' for all"));
        }
        let cluster = self.select(client).await?;
        match (&self.topic_id, &self.topic, &self.cluster.zookeeper) {
            _ if self.if_exists || !cluster.topics.is_empty() => Ok(cluster),
            (Some(id), ..) => Err(failure!("TopicId '{id}' does not exist as expected")),
            (_, Some(name), None) => Err(failure!("Topic '{name}' does not exist as expected")),
            (_, Some(name), Some(address)) if !self.describe => {
                Err(failure!("Topic {name} does not exist on ZK path {address}"))
            }
            _ => Ok(cluster),
        }
    }

    async fn list(&self, client: &Client) -> Result {
        let topics = self.select(client).await?.topics;
        if self.json {
            return say_json(Vec::from_iter(topics.keys().map(Str::as_str)));
        }
        let lines = topics.iter().map(|(name, topic)| match topic.is_marked_for_deletion && self.is_old() {
            true => format!("{name} - marked for deletion"),
            false => name.to_string(),
        });
        if topics.is_empty() && self.is_old() { Ok(()) } else { say!("{}", joined(lines, "\n")) }
    }

    async fn describe(&self, client: &Client) -> Result {
        let described =
            describe::look_up(client, self.select_existing(client).await?, &self.filters, self.cluster.era());
        if self.json { described.await?.say_json() } else { described.await?.say() }
    }

    async fn create(&self, client: &Client) -> Result {
        let name = Str::from(self.topic.as_deref().unwrap_or_default());
        let placement = match (self.assignment()?, self.partitions, self.replication_factor) {
            (Some(_), Some(_), _) => {
                return Err(misuse!("--replica-assignment counts the partitions; drop --partitions"));
            }
            (Some(manual), ..) => Placement::Manual(manual),
            (_, Some(..=0), _) => return Err(failure!("The partitions must be greater than 0")),
            (_, _, Some(..=0)) => return Err(failure!("The replication factor must be between 1 and 32767 inclusive")),
            (None, partitions, replicas) => Placement::Spread { partitions, replicas },
        };
        let configs = self.settings()?;
        if name.contains(['.', '_']) {
            say!(
                "WARNING: Due to limitations in metric names, topics with a period ('.') or underscore ('_') could \
                 collide. To avoid issues it is best to use either, but not both."
            )?;
        }
        match client.create_topic(NewTopic { name: name.clone(), placement, configs }).await {
            Ok(()) if self.is_old() => say!("Created topic \"{name}\"."),
            Ok(()) => say!("Created topic {name}."),
            Err(error) if self.if_not_exists && error.code() == Some(ErrorCode::TOPIC_ALREADY_EXISTS) => Ok(()),
            Err(error) if self.is_old() && error.code() == Some(ErrorCode::INVALID_REPLICATION_FACTOR) => {
                let (wanted, live) = (self.replication_factor.unwrap_or(1), client.brokers().await?.len());
                Err(failure!("replication factor: {wanted} larger than available brokers: {live}"))
            }
            Err(error) => Err(bare(error)),
        }
    }

    async fn alter(&self, client: &Client) -> Result {
        let removed = self.delete_config.iter().map(|key| (key.trim().into(), None));
        let changes: Changes =
            self.settings()?.into_iter().map(|(key, value)| (key, Some(value))).chain(removed).collect();
        if !changes.is_empty() && !self.is_old() {
            return Err(misuse!("--alter changes settings only with --zookeeper; use kafka-configs"));
        } else if changes.is_empty() && self.partitions.is_none() {
            return Err(misuse!("there is nothing to alter; add --partitions"));
        }
        let assignment = self.assignment()?;
        for (name, topic) in self.select_existing(client).await?.topics {
            if !changes.is_empty() {
                warn!("WARNING: Changing settings with this tool is deprecated; kafka-configs does it.");
                client.alter_configs(&Resource::Topic(name.clone()), &changes).await.map_err(bare)?;
                say!("Updated config for topic \"{name}\".")?;
            }
            let Some(count) = self.partitions else { continue };
            let has = topic.partitions.len();
            if self.is_old() {
                say!(
                    "WARNING: If partitions are increased for a topic that has a key, the partition logic or ordering \
                     of the messages will be affected"
                )?;
                if i64::from(count) <= has as i64 {
                    return Err(failure!("The number of partitions for a topic can only be increased"));
                }
            }
            // The assignment lists the old partitions too.
            let manual = assignment.as_ref().map(|all| all.get(has..).unwrap_or_default());
            client.grow_topic(name, count, manual).await.map_err(bare)?;
            if self.is_old() {
                say!("Adding partitions succeeded!")?;
            }
        }
        Ok(())
    }

    async fn delete(&self, client: &Client) -> Result {
        let topics = self.select_existing(client).await?.topics;
        if !self.is_old() {
            return client.delete_topics(topics.into_keys().collect(), Deletion::Plain).await.map_err(bare);
        }
        if let Some((name, _)) = topics.iter().find(|(_, topic)| topic.is_internal) {
            return Err(failure!(
                "Topic {name} is a kafka internal topic and is not allowed to be marked for deletion."
            ));
        }
        client.delete_topics(topics.keys().cloned().collect(), Deletion::Mark).await.map_err(bare)?;
        topics.iter().try_for_each(|(name, topic)| match topic.is_marked_for_deletion {
            true => say!("Topic {name} is already marked for deletion."),
            false => say!(
                "Topic {name} is marked for deletion.\n\
                 Note: This will have no impact if delete.topic.enable is not set to true."
            ),
        })
    }

    fn settings(&self) -> Result<BTreeMap<Str, Str>> {
        let setting = |text: &String| text.split_once('=').map(|(key, value)| (key.trim().into(), value.trim().into()));
        self.config.iter().map(setting).collect::<Option<_>>().ok_or_else(|| {
            failure!(
                "requirement failed: Invalid topic config: all configs to be added must be in the format \"key=val\"."
            )
        })
    }

    fn assignment(&self) -> Result<Option<Vec<Vec<BrokerId>>>> {
        let partition = |text: &str| {
            let ids = text.split(':').map(|id| id.trim().parse().map(BrokerId)).collect::<Result<Vec<_>, _>>();
            let ids = ids.map_err(|_| misuse!("{text:?} is no list of broker ids; write the likes of 1:2,2:3"))?;
            let mut seen = BTreeSet::new();
            match ids.iter().find(|&&id| !seen.insert(id)) {
                Some(twice) => Err(failure!("Partition replica lists may not contain duplicate entries: {twice}")),
                None => Ok(ids),
            }
        };
        self.replica_assignment.as_ref().map(|text| text.split(',').map(partition).collect()).transpose()
    }
}
