//! A member's side of the consumer protocol.

use kampa_protocol::ErrorCode;
use kampa_protocol::messages::consumer_group_heartbeat::{ConsumerGroupHeartbeatRequest, TopicPartitions};

use super::{GROUP, Member, ORDERS, REBALANCE_TIMEOUT_MS, now};

impl Member {
    pub(super) async fn poll_consumer(&mut self) -> Option<()> {
        if self.id.is_empty() {
            self.id = format!("member-{:x}", self.identity).into();
        }
        let mut request = self.heartbeat_in(self.epoch);
        if std::mem::replace(&mut self.must_report, true) {
            let partitions = Vec::from_iter(self.owned.iter().copied());
            let owned = TopicPartitions { topic_id: self.topic, partitions, ..Default::default() };
            request.topic_partitions = Some(Vec::from_iter((!self.owned.is_empty()).then_some(owned)));
            request.rebalance_timeout_ms = REBALANCE_TIMEOUT_MS;
            match self.identity % 4 {
                0 => request.subscribed_topic_regex = Some(format!("{ORDERS}.*").into()),
                _ => request.subscribed_topic_names = Some(vec![ORDERS.into()]),
            }
            request.server_assignor = self.identity.is_multiple_of(3).then(|| "range".into());
        }
        let sent_at = now();
        let response = self.client.call_lossily(1, &request).await?;
        match response.error_code {
            ErrorCode::NONE => {}
            ErrorCode::UNKNOWN_MEMBER_ID
            | ErrorCode::FENCED_MEMBER_EPOCH
            | ErrorCode::FENCED_INSTANCE_ID
            | ErrorCode::GROUP_ID_NOT_FOUND => {
                self.lose();
                return Some(());
            }
            _ => return None,
        }
        (self.epoch, self.must_report) = (response.member_epoch, false);
        if let Some(assignment) = response.assignment {
            let assigned = assignment.topic_partitions.into_iter().flat_map(|topic| topic.partitions).collect();
            self.must_report = assigned != self.owned;
            // Its time to give them up may have begun with an answer that was lost.
            if self.own(assigned) {
                return Some(());
            }
        }
        self.renew(sent_at);
        Some(())
    }

    pub(super) async fn leave_consumer(&mut self) {
        let request = self.heartbeat_in(if self.instance_id.is_some() { -2 } else { -1 });
        self.client.try_call(1, &request).await;
    }

    fn heartbeat_in(&self, member_epoch: i32) -> ConsumerGroupHeartbeatRequest {
        ConsumerGroupHeartbeatRequest {
            group_id: GROUP.into(),
            member_id: self.id.clone(),
            member_epoch,
            instance_id: self.instance_id.clone(),
            ..Default::default()
        }
    }
}
