//! WriteShareGroupState: have the share coordinator save a group's progress in some partitions.

pub use super::initialize_share_group_state::{PartitionResult, StateResult};
pub use super::read_share_group_state::StateBatch;
use crate::{ApiKey, Request, Str, Uuid, messages};

impl Request for WriteShareGroupStateRequest {
    const KEY: ApiKey = ApiKey::WRITE_SHARE_GROUP_STATE;
    type Response = WriteShareGroupStateResponse;
}

messages! {
    pub struct WriteShareGroupStateRequest(versions 0..=1, flexible 0..) {
        group_id: Str,
        topics: Vec<WriteStateData>,
    }

    pub struct WriteStateData {
        topic_id: Uuid,
        partitions: Vec<PartitionData>,
    }

    pub struct PartitionData {
        partition: i32,
        state_epoch: i32,
        leader_epoch: i32,
        start_offset: i64,
        delivery_complete_count: i32 [1..] = -1,
        state_batches: Vec<StateBatch>,
    }

    pub struct WriteShareGroupStateResponse(versions 0..=1, flexible 0..) {
        results: Vec<StateResult>,
    }
}
