//! A short run of the real thing.

use std::process::Command;

use kampa_harness::output_of;

#[test]
fn a_few_faults_cost_no_record() {
    let arguments = ["--seconds=4", "--seed=1", "--faults=kill,partition,power-cut"];
    let report = output_of(Command::new(env!("CARGO_BIN_EXE_kampa-chaos")).args(arguments));
    assert!(report.contains(" fault ") && report.contains("every promise was kept"), "{report}");
}
