//! Frames of whichever API, as a proxy meets them. Kafka's own bytes for each are tried in `kampa-interop`.

use bytes::Bytes;
use kampa_protocol::any::{AnyRequest, AnyResponse, RequestBody, ResponseBody};
use kampa_protocol::messages::api_versions::{ApiVersionsRequest, ApiVersionsResponse};
use kampa_protocol::messages::heartbeat::HeartbeatRequest;
use kampa_protocol::{ApiKey, Encoder, ErrorCode, UnknownTags, frame};

fn framed(write: impl FnOnce(&mut Encoder)) -> Bytes {
    let mut encoder = Encoder::new();
    write(&mut encoder);
    encoder.take().0.slice(frame::PREFIX_LEN..)
}

#[test]
fn tags_of_any_number_survive_in_the_header_and_the_message() {
    let mut tags = UnknownTags::default();
    for tag in [0, 127, 128, 1 << 31, u32::MAX] {
        tags.insert(tag, &tag.to_be_bytes());
    }
    let body = RequestBody::Heartbeat(HeartbeatRequest { unknown_tags: tags.clone(), ..Default::default() });
    let request = AnyRequest { api_version: 4, correlation_id: 1, client_id: None, header_tags: tags, body };
    assert_eq!(AnyRequest::decode(framed(|encoder| request.encode(encoder))), Ok(request));
}

#[test]
fn the_refusal_of_an_api_versions_request_is_read_and_written_in_version_0() {
    let refusal = ApiVersionsResponse { error_code: ErrorCode::UNSUPPORTED_VERSION, ..Default::default() };
    let bytes = framed(|encoder| frame::write_response::<ApiVersionsRequest>(encoder, 1, 0, &refusal));
    for asked in [4, 99] {
        let response = AnyResponse::decode(bytes.clone(), ApiKey::API_VERSIONS, asked).unwrap();
        assert_eq!(framed(|encoder| response.encode(encoder)), bytes);
        assert_eq!(response.body, ResponseBody::ApiVersions(refusal.clone()));
    }
}

#[test]
fn an_api_that_clients_do_not_have_is_named() {
    let error = AnyRequest::decode(Bytes::from_static(&[0, 52, 0, 0, 0, 0, 0, 1, 0, 0])).unwrap_err();
    let expected = "cannot read RequestHeader.api_key: Vote is not an API that Kafka 4.4 offers to clients";
    assert_eq!(error.to_string(), expected);
}

/// Mostly the small numbers that lengths are, so that reading gets far, and some of every extreme.
fn noise(rng: &mut fastrand::Rng) -> Vec<u8> {
    let byte = |rng: &mut fastrand::Rng| match rng.u8(..24) {
        0 => rng.u8(..),
        1 => [0x7f, 0x80, 0xff][rng.usize(..3)],
        2..12 => rng.u8(..3),
        _ => 0,
    };
    (0..rng.usize(..200)).map(|_| byte(rng)).collect()
}

#[test]
fn noise_is_refused_or_read_as_something_that_survives_a_round_trip() {
    let mut read = 0;
    for (&key, version) in ApiKey::ALL.iter().flat_map(|key| (-1..20).map(move |version: i16| (key, version))) {
        let seed = u64::from(key.0.cast_unsigned()) << 16 | u64::from(version.cast_unsigned());
        let mut rng = fastrand::Rng::with_seed(seed);
        for _ in 0..if key.versions().is_some_and(|known| known.contains(&version)) { 150 } else { 1 } {
            let header = [key.0.to_be_bytes(), version.to_be_bytes(), [0; 2], [0; 2], [0; 2]].concat();
            // Bytes are compared, since a quota can be NaN.
            if let Ok(request) = AnyRequest::decode([header, noise(&mut rng)].concat().into()) {
                let bytes = framed(|encoder| request.encode(encoder));
                let again = AnyRequest::decode(bytes.clone()).unwrap();
                assert_eq!(framed(|encoder| again.encode(encoder)), bytes, "{key} version {version}");
                read += 1;
            }
            if let Ok(response) = AnyResponse::decode(noise(&mut rng).into(), key, version) {
                let bytes = framed(|encoder| response.encode(encoder));
                let again = AnyResponse::decode(bytes.clone(), key, version).unwrap();
                assert_eq!(framed(|encoder| again.encode(encoder)), bytes, "{key} version {version}");
                // A proxy may also set a version that the API lacks.
                framed(|encoder| AnyResponse { api_version: rng.i16(..), ..again }.encode(encoder));
                read += 1;
            }
        }
    }
    assert!(read > 5000, "only {read} were read, so the noise does not get far enough");
}
