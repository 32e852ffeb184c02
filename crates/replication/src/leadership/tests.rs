use kampa_protocol::Uuid;

use super::*;

const LAG_MAX: Duration = Duration::from_secs(30);
const EPOCH: LeaderEpoch = LeaderEpoch(5);
const BROKER_EPOCH: u64 = 7;

/// Broker 1 leads brokers 2 and 3. Its epoch starts at offset 10, with a high watermark of 4.
struct Rig {
    rules: Leadership,
    now: Instant,
}

fn process(broker: i32, broker_epoch: u64) -> FollowerId {
    FollowerId { broker: BrokerId(broker), broker_epoch }
}

fn ids(brokers: &[i32]) -> Vec<BrokerId> {
    brokers.iter().copied().map(BrokerId).collect()
}

fn leader(isr: &[i32], min_isr: usize) -> Rig {
    let replicas =
        (1..=3).map(|id| Replica { id: BrokerId(id), broker_epoch: BROKER_EPOCH, is_active: true }).collect();
    let (isr, leader) = (ids(isr), Some(BrokerId(1)));
    let assignment = Assignment { replicas, isr, min_isr, leader, leader_epoch: EPOCH, ..Default::default() };
    let marks = Marks {
        start: Offset(0),
        epoch_start: Offset(10),
        high_watermark: Offset(4),
        durable_end: Offset(10),
        end: Offset(10),
    };
    #[expect(clippy::disallowed_methods, reason = "only differences from it matter")]
    let now = Instant::now();
    Rig { rules: Leadership::new(PartitionId { topic: Uuid::ZERO, index: 0 }, assignment, marks, LAG_MAX, now), now }
}

impl Rig {
    fn write(&mut self, end: i64) -> &mut Self {
        self.rules.on_append(Offset(end), || self.now);
        self.rules.on_durable(Offset(end));
        self
    }

    fn fetch(&mut self, broker: i32, offset: i64) -> &mut Self {
        self.rules.on_fetch(process(broker, BROKER_EPOCH), Offset(offset)).unwrap();
        self
    }

    fn ack(&mut self, broker: i32, end: i64) -> &mut Self {
        self.ack_from(broker, 0, end)
    }

    fn ack_from(&mut self, broker: i32, start: i64, end: i64) -> &mut Self {
        self.rules.on_ack(process(broker, BROKER_EPOCH), EPOCH, Offset(start)..Offset(end), self.now);
        self
    }

    fn copy(&mut self, broker: i32, end: i64) -> &mut Self {
        self.fetch(broker, end).ack(broker, end)
    }

    fn wait(&mut self, duration: Duration) -> &mut Self {
        self.now += duration;
        self
    }

    fn change(&mut self, change: impl FnOnce(&mut Assignment)) -> &mut Self {
        let mut assignment = self.rules.assignment.clone();
        change(&mut assignment);
        self.rules.on_assignment(assignment, self.now);
        self
    }

    fn commit(&mut self, isr: &[i32]) -> &mut Self {
        self.change(|it| (it.isr, it.partition_epoch) = (ids(isr), it.partition_epoch + 1))
    }

    /// Reviews only if a review is due, as the driver does.
    fn review(&mut self) -> Option<IsrProposal> {
        self.rules.next_review().filter(|&due| due <= self.now).and_then(|_| self.rules.review(self.now))
    }

    fn proposes(&mut self) -> Option<Vec<i32>> {
        Some(self.review()?.isr.iter().map(|(id, _)| id.0).collect())
    }

    fn answer(&mut self, verdict: IsrVerdict) -> &mut Self {
        let proposal = self.review().unwrap();
        self.rules.on_verdict(&proposal, verdict, self.now);
        self
    }

    fn committed(&self) -> i64 {
        self.rules.high_watermark().0
    }
}

#[test]
fn the_high_watermark_is_the_lowest_durable_end_in_the_isr() {
    let mut rig = leader(&[1, 2, 3], 2);
    assert_eq!(rig.write(20).copy(2, 20).committed(), 4);
    assert_eq!(rig.copy(3, 15).committed(), 15);
}

