//! Every version of every message, against itself, against damage, and against the `kafka-protocol` crate.

mod sample;

use std::collections::BTreeSet;
use std::fmt::Debug;

use bytes::{Buf, Bytes, BytesMut};
use kafka_protocol::messages as peer;
use kafka_protocol::protocol::{Decodable, Encodable, HeaderVersion};

pub(crate) use self::sample::Sample;
use self::sample::sample;
use crate::frame::{self, RequestFrame, ResponseFrame};
use crate::{Encoder, Message, Request};

const SEEDS: u64 = 12;

pub(crate) trait Ours: Message + Sample + Debug + PartialEq {}
impl<M: Message + Sample + Debug + PartialEq> Ours for M {}

pub(crate) trait Peer: kafka_protocol::protocol::Message + Decodable + Encodable + Debug {}
impl<P: kafka_protocol::protocol::Message + Decodable + Encodable + Debug> Peer for P {}

fn peer_has<P: Peer>(version: i16) -> bool {
    (P::VERSIONS.min..=P::VERSIONS.max).contains(&version)
}

fn check_message<M: Ours, P: Peer>() {
    assert!(M::VERSIONS.into_iter().any(peer_has::<P>), "{} shares no version with the peer", M::NAME);
    for (version, seed) in M::VERSIONS.flat_map(|version| (0..SEEDS).map(move |seed| (version, seed))) {
        let case = format!("{} version {version}, seed {seed}", M::NAME);
        let message: M = sample(seed, version);
        let bytes = message.to_bytes(version);
        assert_eq!(M::decode(&bytes, version).as_ref(), Ok(&message), "{case}");
        if peer_has::<P>(version) {
            check_against_peer::<P>(&message, &bytes, version, &case);
        }
        check_damage::<M>(&bytes, version, seed, &case);
    }
}

/// The peer must read our bytes as the same values and write the same bytes, which we are known to read.
fn check_against_peer<P: Peer>(message: &impl Debug, bytes: &Bytes, version: i16, case: &str) {
    let theirs = P::decode(&mut bytes.clone(), version).unwrap_or_else(|error| panic!("{case}: {error}"));
    let mut their_bytes = BytesMut::new();
    theirs.encode(&mut their_bytes, version).unwrap_or_else(|error| panic!("{case}: {error}"));
    assert_eq!(their_bytes, bytes, "{case}");

    // Equal bytes would not show two fields of one type that have been swapped, or a wrong default.
    let (ours, theirs) = (format!("{message:#?}"), format!("{theirs:#?}"));
    assert_eq!(shared_scalars(&ours, &theirs), shared_scalars(&theirs, &ours), "{case}");
}

/// The numbers, booleans and strings in one pretty-printed message, of the fields that the other also prints so.
fn shared_scalars<'a>(printed: &'a str, other: &str) -> Vec<(&'a str, &'a str)> {
    fn scalars(printed: &str) -> impl Iterator<Item = (&str, &str)> {
        let is_scalar = |value: &str| value.starts_with(|first| matches!(first, '0'..='9' | '-' | '"' | 't' | 'f'));
        printed.lines().filter_map(|line| line.trim().split_once(": ")).filter(move |(_, value)| is_scalar(value))
    }
    let shared: BTreeSet<_> = scalars(other).map(|(name, _)| name).collect();
    scalars(printed).filter(|(name, _)| shared.contains(name)).collect()
}

fn check_damage<M: Ours>(bytes: &Bytes, version: i16, seed: u64, case: &str) {
    let mut rng = fastrand::Rng::with_seed(seed);
    for _ in 0..bytes.len().min(24) {
        let at = rng.usize(..bytes.len());
        assert!(M::decode(&bytes.slice(..at), version).is_err(), "{case}, cut at {at}");

        let mut damaged = bytes.to_vec();
        damaged[at] = if rng.bool() { rng.u8(..) } else { [0, 0x7f, 0x80, 0xff][rng.usize(..4)] };
        match M::decode(&damaged.into(), version) {
            Ok(read) => assert_eq!(M::decode(&read.to_bytes(version), version), Ok(read), "{case}, damaged at {at}"),
            Err(error) => assert!(error.path().to_string().starts_with(M::NAME), "{case}: {error}"),
        }
    }
}

pub(crate) fn check_api<R, P>()
where
    R: Ours + Request<Response: Ours>,
    P: Peer + kafka_protocol::protocol::Request<Response: Peer>,
{
    assert_eq!((R::KEY.0, R::VERSIONS), (P::KEY, R::Response::VERSIONS));
    check_message::<R, P>();
    check_message::<R::Response, P::Response>();

    for version in R::VERSIONS {
        let (request, response): (R, R::Response) = (sample(0, version), sample(0, version));
        let mut encoder = Encoder::new();
        frame::write_request(&mut encoder, 7, Some(&"client".into()), version, &request);
        frame::write_response::<R>(&mut encoder, 7, version, &response);
        let mut stream = BytesMut::from(encoder.bytes());
        let [mut sent, mut answer] = [(); 2].map(|()| frame::split(&mut stream, usize::MAX).unwrap().unwrap());
        assert!(!stream.has_remaining());

        assert_eq!(RequestFrame::parse(sent.clone()).unwrap().decode().as_ref(), Ok(&request));
        assert_eq!(ResponseFrame::parse(answer.clone()).unwrap().decode::<R>(version).as_ref(), Ok(&response));

        if peer_has::<P>(version) {
            let header = peer::RequestHeader::decode(&mut sent, P::header_version(version)).unwrap();
            assert_eq!((header.request_api_key, header.request_api_version), (P::KEY, version));
            assert_eq!((header.correlation_id, header.client_id.as_deref()), (7, Some("client")));
            assert_eq!(sent, request.to_bytes(version), "request header of version {version}");
            let header = peer::ResponseHeader::decode(&mut answer, P::Response::header_version(version)).unwrap();
            assert_eq!((header.correlation_id, answer), (7, response.to_bytes(version)), "version {version}");
        }
    }
}

#[test]
fn consumer_protocol() {
    use super::consumer_protocol::{ConsumerProtocolAssignment, ConsumerProtocolSubscription};
    check_message::<ConsumerProtocolSubscription, peer::ConsumerProtocolSubscription>();
    check_message::<ConsumerProtocolAssignment, peer::ConsumerProtocolAssignment>();
}
