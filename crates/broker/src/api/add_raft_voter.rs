use kampa_protocol::BrokerId;
use kampa_protocol::messages::add_raft_voter::{AddRaftVoterRequest, AddRaftVoterResponse};

use super::{Call, Refusal};

/// The controller itself has told the quorum of its directory and its address, so the request's go unread.
pub(super) async fn handle(call: &Call<'_>, request: AddRaftVoterRequest) -> AddRaftVoterResponse {
    let add = async {
        call.check_cluster(request.cluster_id)?;
        Ok(call.node.quorum.add_voter(BrokerId(request.voter_id)).await?)
    };
    let (error_code, error_message) = Refusal::fields(&add.await);
    AddRaftVoterResponse { error_code, error_message, ..Default::default() }
}
