//! DeleteTopics: delete topics, by name or by id.

use crate::{ApiKey, ErrorCode, Request, Str, Uuid, messages};

impl Request for DeleteTopicsRequest {
    const KEY: ApiKey = ApiKey::DELETE_TOPICS;
    type Response = DeleteTopicsResponse;
}

messages! {
    pub struct DeleteTopicsRequest(versions 0..=6, flexible 4..) {
        topics: Vec<DeleteTopicState> [6..],
        topic_names: Vec<Str> [0..=5],
        timeout_ms: i32,
    }

    pub struct DeleteTopicState {
        name: Option<Str>,
        topic_id: Uuid,
    }

    pub struct DeleteTopicsResponse(versions 0..=6, flexible 4..) {
        throttle_time_ms: i32 [1..],
        responses: Vec<DeletableTopicResult>,
    }

    pub struct DeletableTopicResult {
        name: Option<Str> [0.., nullable 6..] = Some(Str::default()),
        topic_id: Uuid [6..],
        error_code: ErrorCode,
        error_message: Option<Str> [5..],
    }
}
