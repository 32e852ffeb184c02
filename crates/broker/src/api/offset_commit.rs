use kampa_protocol::ErrorCode;
use kampa_protocol::messages::offset_commit::{
    OffsetCommitRequest, OffsetCommitRequestTopic, OffsetCommitResponse, OffsetCommitResponsePartition,
    OffsetCommitResponseTopic,
};

use super::Call;
use super::refusal::WireError;
use crate::view::{TopicRef, View};

pub(super) async fn handle(call: &Call<'_>, mut request: OffsetCommitRequest) -> OffsetCommitResponse {
    let view = call.node.view();
    let mut topics: Vec<_> = request.topics.iter_mut().map(|topic| sift(&view, call.version(), topic)).collect();
    request.topics.retain(|topic| !topic.partitions.is_empty());
    if !request.topics.is_empty() {
        let committed =
            async { call.node.groups.coordinator(&request.group_id)?.commit(call.version(), &request).await }.await;
        let passed = topics.iter_mut().flat_map(|topic| &mut topic.partitions).filter(|it| !it.error_code.is_error());
        match committed {
            Ok(answers) => passed
                .zip(answers.topics.into_iter().flat_map(|topic| topic.partitions))
                .for_each(|(slot, answer)| *slot = answer),
            Err(error) => passed.for_each(|slot| slot.error_code = error.code()),
        }
    }
    OffsetCommitResponse { topics, ..Default::default() }
}

/// Answers for the partitions that do not exist. It leaves the others in `topic`, which gets both its name and its id.
fn sift(view: &View, version: i16, topic: &mut OffsetCommitRequestTopic) -> OffsetCommitResponseTopic {
    let found = view.topic(TopicRef::new(version >= 10, &topic.name, topic.topic_id));
    let verdict = |index| match &found {
        Ok(found) if found.has_partition(index) => ErrorCode::NONE,
        Ok(_) => ErrorCode::UNKNOWN_TOPIC_OR_PARTITION,
        Err(error) => error.code(),
    };
    let answer = |partition_index| OffsetCommitResponsePartition {
        partition_index,
        error_code: verdict(partition_index),
        ..Default::default()
    };
    let partitions = topic.partitions.iter().map(|partition| answer(partition.partition_index)).collect();
    topic.partitions.retain(|partition| !verdict(partition.partition_index).is_error());
    if let Ok(found) = found {
        (topic.name, topic.topic_id) = (found.topic.name.clone(), found.topic.id);
    }
    OffsetCommitResponseTopic { name: topic.name.clone(), topic_id: topic.topic_id, partitions, ..Default::default() }
}
