//! Which partition a record goes to.

/// How much goes to one partition before [`Keyless::Sticky`] moves on, as with Java's default batch size.
const STICKY_BYTES: usize = 16 << 10;

/// Where records without a key go.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Keyless {
    /// To one partition for a while, and then to the next, as since Kafka 2.4.
    #[default]
    Sticky,
    /// Each to the next partition.
    RoundRobin,
}

/// Whose turn it is among one topic's partitions.
pub(super) struct Turn {
    partition: usize,
    bytes: usize,
}

impl Turn {
    pub(super) fn starting_at(partition: usize) -> Self {
        Self { partition, bytes: 0 }
    }

    /// The partition for a record of `size` bytes. Those that are not `available` are passed over, unless all are.
    pub(super) fn take(
        &mut self,
        rule: Keyless,
        size: usize,
        count: usize,
        available: impl Fn(usize) -> bool,
    ) -> usize {
        let moves_on = rule == Keyless::RoundRobin || self.bytes >= STICKY_BYTES;
        if moves_on || self.bytes == 0 {
            let next = self.partition % count + usize::from(moves_on);
            let found = (next..next + count).map(|index| index % count).find(|&index| available(index));
            *self = Self::starting_at(found.unwrap_or(next % count));
        }
        self.bytes += size;
        self.partition
    }
}

/// The partition, among `count`, that Java's producer picks for `key`.
pub fn partition_for_key(key: &[u8], count: usize) -> usize {
    (murmur2(key) & 0x7fff_ffff) as usize % count.max(1)
}

/// MurmurHash2, with Kafka's seed.
fn murmur2(bytes: &[u8]) -> u32 {
    const MIX: u32 = 0x5bd1_e995;
    let (words, tail) = bytes.as_chunks();
    let mut hash = words.iter().fold(0x9747_b28c ^ bytes.len() as u32, |hash: u32, &word| {
        let word = u32::from_le_bytes(word).wrapping_mul(MIX);
        hash.wrapping_mul(MIX) ^ (word ^ (word >> 24)).wrapping_mul(MIX)
    });
    if !tail.is_empty() {
        hash = (hash ^ tail.iter().rfold(0, |word, &byte| word << 8 | u32::from(byte))).wrapping_mul(MIX);
    }
    hash = (hash ^ (hash >> 13)).wrapping_mul(MIX);
    hash ^ (hash >> 15)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn keyless_records_pass_over_partitions_without_a_leader() {
        let cases = [(Keyless::RoundRobin, 1, [2, 0, 2, 0]), (Keyless::Sticky, STICKY_BYTES / 2, [0, 0, 2, 2])];
        for (rule, size, wanted) in cases {
            let mut turn = Turn::starting_at(3);
            assert_eq!(wanted.map(|_| turn.take(rule, size, 3, |index| index != 1)), wanted, "{rule:?}");
        }
    }
}
