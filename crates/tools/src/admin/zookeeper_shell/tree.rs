//! The cluster's metadata and committed offsets, laid out as Kafka 0.11 kept them in ZooKeeper.

use std::collections::{BTreeMap, BTreeSet};

use kampa_client::admin::{Cluster, Deletion, Resource, Topic};
use kampa_client::{Client, TopicPartition};
use kampa_protocol::{BrokerId, Str};
use serde_json::{Map, Value, json};

use crate::admin::numbers;
use crate::cluster_options::steps;
use crate::{Result, failure};

#[derive(Default)]
pub(super) struct Node {
    pub(super) data: Option<String>,
    pub(super) children: Vec<String>,
}

impl Node {
    fn folder(children: impl IntoIterator<Item = impl ToString>) -> Self {
        Self { data: None, children: children.into_iter().map(|child| child.to_string()).collect() }
    }

    fn leaf(data: Value) -> Self {
        Self::default().holding(data)
    }

    fn holding(self, data: Value) -> Self {
        Self { data: Some(data.to_string()), ..self }
    }
}

pub(super) struct Tree {
    client: Client,
    /// The chroot in the shell's address, below which its paths are.
    root: String,
}

/// Where a path leads.
enum Place<'a> {
    /// To a parent of the cluster's chroot, with this one child.
    Above(String),
    /// To the cluster's chroot, and on by these steps.
    Inside(Vec<&'a str>),
    Nowhere,
}

impl Tree {
    pub(super) fn new(client: Client, root: String) -> Self {
        Self { client, root }
    }

    async fn locate<'a>(&'a self, path: &'a str) -> Result<(Cluster, Place<'a>)> {
        let cluster = self.client.describe_cluster(Some(&[])).await?;
        let path = Vec::from_iter(steps(&self.root).chain(steps(path)));
        let chroot = Vec::from_iter(steps(&cluster.chroot));
        let place = match (path.starts_with(&chroot), chroot.starts_with(&path)) {
            (true, _) => Place::Inside(path[chroot.len()..].to_vec()),
            (false, true) => Place::Above(chroot[path.len()].into()),
            (false, false) => Place::Nowhere,
        };
        Ok((cluster, place))
    }

    pub(super) async fn read(&self, path: &str) -> Result<Option<Node>> {
        let (cluster, steps) = match self.locate(path).await? {
            (cluster, Place::Inside(steps)) => (cluster, steps),
            (_, Place::Above(child)) => return Ok(Some(Node::folder([child]))),
            (_, Place::Nowhere) => return Ok(None),
        };
        let live = |id: &str| cluster.brokers.get_key_value(&BrokerId(id.parse().ok()?));
        Ok(match steps[..] {
            [] => Some(Node::folder(["admin", "brokers", "cluster", "config", "consumers", "controller"])),
            ["admin"] => Some(Node::folder(["delete_topics"])),
            ["admin", "delete_topics"] => {
                let marked = self.topics().await?.into_iter().filter(|(_, topic)| topic.is_marked_for_deletion);
                Some(Node::folder(marked.map(|(name, _)| name)))
            }
            ["admin", "delete_topics", name] => {
                self.topic(name).await?.filter(|topic| topic.is_marked_for_deletion).map(|_| Node::default())
            }
            ["brokers"] => Some(Node::folder(["ids", "topics"])),
            ["brokers", "ids"] | ["config", "brokers"] => Some(Node::folder(cluster.brokers.keys())),
            ["brokers", "ids", id] => live(id).map(|(_, broker)| {
                Node::leaf(json!({
                    "listener_security_protocol_map": {"PLAINTEXT": "PLAINTEXT"},
                    "endpoints": [format!("PLAINTEXT://{}", broker.address)],
                    "jmx_port": -1,
                    "host": broker.address.host,
                    "timestamp": "0",
                    "port": broker.address.port,
                    "version": 4,
                }))
            }),
            ["brokers" | "config", "topics"] => Some(Node::folder(self.topics().await?.keys())),
            ["brokers", "topics", name, ref rest @ ..] => self.topic(name).await?.and_then(|it| in_topic(&it, rest)),
            ["cluster"] => Some(Node::folder(["id"])),
            ["cluster", "id"] => Some(Node::leaf(json!({"version": "1", "id": cluster.id}))),
            ["config"] => Some(Node::folder(["brokers", "topics"])),
            ["config", "brokers", id] => self.config(live(id).map(|(&id, _)| Resource::Broker(id))).await?,
            ["config", "topics", name] => {
                self.config(self.topic(name).await?.map(|_| Resource::Topic(name.into()))).await?
            }
            ["consumers"] => Some(Node::folder(self.client.list_groups().await?.keys())),
            ["consumers", group, ref rest @ ..] => self.in_group(&group.into(), rest).await?,
            ["controller"] => {
                cluster.controller.map(|id| Node::leaf(json!({"version": 1, "brokerid": id.0, "timestamp": "0"})))
            }
            _ => None,
        })
    }

    /// Does what removing a node, which exists, would have meant to Kafka.
    pub(super) async fn remove(&self, path: &str) -> Result {
        let steps = if let (_, Place::Inside(steps)) = self.locate(path).await? { steps } else { Vec::new() };
        match steps[..] {
            ["brokers", "topics", name] => self.client.delete_topics(vec![name.into()], Deletion::Force).await?,
            ["admin", "delete_topics", name] => self.client.delete_topics(vec![name.into()], Deletion::Unmark).await?,
            ["config", "topics", name] => {
                let topic = Resource::Topic(name.into());
                let changes = self.own_settings(&topic).await?.into_keys().map(|key| (key, None)).collect();
                self.client.alter_configs(&topic, &changes).await?;
            }
            ["consumers", group] => self.client.delete_group(&group.into()).await?,
            ["consumers", group, "offsets", ref rest @ ..] => {
                let committed = self.client.committed(&group.into(), None).await?.into_keys();
                let is_below = |it: &TopicPartition| [it.topic.as_str(), &it.index.to_string()].starts_with(rest);
                let outcomes = self.client.delete_offsets(&group.into(), &committed.filter(is_below).collect()).await?;
                outcomes.into_values().collect::<Result<(), _>>()?;
            }
            _ => {
                return Err(failure!("{path} cannot be removed; only one topic, its mark or settings, or a group can"));
            }
        }
        Ok(())
    }

    async fn topics(&self) -> Result<BTreeMap<Str, Topic>> {
        Ok(self.client.describe_cluster(None).await?.topics)
    }

    async fn topic(&self, name: &str) -> Result<Option<Topic>> {
        Ok(self.client.describe_cluster(Some(&[name.into()])).await?.topics.remove(name))
    }

    async fn own_settings(&self, resource: &Resource) -> Result<BTreeMap<Str, Option<Str>>> {
        let settings =
            self.client.describe_configs(std::slice::from_ref(resource), false).await?.into_values().flatten();
        Ok(settings.filter(|(_, it)| it.source == resource.own_source()).map(|(key, it)| (key, it.value)).collect())
    }

    async fn config(&self, resource: Option<Resource>) -> Result<Option<Node>> {
        let Some(resource) = resource else { return Ok(None) };
        Ok(Some(Node::leaf(json!({"version": 1, "config": self.own_settings(&resource).await?}))))
    }

    async fn in_group(&self, id: &Str, steps: &[&str]) -> Result<Option<Node>> {
        let Some(group) = self.client.describe_group(id).await? else { return Ok(None) };
        let owners =
            group.members.iter().flat_map(|it| it.assignment.iter().map(|owned| (owned.clone(), it.id.to_string())));
        Ok(match steps {
            [] => Some(Node::folder(["ids", "offsets", "owners"])),
            ["ids"] => Some(Node::folder(group.members.iter().map(|member| &member.id))),
            ["ids", id] => group.members.iter().any(|member| member.id == *id).then(Node::default),
            ["owners", rest @ ..] => by_partition(owners.collect(), rest),
            ["offsets", rest @ ..] => {
                let committed = self.client.committed(id, None).await?;
                by_partition(committed.into_iter().map(|(it, offset)| (it, offset.to_string())).collect(), rest)
            }
            _ => None,
        })
    }
}

