//! InitializeShareGroupState: have the share coordinator start a group's state for some partitions.

use crate::{ApiKey, ErrorCode, Request, Str, Uuid, messages};

impl Request for InitializeShareGroupStateRequest {
    const KEY: ApiKey = ApiKey::INITIALIZE_SHARE_GROUP_STATE;
    type Response = InitializeShareGroupStateResponse;
}

messages! {
    pub struct InitializeShareGroupStateRequest(versions 0..=0, flexible 0..) {
        group_id: Str,
        topics: Vec<InitializeStateData>,
    }

    pub struct InitializeStateData {
        topic_id: Uuid,
        partitions: Vec<PartitionData>,
    }

    pub struct PartitionData {
        partition: i32,
        state_epoch: i32,
        start_offset: i64,
    }

    pub struct InitializeShareGroupStateResponse(versions 0..=0, flexible 0..) {
        results: Vec<StateResult>,
    }

    /// The outcome for one topic of initializing, writing or deleting state.
    pub struct StateResult {
        topic_id: Uuid,
        partitions: Vec<PartitionResult>,
    }

    pub struct PartitionResult {
        partition: i32,
        error_code: ErrorCode,
        error_message: Option<Str>,
    }
}
