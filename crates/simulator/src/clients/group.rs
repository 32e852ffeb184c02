//! Two groups: one that only commits offsets, and one whose single member also joins and syncs.

use bytes::Bytes;
use kampa_harness::requests;
use kampa_protocol::ErrorCode;
use kampa_protocol::messages::join_group::{JoinGroupRequest, JoinGroupRequestProtocol};
use kampa_protocol::messages::sync_group::{SyncGroupRequest, SyncGroupRequestAssignment};

use super::Client;
use super::admin::STEADY;
use super::route::Target;
use crate::ledger::Membership;
use crate::{Breach, Event};

const MEMBERLESS: &str = "memberless";
const JOINED: &str = "joined";

pub(super) async fn work_alone(mut client: Client) {
    while client.ledger.is_working() {
        audit_commit(&mut client, MEMBERLESS).await;
        commit(&mut client, MEMBERLESS, None).await;
        client.pause(2_000).await;
    }
}

pub(super) async fn work_as_member(mut client: Client) {
    while client.ledger.is_working() {
        let membership = rebalance(&mut client).await;
        for _ in 0..client.rng.u8(1..3) {
            commit(&mut client, JOINED, Some(&membership)).await;
            client.pause(4_000).await;
            audit_commit(&mut client, JOINED).await;
            audit_membership(&mut client).await;
        }
    }
}

pub(super) async fn audit(client: &mut Client) {
    audit_commit(client, MEMBERLESS).await;
    audit_commit(client, JOINED).await;
    audit_membership(client).await;
}

/// Tries once to commit the next offset. A retry would cover up the loss of the one before.
async fn commit(client: &mut Client, group: &'static str, membership: Option<&Membership>) {
    let mut progress = client.ledger.commits.borrow().get(group).copied().unwrap_or_default();
    progress.requested += 1;
    let mut request = requests::commit(group, STEADY, 0, progress.requested);
    if let Some(Membership { member_id, generation }) = membership.cloned() {
        (request.member_id, request.generation_id_or_member_epoch) = (member_id, generation);
    }
    client.aim(Target::CoordinatorOf(group));
    if client.try_call(8, &request).await.is_some_and(|it| it.topics[0].partitions[0].error_code == ErrorCode::NONE) {
        progress.acknowledged = progress.requested;
        client.ledger.count(Event::CommitAcknowledged);
    }
    client.ledger.commits.borrow_mut().insert(group, progress);
}

async fn audit_commit(client: &mut Client, group: &'static str) {
    let Some(progress) = client.ledger.commits.borrow().get(group).copied() else { return };
    let request = requests::committed(group, STEADY, 0);
    client.aim(Target::CoordinatorOf(group));
    let response = client.insist(7, &request, |it| (it.error_code == ErrorCode::NONE).then_some(it)).await;
    // Commits start at 1, so 0 stands for none.
    let offset = response.topics[0].partitions[0].committed_offset.max(0);
    client.ledger.require(
        (progress.acknowledged..=progress.requested).contains(&offset),
        Breach::GroupStateLost,
        || format!("{group} is at offset {offset}, after {progress:?}"),
    );
}

async fn rebalance(client: &mut Client) -> Membership {
    let before = client.ledger.membership.take();
    let mut request = JoinGroupRequest {
        group_id: JOINED.into(),
        // Longer than a seed, so that a member can only be missed through a fault.
        session_timeout_ms: 1_800_000,
        // The answer to a join can wait for a slow follower or a hung drive, and a sync for an election.
        rebalance_timeout_ms: 20_000,
        member_id: before.as_ref().map(|it| it.member_id.clone()).unwrap_or_default(),
        protocol_type: "simulated".into(),
        protocols: vec![JoinGroupRequestProtocol { name: "only".into(), ..Default::default() }],
        ..Default::default()
    };
    client.aim(Target::CoordinatorOf(JOINED));
    loop {
        let joined = client.insist(3, &request, |it| is_final(it.error_code).then_some(it)).await;
        let (code, generation) = (joined.error_code, joined.generation_id);
        let moved_on = before.as_ref().is_none_or(|before| code == ErrorCode::NONE && generation > before.generation);
        client
            .ledger
            .require(moved_on, Breach::GroupStateLost, || format!("{code:?} in {generation} after {before:?}"));
        if code != ErrorCode::NONE {
            request.member_id = Default::default();
            continue;
        }
        request.member_id = joined.member_id.clone();
        let membership = Membership { member_id: joined.member_id, generation };
        if sync(client, &membership, true).await.is_ok() {
            client.ledger.count(Event::GroupSynced);
            client.ledger.membership.replace(Some(membership.clone()));
            return membership;
        }
    }
}

async fn audit_membership(client: &mut Client) {
    let Some(membership) = client.ledger.membership.borrow().clone() else { return };
    let found = sync(client, &membership, false).await;
    client.ledger.require(found == Ok(assignment_of(&membership)), Breach::GroupStateLost, || {
        format!("{membership:?} is now assigned {found:?}")
    });
}

/// The member's assignment, which it either hands in or expects the coordinator to remember.
async fn sync(client: &mut Client, membership: &Membership, assigns: bool) -> Result<Bytes, ErrorCode> {
    let (member_id, assignment) = (membership.member_id.clone(), assignment_of(membership));
    let assignment = SyncGroupRequestAssignment { member_id: member_id.clone(), assignment, ..Default::default() };
    let request = SyncGroupRequest {
        group_id: JOINED.into(),
        generation_id: membership.generation,
        member_id,
        assignments: Vec::from_iter(assigns.then_some(assignment)),
        ..Default::default()
    };
    client.aim(Target::CoordinatorOf(JOINED));
    // A loading coordinator speaks of a rebalance, as Kafka's does. A real one would end with this member dropped.
    let may_be_loading = |code| !assigns && code == ErrorCode::REBALANCE_IN_PROGRESS;
    let is_settled = |code| is_final(code) && !may_be_loading(code);
    let response = client.insist(3, &request, |it| is_settled(it.error_code).then_some(it)).await;
    if response.error_code == ErrorCode::NONE { Ok(response.assignment) } else { Err(response.error_code) }
}

fn assignment_of(membership: &Membership) -> Bytes {
    format!("share of generation {}", membership.generation).into()
}

/// Whether the answer comes from a coordinator that has loaded its groups and can write.
fn is_final(code: ErrorCode) -> bool {
    use ErrorCode as Code;
    ![Code::COORDINATOR_LOAD_IN_PROGRESS, Code::COORDINATOR_NOT_AVAILABLE, Code::NOT_COORDINATOR].contains(&code)
}
