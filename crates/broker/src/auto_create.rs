//! Topics that come into being when they are first needed.

use kampa_config::Overrides;
use kampa_metadata::{Layout, NewTopic, OFFSETS_TOPIC, TopicError};
use kampa_protocol::Str;
use kampa_quorum::Unavailable;

use crate::node::{Node, random_id};
use crate::view::View;

/// Creates these topics with the broker's defaults, and says why for each that still does not exist.
pub(crate) async fn create(node: &Node, names: Vec<Str>) -> Result<Vec<(Str, TopicError)>, Unavailable> {
    let view = node.view();
    let topics: Vec<_> = names.into_iter().map(|name| with_defaults(node, &view, name)).collect();
    node.change(|draft| {
        let refused = |topic: NewTopic| match (topic.name.clone(), draft.create_topic(topic)) {
            (name, Ok(topic)) => {
                tracing::info!("created topic {name} on first use, with {} partitions", topic.partitions.len());
                None
            }
            (_, Err(TopicError::Exists(_))) => None,
            (name, Err(error)) => {
                tracing::warn!("cannot create topic {name} with the broker's defaults: {error}");
                Some((name, error))
            }
        };
        topics.into_iter().filter_map(refused).collect()
    })
    .await
}

fn with_defaults(node: &Node, view: &View, name: Str) -> NewTopic {
    let (config, id) = (&view.config.broker, random_id(&*node.host));
    if name != OFFSETS_TOPIC {
        let layout = Layout::Spread { partitions: config.num_partitions, replicas: config.default_replication_factor };
        return NewTopic { name, id, layout, configs: Overrides::new() };
    }
    // Too few brokers is no reason to leave groups without a coordinator.
    let brokers = view.image.brokers().len().try_into().unwrap_or(i16::MAX);
    let replicas = config.offsets_topic_replication_factor.min(brokers);
    let configs = [
        ("cleanup.policy", "compact".to_owned()),
        ("compression.type", "producer".to_owned()),
        ("segment.bytes", config.offsets_topic_segment_bytes.to_string()),
    ];
    let layout = Layout::Spread { partitions: config.offsets_topic_num_partitions, replicas };
    NewTopic { name, id, layout, configs: configs.into_iter().map(|(key, value)| (key.to_owned(), value)).collect() }
}
