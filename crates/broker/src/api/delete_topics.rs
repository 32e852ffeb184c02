use std::sync::Arc;

use kampa_metadata::{Draft, Topic};
use kampa_protocol::messages::delete_topics::{
    DeletableTopicResult, DeleteTopicState, DeleteTopicsRequest, DeleteTopicsResponse, Deletion,
};
use kampa_protocol::{ErrorCode, Str, Uuid};
use kampa_replication::PartitionError;

use super::{Call, Refusal, keep_first};

pub(super) async fn handle(call: &Call<'_>, request: DeleteTopicsRequest) -> DeleteTopicsResponse {
    let named = |name: Str| DeleteTopicState { name: Some(name), ..Default::default() };
    let mut wanted: Vec<_> = request.topic_names.into_iter().map(named).chain(request.topics).collect();
    let repeated = keep_first(&mut wanted, |topic| (topic.name.clone(), topic.topic_id));
    let enabled = call.node.view().config.broker.delete_topic_enable;
    let deletion = match Deletion::from_wire(request.deletion) {
        Some(Deletion::Mark) if enabled => Some(Deletion::Plain),
        asked => asked,
    };
    let admit = |topic: &DeleteTopicState| {
        let deletion =
            deletion.ok_or_else(|| Refusal::invalid_request("This build knows no such kind of deletion."))?;
        if deletion == Deletion::Plain && !enabled {
            let code = if call.version() < 3 { ErrorCode::INVALID_REQUEST } else { ErrorCode::TOPIC_DELETION_DISABLED };
            Err(Refusal::new(code, "Topic deletion is disabled; set delete.topic.enable=true."))
        } else if repeated.contains(&(topic.name.clone(), topic.topic_id)) {
            Err(Refusal::invalid_request("Duplicate topic."))
        } else {
            Ok((topic.clone(), deletion))
        }
    };
    let outcomes = call.decide_each(wanted.iter().map(admit).collect(), false, delete).await;
    for Topic { name, .. } in outcomes.iter().flatten().map(Arc::as_ref) {
        match deletion {
            Some(Deletion::Mark) => tracing::info!("topic {name} will be deleted once delete.topic.enable is true"),
            Some(Deletion::Unmark) => tracing::info!("topic {name} is not marked for deletion any more"),
            _ => tracing::info!("deleted topic {name}"),
        }
    }
    let result = |(wanted, outcome): (DeleteTopicState, Result<Arc<Topic>, Refusal>)| {
        let (error_code, error_message) = Refusal::fields(&outcome);
        let (name, topic_id) =
            outcome.map_or((wanted.name, wanted.topic_id), |topic| (Some(topic.name.clone()), topic.id));
        DeletableTopicResult { name, topic_id, error_code, error_message, ..Default::default() }
    };
    DeleteTopicsResponse { responses: wanted.into_iter().zip(outcomes).map(result).collect(), ..Default::default() }
}

fn delete(draft: &mut Draft, (wanted, deletion): (DeleteTopicState, Deletion)) -> Result<Arc<Topic>, Refusal> {
    let topic = match (wanted.name, wanted.topic_id) {
        (Some(name), Uuid::ZERO) => draft.topic(&name)?,
        (None, Uuid::ZERO) | (Some(_), _) => {
            return Err(Refusal::invalid_request("Give either a topic's name or its id."));
        }
        (None, id) => draft.image().topic_by_id(id).cloned().ok_or(PartitionError::UnknownTopicId)?,
    };
    match deletion {
        Deletion::Plain | Deletion::Force => draft.delete_topic(&topic),
        Deletion::Mark | Deletion::Unmark => draft.mark_for_deletion(&topic, deletion == Deletion::Mark),
    }
    Ok(topic)
}
