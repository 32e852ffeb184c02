//! The ids that the coordinator gives to members.
//!
//! An id must never be given twice, not even by a later coordinator, or a forgotten member could pass for a new one.

use kampa_protocol::Str;

/// How many bytes an id has after its prefix: a dash and a UUID.
pub(crate) const SUFFIX_LEN: usize = 37;

/// A walk through all 128-bit numbers that starts at a seed.
#[derive(Debug)]
pub(crate) struct MemberIds(pub(crate) u128);

impl MemberIds {
    /// Odd, so that the walk never repeats, and patternless, so that the walks from two close seeds stay apart.
    const STRIDE: u128 = 0x9e37_79b9_7f4a_7c15_f39c_c060_5ced_c835;

    pub(crate) fn draw(&mut self, prefix: &str) -> Str {
        self.0 = self.0.wrapping_add(Self::STRIDE);
        let hex = format!("{:032x}", self.0);
        [prefix, &hex[..8], &hex[8..12], &hex[12..16], &hex[16..20], &hex[20..]].join("-").into()
    }
}
