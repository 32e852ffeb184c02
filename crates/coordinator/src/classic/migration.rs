//! The classic side of a change of protocol.

use kampa_protocol::messages::consumer_protocol::PROTOCOL_TYPE;
use kampa_protocol::{ErrorCode, Str, Timestamp};

use super::{ClassicGroup, Context, Member, State};
use crate::record::Record;

impl ClassicGroup {
    pub(crate) fn generation(&self) -> i32 {
        self.generation
    }

    /// Each member, with its subscription for the protocol in use, if there is one yet, or else for its favourite.
    pub(crate) fn members(&self) -> impl Iterator<Item = (&Member, bytes::Bytes)> {
        self.members.iter().map(|member| {
            let in_use = self.protocol.as_ref().filter(|protocol| self.members.all_support(protocol));
            (member, member.metadata(in_use.or(member.profile.protocols.first().map(|protocol| &protocol.name))))
        })
    }

    /// Ends the group, whose members are now another's. Those who were waiting are told to join again.
    pub(crate) fn dissolve(&mut self, cx: &mut Context<'_>) {
        let mut group = std::mem::take(self);
        if group.is_recorded() {
            cx.effects.records.push(Record::group(cx.group_id, None).encode(cx.scratch));
        }
        let sessions = group.members.iter_mut().map(|member| &mut member.session);
        let timers = sessions.chain(group.pending.values_mut()).chain([&mut group.phase_timer]);
        timers.for_each(|timer| cx.timers.cancel(timer));
        for (member_id, request) in group.parked {
            request.refuse(cx.effects, ErrorCode::REBALANCE_IN_PROGRESS, &member_id);
        }
    }

    /// Records a group of consumers that have had no leader, and starts the rebalance that gives them one. Does nothing
    /// if the record would be too large.
    pub(crate) fn adopt(
        cx: &mut Context<'_>,
        generation: i32,
        members: Vec<Member>,
        empty_since: Option<Timestamp>,
    ) -> Option<Self> {
        let protocol_type = Str::new_static(PROTOCOL_TYPE);
        let mut group = Self { generation, protocol_type, state_since: empty_since, ..Self::default() };
        members.into_iter().for_each(|member| group.members.insert(member));
        group.protocol = group.members.elect_protocol();
        if group.stored_size() > cx.config.record_bytes_max {
            return None;
        }
        group.record(cx, group.snapshot());
        if !group.members.is_empty() {
            group.members.iter_mut().for_each(|member| member.restart_session(cx));
            group.enter(State::Stable, cx.now);
            group.prepare_rebalance(cx, format_args!("its last member of the consumer protocol has gone"));
        }
        Some(group)
    }
}
