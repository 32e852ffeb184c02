//! The operations that a client may perform on each kind of resource. With no authorizer, that is all of them.

use kampa_protocol::ErrorCode;

const READ: i32 = 1 << 3;
const WRITE: i32 = 1 << 4;
const CREATE: i32 = 1 << 5;
const DELETE: i32 = 1 << 6;
const ALTER: i32 = 1 << 7;
const DESCRIBE: i32 = 1 << 8;
const CLUSTER_ACTION: i32 = 1 << 9;
const CONFIGURE: i32 = 1 << 10 | 1 << 11;
const IDEMPOTENT_WRITE: i32 = 1 << 12;

pub(super) const ON_TOPIC: i32 = READ | WRITE | CREATE | DELETE | ALTER | DESCRIBE | CONFIGURE;
const ON_GROUP: i32 = READ | DELETE | DESCRIBE | CONFIGURE;
pub(super) const ON_CLUSTER: i32 = CREATE | ALTER | DESCRIBE | CLUSTER_ACTION | CONFIGURE | IDEMPOTENT_WRITE;

/// `operations`, or the value that stands for "not asked for".
pub(super) fn if_asked(asked: bool, operations: i32) -> i32 {
    if asked { operations } else { i32::MIN }
}

/// Those on a group, if they were asked for and it could be described.
pub(super) fn on_group(asked: bool, outcome: ErrorCode) -> i32 {
    if_asked(asked && !outcome.is_error(), ON_GROUP)
}
