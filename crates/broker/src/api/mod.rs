//! One handler for each API. A handler translates: it asks the owner of the state, and shapes the response.

pub(crate) mod ack;
mod add_offsets_to_txn;
mod add_partitions_to_txn;
mod add_raft_voter;
mod alter_configs;
mod alter_partition_reassignments;
mod alter_replica_log_dirs;
mod api_versions;
mod cluster;
mod consumer_group_describe;
mod consumer_group_heartbeat;
mod copy;
mod create_partitions;
mod create_topics;
mod delete_groups;
mod delete_records;
mod delete_topics;
mod describe_cluster;
mod describe_configs;
mod describe_groups;
mod describe_log_dirs;
mod describe_producers;
mod describe_quorum;
mod describe_topic_partitions;
mod describe_transactions;
mod elect_leaders;
mod end_txn;
pub(crate) mod fetch;
mod find_coordinator;
mod heartbeat;
mod incremental_alter_configs;
mod init_producer_id;
mod join_group;
mod leader_hints;
mod leave_group;
mod list_config_resources;
mod list_groups;
mod list_offsets;
mod list_partition_reassignments;
mod list_transactions;
mod metadata;
mod offset_commit;
mod offset_delete;
mod offset_fetch;
mod offset_for_leader_epoch;
mod operations;
mod partitions;
mod permits;
pub(crate) mod produce;
mod refusal;
mod remove_raft_voter;
mod resources;
mod sync_group;
mod txn_offset_commit;
mod unregister_broker;
mod update_features;
mod write_txn_markers;

use std::collections::BTreeSet;
use std::ops::RangeInclusive;

use kampa_coordinator::{Caller, CoordinatorError, Effects, GroupShard, Now};
use kampa_metadata::Draft;
use kampa_protocol::frame::{self, RequestFrame};
use kampa_protocol::{ApiKey, DecodeError, Encoder, ErrorCode, Request, RequestHeader, messages};
use kampa_replication::copy::CopyRequest;

use self::refusal::Refusal;
pub(crate) use self::refusal::WireError;
use crate::net::Peer;
use crate::node::Node;
use crate::producer_ids::{self, AllocateBlock};
use crate::transactions::confirm::{self, Confirm};
use crate::transactions::markers::{self, WriteMarkers};

/// The isolation level of a consumer that skips aborted transactions, and waits for open ones.
const READ_COMMITTED: i8 = 1;

/// A request's circumstances.
pub(crate) struct Call<'a> {
    pub(crate) node: &'a Node,
    pub(crate) peer: &'a Peer,
    pub(crate) header: &'a RequestHeader,
}

