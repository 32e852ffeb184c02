use kampa_protocol::ErrorCode;
use kampa_protocol::messages::describe_cluster::{
    DescribeClusterBroker, DescribeClusterRequest, DescribeClusterResponse,
};

use super::cluster::{self, Address};
use super::{Call, operations};

const BROKERS: i8 = 1;
const CONTROLLERS: i8 = 2;

pub(super) async fn handle(call: &Call<'_>, request: DescribeClusterRequest) -> DescribeClusterResponse {
    if request.endpoint_type != BROKERS {
        let error_code = match request.endpoint_type {
            CONTROLLERS => ErrorCode::MISMATCHED_ENDPOINT_TYPE,
            _ => ErrorCode::UNSUPPORTED_ENDPOINT_TYPE,
        };
        let error_message = Some("This listener is a broker's; use bootstrap.servers to reach it.".into());
        return DescribeClusterResponse { error_code, error_message, ..Default::default() };
    }
    let view = call.node.view();
    let broker = |Address { id, host, port, rack }| DescribeClusterBroker {
        broker_id: id,
        host,
        port,
        rack,
        ..Default::default()
    };
    DescribeClusterResponse {
        cluster_id: cluster::cluster_id(&view).unwrap_or_default(),
        controller_id: call.node.id.0,
        brokers: call.addresses(&view).map(broker).collect(),
        cluster_authorized_operations: operations::if_asked(
            request.include_cluster_authorized_operations,
            operations::ON_CLUSTER,
        ),
        ..Default::default()
    }
}
