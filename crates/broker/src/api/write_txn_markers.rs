use kampa_protocol::ProducerId;
use kampa_protocol::batch::{Marker, Outcome};
use kampa_protocol::messages::write_txn_markers::{
    WritableTxnMarker, WritableTxnMarkerPartitionResult, WritableTxnMarkerResult, WritableTxnMarkerTopicResult,
    WriteTxnMarkersRequest, WriteTxnMarkersResponse,
};
use kampa_replication::Ending;

use super::Call;
use crate::transactions::markers;

/// This is how an operator aborts a transaction by hand. Kampa's coordinators have an API of their own.
pub(super) async fn handle(call: &Call<'_>, request: WriteTxnMarkersRequest) -> WriteTxnMarkersResponse {
    let mut markers = Vec::new();
    for marker in request.markers {
        markers.push(write(call, marker).await);
    }
    WriteTxnMarkersResponse { markers, ..Default::default() }
}

async fn write(call: &Call<'_>, wanted: WritableTxnMarker) -> WritableTxnMarkerResult {
    let ending = Ending {
        producer: ProducerId(wanted.producer_id),
        epoch: wanted.producer_epoch,
        marker: Marker {
            outcome: Outcome::from_wire(wanted.transaction_result),
            coordinator_epoch: wanted.coordinator_epoch,
        },
        bumps_epoch: wanted.transaction_version >= 2,
    };
    tracing::warn!("{} has asked by hand for a marker: {ending:?}", call.peer.remote);
    let mut topics = Vec::new();
    for topic in wanted.topics {
        let mut partitions = Vec::new();
        for partition_index in topic.partition_indexes {
            let error_code =
                markers::committed(call.node, markers::append(call.node, &topic.name, partition_index, None, ending))
                    .await;
            partitions.push(WritableTxnMarkerPartitionResult { partition_index, error_code, ..Default::default() });
        }
        topics.push(WritableTxnMarkerTopicResult { name: topic.name, partitions, ..Default::default() });
    }
    WritableTxnMarkerResult { producer_id: wanted.producer_id, topics, ..Default::default() }
}
