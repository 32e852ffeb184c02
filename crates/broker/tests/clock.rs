//! A broker whose wall clock jumps.

use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicI64, Ordering};
use std::time::Instant;

use kampa_broker::{Broker, Options};
use kampa_config::{Properties, Settings};
use kampa_harness::{Client, requests, soon};
use kampa_host::{BoxFuture, Connection, Host, ListenOptions, Listener, OsHost, Timer};
use kampa_protocol::batch::BatchBuilder;
use kampa_protocol::messages::describe_producers::{DescribeProducersRequest, TopicRequest};
use kampa_protocol::messages::describe_transactions::DescribeTransactionsRequest;
use kampa_protocol::messages::find_coordinator::FindCoordinatorRequest;
use kampa_protocol::messages::init_producer_id::InitProducerIdRequest;
use kampa_protocol::messages::produce::ProduceRequest;
use kampa_protocol::{ErrorCode, ProducerId, Timestamp};
use kampa_storage::OsDisk;

const YEAR: i64 = 365 * 24 * 60 * 60 * 1000;

const SETTINGS: &str = "port=0\noffsets.topic.num.partitions=1\ntransaction.state.log.num.partitions=1\n\
    log.retention.check.interval.ms=5\noffsets.retention.check.interval.ms=5\n\
    transaction.remove.expired.transaction.cleanup.interval.ms=5";

/// The real machine, but for its wall clock.
struct Jumpy(OsHost, AtomicI64);

impl Host for Jumpy {
    fn now(&self) -> Instant {
        self.0.now()
    }

    fn unix_millis(&self) -> i64 {
        self.0.unix_millis() + self.1.load(Ordering::SeqCst)
    }

    fn random(&self) -> u128 {
        self.0.random()
    }

    fn timer(&self, deadline: Instant) -> Box<dyn Timer> {
        self.0.timer(deadline)
    }

    fn spawn(&self, task: BoxFuture<'static, ()>) {
        self.0.spawn(task);
    }

    fn spawn_control(&self, task: BoxFuture<'static, ()>) {
        self.0.spawn_control(task);
    }

    fn spawn_blocking(&self, job: Box<dyn FnOnce() + Send>) {
        self.0.spawn_blocking(job);
    }

    fn listen<'a>(
        &'a self,
        host: &'a str,
        port: u16,
        how: ListenOptions,
    ) -> BoxFuture<'a, io::Result<Box<dyn Listener>>> {
        self.0.listen(host, port, how)
    }

    fn connect<'a>(&'a self, host: &'a str, port: u16) -> BoxFuture<'a, io::Result<Box<dyn Connection>>> {
        self.0.connect(host, port)
    }
}

/// A client of a broker, and that broker's host.
struct Scene(Client, Arc<Jumpy>);

#[tokio::main]
async fn play(test: impl FnOnce(&mut Scene)) {
    let (folder, mut properties) = (tempfile::tempdir().unwrap(), Properties::parse(SETTINGS, "test").unwrap());
    properties.set("log.dirs", folder.path().to_str().unwrap());
    let (host, (settings, _)) =
        (Arc::new(Jumpy(OsHost::new().unwrap(), 0.into())), Settings::load(&properties).unwrap());
    let options = Options { reserve_bytes: 0, ..Options::default() };
    let broker = Broker::start(host.clone(), Arc::new(OsDisk), settings, options).await.unwrap();
    let mut client = Client::connect(&broker.addresses()[0].to_string()).unwrap();
    for topic in ["fresh", "stale"] {
        assert_eq!(client.call(7, &requests::create_topic(topic, 1, &[])).topics[0].error_code, ErrorCode::NONE);
    }
    for key_type in [0, 1] {
        let request = FindCoordinatorRequest { key: "any".into(), key_type, ..Default::default() };
        soon("a coordinator", || client.call(1, &request).error_code.into_result().ok());
    }
    test(&mut Scene(client, host));
    broker.run_until(async {}).await.unwrap();
}

impl Scene {
    fn jump(&self, millis: i64) {
        self.1.1.fetch_add(millis, Ordering::SeqCst);
    }

    fn write(&mut self, topic: &str, builder: BatchBuilder, at: i64, transactional_id: Option<&str>) {
        let request = requests::produce(topic, 0, &requests::batch(builder, Timestamp(at), &["record"]));
        let request = ProduceRequest { transactional_id: transactional_id.map(Into::into), ..request };
        assert_eq!(self.0.call(12, &request).responses[0].partition_responses[0].error_code, ErrorCode::NONE);
    }

    fn commit(&mut self, group: &str, at: i64) {
        let mut request = requests::commit(group, "fresh", 0, 1);
        request.topics[0].partitions[0].commit_timestamp = at;
        soon("a commit", || self.0.call(1, &request).topics[0].partitions[0].error_code.into_result().ok());
    }

    fn committed(&mut self, group: &str) -> i64 {
        self.0.call(7, &requests::committed(group, "fresh", 0)).topics[0].partitions[0].committed_offset
    }

    /// Writes a record in a transaction, and leaves that open.
    fn begin(&mut self, id: &str, transaction_timeout_ms: i32) {
        let request =
            InitProducerIdRequest { transactional_id: Some(id.into()), transaction_timeout_ms, ..Default::default() };
        let it = soon("a producer id", || Some(self.0.call(5, &request)).filter(|it| !it.error_code.is_error()));
        let builder = BatchBuilder::new().producer(ProducerId(it.producer_id), it.producer_epoch, 0).transactional();
        self.write("fresh", builder, self.1.unix_millis(), Some(id));
    }

    fn state_of(&mut self, id: &str) -> String {
        let request = DescribeTransactionsRequest { transactional_ids: vec![id.into()], ..Default::default() };
        self.0.call(0, &request).transaction_states[0].transaction_state.to_string()
    }

    fn await_abort(&mut self, id: &str) {
        soon("the transaction to time out", || (self.state_of(id) == "CompleteAbort").then_some(()));
    }
}

#[test]
fn a_jump_forward_expires_only_what_was_old_before_it() {
    play(|scene| {
        let now = scene.1.unix_millis();
        scene.begin("ended", 1);
        scene.await_abort("ended");
        scene.begin("open", 600_000);
        scene.commit("fresh", now);

        scene.jump(10 * YEAR);
        scene.write("stale", BatchBuilder::new(), now - YEAR, None);
        scene.commit("stale", now - YEAR);
        soon("old records to go", || (!scene.0.has_a_record("stale")).then_some(()));
        soon("old offsets to go", || (scene.committed("stale") == -1).then_some(()));

        assert!(scene.0.has_a_record("fresh"));
        assert_eq!(scene.committed("fresh"), 1);
        assert_eq!([scene.state_of("ended"), scene.state_of("open")], ["CompleteAbort", "Ongoing"]);
        let topics = vec![TopicRequest { name: "fresh".into(), partition_indexes: vec![0], ..Default::default() }];
        let producers = scene.0.call(0, &DescribeProducersRequest { topics, ..Default::default() });
        assert_eq!(producers.topics[0].partitions[0].active_producers.len(), 2);
    });
}

#[test]
fn a_transaction_times_out_after_a_jump_back() {
    play(|scene| {
        scene.begin("open", 500);
        scene.jump(-10 * YEAR);
        scene.await_abort("open");
    });
}
