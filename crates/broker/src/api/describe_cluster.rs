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
    let listed = view.image.brokers().filter(|broker| request.include_fenced_brokers || !broker.is_fenced());
    let brokers = listed.filter_map(|broker| {
        let (Address { id, host, port, rack }, is_fenced) = (call.address_of(broker)?, broker.is_fenced());
        Some(DescribeClusterBroker { broker_id: id, host, port, rack, is_fenced, ..Default::default() })
    });
    DescribeClusterResponse {
        cluster_id: cluster::cluster_id(&view).unwrap_or_default(),
        controller_id: call.node.id.0,
        brokers: brokers.collect(),
        cluster_authorized_operations: operations::if_asked(
            request.include_cluster_authorized_operations,
            operations::ON_CLUSTER,
        ),
        ..Default::default()
    }
}
