//! Partitions as clients name them.

use std::fmt;

use kampa_protocol::Str;

/// A partition, by its topic's name. It displays as `orders-0`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct TopicPartition {
    /// The topic's name.
    pub topic: Str,
    /// The partition's number within the topic.
    pub index: i32,
}

impl TopicPartition {
    /// Partition `index` of `topic`.
    pub fn new(topic: impl Into<Str>, index: i32) -> Self {
        Self { topic: topic.into(), index }
    }
}

impl fmt::Display for TopicPartition {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}-{}", self.topic, self.index)
    }
}

/// Nests `items` under their topics, as requests do. A topic's items must be adjacent, as in any sorted collection.
pub fn by_topic<'a, P, T>(
    items: impl IntoIterator<Item = (&'a TopicPartition, P)>,
    topic: impl Fn(Str, Vec<P>) -> T,
) -> Vec<T> {
    let mut topics: Vec<(Str, Vec<P>)> = Vec::new();
    for (partition, item) in items {
        match topics.last_mut() {
            Some((name, items)) if *name == partition.topic => items.push(item),
            _ => topics.push((partition.topic.clone(), vec![item])),
        }
    }
    topics.into_iter().map(|(name, items)| topic(name, items)).collect()
}
