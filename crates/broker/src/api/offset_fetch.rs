use std::collections::BTreeSet;

use kampa_protocol::messages::offset_fetch::{
    OffsetFetchRequest, OffsetFetchRequestGroup, OffsetFetchRequestTopic, OffsetFetchRequestTopics,
    OffsetFetchResponse, OffsetFetchResponseGroup, OffsetFetchResponsePartition, OffsetFetchResponsePartitions,
    OffsetFetchResponseTopic, OffsetFetchResponseTopics,
};
use kampa_protocol::{ErrorCode, Str, Uuid};

use super::refusal::WireError;
use super::{Call, keep_first};
use crate::view::TopicRef;

pub(super) async fn handle(call: &Call<'_>, mut request: OffsetFetchRequest) -> OffsetFetchResponse {
    if call.version() < 8 {
        return handle_one_group(call, request.group_id, request.topics, request.require_stable).await;
    }
    let mut groups = Vec::with_capacity(request.groups.len());
    keep_first(&mut request.groups, |group| group.group_id.clone());
    for group in request.groups {
        groups.push(fetch(call, group, request.require_stable).await);
    }
    OffsetFetchResponse { groups, ..Default::default() }
}

async fn fetch(
    call: &Call<'_>,
    mut request: OffsetFetchRequestGroup,
    require_stable: bool,
) -> OffsetFetchResponseGroup {
    let (view, by_id, mut unknown_ids) = (call.node.view(), call.version() >= 10, Vec::new());
    if let Some(topics) = &mut request.topics {
        let mut seen = BTreeSet::new();
        topics.retain_mut(|wanted| {
            wanted.partition_indexes.retain(|&index| seen.insert((wanted.name.clone(), wanted.topic_id, index)));
            match view.topic(TopicRef::new(by_id, &wanted.name, wanted.topic_id)) {
                Ok(found) => (wanted.name, wanted.topic_id) = (found.topic.name.clone(), found.topic.id),
                Err(error) if by_id => {
                    unknown_ids.push(failed(wanted, error.code()));
                    return false;
                }
                Err(_) => {}
            }
            true
        });
    }
    let fetched = call.in_group(&request.group_id, |shard, _, _| {
        let mut fetched = shard.fetch_offsets(&request);
        if require_stable {
            shard.withhold_unstable(&mut fetched);
        }
        fetched
    });
    // Whoever asks for stable offsets will go on from them, so they must not be a deposed coordinator's.
    let fetched = async {
        if require_stable {
            call.node.groups.coordinator(&request.group_id)?.confirm().await?;
        }
        fetched.await
    };
    let mut response = match fetched.await {
        Ok(response) => response,
        Err(error) => {
            // Before version 2 only partitions can carry an error, and silence would read as "nothing committed".
            let asked = request.topics.iter().flatten().filter(|_| call.version() < 2);
            let topics = asked.map(|topic| failed(topic, error.code())).collect();
            return OffsetFetchResponseGroup {
                group_id: request.group_id,
                topics,
                error_code: error.code(),
                ..Default::default()
            };
        }
    };
    if by_id {
        for topic in response.topics.iter_mut().filter(|topic| topic.topic_id == Uuid::ZERO) {
            topic.topic_id = view.image.topic_id(&topic.name).unwrap_or_default();
        }
        response.topics.retain(|topic| topic.topic_id != Uuid::ZERO);
        response.topics.append(&mut unknown_ids);
    }
    response
}

fn failed(wanted: &OffsetFetchRequestTopics, error_code: ErrorCode) -> OffsetFetchResponseTopics {
    let partition = |&partition_index| OffsetFetchResponsePartitions {
        partition_index,
        committed_offset: -1,
        error_code,
        ..Default::default()
    };
    let partitions = wanted.partition_indexes.iter().map(partition).collect();
    OffsetFetchResponseTopics { name: wanted.name.clone(), topic_id: wanted.topic_id, partitions, ..Default::default() }
}

/// Serves the layout from before a request could name several groups.
async fn handle_one_group(
    call: &Call<'_>,
    group_id: Str,
    topics: Option<Vec<OffsetFetchRequestTopic>>,
    require_stable: bool,
) -> OffsetFetchResponse {
    let newer = |OffsetFetchRequestTopic { name, partition_indexes, .. }| OffsetFetchRequestTopics {
        name,
        partition_indexes,
        ..Default::default()
    };
    let topics = topics.map(|topics| topics.into_iter().map(newer).collect());
    let group = fetch(call, OffsetFetchRequestGroup { group_id, topics, ..Default::default() }, require_stable).await;

    let older_partition = |newer: OffsetFetchResponsePartitions| OffsetFetchResponsePartition {
        partition_index: newer.partition_index,
        committed_offset: newer.committed_offset,
        committed_leader_epoch: newer.committed_leader_epoch,
        metadata: newer.metadata,
        error_code: newer.error_code,
        ..Default::default()
    };
    let older = |OffsetFetchResponseTopics { name, partitions, .. }| OffsetFetchResponseTopic {
        name,
        partitions: partitions.into_iter().map(older_partition).collect(),
        ..Default::default()
    };
    OffsetFetchResponse {
        topics: group.topics.into_iter().map(older).collect(),
        error_code: group.error_code,
        ..Default::default()
    }
}
