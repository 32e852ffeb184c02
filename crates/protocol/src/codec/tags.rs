//! Tagged fields (KIP-482), which end every struct in a flexible version.
//!
//! They are a count and then, in rising order of tag, each field's tag, size and bytes. Nearly always the count is
//! zero, so that case is inlined and the rest is not.

use std::collections::BTreeMap;
use std::fmt;

use super::{DecodeError, Decoder, Encoder};

/// The tagged fields of a struct that this crate does not know, kept so that writing it again loses nothing.
#[derive(Clone, Default, PartialEq, Eq)]
#[expect(clippy::box_collection, reason = "every struct has one of these, so the empty case is a single null pointer")]
pub struct UnknownTags(Option<Box<BTreeMap<u32, Box<[u8]>>>>);

impl UnknownTags {
    /// Whether there are none.
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.0.is_none()
    }

    /// Each tag with its bytes, in rising order.
    pub fn iter(&self) -> impl Iterator<Item = (u32, &[u8])> + Clone {
        self.0.iter().flat_map(|fields| fields.iter()).map(|(&tag, bytes)| (tag, &**bytes))
    }

    /// Sets the bytes of `tag`.
    pub fn insert(&mut self, tag: u32, bytes: &[u8]) {
        self.0.get_or_insert_default().insert(tag, bytes.into());
    }
}

impl fmt::Debug for UnknownTags {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_map().entries(self.iter()).finish()
    }
}

/// A declared tagged field, as `messages!` hands it to the encoder.
#[doc(hidden)]
pub struct KnownTag<'a> {
    pub tag: u32,
    pub is_set: bool,
    pub write: &'a dyn Fn(&mut Encoder),
}

impl Encoder {
    #[doc(hidden)]
    #[inline(always)]
    pub fn no_tagged_fields(&mut self) {
        self.put_array([0]);
    }

    #[doc(hidden)]
    #[cold]
    pub fn tagged_fields(&mut self, known: &mut [KnownTag<'_>], unknown: &UnknownTags) {
        known.sort_unstable_by_key(|field| field.tag);
        let known = known.iter().filter(|field| field.is_set);
        let unknown = unknown.iter().filter(|&(tag, _)| known.clone().all(|field| field.tag != tag));
        self.count(known.clone().count() + unknown.clone().count());

        let mut known = known.clone().peekable();
        for (tag, bytes) in unknown {
            while let Some(field) = known.next_if(|field| field.tag < tag) {
                self.tagged_field(field.tag, field.write);
            }
            self.tagged_field(tag, &|encoder| encoder.put(bytes));
        }
        known.for_each(|field| self.tagged_field(field.tag, field.write));
    }

    fn tagged_field(&mut self, tag: u32, write: &dyn Fn(&mut Self)) {
        self.varint(tag);
        self.with_varint_prefix(write);
    }
}

/// What became of a tagged field that was offered to a struct: `None` if it does not know the tag.
type Offered = Option<Result<(), DecodeError>>;

impl Decoder<'_> {
    #[doc(hidden)]
    #[inline(always)]
    pub fn tagged_fields(
        &mut self,
        unknown: &mut UnknownTags,
        mut offer: impl FnMut(u32, &mut Self) -> Offered,
    ) -> Result<(), DecodeError> {
        match self.varint().map_err(in_tagged_fields)? {
            0 => Ok(()),
            count => self.sort_tagged_fields(count, unknown, &mut offer),
        }
    }

    #[cold]
    fn sort_tagged_fields(
        &mut self,
        count: u32,
        unknown: &mut UnknownTags,
        offer: &mut dyn FnMut(u32, &mut Self) -> Offered,
    ) -> Result<(), DecodeError> {
        self.admit(count as usize).map_err(in_tagged_fields)?;
        for _ in 0..count {
            let tag = self.varint().map_err(in_tagged_fields)?;
            let bytes = self.varint().and_then(|size| self.take(size as usize)).map_err(in_tagged_fields)?;
            match self.confined_to(bytes, |decoder| offer(tag, decoder)) {
                Some(outcome) => outcome?,
                None => unknown.insert(tag, bytes),
            }
        }
        Ok(())
    }
}

fn in_tagged_fields(error: DecodeError) -> DecodeError {
    error.within("tagged_fields")
}
