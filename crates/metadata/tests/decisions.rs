//! The controller's decisions, and the records that carry them.

use kampa_config::{Overrides, Properties, Settings};
use kampa_metadata::{
    ClusterImage, Directory, Draft, Endpoint, Layout, NameError, NewTopic, PartitionState, PlacementError, Record,
    Registration, TopicChange, TopicError,
};
use kampa_protocol::{BrokerId, PartitionId, Uuid};

fn cluster_of(brokers: i32) -> Draft {
    let mut draft =
        Draft::new(&ClusterImage::default(), &Settings::load(&Properties::default()).expect("defaults load").0);
    draft.form_cluster(Uuid(99));
    for id in 1..=brokers {
        let endpoints = vec![Endpoint { listener: "PLAINTEXT".into(), host: None, port: 60_000 + id as u16 }];
        let directories = vec![Directory { id: Uuid(5), path: "/data".into(), birthmark: 9 }];
        let settings = [("num.partitions".to_owned(), "3".to_owned())].into();
        let (incarnation, progress) = (Uuid(8), 9);
        let registration = Registration {
            endpoints,
            rack: None,
            was_clean: true,
            directories,
            incarnation,
            progress,
            is_out_of_reach: true,
            settings,
        };
        draft.register_broker(BrokerId(id), registration, |_| true).expect("the id is free");
    }
    draft
}

fn create(draft: &mut Draft, name: &str, layout: Layout) -> Result<(), TopicError> {
    let id = Uuid(name.bytes().fold(7, |hash: u128, byte| hash.wrapping_mul(257).wrapping_add(byte.into())));
    let configs = Overrides::from([("retention.ms".into(), "5".into())]);
    draft.create_topic(NewTopic { name: name.into(), id, layout, configs }).map(drop)
}

fn spread(partitions: i32, replicas: i16) -> Layout {
    Layout::Spread { partitions, replicas }
}

fn manual(assignments: &[&[i32]]) -> Layout {
    Layout::Manual(assignments.iter().map(|replicas| replicas.iter().copied().map(BrokerId).collect()).collect())
}

#[test]
fn a_refused_topic_leaves_no_trace() {
    let long = "x".repeat(250);
    let cases: [(&str, Layout, TopicError); 13] = [
        ("", spread(1, 1), NameError::Empty.into()),
        ("..", spread(1, 1), NameError::Dots("..".into()).into()),
        ("../up", spread(1, 1), NameError::BadCharacter("../up".into()).into()),
        (&long, spread(1, 1), NameError::TooLong(250).into()),
        ("a.b", spread(1, 1), TopicError::Exists("a.b".into())),
        ("a_b", spread(1, 1), TopicError::Collides { name: "a_b".into(), existing: "a.b".into() }),
        ("t", spread(0, 1), PlacementError::NoPartitions.into()),
        ("t", spread(1, 0), PlacementError::NoReplicas.into()),
        ("t", spread(1, 3), PlacementError::TooFewBrokers { replicas: 3, brokers: 2 }.into()),
        ("t", spread(i32::MAX, 1), TopicError::TooManyAtOnce),
        ("t", manual(&[&[1, 9]]), PlacementError::UnknownBroker(BrokerId(9)).into()),
        ("t", manual(&[&[1, 1]]), PlacementError::RepeatedBroker(BrokerId(1)).into()),
        ("t", manual(&[&[1], &[1, 2]]), PlacementError::UnevenAssignment { found: 2, expected: 1 }.into()),
    ];
    let mut draft = cluster_of(2);
    create(&mut draft, "a.b", spread(1, 1)).unwrap();
    let before = draft.image().clone();
    for (name, layout, refusal) in cases {
        assert_eq!(create(&mut draft, name, layout), Err(refusal));
        assert_eq!(draft.image(), &before);
    }
}

#[test]
fn a_topic_only_grows_and_keeps_its_replication_factor() {
    let mut draft = cluster_of(3);
    create(&mut draft, "t", spread(2, 2)).unwrap();
    assert_eq!(draft.grow_topic("t", 2, None), Err(TopicError::SameCount(2)));
    assert!(matches!(draft.grow_topic("t", -1, None), Err(TopicError::Shrinks { .. })));
    assert!(matches!(draft.grow_topic("t", 3, Some(vec![vec![BrokerId(1)]])), Err(TopicError::Placement(_))));
    draft.grow_topic("t", 3, None).unwrap();
    let replicas: Vec<_> = draft.topic("t").unwrap().partitions.iter().map(|state| state.replicas.clone()).collect();
    assert_eq!(Layout::Manual(replicas), manual(&[&[1, 2], &[2, 3], &[3, 1]]));
}

