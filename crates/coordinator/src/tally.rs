//! How many there are of each thing.

use std::borrow::Borrow;
use std::collections::BTreeMap;

/// No count is zero.
#[derive(Debug)]
pub(crate) struct Tally<K>(BTreeMap<K, usize>);

impl<K> Default for Tally<K> {
    fn default() -> Self {
        Self(BTreeMap::new())
    }
}

impl<K: Ord + Clone> Tally<K> {
    pub(crate) fn count<Q: Ord + ?Sized>(&self, key: &Q) -> usize
    where
        K: Borrow<Q>,
    {
        self.0.get(key).copied().unwrap_or(0)
    }

    pub(crate) fn keys(&self) -> impl Iterator<Item = &K> {
        self.0.keys()
    }

    pub(crate) fn add(&mut self, key: &K) {
        *self.0.entry(key.clone()).or_default() += 1;
    }

    pub(crate) fn subtract(&mut self, key: &K) {
        match self.0.get_mut(key) {
            Some(count @ 2..) => *count -= 1,
            _ => drop(self.0.remove(key)),
        }
    }
}
