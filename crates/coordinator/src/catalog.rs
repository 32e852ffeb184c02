//! What a shard knows of the cluster: its topics, and the groups' settings.

use kampa_metadata::{ClusterImage, TopicChange};

#[derive(Debug, Default)]
pub(crate) struct Catalog {
    pub(crate) image: ClusterImage,
    /// The last version in which a topic came, grew or went. Most changes are to leaders, which groups ignore.
    pub(crate) topics_version: u64,
}

impl Catalog {
    pub(crate) fn observe(&mut self, image: &ClusterImage) {
        if image.version() == self.image.version() {
            return;
        }
        let matters = |change| match change {
            TopicChange::Updated(topic) => {
                self.image.topic_by_id(topic.id).is_none_or(|old| old.partitions.len() != topic.partitions.len())
            }
            TopicChange::Removed(_) => true,
        };
        if image.topic_changes(&self.image).any(matters) {
            self.topics_version = image.version();
        }
        self.image = image.clone();
    }
}