#[test]
fn a_fetch_alone_commits_nothing() {
    assert_eq!(leader(&[1, 2], 2).fetch(2, 10).committed(), 4);
}

#[test]
fn the_high_watermark_waits_for_the_leaders_own_disk() {
    let mut rig = leader(&[1, 2], 2);
    rig.rules.on_append(Offset(20), || rig.now);
    assert_eq!(rig.copy(2, 20).committed(), 10);
}

#[test]
fn an_ack_counts_no_further_than_the_last_fetch_before_it() {
    let mut rig = leader(&[1, 2], 2);
    assert_eq!(rig.ack(2, 10).committed(), 4);
    assert_eq!(rig.fetch(2, 6).ack(2, 10).fetch(2, 10).write(11).committed(), 6);
}

#[test]
fn an_ack_from_another_leader_epoch_or_process_is_ignored() {
    for (from, epoch) in [(process(2, BROKER_EPOCH), LeaderEpoch(4)), (process(2, BROKER_EPOCH - 1), EPOCH)] {
        let mut rig = leader(&[1, 2], 2);
        rig.fetch(2, 10);
        rig.rules.on_ack(from, epoch, Offset(0)..Offset(10), rig.now);
        assert_eq!(rig.committed(), 4, "{from:?} in epoch {epoch}");
    }
}

#[test]
fn a_restarted_follower_loses_its_progress_and_its_predecessor_is_refused() {
    let mut rig = leader(&[1, 2, 3], 2);
    rig.copy(2, 10).rules.on_fetch(process(2, BROKER_EPOCH + 1), Offset(0)).unwrap();
    assert_eq!(rig.copy(3, 10).committed(), 4);
    assert!(matches!(rig.rules.on_fetch(process(2, BROKER_EPOCH), Offset(10)), Err(PartitionError::StaleBroker)));
}

#[test]
fn the_high_watermark_is_frozen_until_enough_replicas_are_committed_to_the_isr() {
    let mut rig = leader(&[1], 2);
    assert_eq!(rig.copy(2, 10).answer(IsrVerdict::Committed).committed(), 4);
    assert_eq!(rig.commit(&[1, 2]).committed(), 10);
}

#[test]
fn level_followers_never_lag_and_need_no_timer() {
    let mut rig = leader(&[1, 2, 3], 2);
    assert_eq!(rig.copy(2, 10).copy(3, 10).rules.next_review(), None);
    assert_eq!(rig.wait(LAG_MAX * 9).write(11).proposes(), None);
}

#[test]
fn a_follower_that_keeps_up_without_drawing_level_stays() {
    let mut rig = leader(&[1, 2], 2);
    for end in 11..30 {
        assert_eq!(rig.write(end).wait(LAG_MAX / 4).copy(2, end - 1).proposes(), None);
    }
}

#[test]
fn a_late_follower_is_awaited_until_its_removal_is_committed() {
    let mut rig = leader(&[1, 2, 3], 2);
    assert_eq!(rig.copy(2, 10).wait(LAG_MAX / 2).proposes(), None);
    assert_eq!(rig.wait(LAG_MAX / 2).proposes(), Some(vec![1, 2]));
    assert_eq!(rig.committed(), 4);
    assert_eq!(rig.commit(&[1, 2]).committed(), 10);
}

#[test]
fn a_follower_is_admitted_only_with_the_high_watermark_and_the_epochs_start() {
    assert_eq!(leader(&[1], 2).copy(2, 9).proposes(), None);
    assert_eq!(leader(&[1], 1).write(20).copy(2, 19).proposes(), None);
    assert_eq!(leader(&[1, 3], 2).copy(2, 10).proposes(), Some(vec![1, 3, 2]));
}

