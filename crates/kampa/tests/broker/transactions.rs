//! Transactions, in both versions of their protocol.

use kampa_harness::{requests, soon};
use kampa_protocol::batch::{BatchBuilder, Outcome, batches};
use kampa_protocol::messages::add_offsets_to_txn::AddOffsetsToTxnRequest;
use kampa_protocol::messages::add_partitions_to_txn::*;
use kampa_protocol::messages::describe_producers::{DescribeProducersRequest, TopicRequest};
use kampa_protocol::messages::describe_transactions::DescribeTransactionsRequest;
use kampa_protocol::messages::end_txn::EndTxnRequest;
use kampa_protocol::messages::fetch::FetchRequest;
use kampa_protocol::messages::find_coordinator::FindCoordinatorRequest;
use kampa_protocol::messages::init_producer_id::InitProducerIdRequest;
use kampa_protocol::messages::list_offsets::*;
use kampa_protocol::messages::list_transactions::ListTransactionsRequest;
use kampa_protocol::messages::offset_fetch::OffsetFetchRequest;
use kampa_protocol::messages::produce::ProduceRequest;
use kampa_protocol::messages::txn_offset_commit::*;
use kampa_protocol::messages::write_txn_markers::*;
use kampa_protocol::{ErrorCode, ProducerId, Timestamp};

use crate::fixture::*;

const ID: &str = "ledger";
const MINUTE: i32 = 60_000;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Protocol {
    Old,
    New,
}

/// A transactional producer that writes to the first partition of [`TOPIC`].
#[derive(Clone, Copy, Debug)]
struct Producer {
    protocol: Protocol,
    id: i64,
    epoch: i16,
    sequence: i32,
}

fn broker() -> Broker {
    let mut broker = Broker::start("transaction.state.log.num.partitions=2");
    // Markers carry the real time and records a small one, and a fetch may stop at the end of a segment.
    broker.create(TOPIC, 2, &[("segment.ms", &i64::MAX.to_string())]);
    soon("a coordinator", || {
        broker
            .call(1, &FindCoordinatorRequest { key: ID.into(), key_type: 1, ..default() })
            .error_code
            .into_result()
            .ok()
    });
    broker
}

/// The outcome of a request, once it is one that a client would not retry.
fn settled(mut request: impl FnMut() -> ErrorCode) -> Result<(), ErrorCode> {
    soon("a final answer", || Some(request()).filter(|code| !code.is_retriable())).into_result()
}

fn init(broker: &mut Broker, protocol: Protocol, transaction_timeout_ms: i32) -> Result<Producer, ErrorCode> {
    let (request, mut response) =
        (InitProducerIdRequest { transactional_id: Some(ID.into()), transaction_timeout_ms, ..default() }, default());
    settled(|| {
        response = broker.call(5, &request);
        response.error_code
    })?;
    Ok(Producer { protocol, id: response.producer_id, epoch: response.producer_epoch, sequence: 0 })
}

impl Producer {
    fn version(&self, old: i16, new: i16) -> i16 {
        if self.protocol == Protocol::Old { old } else { new }
    }

    fn add(&self, broker: &mut Broker, partitions: Vec<i32>) -> Result<(), ErrorCode> {
        let request = AddPartitionsToTxnRequest {
            v3_and_below_transactional_id: ID.into(),
            v3_and_below_producer_id: self.id,
            v3_and_below_producer_epoch: self.epoch,
            v3_and_below_topics: vec![AddPartitionsToTxnTopic { name: TOPIC.into(), partitions, ..default() }],
            ..default()
        };
        settled(|| {
            broker.call(3, &request).results_by_topic_v3_and_below[0].results_by_partition[0].partition_error_code
        })
    }

    /// Sends a record without first adding its partition.
    fn produce(&mut self, broker: &mut Broker, value: &str) -> Result<(), ErrorCode> {
        let builder = BatchBuilder::new().producer(ProducerId(self.id), self.epoch, self.sequence).transactional();
        let request = requests::produce(TOPIC, 0, &requests::batch(builder, Timestamp(1_000), &[value]));
        let request = ProduceRequest { transactional_id: Some(ID.into()), ..request };
        settled(|| broker.produce(self.version(9, 12), &request).error_code).inspect(|()| self.sequence += 1)
    }

