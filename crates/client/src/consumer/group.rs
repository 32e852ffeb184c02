//! A member's life: join, read until the group changes, give the partitions up, and join again.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use kampa_protocol::{ErrorCode, Str};
use tokio::sync::oneshot;

use super::fetcher::Fetcher;
use super::member::{Counts, Generation, Member, counts};
use super::{Event, Subscription};
use crate::backoff::Backoff;
use crate::{ClientError, Offsets};

/// How soon a member notices new topics and partitions.
const WATCH_INTERVAL: Duration = Duration::from_secs(3);

struct Life {
    member: Arc<Member>,
    fetcher: Fetcher,
    subscription: Subscription,
}

pub(super) async fn run(
    member: Arc<Member>,
    fetcher: Fetcher,
    subscription: Subscription,
) -> Result<Infallible, ClientError> {
    let life = Life { member, fetcher, subscription };
    let mut backoff = Backoff::default();
    loop {
        match life.enter().await {
            Ok((topics, generation, committed)) => {
                backoff = Backoff::default();
                life.serve(&topics, generation, &committed).await?;
            }
            Err(error) => life.member.client.wait_out(error, &mut backoff).await?,
        }
    }
}

impl Life {
    async fn enter(&self) -> Result<(Vec<Str>, Generation, Offsets), ClientError> {
        let Member { client, config, .. } = &*self.member;
        let topics = self.topics().await?;
        loop {
            if let Some(generation) = self.member.join(&topics).await? {
                let committed = client.committed(&config.id, Some(&generation.partitions)).await?;
                return Ok((topics, generation, committed));
            }
        }
    }

    /// The topics to ask the group for. It is an error that may pass if there is nothing to read in any of those named.
    async fn topics(&self) -> Result<Vec<Str>, ClientError> {
        let client = &self.member.client;
        match &self.subscription {
            Subscription::Matching(wanted) => {
                let mut all = client.metadata_once(None, false).await?;
                all.topics.retain(|topic| !(topic.is_internal && self.fetcher.config.hide_internal));
                Ok(counts(&all).into_keys().filter(|name| wanted(name)).collect())
            }
            Subscription::Topics(names) => {
                let found = client.metadata_once(Some(names), self.fetcher.config.create_topics).await?.topics;
                let all_missing = found.iter().all(|topic| topic.partitions.is_empty());
                let is_fault = |code: ErrorCode| code.is_error() && (all_missing || !code.is_retriable());
                match found.into_iter().find(|topic| is_fault(topic.error_code)) {
                    Some(topic) => {
                        let action = format!("read topic {}", topic.name.unwrap_or_default());
                        Err(ClientError::refused(action, topic.error_code))
                    }
                    None => Ok(names.clone()),
                }
            }
        }
    }

    async fn serve(&self, topics: &[Str], generation: Generation, committed: &Offsets) -> Result<(), ClientError> {
        let Generation { partitions, led_with } = generation;
        let reading = async {
            self.fetcher.notify(Event::Assigned(partitions.clone())).await;
            self.fetcher.run(partitions.iter().map(|name| (name.clone(), committed.get(name).copied())).collect()).await
        };
        tokio::select! {
            biased;
            outcome = self.until_rebalance() => outcome?,
            () = self.until_topics_change(topics, led_with) => {}
            never = self.keep_committing() => match never {},
            Err(error) = reading => return Err(error),
        }
        let (receipt, dealt_with) = oneshot::channel();
        let handing_over = async {
            let _ = self.fetcher.notices.send((Ok(Event::Revoked(partitions)), Some(receipt))).await;
            let _ = dealt_with.await;
        };
        // The caller may be slow to get to the news, and the session must last until it has.
        let staying_alive = async { while self.until_rebalance().await.is_ok() {} };
        tokio::select! {
            biased;
            () = handing_over => {}
            () = staying_alive => {}
        }
        self.commit().await;
        self.member.drop_marks();
        Ok(())
    }

    async fn until_rebalance(&self) -> Result<(), ClientError> {
        let Member { client, config, .. } = &*self.member;
        let (mut backoff, mut heard_at) = (Backoff::default(), client.host().now());
        // After a whole session without an answer, the partitions may be someone else's.
        while client.host().now() - heard_at < config.session_timeout {
            client.host().sleep(config.heartbeat_interval).await;
            match self.member.heartbeat().await {
                Ok(true) => (backoff, heard_at) = (Backoff::default(), client.host().now()),
                Ok(false) => break,
                Err(error) => client.wait_out(error, &mut backoff).await?,
            }
        }
        Ok(())
    }

    async fn until_topics_change(&self, topics: &[Str], led_with: Option<Counts>) {
        let client = &self.member.client;
        loop {
            client.host().sleep(WATCH_INTERVAL).await;
            if matches!(self.subscription, Subscription::Matching(_))
                && self.topics().await.is_ok_and(|now| now != topics)
            {
                return;
            }
            if let Some(before) = &led_with {
                let names: Vec<_> = before.keys().cloned().collect();
                if client.metadata_once(Some(&names), false).await.is_ok_and(|now| counts(&now) != *before) {
                    return;
                }
            }
        }
    }

    async fn keep_committing(&self) -> Infallible {
        let Some(interval) = self.member.config.auto_commit else { return std::future::pending().await };
        loop {
            self.member.client.host().sleep(interval).await;
            self.commit().await;
        }
    }

    async fn commit(&self) {
        if let Err(error) = self.member.auto_commit().await {
            tracing::warn!("{error}. Some records may be read again");
        }
    }
}
