use kampa_metadata::Draft;
use kampa_protocol::BrokerId;
use kampa_protocol::messages::unregister_broker::{UnregisterBrokerRequest, UnregisterBrokerResponse};

use super::{Call, Refusal};

pub(super) async fn handle(call: &Call<'_>, request: UnregisterBrokerRequest) -> UnregisterBrokerResponse {
    let retire = move |draft: &mut Draft| Ok(draft.retire_broker(BrokerId(request.broker_id))?);
    let outcome = call.node.change(retire).await.unwrap_or_else(|error| Err(error.into()));
    let (error_code, error_message) = Refusal::fields(&outcome);
    UnregisterBrokerResponse { error_code, error_message, ..Default::default() }
}
