//! AddRaftVoter: give a controller a vote in the quorum.

use crate::{ApiKey, ErrorCode, Request, Str, Uuid, messages};

impl Request for AddRaftVoterRequest {
    const KEY: ApiKey = ApiKey::ADD_RAFT_VOTER;
    type Response = AddRaftVoterResponse;
}

messages! {
    pub struct AddRaftVoterRequest(versions 0..=1, flexible 0..) {
        cluster_id: Option<Str>,
        timeout_ms: i32,
        voter_id: i32,
        voter_directory_id: Uuid,
        listeners: Vec<Listener>,
        ack_when_committed: bool [1..] = true,
    }

    pub struct Listener {
        name: Str,
        host: Str,
        port: u16,
    }

    pub struct AddRaftVoterResponse(versions 0..=1, flexible 0..) {
        throttle_time_ms: i32,
        error_code: ErrorCode,
        error_message: Option<Str>,
    }
}
