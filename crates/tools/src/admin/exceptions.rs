//! Refusals as Kafka's tools print them, since scripts match on the text.

use kampa_client::ClientError;
use kampa_protocol::ErrorCode;

use crate::Error;

/// A code, its Java class without the package and `Exception`, and what is said when the server says nothing.
const KNOWN: &[(ErrorCode, &str, &str)] = &[
    (ErrorCode::BROKER_ID_NOT_REGISTERED, "BrokerIdNotRegistered", "The given broker ID was not registered."),
    (
        ErrorCode::ELIGIBLE_LEADERS_NOT_AVAILABLE,
        "EligibleLeadersNotAvailable",
        "Eligible topic partition leaders are not available.",
    ),
    (ErrorCode::GROUP_ID_NOT_FOUND, "GroupIdNotFound", "The group id does not exist."),
    (
        ErrorCode::GROUP_SUBSCRIBED_TO_TOPIC,
        "GroupSubscribedToTopic",
        "Deleting offsets of a topic is forbidden while the consumer group is actively subscribed to it.",
    ),
    (ErrorCode::INVALID_CONFIG, "InvalidConfiguration", "Configuration is invalid."),
    (ErrorCode::LEADER_NOT_AVAILABLE, "LeaderNotAvailable", "The partition has no leader."),
    (ErrorCode::NON_EMPTY_GROUP, "GroupNotEmpty", "The group is not empty."),
    (
        ErrorCode::OFFSET_OUT_OF_RANGE,
        "OffsetOutOfRange",
        "The requested offset is not within the range of offsets maintained by the server.",
    ),
    (ErrorCode::POLICY_VIOLATION, "PolicyViolation", "Request parameters do not satisfy the configured policy."),
    (
        ErrorCode::PREFERRED_LEADER_NOT_AVAILABLE,
        "PreferredLeaderNotAvailable",
        "The preferred leader was not available.",
    ),
    (ErrorCode::TOPIC_DELETION_DISABLED, "TopicDeletionDisabled", "Topic deletion is disabled."),
    (
        ErrorCode::UNKNOWN_TOPIC_OR_PARTITION,
        "UnknownTopicOrPartition",
        "This server does not host this topic-partition.",
    ),
];

fn known(error: &ClientError) -> Option<(&'static str, &'static str)> {
    KNOWN.iter().find(|(code, ..)| error.code() == Some(*code)).map(|&(_, class, text)| (class, text))
}

/// The server's own words, if it has refused.
pub(super) fn message(error: &ClientError) -> String {
    match error {
        ClientError::Refused { message: Some(message), .. } => message.to_string(),
        _ => known(error).map_or_else(|| error.to_string(), |(_, text)| text.into()),
    }
}

/// The [`message`], after the class of the exception that Java would throw.
pub(super) fn with_class(error: &ClientError) -> String {
    let class = known(error).map(|(class, _)| format!("org.apache.kafka.common.errors.{class}Exception: "));
    class.unwrap_or_default() + &message(error)
}

/// A failure that says only the [`message`].
pub(super) fn bare(error: ClientError) -> Error {
    Error::Failed(message(&error))
}
