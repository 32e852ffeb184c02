use kampa_protocol::messages::remove_raft_voter::{RemoveRaftVoterRequest, RemoveRaftVoterResponse};
use kampa_protocol::{BrokerId, ErrorCode};

use super::{Call, Refusal, cluster};

pub(super) async fn handle(call: &Call<'_>, request: RemoveRaftVoterRequest) -> RemoveRaftVoterResponse {
    let outcome = match (request.cluster_id, cluster::cluster_id(&call.node.view())) {
        (Some(named), Some(ours)) if named != ours => {
            let message = format!("This is cluster {ours}, and the request names another; check the address.");
            Err(Refusal::new(ErrorCode::INCONSISTENT_CLUSTER_ID, message))
        }
        _ => {
            let removal = call.node.quorum.remove_voter(BrokerId(request.voter_id), request.voter_directory_id);
            removal.await.map_err(Refusal::from)
        }
    };
    let (error_code, error_message) = Refusal::fields(&outcome);
    RemoveRaftVoterResponse { error_code, error_message, ..Default::default() }
}
