//! The macro that turns one declaration into a struct and its codec for every version.

/// Declares structs in Kafka's encoding, and derives reading and writing for all their versions.
///
/// ```
/// use kampa_protocol::{Message, Str, messages};
///
/// messages! {
///     /// A struct that lists its versions is a [`Message`].
///     pub struct Roster(versions 0..=2, flexible 1..) {
///         members: Vec<Member>,
///         epoch: i32 [1..] = -1,
///         note: Option<Str> [2.., tag 0],
///     }
///
///     /// Any other takes its version from the message around it.
///     pub struct Member {
///         name: Option<Str> [0.., nullable 2..],
///     }
/// }
///
/// let roster = Roster { epoch: 7, note: Some("new".into()), ..Default::default() };
/// assert_eq!(Roster::decode(&roster.to_bytes(2), 2)?, roster);
/// assert_eq!(Roster::decode(&roster.to_bytes(0), 0)?.epoch, -1);
/// # Ok::<(), kampa_protocol::DecodeError>(())
/// ```
///
/// A field is `name: Type [VERSIONS, nullable VERSIONS, tag N] = DEFAULT`, where the type is any
/// [`Field`](crate::codec::Field) and versions are patterns such as `3..`, `0..=12` or `1`.
///
/// | Part | Meaning | If left out |
/// |---|---|---|
/// | `[VERSIONS]` | Where the field exists. Elsewhere it is not written, and reads as its default | Every version |
/// | `nullable` | Where an `Option` may be null. Elsewhere null is refused, and `None` is written as empty | Wherever it exists |
/// | `tag` | Makes it a tagged field, written only in flexible versions and when it is not the default | Written in order |
/// | `= DEFAULT` | Its value in [`Default::default`] | The type's default |
///
/// From the `flexible` version on, lengths are varints and each struct ends with its tagged fields. Every struct
/// gains a field [`unknown_tags`](crate::UnknownTags), and is `Clone`, `Debug`, `Default` and `PartialEq`. Its fields
/// are as visible as it is. A struct must not contain itself, since bytes could then nest without limit.
#[doc(hidden)]
#[macro_export]
macro_rules! messages {
    ($(
        $(#[$attribute:meta])*
        $visibility:vis struct $name:ident $((versions $all:expr $(, flexible $flexible:pat)?))? {$(
            $(#[$field_attribute:meta])*
            $field:ident: $type:ty
                $([$versions:pat $(, nullable $nullable:pat)? $(, tag $tag:literal)?])?
                $(= $default:expr)?
        ),* $(,)?}
    )*) => {$(
        $(#[$attribute])*
        $(#[cfg_attr(doc, doc = ::core::concat!(
            "\n\nIt has versions `", ::core::stringify!($all), "`",
            $(", and is flexible in `", ::core::stringify!($flexible), "`",)? ".",
        ))])?
        #[derive(Clone, Debug, PartialEq)]
        #[allow(missing_docs)]
        $visibility struct $name {
            $(
                $(#[$field_attribute])*
                $(#[cfg_attr(doc, doc = ::core::concat!(
                    "\n\nIn versions `", ::core::stringify!($versions), "`",
                    $(", and may be null in `", ::core::stringify!($nullable), "`",)?
                    $(", as tag ", $tag,)? ".",
                ))])?
                $(#[cfg_attr(doc, doc = ::core::concat!("Its default is `", ::core::stringify!($default), "`."))])?
                $visibility $field: $type,
            )*
            /// The tagged fields that this crate does not know. They are written again as they were read.
            $visibility unknown_tags: $crate::UnknownTags,
        }

        $crate::__struct_codec! {
            $name {$(
                $field: $type,
                $crate::__first!($(($versions))? (_)),
                $crate::__first!($($(($nullable))?)? (_)),
                $crate::__first!($(($default))? (<$type as ::core::default::Default>::default())),
                [$($($tag)?)?];
            )*}
        }

        $(impl $crate::Message for $name {
            const NAME: &'static str = ::core::stringify!($name);
            const VERSIONS: ::core::ops::RangeInclusive<i16> = $all;

            #[inline]
            #[allow(unused_variables)]
            fn is_flexible(version: i16) -> bool {
                false $(|| ::core::matches!(version, $flexible))?
            }
        })?
    )*};
}

/// Expands to its first parenthesised argument, which is how an optional part gets its fallback.
#[doc(hidden)]
#[macro_export]
macro_rules! __first {
    (($($first:tt)*) $($fallback:tt)*) => { $($first)* };
}

/// The second half of [`messages!`], in which no part of a field but its tag is optional.
#[doc(hidden)]
#[macro_export]
macro_rules! __struct_codec {
    ($name:ident {$($field:ident: $type:ty, $versions:pat, $nullable:pat, $default:expr, [$($tag:literal)?];)*}) => {
        impl ::core::default::Default for $name {
            #[inline]
            fn default() -> Self {
                Self { $($field: $default,)* unknown_tags: $crate::UnknownTags::default() }
            }
        }

        #[allow(unreachable_patterns, unused_variables, clippy::bool_comparison, clippy::cmp_owned)]
        impl $crate::codec::Field for $name {
            #[inline]
            fn read(
                &mut self,
                decoder: &mut $crate::codec::Decoder<'_>,
                format: $crate::codec::Format,
            ) -> ::core::result::Result<(), $crate::DecodeError> {
                let version = format.version;
                $(if ::core::matches!(version, $versions) && <[u32]>::is_empty(&[$($tag)?]) {
                    let nullable = ::core::matches!(version, $nullable);
                    decoder.field(&mut self.$field, ::core::stringify!($field), format, nullable)?;
                })*
                if format.flexible {
                    decoder.tagged_fields(&mut self.unknown_tags, |tag, decoder| match (tag, version) {
                        $($(($tag, $versions) => {
                            let nullable = ::core::matches!(version, $nullable);
                            Some(decoder.field(&mut self.$field, ::core::stringify!($field), format, nullable))
                        })?)*
                        _ => None,
                    })?;
                }
                Ok(())
            }

            #[inline]
            fn write(&self, encoder: &mut $crate::Encoder, format: $crate::codec::Format) {
                let version = format.version;
                $(if ::core::matches!(version, $versions) && <[u32]>::is_empty(&[$($tag)?]) {
                    encoder.field(&self.$field, format, ::core::matches!(version, $nullable));
                })*
                if format.flexible {
                    let none_set = true $($(&& $crate::__first!((self.$field == $default) $tag))?)*;
                    if none_set && self.unknown_tags.is_empty() {
                        return encoder.no_tagged_fields();
                    }
                    encoder.tagged_fields(
                        &mut [$($($crate::codec::KnownTag {
                            tag: $tag,
                            is_set: ::core::matches!(version, $versions) && self.$field != $default,
                            write: &|encoder| encoder.field(&self.$field, format, ::core::matches!(version, $nullable)),
                        },)?)*],
                        &self.unknown_tags,
                    );
                }
            }
        }

        impl $crate::codec::Nullable for $name {}

        $crate::__struct_sample! { $name { $($field [$versions, $nullable])* } }
    };
}

/// Where this crate's tests hook in, to generate values of every declared struct.
#[cfg(not(test))]
#[doc(hidden)]
#[macro_export]
macro_rules! __struct_sample {
    ($($declaration:tt)*) => {};
}
