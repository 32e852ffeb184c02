//! `docs/guarantees.md` names only tests that exist.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;

use kampa_harness::workspace_dir;

/// The names of the tests in a Rust file, or in all of those under a folder.
fn tests_in(path: &Path) -> BTreeSet<String> {
    if let Ok(entries) = fs::read_dir(path) {
        return entries.flat_map(|entry| tests_in(&entry.unwrap().path())).collect();
    }
    let source = path.extension().filter(|it| *it == "rs").map(|_| fs::read_to_string(path).unwrap());
    let source = source.unwrap_or_default().replace("#[tokio::test", "#[test");
    let name = |after: &str| Some(after.split_once("fn ")?.1.split_once('(')?.0.to_owned());
    source.split("#[test").skip(1).filter_map(name).collect()
}

#[test]
fn every_guarantee_names_tests_and_all_of_them_exist() {
    let page = fs::read_to_string(workspace_dir().join("docs/guarantees.md")).unwrap();
    let (tests, promises) = (tests_in(&workspace_dir().join("crates")), Vec::from_iter(page.split("\n- ").skip(1)));
    assert!(!promises.is_empty());
    for promise in promises {
        let named = Vec::from_iter(promise.lines().filter_map(|line| line.strip_prefix("  - ")));
        assert!(!named.is_empty(), "no test is named for {promise}");
        named.iter().for_each(|name| assert!(tests.contains(name.trim_matches('`')), "there is no test {name}"));
    }
}
