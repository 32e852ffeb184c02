//! The requests of the consumer protocol: ConsumerGroupHeartbeat and ConsumerGroupDescribe.

use kampa_protocol::messages::consumer_group_describe::DescribedGroup;
use kampa_protocol::messages::consumer_group_heartbeat::{
    ConsumerGroupHeartbeatRequest, ConsumerGroupHeartbeatResponse,
};
use kampa_protocol::{ErrorCode, Str};

use super::GroupShard;
use crate::consumer::Refusal;
use crate::{Caller, Effects, Now};

impl GroupShard {
    /// Serves a ConsumerGroupHeartbeat.
    pub fn consumer_heartbeat(
        &mut self,
        now: Now,
        caller: &Caller,
        request: &ConsumerGroupHeartbeatRequest,
        effects: &mut Effects,
    ) -> ConsumerGroupHeartbeatResponse {
        self.with_group(now, &request.group_id, effects, |group, cx| group.consumer_heartbeat(cx, caller, request))
            .unwrap_or_else(|Refusal { code, message }| ConsumerGroupHeartbeatResponse {
                error_code: code,
                error_message: Some(message),
                ..Default::default()
            })
    }

    /// Serves one group's part of a ConsumerGroupDescribe, except for the authorized operations.
    pub fn describe_consumer_group(&self, group_id: &Str) -> DescribedGroup {
        let Refusal { code, message } = match self.groups.get(group_id).map(|group| group.membership.consumer()) {
            Some(Some(group)) => return group.describe(group_id, &self.config, &self.catalog.image),
            Some(None) => Refusal::no_consumer_group(group_id),
            None => Refusal::new(ErrorCode::GROUP_ID_NOT_FOUND, format!("Group {group_id} not found.")),
        };
        DescribedGroup {
            error_code: code,
            error_message: Some(message),
            group_id: group_id.clone(),
            ..Default::default()
        }
    }
}
