//! Which partition of an internal topic holds an id.

/// The partition of an internal topic that holds a group or a transactional id, the same one as in Kafka.
///
/// The count must never change once a group exists, or its offsets will be looked for in the wrong place.
///
/// # Panics
/// If `partition_count` is not positive.
pub fn partition_for(group_id: &str, partition_count: i32) -> i32 {
    assert!(partition_count > 0, "a topic cannot have {partition_count} partitions");
    // Java's `String.hashCode`.
    let hash = group_id.encode_utf16().fold(0_i32, |hash, unit| hash.wrapping_mul(31).wrapping_add(unit.into()));
    hash.checked_abs().unwrap_or(0) % partition_count
}
