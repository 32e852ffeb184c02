//! The group's record: when it changes, what it holds, and how a group comes back from it.

use kampa_protocol::{Encoder, Message, Timestamp};

use super::member::{Member, Profile, Protocol};
use super::{ClassicGroup, Context, State};
use crate::record::{GroupMetadataValue, MemberMetadata, Record};
use crate::timers::Timers;

impl ClassicGroup {
    pub(crate) fn is_recorded(&self) -> bool {
        self.recorded.is_some()
    }

    /// Takes note of a record, whether it was just written or is being replayed.
    pub(crate) fn apply(&mut self, value: GroupMetadataValue) {
        self.recorded = Some(value);
    }

    /// Takes note of a tombstone, which only a group without members gets.
    pub(crate) fn apply_tombstone(&mut self, timers: &mut Timers) {
        assert!(self.is_empty(), "a group was deleted in state {:?}", self.state);
        std::mem::take(self).pending.values_mut().for_each(|timer| timers.cancel(timer));
    }

    pub(super) fn record(&mut self, cx: &mut Context<'_>, value: GroupMetadataValue) {
        // This record can be large and is rare, so its buffer is not worth keeping.
        cx.effects.records.push(Record::group(cx.group_id, Some(value.clone())).encode(&mut Encoder::new()));
        self.apply(value);
    }

    /// Writes the last record again if static members have had their ids replaced since.
    ///
    /// They are about to learn the new ids. A coordinator that took over knowing only the old ones would fence them,
    /// which is fatal to a client.
    pub(super) fn record_replaced_ids(&mut self, cx: &mut Context<'_>) {
        let Some(mut value) = self.recorded.clone() else { return };
        for member in &mut value.members {
            if let Some(current) = self.members.id_of(member.group_instance_id.as_ref()) {
                let former = std::mem::replace(&mut member.member_id, current.clone());
                if value.leader == Some(former) {
                    value.leader = Some(current.clone());
                }
            }
        }
        if self.recorded.as_ref() != Some(&value) {
            self.record(cx, value);
        }
    }

    /// The size of the group's record, without its key.
    pub(super) fn stored_size(&self) -> usize {
        self.snapshot().to_bytes(*GroupMetadataValue::VERSIONS.end()).len()
    }

    pub(super) fn snapshot(&self) -> GroupMetadataValue {
        let members = self.members.iter().map(|member| MemberMetadata {
            member_id: member.id.clone(),
            group_instance_id: member.instance_id.clone(),
            client_id: member.profile.client_id.clone(),
            client_host: member.profile.client_host.clone(),
            rebalance_timeout: member.profile.rebalance_timeout_ms,
            session_timeout: member.profile.session_timeout_ms,
            subscription: member.metadata(self.protocol.as_ref()),
            assignment: member.assignment.clone(),
            ..Default::default()
        });
        GroupMetadataValue {
            protocol_type: self.protocol_type.clone(),
            generation: self.generation,
            protocol: self.protocol.clone(),
            leader: self.leader.clone(),
            current_state_timestamp: Timestamp::to_wire(self.state_since),
            members: members.collect(),
            ..Default::default()
        }
    }

    /// Becomes what the last record says, with a fresh session for each member.
    pub(crate) fn restore(&mut self, cx: &mut Context<'_>) {
        let Some(value) = self.recorded.clone() else { return };
        let protocol = value.protocol.unwrap_or_default();
        for stored in value.members {
            // The log is outside input, so it is not trusted to name each member and instance once.
            if self.members.contains(&stored.member_id)
                || self.members.id_of(stored.group_instance_id.as_ref()).is_some()
            {
                continue;
            }
            let profile = Profile {
                client_id: stored.client_id,
                client_host: stored.client_host,
                session_timeout_ms: stored.session_timeout,
                rebalance_timeout_ms: stored.rebalance_timeout,
                protocols: vec![Protocol { name: protocol.clone(), metadata: stored.subscription }],
            };
            let mut member = Member::new(stored.member_id, stored.group_instance_id, profile);
            member.assignment = stored.assignment;
            member.restart_session(cx);
            self.members.insert(member);
        }

        self.generation = value.generation;
        self.protocol_type = value.protocol_type;
        self.state_since = Timestamp::from_wire(value.current_state_timestamp);
        let is_adopted = value.leader.is_none() && !self.members.is_empty();
        if let Some(first) = self.members.iter().next() {
            let leader = value.leader.filter(|leader| self.members.contains(leader));
            self.leader = leader.or_else(|| Some(first.id.clone()));
            self.protocol = Some(protocol);
            self.state = State::Stable;
        }
        if is_adopted {
            self.prepare_rebalance(cx, format_args!("it has had no leader since it left the consumer protocol"));
        }
        if self.members.len() > cx.config.max_size {
            self.prepare_rebalance(cx, format_args!("it has more members than group.max.size allows"));
        }
    }
}
