use kampa_metadata::{Election, ElectionError, IsrChange, IsrError, ReassignError, RegisterError};
use kampa_protocol::{BrokerId, LeaderEpoch, Offset};

use crate::{CACHING, Cluster, PARTITION, ids, overrides, registration};

#[test]
fn the_first_replica_in_sync_takes_over_and_returning_brokers_come_last() {
    let mut cluster = Cluster::new(&[1, 3, 2], &[]);
    cluster.0.shut_down_broker(BrokerId(1));
    assert_eq!(cluster.show(), "3@1 [3, 2] []");
    assert_eq!(cluster.set_isr(&[1, 2, 3]), Err(IsrError::Ineligible));
    cluster.start(1, 0, true);
    cluster.set_isr(&[1, 2, 3]).unwrap();
    assert_eq!(cluster.show(), "3@1 [3, 2, 1] []");
    cluster.0.tend();
    assert_eq!(cluster.show(), "1@2 [3, 2, 1] []");
}

#[test]
fn a_restarted_leader_hands_over_or_leads_in_a_new_epoch() {
    let cases = [
        (&[1, 2][..], &[][..], "2@1 [2, 1] []"),
        (&[1, 2], &[CACHING], "2@1 [2] []"),
        (&[1], &[], "1@1 [1] []"),
        (&[1], &[CACHING], "1@1 [1] []"),
    ];
    for (replicas, configs, expected) in cases {
        let mut cluster = Cluster::new(replicas, configs);
        cluster.start(1, 0, false);
        assert_eq!(cluster.show(), expected);
    }
}

#[test]
fn an_id_in_use_is_refused_until_its_holder_is_fenced() {
    let mut cluster = Cluster::new(&[1], &[]);
    assert_eq!(
        cluster.0.register_broker(BrokerId(1), registration(9, true), |_| true),
        Err(RegisterError::Duplicate(BrokerId(1)))
    );
    cluster.fence(&[1]);
    assert_eq!(cluster.0.register_broker(BrokerId(1), registration(9, true), |_| true), Ok(1));
}

#[test]
fn an_eligible_replica_leads_unless_it_may_have_lost_records() {
    let (leads, waits) = ("2@4 [2] [3]", "-1@3 [] [3]");
    let cases = [
        (&[][..], 0, false, leads),
        (&[CACHING], 0, true, leads),
        (&[CACHING], 0, false, waits),
        (&[], 9, true, waits),
    ];
    for (configs, disk, was_clean, expected) in cases {
        let mut cluster = Cluster::new(&[1, 2, 3], configs);
        cluster.fence(&[1, 2, 3]);
        cluster.start(1, 0, true);
        assert_eq!(cluster.show(), "-1@3 [] [2, 3]");
        cluster.start(2, disk, was_clean);
        assert_eq!((cluster.show().as_str(), cluster.state().unclean_epoch), (expected, None));
    }
}

#[test]
fn a_new_minimum_isr_clears_the_eligible_replicas() {
    let mut cluster = Cluster::new(&[1, 2, 3], &[]);
    cluster.fence(&[3, 2]);
    assert_eq!(cluster.show(), "1@0 [1] [2]");
    cluster.0.set_broker_configs(None, overrides(&[("min.insync.replicas", "3")])).unwrap();
    assert_eq!(cluster.show(), "1@0 [1] []");
}

#[test]
fn an_unclean_election_happens_only_when_asked_for() {
    for by_setting in [false, true] {
        let mut cluster = Cluster::new(&[1, 2], &[]);
        assert_eq!(cluster.0.elect_leader("t", 0, Election::Unclean), Err(ElectionError::NotNeeded));
        cluster.fence(&[2, 1]);
        assert_eq!(cluster.0.elect_leader("t", 0, Election::Unclean), Err(ElectionError::NoEligibleLeader));
        cluster.0.unfence_broker(BrokerId(2));
        assert_eq!(cluster.0.elect_leader("t", 0, Election::Preferred), Err(ElectionError::PreferredUnavailable));
        assert_eq!(cluster.show(), "-1@1 [] [1]");
        if by_setting {
            let configs = overrides(&[("unclean.leader.election.enable", "true")]);
            cluster.0.set_topic_configs(&cluster.0.topic("t").unwrap(), configs).unwrap();
        } else {
            cluster.0.elect_leader("t", 0, Election::Unclean).unwrap();
        }
        assert_eq!((cluster.show().as_str(), cluster.state().unclean_epoch), ("2@2 [2] []", Some(LeaderEpoch(2))));
    }
}

#[test]
fn after_all_crash_the_best_log_leads_once_all_have_reported() {
    let mut cluster = Cluster::new(&[1, 2, 3], &[CACHING]);
    cluster.fence(&[1, 2, 3]);
    (1..=3).for_each(|id| cluster.start(id, 0, false));
    assert_eq!(cluster.0.image().leaderless_partitions().count(), 1);
    let logs =
        [(2, 1, 9), (3, 2, 5), (1, 1, 7)].map(|(id, epoch, end)| (BrokerId(id), Some(LeaderEpoch(epoch)), Offset(end)));
    assert_eq!(cluster.0.elect_best(PARTITION, &logs[..2]), None);
    assert_eq!(cluster.0.elect_best(PARTITION, &logs), Some(BrokerId(3)));
    assert_eq!(cluster.show(), "3@4 [3] []");
}

