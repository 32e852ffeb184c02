//! DeleteTopics: delete topics, by name or by id.

use crate::{ApiKey, ErrorCode, Request, Str, Uuid, messages};

impl Request for DeleteTopicsRequest {
    const KEY: ApiKey = ApiKey::DELETE_TOPICS;
    type Response = DeleteTopicsResponse;
}

/// What a request does to its topics. All but the first are Kampa's, and stand for edits of ZooKeeper's tree.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Deletion {
    /// Deletes them, or fails if `delete.topic.enable` is off.
    Plain,
    /// Deletes them, or else marks them to be deleted once that is on.
    Mark,
    /// Takes their marks back.
    Unmark,
    /// Deletes them, whatever the setting.
    Force,
}

impl Deletion {
    /// The value of a request's `deletion`, if this build knows it.
    pub fn from_wire(value: i8) -> Option<Self> {
        [Self::Plain, Self::Mark, Self::Unmark, Self::Force].into_iter().find(|&known| known as i8 == value)
    }
}

messages! {
    pub struct DeleteTopicsRequest(versions 0..=6, flexible 4..) {
        topics: Vec<DeleteTopicState> [6..],
        topic_names: Vec<Str> [0..=5],
        timeout_ms: i32,
        // Kampa's own: a `Deletion`.
        #[doc(hidden)]
        deletion: i8 [4.., tag 10000],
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
