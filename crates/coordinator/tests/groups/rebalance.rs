//! Joining, syncing, heartbeats and leaving.

use bytes::Bytes;
use kampa_coordinator::GroupConfig;
use kampa_protocol::ErrorCode;
use kampa_protocol::messages::leave_group::LeaveGroupRequest;
use kampa_protocol::messages::sync_group::SyncGroupRequest;

use crate::rig::*;

fn pair() -> [Client; 2] {
    ["a", "b"].map(Client::new)
}

#[test]
fn every_join_phase_starts_a_generation_even_one_without_members() {
    let (mut rig, mut a) = (Rig::new(), Client::new("a"));
    assert_eq!(rig.state(), "Dead");
    let ticket = rig.send_join(&a);
    assert_eq!(rig.state(), "PreparingRebalance");
    rig.wait(3);
    assert_eq!((rig.joined(ticket, &mut a).generation_id, rig.state()), (1, "CompletingRebalance".into()));
    assert_eq!((rig.sync(&a, &[]).error_code, rig.state()), (OK, "Stable".into()));
    assert_eq!((rig.leave(&a), rig.state()), (OK, "Empty".into()));
    rig.restart();
    assert_eq!(rig.join_all(&mut [Client::new("b")])[0].generation_id, 3);
}

#[test]
fn the_initial_delay_is_extended_while_members_arrive_but_not_past_the_rebalance_timeout() {
    for (arrivals, expected_seconds) in [(1, 3), (2, 6), (5, 9), (100, REBALANCE)] {
        let mut rig = Rig::new();
        let first = rig.send_join(&Client::new("first"));
        let mut seconds = 0;
        while rig.is_parked(first) {
            if (1..arrivals).contains(&seconds) {
                rig.send_join(&Client::new("later"));
            }
            rig.wait(1);
            seconds += 1;
        }
        assert_eq!(seconds, expected_seconds, "{arrivals} arrivals");
    }
}

#[test]
fn a_new_member_must_come_back_with_the_id_it_is_given() {
    let (mut rig, mut a) = (Rig::new(), Client::new("a").version(4));
    assert_eq!(rig.join(&mut a).error_code, ErrorCode::MEMBER_ID_REQUIRED);
    assert_eq!(a.id().split('-').map(str::len).collect::<Vec<_>>(), [1, 8, 4, 4, 4, 12]);
    assert_eq!(rig.state(), "Empty");
    assert_eq!(rig.join_all(&mut [a.clone()])[0].leader, a.id());
}

#[test]
fn an_unused_id_lapses_without_a_trace_and_is_never_given_again() {
    let (mut rig, mut a) = (Rig::new(), Client::new("a").version(4));
    rig.join(&mut a);
    rig.wait(SESSION);
    assert_eq!(rig.join(&mut a).error_code, ErrorCode::UNKNOWN_MEMBER_ID);
    assert_eq!((rig.state(), rig.log.len(), rig.shard.next_deadline()), ("Dead".into(), 0, None));
    rig.restart();
    assert_ne!(rig.join(&mut Client::new("a").version(4)).member_id, a.id());
}

#[test]
fn a_rebalance_waits_for_a_pending_id() {
    let (mut rig, [a]) = Rig::stable([Client::new("a")]);
    rig.join(&mut Client::new("b").version(4));
    let ticket = rig.send_join(&a);
    rig.wait(SESSION - 1);
    assert!(rig.is_parked(ticket));
    rig.wait(1);
    assert!(!rig.is_parked(ticket));
}

#[test]
fn only_an_unchanged_follower_rejoins_without_a_rebalance() {
    let (mut rig, [_, mut b]) = Rig::stable(pair());
    let response = rig.join(&mut b);
    assert_eq!((response.generation_id, response.members.len(), rig.state()), (1, 0, "Stable".into()));
    rig.send_join(&b.offering(&["range"], "other"));
    assert_eq!(rig.state(), "PreparingRebalance");

    let (mut rig, [leader, _]) = Rig::stable(pair());
    rig.send_join(&leader);
    assert_eq!(rig.state(), "PreparingRebalance");
}

#[test]
fn a_leader_that_lost_its_response_gets_it_again() {
    let (mut rig, mut clients) = (Rig::new(), pair());
    let responses = rig.join_all(&mut clients);
    assert_eq!([responses[0].members.len(), responses[1].members.len()], [2, 0]);
    assert_eq!(rig.join(&mut clients[0]), responses[0]);
}

#[test]
fn members_vote_among_the_protocols_that_all_support() {
    let offers: [&[&str]; 3] = [&["x", "x", "z", "y"], &["x", "y", "z"], &["y", "z"]];
    let mut clients = offers.map(|offer| Client::new("a").offering(offer, "t"));
    assert_eq!(Rig::new().join_all(&mut clients)[0].protocol_name.as_deref(), Some("y"));
}