/// A request that has no response, so that its connection must be closed.
#[derive(Debug, thiserror::Error)]
pub(crate) enum RequestError {
    #[error("a request is malformed, or in a version that this build lacks: {0}")]
    Malformed(#[from] DecodeError),
    #[error("it sent a request for {0:?}, which this build does not serve")]
    UnknownApi(ApiKey),
    #[error("it sent a request for {0:?} to a controller's listener; point it at a broker's")]
    NotAtBroker(ApiKey),
    #[error("a Produce with acks=0 failed, and this is the only way to say so: {0}")]
    Unacknowledgeable(String),
}

pub(crate) fn decode<R: Request>(frame: &RequestFrame) -> Result<R, RequestError> {
    Ok(frame.decode()?)
}

const fn api<R: Request>() -> (ApiKey, RangeInclusive<i16>) {
    (R::KEY, R::VERSIONS)
}

/// Lists the APIs whose handler is a plain function from request to response, so that what is advertised is served.
macro_rules! plain_apis {
    (on any broker { $($module:ident::$request:ident,)* } on the controller { $($decider:ident::$decided:ident,)* }) => {
        const PLAIN_APIS: &[(ApiKey, RangeInclusive<i16>)] =
            &[$(api::<messages::$module::$request>(),)* $(api::<messages::$decider::$decided>(),)*];

        const DECIDED_APIS: &[ApiKey] = &[$(messages::$decider::$decided::KEY,)*];

        /// Answers any request but a Produce or a Fetch, which need more of their connection than this.
        pub(crate) async fn dispatch(call: &Call<'_>, frame: &RequestFrame, out: &mut Encoder) -> Result<(), RequestError> {
            match call.header.api_key {
                Confirm::KEY => call.respond::<Confirm>(out, &confirm::handle(call.node, decode(frame)?).await),
                WriteMarkers::KEY => call.respond::<WriteMarkers>(out, &markers::handle(call.node, decode(frame)?).await),
                CopyRequest::KEY => call.respond::<CopyRequest>(out, &copy::handle(call.node, decode(frame)?).await),
                ApiKey::API_VERSIONS => api_versions::answer(call, frame, out)?,
                $(messages::$module::$request::KEY => {
                    call.respond::<messages::$module::$request>(out, &$module::handle(call, decode(frame)?).await);
                })*
                $(messages::$decider::$decided::KEY => {
                    match call.node.forward::<messages::$decider::$decided>(call.version(), &decode(frame)?).await {
                        Ok(response) => call.respond::<messages::$decider::$decided>(out, &response),
                        // With no controller anywhere, the handler says so in its response's own terms.
                        Err(_) => decide(call, frame, out).await?,
                    }
                })*
                unknown => return Err(RequestError::UnknownApi(unknown)),
            }
            Ok(())
        }

        /// Answers a request that has been forwarded to this node as the active controller.
        pub(crate) async fn decide(call: &Call<'_>, frame: &RequestFrame, out: &mut Encoder) -> Result<(), RequestError> {
            match call.header.api_key {
                AllocateBlock::KEY => call.respond::<AllocateBlock>(out, &producer_ids::allocate(call.node).await),
                $(messages::$decider::$decided::KEY => {
                    call.respond::<messages::$decider::$decided>(out, &$decider::handle(call, decode(frame)?).await);
                })*
                unknown => return Err(RequestError::UnknownApi(unknown)),
            }
            Ok(())
        }
    };
}

plain_apis! {
    on any broker {
        add_offsets_to_txn::AddOffsetsToTxnRequest,
        add_partitions_to_txn::AddPartitionsToTxnRequest,
        alter_replica_log_dirs::AlterReplicaLogDirsRequest,
        consumer_group_describe::ConsumerGroupDescribeRequest,
        consumer_group_heartbeat::ConsumerGroupHeartbeatRequest,
        delete_groups::DeleteGroupsRequest,
        delete_records::DeleteRecordsRequest,
        describe_cluster::DescribeClusterRequest,
        describe_configs::DescribeConfigsRequest,
        describe_groups::DescribeGroupsRequest,
        describe_log_dirs::DescribeLogDirsRequest,
        describe_producers::DescribeProducersRequest,
        describe_topic_partitions::DescribeTopicPartitionsRequest,
        describe_transactions::DescribeTransactionsRequest,
        end_txn::EndTxnRequest,
        find_coordinator::FindCoordinatorRequest,
        heartbeat::HeartbeatRequest,
        init_producer_id::InitProducerIdRequest,
        join_group::JoinGroupRequest,
        leave_group::LeaveGroupRequest,
        list_config_resources::ListConfigResourcesRequest,
        list_groups::ListGroupsRequest,
        list_offsets::ListOffsetsRequest,
        list_transactions::ListTransactionsRequest,
        metadata::MetadataRequest,
        offset_commit::OffsetCommitRequest,
        offset_delete::OffsetDeleteRequest,
        offset_fetch::OffsetFetchRequest,
        offset_for_leader_epoch::OffsetForLeaderEpochRequest,
        sync_group::SyncGroupRequest,
        txn_offset_commit::TxnOffsetCommitRequest,
        write_txn_markers::WriteTxnMarkersRequest,
    }
    on the controller {
        add_raft_voter::AddRaftVoterRequest,
        alter_configs::AlterConfigsRequest,
        alter_partition_reassignments::AlterPartitionReassignmentsRequest,
        create_partitions::CreatePartitionsRequest,
        create_topics::CreateTopicsRequest,
        delete_topics::DeleteTopicsRequest,
        describe_quorum::DescribeQuorumRequest,
        elect_leaders::ElectLeadersRequest,
        incremental_alter_configs::IncrementalAlterConfigsRequest,
        list_partition_reassignments::ListPartitionReassignmentsRequest,
        remove_raft_voter::RemoveRaftVoterRequest,
        unregister_broker::UnregisterBrokerRequest,
        update_features::UpdateFeaturesRequest,
    }
}

/// Whether the listener that `peer` came through serves an API. A controller's is for administration alone.
pub(crate) fn is_served(peer: &Peer, api: ApiKey) -> bool {
    const DESCRIBING: [ApiKey; 5] = [
        ApiKey::API_VERSIONS,
        ApiKey::DESCRIBE_CLUSTER,
        ApiKey::DESCRIBE_CONFIGS,
        ApiKey::DESCRIBE_TOPIC_PARTITIONS,
        ApiKey::METADATA,
    ];
    !peer.is_at_controller || DESCRIBING.contains(&api) || DECIDED_APIS.contains(&api)
}

/// Every API, with the versions that clients are told of.
fn advertised(peer: &Peer) -> impl Iterator<Item = (ApiKey, RangeInclusive<i16>)> {
    let others = [
        // Its first versions are refused, but librdkafka stops compressing unless they are listed.
        api::<messages::produce::ProduceRequest>(),
        api::<messages::fetch::FetchRequest>(),
        api::<messages::api_versions::ApiVersionsRequest>(),
    ];
    let served = others.into_iter().chain(PLAIN_APIS.iter().cloned()).filter(|&(api, _)| is_served(peer, api));
    served.map(|(api, declared)| match api {
        ApiKey::FETCH => (api, fetch::VERSION_MIN..=*declared.end()),
        ApiKey::ADD_PARTITIONS_TO_TXN => (api, *declared.start()..=add_partitions_to_txn::VERSION_MAX),
        _ => (api, declared),
    })
}

impl Call<'_> {
    fn version(&self) -> i16 {
        self.header.api_version
    }

