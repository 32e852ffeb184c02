use kampa_coordinator::GroupConfig;

use super::*;

#[test]
fn a_partition_moves_only_once_its_owner_has_let_go() {
    let (mut rig, [mut a]) = Rig::settled([Consumer::new("a", &["t"])]);
    let mut b = Consumer::new("b", &["t"]);
    assert_eq!((rig.beat(&mut b).member_epoch, b.indexes()), (3, vec![]));
    assert_eq!((rig.beat(&mut a).member_epoch, a.assigned.len()), (2, 2));
    for _ in 0..2 {
        assert_eq!(rig.beat(&mut a).member_epoch, 2);
        // It is told to come back soon, since its partitions will lie idle until it does.
        assert_eq!((rig.beat(&mut b).heartbeat_interval_ms, b.indexes()), (500, vec![]));
    }
    assert_eq!(rig.consumer_group().group_state, "Reconciling");

    a.revoke();
    assert_eq!((rig.beat(&mut a).member_epoch, a.indexes()), (3, vec![0, 1]));
    assert_eq!((rig.beat(&mut b).heartbeat_interval_ms, b.indexes()), (5000, vec![2, 3]));
    assert_eq!(rig.consumer_group().group_state, "Stable");
}

#[test]
fn a_steady_heartbeat_writes_and_says_nothing_even_after_a_restart() {
    let (mut rig, [mut a, _]) = Rig::settled(pair());
    let written = rig.log.len();
    rig.set_topic("unrelated", 1);
    rig.restart();
    assert_eq!(rig.beat(&mut a).assignment, None);
    assert!(rig.beat(&mut a.with(|_| ())).assignment.is_some());
    assert_eq!(rig.log.len(), written);
}

#[test]
fn members_that_come_together_are_assigned_together() {
    let mut rig = Rig::new();
    rig.set_topic("t", 4);
    let mut consumers = ["a", "b", "c"].map(|id| Consumer::new(id, &["t"]));
    consumers.iter_mut().for_each(|consumer| assert_eq!(rig.beat(consumer).member_epoch, 2));
    assert_eq!(rig.consumer_group().group_state, "Assigning");
    rig.wait(1);
    assert_eq!(rig.beat(&mut consumers[2]).member_epoch, 4);
}

#[test]
fn only_the_previous_epoch_of_a_member_that_missed_a_response_is_forgiven() {
    let (mut rig, [mut a, b]) = Rig::settled(pair());
    let epoch = a.full.member_epoch;
    assert_eq!(rig.beat(&mut b.in_epoch(-1)).member_epoch, -1);
    rig.send(&a.request());

    let mut greedy = a.clone();
    greedy.owned.insert(PartitionId { topic: TOPIC_ID, index: 9 });
    for mut wrong in [greedy, a.in_epoch(epoch - 1), a.in_epoch(epoch + 2)] {
        assert_eq!(rig.refusal(&wrong.request()), ErrorCode::FENCED_MEMBER_EPOCH);
    }
    assert_eq!((rig.beat(&mut a).member_epoch, a.owned.len()), (epoch + 1, 4));
    assert_eq!(rig.refusal(&b.clone().request()), ErrorCode::UNKNOWN_MEMBER_ID);
}

#[test]
fn a_silent_member_goes_when_the_groups_own_session_timeout_ends() {
    for (setting, seconds) in [(None, 45), (Some("50000"), 50), (Some("999999"), 60)] {
        let (mut rig, [mut a]) = Rig::settled([Consumer::new("a", &["t"])]);
        setting.inspect(|millis| rig.configure("consumer.session.timeout.ms", millis));
        rig.beat(&mut a);
        rig.wait(seconds - 1);
        assert_eq!(rig.member_ids(), ["a"]);
        rig.wait(1);
        assert_eq!(rig.consumer_group().group_state, "Empty");
    }
}

#[test]
fn a_member_that_never_lets_go_is_removed_however_it_beats_and_across_a_restart() {
    let (mut rig, [mut a]) = Rig::settled([Consumer::new("a", &["t"])]);
    let mut b = Consumer::new("b", &["t"]);
    rig.beat(&mut b);
    rig.beat(&mut a);
    rig.restart();
    for _ in 0..REBALANCE {
        assert_eq!((rig.beat(&mut b).error_code, rig.beat(&mut a).error_code), (OK, OK));
        rig.wait(1);
    }
    assert_eq!(rig.member_ids(), ["b"]);
    rig.beat(&mut b);
    assert_eq!(b.owned.len(), 4);
}

#[test]
fn members_follow_topics_that_appear_grow_and_vanish() {
    for consumer in [Consumer::new("a", &["u"]), Consumer::new("a", &[]).matching("[u-z]")] {
        let (mut rig, mut consumers) = Rig::settled([consumer]);
        assert_eq!(consumers[0].owned, [].into());
        for size in [Some(1), Some(3), None, Some(2)] {
            match size {
                Some(size) => rig.set_topic("u", size),
                None => rig.remove_topic("u"),
            }
            rig.settle(&mut consumers);
            assert_eq!(consumers[0].owned, rig.partitions_of("u"));
        }
    }
}

