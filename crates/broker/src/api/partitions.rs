//! Requests that have the controller decide on one partition after another.

use std::collections::BTreeMap;

use kampa_metadata::Draft;
use kampa_protocol::Str;

use super::{Call, Refusal};

/// Something for each of some partitions, by topic name and index. One that a request names twice is here once.
pub(super) type ByPartition<T> = BTreeMap<Str, BTreeMap<i32, T>>;

pub(super) fn gather<T>(topics: impl IntoIterator<Item = (Str, impl IntoIterator<Item = (i32, T)>)>) -> ByPartition<T> {
    let mut gathered = ByPartition::new();
    for (topic, partitions) in topics {
        gathered.entry(topic).or_default().extend(partitions);
    }
    gathered
}

impl Call<'_> {
    /// [`decide_each`](Self::decide_each), where each item belongs to a partition.
    pub(super) async fn decide_each_partition<I: Send + 'static>(
        &self,
        wanted: ByPartition<I>,
        decide: impl Fn(&mut Draft, &str, i32, I) -> Result<(), Refusal> + Send + 'static,
    ) -> ByPartition<Result<(), Refusal>> {
        let (mut named, mut items) = (Vec::new(), Vec::new());
        for (topic, partitions) in wanted {
            named.push((topic.clone(), Vec::from_iter(partitions.keys().copied())));
            items.extend(partitions.into_iter().map(|(index, item)| Ok((topic.clone(), index, item))));
        }
        let decide = move |draft: &mut Draft, (topic, index, item): (Str, i32, I)| decide(draft, &topic, index, item);
        let mut outcomes = self.decide_each(items, false, decide).await.into_iter();
        named.into_iter().map(|(topic, indexes)| (topic, indexes.into_iter().zip(&mut outcomes).collect())).collect()
    }
}
