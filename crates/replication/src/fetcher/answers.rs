//! What a follower does with each partition's answer: append, truncate, or try again later.

use kampa_protocol::batch::BatchHeader;
use kampa_protocol::messages::fetch::{FetchableTopicResponse, PartitionData};
use kampa_protocol::{ErrorCode, LeaderEpoch, Offset, PartitionId, Timestamp};
use kampa_storage::{EpochEnd, Truncation};

use super::{Fetcher, Followed};
use crate::copy::CopyRequest;
use crate::replicas::{Local, name};
use crate::{PartitionError, ack, divergence};

#[derive(Debug, thiserror::Error)]
enum Setback {
    #[error("the leader answers {0:?}")]
    Refused(ErrorCode),
    #[error("the leader sends a batch of an epoch that is yet to come")]
    Unsound,
    #[error(transparent)]
    Local(#[from] PartitionError),
    #[error(
        "the leader lacks the committed records from offset {cut} to {high_watermark}, with no unclean election to \
         explain it; this replica keeps them, so make it the leader, or remove its folder to give them up"
    )]
    WouldLoseCommitted { cut: Offset, high_watermark: Offset },
}

impl Fetcher {
    pub(super) async fn take_in(&mut self, topics: Vec<FetchableTopicResponse>) {
        let mut cuts = Vec::new();
        for FetchableTopicResponse { topic_id, partitions, .. } in topics {
            for answer in partitions {
                let id = PartitionId { topic: topic_id, index: answer.partition_index };
                let Some(followed) = self.session.awaiting(id) else { continue };
                let outcome = match followed.truncation_for(&answer) {
                    Ok(None) => followed.append(&self.local, answer).await.map(|is_throttled| match is_throttled {
                        true => self.session.on_throttled(id, self.local.host.now()),
                        false => self.session.on_replicated(id),
                    }),
                    Ok(Some(truncation)) => {
                        cuts.push((followed.clone(), truncation));
                        Ok(())
                    }
                    Err(setback) => Err(setback),
                };
                if let Err(setback) = outcome {
                    if matches!(setback, Setback::Unsound | Setback::Local(PartitionError::Refused(_))) {
                        self.have_leader_verify(id);
                    }
                    self.back_off(id, &setback);
                }
            }
        }
        if !cuts.is_empty() {
            let ids = Vec::from_iter(cuts.iter().map(|(followed, _)| followed.partition.log().id()));
            match truncate(&self.local, cuts).await {
                Ok(()) => ids.into_iter().for_each(|id| self.session.on_truncated(id)),
                Err(setback) => ids.into_iter().for_each(|id| self.back_off(id, &setback)),
            }
        }
    }

    /// The leader's file may have changed since it last verified it. Asking for a copy makes it look again.
    fn have_leader_verify(&self, id: PartitionId) {
        let (host, address) = (self.local.host.clone(), self.local.addresses.lock().get(&self.leader).cloned());
        if let Some((Followed { partition, epoch, .. }, address)) = self.session.awaiting(id).zip(address) {
            let request = CopyRequest::new(partition, partition.fetch_position().0..Offset(i64::MAX), Some(*epoch));
            self.local.host.spawn(Box::pin(async move { drop(request.send(&*host, &address, &mut None).await) }));
        }
    }

    fn back_off(&mut self, id: PartitionId, setback: &Setback) {
        let Some(partition) = self.session.awaiting(id).map(|followed| followed.partition.clone()) else { return };
        if self.session.on_failed(id, self.local.host.now()) {
            let (name, leader) = (name(&partition), self.leader);
            match setback {
                // The disk's trouble has been told of once, for all of its partitions.
                Setback::Local(PartitionError::NoRoom | PartitionError::Offline) => {}
                Setback::Local(PartitionError::Moving) => {}
                Setback::Refused(ErrorCode::THROTTLING_QUOTA_EXCEEDED) => {}
                Setback::Refused(_) => tracing::warn!("cannot fetch {name} from broker {leader}: {setback}"),
                _ => tracing::error!("cannot follow broker {leader} in {name}: {setback}"),
            }
        }
    }
}

