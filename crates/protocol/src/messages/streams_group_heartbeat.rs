//! StreamsGroupHeartbeat: join, stay in or leave a Kafka Streams group, whose broker assigns the tasks (KIP-1071).

use crate::{ApiKey, ErrorCode, Request, Str, messages};

impl Request for StreamsGroupHeartbeatRequest {
    const KEY: ApiKey = ApiKey::STREAMS_GROUP_HEARTBEAT;
    type Response = StreamsGroupHeartbeatResponse;
}

messages! {
    /// A field that is `None` or -1 has not changed since the member's last heartbeat.
    pub struct StreamsGroupHeartbeatRequest(versions 0..=1, flexible 0..) {
        group_id: Str,
        member_id: Str,
        /// 0 to join, -1 to leave, and -2 for a static member that will come back.
        member_epoch: i32,
        endpoint_information_epoch: i32,
        instance_id: Option<Str>,
        rack_id: Option<Str>,
        rebalance_timeout_ms: i32 = -1,
        topology: Option<Topology>,
        active_tasks: Option<Vec<TaskIds>>,
        standby_tasks: Option<Vec<TaskIds>>,
        warmup_tasks: Option<Vec<TaskIds>>,
        process_id: Option<Str>,
        user_endpoint: Option<Endpoint>,
        client_tags: Option<Vec<KeyValue>>,
        task_offsets: Option<Vec<TaskOffset>>,
        task_end_offsets: Option<Vec<TaskOffset>>,
        shutdown_application: bool,
    }

    pub struct Topology {
        epoch: i32,
        subtopologies: Vec<Subtopology>,
    }

    pub struct Subtopology {
        subtopology_id: Str,
        source_topics: Vec<Str>,
        source_topic_regex: Vec<Str>,
        state_changelog_topics: Vec<TopicInfo>,
        repartition_sink_topics: Vec<Str>,
        repartition_source_topics: Vec<TopicInfo>,
        copartition_groups: Vec<CopartitionGroup>,
    }

    /// Topics that must be partitioned alike, as indexes into the subtopology's lists of the same names.
    pub struct CopartitionGroup {
        source_topics: Vec<i16>,
        source_topic_regex: Vec<i16>,
        repartition_source_topics: Vec<i16>,
    }

    pub struct TopicInfo {
        name: Str,
        partitions: i32,
        replication_factor: i16,
        topic_configs: Vec<KeyValue>,
    }

    pub struct KeyValue {
        key: Str,
        value: Str,
    }

    pub struct TaskIds {
        subtopology_id: Str,
        partitions: Vec<i32>,
    }

    pub struct TaskOffset {
        subtopology_id: Str,
        partition: i32,
        offset: i64,
    }

    /// Where an instance of the application answers queries.
    pub struct Endpoint {
        host: Str,
        port: u16,
    }

    pub struct StreamsGroupHeartbeatResponse(versions 0..=1, flexible 0..) {
        throttle_time_ms: i32,
        error_code: ErrorCode,
        error_message: Option<Str>,
        member_id: Str,
        member_epoch: i32,
        heartbeat_interval_ms: i32,
        acceptable_recovery_lag_legacy: i32 [0],
        task_offset_interval_ms: i32,
        acceptable_recovery_lag: i64 [1..] = -1,
        status: Option<Vec<Status>> = Some(Vec::new()),
        active_tasks: Option<Vec<TaskIds>>,
        standby_tasks: Option<Vec<TaskIds>>,
        warmup_tasks: Option<Vec<TaskIds>>,
        topology_description_required: bool [1..],
        endpoint_information_epoch: i32,
        partitions_by_user_endpoint: Option<Vec<EndpointToPartitions>>,
    }

    pub struct Status {
        status_code: i8,
        status_detail: Str,
    }

    pub struct EndpointToPartitions {
        user_endpoint: Endpoint,
        active_partitions: Vec<TopicPartition>,
        standby_partitions: Vec<TopicPartition>,
    }

    pub struct TopicPartition {
        topic: Str,
        partitions: Vec<i32>,
    }
}