#[test]
fn a_bad_join_is_refused_and_changes_nothing() {
    fn long(len: usize) -> kampa_protocol::Str {
        "x".repeat(len).into()
    }
    let cases: [(fn(&mut Client), _); 11] = [
        (|c| c.request.group_id = "".into(), ErrorCode::INVALID_GROUP_ID),
        (|c| c.request.group_id = long(32_768), ErrorCode::INVALID_GROUP_ID),
        (|c| c.request.session_timeout_ms = 5_999, ErrorCode::INVALID_SESSION_TIMEOUT),
        (|c| c.request.session_timeout_ms = 1_800_001, ErrorCode::INVALID_SESSION_TIMEOUT),
        (|c| c.request.session_timeout_ms = -1, ErrorCode::INVALID_SESSION_TIMEOUT),
        (|c| c.request.protocol_type = "connect".into(), ErrorCode::INCONSISTENT_GROUP_PROTOCOL),
        (|c| c.request.protocols[0].name = "sticky".into(), ErrorCode::INCONSISTENT_GROUP_PROTOCOL),
        (|c| c.request.protocols.clear(), ErrorCode::INCONSISTENT_GROUP_PROTOCOL),
        (|c| c.request.member_id = "stranger".into(), ErrorCode::UNKNOWN_MEMBER_ID),
        (|c| c.caller.client_id = long(32_731), ErrorCode::INVALID_REQUEST),
        (|c| c.request.group_instance_id = Some(long(32_731)), ErrorCode::INVALID_REQUEST),
    ];
    let (mut rig, _) = Rig::stable(pair());
    let before = rig.describe();
    for (index, (spoil, expected)) in cases.into_iter().enumerate() {
        let mut client = Client::new("c");
        spoil(&mut client);
        assert_eq!(rig.join(&mut client).error_code, expected, "case {index}");
        assert_eq!(rig.describe(), before, "case {index}");
    }
}

#[test]
fn the_join_deadline_drops_absent_dynamic_members_while_parked_ones_outlive_their_sessions() {
    let (mut rig, [a, mut b]) = Rig::stable(pair());
    b = b.offering(&["range"], "other");
    let ticket = rig.send_join(&b);
    rig.wait_beating(&a, REBALANCE - 1);
    assert!(rig.is_parked(ticket));
    rig.wait(1);
    assert_eq!(rig.joined(ticket, &mut b).leader, b.id());
    assert_eq!(rig.members(), ["b"]);
}

#[test]
fn without_a_rebalance_timeout_the_session_timeout_serves() {
    let old = pair().map(|mut client| {
        client.request.rebalance_timeout_ms = -1;
        client.version(0)
    });
    let (mut rig, [a, b]) = Rig::stable(old);
    rig.send_join(&a);
    rig.wait_beating(&b, SESSION - 1);
    assert_eq!(rig.members(), ["a", "b"]);
    rig.wait(1);
    assert_eq!(rig.members(), ["a"]);
}

#[test]
fn a_new_member_is_not_parked_for_more_than_five_minutes() {
    let mut slow = Client::new("slow");
    slow.request.rebalance_timeout_ms = i32::MAX;
    let (mut rig, [slow]) = Rig::stable([slow]);
    let mut ghost = Client::new("ghost");
    let ticket = rig.send_join(&ghost);
    rig.wait_beating(&slow, 300);
    assert_eq!(rig.joined(ticket, &mut ghost).error_code, ErrorCode::UNKNOWN_MEMBER_ID);
}

#[test]
fn a_leader_that_never_syncs_is_removed() {
    let (mut rig, mut clients) = (Rig::new(), pair());
    rig.join_all(&mut clients);
    let ticket = rig.send_sync(&clients[1].sync_request(&[]));
    rig.wait_beating(&clients[0], REBALANCE);
    assert_eq!(rig.synced(ticket).error_code, ErrorCode::REBALANCE_IN_PROGRESS);
    assert_eq!(rig.members(), ["b"]);
}

#[test]
fn a_silent_member_is_removed_when_its_session_ends() {
    let (mut rig, [a, b]) = Rig::stable(pair());
    rig.wait_beating(&a, SESSION - 1);
    assert_eq!(rig.heartbeat(&a), OK);
    rig.wait(1);
    assert_eq!([&a, &b].map(|c| rig.heartbeat(c)), [ErrorCode::REBALANCE_IN_PROGRESS, ErrorCode::UNKNOWN_MEMBER_ID]);
}

