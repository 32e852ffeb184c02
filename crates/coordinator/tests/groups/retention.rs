//! How offsets and groups end.

use kampa_protocol::{ErrorCode, Uuid};

use crate::rig::*;

#[test]
fn offsets_expire_a_week_after_their_group_empties_and_take_it_along() {
    let (mut rig, [a]) = Rig::stable([Client::new("a")]);
    rig.commit(&a, "t", 1);
    rig.wait(SESSION);
    rig.restart();
    rig.expire_after(7 * DAY - 1);
    assert_eq!(rig.offset("t"), 1);
    rig.expire_after(1);
    assert_eq!((rig.offset("t"), rig.state()), (-1, "Dead".into()));
}

#[test]
fn a_commit_to_an_empty_group_lasts_a_week_of_its_own() {
    let (emptied, _) = Rig::stable([Client::new("a")]);
    for mut rig in [Rig::new(), emptied] {
        rig.wait(6 * DAY);
        rig.commit(&standalone(), "t", 1);
        rig.expire_after(7 * DAY - 1);
        assert_eq!(rig.offset("t"), 1);
        rig.expire_after(1);
        assert_eq!(rig.offset("t"), -1);
    }
}

#[test]
fn a_live_group_loses_only_what_it_is_known_not_to_subscribe_to() {
    let cases: [(fn(&mut Client), _); 3] = [
        (|_| (), [1, -1]),
        (|client| client.request.protocols[0].metadata = "?".into(), [1, 1]),
        (|client| client.request.protocol_type = "connect".into(), [1, 1]),
    ];
    for (adjust, expected) in cases {
        let mut client = Client::new("a");
        adjust(&mut client);
        let (mut rig, [a]) = Rig::stable([client]);
        assert_eq!(["t", "dropped"].map(|topic| rig.commit(&a, topic, 1)), [OK; 2]);
        rig.now.unix.0 += 7 * DAY as i64 * 1000;
        rig.expire_after(0);
        assert_eq!(["t", "dropped"].map(|topic| rig.offset(topic)), expected);
    }
}

#[test]
fn old_commits_may_bring_their_own_times_where_minus_one_means_the_default() {
    let a_day_ago = START.0 - DAY as i64 * 1000;
    for (version, timestamp, retention_ms, lifetime) in
        [(1, -1, -1, 7 * DAY), (1, a_day_ago, -1, 6 * DAY), (2, -1, 60_000, 60)]
    {
        let mut rig = Rig::new();
        let mut request = standalone().commit_request("t", 1);
        request.retention_time_ms = retention_ms;
        request.topics[0].partitions[0].commit_timestamp = timestamp;
        rig.send_commit(version, &request);
        rig.restart();
        rig.expire_after(lifetime - 1);
        assert_eq!(rig.offset("t"), 1, "{request:?}");
        rig.expire_after(1);
        assert_eq!(rig.offset("t"), -1, "{request:?}");
    }
}

#[test]
fn deleting_a_topic_deletes_its_offsets_but_not_those_of_a_namesake() {
    let mut rig = Rig::new();
    rig.commit(&standalone(), "t", 1);
    let mut without_id = standalone().commit_request("old", 1);
    without_id.topics[0].topic_id = Uuid::ZERO;
    rig.send_commit(8, &without_id);
    for (name, id, expected) in [("t", Uuid(998), [1, 1]), ("t", TOPIC_ID, [-1, 1]), ("old", Uuid(999), [-1, -1])] {
        rig.call(|shard, _, effects| shard.topics_deleted(&[(name.into(), id)], effects));
        assert_eq!(["t", "old"].map(|topic| rig.offset(topic)), expected);
    }
}

#[test]
fn an_operator_cannot_delete_offsets_that_are_in_use() {
    let (mut rig, [a]) = Rig::stable([Client::new("a")]);
    assert_eq!(["t", "dropped"].map(|topic| rig.commit(&a, topic, 1)), [OK; 2]);
    assert_eq!(["t", "dropped"].map(|topic| rig.delete_offset("g", topic)), [ErrorCode::GROUP_SUBSCRIBED_TO_TOPIC, OK]);
    assert_eq!(["t", "dropped"].map(|topic| rig.offset(topic)), [1, -1]);
    assert_eq!(
        ["", "h"].map(|id| rig.delete_offset(id, "t")),
        [ErrorCode::INVALID_GROUP_ID, ErrorCode::GROUP_ID_NOT_FOUND]
    );

    let mut worker = Client::new("worker");
    worker.request.protocol_type = "connect".into();
    assert_eq!(Rig::stable([worker]).0.delete_offset("g", "t"), ErrorCode::NON_EMPTY_GROUP);
}

#[test]
fn only_an_empty_group_can_be_deleted_and_nothing_of_it_remains() {
    let (mut rig, [a]) = Rig::stable([Client::new("a")]);
    rig.commit(&a, "t", 1);
    assert_eq!(rig.delete_group("g"), ErrorCode::NON_EMPTY_GROUP);
    rig.leave(&a);
    rig.join(&mut Client::new("pending").version(4));
    assert_eq!([rig.delete_group("g"), rig.delete_group("g")], [OK, ErrorCode::GROUP_ID_NOT_FOUND]);
    assert_eq!(rig.shard.next_deadline(), None);
    rig.restart();
    assert_eq!((rig.offset("t"), rig.state()), (-1, "Dead".into()));
}
