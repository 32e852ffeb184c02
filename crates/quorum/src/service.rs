//! A voter's connections, and its answers to brokers.

use std::collections::BTreeMap;
use std::net::IpAddr;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use kampa_client::{Address, FrameReader};
use kampa_host::Connection;
use kampa_metadata::{Broker, Draft, IsrChange, Record, RegisterError, Trouble};
use kampa_protocol::frame::{self, RequestFrame};
use kampa_protocol::{ApiKey, BrokerId, DecodeError, Encoder, ErrorCode, LeaderEpoch, PartitionId, Request, Str, Uuid};
use tokio::io::AsyncWriteExt;

use crate::link::Whereabouts;
use crate::liveness::Report;
use crate::rpc::{
    self, AlterIsr, Answer, Append, Canvass, ConfirmSeat, Enrol, Follow, Forward, HandOver, Heartbeat, Install, Join,
    Probe, Register, ReportLogs, ReportTrouble, WireIsr, WireTrouble,
};
use crate::session::IsrOutcome;
use crate::voter::Voter;
use crate::{Unavailable, network};

/// Room for a snapshot of millions of partitions.
pub(crate) const REQUEST_BYTES_MAX: usize = 256 << 20;

/// How long a node that is up to date is kept waiting for a change.
pub(crate) const FOLLOW_WAIT: Duration = Duration::from_secs(1);

/// Every node that is alive calls far more often than this, on any connection that it needs to keep.
const IDLE_MAX: Duration = Duration::from_secs(600);

/// A request that has no answer, so that its connection must be closed.
#[derive(Debug, thiserror::Error)]
pub(crate) enum BadRequest {
    #[error(transparent)]
    Malformed(#[from] DecodeError),
    #[error("it sent {0:?}, which this build's controller does not serve; finish upgrading the cluster")]
    NotOurs(ApiKey),
}

impl Voter {
    pub(crate) async fn serve(self: Arc<Self>, mut stream: Box<dyn Connection>, mut requests: FrameReader) {
        let peer = stream.peer_addr();
        while let Some(Ok(request)) =
            self.host.timeout_at(self.host.now() + IDLE_MAX, requests.next(&mut *stream)).await
        {
            let mut response = Encoder::new();
            if let Err(error) = self.answer(request, Some(peer.ip()), &mut response).await {
                return tracing::warn!("closing the connection from {peer}: {error}");
            }
            if stream.write_all(response.bytes()).await.is_err() {
                return;
            }
        }
    }

    /// `peer` is `None` for this node's own requests.
    pub(crate) async fn answer(
        &self,
        request: Bytes,
        peer: Option<IpAddr>,
        out: &mut Encoder,
    ) -> Result<(), BadRequest> {
        let frame = RequestFrame::parse(request)?;
        macro_rules! route {
            ($($api:ident => |$request:pat_param| $answer:expr,)*) => {
                match frame.header.api_key {
                    $($api::KEY => {
                        let $request: $api = frame.decode()?;
                        let answer = $answer.await;
                        frame::write_response::<$api>(out, frame.header.correlation_id, rpc::VERSION, &answer);
                    })*
                    other => return Err(BadRequest::NotOurs(other)),
                }
            };
        }
        route! {
            Append => |request| network::on_append(self, request),
            Canvass => |request| network::on_canvass(self, request),
            Install => |request| network::on_install(self, request),
            HandOver => |request| network::on_hand_over(self, request),
            Probe => |_| self.on_probe(),
            Join => |request| self.if_active(Uuid::ZERO, self.on_join(request, peer)),
            ConfirmSeat => |request| self.if_active(Uuid::ZERO, self.on_confirm_seat(request.voter.into())),
            Enrol => |request| self.if_active(request.cluster, self.on_enrol(request)),
            Register => |request| self.if_active(request.cluster, self.on_register(request, peer)),
            Heartbeat => |request| self.if_active(request.cluster, self.on_heartbeat(request)),
            AlterIsr => |request| self.if_active(request.cluster, self.on_alter_isr(request)),
            ReportLogs => |request| self.if_active(request.cluster, self.on_report_logs(request)),
            ReportTrouble => |request| self.if_active(request.cluster, self.on_report_trouble(request)),
            Follow => |request| self.if_active(request.cluster, self.on_follow(request)),
            Forward => |request| self.if_active(request.cluster, self.on_forward(request)),
        }
        Ok(())
    }