#[test]
fn an_expression_matches_whole_names_in_re2s_syntax() {
    let cases: [(&str, &[&str]); 7] = [
        ("a", &["a"]),
        ("a|ab", &["a", "ab"]),
        ("^a.*", &["a", "a.b", "a_b", "ab"]),
        (r"\Qa.\E.*", &["a.b"]),
        (r"(?i)A\w{2}", &["a_b"]),
        (r"\pL+", &["a", "ab", "t"]),
        ("", &[]),
    ];
    for (regex, matched) in cases {
        let (mut rig, [a]) = Rig::settled([Consumer::new("a", &[]).matching("t")]);
        ["a", "a.b", "a_b", "ab"].iter().for_each(|name| rig.set_topic(name, 1));
        let mut consumers = [a.matching(regex)];
        rig.settle(&mut consumers);
        assert_eq!(consumers[0].owned, matched.iter().flat_map(|name| rig.partitions_of(name)).collect(), "{regex}");
    }
}

#[test]
fn a_bad_request_changes_nothing() {
    let (new, long) = (|| Consumer::new("new", &["t"]), "x".repeat(40_000));
    let cases = [
        (new().matching("[a"), ErrorCode::INVALID_REGULAR_EXPRESSION),
        (new().matching("a)(b"), ErrorCode::INVALID_REGULAR_EXPRESSION),
        (new().matching("a\\"), ErrorCode::INVALID_REGULAR_EXPRESSION),
        (new().matching("(?=a)"), ErrorCode::INVALID_REGULAR_EXPRESSION),
        (new().matching("((a{999}){999}){999}"), ErrorCode::INVALID_REGULAR_EXPRESSION),
        (new().matching(&long), ErrorCode::INVALID_REQUEST),
        (new().with(|it| it.server_assignor = Some("sticky".into())), ErrorCode::UNSUPPORTED_ASSIGNOR),
        (new().with(|it| it.group_id = " ".into()), ErrorCode::INVALID_REQUEST),
        (new().with(|it| it.member_id = "".into()), ErrorCode::INVALID_REQUEST),
        (new().with(|it| it.rebalance_timeout_ms = -1), ErrorCode::INVALID_REQUEST),
        (new().with(|it| it.subscribed_topic_names = None), ErrorCode::INVALID_REQUEST),
        (new().instance(""), ErrorCode::INVALID_REQUEST),
        (new().in_epoch(-2), ErrorCode::INVALID_REQUEST),
        (new().in_epoch(-3), ErrorCode::INVALID_REQUEST),
    ];
    for mut rig in [Rig::new(), Rig::settled(pair()).0, Rig::stable([Client::new("classic")]).0] {
        for (consumer, error) in &cases {
            assert_eq!(rig.refusal(&consumer.clone().request()), *error, "{:?}", consumer.full);
        }
    }
    assert_eq!(Rig::new().refusal(&new().in_epoch(5).request()), ErrorCode::GROUP_ID_NOT_FOUND);
}

#[test]
fn a_full_group_admits_only_its_own() {
    let mut rig = Rig::with(GroupConfig { consumer_max_size: 1, ..GroupConfig::default() });
    let [a, mut b] = pair();
    for _ in 0..2 {
        assert_eq!(rig.beat(&mut a.clone()).error_code, OK);
    }
    assert_eq!(rig.refusal(&b.request()), ErrorCode::GROUP_MAX_SIZE_REACHED);
}

#[test]
fn a_static_member_gets_its_partitions_back_without_a_new_epoch() {
    let [a, b] = pair();
    let (mut rig, [mut a, b]) = Rig::settled([a, b.instance("i")]);
    let (epoch, mut successor) = (b.full.member_epoch, Consumer::new("c", &["t"]).instance("i"));
    assert_eq!(rig.refusal(&successor.request()), ErrorCode::UNRELEASED_INSTANCE_ID);

    assert_eq!(rig.beat(&mut b.in_epoch(-2)).member_epoch, -2);
    rig.wait(30);
    rig.restart();
    assert_eq!(rig.beat(&mut a).assignment, None);
    assert_eq!((rig.beat(&mut successor).member_epoch, &successor.owned), (epoch, &b.owned));
    assert_eq!(rig.refusal(&b.clone().request()), ErrorCode::FENCED_INSTANCE_ID);

    rig.beat(&mut successor.in_epoch(-2));
    rig.wait(30);
    rig.beat(&mut a);
    rig.wait(15);
    rig.beat(&mut a);
    assert_eq!(a.owned.len(), 4);
}
