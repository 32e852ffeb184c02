//! This broker's coordinators: their settings, and the partitions that they run on.

use std::sync::{Arc, Weak};

use kampa_config::BrokerConfig;
use kampa_coordinator::transactions::{TransactionConfig, TransactionShard};
use kampa_coordinator::{Coordinators, GroupConfig, ServiceConfig, Shard};

use crate::node::Node;
use crate::transactions::markers::Writer;
use crate::view::{TopicRef, View};

/// Runs a coordinator on each partition of their internal topic that this broker leads, and on no other.
pub(crate) fn follow<S: Shard>(coordinators: &Coordinators<S>, view: &View) {
    let held = view.topic(TopicRef::Name(S::TOPIC)).into_iter().flat_map(|topic| topic.partitions.iter().flatten());
    coordinators.lead(held.filter_map(|partition| Some((partition, partition.bounds(None).ok()?.epoch))));
}

pub(crate) fn for_groups(config: &BrokerConfig) -> ServiceConfig<GroupConfig> {
    ServiceConfig {
        shard: GroupConfig {
            initial_rebalance_delay: config.group_initial_rebalance_delay,
            min_session_timeout: config.group_min_session_timeout,
            max_session_timeout: config.group_max_session_timeout,
            max_size: config.group_max_size,
            consumer_max_size: config.consumer_group_max_size,
            assignors: config.consumer_group_assignors.clone(),
            migration_policy: config.consumer_group_migration_policy,
            offsets_retention: config.offsets_retention,
            offset_metadata_max_bytes: config.offset_metadata_max_bytes,
            // The rest is room for the longest key.
            record_bytes_max: config.offsets_topic_segment_bytes as usize - (64 << 10),
        },
        commit_timeout: config.offsets_commit_timeout,
        expiry_interval: config.offsets_retention_check_interval,
    }
}

pub(crate) fn for_transactions(
    config: &BrokerConfig,
    node: &Weak<Node>,
) -> ServiceConfig<<TransactionShard as Shard>::Config> {
    let limits = TransactionConfig {
        max_timeout: config.transaction_max_timeout,
        id_expiration: config.transactional_id_expiration,
    };
    ServiceConfig {
        shard: (limits, Arc::new(Writer(node.clone()))),
        commit_timeout: config.offsets_commit_timeout,
        expiry_interval: config.transactional_id_expiration_check_interval,
    }
}
