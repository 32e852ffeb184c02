//! Requests and responses of every API. What is read is written again, and nothing changes on a second trip.
//!
//! An input is 0 and a request, or 1, an API key, a version and a response.

use bytes::{Buf, Bytes, BytesMut};
use kampa_protocol::any::{AnyRequest, AnyResponse};
use kampa_protocol::{ApiKey, DecodeError, Encoder, frame};

use crate::Verdict;

pub(crate) fn run(mut input: &[u8]) -> Verdict {
    if input.try_get_u8()? % 2 == 0 {
        return round_trip(input, AnyRequest::decode, AnyRequest::encode);
    }
    let (key, version) = (ApiKey(input.try_get_i16()?), input.try_get_i16()?);
    round_trip(input, |frame| AnyResponse::decode(frame, key, version), AnyResponse::encode)
}

fn round_trip<M: std::fmt::Debug + PartialEq>(
    input: &[u8],
    decode: impl Fn(Bytes) -> Result<M, DecodeError>,
    encode: fn(&M, &mut Encoder),
) -> Verdict {
    let write = |message: &M| {
        let mut encoder = Encoder::new();
        encode(message, &mut encoder);
        let mut stream = BytesMut::from(encoder.bytes());
        let mut short = BytesMut::from(&stream[..stream.len() - 1]);
        assert_eq!(frame::split(&mut short, usize::MAX), Ok(None), "a frame is taken only once it is whole");
        let frame = frame::split(&mut stream, usize::MAX).unwrap().unwrap();
        assert!(stream.is_empty(), "the size prefix counts the whole frame");
        frame
    };
    let message = decode(Bytes::copy_from_slice(input))?;
    let written = write(&message);
    let again = decode(written.clone()).expect("what was written can be read");
    assert_eq!(write(&again), written);
    // A quota can be NaN, which equals nothing.
    assert!(again == message || format!("{again:?}") == format!("{message:?}"), "{message:?} became {again:?}");
    Ok(())
}

/// Runs of small numbers pass for lengths, counts and tags, so they make a message of nearly every version.
pub(crate) fn seeds() -> Vec<Vec<u8>> {
    let mut seeds = Vec::new();
    for &key in ApiKey::ALL {
        for version in key.versions().into_iter().flatten() {
            let api = [key.0.to_be_bytes(), version.to_be_bytes()].concat();
            for head in [[&[0], &api[..], &[0; 6]].concat(), [&[1], &api[..], &[0; 4]].concat()] {
                let filled = [2, 1, 0].into_iter().map(|filler| [&head[..], &[filler; 200]].concat());
                seeds.extend(filled.filter(|seed| run(seed).is_ok()).take(1));
            }
        }
    }
    seeds
}
