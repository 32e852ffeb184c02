use kampa_protocol::ErrorCode;
use kampa_protocol::messages::offset_commit::{
    OffsetCommitRequest, OffsetCommitRequestTopic, OffsetCommitResponse, OffsetCommitResponsePartition,
    OffsetCommitResponseTopic,
};

use super::Call;
use super::refusal::WireError;
use crate::view::{TopicRef, View};

pub(super) async fn handle(call: &Call<'_>, mut request: OffsetCommitRequest) -> OffsetCommitResponse {
    let mut topics = sift(&call.node.view(), call.version() >= 10, &mut request);
    if !request.topics.is_empty() {
        let committed =
            async { call.node.groups.coordinator(&request.group_id)?.commit(call.version(), &request).await };
        fill_in(&mut topics, committed.await.map_err(|error| error.code()));
    }
    OffsetCommitResponse { topics, ..Default::default() }
}

/// Answers for the partitions that do not exist. It leaves the others in `request`, under both names and ids.
pub(super) fn sift(view: &View, by_id: bool, request: &mut OffsetCommitRequest) -> Vec<OffsetCommitResponseTopic> {
    let answers = request.topics.iter_mut().map(|topic| sift_topic(view, by_id, topic)).collect();
    request.topics.retain(|topic| !topic.partitions.is_empty());
    answers
}

/// Adds the coordinator's answers for the partitions that [`sift`] has left to it.
pub(super) fn fill_in(topics: &mut [OffsetCommitResponseTopic], committed: Result<OffsetCommitResponse, ErrorCode>) {
    let passed = topics.iter_mut().flat_map(|topic| &mut topic.partitions).filter(|it| !it.error_code.is_error());
    match committed {
        Ok(answers) => passed
            .zip(answers.topics.into_iter().flat_map(|topic| topic.partitions))
            .for_each(|(slot, answer)| *slot = answer),
        Err(code) => passed.for_each(|slot| slot.error_code = code),
    }
}

fn sift_topic(view: &View, by_id: bool, topic: &mut OffsetCommitRequestTopic) -> OffsetCommitResponseTopic {
    let found = view.topic(TopicRef::new(by_id, &topic.name, topic.topic_id));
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
