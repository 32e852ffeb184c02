//! What a topic may be called. A name becomes part of a folder's, so these rules also keep it inside the data folder.

use kampa_protocol::Str;

/// Where groups keep their offsets and assignments.
pub const OFFSETS_TOPIC: &str = "__consumer_offsets";

/// Where transactional ids keep the state of their transactions.
pub const TRANSACTIONS_TOPIC: &str = "__transaction_state";

/// With a dash and five digits, this fills a file name's 255 bytes.
const NAME_LEN_MAX: usize = 249;

/// A name that no topic can have.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[expect(missing_docs, reason = "each message says what its variant means")]
pub enum NameError {
    #[error("Topic name is invalid: the empty string is not allowed")]
    Empty,
    #[error("Topic name is invalid: '{0}' is not allowed")]
    Dots(Str),
    #[error("Topic name is invalid: it has {0} characters, and may have {NAME_LEN_MAX}")]
    TooLong(usize),
    #[error(
        "Topic name is invalid: '{0}' contains one or more characters other than ASCII alphanumerics, '.', '_' and '-'"
    )]
    BadCharacter(Str),
}

/// Checks a name against Kafka's rules.
pub fn check_topic_name(name: &str) -> Result<(), NameError> {
    let legal = |byte: u8| byte.is_ascii_alphanumeric() || b"._-".contains(&byte);
    match name {
        "" => Err(NameError::Empty),
        "." | ".." => Err(NameError::Dots(name.into())),
        _ if name.chars().count() > NAME_LEN_MAX => Err(NameError::TooLong(name.chars().count())),
        _ if !name.bytes().all(legal) => Err(NameError::BadCharacter(name.into())),
        _ => Ok(()),
    }
}

/// Whether only brokers may write to the topic.
pub fn is_internal(name: &str) -> bool {
    matches!(name, OFFSETS_TOPIC | TRANSACTIONS_TOPIC | "__share_group_state")
}

/// Kafka refuses two names that differ only in dots and underscores, since their metrics would be one.
pub(crate) fn collision_key(name: &str) -> Option<Str> {
    name.contains(['.', '_']).then(|| name.replace('.', "_").into())
}
