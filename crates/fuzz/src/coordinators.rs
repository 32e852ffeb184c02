//! The records of `__consumer_offsets` and `__transaction_state`. A coordinator that has loaded any such log runs
//! through its deadlines, and its successor finds the same offsets and transactions.
//!
//! Each part is one record: the length of its key, the key, and the value unless it is a tombstone.

use std::fmt::Debug;
use std::time::{Duration, Instant};

use kampa_coordinator::record::consumer::{
    CurrentValue, MemberValue, MetadataValue, RegexValue, TargetMetadataValue, TargetValue, TopicPartitions,
};
use kampa_coordinator::record::{GroupMetadataValue, MemberMetadata, OffsetCommitValue};
use kampa_coordinator::transactions::record::TransactionLogValue;
use kampa_coordinator::transactions::{TransactionShard, record};
use kampa_coordinator::{Effects, GroupShard, Now, Shard};
use kampa_metadata::ClusterImage;
use kampa_protocol::batch::Outcome;
use kampa_protocol::messages::offset_fetch::OffsetFetchRequestGroup;
use kampa_protocol::{Message, ProducerId, Timestamp, Uuid};

use crate::directory::NOW;
use crate::{Verdict, parts};

const GROUP_RECORD: u8 = 0;
const RECORD_IN_TRANSACTION: u8 = 1;
const COMMIT: u8 = 2;
const ABORT: u8 = 3;
const TRANSACTION_RECORD: u8 = 4;

const PRODUCER: ProducerId = ProducerId(1);

pub(crate) fn run(input: &[u8]) -> Verdict {
    if input.first() == Some(&TRANSACTION_RECORD) {
        return succeed(input, TransactionShard::default, |shard, now| {
            let listed = shard.list(now, &Default::default()).into_iter();
            Vec::from_iter(listed.map(|listed| shard.describe(&listed.transactional_id)))
        });
    }
    succeed(
        input,
        || GroupShard::new(Default::default(), 1),
        |shard, _| {
            let fetch = |group_id| {
                let _ = (shard.describe(6, &group_id), shard.describe_consumer_group(&group_id));
                shard.fetch_offsets(&OffsetFetchRequestGroup { group_id, topics: None, ..Default::default() })
            };
            let fetched = shard.list(&Default::default()).into_iter().map(|listed| fetch(listed.group_id));
            Vec::from_iter(fetched.filter(|group| !group.topics.is_empty()))
        },
    )
}

fn succeed<S: Shard, V: Debug + PartialEq>(input: &[u8], empty: fn() -> S, view: fn(&S, Now) -> V) -> Verdict {
    #[expect(clippy::disallowed_methods, reason = "only the time that has passed since matters")]
    let start = Instant::now();
    let after = |time: Duration| Now { instant: start + time, unix: Timestamp(NOW.0 + time.as_millis() as i64) };
    let (mut shard, mut successor, mut effects) = (empty(), empty(), Effects::default());
    load(&mut shard, input)?;
    load(&mut successor, input)?;

    shard.activate(after(Duration::ZERO), &ClusterImage::default(), &mut effects);
    view(&shard, after(Duration::ZERO));
    let days = [1, 30, 60].map(|days| after(Duration::from_hours(24 * days)));
    for now in days {
        shard.on_due(now, &mut effects);
        assert!(shard.due().is_none_or(|due| due > now.instant), "a deadline that has passed would spin its driver");
        shard.expire(now, &mut effects);
    }

    for (key, value) in &effects.records {
        successor.replay_record(None, key, value.as_deref()).expect("a coordinator's own records can be read");
    }
    assert_eq!(view(&successor, days[2]), view(&shard, days[2]));
    Ok(())
}

fn load(shard: &mut impl Shard, input: &[u8]) -> Verdict {
    for (kind, record) in parts::split(input) {
        if let COMMIT | ABORT = kind {
            shard.replay_marker(PRODUCER, Outcome::from_wire(kind == COMMIT));
            continue;
        }
        let (&key_len, record) = record.split_first().ok_or("no key")?;
        let (key, value) = record.split_at_checked(key_len.into()).ok_or("a short key")?;
        let by = (kind == RECORD_IN_TRANSACTION).then_some(PRODUCER);
        shard.replay_record(by, key, Some(value).filter(|value| !value.is_empty()))?;
    }
    Ok(())
}

pub(crate) fn seeds() -> Vec<Vec<u8>> {
    fn part(record_type: u8, key: &[u8], version: u8, value: impl Message) -> Vec<u8> {
        [&[key.len() as u8 + 2, 0, record_type], key, &[0, version], &value.to_bytes(version.into())].concat()
    }
    let (group, member) = (b"\0\x01g", b"\0\x01g\0\x01m");
    let offset = |version| part(1, b"\0\x01g\0\x01t\0\0\0\0", version, OffsetCommitValue::default());
    let subscription = b"\0\0\0\0\0\x01\0\x01t\0\0\0\0"[..].into();
    let classic = GroupMetadataValue {
        protocol_type: "consumer".into(),
        protocol: Some("range".into()),
        leader: Some("m".into()),
        members: vec![MemberMetadata { member_id: "m".into(), subscription, ..Default::default() }],
        ..Default::default()
    };
    let partitions = vec![TopicPartitions { topic_id: Uuid(7), partitions: vec![0], ..Default::default() }];
    let consumer = [
        part(3, group, 0, MetadataValue { epoch: 1, ..Default::default() }),
        part(5, member, 0, MemberValue { subscribed_topic_names: vec!["t".into()], ..Default::default() }),
        part(6, group, 0, TargetMetadataValue { assignment_epoch: 1, ..Default::default() }),
        part(7, member, 0, TargetValue { topic_partitions: partitions.clone(), ..Default::default() }),
        part(8, member, 0, CurrentValue { member_epoch: 1, assigned_partitions: partitions, ..Default::default() }),
        part(16, member, 0, RegexValue { topics: vec!["t".into()], ..Default::default() }),
        offset(4),
    ];
    let mut seeds = vec![
        parts::join([part(2, group, 3, classic), offset(1)].map(|record| (GROUP_RECORD, record))),
        parts::join(consumer.map(|record| (GROUP_RECORD, record))),
        parts::join([(RECORD_IN_TRANSACTION, offset(3)), (COMMIT, Vec::new())]),
    ];
    for transaction_status in 0..6 {
        let partitions = record::TopicPartitions { topic: "t".into(), partition_ids: vec![0], ..Default::default() };
        let transaction_partitions = Some(vec![partitions]);
        let value = TransactionLogValue { transaction_status, transaction_partitions, ..Default::default() };
        seeds.push(parts::join([(TRANSACTION_RECORD, part(0, group, 1, value))]));
    }
    seeds
}
