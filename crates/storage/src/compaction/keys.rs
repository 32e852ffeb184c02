//! The latest offset of each key, in a fixed amount of memory.
//!
//! A key is known only by its SipHash under a secret: 32 bits choose a slot, and the other 96 are kept in it. Nobody
//! can choose two keys that collide, and chance makes a pair do so in fewer than one of 10^15 passes.

use std::hint::black_box;

use siphasher::sip128::SipHasher13;

const SLOTS_MIN: usize = 16;
const PLACE: u128 = u32::MAX as u128;

pub(super) struct Keys {
    hasher: SipHasher13,
    /// A digest above a place that is counted from 1, so that zero is an empty slot. Pages of zeros take no memory.
    slots: Vec<u128>,
    room: usize,
}

/// A key's hash.
#[derive(Clone, Copy)]
pub(super) struct Digest(u128);

impl Keys {
    /// Room for `wanted` keys, or for as many as fit in `memory_bytes`.
    pub(super) fn new(wanted: usize, memory_bytes: usize, secret: u128) -> Self {
        let len = wanted.saturating_mul(2).min(memory_bytes / size_of::<u128>()).clamp(SLOTS_MIN, u32::MAX as usize);
        // In a fuller table, the search for a key that is absent gets long.
        Self { hasher: SipHasher13::new_with_key(&secret.to_le_bytes()), slots: vec![0; len], room: len / 5 * 4 }
    }

    #[inline]
    pub(super) fn digest(&self, key: &[u8]) -> Digest {
        Digest(self.hasher.hash(key).as_u128())
    }

    /// Fetches many keys' slots from memory at once, where looking them up would wait for one after another.
    pub(super) fn prefetch(&self, digests: impl Iterator<Item = Digest>) {
        black_box(digests.fold(0, |all, digest| all ^ self.slots[self.home(digest)]));
    }

    pub(super) fn is_full(&self) -> bool {
        self.room == 0
    }

    /// Notes a key's place, which is below `u32::MAX`, and returns the one that it had. The table must not be full.
    #[inline]
    pub(super) fn insert(&mut self, digest: Digest, place: u32) -> Option<u32> {
        let slot = self.find(digest);
        let former = std::mem::replace(&mut self.slots[slot], digest.0 & !PLACE | u128::from(place + 1));
        self.room -= usize::from(former == 0);
        (former as u32).checked_sub(1)
    }

    #[inline]
    pub(super) fn contains(&self, digest: Digest) -> bool {
        self.slots[self.find(digest)] != 0
    }

    #[inline]
    fn home(&self, digest: Digest) -> usize {
        ((u64::from(digest.0 as u32) * self.slots.len() as u64) >> 32) as usize
    }

    /// The slot that has the key, or the empty one where it would go.
    #[inline]
    fn find(&self, digest: Digest) -> usize {
        let mut slot = self.home(digest);
        while self.slots[slot] != 0 && (self.slots[slot] ^ digest.0) > PLACE {
            slot = if slot + 1 == self.slots.len() { 0 } else { slot + 1 };
        }
        slot
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn digests_depend_on_the_secret_and_keys_that_share_a_slot_stay_apart() {
        let [mut keys, other] = [1, 2].map(|secret| Keys::new(0, 0, secret));
        assert_ne!(keys.digest(b"key").0, other.digest(b"key").0);
        let digests = (0..u32::MAX).map(|key| keys.digest(&key.to_be_bytes()));
        let rivals = Vec::from_iter(digests.filter(|&digest| keys.home(digest) == 0).take(2));
        assert_eq!([(0, 5), (1, 6), (0, 7)].map(|(key, place)| keys.insert(rivals[key], place)), [None, None, Some(5)]);
    }
}
