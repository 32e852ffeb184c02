use kampa_protocol::messages::list_offsets::{
    ListOffsetsPartition, ListOffsetsPartitionResponse, ListOffsetsRequest, ListOffsetsResponse,
    ListOffsetsTopicResponse,
};
use kampa_protocol::{ErrorCode, LeaderEpoch, Offset, Timestamp};
use kampa_replication::PartitionError;
use kampa_storage::TimedOffset;

use super::refusal::WireError;
use super::{Call, READ_COMMITTED, repeated};
use crate::view::View;

const NO_TIMESTAMP: Timestamp = Timestamp(-1);

/// What a request's timestamp asks for.
#[derive(Clone, Copy)]
enum Query {
    Earliest,
    Latest,
    AtOrAfter(Timestamp),
    MaxTimestamp,
    /// An offset in tiered storage, where nothing ever is.
    Tiered,
}

impl Query {
    fn from_wire(timestamp: i64, version: i16) -> Option<Self> {
        Some(match (timestamp, version) {
            (0.., _) => Self::AtOrAfter(Timestamp(timestamp)),
            (-1, _) => Self::Latest,
            (-2, _) | (-4, 8..) => Self::Earliest,
            (-3, 7..) => Self::MaxTimestamp,
            (-5, 9..) | (-6, 11..) => Self::Tiered,
            _ => return None,
        })
    }
}

pub(super) async fn handle(call: &Call<'_>, request: ListOffsetsRequest) -> ListOffsetsResponse {
    let view = call.node.view();
    let asked =
        request.topics.iter().flat_map(|topic| topic.partitions.iter().map(|it| (&topic.name, it.partition_index)));
    let (repeated, mut topics) = (repeated(asked), Vec::new());
    for topic in &request.topics {
        let mut partitions = Vec::with_capacity(topic.partitions.len());
        for wanted in &topic.partitions {
            let found = match Query::from_wire(wanted.timestamp, call.version()) {
                _ if repeated.contains(&(&topic.name, wanted.partition_index)) => Err(ErrorCode::INVALID_REQUEST),
                None => Err(ErrorCode::UNSUPPORTED_VERSION),
                Some(query) => {
                    look_up(call, &view, &topic.name, wanted, query, request.isolation_level == READ_COMMITTED)
                        .await
                        .map_err(|error| code(call, &error))
                }
            };
            partitions.push(answer(wanted, found));
        }
        topics.push(ListOffsetsTopicResponse { name: topic.name.clone(), partitions, ..Default::default() });
    }
    ListOffsetsResponse { topics, ..Default::default() }
}

async fn look_up(
    call: &Call<'_>,
    view: &View,
    topic: &str,
    wanted: &ListOffsetsPartition,
    query: Query,
    read_committed: bool,
) -> Result<Option<TimedOffset>, PartitionError> {
    let partition = view.partition(topic, wanted.partition_index)?;
    let bounds = partition.bounds(LeaderEpoch::from_wire(wanted.current_leader_epoch))?;
    let (log, below) = (partition.log().clone(), bounds.visible_end(read_committed));
    let untimed = |offset: Offset, epoch| Some(TimedOffset { offset, timestamp: NO_TIMESTAMP, epoch });
    let latest = untimed(below, Some(bounds.epoch));
    let found = match query {
        Query::Earliest => untimed(bounds.start, log.epoch_at(bounds.start)),
        Query::Latest => latest,
        Query::AtOrAfter(time) => {
            let found = call.node.host.blocking(move || log.offset_for_time(time, below)).await?;
            // Version 0 has no way to say "none", and its clients expect a place to start from.
            found.or(latest.filter(|_| call.version() == 0))
        }
        Query::MaxTimestamp => call.node.host.blocking(move || log.offset_of_max_timestamp(below)).await?,
        Query::Tiered => None,
    };
    let depends_on_the_end = match query {
        Query::Earliest | Query::Tiered => false,
        Query::Latest | Query::MaxTimestamp => true,
        Query::AtOrAfter(_) => found.is_none_or(|found| found.offset >= below),
    };
    // The last leader may have shown a later end, and a client must not see that go backwards.
    if depends_on_the_end && bounds.high_watermark < bounds.epoch_start {
        Err(PartitionError::OffsetNotAvailable)
    } else {
        Ok(found)
    }
}

fn code(call: &Call<'_>, error: &PartitionError) -> ErrorCode {
    match error {
        PartitionError::OffsetNotAvailable if call.version() < 5 => ErrorCode::LEADER_NOT_AVAILABLE,
        error => error.code(),
    }
}

fn answer(
    wanted: &ListOffsetsPartition,
    found: Result<Option<TimedOffset>, ErrorCode>,
) -> ListOffsetsPartitionResponse {
    let nothing = ListOffsetsPartitionResponse { partition_index: wanted.partition_index, ..Default::default() };
    match found {
        Ok(Some(TimedOffset { offset, timestamp, epoch })) => ListOffsetsPartitionResponse {
            old_style_offsets: Vec::from_iter((wanted.max_num_offsets > 0).then_some(offset.0)),
            offset: offset.0,
            timestamp: timestamp.0,
            leader_epoch: LeaderEpoch::to_wire(epoch),
            ..nothing
        },
        Ok(None) => nothing,
        Err(error_code) => ListOffsetsPartitionResponse { error_code, ..nothing },
    }
}