    /// Who is calling, as a group records it.
    fn caller(&self) -> Caller {
        Caller {
            api_version: self.version(),
            client_id: self.header.client_id.clone().unwrap_or_default(),
            // Java prints an address this way, and tools show what they are given.
            client_host: format!("/{}", self.peer.remote.ip()).into(),
        }
    }

    fn respond<R: Request>(&self, out: &mut Encoder, response: &R::Response) {
        frame::write_response::<R>(out, self.header.correlation_id, self.version(), response);
    }

    /// `code`, in the terms of an API whose clients know `PRODUCER_FENCED` only from `version` on.
    fn fenced_since(&self, version: i16, code: ErrorCode) -> ErrorCode {
        if code == ErrorCode::PRODUCER_FENCED && self.version() < version {
            ErrorCode::INVALID_PRODUCER_EPOCH
        } else {
            code
        }
    }

    /// What `call` returns, from the shard that holds a group.
    async fn in_group<T>(
        &self,
        group_id: &str,
        call: impl FnOnce(&mut GroupShard, Now, &mut Effects) -> T,
    ) -> Result<T, CoordinatorError> {
        self.node.groups.coordinator(group_id)?.call(call).await
    }

    /// Has the controller decide on each of a request's items, and returns the outcomes, in order, once this broker has
    /// carried them out.
    async fn decide_each<I, T>(
        &self,
        items: Vec<Result<I, Refusal>>,
        validate_only: bool,
        decide: impl Fn(&mut Draft, I) -> Result<T, Refusal> + Send + 'static,
    ) -> Vec<Result<T, Refusal>>
    where
        I: Send + 'static,
        T: Send + 'static,
    {
        let count = items.len();
        let decide_all = move |draft: &mut Draft| {
            let mut rehearsal = validate_only.then(|| draft.rehearsal());
            let draft = rehearsal.as_mut().unwrap_or(draft);
            items.into_iter().map(|item| decide(draft, item?)).collect()
        };
        self.node.change(decide_all).await.unwrap_or_else(|error| (0..count).map(|_| Err(error.into())).collect())
    }
}

/// The keys that occur more than once.
fn repeated<K: Ord + Clone>(keys: impl IntoIterator<Item = K>) -> BTreeSet<K> {
    let mut seen = BTreeSet::new();
    keys.into_iter().filter(|key| !seen.insert(key.clone())).collect()
}

/// Keeps the first item with each key, and returns the keys that had more. Answering each repeat would let a small
/// request ask for a response of any size.
fn keep_first<T, K: Ord + Clone>(items: &mut Vec<T>, key_of: impl Fn(&T) -> K) -> BTreeSet<K> {
    let (repeated, mut seen) = (repeated(items.iter().map(&key_of)), BTreeSet::new());
    items.retain(|item| !repeated.contains(&key_of(item)) || seen.insert(key_of(item)));
    repeated
}
