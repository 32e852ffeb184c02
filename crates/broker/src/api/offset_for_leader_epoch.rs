use kampa_protocol::LeaderEpoch;
use kampa_protocol::messages::offset_for_leader_epoch::{
    EpochEndOffset, OffsetForLeaderEpochRequest, OffsetForLeaderEpochResponse, OffsetForLeaderPartition,
    OffsetForLeaderTopic, OffsetForLeaderTopicResult,
};
use kampa_replication::PartitionError;
use kampa_storage::EpochEnd;

use super::Call;
use super::refusal::WireError;
use crate::view::View;

pub(super) async fn handle(call: &Call<'_>, request: OffsetForLeaderEpochRequest) -> OffsetForLeaderEpochResponse {
    let view = call.node.view();
    let answer_topic = |OffsetForLeaderTopic { topic, partitions, .. }| {
        let answer = |wanted: &OffsetForLeaderPartition| {
            let unknown = EpochEndOffset { partition: wanted.partition, ..Default::default() };
            match end_of_epoch(&view, &topic, wanted) {
                Ok(Some(EpochEnd { epoch, end })) => {
                    EpochEndOffset { leader_epoch: epoch.0, end_offset: end.0, ..unknown }
                }
                Ok(None) => unknown,
                Err(error) => EpochEndOffset { error_code: error.code(), ..unknown },
            }
        };
        OffsetForLeaderTopicResult { partitions: partitions.iter().map(answer).collect(), topic, ..Default::default() }
    };
    OffsetForLeaderEpochResponse {
        topics: request.topics.into_iter().map(answer_topic).collect(),
        ..Default::default()
    }
}

fn end_of_epoch(
    view: &View,
    topic: &str,
    wanted: &OffsetForLeaderPartition,
) -> Result<Option<EpochEnd>, PartitionError> {
    let partition = view.partition(topic, wanted.partition)?;
    partition.bounds(LeaderEpoch::from_wire(wanted.current_leader_epoch))?;
    Ok(LeaderEpoch::from_wire(wanted.leader_epoch).and_then(|epoch| partition.log().end_of_epoch(epoch)))
}
