//! Producers, which keep up to five batches in flight and send each again until it is acknowledged.

use std::collections::BTreeMap;

use kampa_harness::requests;
use kampa_protocol::batch::BatchBuilder;
use kampa_protocol::messages::init_producer_id::InitProducerIdRequest;
use kampa_protocol::messages::produce::{PartitionProduceResponse, ProduceRequest};
use kampa_protocol::{ErrorCode, PartitionId, ProducerId};

use super::route::Target;
use super::{Client, wall_time};
use crate::ledger::Stamp;
use crate::{Breach, Event};

/// As many as a broker remembers of one producer.
const IN_FLIGHT_MAX: usize = 5;

struct Producer {
    client: Client,
    last_stamp: Stamp,
    id: Option<ProducerId>,
    sequences: BTreeMap<PartitionId, i32>,
}

pub(super) async fn work(client: Client, number: u8, is_idempotent: bool) {
    let last_stamp = Stamp { producer: number, is_idempotent, serial: 0 };
    let mut producer = Producer { client, last_stamp, id: None, sequences: BTreeMap::new() };
    while producer.client.ledger.is_working() {
        if is_idempotent && (producer.id.is_none() || producer.client.rng.u8(..10) == 0) {
            producer.id = Some(new_id(&mut producer.client).await);
            producer.sequences.clear();
        }
        // Losing cached records leaves a gap in a sequence, which the broker would be right to refuse.
        if let Some(log) = producer.client.choose_log(|log| !(is_idempotent && log.write_caching)) {
            producer.write_to(log).await;
        }
        producer.client.pause(2_500).await;
    }
}

pub(super) async fn new_id(client: &mut Client) -> ProducerId {
    let request = InitProducerIdRequest { transactional_id: None, ..Default::default() };
    client.aim(Target::Any);
    let id = client.insist(4, &request, |it| (it.error_code == ErrorCode::NONE).then_some(it.producer_id)).await;
    let is_new = client.ledger.producer_ids.borrow_mut().insert(ProducerId(id));
    client.ledger.require(is_new, Breach::ProducerIdReused, || format!("producer id {id} was given out twice"));
    client.ledger.count(Event::ProducerIdIssued);
    ProducerId(id)
}

impl Producer {
    async fn write_to(&mut self, log: PartitionId) {
        let count = self.client.rng.usize(1..=IN_FLIGHT_MAX);
        let (requests, stamps): (Vec<_>, Vec<_>) = (0..count).map(|_| self.next_batch(log)).unzip();
        let mut acknowledged = 0;
        self.client.aim(Target::LeaderOf(log));
        loop {
            for response in self.client.pipeline(13, &requests[acknowledged..]).await {
                let response = &response.responses[0].partition_responses[0];
                if !self.settle(log, requests[acknowledged].acks, &stamps[acknowledged], response) {
                    break;
                }
                acknowledged += 1;
            }
            if acknowledged == count || self.client.ledger.with_log(log, |_| ()).is_none() {
                return;
            }
            self.client.back_off().await;
        }
    }

    fn next_batch(&mut self, log: PartitionId) -> (ProduceRequest, Vec<Stamp>) {
        let rng = &mut self.client.rng;
        // The largest are past the size at which the broker holds a batch by reference rather than copy it.
        let (records, padding) = match rng.u8(..40) {
            0 => (1, rng.usize(33_000..40_000)),
            1..6 => (rng.i32(1..4), rng.usize(..4_000)),
            _ => (rng.i32(1..16), rng.usize(..40)),
        };
        let stamps = Vec::from_iter((0..records).map(|_| {
            self.last_stamp.serial += 1;
            self.last_stamp
        }));
        let mut builder = BatchBuilder::new();
        if let Some(id) = self.id {
            let sequence = self.sequences.entry(log).or_default();
            builder = builder.producer(id, 0, *sequence);
            *sequence += records;
        }
        let values = Vec::from_iter(stamps.iter().map(|stamp| stamp.to_value(padding)));
        let batch = requests::batch(builder, wall_time(), &values);
        let mut request = requests::produce("", log.index, &batch);
        request.topic_data[0].topic_id = log.topic;
        request.acks = if self.id.is_none() && rng.bool() { 1 } else { -1 };
        (request, stamps)
    }

    /// Enters the answer to the oldest batch in flight, and says whether it is an acknowledgement.
    fn settle(&self, id: PartitionId, acks: i16, stamps: &[Stamp], response: &PartitionProduceResponse) -> bool {
        let (ledger, code) = (&self.client.ledger, response.error_code);
        ledger.require(code != ErrorCode::OUT_OF_ORDER_SEQUENCE_NUMBER, Breach::RecordLost, || {
            format!("the batch before {:?} was acknowledged, and has been forgotten", stamps[0])
        });
        ledger.add(Event::WriteRefused, (code == ErrorCode::KAFKA_STORAGE_ERROR).into());
        if code != ErrorCode::NONE {
            return false;
        }
        ledger.count(Event::BatchAcknowledged);
        ledger.add(Event::RecordAcknowledged, stamps.len() as u64);
        // These topics use the producer's clock, so only a retry is given a time.
        ledger.add(Event::RetryRecognised, (response.log_append_time_ms >= 0).into());
        // What only a leader has acknowledged is lost if another takes over.
        let is_promised = acks == -1 || !ledger.topology.is_cluster();
        ledger.with_log(id, |log| {
            if is_promised && self.client.can_rely_on(log) {
                (response.base_offset..).zip(stamps).for_each(|(offset, &stamp)| ledger.place(log, offset, stamp));
            }
        });
        true
    }
}
