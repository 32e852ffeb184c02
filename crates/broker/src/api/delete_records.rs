use std::collections::BTreeMap;
use std::time::Duration;

use kampa_protocol::messages::delete_records::{
    DeleteRecordsPartition, DeleteRecordsPartitionResult, DeleteRecordsRequest, DeleteRecordsResponse,
    DeleteRecordsTopicResult,
};
use kampa_protocol::{ErrorCode, Offset, PartitionId};

use super::refusal::WireError;
use super::{Call, Refusal};
use crate::view::{TopicRef, View};

/// Asks for everything below the high watermark.
const HIGH_WATERMARK: i64 = -1;

/// Answers only once the new starts are durable, and the live followers have them, so that neither a crash nor
/// an election brings anything back.
pub(super) async fn handle(call: &Call<'_>, request: DeleteRecordsRequest) -> DeleteRecordsResponse {
    let (view, host) = (call.node.view(), &call.node.host);
    let deadline = host.now() + Duration::from_millis(request.timeout_ms.max(0) as u64);
    let admitted: Vec<Vec<_>> = (request.topics.iter())
        .map(|topic| topic.partitions.iter().map(|wanted| admit(&view, &topic.name, wanted)).collect())
        .collect();
    let mut starts = BTreeMap::new();
    for dir in &call.node.dirs {
        let in_dir: Vec<_> =
            admitted.iter().flatten().flatten().copied().filter(|&(id, _)| dir.partition(id).is_some()).collect();
        if !in_dir.is_empty() {
            let moved = dir.delete_records(in_dir.clone()).await;
            starts.extend(in_dir.into_iter().zip(moved.into_iter().map(|start| start.map_err(|error| error.code()))));
        }
    }
    for (&(id, below), start) in starts.iter_mut().filter(|(_, start)| start.is_ok()) {
        let everywhere = async { view.topic(TopicRef::Id(id.topic))?.partition(id.index)?.deleted_below(below).await };
        match host.timeout_at(deadline, everywhere).await {
            Some(Ok(())) => {}
            Some(Err(error)) => *start = Err(error.code()),
            None => *start = Err(ErrorCode::REQUEST_TIMED_OUT),
        }
    }

    let result = |(wanted, admitted): (&DeleteRecordsPartition, Result<(PartitionId, Offset), Refusal>)| {
        let start = admitted
            .map_err(|refusal| refusal.code)
            .and_then(|cut| *starts.get(&cut).ok_or(ErrorCode::UNKNOWN_TOPIC_OR_PARTITION)?);
        DeleteRecordsPartitionResult {
            partition_index: wanted.partition_index,
            low_watermark: Offset::to_wire(start.ok()),
            error_code: start.err().unwrap_or(ErrorCode::NONE),
            ..Default::default()
        }
    };
    let topics = request.topics.iter().zip(admitted).map(|(topic, admitted)| DeleteRecordsTopicResult {
        name: topic.name.clone(),
        partitions: topic.partitions.iter().zip(admitted).map(result).collect(),
        ..Default::default()
    });
    DeleteRecordsResponse { topics: topics.collect(), ..Default::default() }
}

fn admit(view: &View, name: &str, wanted: &DeleteRecordsPartition) -> Result<(PartitionId, Offset), Refusal> {
    let topic = view.topic(TopicRef::Name(name))?;
    let partition = topic.partition(wanted.partition_index)?;
    if topic.settings.is_internal {
        return Err(Refusal::new(ErrorCode::INVALID_TOPIC_EXCEPTION, "The topic is internal."));
    }
    if topic.settings.rules.compacted && !topic.settings.log.retention_deletes {
        return Err(Refusal::new(ErrorCode::POLICY_VIOLATION, "The topic's cleanup.policy lacks `delete`."));
    }
    let high_watermark = partition.bounds(None)?.high_watermark;
    Ok((partition.log().id(), if wanted.offset == HIGH_WATERMARK { high_watermark } else { Offset(wanted.offset) }))
}