    fn send(&mut self, broker: &mut Broker, value: &str) -> Result<(), ErrorCode> {
        if self.protocol == Protocol::Old {
            self.add(broker, vec![0])?;
        }
        self.produce(broker, value)
    }

    fn commit_offset(&self, broker: &mut Broker, committed_offset: i64) -> Result<(), ErrorCode> {
        let (transactional_id, group_id, producer_id, producer_epoch) = (ID.into(), GROUP.into(), self.id, self.epoch);
        let partitions = vec![TxnOffsetCommitRequestPartition { committed_offset, ..default() }];
        let topics = vec![TxnOffsetCommitRequestTopic { name: TOPIC.into(), partitions, ..default() }];
        let commit =
            TxnOffsetCommitRequest { transactional_id, group_id, producer_id, producer_epoch, topics, ..default() };
        if self.protocol == Protocol::Old {
            let add = AddOffsetsToTxnRequest {
                transactional_id: ID.into(),
                group_id: GROUP.into(),
                producer_id,
                producer_epoch,
                ..default()
            };
            settled(|| broker.call(3, &add).error_code)?;
        }
        settled(|| broker.call(self.version(3, 5), &commit).topics[0].partitions[0].error_code)
    }

    fn end(&mut self, broker: &mut Broker, outcome: Outcome) -> Result<(), ErrorCode> {
        let (producer_id, producer_epoch, committed) = (self.id, self.epoch, outcome == Outcome::Commit);
        let (request, mut response) = (
            EndTxnRequest { transactional_id: ID.into(), producer_id, producer_epoch, committed, ..default() },
            default(),
        );
        settled(|| {
            response = broker.call(self.version(3, 5), &request);
            response.error_code
        })?;
        if self.protocol == Protocol::New {
            (self.id, self.epoch, self.sequence) = (response.producer_id, response.producer_epoch, 0);
        }
        Ok(())
    }
}

/// What a consumer with `read_committed` sees, and the last stable offset.
fn committed_values(broker: &mut Broker) -> (Vec<String>, i64) {
    let data = broker.fetch(12, &FetchRequest { isolation_level: 1, ..requests::fetch(TOPIC, &[(0, 0)]) });
    let (aborted, bytes) = (data.aborted_transactions.clone().unwrap(), data.records.clone().into_bytes().unwrap());
    let (mut skipping, mut seen) = (false, Vec::new());
    for (batch, (_, value)) in batches(&bytes).map(Result::unwrap).zip(requests::records_of(&data)) {
        skipping |= aborted.iter().any(|it| it.first_offset == batch.header.base_offset.0);
        match batch.marker() {
            Some(_) => skipping = false,
            None => seen.extend((!skipping).then(|| String::from_utf8(value).unwrap())),
        }
    }
    let topics = vec![ListOffsetsTopic {
        name: TOPIC.into(),
        partitions: vec![ListOffsetsPartition { timestamp: LATEST, ..default() }],
        ..default()
    }];
    let listed = broker.call(7, &ListOffsetsRequest { replica_id: -1, isolation_level: 1, topics, ..default() });
    assert!(listed.topics[0].partitions[0].offset >= data.last_stable_offset);
    (seen, data.last_stable_offset)
}

fn once_stable_at(broker: &mut Broker, offset: i64) -> Vec<String> {
    soon("the markers", || Some(committed_values(broker)).filter(|&(_, stable)| stable == offset)).0
}

fn stable_offset(broker: &mut Broker) -> Result<i64, ErrorCode> {
    soon("the coordinator to load", || {
        let mut response =
            broker.call(7, &OffsetFetchRequest { require_stable: true, ..requests::committed(GROUP, TOPIC, 0) });
        let partition = response.error_code.into_result().ok().map(|()| response.topics[0].partitions.remove(0))?;
        Some(partition.error_code.into_result().map(|()| partition.committed_offset))
    })
}

