//! A group's members, under whichever protocol the group now has.
//!
//! A classic record outranks the records of the consumer protocol. So one record decides each change of protocol,
//! however many it takes and wherever the log is cut: the classic tombstone comes last, and a classic record first.

use std::collections::BTreeSet;

use kampa_protocol::messages::consumer_group_heartbeat::{
    ConsumerGroupHeartbeatRequest, ConsumerGroupHeartbeatResponse,
};
use kampa_protocol::messages::heartbeat::HeartbeatRequest;
use kampa_protocol::messages::join_group::JoinGroupRequest;
use kampa_protocol::messages::leave_group::MemberIdentity;
use kampa_protocol::messages::list_groups::ListedGroup;
use kampa_protocol::messages::offset_commit::OffsetCommitRequest;
use kampa_protocol::messages::sync_group::SyncGroupRequest;
use kampa_protocol::{ErrorCode, Str, Timestamp};

use crate::classic::{self, ClassicGroup};
use crate::consumer::{self, ConsumerGroup, Refusal};
use crate::context::Context;
use crate::record::Record;
use crate::record::consumer::ConsumerRecord;
use crate::timers::Timeout;
use crate::{Caller, Ticket};

#[derive(Debug, Default)]
pub(crate) struct Membership {
    /// Blank while the group has the consumer protocol.
    pub(crate) classic: ClassicGroup,
    /// There while it has any record, which may be the remains of a change that was cut short.
    consumer: Option<Box<ConsumerGroup>>,
}

impl Membership {
    /// The group, if it has the consumer protocol.
    pub(crate) fn consumer(&self) -> Option<&ConsumerGroup> {
        self.consumer.as_deref().filter(|group| group.is_founded() && !self.classic.is_recorded())
    }

    fn consumer_mut(&mut self) -> Option<&mut ConsumerGroup> {
        self.consumer.as_deref_mut().filter(|group| group.is_founded() && !self.classic.is_recorded())
    }

    pub(crate) fn is_recorded(&self) -> bool {
        self.classic.is_recorded() || self.consumer.is_some()
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.consumer().map_or(self.classic.is_empty(), ConsumerGroup::is_empty)
    }

    /// Whether the group is empty, and expects nobody either.
    pub(crate) fn is_deserted(&self) -> bool {
        self.consumer().map_or(self.classic.is_deserted(), ConsumerGroup::is_empty)
    }

    /// Whether the members are consumers, as opposed to, say, Connect workers.
    pub(crate) fn is_of_consumers(&self) -> bool {
        self.consumer().is_some() || self.classic.is_of_consumers()
    }

    /// Whether the subscriptions are all in. During a classic rebalance they are not.
    pub(crate) fn is_settled(&self) -> bool {
        self.classic.is_empty() || self.classic.is_stable()
    }

    /// When the last member went, if there was one and none has come since.
    pub(crate) fn empty_since(&self) -> Option<Timestamp> {
        self.consumer().map_or(self.classic.empty_since(), ConsumerGroup::empty_since)
    }

    /// The topics that members subscribe to, or `None` if there is a member whose subscription cannot be read.
    pub(crate) fn subscribed_topics(&self) -> Option<BTreeSet<Str>> {
        match self.consumer() {
            Some(group) => Some(group.subscribed_topics().into_iter().cloned().collect()),
            None => self.classic.subscribed_topics(),
        }
    }

    pub(crate) fn listing(&self, group_id: &Str) -> ListedGroup {
        self.consumer().map_or_else(|| self.classic.listing(group_id), |group| group.listing(group_id))
    }

    pub(crate) fn apply(&mut self, record: ConsumerRecord) {
        self.consumer.get_or_insert_default().apply(record);
        self.consumer.take_if(|group| !group.has_records());
    }

    /// What deletes an empty group, once its offsets are gone.
    pub(crate) fn tombstones(&self, group_id: &Str) -> Vec<Record> {
        let consumer = self.consumer.iter().flat_map(|group| group.tombstones());
        let classic = self.consumer().is_none().then(|| Record::group(group_id, None));
        consumer.map(|record| Record::Consumer(group_id.clone(), record)).chain(classic).collect()
    }

    /// Brings a replayed group to life.
    pub(crate) fn restore(&mut self, cx: &mut Context<'_>) {
        match self.consumer_mut() {
            Some(group) => group.restore(cx),
            None => self.classic.restore(cx),
        }
    }

    pub(crate) fn on_timeout(&mut self, cx: &mut Context<'_>, timeout: Timeout) {
        self.serve(cx, timeout, ClassicGroup::on_timeout, ConsumerGroup::on_timeout);
    }

