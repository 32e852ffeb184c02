//! Why a client's call failed.

use std::fmt;
use std::time::Duration;

use kampa_protocol::batch::BatchError;
use kampa_protocol::{ApiKey, BrokerId, ErrorCode, Offset, Str};

use crate::{Address, CallError, TopicPartition};

/// An address, and how the client came by it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Endpoint {
    /// Where to connect.
    pub address: Address,
    /// The broker that advertises the address, or `None` for one that the client was given.
    pub broker: Option<BrokerId>,
}

impl fmt::Display for Endpoint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.broker {
            Some(id) => write!(f, "broker {id} at its advertised address {}", self.address),
            None => self.address.fmt(f),
        }
    }
}

/// Why a call failed, after whatever retries it was due.
#[derive(Debug, thiserror::Error)]
#[expect(missing_docs, reason = "each message says what its variant and fields mean")]
pub enum ClientError {
    #[error("{text:?} is no address; write HOST:PORT, as in localhost:9092")]
    BadAddress { text: Str },
    #[error("cannot reach {}", unreachable(.tried))]
    Unreachable { tried: Vec<(Endpoint, CallError)> },
    #[error("lost the connection to {endpoint}: {cause}")]
    Lost { endpoint: Endpoint, cause: CallError },
    #[error("{endpoint} did not answer {api} within {timeout:?}")]
    TimedOut { endpoint: Endpoint, api: ApiKey, timeout: Duration },
    #[error("{endpoint} serves no version of {api} that this client can use")]
    Unsupported { endpoint: Endpoint, api: ApiKey },
    #[error("the cluster has no live broker {id}")]
    NoSuchBroker { id: BrokerId },
    #[error("the cluster has no live broker; start one")]
    NoBrokers,
    #[error("cannot read {partition} at offset {offset}: {cause}")]
    Unreadable { partition: TopicPartition, offset: Offset, cause: BatchError },
    #[error("{partition} has no committed offset that it still holds; set auto.offset.reset to earliest or latest")]
    NoPosition { partition: TopicPartition },
    #[error("cannot {action}: {code}{}", explanation(*.code, .message.as_deref()))]
    Refused { action: String, code: ErrorCode, message: Option<Str> },
}

impl ClientError {
    /// A server's refusal of `action`, which completes the phrase "cannot ...".
    pub fn refused(action: impl Into<String>, code: ErrorCode) -> Self {
        Self::Refused { action: action.into(), code, message: None }
    }

    /// The code, if a server refused the request.
    pub fn code(&self) -> Option<ErrorCode> {
        match self {
            Self::Refused { code, .. } => Some(*code),
            _ => None,
        }
    }

    /// Whether the cause may pass by itself.
    pub fn is_retriable(&self) -> bool {
        match self {
            Self::Refused { code, .. } => code.is_retriable(),
            Self::BadAddress { .. } | Self::Unsupported { .. } | Self::Unreadable { .. } | Self::NoPosition { .. } => {
                false
            }
            _ => true,
        }
    }
}

fn explanation(code: ErrorCode, message: Option<&str>) -> String {
    match (message, code) {
        (Some(text), _) => format!(" ({text})"),
        // Metadata has no room for the broker's own words.
        (None, ErrorCode::INVALID_TOPIC_EXCEPTION) => {
            "; a topic's name has 1 to 249 ASCII letters, digits, '.', '_' and '-'".into()
        }
        (None, _) => String::new(),
    }
}

fn unreachable(tried: &[(Endpoint, CallError)]) -> String {
    let causes: Vec<_> = tried.iter().map(|(endpoint, cause)| format!("{endpoint}: {cause}")).collect();
    let cure = if tried.iter().all(|(endpoint, _)| endpoint.broker.is_some()) {
        "check that the broker is running, and that its advertised.listeners can be reached from here"
    } else {
        "check the address, and that the server is running"
    };
    format!("{}; {cure}", causes.join(", nor "))
}
