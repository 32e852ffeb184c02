use std::collections::BTreeMap;

use fastrand::Rng;

use super::*;

const TOPICS: [&str; 4] = ["t", "u", "v", "w"];

/// Each member's target, having checked that every subscribed partition is in exactly one, which subscribes to it.
fn targets(rig: &Rig) -> BTreeMap<Str, Partitions> {
    let (mut targets, mut wanted, mut given) = (BTreeMap::new(), Partitions::new(), Partitions::new());
    for member in rig.consumer_group().members {
        let subscribed =
            Partitions::from_iter(member.subscribed_topic_names.iter().flat_map(|it| rig.partitions_of(it)));
        let target = flatten(member.target_assignment.topic_partitions.iter().map(|it| (it.topic_id, &it.partitions)));
        assert!(target.is_subset(&subscribed) && target.is_disjoint(&given), "{member:?}");
        wanted.extend(subscribed);
        given.extend(&target);
        targets.insert(member.member_id, target);
    }
    assert_eq!(given, wanted);
    targets
}

/// Lets members come and go and topics grow, and gives `check` the targets before and after each such step.
fn walk(
    subscribe: fn(&mut Rng, &str) -> Consumer,
    check: fn(&Rig, &BTreeMap<Str, Partitions>, &BTreeMap<Str, Partitions>),
) {
    for seed in 0..40 {
        println!("seed {seed}");
        let (mut rig, mut random) = (Rig::new(), Rng::with_seed(seed));
        TOPICS.iter().for_each(|topic| rig.set_topic(topic, random.i32(1..12)));
        rig.configure("consumer.assignment.interval.ms", "0");
        let (mut anchor, mut before) = (subscribe(&mut random, "anchor"), BTreeMap::new());
        for _ in 0..25 {
            let id = random.u8(..8).to_string();
            match random.u8(..5) {
                0 => rig.set_topic(random.choice(TOPICS).unwrap(), random.i32(1..25)),
                1 => _ = rig.beat(&mut Consumer::new(&id, &[]).in_epoch(-1)),
                _ => _ = rig.beat(&mut subscribe(&mut random, &id)),
            }
            assert_eq!(rig.beat(&mut anchor).error_code, OK);
            let after = targets(&rig);
            check(&rig, &before, &after);
            before = after;
        }
    }
}

fn to_some_topics(random: &mut Rng, id: &str) -> Consumer {
    Consumer::new(id, &Vec::from_iter(TOPICS.into_iter().filter(|_| random.bool())))
}

fn by_range(consumer: Consumer) -> Consumer {
    consumer.with(|request| request.server_assignor = Some("range".into()))
}

#[test]
fn uniform_evens_out_like_members_with_the_fewest_moves() {
    walk(
        |_, id| Consumer::new(id, &TOPICS),
        |_, before, after| {
            let total: usize = after.values().map(Partitions::len).sum();
            let (quota, extras) = (total / after.len(), total % after.len());
            assert!(after.values().all(|target| (quota..=quota + 1).contains(&target.len())), "{after:?}");

            let stayers = Vec::from_iter(after.iter().filter_map(|(id, target)| Some((before.get(id)?, target))));
            let kept: usize = stayers.iter().map(|(old, new)| old.intersection(new).count()).sum();
            let within_quota: usize = stayers.iter().map(|(old, _)| old.len().min(quota)).sum();
            let above_quota = stayers.iter().filter(|(old, _)| old.len() > quota).count();
            assert_eq!(kept, within_quota + above_quota.min(extras));
        },
    );
}

#[test]
fn uniform_leaves_no_move_that_would_help_unlike_members() {
    walk(to_some_topics, |rig, _, after| {
        for taker in rig.consumer_group().members {
            let wanted =
                Partitions::from_iter(taker.subscribed_topic_names.iter().flat_map(|it| rig.partitions_of(it)));
            let mut fuller = after.values().filter(|target| target.len() > after[&taker.member_id].len() + 1);
            assert!(fuller.all(|target| target.is_disjoint(&wanted)), "{after:?}");
        }
    });
}

#[test]
fn uniform_shares_out_each_topic() {
    let mut rig = Rig::new();
    ["t", "u"].iter().for_each(|topic| rig.set_topic(topic, 4));
    let mut consumers = ["a", "b"].map(|id| Consumer::new(id, &["t", "u"]));
    rig.settle(&mut consumers);
    assert_eq!(consumers.map(|consumer| consumer.indexes()), [[0, 1, 0, 1], [2, 3, 2, 3]]);
}

#[test]
fn range_cuts_each_topic_into_runs_in_the_members_order() {
    walk(
        |random, id| by_range(to_some_topics(random, id)),
        |rig, _, after| {
            for topic in TOPICS {
                let (all, members) = (rig.partitions_of(topic), rig.consumer_group().members);
                let subscribers = members.iter().filter(|member| member.subscribed_topic_names.contains(&topic.into()));
                let runs = Vec::from_iter(subscribers.map(|member| &after[&member.member_id] & &all));
                assert!(runs.iter().flatten().is_sorted(), "{runs:?}");
                assert!(runs.is_sorted_by(|a, b| a.len() >= b.len() && b.len() + 1 >= runs[0].len()), "{runs:?}");
            }
        },
    );
}

#[test]
fn range_keeps_a_static_members_run_under_a_new_id() {
    let member = |id, instance| by_range(Consumer::new(id, &["t"]).instance(instance));
    let (mut rig, [a, b]) = Rig::settled([member("a", "first"), member("b", "second")]);
    rig.beat(&mut a.in_epoch(-2));
    rig.set_topic("t", 6);
    let mut consumers = [member("z", "first"), b];
    rig.settle(&mut consumers);
    assert_eq!(consumers.map(|consumer| consumer.indexes()), [[0, 1, 2], [3, 4, 5]]);
}

#[test]
fn two_thousand_members_settle_with_a_few_records_each() {
    let mut rig = Rig::new();
    TOPICS.iter().for_each(|topic| rig.set_topic(topic, 5000));
    let mut consumers = Vec::from_iter((0..2000).map(|id| Consumer::new(&id.to_string(), &TOPICS)));
    rig.settle(&mut consumers);
    assert!(consumers.iter().all(|consumer| consumer.owned.len() == 10));
    assert!(rig.log.len() < 7 * consumers.len(), "{} records", rig.log.len());
}