    /// `cluster` is zero where the caller names none.
    async fn if_active(&self, cluster: Uuid, answer: impl Future<Output = Result<Answer, Unavailable>>) -> Answer {
        let ours = self.images.borrow().cluster_id().filter(|_| self.is_active());
        let answer = match ours {
            Some(ours) if cluster != Uuid::ZERO && cluster != ours => {
                let message = format!(
                    "it belongs to cluster {cluster}, and the controllers to {ours}; \
                     list its own cluster's controllers, restore their folders if those were emptied, \
                     or empty this node's folders too to give up its records"
                );
                Ok(Answer::refusal(ErrorCode::INCONSISTENT_CLUSTER_ID, message))
            }
            Some(_) => answer.await,
            None => Err(Unavailable),
        };
        answer.unwrap_or_else(|Unavailable| {
            let controller = match &*self.directions.whereabouts.borrow() {
                Whereabouts::At(address) => Some(address.into()),
                Whereabouts::Here | Whereabouts::Unknown => None,
            };
            Answer { error_code: ErrorCode::NOT_CONTROLLER, controller, ..Default::default() }
        })
    }

    async fn on_enrol(&self, Enrol { chroot, id_above, .. }: Enrol) -> Result<Answer, Unavailable> {
        let enrol = move |draft: &mut Draft| {
            draft.admit_chroot(chroot)?;
            (id_above >= 0).then(|| draft.generate_broker_id(id_above)).transpose()
        };
        Ok(match self.change(enrol).await?.outcome {
            Ok(id) => Answer { broker: BrokerId::to_wire(id), ..Default::default() },
            Err(error) => Answer::refusal(ErrorCode::INVALID_REGISTRATION, error),
        })
    }

    async fn on_register(&self, request: Register, peer: Option<IpAddr>) -> Result<Answer, Unavailable> {
        let Ok(Some(Record::Broker(Broker { id, mut registration, .. }))) =
            Record::decode_all(request.record).map(|mut records| records.pop())
        else {
            return Ok(Answer::refusal(ErrorCode::INVALID_REGISTRATION, "its registration cannot be read"));
        };
        let reached_at = self.host_of_caller(peer);
        for endpoint in registration.endpoints.iter_mut().filter(|endpoint| endpoint.host.is_none()) {
            endpoint.host = reached_at.clone();
        }
        registration.is_out_of_reach = self.address.is_some() && self.refuses_connections(&registration).await;
        let held: BTreeMap<_, _> = request
            .held
            .iter()
            .map(|it| (PartitionId { topic: it.topic, index: it.index }, LeaderEpoch::from_wire(it.latest_epoch)))
            .collect();
        let (heard, is_alone) = (self.liveness.progress(), self.address.is_none());
        let register = move |draft: &mut Draft| {
            heard(draft);
            held.iter().try_for_each(|(&partition, &epoch)| draft.check_log(partition, epoch))?;
            let mut rehearsal = request.is_rehearsal.then(|| draft.rehearsal());
            let draft = rehearsal.as_mut().unwrap_or(draft);
            // A lone node's only broker is in this process, so the one before it is dead, though nobody has watched it.
            if is_alone && draft.image().broker(id).is_some_and(|earlier| !earlier.may_be(&registration)) {
                draft.fence_broker(id);
            }
            draft
                .register_broker(id, registration, |partition| held.contains_key(&partition))
                .map(|epoch| (epoch, Vec::from_iter(draft.disagreements().iter().map(ToString::to_string)).join("\n")))
        };
        let registered = self.change(register).await?;
        Ok(match registered.outcome {
            Ok(_) if request.is_rehearsal => Answer::default(),
            Ok((epoch, warnings)) => {
                self.heard_from(id, Report { epoch, ..Report::default() });
                peer.inspect(|ip| tracing::info!("broker {id} has started, at {ip}"));
                warnings.lines().filter(|_| peer.is_some()).for_each(|warning| tracing::warn!("{warning}"));
                Answer { broker_epoch: epoch as i64, message: warnings.into(), ..Answer::at(registered.version) }
            }
            Err(error @ RegisterError::AheadOfMetadata { .. }) => {
                Answer::refusal(ErrorCode::INVALID_REGISTRATION, error)
            }
            Err(error) => Answer::refusal(ErrorCode::DUPLICATE_BROKER_REGISTRATION, error),
        })
    }

