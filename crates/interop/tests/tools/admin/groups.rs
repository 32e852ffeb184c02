use kampa_harness::soon;
use serde_json::json;

use super::{Shell, file, one_node, roughened};

pub(super) const GROUPS: &str = "consumer.group.ConsumerGroupCommand";
const LONG_NAME: &str = "a-group-whose-name-is-wider-than-its-column";

fn committed(shell: &Shell, group: &str) -> Vec<i64> {
    let rows = shell.json(&format!("{GROUPS} --describe --group {group}"));
    rows.as_array().unwrap().iter().map(|row| row["current_offset"].as_i64().unwrap()).collect()
}

#[test]
fn groups_are_listed_and_described_as_by_kafka() {
    let (_server, shell) = one_node();
    shell.fill("a", 2, 5);
    shell.ours(&format!("{GROUPS} --reset-offsets --group {LONG_NAME} --topic a --to-offset 2 --execute")).succeeded();
    let _consumer = shell.consume("a", "live");
    soon("a commit", || {
        shell.ours(&format!("{GROUPS} --describe --group live --json")).stdout.contains("\"lag\": 0").then_some(())
    });

    for view in ["--verbose", "--members", "--members --verbose", "--state"] {
        shell.compare(&format!("{GROUPS} --describe --all-groups {view}")).succeeded();
    }
    shell.compare(&format!("{GROUPS} --list --state --type classic")).succeeded();
    shell.compare("GroupsCommand --list").succeeded();
    shell.compare("GroupsCommand --list --consumer --protocol x").failed_with("cannot be used with");
    assert_eq!(
        shell.json(&format!("{GROUPS} --list --state stable")),
        json!([{"group": "live", "type": "Classic", "state": "Stable"}])
    );

    shell.compare_failure(&format!("{GROUPS} --describe --group nobody"));
    shell.compare_failure(&format!("{GROUPS} --reset-offsets --group live --topic a --to-earliest --execute"));
    shell.compare_failure(&format!("{GROUPS} --delete --group live --group nobody"));
    shell.compare_failure(&format!("{GROUPS} --delete-offsets --group live --topic a:0 --topic b"));
    assert_eq!(committed(&shell, "live"), [5, 5]);
}

#[test]
fn offsets_are_reset_in_every_way() {
    let (server, shell) = one_node();
    shell.fill("a", 2, 5);
    let reset = format!("{GROUPS} --reset-offsets --group g");
    let plan = file(&server, "plan.csv", &roughened("a, 0, 1,\r,,\n\"a\";1;77"));
    for (arguments, wanted) in [
        ("--topic a --to-current", [5, 5]),
        ("--topic a --to-earliest", [0, 0]),
        ("--topic a:1 --to-offset 3", [0, 3]),
        ("--all-topics --shift-by -1", [0, 2]),
        ("--all-topics --to-current", [0, 2]),
        ("--topic a --to-datetime 2999-01-01T00:00:00.000", [5, 5]),
        ("--topic a:0 --to-datetime 2001-01-01T00:00:00.000+08:00", [0, 5]),
        ("--topic a --to-latest", [5, 5]),
        ("--topic a --by-duration P1DT1H", [0, 0]),
        (&format!("--from-file {plan}"), [1, 5]),
    ] {
        shell.ours(&format!("{reset} {arguments} --execute")).succeeded();
        assert_eq!(committed(&shell, "g"), wanted, "{arguments}");
    }
    shell.compare(&format!("{reset} --topic a --to-datetime 2999-01-01T00:00:00.000")).succeeded();
    let exported =
        shell.compare(&format!("{reset} --group {LONG_NAME} --group 'x,y' --topic a --to-offset 4 --dry-run --export"));
    assert_eq!(committed(&shell, "g"), [1, 5]);
    let plan = file(&server, "plan.csv", &exported.succeeded());
    shell.ours(&format!("{reset} --group 'x,y' --from-file {plan} --execute")).succeeded();
    assert_eq!([committed(&shell, "g"), committed(&shell, "x,y")], [[4, 4]; 2]);

    shell.compare_failure(&format!("{reset} --topic a:9 --to-earliest --execute"));
    shell
        .ours(&format!("{reset} --from-file {} --execute", file(&server, "bad.csv", "a,0,1\na,one,1")))
        .failed_with(r#"bad.csv:2: "a,one,1" has "one" for its partition"#);
    shell.ours(&format!("{reset} --topic a --to-datetime yesterday")).failed_with("2025-01-31T12:00:00.000");

    shell.compare(&format!("{GROUPS} --delete-offsets --group g --topic a:0")).succeeded();
    assert_eq!(committed(&shell, "g"), [4]);
    shell.ours(&format!("{GROUPS} --delete --all-groups")).succeeded();
    assert_eq!(shell.ours(&format!("{GROUPS} --list")).succeeded(), "");
}

#[test]
fn a_doubtful_command_changes_no_offset() {
    let (server, shell) = one_node();
    shell.fill("a", 2, 5);
    let reset = "--reset-offsets --execute";
    shell.ours(&format!("{GROUPS} {reset} --all-groups --all-topics --to-latest")).failed_with("no group has offsets");
    shell.ours(&format!("{GROUPS} {reset} --group g --topic a --to-offset 2")).succeeded();
    let from = |name: &str, text: &str| format!("{reset} --from-file {}", file(&server, name, text));
    for (arguments, cause) in [
        ("--delete --group g --dry-run".into(), "cannot be used with"),
        ("--delete --all-groups --type consumer".into(), "cannot be used with"),
        ("--delete-offsets --group g --topic a --dry-run".into(), "cannot be used with"),
        ("--delete-offsets --group g --topic a --type consumer".into(), "cannot be used with"),
        (format!("{reset} --group typo --all-topics --to-earliest"), "'typo' has no offsets"),
        (format!("{reset} --group g --topic typo --to-earliest"), "no topic typo"),
        (format!("--all-groups {}", from("short", "a,0,1")), "exactly one --group"),
        (format!("--group g {}", from("empty", "\n")), "has no rows"),
        (format!("--group g {}", from("grouped", "a;0;1.200")), r#"has "1.200" for its offset"#),
        (format!("--group g {}", from("comma", "topic,partition,offset\na,0,1,200")), "more fields than"),
        (format!("--group g {}", from("which", "TOPIC,PARTITION,CURRENT-OFFSET,LOG-END-OFFSET")), "one title for each"),
        (format!("--group g {}", from("gap", "a,,0,1")), "has no topic"),
        (format!("--group g {}", from("pair", "a,1")), "too few fields"),
        (format!("--group g {}", from("twice", "a,0,1\ng,a,0,3")), "contradicts an earlier row"),
        (format!("--group g --topic a:1 {}", from("other", "a,0,1")), "no row for group 'g'"),
    ] {
        shell.ours(&format!("{GROUPS} {arguments}")).failed_with(cause);
        assert_eq!(committed(&shell, "g"), [2, 2], "{arguments}");
    }
    let titled =
        from("titled", "sep=,\nNEW-OFFSET,PARTITION,TOPIC,GROUP,Remarks\n1,0,a,g\n4,1,a,g,x;y\n4,1,a,g\n0,1,a,G");
    let ran = shell.ours(&format!("{GROUPS} --group g --topic a:1 {titled}"));
    assert!(ran.stderr.contains(r#"rows for group "G" are passed over"#), "{ran:?}");
    ran.succeeded();
    assert_eq!(committed(&shell, "g"), [2, 4]);
}
