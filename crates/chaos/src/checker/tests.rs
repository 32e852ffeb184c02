use kampa_simulator::Breach::*;

use super::*;

fn check(history: &str) -> Verdict<Checker> {
    let mut checker = Checker::default();
    history.split(';').try_for_each(|line| checker.take(line))?;
    checker.finish().map(|()| checker)
}

#[test]
fn each_broken_promise_is_caught_and_its_innocent_twin_is_not() {
    // What is wrong, the history with `?` for the part that decides, and that part when it is bad and when it is good.
    let cases = [
        ("two values at an offset", RecordLost, "p acked 0 0 p/0; r read 0 0 ?", "q/0", "p/0"),
        ("two acks of an offset", RecordLost, "p acked 0 0 p/0; q acked ? 0 q/0", "0", "1"),
        ("a lost ack", CommitLost, "p acked ? 0 p/0; r read 0 1 p/1", "0", "1"),
        ("a lost ack without an offset", RecordLost, "p acked 0 None p/0; r read 0 0 ?", "p/1", "p/0"),
        ("a duplicate", LogWrong, "p acked 0 0 p/0; r read 0 0 p/0; r read 0 1 ?", "p/0", "p/1"),
        ("records out of order", LogWrong, "r read 0 0 p/1; r read 0 1 ?", "p/0", "q/0"),
        ("an aborted read", AbortedRead, "t committing t#0; t ? t#0; r read 0 0 t#0/0", "aborted", "committed"),
        ("a read before the commit", AbortedRead, "t committing ?; r read 0 0 t#0/0; t committing t#0", "t#1", "t#0"),
        (
            "a lost commit",
            CommitLost,
            "t acked 0 0 t#0/0; t committing t#0; t ? t#0; r read 0 2 p/0",
            "committed",
            "aborted",
        ),
        (
            "a torn transaction",
            CommitLost,
            "t acked 0 0 t#0/0; t committing t#0; r read 0 2 p/0; r read 1 0 ?",
            "t#0/1",
            "p/1",
        ),
        ("a skip", CommitLost, "r read 0 0 p/0; r read 0 2 p/2; s read 0 0 p/0; s read ? 1 p/1", "0", "1"),
        ("a reversal", LogWrong, "r read 0 0 p/0; ? read 0 0 p/0", "r", "s"),
        ("a damaged batch", LogWrong, "r ?", "corrupt 0", "read 0 0 p/0"),
        ("replicas that differ", UnsafeReplica, "run replica 0 7; run replica 0 ?", "8", "7"),
        (
            "forgotten offsets",
            GroupStateLost,
            "g.a assigned 0; g.a read 0 0 p/0; g.a saving 0 1; ?; g.b assigned 0; g.b read 0 0 p/0",
            "g.a saved",
            "run ended g.a",
        ),
        (
            "a group that skips",
            CommitLost,
            "g.a assigned 0; g.a read 0 0 p/0; ?; g.b assigned 0; g.b read 0 1 p/1",
            "g.a revoked 0",
            "g.a saving 0 1",
        ),
        (
            "two owners",
            TwoOwners,
            "g.a assigned 0; g.b assigned 0; g.b saving 0 1; g.b saved; g.a saving 0 1; ?",
            "g.a saved",
            "g.a revoked 0",
        ),
    ];
    for (case, breach, history, bad, good) in cases {
        let verdict = |part| check(&history.replace('?', part)).err().map(|(breach, _)| breach);
        assert_eq!((verdict(bad), verdict(good)), (Some(breach), None), "{case}");
    }
}

#[test]
fn a_consumer_has_not_drained_while_an_acknowledged_record_is_unseen() {
    let history = "p acked 0 0 p/0; p acked 1 0 p/1; g.r read 0 0 p/0; g.m saving 0 1 1 1";
    for (more, has_drained) in [("", false), ("; g.r read 1 0 p/1; g.m saved", true)] {
        let checker = check(&format!("{history}{more}")).unwrap();
        assert_eq!(["g.r", "g", "g.new"].map(|name| checker.has_drained(name)), [has_drained, has_drained, false]);
    }
}
