//! The table of APIs, and the enums that have a variant for each.
//!
//! Whatever touches every message is `#[inline]`, so that it is compiled only in a program that calls it.

use std::ops::RangeInclusive;

use super::{AnyRequest, AnyResponse};
use crate::frame::{self, RequestFrame, ResponseFrame};
use crate::{ApiKey, DecodeError, Encoder, Message, Problem, Request, UnknownTags, messages};

macro_rules! apis {
    ($($module:ident: $name:ident($request:ident, $response:ident),)*) => {
        /// A request of any API.
        #[derive(Clone, Debug, PartialEq)]
        #[non_exhaustive]
        pub enum RequestBody {$(
            #[doc = concat!("See [`", stringify!($module), "`](messages::", stringify!($module), ").")]
            $name(messages::$module::$request),
        )*}

        /// A response of any API.
        #[derive(Clone, Debug, PartialEq)]
        #[non_exhaustive]
        pub enum ResponseBody {$(
            #[doc = concat!("See [`", stringify!($module), "`](messages::", stringify!($module), ").")]
            $name(messages::$module::$response),
        )*}

        impl ApiKey {
            /// The versions of this API that the crate reads and writes, or `None` if it lacks the API.
            #[inline]
            pub fn versions(self) -> Option<RangeInclusive<i16>> {
                match self {
                    $(messages::$module::$request::KEY => Some(messages::$module::$request::VERSIONS),)*
                    _ => None,
                }
            }
        }

        impl RequestBody {
            /// The API that it belongs to.
            #[inline]
            pub fn api_key(&self) -> ApiKey {
                match self {
                    $(Self::$name(_) => messages::$module::$request::KEY,)*
                }
            }

            #[inline]
            pub(super) fn decode(frame: &RequestFrame, header_tags: &mut UnknownTags) -> Result<Self, DecodeError> {
                match frame.header.api_key {
                    $(messages::$module::$request::KEY => frame.decode_with_tags(header_tags).map(Self::$name),)*
                    unknown => Err(unknown_api(unknown)),
                }
            }
        }

        impl ResponseBody {
            /// The API that it belongs to.
            #[inline]
            pub fn api_key(&self) -> ApiKey {
                match self {
                    $(Self::$name(_) => messages::$module::$request::KEY,)*
                }
            }

            #[inline]
            pub(super) fn decode(
                frame: &ResponseFrame,
                api_key: ApiKey,
                version: i16,
                header_tags: &mut UnknownTags,
            ) -> Result<Self, DecodeError> {
                match api_key {
                    $(messages::$module::$request::KEY => {
                        frame.decode_with_tags::<messages::$module::$request>(version, header_tags).map(Self::$name)
                    })*
                    unknown => Err(unknown_api(unknown)),
                }
            }
        }

        impl AnyRequest {
            /// Appends the whole frame, with its size prefix.
            #[inline]
            pub fn encode(&self, encoder: &mut Encoder) {
                let &Self { api_version, correlation_id: id, ref client_id, ref header_tags, ref body } = self;
                match body {$(
                    RequestBody::$name(body) => {
                        frame::write_request_with_tags(encoder, id, client_id.as_ref(), api_version, header_tags, body);
                    }
                )*}
            }
        }

        impl AnyResponse {
            /// Appends the whole frame, with its size prefix.
            #[inline]
            pub fn encode(&self, encoder: &mut Encoder) {
                let &Self { api_version, correlation_id, ref header_tags, ref body } = self;
                match body {$(
                    ResponseBody::$name(body) => frame::write_response_with_tags::<messages::$module::$request>(
                        encoder, correlation_id, api_version, header_tags, body,
                    ),
                )*}
            }
        }

        #[cfg(test)]
        mod tests {$(
            #[test]
            fn $module() {
                use crate::messages::{self, tests::check_api};
                check_api::<messages::$module::$request, kafka_protocol::messages::$request>();
            }
        )*}
    };
}

fn unknown_api(api_key: ApiKey) -> DecodeError {
    DecodeError::from(Problem::UnknownApi(api_key)).within("RequestHeader.api_key")
}

