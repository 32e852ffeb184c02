//! Why a member's request is turned down. Only the consumer protocol's own responses can carry the message.

use kampa_protocol::{ErrorCode, Str};

/// The most of a message that is sent. Messages quote ids, whose length a client chooses.
const MESSAGE_LEN_MAX: usize = 1000;

#[derive(Debug)]
pub(crate) struct Refusal {
    pub(crate) code: ErrorCode,
    pub(crate) message: Str,
}

impl Refusal {
    pub(crate) fn new(code: ErrorCode, message: impl AsRef<str>) -> Self {
        let message = message.as_ref();
        Self { code, message: message[..message.floor_char_boundary(MESSAGE_LEN_MAX)].into() }
    }

    pub(crate) fn no_consumer_group(group_id: &str) -> Self {
        Self::new(ErrorCode::GROUP_ID_NOT_FOUND, format!("Group {group_id} is not a consumer group."))
    }

    pub(super) fn unknown_member(member_id: &str) -> Self {
        Self::new(ErrorCode::UNKNOWN_MEMBER_ID, format!("Member {member_id} is not in the group; join again."))
    }

    pub(super) fn fenced_instance(instance_id: &str, successor: &str) -> Self {
        let message =
            format!("Member {successor} has taken over as {instance_id}; give each its own group.instance.id.");
        Self::new(ErrorCode::FENCED_INSTANCE_ID, message)
    }

    pub(super) fn full(max_size: usize) -> Self {
        let message = format!("The group has its limit of {max_size} members; raise group.consumer.max.size.");
        Self::new(ErrorCode::GROUP_MAX_SIZE_REACHED, message)
    }
}

impl From<Refusal> for ErrorCode {
    fn from(refusal: Refusal) -> Self {
        refusal.code
    }
}
