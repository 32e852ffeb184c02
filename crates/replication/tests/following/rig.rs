//! Two brokers' worth of replication, on loopback and real files, with the test as their controller.

use std::collections::BTreeMap;
use std::future::poll_fn;
use std::sync::Arc;
use std::time::Duration;

use kampa_client::{Address, CallError, FrameReader};
use kampa_host::{BoxFuture, Connection, Host, ListenOptions, OsHost, TaskGroup};
use kampa_protocol::batch::BatchBuilder;
use kampa_protocol::frame::{self, RequestFrame};
use kampa_protocol::messages::fetch::{
    EpochEndOffset, FetchRequest, FetchResponse, FetchableTopicResponse, PartitionData,
};
use kampa_protocol::{BrokerId, Encoder, ErrorCode, LeaderEpoch, Offset, PartitionId, Request, Str, Timestamp, Uuid};
use kampa_replication::ack::AckRequest;
use kampa_replication::fetch::{Answer, Key, Position, Reader, Session};
use kampa_replication::{
    Assignment, CommitPoint, Controller, FollowerId, Housekeeping, IsrProposal, IsrVerdict, LiveDir, Partition,
    PartitionError, Replica, Replicas, Scrubbing,
};
use kampa_storage::disk::Reserve;
use kampa_storage::{Fetch, LogConfig, LogDir, LogSpec, Options, OsDisk};
use tokio::io::AsyncWriteExt;
use tokio::sync::watch;

pub(crate) const ID: PartitionId = PartitionId { topic: Uuid(7), index: 0 };
pub(crate) const NOW: Timestamp = Timestamp(1_800_000_000_000);
const PATIENCE: Duration = Duration::from_secs(20);

pub(crate) struct Broker {
    host: Arc<dyn Host>,
    pub(crate) dir: Arc<LiveDir>,
    pub(crate) partition: Arc<Partition>,
    pub(crate) proposed: watch::Receiver<Vec<IsrProposal>>,
    replicas: Replicas,
    address: Address,
    _folder: tempfile::TempDir,
}

struct Recorder(watch::Sender<Vec<IsrProposal>>);

impl Controller for Recorder {
    fn alter_isr(&self, proposals: Vec<IsrProposal>) -> BoxFuture<'_, Vec<IsrVerdict>> {
        let verdicts = vec![IsrVerdict::Committed; proposals.len()];
        self.0.send_replace(proposals);
        Box::pin(async { verdicts })
    }
}

/// Brokers 0 and 1.
pub(crate) async fn pair() -> [Broker; 2] {
    let host: Arc<dyn Host> = Arc::new(OsHost::new().unwrap());
    let brokers = [Broker::start(host.clone(), 0).await, Broker::start(host, 1).await];
    let addresses = BTreeMap::from_iter((0..).map(BrokerId).zip(brokers.iter().map(|it| it.address.clone())));
    brokers.iter().for_each(|broker| broker.replicas.set_addresses(addresses.clone()));
    brokers
}

pub(crate) fn led_by(leader: i32, epoch: i32, isr: &[i32]) -> Assignment {
    Assignment {
        replicas: [0, 1].map(|id| Replica { id: BrokerId(id), broker_epoch: 0, is_active: true }).into(),
        isr: isr.iter().copied().map(BrokerId).collect(),
        min_isr: 1,
        leader: Some(BrokerId(leader)),
        leader_epoch: LeaderEpoch(epoch),
        partition_epoch: epoch,
        unclean_epoch: None,
        is_throttled: false,
    }
}

impl Broker {
    async fn start(host: Arc<dyn Host>, id: i32) -> Self {
        let (folder, tasks) = (tempfile::tempdir().unwrap(), TaskGroup::new(host.clone()));
        let dir = LogDir::open(Arc::new(OsDisk), folder.path(), Options::default(), NOW).unwrap();
        let housekeeping = Housekeeping {
            retention_check_interval: PATIENCE,
            producer_id_expiration: PATIENCE,
            cleaning: None,
            scrubbing: Scrubbing { interval: PATIENCE, bytes_per_second: 1e6 },
        };
        let dir = Arc::new(LiveDir::new(
            host.clone(),
            dir,
            Arc::new(Reserve::inspect(Arc::new(OsDisk), folder.path(), 0).unwrap()),
            housekeeping,
        ));
        dir.create(vec![LogSpec { topic: "orders".into(), id: ID, config: LogConfig::default() }]).await.unwrap();
        let (running, partition) = (dir.clone(), dir.partition(ID).unwrap());
        tasks.spawn(async move { drop(running.run(&|_| None).await) });

        let options = ListenOptions { backlog: 8, send_buffer_bytes: None, receive_buffer_bytes: None };
        let mut listener = host.listen("127.0.0.1", 0, options).await.unwrap();
        let address = Address { host: "127.0.0.1".into(), port: listener.local_addr().port() };
        let (served, serving_host) = (partition.clone(), host.clone());
        tasks.spawn(async move {
            while let Ok(stream) = listener.accept().await {
                let _closed = serve(&*serving_host, stream, &served).await;
            }
        });
        let (recorder, proposed) = watch::channel(Vec::new());
        let replicas = Replicas::new(host.clone(), BrokerId(id), PATIENCE, usize::MAX, Arc::new(Recorder(recorder)));
        Self { host, dir, partition, proposed, replicas, address, _folder: folder }
    }

    pub(crate) async fn assign(&self, assignment: Assignment) {
        self.replicas.assign(vec![(self.partition.clone(), assignment)]).await;
    }