#[test]
fn a_follower_is_admitted_only_while_its_broker_is_active_in_the_same_epoch() {
    assert_eq!(leader(&[1], 1).copy(2, 10).change(|it| it.replicas[1].broker_epoch += 1).proposes(), None);
    let mut rig = leader(&[1], 1);
    assert_eq!(rig.change(|it| it.replicas[1].is_active = false).copy(2, 10).proposes(), None);
    assert_eq!(rig.change(|it| it.replicas[1].is_active = true).proposes(), Some(vec![1, 2]));
}

#[test]
fn the_high_watermark_waits_for_a_follower_that_is_about_to_join_but_not_for_ever() {
    let mut rig = leader(&[1], 1);
    assert_eq!(rig.write(20).copy(2, 15).write(30).committed(), 20);
    assert_eq!(rig.wait(LAG_MAX).proposes(), None);
    assert_eq!(rig.committed(), 30);
}

#[test]
fn a_proposed_follower_is_awaited_unless_it_is_definitely_refused() {
    use IsrVerdict::*;
    for (verdict, committed) in [(Committed, 10), (Stale, 10), (Unknown, 10), (Refused, 20)] {
        let mut rig = leader(&[1], 1);
        rig.copy(2, 10).answer(verdict).change(|it| it.replicas[1].is_active = false);
        assert_eq!(rig.write(20).committed(), committed, "{verdict:?}");
    }
}

#[test]
fn one_proposal_is_open_at_a_time() {
    let mut rig = leader(&[1], 1);
    assert_eq!(rig.copy(2, 10).answer(IsrVerdict::Committed).copy(3, 10).proposes(), None);
    assert_eq!(rig.commit(&[1, 2]).proposes(), Some(vec![1, 2, 3]));
}

#[test]
fn an_unanswered_proposal_is_sent_again_unchanged_after_a_pause() {
    let mut rig = leader(&[1], 1);
    assert_eq!(rig.copy(2, 10).answer(IsrVerdict::Unknown).copy(3, 10).proposes(), None);
    assert_eq!(rig.wait(RETRY_PAUSE).proposes(), Some(vec![1, 2]));
}

#[test]
fn a_follower_joins_only_once_it_has_dropped_the_deleted_records() {
    let mut rig = leader(&[1, 2], 2);
    rig.rules.on_start_moved(Offset(3));
    // It begins empty at the leader's start, and then copies the whole batch that this lies in.
    assert_eq!(rig.fetch(3, 3).ack_from(3, 3, 3).fetch(3, 10).ack_from(3, 1, 10).proposes(), None);
    assert_eq!(rig.ack_from(3, 3, 10).ack_from(3, 1, 10).proposes(), Some(vec![1, 2, 3]));
}

#[test]
fn a_deletion_waits_for_an_absent_follower_only_while_that_could_be_elected() {
    for (min_isr, awaited_start) in [(1, None), (2, Some(Offset(0)))] {
        let mut rig = leader(&[1], min_isr);
        rig.change(|it| it.replicas[1..].iter_mut().for_each(|replica| replica.is_active = false));
        assert_eq!(rig.rules.followers_start(), awaited_start);
    }
}

#[test]
fn tombstones_wait_for_every_replica_even_one_that_is_away_or_starts_again() {
    let mut rig = leader(&[1, 2], 1);
    let clean = |rig: &mut Rig, broker, end| {
        rig.copy(broker, 10).rules.on_cleaned(process(broker, BROKER_EPOCH), EPOCH, Offset(end));
        rig.rules.cleaned_everywhere(Offset(8))
    };
    assert_eq!([(2, 9), (3, 5), (3, 9)].map(|(broker, end)| clean(&mut rig, broker, end).0), [0, 5, 8]);

    rig.rules.on_fetch(process(3, BROKER_EPOCH + 1), Offset(0)).unwrap();
    rig.change(|assignment| assignment.replicas[2].is_active = false);
    assert_eq!(clean(&mut rig, 2, 10), Offset(0));
    rig.change(|assignment| assignment.replicas.truncate(2));
    assert_eq!(rig.rules.cleaned_everywhere(Offset(8)), Offset(8));
}
