use std::collections::BTreeSet;

use kampa_protocol::Offset;
use kampa_protocol::messages::describe_producers::{
    DescribeProducersRequest, DescribeProducersResponse, PartitionResponse, ProducerState, TopicRequest, TopicResponse,
};

use super::{Call, Refusal, keep_first};
use crate::view::View;

pub(super) async fn handle(call: &Call<'_>, mut request: DescribeProducersRequest) -> DescribeProducersResponse {
    let view = call.node.view();
    keep_first(&mut request.topics, |topic| topic.name.clone());
    let answer = |TopicRequest { name, partition_indexes, .. }| {
        let partitions =
            BTreeSet::from_iter(partition_indexes).into_iter().map(|index| describe(&view, &name, index)).collect();
        TopicResponse { name, partitions, ..Default::default() }
    };
    DescribeProducersResponse { topics: request.topics.into_iter().map(answer).collect(), ..Default::default() }
}

fn describe(view: &View, topic: &str, partition_index: i32) -> PartitionResponse {
    let known =
        view.partition(topic, partition_index).map(|partition| partition.log().producers()).map_err(Refusal::from);
    let (error_code, error_message) = Refusal::fields(&known);
    let active = known.into_iter().flatten().map(|it| it.latest).map(|latest| ProducerState {
        producer_id: latest.producer.0,
        producer_epoch: latest.epoch.into(),
        last_sequence: latest.last_sequence,
        last_timestamp: latest.timestamp.0,
        coordinator_epoch: latest.coordinator_epoch,
        current_txn_start_offset: Offset::to_wire(latest.transaction_start),
        ..Default::default()
    });
    PartitionResponse {
        partition_index,
        error_code,
        error_message,
        active_producers: active.collect(),
        ..Default::default()
    }
}