apis! {
    add_offsets_to_txn: AddOffsetsToTxn(AddOffsetsToTxnRequest, AddOffsetsToTxnResponse),
    add_partitions_to_txn: AddPartitionsToTxn(AddPartitionsToTxnRequest, AddPartitionsToTxnResponse),
    add_raft_voter: AddRaftVoter(AddRaftVoterRequest, AddRaftVoterResponse),
    alter_client_quotas: AlterClientQuotas(AlterClientQuotasRequest, AlterClientQuotasResponse),
    alter_configs: AlterConfigs(AlterConfigsRequest, AlterConfigsResponse),
    alter_partition_reassignments: AlterPartitionReassignments(AlterPartitionReassignmentsRequest, AlterPartitionReassignmentsResponse),
    alter_replica_log_dirs: AlterReplicaLogDirs(AlterReplicaLogDirsRequest, AlterReplicaLogDirsResponse),
    alter_share_group_offsets: AlterShareGroupOffsets(AlterShareGroupOffsetsRequest, AlterShareGroupOffsetsResponse),
    alter_user_scram_credentials: AlterUserScramCredentials(AlterUserScramCredentialsRequest, AlterUserScramCredentialsResponse),
    api_versions: ApiVersions(ApiVersionsRequest, ApiVersionsResponse),
    consumer_group_describe: ConsumerGroupDescribe(ConsumerGroupDescribeRequest, ConsumerGroupDescribeResponse),
    consumer_group_heartbeat: ConsumerGroupHeartbeat(ConsumerGroupHeartbeatRequest, ConsumerGroupHeartbeatResponse),
    create_acls: CreateAcls(CreateAclsRequest, CreateAclsResponse),
    create_delegation_token: CreateDelegationToken(CreateDelegationTokenRequest, CreateDelegationTokenResponse),
    create_partitions: CreatePartitions(CreatePartitionsRequest, CreatePartitionsResponse),
    create_topics: CreateTopics(CreateTopicsRequest, CreateTopicsResponse),
    delete_acls: DeleteAcls(DeleteAclsRequest, DeleteAclsResponse),
    delete_groups: DeleteGroups(DeleteGroupsRequest, DeleteGroupsResponse),
    delete_records: DeleteRecords(DeleteRecordsRequest, DeleteRecordsResponse),
    delete_share_group_offsets: DeleteShareGroupOffsets(DeleteShareGroupOffsetsRequest, DeleteShareGroupOffsetsResponse),
    delete_share_group_state: DeleteShareGroupState(DeleteShareGroupStateRequest, DeleteShareGroupStateResponse),
    delete_topics: DeleteTopics(DeleteTopicsRequest, DeleteTopicsResponse),
    describe_acls: DescribeAcls(DescribeAclsRequest, DescribeAclsResponse),
    describe_client_quotas: DescribeClientQuotas(DescribeClientQuotasRequest, DescribeClientQuotasResponse),
    describe_cluster: DescribeCluster(DescribeClusterRequest, DescribeClusterResponse),
    describe_configs: DescribeConfigs(DescribeConfigsRequest, DescribeConfigsResponse),
    describe_delegation_token: DescribeDelegationToken(DescribeDelegationTokenRequest, DescribeDelegationTokenResponse),
    describe_groups: DescribeGroups(DescribeGroupsRequest, DescribeGroupsResponse),
    describe_log_dirs: DescribeLogDirs(DescribeLogDirsRequest, DescribeLogDirsResponse),
    describe_producers: DescribeProducers(DescribeProducersRequest, DescribeProducersResponse),
    describe_quorum: DescribeQuorum(DescribeQuorumRequest, DescribeQuorumResponse),
    describe_share_group_offsets: DescribeShareGroupOffsets(DescribeShareGroupOffsetsRequest, DescribeShareGroupOffsetsResponse),
    describe_topic_partitions: DescribeTopicPartitions(DescribeTopicPartitionsRequest, DescribeTopicPartitionsResponse),
    describe_transactions: DescribeTransactions(DescribeTransactionsRequest, DescribeTransactionsResponse),
    describe_user_scram_credentials: DescribeUserScramCredentials(DescribeUserScramCredentialsRequest, DescribeUserScramCredentialsResponse),
    elect_leaders: ElectLeaders(ElectLeadersRequest, ElectLeadersResponse),
    end_txn: EndTxn(EndTxnRequest, EndTxnResponse),
    expire_delegation_token: ExpireDelegationToken(ExpireDelegationTokenRequest, ExpireDelegationTokenResponse),
    fetch: Fetch(FetchRequest, FetchResponse),
    find_coordinator: FindCoordinator(FindCoordinatorRequest, FindCoordinatorResponse),
    get_telemetry_subscriptions: GetTelemetrySubscriptions(GetTelemetrySubscriptionsRequest, GetTelemetrySubscriptionsResponse),
    heartbeat: Heartbeat(HeartbeatRequest, HeartbeatResponse),
    incremental_alter_configs: IncrementalAlterConfigs(IncrementalAlterConfigsRequest, IncrementalAlterConfigsResponse),
    init_producer_id: InitProducerId(InitProducerIdRequest, InitProducerIdResponse),
    initialize_share_group_state: InitializeShareGroupState(InitializeShareGroupStateRequest, InitializeShareGroupStateResponse),
    join_group: JoinGroup(JoinGroupRequest, JoinGroupResponse),
    leave_group: LeaveGroup(LeaveGroupRequest, LeaveGroupResponse),
    list_config_resources: ListConfigResources(ListConfigResourcesRequest, ListConfigResourcesResponse),
    list_groups: ListGroups(ListGroupsRequest, ListGroupsResponse),
    list_offsets: ListOffsets(ListOffsetsRequest, ListOffsetsResponse),
    list_partition_reassignments: ListPartitionReassignments(ListPartitionReassignmentsRequest, ListPartitionReassignmentsResponse),
    list_transactions: ListTransactions(ListTransactionsRequest, ListTransactionsResponse),
    metadata: Metadata(MetadataRequest, MetadataResponse),
    offset_commit: OffsetCommit(OffsetCommitRequest, OffsetCommitResponse),
    offset_delete: OffsetDelete(OffsetDeleteRequest, OffsetDeleteResponse),
    offset_fetch: OffsetFetch(OffsetFetchRequest, OffsetFetchResponse),
    offset_for_leader_epoch: OffsetForLeaderEpoch(OffsetForLeaderEpochRequest, OffsetForLeaderEpochResponse),
    produce: Produce(ProduceRequest, ProduceResponse),
    push_telemetry: PushTelemetry(PushTelemetryRequest, PushTelemetryResponse),
    read_share_group_state: ReadShareGroupState(ReadShareGroupStateRequest, ReadShareGroupStateResponse),
    read_share_group_state_summary: ReadShareGroupStateSummary(ReadShareGroupStateSummaryRequest, ReadShareGroupStateSummaryResponse),
    remove_raft_voter: RemoveRaftVoter(RemoveRaftVoterRequest, RemoveRaftVoterResponse),
    renew_delegation_token: RenewDelegationToken(RenewDelegationTokenRequest, RenewDelegationTokenResponse),
    sasl_authenticate: SaslAuthenticate(SaslAuthenticateRequest, SaslAuthenticateResponse),
    sasl_handshake: SaslHandshake(SaslHandshakeRequest, SaslHandshakeResponse),
    share_acknowledge: ShareAcknowledge(ShareAcknowledgeRequest, ShareAcknowledgeResponse),
    share_fetch: ShareFetch(ShareFetchRequest, ShareFetchResponse),
    share_group_describe: ShareGroupDescribe(ShareGroupDescribeRequest, ShareGroupDescribeResponse),
    share_group_heartbeat: ShareGroupHeartbeat(ShareGroupHeartbeatRequest, ShareGroupHeartbeatResponse),
    streams_group_describe: StreamsGroupDescribe(StreamsGroupDescribeRequest, StreamsGroupDescribeResponse),
    streams_group_heartbeat: StreamsGroupHeartbeat(StreamsGroupHeartbeatRequest, StreamsGroupHeartbeatResponse),
    streams_group_topology_description_update: StreamsGroupTopologyDescriptionUpdate(StreamsGroupTopologyDescriptionUpdateRequest, StreamsGroupTopologyDescriptionUpdateResponse),
    sync_group: SyncGroup(SyncGroupRequest, SyncGroupResponse),
    txn_offset_commit: TxnOffsetCommit(TxnOffsetCommitRequest, TxnOffsetCommitResponse),
    unregister_broker: UnregisterBroker(UnregisterBrokerRequest, UnregisterBrokerResponse),
    unregister_controller: UnregisterController(UnregisterControllerRequest, UnregisterControllerResponse),
    update_features: UpdateFeatures(UpdateFeaturesRequest, UpdateFeaturesResponse),
    write_share_group_state: WriteShareGroupState(WriteShareGroupStateRequest, WriteShareGroupStateResponse),
    write_txn_markers: WriteTxnMarkers(WriteTxnMarkersRequest, WriteTxnMarkersResponse),
}
