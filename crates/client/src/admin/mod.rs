//! Administration: what the methods of [`Client`] that describe and change a cluster take and return.

mod cluster;
mod configs;
mod features;
mod groups;
mod partitions;
mod quorum;
mod topics;
mod transactions;

pub use cluster::{Broker, Cluster, Partition, Topic};
pub use configs::{Changes, Resource, Setting, Source, Synonym};
pub use features::LevelChange;
pub use groups::{Group, GroupListing, Member};
pub use kampa_protocol::messages::delete_topics::Deletion;
use kampa_protocol::{BrokerId, ErrorCode, Request, Str};
pub use partitions::{Election, Outcomes, Reassignment};
pub use quorum::Quorum;
pub use topics::{NewTopic, Placement};
pub use transactions::{Abort, Transaction, TransactionFilter, TransactionListing};

use crate::{Client, ClientError, Target};

impl Client {
    /// Has the controller answer a request. Most nodes pass one on, so it is looked up only if that fails.
    async fn ask_controller<R: Request + Sync>(
        &self,
        request: &R,
        code: impl Fn(&R::Response) -> ErrorCode,
    ) -> Result<R::Response, ClientError> {
        match self.call(&Target::Any, request).await? {
            refusal if code(&refusal) == ErrorCode::NOT_CONTROLLER => {
                self.call_settled(&Target::Controller, request, code).await
            }
            response => Ok(response),
        }
    }

    /// How long a server may work on a request.
    fn timeout_ms(&self) -> i32 {
        self.config().request_timeout.as_millis().try_into().unwrap_or(i32::MAX)
    }
}

/// Turns a response's error fields into the refusal of `action`.
fn check(code: ErrorCode, message: Option<Str>, action: impl FnOnce() -> String) -> Result<(), ClientError> {
    let message = message.filter(|text| !text.is_empty());
    code.into_result().map_err(|code| ClientError::Refused { action: action(), code, message })
}

fn from_wire(brokers: impl IntoIterator<Item = i32>) -> Vec<BrokerId> {
    brokers.into_iter().map(BrokerId).collect()
}

fn to_wire(brokers: &[BrokerId]) -> Vec<i32> {
    brokers.iter().map(|id| id.0).collect()
}