#[test]
fn consumers_see_only_what_was_committed_whenever_the_broker_is_killed() {
    for protocol in [Protocol::Old, Protocol::New] {
        let broker = &mut broker();
        let mut producer = init(broker, protocol, MINUTE).unwrap();
        for (value, outcome) in [("kept", Outcome::Commit), ("dropped", Outcome::Abort)] {
            producer.send(broker, value).unwrap();
            producer.end(broker, outcome).unwrap();
        }
        producer.send(broker, "open").unwrap();
        broker.restart(Stop::Kill);
        assert_eq!(once_stable_at(broker, 4), ["kept"]);
        assert_eq!(broker.read(TOPIC, 0, 0).high_watermark, 5);
        producer.end(broker, Outcome::Commit).unwrap();
        broker.restart(Stop::Kill);
        let (seen, _) = soon("the marker", || Some(committed_values(broker)).filter(|&(_, stable)| stable >= 6));
        assert_eq!(seen, ["kept", "open"]);
    }
}

#[test]
fn a_late_write_opens_no_transaction() {
    for (protocol, refusal) in
        [(Protocol::Old, ErrorCode::INVALID_TXN_STATE), (Protocol::New, ErrorCode::INVALID_PRODUCER_EPOCH)]
    {
        let broker = &mut broker();
        let mut producer = init(broker, protocol, MINUTE).unwrap();
        producer.send(broker, "first").unwrap();
        let mut straggler = producer;
        producer.end(broker, Outcome::Abort).unwrap();
        once_stable_at(broker, 2);
        assert_eq!(straggler.produce(broker, "late"), Err(refusal));
        assert_eq!(broker.read(TOPIC, 0, 0).high_watermark, 2);
    }
}

#[test]
fn a_new_producer_aborts_and_fences_the_old_one() {
    for protocol in [Protocol::Old, Protocol::New] {
        let broker = &mut broker();
        let mut zombie = init(broker, protocol, MINUTE).unwrap();
        zombie.send(broker, "zombie").unwrap();
        let mut heir = init(broker, protocol, MINUTE).unwrap();
        heir.send(broker, "heir").unwrap();

        assert_eq!(zombie.produce(broker, "again"), Err(ErrorCode::INVALID_PRODUCER_EPOCH));
        assert_eq!(zombie.add(broker, vec![1]), Err(ErrorCode::PRODUCER_FENCED));
        assert_eq!(zombie.end(broker, Outcome::Commit), Err(ErrorCode::PRODUCER_FENCED));
        heir.end(broker, Outcome::Commit).unwrap();
        assert_eq!(once_stable_at(broker, 4), ["heir"]);
    }
}

#[test]
fn a_transaction_that_outlasts_its_timeout_is_aborted() {
    let broker = &mut broker();
    for timeout in [0, 15 * MINUTE + 1] {
        assert_eq!(init(broker, Protocol::Old, timeout).unwrap_err(), ErrorCode::INVALID_TRANSACTION_TIMEOUT);
    }
    let mut producer = init(broker, Protocol::Old, 1).unwrap();
    producer.add(broker, vec![0]).unwrap();
    assert_eq!(once_stable_at(broker, 1), [""; 0]);
    assert_eq!(producer.produce(broker, "late"), Err(ErrorCode::INVALID_PRODUCER_EPOCH));
    assert_eq!(producer.end(broker, Outcome::Commit), Err(ErrorCode::PRODUCER_FENCED));
}

#[test]
fn an_offset_counts_once_its_transaction_has_committed_unless_a_later_one_has_come() {
    for protocol in [Protocol::Old, Protocol::New] {
        let broker = &mut broker();
        broker.find_coordinator();
        let mut producer = init(broker, protocol, MINUTE).unwrap();
        let cases =
            [(10, None, Outcome::Commit, 10), (20, None, Outcome::Abort, 10), (30, Some(31), Outcome::Commit, 31)];
        for (offset, plain, outcome, expected) in cases {
            producer.commit_offset(broker, offset).unwrap();
            broker.restart(Stop::Kill);
            assert_eq!(stable_offset(broker), Err(ErrorCode::UNSTABLE_OFFSET_COMMIT));
            assert_ne!(broker.committed().committed_offset, offset);
            plain.inspect(|&plain| assert_eq!(broker.commit(TOPIC, plain), ErrorCode::NONE));
            producer.end(broker, outcome).unwrap();
            assert_eq!(soon("the marker", || stable_offset(broker).ok()), expected);
        }
        broker.restart(Stop::Clean);
        assert_eq!(stable_offset(broker), Ok(31));
    }
}