impl Followed {
    /// How the log must be cut before it can continue the leader's, if at all.
    fn truncation_for(&self, answer: &PartitionData) -> Result<Option<Truncation>, Setback> {
        let (log, diverging) = (self.partition.log(), &answer.diverging_epoch);
        let diverging = LeaderEpoch::from_wire(diverging.epoch).zip(Offset::from_wire(diverging.end_offset));
        if let Some(from) = log.doubted_from().filter(|_| diverging.is_none())
            && self.partition.is_replaceable(self.epoch, from, answer)?
        {
            return Ok(Some(Truncation::To(from)));
        }
        let cut = match (answer.error_code, diverging, Offset::from_wire(answer.log_start_offset)) {
            (ErrorCode::NONE, None, _) => return Ok(None),
            (ErrorCode::NONE, Some((epoch, end)), _) => {
                divergence::cut(EpochEnd { epoch, end }, log.end_of_epoch(epoch), log.offsets().end)
            }
            (ErrorCode::OFFSET_OUT_OF_RANGE, _, Some(leader_start)) => leader_start,
            (code, ..) => return Err(Setback::Refused(code)),
        };
        let (offsets, high_watermark) = (log.offsets(), self.partition.high_watermark());
        let epoch_at_cut = log.epoch_at(cut.max(offsets.start));
        if offsets.start < offsets.end && !divergence::may_cut(cut, high_watermark, epoch_at_cut, self.unclean_epoch) {
            return Err(Setback::WouldLoseCommitted { cut, high_watermark });
        }
        let is_inside = (offsets.start..=offsets.end).contains(&cut);
        Ok(Some(if is_inside { Truncation::To(cut) } else { Truncation::RestartAt(cut) }))
    }

    /// Returns whether a throttle has been charged for the records.
    async fn append(&self, local: &Local, answer: PartitionData) -> Result<bool, Setback> {
        if self.partition.log().doubted_from().is_some() {
            return Ok(false);
        }
        self.partition.set_cleaned_everywhere(self.epoch, ack::cleaned_everywhere(&answer));
        let records = answer.records.into_bytes().unwrap_or_default();
        if let Ok(first) = BatchHeader::parse(&records) {
            if first.leader_epoch > self.epoch.0 {
                return Err(Setback::Unsound);
            }
            // The leader's start may lie inside a batch, which can only be copied whole.
            let offsets = self.partition.log().offsets();
            let has_nothing_to_keep = offsets.end <= offsets.start.max(Offset(answer.log_start_offset));
            if has_nothing_to_keep && (Offset(0)..offsets.end).contains(&first.base_offset) {
                truncate(local, vec![(self.clone(), Truncation::RestartAt(first.base_offset))]).await?;
            }
            self.partition.room_to_follow().await?;
        }
        let (start, high_watermark) = (Offset(answer.log_start_offset), Offset(answer.high_watermark));
        let bytes = records.len();
        self.partition.replicate(self.epoch, records, start, high_watermark, Timestamp(local.host.unix_millis()))?;
        let throttle = self.partition.throttle().filter(|_| self.partition.log().offsets().end < high_watermark);
        Ok(throttle.inspect(|throttle| throttle.charge(bytes, local.host.now())).is_some())
    }
}

/// Cuts the logs that still follow in the same epoch, durably, with one call for each directory.
async fn truncate(local: &Local, mut cuts: Vec<(Followed, Truncation)>) -> Result<(), Setback> {
    let _roles = local.roles.read().await;
    cuts.retain(|(followed, _)| followed.partition.follows(followed.epoch));
    let mut outcome = Ok(());
    while let Some(dir) = cuts.first().map(|(followed, _)| followed.partition.dir().clone()) {
        let in_dir = Vec::from_iter(cuts.extract_if(.., |(followed, _)| followed.partition.dir().path() == dir.path()));
        let mut requests = Vec::with_capacity(in_dir.len());
        for (Followed { partition, .. }, truncation) in &in_dir {
            let (Truncation::To(offset) | Truncation::RestartAt(offset)) = *truncation;
            let end = partition.log().offsets().end;
            if offset != end {
                tracing::info!(
                    "moving the end of {} from offset {end} to {offset}, to match its leader",
                    name(partition)
                );
            }
            requests.push((partition.log().id(), *truncation));
        }
        outcome = outcome.and(local.host.blocking(move || dir.truncate(requests)).await);
        in_dir.iter().for_each(|(followed, _)| followed.partition.on_truncated());
    }
    Ok(outcome.map_err(|error| PartitionError::Storage(error.into()))?)
}