    /// Where others can reach a broker that listens on every interface: where it called from, or if that is this
    /// machine, where they reach this voter. A sole voter names no host, since each node has its own name for it.
    fn host_of_caller(&self, peer: Option<IpAddr>) -> Option<Str> {
        let caller = peer.map(|ip| Address { host: ip.to_string().into(), port: 0 });
        let own = self.locate(self.id()).filter(|_| self.directions.listed.0.len() > 1);
        caller.into_iter().chain(own).find(|address| !address.is_local()).map(|address| address.host)
    }

    async fn on_heartbeat(&self, request: Heartbeat) -> Result<Answer, Unavailable> {
        let (id, epoch) = (BrokerId(request.broker), request.broker_epoch as u64);
        let known = self.images.borrow().broker(id).filter(|broker| broker.epoch == epoch).cloned();
        if known.is_some() {
            self.heard_from(id, Report { epoch, applied: request.applied as u64, progress: request.progress as u64 });
        }
        if known.is_some_and(|broker| !broker.is_fenced()) && !request.is_stopping {
            return Ok(Answer::default());
        }
        // Anything else is judged on an image that is known to be the latest.
        let judged = self.change(move |draft| {
            let is_current = draft.image().broker(id).is_some_and(|broker| broker.epoch == epoch);
            match (is_current, request.is_stopping) {
                (true, true) => draft.shut_down_broker(id),
                (true, false) => draft.unfence_broker(id),
                (false, _) => {}
            }
            is_current
        });
        let judged = judged.await?;
        if !judged.outcome {
            let message =
                "it has been unregistered, or another process has registered with its id; give each broker its own";
            return Ok(Answer::refusal(ErrorCode::STALE_BROKER_EPOCH, message));
        }
        Ok(Answer::at(judged.version))
    }

    async fn on_alter_isr(&self, request: AlterIsr) -> Result<Answer, Unavailable> {
        let (leader, epoch) = (BrokerId(request.broker), request.broker_epoch as u64);
        let change = |wire: WireIsr| IsrChange {
            partition: PartitionId { topic: wire.topic, index: wire.index },
            leader_epoch: LeaderEpoch(wire.leader_epoch),
            partition_epoch: wire.partition_epoch,
            isr: wire.isr.iter().map(|replica| (BrokerId(replica.broker), replica.broker_epoch as u64)).collect(),
        };
        let changes: Vec<_> = request.changes.into_iter().map(change).collect();
        let altered = self.change(move |draft| {
            changes.iter().map(|change| IsrOutcome::of(draft.alter_isr(leader, epoch, change)) as u8).collect::<Bytes>()
        });
        let altered = altered.await?;
        Ok(Answer { body: altered.outcome, ..Answer::at(altered.version) })
    }

    async fn on_report_trouble(&self, report: ReportTrouble) -> Result<Answer, Unavailable> {
        let (broker, epoch) = (BrokerId(report.broker), report.broker_epoch as u64);
        let noted = self.change(move |draft| {
            for WireTrouble { topic, index, trouble, .. } in report.replicas {
                let Some(trouble) = Trouble::ALL.into_iter().find(|&known| known as i8 == trouble) else { continue };
                draft.note_trouble(broker, epoch, PartitionId { topic, index }, trouble);
            }
        });
        Ok(Answer::at(noted.await?.version))
    }

    async fn on_follow(&self, Follow { after, .. }: Follow) -> Result<Answer, Unavailable> {
        let (after, mut images) = (after as u64, self.images.clone());
        // An empty change brings this voter's image up to date, so a node that is still ahead has another history.
        if after > images.borrow().version() && after > self.change(|_| ()).await?.version {
            let message = "the controllers' metadata is older than what this node has seen; restore their latest \
                           folders, or to go on from the older state, run `kampa recover-quorum` on one of them";
            return Ok(Answer::refusal(ErrorCode::INVALID_REQUEST, message));
        }
        let newer = async { drop(images.wait_for(|image| image.version() > after).await) };
        self.host.timeout_at(self.host.now() + FOLLOW_WAIT, newer).await;
        if let Some((version, body)) = self.history.since(after) {
            return Ok(Answer { body, ..Answer::at(version) });
        }
        let image = self.images.borrow().clone();
        let version = image.version();
        let body = self.host.blocking(move || Record::encode_all(&image.to_records())).await;
        Ok(Answer { body, is_snapshot: true, ..Answer::at(version) })
    }

    async fn on_forward(&self, Forward { request, .. }: Forward) -> Result<Answer, Unavailable> {
        let handler = self.forwarded.get().ok_or(Unavailable)?;
        let body = handler(request).await.ok_or(Unavailable)?;
        Ok(Answer { body, ..Answer::at(self.images.borrow().version()) })
    }
}
