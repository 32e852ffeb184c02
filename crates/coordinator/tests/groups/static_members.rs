//! Members with a `group.instance.id`.

use kampa_protocol::ErrorCode;

use crate::rig::*;

fn pair() -> [Client; 2] {
    ["a", "b"].map(Client::instance)
}

#[test]
fn a_restarted_instance_keeps_its_assignment_and_fences_its_former_self() {
    let (mut rig, [_, old]) = Rig::stable(pair());
    let mut new = Client::instance("b");
    assert_eq!(rig.join(&mut new).generation_id, 1);
    for _before_and_after_a_restart in 0..2 {
        assert_eq!((rig.sync(&new, &[]).assignment, rig.state()), ("b".into(), "Stable".into()));
        let codes = [
            rig.heartbeat(&old),
            rig.join(&mut old.clone()).error_code,
            rig.sync(&old, &[]).error_code,
            rig.commit(&old, "t", 1),
            rig.leave(&old),
        ];
        assert_eq!(codes, [ErrorCode::FENCED_INSTANCE_ID; 5]);
        rig.restart();
    }
}

#[test]
fn a_restarted_instance_brings_its_new_client_id_host_and_timeouts() {
    let (mut rig, _) = Rig::stable([Client::instance("a")]);
    let mut moved = Client::instance("a");
    (moved.caller.client_id, moved.caller.client_host) = ("moved".into(), "/127.0.0.2".into());
    moved.request.session_timeout_ms = 30_000;
    rig.join(&mut moved);
    rig.restart();
    rig.wait(29);
    let member = &rig.describe().members[0];
    assert_eq!([&member.client_id, &member.client_host], ["moved", "/127.0.0.2"]);
    rig.wait(1);
    assert_eq!(rig.state(), "Empty");
}

#[test]
fn a_restarted_leader_is_kept_from_assigning() {
    let (mut rig, _) = Rig::stable(pair());
    let new = rig.join(&mut Client::instance("a"));
    assert_eq!((new.skip_assignment, &new.leader, new.members.len()), (true, &new.member_id, 2));
    let old = rig.join(&mut Client::instance("a").version(8));
    assert_eq!((old.skip_assignment, &old.leader, old.members.len()), (false, &new.member_id, 0));
}

#[test]
fn a_restart_that_changes_the_elected_protocol_takes_a_rebalance() {
    let (mut rig, _) = Rig::stable([Client::instance("a")]);
    let response = rig.join(&mut Client::instance("a").offering(&["sticky", "range"], "t"));
    assert_eq!((response.generation_id, response.protocol_name.as_deref()), (2, Some("sticky")));
}

#[test]
fn a_restart_while_the_leader_assigns_takes_another_rebalance() {
    let (mut rig, mut clients) = (Rig::new(), pair());
    rig.join_all(&mut clients);
    let ticket = rig.send_sync(&clients[1].sync_request(&[]));
    rig.send_join(&Client::instance("b"));
    assert_eq!(rig.synced(ticket).error_code, ErrorCode::FENCED_INSTANCE_ID);
    assert_eq!(rig.state(), "PreparingRebalance");
}

#[test]
fn an_id_given_during_a_rebalance_is_not_fenced_by_the_next_coordinator() {
    let (mut rig, [a, _]) = Rig::stable(pair());
    let mut clients = [a, Client::instance("b")];
    rig.join_all(&mut clients);
    rig.restart();
    assert_eq!(rig.sync(&clients[1], &[]).error_code, ErrorCode::ILLEGAL_GENERATION);
    assert_eq!(rig.join(&mut clients[1]).error_code, OK);
}

#[test]
fn an_absent_instance_outlasts_the_join_deadline_but_not_as_leader() {
    let (mut rig, [a, _]) = Rig::stable(pair());
    let mut c = Client::new("c");
    let ticket = rig.send_join(&c);
    rig.wait_beating(&a, REBALANCE);
    assert_eq!(rig.joined(ticket, &mut c).leader, c.id());
    assert_eq!(rig.members(), ["a", "c"]);
}

#[test]
fn a_rebalance_that_no_instance_joins_waits_for_their_sessions() {
    let [mut hasty, b] = pair();
    hasty.request.rebalance_timeout_ms = 0;
    let (mut rig, [_, b]) = Rig::stable([hasty, b]);
    rig.leave(&b);
    rig.wait(SESSION - 1);
    assert_eq!(rig.state(), "PreparingRebalance");
    rig.wait(1);
    assert_eq!(rig.state(), "Empty");
}

#[test]
fn an_operator_removes_an_instance_by_its_name() {
    let (mut rig, _) = Rig::stable(pair());
    assert_eq!(["b", "b"].map(|name| rig.leave(&Client::instance(name))), [OK, ErrorCode::UNKNOWN_MEMBER_ID]);
    assert_eq!(rig.members(), ["a"]);
}

#[test]
fn an_instance_returns_to_a_full_group() {
    let (mut rig, _) = Rig::stable(pair());
    rig.config.max_size = 2;
    rig.restart();
    let codes = ["b", "c"].map(|name| rig.join(&mut Client::instance(name)).error_code);
    assert_eq!(codes, [OK, ErrorCode::GROUP_MAX_SIZE_REACHED]);
}