fn in_topic(topic: &Topic, steps: &[&str]) -> Option<Node> {
    let partition = |index: &str| topic.partitions.get(&index.parse().ok()?);
    match steps {
        [] => {
            let replicas = topic.partitions.iter().map(|(index, it)| (index.to_string(), numbers(&it.replicas).into()));
            Some(Node::folder(["partitions"]).holding(json!({"version": 1, "partitions": Map::from_iter(replicas)})))
        }
        ["partitions"] => Some(Node::folder(topic.partitions.keys())),
        ["partitions", index] => partition(index).map(|_| Node::folder(["state"])),
        ["partitions", index, "state"] => partition(index).map(|it| {
            Node::leaf(json!({
                "controller_epoch": 1,
                "leader": BrokerId::to_wire(it.leader),
                "version": 1,
                "leader_epoch": it.leader_epoch,
                "isr": numbers(&it.isr),
            }))
        }),
        _ => None,
    }
}

/// A subtree of the form `TOPIC/PARTITION`.
fn by_partition(mut values: BTreeMap<TopicPartition, String>, steps: &[&str]) -> Option<Node> {
    match *steps {
        [] => Some(Node::folder(BTreeSet::from_iter(values.keys().map(|partition| &partition.topic)))),
        [topic] => {
            let node = Node::folder(values.keys().filter(|it| it.topic == topic).map(|it| it.index));
            (!node.children.is_empty()).then_some(node)
        }
        [topic, index] => {
            let data = values.remove(&TopicPartition::new(topic, index.parse().ok()?))?;
            Some(Node { data: Some(data), children: Vec::new() })
        }
        _ => None,
    }
}