#[test]
fn the_log_and_a_snapshot_both_rebuild_the_image() {
    let mut draft = cluster_of(2);
    for name in ["kept", "gone.soon"] {
        create(&mut draft, name, spread(3, 2)).unwrap();
    }
    draft.delete_topic(&draft.topic("gone.soon").unwrap());
    draft.set_broker_configs(None, Overrides::from([("log.retention.ms".into(), "9".into())])).unwrap();
    draft.set_group_configs("g".into(), Overrides::from([("consumer.session.timeout.ms".into(), "9".into())]));
    assert_eq!(draft.allocate_producer_ids().end, draft.allocate_producer_ids().start);
    let image = draft.image().clone();
    for records in [draft.into_records(), image.to_records()] {
        let mut rebuilt = ClusterImage::default();
        rebuilt.replay(0, &Record::decode_all(Record::encode_all(&records)).unwrap());
        assert_eq!(rebuilt, image);
    }
}

#[test]
fn a_mark_for_deletion_survives_a_snapshot_and_takes_effect_when_deletion_is_allowed() {
    let restart_allowing = |draft: &mut Draft, value: &str| {
        let settings = Overrides::from([("delete.topic.enable".into(), value.into())]);
        draft.fence_broker(BrokerId(1));
        draft.register_broker(BrokerId(1), Registration { settings, ..Default::default() }, |_| true).unwrap();
    };
    let mut draft = cluster_of(1);
    restart_allowing(&mut draft, "false");
    for name in ["marked", "spared"] {
        create(&mut draft, name, spread(1, 1)).unwrap();
        draft.mark_for_deletion(&draft.topic(name).unwrap(), true);
    }
    draft.mark_for_deletion(&draft.topic("spared").unwrap(), false);
    let mut rebuilt = ClusterImage::default();
    rebuilt.replay(0, &Record::decode_all(Record::encode_all(&draft.image().to_records())).unwrap());
    assert!(rebuilt.is_marked_for_deletion(rebuilt.topic_id("marked").unwrap()));

    restart_allowing(&mut draft, "true");
    assert_eq!(Vec::from_iter(draft.image().topics().map(|topic| topic.name.as_str())), ["spared"]);
}

#[test]
fn a_partition_record_without_tagged_fields_is_read() {
    let (header, one_broker) = ([0, 5, 0, 0], [2, 0, 0, 0, 1]);
    let bytes = [&header[..], &[0; 20], &one_broker, &one_broker, &[0, 0, 0, 1], &[0; 4], &[0]].concat();
    let (replicas, leader) = (vec![BrokerId(1)], Some(BrokerId(1)));
    let state = PartitionState { isr: replicas.clone(), replicas, leader, ..Default::default() };
    let id = PartitionId { topic: Uuid(0), index: 0 };
    assert_eq!(Record::decode_all(bytes.into()).unwrap(), [Record::Partition { id, state }]);
}

#[test]
fn two_images_differ_by_exactly_the_topics_that_changed() {
    let mut draft = cluster_of(1);
    for number in 0..2000 {
        let earlier = draft.image().clone();
        let (created, deleted) = (format!("t{number}"), format!("t{}", number / 3));
        create(&mut draft, &created, spread(1, 1)).unwrap();
        let mut expected = vec![format!("+{created}")];
        if number % 3 == 2 {
            draft.delete_topic(&draft.topic(&deleted).unwrap());
            expected.push(format!("-{deleted}"));
        }
        let describe = |change| match change {
            TopicChange::Updated(topic) => format!("+{}", topic.name),
            TopicChange::Removed(topic) => format!("-{}", topic.name),
        };
        let mut changes: Vec<_> = draft.image().topic_changes(&earlier).map(describe).collect();
        changes.sort();
        assert_eq!(changes, expected);
    }
}

#[test]
fn the_topics_that_place_groups_and_transactions_keep_their_size() {
    let mut draft = cluster_of(1);
    for name in ["__consumer_offsets", "__transaction_state"] {
        create(&mut draft, name, spread(2, 1)).unwrap();
        assert_eq!(draft.grow_topic(name, 3, None), Err(TopicError::FixedCount));
    }
}