    /// Appends one batch with a record for each letter.
    pub(crate) fn append(&self, letters: &str) -> CommitPoint {
        let mut batch = BatchBuilder::new();
        letters.bytes().for_each(|letter| batch.push(NOW, None, Some(&[letter]), &[]));
        self.partition.append(batch.finish(), NOW).unwrap().1
    }

    pub(crate) async fn commit(&self, letters: &str) {
        self.in_time(self.partition.committed(self.append(letters))).await.unwrap();
    }

    pub(crate) async fn in_time<T>(&self, work: impl Future<Output = T>) -> T {
        self.host.timeout_at(self.host.now() + PATIENCE, work).await.unwrap()
    }

    /// How many bytes a consumer's session is sent, if it is sent anything.
    pub(crate) async fn read(&self, session: &mut Session) -> Option<Result<usize, PartitionError>> {
        let mut outcome = None;
        let note = |Answer { bounds, bytes, .. }: Answer<'_>| outcome = Some(bounds.map(|_| bytes));
        session.read(&*self.host, 1 << 20, &mut Vec::new(), |_| true, note).await;
        outcome
    }

    pub(crate) async fn pause(&self) {
        self.host.sleep(Duration::from_millis(300)).await;
    }

    /// The log's batches, from the one that holds `from`.
    pub(crate) fn bytes(&self, from: i64) -> Vec<u8> {
        let (log, mut bytes) = (self.partition.log(), Vec::new());
        let mut fetch = Fetch { from: Offset(from), below: log.offsets().end, max_bytes: 1 << 20, at_least_one: true };
        while fetch.from < fetch.below {
            fetch.from = log.read_to_vec(fetch, &mut bytes).unwrap().next;
        }
        bytes
    }
}

/// The least of a leader's connection: one session, whose fetches wait for ever.
async fn serve(host: &dyn Host, mut stream: Box<dyn Connection>, partition: &Arc<Partition>) -> Result<(), CallError> {
    let (mut frames, mut session, mut parked) = (FrameReader::new(1 << 20), Session::default(), None);
    loop {
        let mut ends_fetch = false;
        tokio::select! {
            frame = frames.next(&mut *stream) => match RequestFrame::parse(frame?)? {
                frame if frame.header.api_key == AckRequest::KEY => {
                    let ack: AckRequest = frame.decode()?;
                    let from = FollowerId { broker: ack.replica_id, broker_epoch: ack.broker_epoch };
                    ack.partitions.iter().for_each(|it| partition.on_ack(from, it, host.now()));
                    ends_fetch = ack.ends_fetch;
                }
                frame => {
                    seek(&mut session, &frame.decode()?);
                    parked = Some(frame.header);
                }
            },
            () = poll_fn(|cx| session.poll_news(cx)), if parked.is_some() => {}
        }
        if parked.is_some() {
            session.refresh(|_| Ok(partition.clone()));
        }
        if let Some(header) = parked.take_if(|_| ends_fetch || session.has_news()) {
            let (mut out, response) = (Encoder::new(), respond(host, &mut session).await);
            frame::write_response::<FetchRequest>(&mut out, header.correlation_id, header.api_version, &response);
            stream.write_all(out.bytes()).await?;
        }
    }
}

fn seek(session: &mut Session, request: &FetchRequest) {
    let key = Key { topic: Str::default(), topic_id: ID.topic, index: ID.index };
    for wanted in request.topics.iter().flat_map(|topic| &topic.partitions) {
        let position = Position {
            read_committed: false,
            offset: Offset(wanted.fetch_offset),
            max_bytes: 1 << 20,
            epoch: LeaderEpoch::from_wire(wanted.current_leader_epoch),
            last_fetched_epoch: LeaderEpoch::from_wire(wanted.last_fetched_epoch),
            reader: Reader::Follower(FollowerId {
                broker: BrokerId(request.replica_state.replica_id),
                broker_epoch: 0,
            }),
        };
        session.seek(key.clone(), position);
    }
    session.forget(request.forgotten_topics_data.iter().map(|_| key.clone()));
}

async fn respond(host: &dyn Host, session: &mut Session) -> FetchResponse {
    let (mut chunks, mut outcome, mut records) = (Vec::new(), None, Vec::new());
    session.read(host, 1 << 20, &mut chunks, |_| true, |Answer { bounds, .. }| outcome = Some(bounds)).await;
    chunks.iter().for_each(|chunk| chunk.copy_to(&mut records).unwrap());
    let blank = PartitionData { records: bytes::Bytes::from(records).into(), ..Default::default() };
    let data = outcome.map(|outcome| match outcome {
        Ok(bounds) => {
            PartitionData { high_watermark: bounds.high_watermark.0, log_start_offset: bounds.start.0, ..blank }
        }
        Err(PartitionError::Diverged(ours)) => {
            let diverging_epoch = EpochEndOffset { epoch: ours.epoch.0, end_offset: ours.end.0, ..Default::default() };
            PartitionData { diverging_epoch, ..blank }
        }
        Err(PartitionError::OutOfRange { start }) => {
            PartitionData { error_code: ErrorCode::OFFSET_OUT_OF_RANGE, log_start_offset: start.0, ..blank }
        }
        Err(_) => PartitionData { error_code: ErrorCode::NOT_LEADER_OR_FOLLOWER, ..blank },
    });
    let topic = FetchableTopicResponse { topic_id: ID.topic, partitions: Vec::from_iter(data), ..Default::default() };
    FetchResponse { session_id: 1, responses: vec![topic], ..Default::default() }
}
