use std::collections::BTreeMap;

use kampa_metadata::{OFFSETS_TOPIC, PartitionState, TRANSACTIONS_TOPIC, Topic, check_topic_name, is_internal};
use kampa_protocol::messages::metadata::{
    MetadataRequest, MetadataRequestTopic, MetadataResponse, MetadataResponseBroker, MetadataResponsePartition,
    MetadataResponseTopic,
};
use kampa_protocol::{BrokerId, ErrorCode, Str, Uuid};

use super::cluster::{self, Address};
use super::refusal::WireError;
use super::{Call, keep_first, operations};
use crate::auto_create;
use crate::view::View;

pub(super) async fn handle(call: &Call<'_>, request: MetadataRequest) -> MetadataResponse {
    // Version 0 has no null, and asks for every topic with an empty list.
    let mut wanted = request.topics.filter(|topics| call.version() > 0 || !topics.is_empty());
    let mut refusals = BTreeMap::new();
    if let Some(wanted) = &mut wanted {
        // Where there is an id, the name counts for nothing.
        wanted.iter_mut().filter(|topic| topic.topic_id != Uuid::ZERO).for_each(|topic| topic.name = None);
        keep_first(wanted, |topic| (topic.name.clone(), topic.topic_id));
        if request.allow_auto_topic_creation && !call.peer.is_at_controller {
            refusals = create_missing(call, wanted).await;
        }
    }

    let view = call.node.view();
    let operations = operations::if_asked(request.include_topic_authorized_operations, operations::ON_TOPIC);
    let topics = match wanted {
        None => view.image.topics().map(|topic| describe(&view, topic, operations)).collect(),
        Some(wanted) => {
            let answer = |wanted| {
                find(&view, &wanted, &refusals)
                    .map_or_else(|code| failed(wanted, code), |topic| describe(&view, topic, operations))
            };
            wanted.into_iter().map(answer).collect()
        }
    };
    let broker = |Address { id, host, port, rack }| MetadataResponseBroker {
        node_id: id,
        host,
        port,
        rack,
        ..Default::default()
    };
    MetadataResponse {
        brokers: call.addresses(&view).map(broker).collect(),
        cluster_id: cluster::cluster_id(&view),
        controller_id: call.controller_id(&view),
        topics,
        chroot: view.image.chroot().filter(|_| call.peer.is_at_controller).cloned().unwrap_or_default(),
        cluster_authorized_operations: operations::if_asked(
            request.include_cluster_authorized_operations,
            operations::ON_CLUSTER,
        ),
        ..Default::default()
    }
}

/// Kafka answers before the topic exists and lets the client retry. Waiting for it is quicker.
async fn create_missing(call: &Call<'_>, wanted: &[MetadataRequestTopic]) -> BTreeMap<Str, ErrorCode> {
    let view = call.node.view();
    let may_create = |name: &Str| {
        check_topic_name(name).is_ok()
            && (!is_internal(name) || [OFFSETS_TOPIC, TRANSACTIONS_TOPIC].contains(&name.as_str()))
    };
    let names = wanted.iter().filter_map(|topic| topic.name.as_ref());
    let missing: Vec<_> = names.filter(|name| view.image.topic(name).is_none() && may_create(name)).cloned().collect();
    if missing.is_empty() || !view.config.broker.auto_create_topics {
        return BTreeMap::new();
    }
    auto_create::create(call.node, missing).await
}

fn find<'a>(
    view: &'a View,
    wanted: &MetadataRequestTopic,
    refusals: &BTreeMap<Str, ErrorCode>,
) -> Result<&'a Topic, ErrorCode> {
    let found = match &wanted.name {
        None => view.image.topic_by_id(wanted.topic_id).ok_or(ErrorCode::UNKNOWN_TOPIC_ID),
        Some(name) => {
            check_topic_name(name).map_err(|error| error.code())?;
            view.image.topic(name).ok_or(refusals.get(name).copied().unwrap_or(ErrorCode::UNKNOWN_TOPIC_OR_PARTITION))
        }
    };
    found.map(|topic| &**topic)
}

fn describe(view: &View, topic: &Topic, topic_authorized_operations: i32) -> MetadataResponseTopic {
    let partition = |(partition_index, state): (i32, &PartitionState)| MetadataResponsePartition {
        error_code: cluster::availability(state),
        offline_replicas: cluster::offline_replicas(view, state),
        partition_index,
        leader_id: BrokerId::to_wire(state.leader),
        leader_epoch: state.leader_epoch.0,
        replica_nodes: cluster::to_wire(&state.replicas),
        isr_nodes: cluster::to_wire(&state.isr),
        ..Default::default()
    };
    MetadataResponseTopic {
        name: Some(topic.name.clone()),
        topic_id: topic.id,
        is_internal: is_internal(&topic.name),
        is_marked_for_deletion: view.image.is_marked_for_deletion(topic.id),
        partitions: topic.indexed_partitions().map(partition).collect(),
        topic_authorized_operations,
        ..Default::default()
    }
}

fn failed(
    MetadataRequestTopic { name, topic_id, .. }: MetadataRequestTopic,
    error_code: ErrorCode,
) -> MetadataResponseTopic {
    let is_internal = name.as_deref().is_some_and(is_internal);
    MetadataResponseTopic { error_code, name, topic_id, is_internal, ..Default::default() }
}
