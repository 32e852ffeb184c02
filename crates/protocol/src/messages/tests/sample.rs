//! Random values of every declared struct, with each field that a version has filled in.

use bytes::Bytes;
use fastrand::Rng;

use crate::codec::Format;
use crate::{ApiKey, ErrorCode, Message, NodeIds, Records, Str, UnknownTags, Uuid};

pub(crate) trait Sample: Sized {
    fn sample(rng: &mut Rng, format: Format, nullable: bool) -> Self;
}

pub(super) fn sample<M: Message + Sample>(seed: u64, version: i16) -> M {
    M::sample(&mut Rng::with_seed(seed), Format { version, flexible: M::is_flexible(version) }, false)
}

/// [`messages!`](crate::messages!) calls this for each struct. Outside tests it expands to nothing.
#[doc(hidden)]
#[macro_export]
macro_rules! __struct_sample {
    ($name:ident {$($field:ident [$versions:pat, $nullable:pat])*}) => {
        impl $crate::messages::tests::Sample for $name {
            fn sample(rng: &mut fastrand::Rng, format: $crate::codec::Format, _: bool) -> Self {
                use $crate::messages::tests::Sample;
                let mut this = Self { unknown_tags: Sample::sample(rng, format, false), ..Self::default() };
                $(if matches!(format.version, $versions) {
                    this.$field = Sample::sample(rng, format, matches!(format.version, $nullable));
                })*
                this
            }
        }
    };
}

macro_rules! plain {
    ($($type:ty: |$rng:ident| $value:expr,)*) => {$(
        impl Sample for $type {
            fn sample($rng: &mut Rng, _: Format, _: bool) -> Self {
                $value
            }
        }
    )*};
}

plain! {
    bool: |rng| rng.bool(),
    i8: |rng| rng.i8(..),
    i16: |rng| rng.i16(..),
    u16: |rng| rng.u16(..),
    i32: |rng| rng.i32(..),
    i64: |rng| rng.i64(..),
    f64: |rng| rng.f64(),
    NodeIds: |rng| (0..rng.u8(..8)).map(|_| rng.i32(..)).collect(),
    ApiKey: |rng| Self(rng.i16(..)),
    ErrorCode: |rng| Self(rng.i16(..)),
    Uuid: |rng| Self(rng.u128(..)),
    Str: |rng| (0..len(rng)).map(|_| if rng.u8(..8) == 0 { '卡' } else { rng.alphanumeric() }).collect(),
    Bytes: |rng| bytes(rng),
    Records: |rng| bytes(rng).into(),
}

/// Mostly short, and sometimes too long for a varint of one byte.
fn len(rng: &mut Rng) -> usize {
    if rng.u8(..16) == 0 { rng.usize(120..140) } else { rng.usize(..8) }
}

fn bytes(rng: &mut Rng) -> Bytes {
    (0..len(rng)).map(|_| rng.u8(..)).collect()
}

impl<T: Sample> Sample for Vec<T> {
    fn sample(rng: &mut Rng, format: Format, _: bool) -> Self {
        let count = if rng.u8(..8) == 0 { 0 } else { rng.usize(1..=2) };
        (0..count).map(|_| T::sample(rng, format, false)).collect()
    }
}

impl<T: Sample> Sample for Option<T> {
    fn sample(rng: &mut Rng, format: Format, nullable: bool) -> Self {
        (!nullable || rng.u8(..4) > 0).then(|| T::sample(rng, format, false))
    }
}

impl Sample for UnknownTags {
    fn sample(rng: &mut Rng, format: Format, _: bool) -> Self {
        let mut tags = Self::default();
        while format.flexible && rng.u8(..4) == 0 {
            tags.insert(rng.u32(100..200), &bytes(rng));
        }
        tags
    }
}