    /// On an error, the ticket is the caller's to answer.
    pub(crate) fn join(
        &mut self,
        cx: &mut Context<'_>,
        ticket: Ticket,
        caller: &Caller,
        request: &JoinGroupRequest,
    ) -> Result<(), ErrorCode> {
        classic::check_limits(cx.config, caller, request)?;
        if self.consumer().is_some_and(ConsumerGroup::is_empty) {
            self.downgrade(cx);
        }
        self.serve(
            cx,
            request,
            |group, cx, request| group.join(cx, ticket, caller, request),
            |group, cx, request| group.join(cx, ticket, caller, request),
        )
    }

    /// On an error, the ticket is the caller's to answer.
    pub(crate) fn sync(
        &mut self,
        cx: &mut Context<'_>,
        ticket: Ticket,
        request: &SyncGroupRequest,
    ) -> Result<(), ErrorCode> {
        self.serve(
            cx,
            request,
            |group, cx, request| group.sync(cx, ticket, request),
            |group, cx, request| group.sync(cx, ticket, request),
        )
    }

    pub(crate) fn heartbeat(&mut self, cx: &mut Context<'_>, request: &HeartbeatRequest) -> Result<(), ErrorCode> {
        self.serve(cx, request, ClassicGroup::heartbeat, ConsumerGroup::classic_heartbeat)
    }

    /// Gives an outcome for each of `leavers`.
    pub(crate) fn leave(&mut self, cx: &mut Context<'_>, leavers: &[MemberIdentity]) -> Vec<Result<(), ErrorCode>> {
        self.serve(cx, leavers, ClassicGroup::leave, ConsumerGroup::leave)
    }

    /// Decides whether the sender may commit these offsets, in a request whose version may predate member epochs.
    pub(crate) fn admit_commit(
        &mut self,
        cx: &mut Context<'_>,
        knows_epochs: bool,
        request: &OffsetCommitRequest,
    ) -> Result<(), ErrorCode> {
        match self.consumer() {
            Some(group) => group.admit_commit(knows_epochs, request),
            None => self.classic.admit_commit(cx, request),
        }
    }

    /// A member's join gives a classic group the consumer protocol.
    pub(crate) fn consumer_heartbeat(
        &mut self,
        cx: &mut Context<'_>,
        caller: &Caller,
        request: &ConsumerGroupHeartbeatRequest,
    ) -> Result<ConsumerGroupHeartbeatResponse, Refusal> {
        consumer::validate(cx.config, self.consumer(), caller, request)?;
        if self.consumer().is_none() && request.member_epoch == consumer::JOINING {
            self.upgrade(cx, request.instance_id.as_ref())?;
        }
        let group = self.consumer_mut().ok_or_else(|| Refusal::no_consumer_group(cx.group_id))?;
        let response = group.heartbeat(cx, caller, request)?;
        self.downgrade_if_due(cx);
        Ok(response)
    }

    /// Serves what groups of either protocol understand.
    fn serve<I, T>(
        &mut self,
        cx: &mut Context<'_>,
        input: I,
        classic: impl FnOnce(&mut ClassicGroup, &mut Context<'_>, I) -> T,
        consumer: impl FnOnce(&mut ConsumerGroup, &mut Context<'_>, I) -> T,
    ) -> T {
        let Some(group) = self.consumer_mut() else { return classic(&mut self.classic, cx, input) };
        let outcome = consumer(group, cx, input);
        self.downgrade_if_due(cx);
        outcome
    }

    fn upgrade(&mut self, cx: &mut Context<'_>, newcomer: Option<&Str>) -> Result<(), Refusal> {
        let records = consumer::upgrade(cx, &self.classic, newcomer)?;
        self.dissolve_consumer(cx);
        let group = self.consumer.insert(Box::default());
        records.into_iter().for_each(|record| group.write(cx, record));
        group.restore(cx);
        self.classic.dissolve(cx);
        Ok(())
    }

    /// A group goes back with its last member of the consumer protocol, which always takes a record.
    fn downgrade_if_due(&mut self, cx: &mut Context<'_>) {
        if !cx.effects.records.is_empty() && self.consumer().is_some_and(|group| group.may_downgrade(cx.config)) {
            self.downgrade(cx);
        }
    }

    fn downgrade(&mut self, cx: &mut Context<'_>) {
        let Some(group) = self.consumer() else { return };
        let (generation, members) = group.as_classic(&cx.catalog.image);
        if let Some(classic) = ClassicGroup::adopt(cx, generation, members, group.empty_since()) {
            self.classic = classic;
            self.dissolve_consumer(cx);
        }
    }

    fn dissolve_consumer(&mut self, cx: &mut Context<'_>) {
        if let Some(group) = self.consumer.take() {
            group.dissolve(cx);
        }
    }
}
