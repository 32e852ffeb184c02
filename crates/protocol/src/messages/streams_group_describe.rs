//! StreamsGroupDescribe: the topologies, members and tasks of Kafka Streams groups.

pub use super::streams_group_heartbeat::{Endpoint, KeyValue, TaskIds, TaskOffset, TopicInfo};
pub use super::streams_group_topology_description_update::TopologyDescription;
use crate::{ApiKey, ErrorCode, Request, Str, messages};

impl Request for StreamsGroupDescribeRequest {
    const KEY: ApiKey = ApiKey::STREAMS_GROUP_DESCRIBE;
    type Response = StreamsGroupDescribeResponse;
}

messages! {
    pub struct StreamsGroupDescribeRequest(versions 0..=1, flexible 0..) {
        group_ids: Vec<Str>,
        include_authorized_operations: bool,
        include_topology_description: bool [1..],
    }

    pub struct StreamsGroupDescribeResponse(versions 0..=1, flexible 0..) {
        throttle_time_ms: i32,
        groups: Vec<DescribedGroup>,
    }

    pub struct DescribedGroup {
        error_code: ErrorCode,
        error_message: Option<Str>,
        group_id: Str,
        group_state: Str,
        group_epoch: i32,
        assignment_epoch: i32,
        topology: Option<Topology>,
        members: Vec<Member>,
        authorized_operations: i32 = i32::MIN,
        topology_description: Option<TopologyDescription> [1..],
        topology_description_status: i8 [1..],
        assignor_name: Option<Str> [1..],
    }

    pub struct Topology {
        epoch: i32,
        subtopologies: Option<Vec<Subtopology>>,
    }

    pub struct Subtopology {
        subtopology_id: Str,
        source_topics: Vec<Str>,
        repartition_sink_topics: Vec<Str>,
        state_changelog_topics: Vec<TopicInfo>,
        repartition_source_topics: Vec<TopicInfo>,
    }

    pub struct Member {
        member_id: Str,
        member_epoch: i32,
        instance_id: Option<Str>,
        rack_id: Option<Str>,
        client_id: Str,
        client_host: Str,
        topology_epoch: i32,
        process_id: Str,
        user_endpoint: Option<Endpoint>,
        client_tags: Vec<KeyValue>,
        task_offsets: Vec<TaskOffset>,
        task_end_offsets: Vec<TaskOffset>,
        assignment: Assignment,
        target_assignment: Assignment,
        is_classic: bool,
    }

    pub struct Assignment {
        active_tasks: Vec<TaskIds>,
        standby_tasks: Vec<TaskIds>,
        warmup_tasks: Vec<TaskIds>,
    }
}
