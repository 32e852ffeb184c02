//! A broker's side of its session with the controller.

use std::time::Duration;

use kampa_metadata::{Broker, BrokerStatus, IsrChange, IsrError, Record, Registration, Trouble};
use kampa_protocol::{BrokerId, ErrorCode, LeaderEpoch, PartitionId, Uuid};
use tokio::sync::{Mutex, watch};

use crate::link::Link;
use crate::rpc::{
    AlterIsr, Answer, Enrol, Heartbeat, Register, ReportLogs, ReportTrouble, WireIsr, WirePartition, WireReplica,
    WireTrouble,
};
use crate::{Quorum, QuorumError, Survivor};

const HEARTBEAT_INTERVAL: Duration = Duration::from_millis(100);

/// Well within a session, so that a controller that has hung leaves time to find its successor.
const HEARTBEAT_PATIENCE: Duration = Duration::from_millis(400);

/// For calls that the controller answers only after a commit.
const COMMIT_PATIENCE: Duration = Duration::from_secs(5);

/// A wiped broker is a duplicate of its former self until that has been fenced, which takes far less than this.
const DUPLICATE_PATIENCE: Duration = Duration::from_secs(4);

/// One run of a broker, as the controller knows it.
pub struct BrokerSession {
    quorum: Quorum,
    cluster: Uuid,
    id: BrokerId,
    epoch: u64,
    stopping: watch::Sender<bool>,
    isr_link: Mutex<Link>,
}

/// What became of a proposed ISR.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum IsrOutcome {
    /// It is committed.
    Committed = 0,
    /// It was refused, for good.
    Ineligible = 1,
    /// The partition has changed since the leader last heard of it.
    Stale = 2,
    /// It may or may not be committed.
    Unknown = 3,
}

impl IsrOutcome {
    pub(crate) fn of(decision: Result<(), IsrError>) -> Self {
        match decision {
            Ok(()) => Self::Committed,
            Err(IsrError::Ineligible) => Self::Ineligible,
            Err(IsrError::Stale) => Self::Stale,
            Err(IsrError::Ahead) => Self::Unknown,
        }
    }
}

impl Quorum {
    /// Has a broker with `zookeeper.connect` admitted under its chroot. Returns a new id for it above `id_above`, if
    /// there is that.
    pub async fn enrol(&self, chroot: &str, id_above: Option<i32>) -> Result<Option<BrokerId>, QuorumError> {
        let cluster = self.cluster_id().await?;
        let enrol = Enrol { cluster, chroot: chroot.into(), id_above: id_above.unwrap_or(-1), ..Default::default() };
        let answer = self.link().ask(&enrol, COMMIT_PATIENCE).await;
        let refused = |_| QuorumError::Refused(answer.message);
        answer.error_code.into_result().map(|()| BrokerId::from_wire(answer.broker)).map_err(refused)
    }

    /// Registers this node as a broker of `cluster` that has the `held` partitions, each with its log's latest epoch, and
    /// returns once the image says so.
    pub async fn register(
        &self,
        cluster: Uuid,
        id: BrokerId,
        registration: Registration,
        held: Vec<(PartitionId, Option<LeaderEpoch>)>,
    ) -> Result<BrokerSession, QuorumError> {
        let wire = |(PartitionId { topic, index }, epoch)| WirePartition {
            topic,
            index,
            latest_epoch: LeaderEpoch::to_wire(epoch),
            ..Default::default()
        };
        let register = Register { held: held.into_iter().map(wire).collect(), ..request(cluster, id, registration) };
        let answer = self.send_registration(register).await?;
        answer.message.lines().for_each(|warning| tracing::warn!("{warning}"));
        let caught_up = self.images().wait_for(|image| image.version() >= answer.version as u64).await.map(drop);
        caught_up.map_err(QuorumError::stopped)?;
        let (epoch, stopping) = (answer.broker_epoch as u64, watch::Sender::new(false));
        Ok(BrokerSession { quorum: self.clone(), cluster, id, epoch, stopping, isr_link: Mutex::new(self.link()) })
    }

    /// Fails if a running broker has this id, so that new folders are not formatted with it.
    pub async fn check_vacancy(&self, cluster: Uuid, id: BrokerId) -> Result<(), QuorumError> {
        let register = Register { is_rehearsal: true, ..request(cluster, id, Registration::default()) };
        self.send_registration(register).await.map(drop)
    }

    async fn send_registration(&self, register: Register) -> Result<Answer, QuorumError> {
        let (host, mut link) = (self.host(), self.link());
        // Time without a controller does not count, since nobody can be fenced in it.
        let mut refused_for = Duration::ZERO;
        loop {
            let answer = link.ask(&register, COMMIT_PATIENCE).await;
            match answer.error_code {
                ErrorCode::NONE => return Ok(answer),
                ErrorCode::DUPLICATE_BROKER_REGISTRATION if refused_for < DUPLICATE_PATIENCE => {
                    refused_for += HEARTBEAT_INTERVAL;
                    host.sleep(HEARTBEAT_INTERVAL).await;
                }
                _ => return Err(QuorumError::Refused(answer.message)),
            }
        }
    }
}

