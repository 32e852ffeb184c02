//! The short lists of brokers that describe a partition.

use std::fmt;
use std::ops::{Deref, DerefMut};

use smallvec::SmallVec;

/// A list of node ids, used as a slice. Up to four take no allocation, of which a partition would have several.
///
/// ```
/// let replicas = kampa_protocol::NodeIds::from([3, 1, 2]);
/// assert!(replicas.contains(&1) && replicas == [3, 1, 2]);
/// ```
#[derive(Clone, Default, Eq)]
pub struct NodeIds(SmallVec<[i32; 4]>);

impl NodeIds {
    /// Adds an id at the end.
    #[inline]
    pub fn push(&mut self, id: i32) {
        self.0.push(id);
    }

    /// Removes every id.
    #[inline]
    pub fn clear(&mut self) {
        self.0.clear();
    }
}

impl Deref for NodeIds {
    type Target = [i32];

    #[inline]
    fn deref(&self) -> &[i32] {
        &self.0
    }
}

impl DerefMut for NodeIds {
    #[inline]
    fn deref_mut(&mut self) -> &mut [i32] {
        &mut self.0
    }
}

impl fmt::Debug for NodeIds {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl FromIterator<i32> for NodeIds {
    fn from_iter<I: IntoIterator<Item = i32>>(ids: I) -> Self {
        Self(ids.into_iter().collect())
    }
}

impl<'a> IntoIterator for &'a NodeIds {
    type Item = &'a i32;
    type IntoIter = std::slice::Iter<'a, i32>;

    fn into_iter(self) -> Self::IntoIter {
        self.iter()
    }
}

impl IntoIterator for NodeIds {
    type Item = i32;
    type IntoIter = smallvec::IntoIter<[i32; 4]>;

    fn into_iter(self) -> Self::IntoIter {
        self.0.into_iter()
    }
}

impl From<Vec<i32>> for NodeIds {
    fn from(ids: Vec<i32>) -> Self {
        Self(ids.into())
    }
}

impl<const N: usize> From<[i32; N]> for NodeIds {
    fn from(ids: [i32; N]) -> Self {
        ids.into_iter().collect()
    }
}

impl AsRef<[i32]> for NodeIds {
    fn as_ref(&self) -> &[i32] {
        self
    }
}

impl<Ids: AsRef<[i32]>> PartialEq<Ids> for NodeIds {
    fn eq(&self, ids: &Ids) -> bool {
        **self == *ids.as_ref()
    }
}
