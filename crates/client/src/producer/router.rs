//! The task that gets a producer what it lacks: leaders, an identity, a transaction, and a sender for each broker.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use kampa_protocol::messages::init_producer_id::InitProducerIdRequest;
use kampa_protocol::{ErrorCode, ProducerId};

use super::outbox::Outbox;
use super::queue::Identity;
use super::{Shared, sender};
use crate::backoff::Backoff;
use crate::{Client, ClientError, Target};

/// How often delivery timeouts are checked, and how long a calm resets the backoff.
const TICK: Duration = Duration::from_secs(1);

pub(super) async fn run(shared: Arc<Shared>) {
    let host = shared.client.host();
    let (mut senders, mut backoff, mut refreshed_at) = (BTreeSet::new(), Backoff::default(), host.now());
    loop {
        let lacks = |outbox: &Outbox| outbox.lacks_leader() || outbox.lacks_identity() || outbox.unenlisted().is_some();
        let needed = shared.until(|outbox| lacks(outbox) || !outbox.leaders().is_subset(&senders));
        if host.timeout_at(host.now() + TICK, needed).await.is_none() {
            backoff = Backoff::default();
        }
        let is_old = host.now() - refreshed_at > shared.config.metadata_max_age;
        if is_old {
            refreshed_at = host.now();
        }
        if let Err(error) = supply(&shared, is_old, &mut backoff).await {
            if backoff.has_persisted() {
                shared.client.warn(&error);
            }
            shared.update(|outbox| outbox.set_back(error.into()));
            host.sleep(backoff.next()).await;
        }
        let leaders = shared.update(|outbox| {
            outbox.expire(host.now());
            outbox.leaders()
        });
        for broker in leaders.into_iter().filter(|&broker| senders.insert(broker)) {
            shared.tasks.spawn(sender::run(shared.clone(), broker));
        }
    }
}

async fn supply(shared: &Shared, is_old: bool, backoff: &mut Backoff) -> Result<(), ClientError> {
    let Shared { client, config, outbox, .. } = shared;
    if is_old || outbox.lock().lacks_leader() {
        // A partition has no leader after any refusal, so this is the pause between retries.
        client.host().sleep(backoff.next()).await;
        let topics = outbox.lock().topic_names();
        let metadata = client.metadata_once(Some(&topics), true).await?;
        shared.update(|outbox| outbox.learn(&metadata, 0));
        if outbox.lock().lacks_leader() && backoff.has_persisted() {
            client.warn(&ClientError::refused(
                format!("write to {}", topics.join(", ")),
                ErrorCode::LEADER_NOT_AVAILABLE,
            ));
        }
    }
    if outbox.lock().lacks_identity() {
        let (id, epoch) = match &config.transactions {
            Some(transactions) => client.fence_producer(&transactions.id, transactions.timeout).await?,
            None => new_producer(client).await?,
        };
        shared.update(|outbox| outbox.identify(Identity { id, epoch }));
    }
    let unenlisted = outbox.lock().unenlisted();
    if let (Some(transactions), Some((identity, partitions))) = (&config.transactions, unenlisted) {
        transactions.enlist(client, identity, &partitions).await?;
        shared.update(|outbox| outbox.enlist(&partitions));
    }
    Ok(())
}

async fn new_producer(client: &Client) -> Result<(ProducerId, i16), ClientError> {
    let request = InitProducerIdRequest { transactional_id: None, ..Default::default() };
    let granted = client.call_once(&Target::Any, &request, Duration::ZERO).await?;
    granted.error_code.into_result().map_err(|code| ClientError::refused("get a producer id", code))?;
    Ok((ProducerId(granted.producer_id), granted.producer_epoch))
}
