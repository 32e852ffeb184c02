use kampa_protocol::messages::describe_cluster::{
    DescribeClusterBroker, DescribeClusterRequest, DescribeClusterResponse,
};
use kampa_protocol::{BrokerId, ErrorCode};
use kampa_quorum::{MemberStatus, QuorumStatus};

use super::cluster::{self, Address};
use super::{Call, operations};
use crate::view::View;

const BROKERS: i8 = 1;
const CONTROLLERS: i8 = 2;

pub(super) async fn handle(call: &Call<'_>, request: DescribeClusterRequest) -> DescribeClusterResponse {
    let (view, quorum) = (call.node.view(), call.node.quorum.status().filter(|_| call.peer.is_at_controller));
    let refusal = |error_code, message: &str| DescribeClusterResponse {
        error_code,
        error_message: Some(message.into()),
        ..Default::default()
    };
    let (controller_id, brokers) = match (request.endpoint_type, quorum) {
        (BROKERS, None) => (call.controller_id(&view), brokers(call, &view, request.include_fenced_brokers)),
        (CONTROLLERS, Some(quorum)) => (BrokerId::to_wire(quorum.leader), controllers(call, quorum)),
        (BROKERS, Some(_)) => {
            let message = "This listener is a controller's; use bootstrap.controllers to reach it.";
            return refusal(ErrorCode::MISMATCHED_ENDPOINT_TYPE, message);
        }
        (CONTROLLERS, None) => {
            let message = "This listener is a broker's; use bootstrap.servers to reach it.";
            return refusal(ErrorCode::MISMATCHED_ENDPOINT_TYPE, message);
        }
        _ => return refusal(ErrorCode::UNSUPPORTED_ENDPOINT_TYPE, "Ask for brokers or for controllers."),
    };
    DescribeClusterResponse {
        endpoint_type: request.endpoint_type,
        cluster_id: cluster::cluster_id(&view).unwrap_or_default(),
        controller_id,
        brokers,
        cluster_authorized_operations: operations::if_asked(
            request.include_cluster_authorized_operations,
            operations::ON_CLUSTER,
        ),
        ..Default::default()
    }
}

fn brokers(call: &Call<'_>, view: &View, include_fenced: bool) -> Vec<DescribeClusterBroker> {
    let listed = view.image.brokers().filter(|broker| include_fenced || !broker.is_fenced());
    let brokers = listed.filter_map(|broker| {
        let (Address { id, host, port, rack }, is_fenced) = (call.address_of(broker)?, broker.is_fenced());
        Some(DescribeClusterBroker { broker_id: id, host, port, rack, is_fenced, ..Default::default() })
    });
    brokers.collect()
}

fn controllers(call: &Call<'_>, quorum: QuorumStatus) -> Vec<DescribeClusterBroker> {
    let controller = |MemberStatus { id, address, .. }| {
        let (host, port) = match id == call.node.id && (address.is_wildcard() || address.port == 0) {
            true => (call.peer.local.ip().to_string().into(), call.peer.local.port()),
            false => (address.host, address.port),
        };
        DescribeClusterBroker { broker_id: id.0, host, port: port.into(), ..Default::default() }
    };
    quorum.members.into_iter().map(controller).collect()
}
