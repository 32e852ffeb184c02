//! DescribeCluster: the cluster's id and its brokers or controllers, without any topics.

use crate::{ApiKey, ErrorCode, Request, Str, messages};

impl Request for DescribeClusterRequest {
    const KEY: ApiKey = ApiKey::DESCRIBE_CLUSTER;
    type Response = DescribeClusterResponse;
}

messages! {
    pub struct DescribeClusterRequest(versions 0..=2, flexible 0..) {
        include_cluster_authorized_operations: bool,
        /// 1 for brokers, and 2 for controllers.
        endpoint_type: i8 [1..] = 1,
        include_fenced_brokers: bool [2..],
    }

    pub struct DescribeClusterResponse(versions 0..=2, flexible 0..) {
        throttle_time_ms: i32,
        error_code: ErrorCode,
        error_message: Option<Str>,
        endpoint_type: i8 [1..] = 1,
        cluster_id: Str,
        controller_id: i32 = -1,
        brokers: Vec<DescribeClusterBroker>,
        cluster_authorized_operations: i32 = i32::MIN,
    }

    pub struct DescribeClusterBroker {
        broker_id: i32,
        host: Str,
        port: i32,
        rack: Option<Str>,
        is_fenced: bool [2..],
    }
}
