//! What brokers say to each other about transactions, in APIs of Kampa's own.
//!
//! A leader has the coordinator [confirm](confirm) a transaction before its first record, and the coordinator has each
//! leader write a [marker](markers) after its last. Neither leaves the process if one broker is both.

pub(crate) mod confirm;
mod courier;
pub(crate) mod markers;

use std::sync::Arc;

use kampa_coordinator::transactions::{Refusal, TransactionShard};
use kampa_coordinator::{Effects, Now};
use kampa_host::{Host, TaskGroup};
use kampa_protocol::{BrokerId, ErrorCode, LeaderEpoch, ProducerId};

use self::courier::Couriers;
use crate::api::WireError;
use crate::node::Node;
use crate::view::TopicRef;

/// A broker's connections for transactions. Each API has its own, since a confirmation may wait for markers.
pub(crate) struct Links {
    confirmations: Couriers<confirm::Confirm>,
    markers: Couriers<markers::WriteMarkers>,
    order: markers::Order,
    pub(crate) tasks: TaskGroup,
}

impl Links {
    pub(crate) fn new(host: Arc<dyn Host>) -> Self {
        let (confirmations, markers, order) = Default::default();
        Self { confirmations, markers, order, tasks: TaskGroup::new(host) }
    }
}

impl Node {
    /// What `call` returns, from the shard that holds a transactional id. It is given a producer id if it needs one.
    pub(crate) async fn in_transaction<T>(
        &self,
        transactional_id: &str,
        mut call: impl FnMut(&mut TransactionShard, Now, Option<ProducerId>, &mut Effects) -> Result<T, Refusal>,
    ) -> Result<T, ErrorCode> {
        let (coordinator, mut spare) = (self.transactions.coordinator(transactional_id).map_err(|it| it.code())?, None);
        loop {
            match coordinator.call_patiently(|shard, now, effects| call(shard, now, spare, effects)).await {
                Ok(Err(refusal @ Refusal::NeedsProducerId)) => {
                    spare = Some(self.producer_ids.next(self).await.map_err(|_| refusal.code())?)
                }
                Ok(outcome) => return outcome.map_err(|refusal| refusal.code()),
                Err(error) => return Err(error.code()),
            }
        }
    }
}

/// What `ask` has got from a partition's leader, unless there is none, or it is replaced before it has answered.
async fn ask_leader<F: Future<Output = ErrorCode>>(
    node: &Node,
    topic: &str,
    index: i32,
    ask: impl FnOnce(BrokerId, LeaderEpoch) -> F,
) -> Option<ErrorCode> {
    let (leader, mut applied) = (|| node.view().leader(TopicRef::Name(topic), index), node.applied());
    let asked = leader()?;
    tokio::select! {
        biased;
        answer = ask(asked.0, asked.1) => Some(answer),
        _ = applied.wait_for(|_| leader() != Some(asked)) => None,
    }
}
