//! Producers and a committer that keep going while a test breaks the cluster, and check every answer.

use std::panic::resume_unwind;
use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicI64};
use std::thread::{self, JoinHandle};

use kampa_harness::{Cluster, Server, requests, soon};
use kampa_protocol::batch::BatchBuilder;
use kampa_protocol::messages::init_producer_id::InitProducerIdRequest;
use kampa_protocol::{ErrorCode, ProducerId, Timestamp};

use crate::fixture::{TOPIC, create, default};
use crate::router::Router;

/// Each broker starts as the leader of one partition.
const REPLICAS: [&[i32]; 3] = [&[1, 2, 3], &[2, 3, 1], &[3, 1, 2]];

pub(crate) struct Workload {
    producers: Vec<Worker>,
    committer: Worker,
    router: Router,
}

/// A thread that takes numbered steps.
struct Worker {
    thread: JoinHandle<()>,
    progress: Arc<Progress>,
}

#[derive(Default)]
struct Progress {
    steps: AtomicI64,
    should_stop: AtomicBool,
}

impl Workload {
    /// Starts an idempotent producer on each partition of a new topic, and the committer.
    pub(crate) fn start(cluster: &Cluster) -> Self {
        create(&cluster[0], TOPIC, &REPLICAS, &[]);
        let producer = |(partition, broker)| {
            let (id, mut router) = (producer_id(broker), Router::new(cluster));
            Worker::spawn(move |step| {
                let builder = BatchBuilder::new().producer(id, 0, step as i32);
                let batch = requests::batch(builder, Timestamp(1_000), &[step.to_string()]);
                assert_eq!(router.deliver(&requests::produce(TOPIC, partition, &batch)), step);
            })
        };
        let mut router = Router::new(cluster);
        let committer = Worker::spawn(move |step| {
            router.commit(&group(step), step);
            assert_eq!(router.committed(&group(step)), step);
        });
        let producers = (0..).zip(cluster.iter()).map(producer).collect();
        let mut workload = Self { producers, committer, router: Router::new(cluster) };
        workload.await_health();
        workload
    }

    /// Waits until every worker has begun and finished a step.
    #[track_caller]
    pub(crate) fn await_progress(&self) {
        let workers = self.producers.iter().chain([&self.committer]);
        for (worker, before) in Vec::from_iter(workers.map(|worker| (worker, worker.progress.steps.load(SeqCst)))) {
            soon("the workload to make progress", || {
                assert!(!worker.thread.is_finished(), "a worker has failed");
                (worker.progress.steps.load(SeqCst) > before + 1).then_some(())
            });
        }
    }

    /// Waits until every replica is in sync, and the work goes on.
    #[track_caller]
    pub(crate) fn await_health(&mut self) {
        self.router.await_isr(TOPIC, &[1, 2, 3]);
        self.router.await_isr("__consumer_offsets", &[1, 2, 3]);
        self.await_progress();
    }

    /// Stops, and checks that the cluster has exactly what it acknowledged.
    pub(crate) fn verify(mut self) {
        let (counts, commits) = (Vec::from_iter(self.producers.into_iter().map(Worker::stop)), self.committer.stop());
        for (partition, count) in (0..).zip(counts) {
            let sent = Vec::from_iter((0..count).map(|step| step.to_string()));
            assert_eq!(self.router.read(partition, sent.len()), sent, "in partition {partition}");
        }
        (0..commits).for_each(|step| assert_eq!(self.router.committed(&group(step)), step));
    }
}

impl Worker {
    #[expect(clippy::disallowed_methods, reason = "the clients of real processes need real threads")]
    fn spawn(mut step: impl FnMut(i64) + Send + 'static) -> Self {
        let progress = Arc::new(Progress::default());
        let shared = progress.clone();
        let thread = thread::spawn(move || {
            while !shared.should_stop.load(SeqCst) {
                step(shared.steps.load(SeqCst));
                shared.steps.fetch_add(1, SeqCst);
            }
        });
        Self { thread, progress }
    }

    /// Returns how many steps it took.
    fn stop(self) -> i64 {
        self.progress.should_stop.store(true, SeqCst);
        self.thread.join().unwrap_or_else(|panic| resume_unwind(panic));
        self.progress.steps.load(SeqCst)
    }
}

pub(crate) fn producer_id(broker: &Server) -> ProducerId {
    let response = broker.client().call(4, &InitProducerIdRequest { transactional_id: None, ..default() });
    assert_eq!(response.error_code, ErrorCode::NONE);
    ProducerId(response.producer_id)
}

/// A commit that timed out may yet arrive after a later one, so each step has a group of its own.
fn group(step: i64) -> String {
    format!("readers-{step}")
}