#[test]
fn a_retried_request_supersedes_the_parked_one() {
    let (mut rig, [mut a, b]) = Rig::stable(pair());
    let [first, second] = [rig.send_join(&a), rig.send_join(&a)];
    assert_eq!(rig.joined(first, &mut a).error_code, ErrorCode::REBALANCE_IN_PROGRESS);
    rig.send_join(&b);
    assert_eq!(rig.joined(second, &mut a).generation_id, 2);
}

#[test]
fn an_assignment_survives_a_restart_and_whoever_it_omits_gets_nothing() {
    let (mut rig, mut clients) = Rig::stable(pair());
    rig.join_all(&mut clients);
    let [a, b] = &clients;
    let ticket = rig.send_sync(&b.sync_request(&[]));
    assert!(rig.is_parked(ticket));
    assert_eq!(rig.sync(a, &clients[..1]).assignment, "a");
    assert_eq!((rig.synced(ticket).error_code, rig.synced(ticket).assignment), (OK, Bytes::new()));

    rig.restart();
    assert_eq!([a, b].map(|client| rig.sync(client, &[]).assignment), ["a", ""]);
    rig.wait(SESSION);
    assert_eq!(rig.state(), "Empty");
}

#[test]
fn heartbeats_and_syncs_tell_a_member_where_the_rebalance_is() {
    let (mut rig, [a, mut b]) = Rig::stable(pair());
    let stale = b.clone();
    rig.send_join(&a);
    assert_eq!([rig.heartbeat(&b), rig.sync(&b, &[]).error_code], [ErrorCode::REBALANCE_IN_PROGRESS; 2]);
    rig.join(&mut b);
    assert_eq!(rig.heartbeat(&b), OK);
    assert_eq!([rig.heartbeat(&stale), rig.sync(&stale, &[]).error_code], [ErrorCode::ILLEGAL_GENERATION; 2]);
    let ticket = rig.send_sync(&SyncGroupRequest { protocol_name: Some("sticky".into()), ..b.sync_request(&[]) });
    assert_eq!(rig.synced(ticket).error_code, ErrorCode::INCONSISTENT_GROUP_PROTOCOL);
}

#[test]
fn a_cooperative_member_starts_the_second_round_once_it_has_revoked() {
    let (mut rig, [a, b]) = Rig::stable(pair().map(|client| client.offering(&["cooperative-sticky"], "t")));
    let mut clients = [b, a];
    clients[0].request.protocols[0].metadata = "owns less".into();
    let responses = rig.join_all(&mut clients);
    assert_eq!((responses[1].generation_id, &responses[1].members[1].metadata), (2, &"owns less".into()));
}

#[test]
fn an_old_leave_has_its_one_outcome_at_the_top() {
    let (mut rig, [a, _]) = Rig::stable(pair());
    let request = LeaveGroupRequest { group_id: GROUP, member_id: a.id(), ..Default::default() };
    for expected in [OK, ErrorCode::UNKNOWN_MEMBER_ID] {
        assert_eq!(rig.call(|shard, now, effects| shard.leave(now, 2, &request, effects)).error_code, expected);
    }
    assert_eq!(rig.members(), ["b"]);
}

#[test]
fn a_full_group_admits_nobody_and_shrinks_to_a_lowered_limit() {
    let (mut rig, mut clients) = Rig::stable(pair());
    rig.config = GroupConfig { max_size: 1, ..GroupConfig::default() };
    rig.restart();
    let codes: Vec<_> = rig.join_all(&mut clients).iter().map(|response| response.error_code).collect();
    assert_eq!(codes, [OK, ErrorCode::GROUP_MAX_SIZE_REACHED]);
    assert_eq!(rig.join(&mut Client::new("c")).error_code, ErrorCode::GROUP_MAX_SIZE_REACHED);
    assert_eq!(rig.members(), ["a"]);
}

#[test]
fn no_request_buffer_is_kept() {
    let (mut rig, mut clients) = (Rig::new(), [Client::new("a")]);
    let buffer = Bytes::from(vec![7; 100]);
    clients[0].request.protocols[0].metadata = buffer.slice(..10);
    rig.join_all(&mut clients);
    let mut request = clients[0].sync_request(&clients);
    request.assignments[0].assignment = buffer.slice(10..);
    rig.send_sync(&request);
    drop((clients, request));
    assert_eq!(rig.state(), "Stable");
    assert!(buffer.is_unique());
}

/// Work that grew with the square of the group's size would take minutes here.
#[test]
fn twenty_thousand_members_rebalance() {
    let (mut rig, mut clients) = (Rig::new(), vec![Client::new("a"); 20_000]);
    for generation in 1..=2 {
        let leader = rig.join_all(&mut clients).swap_remove(0);
        assert_eq!((leader.generation_id, leader.members.len()), (generation, clients.len()));
        rig.sync_all(&clients);
    }
}
