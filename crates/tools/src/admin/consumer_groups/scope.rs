//! The value of `--topic`.

use std::collections::BTreeSet;
use std::str::FromStr;

use kampa_client::admin::Cluster;
use kampa_client::{Client, TopicPartition};
use kampa_protocol::Str;

use crate::Result;

/// A topic, or some of its partitions.
#[derive(Clone)]
pub(super) struct Scope {
    pub(super) topic: Str,
    indexes: Option<BTreeSet<i32>>,
}

impl FromStr for Scope {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let (topic, list) = text.split_once(':').map_or((text, None), |(topic, list)| (topic, Some(list)));
        let indexes = list.map(|list| list.split(',').map(|index| index.trim().parse()).collect()).transpose();
        Ok(Self { topic: topic.into(), indexes: indexes.map_err(|_| "write TOPIC, or the likes of TOPIC:0,1,2")? })
    }
}

impl Scope {
    /// Its partitions, which need not exist if they were listed. `None` for the whole of a topic that does not exist.
    pub(super) fn partitions(&self, cluster: &Cluster) -> Option<BTreeSet<TopicPartition>> {
        let all = || Some(cluster.topics.get(&self.topic)?.partitions.keys().copied().collect());
        let indexes = self.indexes.clone().or_else(all)?;
        Some(indexes.into_iter().map(|index| TopicPartition::new(self.topic.clone(), index)).collect())
    }
}

/// The cluster, with only these topics.
pub(super) async fn with_topics<'a>(client: &Client, topics: impl IntoIterator<Item = &'a Str>) -> Result<Cluster> {
    let names = Vec::from_iter(BTreeSet::from_iter(topics).into_iter().cloned());
    Ok(client.describe_cluster(Some(&names)).await?)
}
