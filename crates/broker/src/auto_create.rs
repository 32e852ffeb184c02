//! Topics that come into being when they are first needed.

use std::collections::BTreeMap;

use kampa_metadata::{INTERNAL_REPLICAS, OFFSETS_TOPIC};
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

fn with_defaults(view: &View, name: Str) -> CreatableTopic {
    let config = &view.config.broker;
    if name != OFFSETS_TOPIC {
        let (num_partitions, replication_factor) = (config.num_partitions, config.default_replication_factor);
        return CreatableTopic { name, num_partitions, replication_factor, ..Default::default() };
    }
    // Too few brokers is no reason to leave groups without a coordinator. The topic grows as more of them join.
    let brokers = view.image.brokers().filter(|broker| broker.is_active()).count().try_into().unwrap_or(i16::MAX);
    let setting = |(name, value): (&str, &str)| CreatableTopicConfig {
        name: name.into(),
        value: Some(value.into()),
        ..Default::default()
    };
    let segment_bytes = config.offsets_topic_segment_bytes.to_string();
    let configs = [("cleanup.policy", "compact"), ("compression.type", "producer"), ("segment.bytes", &segment_bytes)];
    CreatableTopic {
        name,
        num_partitions: config.offsets_topic_num_partitions,
        replication_factor: config.offsets_topic_replication_factor.max(INTERNAL_REPLICAS).min(brokers),
        configs: configs.map(setting).into(),
        ..Default::default()
    }
}
