use kampa_protocol::messages::consumer_group_describe::{
    ConsumerGroupDescribeRequest, ConsumerGroupDescribeResponse, DescribedGroup,
};

use super::refusal::WireError;
use super::{Call, keep_first, operations};

pub(super) async fn handle(
    call: &Call<'_>,
    mut request: ConsumerGroupDescribeRequest,
) -> ConsumerGroupDescribeResponse {
    keep_first(&mut request.group_ids, Clone::clone);
    let mut groups = Vec::with_capacity(request.group_ids.len());
    for group_id in request.group_ids {
        let mut group = match call.in_group(&group_id, |shard, _, _| shard.describe_consumer_group(&group_id)).await {
            Ok(group) => group,
            Err(error) => DescribedGroup { error_code: error.code(), group_id, ..Default::default() },
        };
        group.authorized_operations = operations::on_group(request.include_authorized_operations, group.error_code);
        groups.push(group);
    }
    ConsumerGroupDescribeResponse { groups, ..Default::default() }
}
