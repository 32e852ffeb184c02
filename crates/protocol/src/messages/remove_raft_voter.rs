//! RemoveRaftVoter: take a controller out of the quorum.

use crate::{ApiKey, ErrorCode, Request, Str, Uuid, messages};

impl Request for RemoveRaftVoterRequest {
    const KEY: ApiKey = ApiKey::REMOVE_RAFT_VOTER;
    type Response = RemoveRaftVoterResponse;
}

messages! {
    pub struct RemoveRaftVoterRequest(versions 0..=0, flexible 0..) {
        cluster_id: Option<Str>,
        voter_id: i32,
        voter_directory_id: Uuid,
    }

    pub struct RemoveRaftVoterResponse(versions 0..=0, flexible 0..) {
        throttle_time_ms: i32,
        error_code: ErrorCode,
        error_message: Option<Str>,
    }
}
