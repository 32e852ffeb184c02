use std::time::{Duration, Instant};

use kampa_metadata::Sessions;
use kampa_protocol::BrokerId;

use crate::ids;

#[expect(clippy::disallowed_methods, reason = "any instant will do as the origin")]
fn started() -> (Sessions, impl Fn(u64) -> Instant) {
    let (mut sessions, start) = (Sessions::default(), Instant::now());
    sessions.forget_all(start);
    sessions.expect(start, ids(&[1, 2]));
    (sessions, move |millis| start + Duration::from_millis(millis))
}

#[test]
fn a_silent_broker_is_suspected_and_then_expires() {
    let (mut sessions, at) = started();
    for millis in (100..=1200).step_by(100) {
        sessions.heartbeat(BrokerId(1), at(millis));
        assert_eq!(sessions.suspects(at(millis)) == ids(&[2]), millis >= 200);
        assert_eq!(sessions.expired(at(millis)) == ids(&[2]), millis >= 1200);
    }
    sessions.forget(BrokerId(2));
    assert_eq!(sessions.expired(at(1300)), []);
    sessions.expect(at(1300), ids(&[1, 2]));
    assert_eq!([1400, 1500].map(|millis| sessions.suspects(at(millis))), [ids(&[1]), ids(&[1, 2])]);
}

#[test]
fn a_controller_that_overslept_blames_nobody() {
    let (mut sessions, at) = started();
    assert_eq!(sessions.expired(at(5000)), []);
    assert_eq!(sessions.suspects(at(5200)), ids(&[1, 2]));
}