#[test]
fn an_empty_disk_does_not_win_for_having_been_the_last_in_sync() {
    let mut cluster = Cluster::new(&[1, 2], &[]);
    cluster.fence(&[2, 1]);
    cluster.start(1, 9, false);
    let logs = [(BrokerId(1), None, Offset(0)), (BrokerId(2), Some(LeaderEpoch(0)), Offset(5))];
    assert_eq!(cluster.0.elect_best(PARTITION, &logs[..1]), None);
    cluster.start(2, 0, true);
    assert_eq!(cluster.0.elect_best(PARTITION, &logs), Some(BrokerId(2)));
}

#[test]
fn an_isr_change_needs_the_current_epochs() {
    let mut cluster = Cluster::new(&[1, 2, 3], &[]);
    let outdated = cluster.proposal(&[1]);
    cluster.fence(&[3]);
    assert_eq!(cluster.send(&outdated), Err(IsrError::Stale));
    assert_eq!(cluster.send(&IsrChange { partition_epoch: 9, ..outdated }), Err(IsrError::Ahead));
    assert_eq!(cluster.0.alter_isr(BrokerId(2), 0, &cluster.proposal(&[2])), Err(IsrError::Stale));
    let delayed = cluster.proposal(&[1, 2, 3]);
    cluster.start(3, 9, false);
    assert_eq!(cluster.send(&delayed), Err(IsrError::Ineligible));
    for isr in [&[2][..], &[1, 4], &[1, 1]] {
        assert_eq!(cluster.set_isr(isr), Err(IsrError::Ineligible));
    }
}

#[test]
fn a_refused_isr_stays_refused_when_a_delayed_copy_arrives() {
    let mut cluster = Cluster::new(&[1, 2, 3], &[]);
    cluster.fence(&[3]);
    let change = cluster.proposal(&[1, 2, 3]);
    assert_eq!(cluster.send(&change), Err(IsrError::Ineligible));
    cluster.0.unfence_broker(BrokerId(3));
    assert_eq!(cluster.send(&change), Err(IsrError::Stale));
}

#[test]
fn a_reassignment_completes_when_every_target_is_in_sync() {
    let mut cluster = Cluster::new(&[1, 2], &[]);
    cluster.0.reassign("t", 0, Some(ids(&[4, 3]))).unwrap();
    cluster.set_isr(&[1, 2, 3]).unwrap();
    assert_eq!((&cluster.state().replicas, cluster.state().settled_replica_count()), (&ids(&[4, 3, 1, 2]), 2));
    cluster.set_isr(&[1, 2, 3, 4]).unwrap();
    assert_eq!((cluster.show().as_str(), &cluster.state().replicas), ("4@1 [3, 4] []", &ids(&[4, 3])));
    assert_eq!(cluster.0.reassign("t", 0, None), Err(ReassignError::NotInProgress));
}

#[test]
fn a_replica_that_restarts_before_its_dead_peer_is_missed_takes_over() {
    let mut cluster = Cluster::new(&[1, 2], &[]);
    cluster.start(1, 0, false);
    cluster.fence(&[2]);
    assert_eq!(cluster.show(), "1@2 [1] []");
}

#[test]
fn cancelling_never_drops_the_last_safe_copy() {
    let mut cluster = Cluster::new(&[1], &[]);
    cluster.0.reassign("t", 0, Some(ids(&[2, 3]))).unwrap();
    cluster.set_isr(&[1, 2]).unwrap();
    cluster.fence(&[1]);
    cluster.start(1, 0, true);
    assert!(matches!(cluster.0.reassign("t", 0, None), Err(ReassignError::InvalidAssignment(_))));
    cluster.set_isr(&[1, 2]).unwrap();
    cluster.0.reassign("t", 0, None).unwrap();
    assert_eq!((cluster.show().as_str(), &cluster.state().replicas), ("1@2 [1] []", &ids(&[1])));
}

#[test]
fn removing_a_follower_ends_the_epoch_in_which_its_progress_counted() {
    let mut cluster = Cluster::new(&[1, 2, 3], &[]);
    cluster.0.reassign("t", 0, Some(ids(&[1, 2]))).unwrap();
    cluster.0.reassign("t", 0, Some(ids(&[1, 2, 3]))).unwrap();
    assert_eq!(cluster.show(), "1@1 [1, 2] []");
}

#[test]
fn the_summary_gives_the_old_and_the_new() {
    let mut draft = Cluster::new(&[1, 2], &[]).0.rehearsal();
    draft.fence_broker(BrokerId(1));
    assert_eq!(draft.summary(), ["t-0: ISR [1, 2] -> [2], leader 1 -> 2 in epoch 1"]);
}
