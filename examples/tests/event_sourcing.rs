//! The bank, run as its README shows.

use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};

#[test]
fn balances_are_replayed_from_the_events_that_a_watcher_sees() {
    let folder = tempfile::tempdir().unwrap();
    let bank = |line: &str| {
        let mut command = Command::new(env!("CARGO_BIN_EXE_bank"));
        command.arg(folder.path()).args(line.split(' '));
        command
    };
    let run = |line| {
        let output = bank(line).output().unwrap();
        (output.status.success(), String::from_utf8([output.stdout, output.stderr].concat()).unwrap())
    };
    assert_eq!(run("deposit ann 100"), (true, String::new()));
    let mut watcher = bank("watch").stdout(Stdio::piped()).spawn().unwrap();
    let outcomes = ["transfer bob ann 1", "transfer ann bob 30", "balances"].map(run);
    let expected = if outcomes[1].0 { 3 } else { 0 };
    let seen: Vec<_> = BufReader::new(watcher.stdout.take().unwrap()).lines().take(expected).collect();
    watcher.kill().and_then(|()| watcher.wait()).unwrap();

    let texts = [(false, "bob has only 0\n"), (true, ""), (true, "ann 70\nbob 30\n")];
    assert_eq!(outcomes, texts.map(|(succeeds, text)| (succeeds, text.to_owned())));
    assert_eq!(seen.into_iter().flatten().collect::<Vec<_>>(), ["ann +100", "ann -30", "bob +30"]);
}