fn request(cluster: Uuid, id: BrokerId, registration: Registration) -> Register {
    let broker = Broker { id, epoch: 0, status: BrokerStatus::Active, registration, cached_until: None };
    Register { cluster, record: Record::encode_all(&[Record::Broker(broker)]), ..Default::default() }
}

impl BrokerSession {
    /// The broker's epoch.
    pub fn epoch(&self) -> u64 {
        self.epoch
    }

    /// Sends heartbeats from now on, each with the version of the last image that the broker has carried out.
    ///
    /// `progress` says how far its disks have come, or with `None` that they are of no use. Then the heartbeats pause, so that
    /// other brokers take over.
    pub fn keep_alive(
        &self,
        mut applied: watch::Receiver<u64>,
        mut progress: impl FnMut() -> Option<u64> + Send + 'static,
    ) {
        let (host, mut link, mut heartbeat) = (self.quorum.host().clone(), self.quorum.link(), self.heartbeat());
        let stopping = self.stopping.subscribe();
        self.quorum.spawn_if_shared(async move {
            loop {
                let Some(progress) = progress() else {
                    host.sleep(HEARTBEAT_INTERVAL).await;
                    continue;
                };
                // Opening a directory counts as progress too.
                heartbeat.progress = progress as i64 + 1;
                heartbeat.applied = *applied.borrow_and_update() as i64;
                heartbeat.is_stopping = *stopping.borrow();
                let answer = link.ask(&heartbeat, HEARTBEAT_PATIENCE).await;
                if answer.error_code.is_error() {
                    return Err(QuorumError::Refused(answer.message));
                }
                // Whoever made a change is waiting to hear that it has been carried out.
                if let Some(Err(_)) = host.timeout_at(host.now() + HEARTBEAT_INTERVAL, applied.changed()).await {
                    return Ok(());
                }
            }
        });
    }

    /// Has the broker's leaderships moved away, and returns the version of the image that says so.
    pub async fn begin_stop(&self) -> u64 {
        self.stopping.send_replace(true);
        let heartbeat = Heartbeat { is_stopping: true, ..self.heartbeat() };
        self.quorum.link().ask(&heartbeat, COMMIT_PATIENCE).await.version as u64
    }

    /// Proposes new ISRs for partitions that this broker leads, once.
    pub async fn alter_isr(&self, changes: &[IsrChange]) -> Vec<IsrOutcome> {
        let replica = |&(broker, epoch): &(BrokerId, u64)| WireReplica {
            broker: broker.0,
            broker_epoch: epoch as i64,
            ..Default::default()
        };
        let wire = |change: &IsrChange| WireIsr {
            topic: change.partition.topic,
            index: change.partition.index,
            leader_epoch: change.leader_epoch.0,
            partition_epoch: change.partition_epoch,
            isr: change.isr.iter().map(replica).collect(),
            ..Default::default()
        };
        let (broker, broker_epoch) = (self.id.0, self.epoch as i64);
        let request = AlterIsr {
            cluster: self.cluster,
            broker,
            broker_epoch,
            changes: changes.iter().map(wire).collect(),
            ..Default::default()
        };
        let outcomes = self.isr_link.lock().await.ask_once(&request, COMMIT_PATIENCE).await.unwrap_or_default().body;
        let known = [IsrOutcome::Committed, IsrOutcome::Ineligible, IsrOutcome::Stale];
        let outcome = |place: usize| known.into_iter().find(|&known| outcomes.get(place) == Some(&(known as u8)));
        (0..changes.len()).map(|place| outcome(place).unwrap_or(IsrOutcome::Unknown)).collect()
    }

    /// Tells the controller what this broker has of partitions that have lost every complete replica, once.
    pub async fn report(&self, survivors: &[Survivor]) {
        let (broker, broker_epoch, logs) = (self.id.0, self.epoch as i64, survivors.iter().map(Into::into).collect());
        let report = ReportLogs { cluster: self.cluster, broker, broker_epoch, logs, ..Default::default() };
        let _ = self.quorum.link().ask_once(&report, COMMIT_PATIENCE).await;
    }

    /// Tells the controller of replicas that cannot do their work, however long that takes.
    pub async fn report_trouble(&self, replicas: impl IntoIterator<Item = (PartitionId, Trouble)>) {
        let wire = |(PartitionId { topic, index }, trouble)| WireTrouble {
            topic,
            index,
            trouble: trouble as i8,
            ..Default::default()
        };
        let (broker, broker_epoch, replicas) = (self.id.0, self.epoch as i64, replicas.into_iter().map(wire).collect());
        let report = ReportTrouble { cluster: self.cluster, broker, broker_epoch, replicas, ..Default::default() };
        self.quorum.link().ask(&report, COMMIT_PATIENCE).await;
    }

    fn heartbeat(&self) -> Heartbeat {
        Heartbeat { cluster: self.cluster, broker: self.id.0, broker_epoch: self.epoch as i64, ..Default::default() }
    }
}
