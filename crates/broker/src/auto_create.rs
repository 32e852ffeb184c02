//! Topics that come into being when they are first needed.

use std::collections::BTreeMap;
use std::sync::Arc;

use kampa_metadata::{OFFSETS_TOPIC, TRANSACTIONS_TOPIC, Topic, internal_replicas};
use kampa_protocol::messages::create_topics::{CreatableTopic, CreatableTopicConfig, CreateTopicsRequest};
use kampa_protocol::{ErrorCode, Message, Str};

use crate::node::Node;
use crate::view::View;

/// Creates these topics with this broker's defaults, and says why for each that the controller has refused.
pub(crate) async fn create(node: &Node, names: Vec<Str>) -> BTreeMap<Str, ErrorCode> {
    let view = node.view();
    let topics = names.into_iter().map(|name| with_defaults(&view, name)).collect();
    let request = CreateTopicsRequest { topics, ..Default::default() };
    let results = node.forward(*CreateTopicsRequest::VERSIONS.end(), &request).await.unwrap_or_default().topics;
    let mut refusals = BTreeMap::new();
    for result in results {
        // Without a controller the topic is simply unknown for now, which clients retry.
        if ![ErrorCode::NONE, ErrorCode::TOPIC_ALREADY_EXISTS, ErrorCode::REQUEST_TIMED_OUT]
            .contains(&result.error_code)
        {
            let reason = result.error_message.unwrap_or_default();
            tracing::warn!("cannot create topic {} with the broker's defaults: {reason}", result.name);
            refusals.insert(result.name, result.error_code);
        }
    }
    refusals
}

/// An internal topic, which is created if this is its first use.
pub(crate) async fn internal(node: &Node, name: &str) -> Option<Arc<Topic>> {
    if node.view().image.topic(name).is_none() {
        create(node, vec![name.into()]).await;
    }
    node.view().image.topic(name).cloned()
}

fn with_defaults(view: &View, name: Str) -> CreatableTopic {
    let config = &view.config.broker;
    let (num_partitions, segment_bytes, min_isr) = match name.as_str() {
        OFFSETS_TOPIC => (config.offsets_topic_num_partitions, config.offsets_topic_segment_bytes, None),
        TRANSACTIONS_TOPIC => (
            config.transactions_topic_num_partitions,
            config.transactions_topic_segment_bytes,
            Some(config.transactions_topic_min_isr),
        ),
        _ => {
            let (num_partitions, replication_factor) = (config.num_partitions, config.default_replication_factor);
            return CreatableTopic { name, num_partitions, replication_factor, ..Default::default() };
        }
    };
    // Too few brokers is no reason to leave clients without a coordinator. The topic grows as more of them join.
    let brokers = view.image.brokers().filter(|broker| broker.is_active()).count().try_into().unwrap_or(i16::MAX);
    let setting = |(name, value): (&str, &dyn ToString)| CreatableTopicConfig {
        name: name.into(),
        value: Some(value.to_string().into()),
        ..Default::default()
    };
    let configs: [(_, &dyn ToString); _] =
        [("cleanup.policy", &"compact"), ("compression.type", &"producer"), ("segment.bytes", &segment_bytes)];
    // Kafka's stock file lowers the minimum for the sake of a lone broker, which needs no such help here.
    let min_isr = min_isr.filter(|&min| min > 2).map(|min| setting(("min.insync.replicas", &min)));
    CreatableTopic {
        num_partitions,
        replication_factor: internal_replicas(config, &name).min(brokers),
        configs: configs.into_iter().map(setting).chain(min_isr).collect(),
        name,
        ..Default::default()
    }
}
