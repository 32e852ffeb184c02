//! One task and one connection for all the partitions that follow one leader.
//!
//! One fetch is in flight at a time, and the next leaves as soon as its answer is appended. Acks leave in between, as
//! rounds end. A partition's trouble holds up no other.

mod answers;
mod session;

use std::future::poll_fn;
use std::io;
use std::sync::Arc;
use std::time::Duration;

use kampa_client::{CallError, Connection};
use kampa_host::Alarm;
use kampa_protocol::messages::fetch::{FetchRequest, FetchResponse, ReplicaState};
use kampa_protocol::{BrokerId, ErrorCode, LeaderEpoch};
use tokio::sync::mpsc;

use self::session::Session;
use crate::ack::AckRequest;
use crate::replicas::Local;
use crate::{FollowerId, Partition};

const FETCH_VERSION: i16 = 17;
const FETCH_BYTES_MAX: usize = 8 << 20;
const FETCH_WAIT_MS: i32 = 500;

/// A leader does not read while it sends a response, nor a follower while it sends an Ack. So that neither waits for
/// the other, the Acks during one fetch must fit the sockets' buffers.
const ACKS_PER_FETCH_MAX: usize = 1024;

/// A connection on which a fetch takes this long is given up.
const TIMEOUT: Duration = Duration::from_secs(10);
const CONNECT_TIMEOUT: Duration = Duration::from_secs(2);
const RECONNECT_PAUSE: Duration = Duration::from_millis(100);

/// While every partition rests the leader keeps no session, and answers at once.
const EMPTY_FETCH_PAUSE: Duration = Duration::from_millis(10);

/// A partition, in one epoch of following.
#[derive(Clone)]
pub(crate) struct Followed {
    pub(crate) partition: Arc<Partition>,
    pub(crate) epoch: LeaderEpoch,
    pub(crate) unclean_epoch: Option<LeaderEpoch>,
}

pub(crate) struct Fetcher {
    local: Arc<Local>,
    leader: BrokerId,
    arrivals: mpsc::UnboundedReceiver<Vec<Followed>>,
    session: Session,
    alarm: Alarm,
    /// Whether the log has told of a failure that has not passed yet.
    has_complained: bool,
}

#[derive(Debug, thiserror::Error)]
enum LinkError {
    #[error("it has no address on the inter-broker listener")]
    NoAddress,
    #[error("it did not answer in time")]
    TimedOut,
    #[error("it answered {0:?}")]
    Refused(ErrorCode),
    #[error(transparent)]
    Io(#[from] io::Error),
    #[error(transparent)]
    Call(#[from] CallError),
}

impl Fetcher {
    pub(crate) fn new(local: Arc<Local>, leader: BrokerId, arrivals: mpsc::UnboundedReceiver<Vec<Followed>>) -> Self {
        let alarm = Alarm::new(local.host.clone());
        Self { local, leader, arrivals, session: Session::default(), alarm, has_complained: false }
    }

    pub(crate) async fn run(mut self) {
        loop {
            self.session.reset();
            // With no position there is nothing to acknowledge, but this drops the partitions that have left.
            self.session.take_acks(usize::MAX);
            while self.session.is_empty() || !self.arrivals.is_empty() {
                let Some(arrivals) = self.arrivals.recv().await else { return };
                arrivals.into_iter().for_each(|followed| self.session.add(followed));
            }
            if let Err(error) = self.follow().await {
                if !std::mem::replace(&mut self.has_complained, true) {
                    let at = self.local.addresses.lock().get(&self.leader).map(|address| format!(" at {address}"));
                    let (leader, at) = (self.leader, at.unwrap_or_default());
                    tracing::info!("cannot fetch from broker {leader}{at}, and will keep trying: {error}");
                }
                self.local.host.sleep(RECONNECT_PAUSE).await;
            }
        }
    }

    /// Fetches over one connection, for as long as there are partitions.
    async fn follow(&mut self) -> Result<(), LinkError> {
        let (host, identity) = (self.local.host.clone(), self.local.identity());
        let address = self.local.addresses.lock().get(&self.leader).cloned().ok_or(LinkError::NoAddress)?;
        let connection = host.timeout_at(host.now() + CONNECT_TIMEOUT, Connection::open(&*host, &address)).await;
        let mut connection = connection.ok_or(LinkError::TimedOut)??;
        // An Ack comes first, by which a leader that has no place for more clients knows a follower.
        connection.queue(0, &AckRequest::default());
        let max_bytes = FETCH_BYTES_MAX.min(self.local.fetch_bytes / self.local.addresses.lock().len().max(1));
        // A leader forgets a follower's progress when its broker epoch changes, so all must then be said again.
        while !self.session.is_empty() && self.local.identity() == identity {
            let response = self.fetch(&mut connection, identity, max_bytes).await?;
            if response.error_code != ErrorCode::NONE {
                return Err(LinkError::Refused(response.error_code));
            }
            self.has_complained = false;
            self.take_in(response.responses).await;
            self.session.on_response(response.session_id);
            if response.session_id == 0 {
                host.sleep(EMPTY_FETCH_PAUSE).await;
            }
            // The round goes first. If it only writes to the page cache, its Ack then shares the next fetch's packet.
            tokio::task::yield_now().await;
        }
        Ok(())
    }

    /// Sends a fetch, and then Acks until it is answered.
    async fn fetch(
        &mut self,
        connection: &mut Connection,
        identity: FollowerId,
        max_bytes: usize,
    ) -> Result<FetchResponse, LinkError> {
        let Self { local, session, arrivals, alarm, .. } = self;
        let (FollowerId { broker, broker_epoch }, now) = (identity, local.host.now());
        session.retry_due(now);
        let request = FetchRequest {
            replica_state: ReplicaState {
                replica_id: broker.0,
                replica_epoch: broker_epoch as i64,
                ..Default::default()
            },
            max_wait_ms: FETCH_WAIT_MS,
            min_bytes: 1,
            max_bytes: max_bytes as i32,
            ..session.next_fetch()
        };
        let (correlation_id, deadline) = (connection.queue(FETCH_VERSION, &request), now + TIMEOUT);
        let (mut acks_left, mut has_ended) = (ACKS_PER_FETCH_MAX, false);
        loop {
            let partitions = session.take_acks(acks_left);
            acks_left -= partitions.len();
            let ends_fetch = !has_ended && (acks_left == 0 || session.has_moved());
            has_ended |= ends_fetch;
            if ends_fetch || !partitions.is_empty() {
                let ack = AckRequest { replica_id: broker, broker_epoch, ends_fetch, partitions, ..Default::default() };
                connection.queue(0, &ack);
            }
            local.host.timeout_at(deadline, connection.flush()).await.ok_or(LinkError::TimedOut)??;

            let wake_at = session.next_retry().map_or(deadline, |retry| retry.min(deadline));
            tokio::select! {
                biased;
                Some(arrived) = arrivals.recv() => arrived.into_iter().for_each(|followed| session.add(followed)),
                () = poll_fn(|cx| session.poll_signalled(cx)), if acks_left > 0 => {}
                response = connection.receive::<FetchRequest>(FETCH_VERSION, correlation_id) => return Ok(response?),
                () = alarm.until(wake_at) => {
                    if wake_at == deadline {
                        return Err(LinkError::TimedOut);
                    }
                    session.retry_due(wake_at);
                }
            }
        }
    }
}
