//! How a node that is not a voter learns of the metadata.

use std::time::Duration;

use kampa_metadata::{ClusterImage, Record};
use kampa_protocol::Uuid;
use tokio::sync::watch;

use crate::QuorumError;
use crate::link::Link;
use crate::rpc::Follow;
use crate::service::FOLLOW_WAIT;

/// Time for a large snapshot. A controller that has been replaced is given up on sooner.
const PATIENCE: Duration = FOLLOW_WAIT.saturating_mul(10);

/// Publishes each newer image. With no controller, the last one simply stands.
pub(crate) async fn follow(mut link: Link, cluster: Option<Uuid>, images: &watch::Sender<ClusterImage>) -> QuorumError {
    let mut image = ClusterImage::default();
    loop {
        let follow = Follow {
            cluster: image.cluster_id().or(cluster).unwrap_or_default(),
            after: image.version() as i64,
            ..Default::default()
        };
        let answer = link.ask(&follow, PATIENCE).await;
        if answer.error_code.is_error() {
            return QuorumError::Refused(answer.message);
        }
        if answer.version as u64 > image.version() {
            let records = match Record::decode_all(answer.body) {
                Ok(records) => records,
                Err(error) => return QuorumError::stopped(error),
            };
            if answer.is_snapshot {
                image = ClusterImage::default();
            }
            image.replay(answer.version as u64, &records);
            images.send_replace(image.clone());
        }
    }
}
