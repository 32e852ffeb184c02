//! StreamsGroupTopologyDescriptionUpdate: give a Kafka Streams group's broker the graph of its processors.

use crate::{ApiKey, ErrorCode, Request, Str, messages};

impl Request for StreamsGroupTopologyDescriptionUpdateRequest {
    const KEY: ApiKey = ApiKey::STREAMS_GROUP_TOPOLOGY_DESCRIPTION_UPDATE;
    type Response = StreamsGroupTopologyDescriptionUpdateResponse;
}

messages! {
    pub struct StreamsGroupTopologyDescriptionUpdateRequest(versions 0..=0, flexible 0..) {
        group_id: Str,
        member_id: Str,
        topology_epoch: i32,
        topology_description: TopologyDescription,
    }

    pub struct TopologyDescription {
        subtopologies: Vec<TopologyDescriptionSubtopology>,
        global_stores: Vec<TopologyDescriptionGlobalStore>,
    }

    pub struct TopologyDescriptionSubtopology {
        subtopology_id: Str,
        nodes: Vec<TopologyDescriptionNode>,
    }

    pub struct TopologyDescriptionGlobalStore {
        source: TopologyDescriptionNode,
        processor: TopologyDescriptionNode,
    }

    pub struct TopologyDescriptionNode {
        name: Str,
        node_type: i8,
        source_topics: Vec<Str>,
        sink_topic: Option<Str>,
        stores: Vec<Str>,
        successors: Vec<Str>,
    }

    pub struct StreamsGroupTopologyDescriptionUpdateResponse(versions 0..=0, flexible 0..) {
        throttle_time_ms: i32,
        error_code: ErrorCode,
        error_message: Option<Str>,
    }
}
