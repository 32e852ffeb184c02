//! DeleteShareGroupOffsets: forget where an empty share group stands in some topics.

use crate::{ApiKey, ErrorCode, Request, Str, Uuid, messages};

impl Request for DeleteShareGroupOffsetsRequest {
    const KEY: ApiKey = ApiKey::DELETE_SHARE_GROUP_OFFSETS;
    type Response = DeleteShareGroupOffsetsResponse;
}

messages! {
    pub struct DeleteShareGroupOffsetsRequest(versions 0..=0, flexible 0..) {
        group_id: Str,
        topics: Vec<DeleteShareGroupOffsetsRequestTopic>,
    }

    pub struct DeleteShareGroupOffsetsRequestTopic {
        topic_name: Str,
    }

    pub struct DeleteShareGroupOffsetsResponse(versions 0..=0, flexible 0..) {
        throttle_time_ms: i32,
        error_code: ErrorCode,
        error_message: Option<Str>,
        responses: Vec<DeleteShareGroupOffsetsResponseTopic>,
    }

    pub struct DeleteShareGroupOffsetsResponseTopic {
        topic_name: Str,
        topic_id: Uuid,
        error_code: ErrorCode,
        error_message: Option<Str>,
    }
}
