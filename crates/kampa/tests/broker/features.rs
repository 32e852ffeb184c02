//! Feature levels.

use kampa_protocol::ErrorCode;
use kampa_protocol::messages::api_versions::ApiVersionsRequest;
use kampa_protocol::messages::consumer_group_heartbeat::ConsumerGroupHeartbeatRequest;
use kampa_protocol::messages::update_features::*;

use crate::fixture::*;

const UPGRADE: i8 = 1;
const DOWNGRADE: i8 = 2;

fn levels(broker: &mut Broker) -> String {
    let finalized = broker.call(4, &ApiVersionsRequest::default()).finalized_features;
    finalized.iter().map(|it| format!("{}={} ", it.name, it.max_version_level)).collect()
}

fn update(broker: &mut Broker, validate_only: bool, updates: &[(&str, i16, i8)]) -> ErrorCode {
    let key = |&(name, max_version_level, upgrade_type): &(&str, _, _)| FeatureUpdateKey {
        feature: name.into(),
        max_version_level,
        upgrade_type,
        ..default()
    };
    broker
        .call(
            2,
            &UpdateFeaturesRequest { feature_updates: updates.iter().map(key).collect(), validate_only, ..default() },
        )
        .error_code
}

#[test]
fn levels_start_at_their_highest_and_change_all_together_and_for_good() {
    let mut broker = Broker::start("");
    let lower = ("transaction.version", 1, DOWNGRADE);
    assert_eq!(update(&mut broker, true, &[lower]), ErrorCode::NONE);
    for bad in [("group.version", 0, UPGRADE), ("group.version", 2, UPGRADE), ("share.version", 1, UPGRADE)] {
        assert_eq!(update(&mut broker, false, &[lower, bad]), ErrorCode::INVALID_UPDATE_VERSION, "{bad:?}");
    }
    assert_eq!(levels(&mut broker), "group.version=1 transaction.version=2 ");

    assert_eq!(update(&mut broker, false, &[lower, ("group.version", 0, DOWNGRADE)]), ErrorCode::NONE);
    broker.restart(Stop::Kill);
    assert_eq!(levels(&mut broker), "transaction.version=1 ");
    let heartbeat = ConsumerGroupHeartbeatRequest { group_id: GROUP.into(), ..default() };
    assert_eq!(broker.call(1, &heartbeat).error_code, ErrorCode::UNSUPPORTED_VERSION);
}
