use kampa_protocol::messages::describe_groups::{DescribeGroupsRequest, DescribeGroupsResponse, DescribedGroup};

use super::refusal::WireError;
use super::{Call, keep_first, operations};

pub(super) async fn handle(call: &Call<'_>, mut request: DescribeGroupsRequest) -> DescribeGroupsResponse {
    keep_first(&mut request.groups, Clone::clone);
    let mut groups = Vec::with_capacity(request.groups.len());
    for group_id in request.groups {
        let described = call.in_group(&group_id, |shard, _, _| shard.describe(call.version(), &group_id)).await;
        let group = described.unwrap_or_else(|error| DescribedGroup {
            error_code: error.code(),
            group_id,
            ..Default::default()
        });
        let authorized_operations = operations::on_group(request.include_authorized_operations, group.error_code);
        groups.push(DescribedGroup { authorized_operations, ..group });
    }
    DescribeGroupsResponse { groups, ..Default::default() }
}
