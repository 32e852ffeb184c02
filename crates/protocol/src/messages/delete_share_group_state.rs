//! DeleteShareGroupState: have the share coordinator forget a group's state for some partitions.

pub use super::initialize_share_group_state::{PartitionResult, StateResult};
use crate::{ApiKey, Request, Str, Uuid, messages};

impl Request for DeleteShareGroupStateRequest {
    const KEY: ApiKey = ApiKey::DELETE_SHARE_GROUP_STATE;
    type Response = DeleteShareGroupStateResponse;
}

messages! {
    pub struct DeleteShareGroupStateRequest(versions 0..=0, flexible 0..) {
        group_id: Str,
        topics: Vec<DeleteStateData>,
    }

    pub struct DeleteStateData {
        topic_id: Uuid,
        partitions: Vec<PartitionData>,
    }

    pub struct PartitionData {
        partition: i32,
    }

    pub struct DeleteShareGroupStateResponse(versions 0..=0, flexible 0..) {
        results: Vec<StateResult>,
    }
}
