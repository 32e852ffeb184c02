//! A real fetcher against a real leader.

mod producers;
mod rig;

use std::future::poll_fn;

use kampa_protocol::{LeaderEpoch, Offset, Str};
use kampa_replication::fetch::{Key, Position, Reader, Session};
use kampa_replication::{Acks, Assignment, PartitionError};

use self::rig::{ID, led_by, pair};

#[tokio::test]
async fn a_committed_record_is_on_the_followers_disk() {
    let [a, b] = pair().await;
    // The follower hears first, and is turned away until the leader has heard too.
    b.assign(led_by(0, 0, &[0, 1])).await;
    b.pause().await;
    a.assign(led_by(0, 0, &[0, 1])).await;
    for end in 1..=50 {
        a.commit("x").await;
        assert_eq!(b.partition.log().offsets().durable_end, Offset(end));
    }
    assert_eq!(a.bytes(0), b.bytes(0));
}

#[tokio::test]
async fn a_deposed_leader_fails_its_waiters_and_drops_what_it_alone_had() {
    let [a, b] = pair().await;
    a.assign(led_by(0, 0, &[0, 1])).await;
    b.assign(led_by(0, 0, &[0, 1])).await;
    a.commit("kept").await;
    b.assign(led_by(1, 1, &[0, 1])).await;
    let lost = a.append("lost");
    b.append("written");
    a.assign(led_by(1, 1, &[0, 1])).await;
    b.commit("since").await;
    assert!(matches!(a.partition.committed(lost).await, Err(PartitionError::NotLeader)));
    assert_eq!(a.bytes(0), b.bytes(0));
}

#[tokio::test]
async fn an_epoch_without_records_is_forgotten_by_the_broker_that_led_it() {
    let [a, b] = pair().await;
    a.assign(led_by(0, 0, &[0, 1])).await;
    a.append("first");
    b.assign(led_by(1, 1, &[0, 1])).await;
    a.assign(led_by(0, 2, &[0, 1])).await;
    b.assign(led_by(0, 2, &[0, 1])).await;
    a.commit("second").await;
    assert_eq!(b.partition.log().epoch_at(Offset(0)), Some(LeaderEpoch(0)));
}

#[tokio::test]
async fn committed_records_are_given_up_only_to_an_unclean_leader() {
    let [a, b] = pair().await;
    a.assign(led_by(0, 0, &[0])).await;
    a.commit("committed").await;
    let before = a.bytes(0);
    b.assign(led_by(1, 1, &[1])).await;
    a.assign(led_by(1, 1, &[1])).await;
    a.pause().await;
    assert_eq!(a.bytes(0), before);

    let unclean = Assignment { unclean_epoch: Some(LeaderEpoch(2)), ..led_by(1, 2, &[0, 1]) };
    b.assign(unclean.clone()).await;
    a.assign(unclean).await;
    b.commit("new").await;
    assert_eq!(a.bytes(0), b.bytes(0));
}

#[tokio::test]
async fn a_follower_behind_the_leaders_start_begins_there_and_is_proposed_for_the_isr() {
    let [a, b] = pair().await;
    a.assign(led_by(0, 0, &[0])).await;
    a.commit("gone").await;
    a.commit("straddles").await;
    assert!(a.dir.delete_records(vec![(ID, Offset(6))]).await[0].is_ok());
    b.assign(led_by(0, 0, &[0])).await;
    let mut proposed = a.proposed.clone();
    a.in_time(proposed.changed()).await.unwrap();
    assert_eq!(proposed.borrow()[0].isr.len(), 2);
    assert_eq!(a.bytes(6), b.bytes(6));
}

#[tokio::test]
async fn a_follower_that_ends_at_the_leaders_start_inside_a_batch_begins_with_that_batch() {
    let [a, b] = pair().await;
    b.assign(led_by(1, 0, &[1])).await;
    b.commit("astray").await;
    a.assign(led_by(0, 1, &[0])).await;
    a.commit("gone").await;
    a.commit("straddles").await;
    assert!(a.dir.delete_records(vec![(ID, Offset(6))]).await[0].is_ok());
    b.assign(led_by(0, 1, &[0])).await;
    let mut proposed = a.proposed.clone();
    a.in_time(proposed.changed()).await.unwrap();
    assert_eq!(a.bytes(6), b.bytes(6));
}

#[tokio::test]
async fn a_follower_serves_committed_records_to_a_consumer_that_names_its_rack() {
    let [a, b] = pair().await;
    a.assign(led_by(0, 0, &[0, 1])).await;
    b.assign(led_by(0, 0, &[0, 1])).await;
    let key = Key { topic: Str::default(), topic_id: ID.topic, index: ID.index };
    let [mut plain, mut nearby] = [Reader::Consumer, Reader::RackAwareConsumer].map(|reader| {
        let mut session = Session::default();
        session.seek(
            key.clone(),
            Position {
                offset: Offset(0),
                max_bytes: 999,
                epoch: None,
                last_fetched_epoch: None,
                reader,
                read_committed: false,
            },
        );
        session.refresh(|_| Ok(b.partition.clone()));
        session
    });
    assert!(matches!(b.read(&mut plain).await, Some(Err(PartitionError::NotLeader))));
    assert!(!nearby.is_ready(1));
    a.commit("near").await;
    b.in_time(poll_fn(|cx| nearby.poll_news(cx))).await;
    nearby.refresh(|_| Ok(b.partition.clone()));
    assert_eq!(b.read(&mut nearby).await.unwrap().unwrap(), a.bytes(0).len());
}

#[tokio::test]
async fn a_small_isr_refuses_only_those_who_ask_for_all() {
    let [a, _] = pair().await;
    a.assign(Assignment { min_isr: 2, ..led_by(0, 0, &[0, 1]) }).await;
    let point = a.append("x");
    a.assign(Assignment { min_isr: 2, partition_epoch: 1, ..led_by(0, 0, &[0]) }).await;
    let acknowledged = |acks| {
        a.in_time(poll_fn({
            let partition = &a.partition;
            move |cx| partition.poll_acknowledged(cx, acks, point)
        }))
    };
    assert!(matches!(acknowledged(Acks::All).await, Err(PartitionError::NotEnoughReplicasAfterAppend)));
    assert!(acknowledged(Acks::Leader).await.is_ok());
    assert_eq!(a.partition.bounds(None).unwrap().high_watermark, Offset(0));
}
