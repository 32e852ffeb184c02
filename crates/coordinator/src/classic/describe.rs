//! What others can learn of a group: operators, and the code that decides which offsets it still needs.

use std::collections::BTreeSet;

use kampa_protocol::messages::consumer_protocol::{self, ConsumerProtocolSubscription};
use kampa_protocol::messages::describe_groups::{DescribedGroup, DescribedGroupMember};
use kampa_protocol::messages::list_groups::ListedGroup;
use kampa_protocol::{Message, Str, Timestamp};

use super::{ClassicGroup, State};

impl State {
    fn name(self) -> Str {
        Str::new_static(match self {
            Self::Empty => "Empty",
            Self::PreparingRebalance(_) => "PreparingRebalance",
            Self::CompletingRebalance => "CompletingRebalance",
            Self::Stable => "Stable",
        })
    }
}

impl ClassicGroup {
    pub(crate) fn listing(&self, group_id: &Str) -> ListedGroup {
        ListedGroup {
            group_id: group_id.clone(),
            protocol_type: self.protocol_type.clone(),
            group_state: self.state.name(),
            group_type: Str::new_static("classic"),
            ..Default::default()
        }
    }

    /// The protocol, subscriptions and assignments are in flux during a rebalance, and are then left out.
    pub(crate) fn describe(&self, group_id: &Str) -> DescribedGroup {
        let protocol = self.protocol.as_ref().filter(|_| self.is_stable());
        let members = self.members.iter().map(|member| DescribedGroupMember {
            member_id: member.id.clone(),
            group_instance_id: member.instance_id.clone(),
            client_id: member.profile.client_id.clone(),
            client_host: member.profile.client_host.clone(),
            member_metadata: member.metadata(protocol),
            member_assignment: protocol.map(|_| member.assignment.clone()).unwrap_or_default(),
            ..Default::default()
        });
        DescribedGroup {
            group_id: group_id.clone(),
            group_state: self.state.name(),
            protocol_type: self.protocol_type.clone(),
            protocol_data: protocol.cloned().unwrap_or_default(),
            members: members.collect(),
            ..Default::default()
        }
    }

    pub(crate) fn is_stable(&self) -> bool {
        self.state == State::Stable
    }

    /// When the last member went, if there was one and none has come since.
    pub(crate) fn empty_since(&self) -> Option<Timestamp> {
        self.state_since.filter(|_| self.is_empty() && !self.protocol_type.is_empty())
    }

    /// Whether the members are consumers, as opposed to, say, Connect workers.
    pub(crate) fn is_of_consumers(&self) -> bool {
        self.protocol_type == consumer_protocol::PROTOCOL_TYPE
    }

    /// The topics that members subscribe to, or `None` if there is a member whose subscription cannot be read.
    pub(crate) fn subscribed_topics(&self) -> Option<BTreeSet<Str>> {
        let mut topics = BTreeSet::new();
        for member in self.members.iter() {
            let metadata = member.metadata(self.protocol.as_ref());
            // Every version starts like the first. Reading no further forgives a client that gets the rest wrong.
            let body = (self.is_of_consumers() && metadata.len() >= 2).then(|| metadata.slice(2..))?;
            topics.extend(ConsumerProtocolSubscription::decode(&body, 0).ok()?.topics);
        }
        Some(topics)
    }
}
