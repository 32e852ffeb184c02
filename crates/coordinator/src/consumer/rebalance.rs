//! From a change to a new epoch, from that to new targets, and from a target to what a member holds.

use std::collections::BTreeSet;
use std::time::Duration;

use kampa_config::Assignor;
use kampa_metadata::{ClusterImage, TopicChange};
use kampa_protocol::Str;
use tracing::info;

use super::assignor::{self, Subscriber};
use super::holding::Holding;
use super::{ConsumerGroup, FIRST_EPOCH, Partitions, pattern, target_record};
use crate::GroupConfig;
use crate::context::Context;
use crate::record::consumer::{ConsumerRecord, MetadataValue, RegexValue, TargetMetadataValue};

/// What a call has done to the members.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Change {
    None,
    /// One has come or gone.
    Members,
    /// One wants something else, and so must not be left with its old target for even a moment.
    Subscription,
}

impl ConsumerGroup {
    pub(crate) fn subscribed_topics(&self) -> BTreeSet<&Str> {
        self.members.topics.keys().chain(self.matches.values().flatten()).collect()
    }

    /// Brings the epoch up to date, and the targets too unless the last ones are still fresh.
    pub(super) fn rebalance(&mut self, cx: &mut Context<'_>, change: Change) {
        self.review(cx, change);
        if self.assignment_epoch() == self.epoch() {
            return;
        }
        let assigned_at = self.target_metadata.as_ref().map_or(0, |metadata| metadata.assignment_timestamp);
        let age = cx.now.unix.0.saturating_sub(assigned_at).try_into().map(Duration::from_millis);
        let is_fresh = !self.targets.is_empty() && age.is_ok_and(|age| age < self.settings(cx).assignment_interval);
        if change == Change::Subscription || !is_fresh {
            self.assign(cx);
        }
    }

    /// Begins an epoch if the members have changed, or the topics that they subscribe to.
    pub(super) fn review(&mut self, cx: &mut Context<'_>, change: Change) {
        let topics_changed = self.reviewed.replace(cx.catalog.topics_version) != Some(cx.catalog.topics_version);
        if change == Change::None && !topics_changed {
            return;
        }
        let matches_changed = self.match_regexes(cx, topics_changed);
        let metadata_hash = self.metadata_hash(&cx.catalog.image);
        let is_known = self.metadata.as_ref().is_some_and(|metadata| metadata.metadata_hash == metadata_hash);
        if change != Change::None || matches_changed || !is_known {
            let epoch = self.epoch().checked_add(1).unwrap_or(FIRST_EPOCH);
            self.write(
                cx,
                ConsumerRecord::Metadata(Some(MetadataValue { epoch, metadata_hash, ..Default::default() })),
            );
        }
    }

    /// Returns whether any expression matches other topics than it did.
    fn match_regexes(&mut self, cx: &mut Context<'_>, topics_changed: bool) -> bool {
        let image = &cx.catalog.image;
        let unused = self.matches.keys().filter(|regex| self.members.regexes.count(*regex) == 0);
        let mut records = Vec::from_iter(unused.map(|regex| ConsumerRecord::Regex(regex.clone(), None)));
        let before = std::mem::replace(&mut self.matched_in, self.members.regexes.keys().next().map(|_| image.clone()));
        for regex in self.members.regexes.keys().filter(|regex| topics_changed || !self.matches.contains_key(*regex)) {
            // One from a log that another program wrote has not been validated.
            let Ok(compiled) = pattern::compile(regex) else { continue };
            // Only the topics that have changed can change the answer, and there may be thousands of others.
            let names: BTreeSet<_> = match before.as_ref().zip(self.matches.get(regex)) {
                Some((before, matched)) => {
                    let changed = image
                        .topic_changes(before)
                        .map(|(TopicChange::Updated(it) | TopicChange::Removed(it))| &it.name);
                    changed.chain(matched).filter(|name| image.topic(name).is_some()).collect()
                }
                None => image.topics().map(|topic| &topic.name).collect(),
            };
            let topics = Vec::from_iter(names.into_iter().filter(|name| compiled.is_match(name.as_bytes())).cloned());
            if self.matches.get(regex) != Some(&topics) {
                let (version, timestamp) = (image.version() as i64, cx.now.unix.0);
                let value = RegexValue { topics, version, timestamp, ..Default::default() };
                records.push(ConsumerRecord::Regex(regex.clone(), Some(value)));
            }
        }
        let changed = !records.is_empty();
        records.into_iter().for_each(|record| self.write(cx, record));
        changed
    }

    /// Topic ids are random already, so little mixing is needed.
    fn metadata_hash(&self, image: &ClusterImage) -> i64 {
        let topics = self.subscribed_topics().into_iter().filter_map(|name| image.topic(name));
        let words =
            topics.flat_map(|topic| [(topic.id.0 >> 64) as i64, topic.id.0 as i64, topic.partitions.len() as i64]);
        words.fold(0, |hash: i64, word| (hash.rotate_left(23) ^ word).wrapping_mul(0x2545_f491_4f6c_dd1d))
    }

    /// The one that most members ask for. Ties go to the one that the broker lists first.
    pub(super) fn assignor(&self, config: &GroupConfig) -> Assignor {
        let votes = |assignor: &Assignor| {
            self.members.iter().filter(|(_, member)| member.server_assignor.as_deref() == Some(assignor.name())).count()
        };
        config.assignors.iter().copied().rev().max_by_key(votes).unwrap_or(Assignor::Uniform)
    }

    pub(super) fn assign(&mut self, cx: &mut Context<'_>) {
        // A static member keeps its place in the order when it comes back with another id.
        let mut members = Vec::from_iter(self.members.iter());
        members.sort_by_key(|&(id, member)| (member.instance_id.is_none(), member.instance_id.as_ref().unwrap_or(id)));
        let subscribers = Vec::from_iter(members.iter().map(|(id, member)| Subscriber {
            names: &member.subscribed_topic_names,
            matched: member.regex().and_then(|regex| self.matches.get(regex)).map_or(&[], Vec::as_slice),
            previous: self.target(id),
        }));
        let assignor = self.assignor(cx.config);
        let targets = members.iter().zip(assignor::assign(assignor, &cx.catalog.image, &subscribers));
        let changed = targets.filter(|((id, _), target)| self.targets.get(*id) != Some(target));
        let records = Vec::from_iter(changed.map(|((id, _), target)| target_record(id, &target)));
        info!(
            members = members.len(),
            reassigned = records.len(),
            assignor = assignor.name(),
            "group {:?} is at epoch {}",
            cx.group_id,
            self.epoch()
        );

        records.into_iter().for_each(|record| self.write(cx, record));
        let (assignment_epoch, assignment_timestamp) = (self.epoch(), cx.now.unix.0);
        let metadata = TargetMetadataValue { assignment_epoch, assignment_timestamp, ..Default::default() };
        self.write(cx, ConsumerRecord::TargetMetadata(Some(metadata)));
    }

    /// Moves a member that says it is in `epoch` towards its target. Returns whether its assignment changed.
    pub(super) fn reconcile(
        &mut self,
        cx: &mut Context<'_>,
        member_id: &Str,
        epoch: i32,
        owned: Option<&Partitions>,
    ) -> bool {
        let step = self.holdings.step(member_id, self.assignment_epoch(), self.target(member_id), owned);
        let Some(next) = step else { return false };
        let reassigned = !next.assigned.keys().eq(self.holdings.of(member_id).assigned.keys());
        self.write(cx, Holding { previous_epoch: epoch, ..next }.record(member_id));
        self.time_revocation(cx, member_id);
        reassigned
    }
}
