use kampa_protocol::BrokerId;
use kampa_protocol::messages::remove_raft_voter::{RemoveRaftVoterRequest, RemoveRaftVoterResponse};

use super::{Call, Refusal};

pub(super) async fn handle(call: &Call<'_>, request: RemoveRaftVoterRequest) -> RemoveRaftVoterResponse {
    let remove = async {
        call.check_cluster(request.cluster_id)?;
        Ok(call.node.quorum.remove_voter(BrokerId(request.voter_id), request.voter_directory_id).await?)
    };
    let (error_code, error_message) = Refusal::fields(&remove.await);
    RemoveRaftVoterResponse { error_code, error_message, ..Default::default() }
}
