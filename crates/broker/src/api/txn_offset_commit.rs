use kampa_coordinator::transactions::Producer;
use kampa_protocol::messages::offset_commit::{
    OffsetCommitRequest, OffsetCommitRequestPartition, OffsetCommitRequestTopic, OffsetCommitResponse,
    OffsetCommitResponsePartition, OffsetCommitResponseTopic,
};
use kampa_protocol::messages::txn_offset_commit::{
    TxnOffsetCommitRequest, TxnOffsetCommitRequestPartition, TxnOffsetCommitRequestTopic, TxnOffsetCommitResponse,
    TxnOffsetCommitResponsePartition, TxnOffsetCommitResponseTopic,
};
use kampa_protocol::{ErrorCode, ProducerId};

use super::refusal::WireError;
use super::{Call, offset_commit};
use crate::transactions::confirm::{self, Claim};

pub(super) async fn handle(call: &Call<'_>, request: TxnOffsetCommitRequest) -> TxnOffsetCommitResponse {
    let claim = Claim {
        transactional_id: &request.transactional_id,
        producer: Producer { id: ProducerId(request.producer_id), epoch: request.producer_epoch },
        adds: call.version() >= 5,
    };
    let mut commit = OffsetCommitRequest {
        group_id: request.group_id,
        generation_id_or_member_epoch: request.generation_id_or_member_epoch,
        member_id: request.member_id,
        group_instance_id: request.group_instance_id,
        topics: request.topics.into_iter().map(as_plain).collect(),
        ..Default::default()
    };
    let mut topics = offset_commit::sift(&call.node.view(), call.version() >= 6, &mut commit);
    if !commit.topics.is_empty() {
        offset_commit::fill_in(&mut topics, commit_in(call, &claim, &commit).await);
    }
    TxnOffsetCommitResponse { topics: topics.into_iter().map(as_transactional).collect(), ..Default::default() }
}

async fn commit_in(
    call: &Call<'_>,
    claim: &Claim<'_>,
    request: &OffsetCommitRequest,
) -> Result<OffsetCommitResponse, ErrorCode> {
    let coordinator = call.node.groups.coordinator(&request.group_id).map_err(|error| error.code())?;
    let permit =
        confirm::permits(call.node, claim, &[coordinator.partition()]).await.remove(0).map_err(|code| match code {
            ErrorCode::NOT_LEADER_OR_FOLLOWER => ErrorCode::NOT_COORDINATOR,
            // Older clients would give up on the first, and do not know the second.
            ErrorCode::CONCURRENT_TRANSACTIONS if !claim.adds => ErrorCode::COORDINATOR_NOT_AVAILABLE,
            ErrorCode::TRANSACTION_ABORTABLE if call.version() < 4 => ErrorCode::INVALID_TXN_STATE,
            code => code,
        })?;
    coordinator
        .commit_in_transaction(permit, request)
        .await
        .map_err(|error| error.code())?
        .map_err(|error| error.code())
}

fn as_plain(
    TxnOffsetCommitRequestTopic { name, topic_id, partitions, .. }: TxnOffsetCommitRequestTopic,
) -> OffsetCommitRequestTopic {
    let partition = |it: TxnOffsetCommitRequestPartition| OffsetCommitRequestPartition {
        partition_index: it.partition_index,
        committed_offset: it.committed_offset,
        committed_leader_epoch: it.committed_leader_epoch,
        committed_metadata: it.committed_metadata,
        ..Default::default()
    };
    OffsetCommitRequestTopic {
        name,
        topic_id,
        partitions: partitions.into_iter().map(partition).collect(),
        ..Default::default()
    }
}

fn as_transactional(
    OffsetCommitResponseTopic { name, topic_id, partitions, .. }: OffsetCommitResponseTopic,
) -> TxnOffsetCommitResponseTopic {
    let partition = |OffsetCommitResponsePartition { partition_index, error_code, .. }| {
        TxnOffsetCommitResponsePartition { partition_index, error_code, ..Default::default() }
    };
    TxnOffsetCommitResponseTopic {
        name,
        topic_id,
        partitions: partitions.into_iter().map(partition).collect(),
        ..Default::default()
    }
}