#[test]
fn a_write_outside_what_the_coordinator_knows_changes_nothing() {
    let broker = &mut broker();
    let mut producer = init(broker, Protocol::Old, MINUTE).unwrap();
    assert_eq!(producer.end(broker, Outcome::Commit), Err(ErrorCode::INVALID_TXN_STATE));
    assert_eq!(producer.add(broker, vec![0, 7]), Err(ErrorCode::OPERATION_NOT_ATTEMPTED));
    assert_eq!(producer.produce(broker, "not added"), Err(ErrorCode::INVALID_TXN_STATE));
    assert_eq!(Producer { id: 999, ..producer }.add(broker, vec![0]), Err(ErrorCode::INVALID_PRODUCER_ID_MAPPING));
    let nameless = timed_batch(BatchBuilder::new().producer(ProducerId(producer.id), 0, 0).transactional(), &[1_000]);
    assert_eq!(broker.offer(TOPIC, 0, &nameless), Err(ErrorCode::TRANSACTIONAL_ID_AUTHORIZATION_FAILED));
    assert_eq!(broker.read(TOPIC, 0, 0).high_watermark, 0);
}

#[test]
fn a_deleted_topic_holds_no_transaction_up() {
    let broker = &mut broker();
    let mut producer = init(broker, Protocol::New, MINUTE).unwrap();
    producer.send(broker, "doomed").unwrap();
    assert_eq!(broker.delete(TOPIC), ErrorCode::NONE);
    producer.end(broker, Outcome::Commit).unwrap();
    assert!(init(broker, Protocol::New, MINUTE).unwrap().epoch > producer.epoch);
}

#[test]
fn an_operator_finds_an_open_transaction_and_aborts_it() {
    let broker = &mut broker();
    let mut producer = init(broker, Protocol::Old, MINUTE).unwrap();
    producer.send(broker, "stuck").unwrap();

    let mut list = |state: &str, pattern: &str| {
        let listed = broker.call(
            2,
            &ListTransactionsRequest {
                state_filters: vec![state.into()],
                transactional_id_pattern: Some(pattern.into()),
                ..default()
            },
        );
        listed.error_code.into_result().map(|()| (listed.transaction_states.len(), listed.unknown_state_filters.len()))
    };
    let found =
        [list("Ongoing", "led.*"), list("Ongoing", "led"), list("Empty", ""), list("Stuck", ""), list("Ongoing", "(")];
    assert_eq!(found, [Ok((1, 0)), Ok((0, 0)), Ok((0, 0)), Ok((0, 1)), Err(ErrorCode::INVALID_REGULAR_EXPRESSION)]);
    let described = broker
        .call(0, &DescribeTransactionsRequest { transactional_ids: vec![ID.into(), "other".into()], ..default() })
        .transaction_states;
    assert_eq!((&*described[0].transaction_state, &described[0].topics[0].partitions[..]), ("Ongoing", &[0][..]));
    assert_eq!(described[1].error_code, ErrorCode::TRANSACTIONAL_ID_NOT_FOUND);

    let topics = vec![TopicRequest { name: TOPIC.into(), partition_indexes: vec![0], ..default() }];
    let active = broker.call(0, &DescribeProducersRequest { topics, ..default() }).topics[0].partitions[0]
        .active_producers
        .remove(0);
    assert_eq!((active.producer_id, active.last_sequence, active.current_txn_start_offset), (producer.id, 0, 0));
    let topics = vec![WritableTxnMarkerTopic { name: TOPIC.into(), partition_indexes: vec![0], ..default() }];
    let marker = WritableTxnMarker {
        producer_id: producer.id,
        producer_epoch: producer.epoch,
        topics,
        coordinator_epoch: active.coordinator_epoch.max(0),
        ..default()
    };
    let written = broker.call(1, &WriteTxnMarkersRequest { markers: vec![marker], ..default() });
    assert_eq!(written.markers[0].topics[0].partitions[0].error_code, ErrorCode::NONE);
    assert_eq!(committed_values(broker), (vec![], 2));
}
