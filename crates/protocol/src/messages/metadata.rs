//! Metadata: the brokers, and where the partitions of some or all topics live.

use crate::{ApiKey, ErrorCode, NodeIds, Request, Str, Uuid, messages};

impl Request for MetadataRequest {
    const KEY: ApiKey = ApiKey::METADATA;
    type Response = MetadataResponse;
}

messages! {
    pub struct MetadataRequest(versions 0..=13, flexible 9..) {
        /// `None` means all topics, and so does an empty list in version 0.
        topics: Option<Vec<MetadataRequestTopic>> [0.., nullable 1..] = Some(Vec::new()),
        allow_auto_topic_creation: bool [4..] = true,
        include_cluster_authorized_operations: bool [8..=10],
        include_topic_authorized_operations: bool [8..],
    }

    pub struct MetadataRequestTopic {
        topic_id: Uuid [10..],
        name: Option<Str> [0.., nullable 10..] = Some(Str::default()),
    }

    pub struct MetadataResponse(versions 0..=13, flexible 9..) {
        throttle_time_ms: i32 [3..],
        brokers: Vec<MetadataResponseBroker>,
        cluster_id: Option<Str> [2..],
        controller_id: i32 [1..] = -1,
        topics: Vec<MetadataResponseTopic>,
        cluster_authorized_operations: i32 [8..=10] = i32::MIN,
        error_code: ErrorCode [13..],
        // Kampa's own, from a controller's listener: the path in the brokers' `zookeeper.connect`.
        #[doc(hidden)]
        chroot: Str [9.., tag 10000],
    }

    pub struct MetadataResponseBroker {
        node_id: i32,
        host: Str,
        port: i32,
        rack: Option<Str> [1..],
    }

    pub struct MetadataResponseTopic {
        error_code: ErrorCode,
        name: Option<Str> [0.., nullable 12..] = Some(Str::default()),
        topic_id: Uuid [10..],
        is_internal: bool [1..],
        partitions: Vec<MetadataResponsePartition>,
        topic_authorized_operations: i32 [8..] = i32::MIN,
        // Kampa's own.
        #[doc(hidden)]
        is_marked_for_deletion: bool [9.., tag 10000],
    }

    pub struct MetadataResponsePartition {
        error_code: ErrorCode,
        partition_index: i32,
        leader_id: i32,
        leader_epoch: i32 [7..] = -1,
        replica_nodes: NodeIds,
        isr_nodes: NodeIds,
        offline_replicas: NodeIds [5..],
    }
}
