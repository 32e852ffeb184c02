use std::process::Command;

use kampa_config::{Origin, Properties};

const SPELLINGS: &[(&str, &str, &str)] = &[
    ("a=b", "a", "b"),
    ("  a : b ", "a", "b "),
    ("a\t b=c", "a", "b=c"),
    ("a==b", "a", "=b"),
    ("a", "a", ""),
    ("a=1\na=2", "a", "2"),
    ("# no \\\n! no\r\n\r\na=b # yes\r\n", "a", "b # yes"),
    ("a=b,\\\r\n    c", "a", "b,c"),
    ("a=b\\\\\nc=d", "a", "b\\"),
    ("a=b\\", "a", "b"),
    ("a\\ \\=b=\\t\\q", "a =b", "\tq"),
    ("目录=数据", "目录", "数据"),
    ("a=\\u4e\\\n  2D\\uD83D\\uDE00", "a", "中😀"),
];

#[test]
fn every_spelling_gives_its_value() {
    for &(text, key, value) in SPELLINGS.iter().chain(&[("\u{feff}a=b", "a", "b"), ("a=\\uD83D", "a", "\u{fffd}")]) {
        assert_eq!(Properties::parse(text, "f").unwrap().get(key), Some(value), "{text:?}");
    }
}

#[test]
fn each_key_remembers_where_it_was_last_set() {
    let mut properties = Properties::parse("a=1\r\n\r\n# note\rb=2,\\\n 3\nc=4\na=5\nd=6", "f").unwrap();
    properties.set_override("d=C:\\users=x").unwrap();
    let origins = ["a", "b", "c", "d"].map(|key| properties.origin(key).map(Origin::to_string).unwrap());
    assert_eq!(origins, ["f:7", "f:4", "f:6", "--override"]);
    assert_eq!(properties.get("d"), Some("C:\\users=x"));
}

#[test]
fn malformed_input_is_located_but_not_quoted() {
    let error = Properties::parse("a=1\nlog.dirs=C:\\users", "f").unwrap_err().to_string();
    assert!(error.starts_with("f:2: \\u must be followed by four hex digits"), "{error}");
    let error = Properties::default().set_override("ssl.key.password:hunter2").unwrap_err();
    assert_eq!(error.to_string(), "--override: \"ssl.key.password\" has no value; write KEY=VALUE");
}

#[test]
fn the_jdk_reads_every_short_text_the_same_way() {
    const PIECES: [&str; 10] = ["n", "u", " ", "=", ":", "\\", "\n", "\r", "#", "\\u4e2d"];
    let mut texts: Vec<_> = SPELLINGS.iter().map(|&(text, ..)| text.to_owned()).collect();
    let mut of_one_length = vec![String::new()];
    for _ in 0..5 {
        of_one_length = of_one_length.iter().flat_map(|text| PIECES.map(|piece| format!("{text}{piece}"))).collect();
        texts.extend_from_slice(&of_one_length);
    }

    let input = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&input, texts.join("\0")).unwrap();
    let program = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/config/LoadProperties.java");
    let java =
        Command::new("java").arg(program).arg(input.path()).output().expect("this test needs a JDK, 17 or later");
    assert!(java.status.success(), "{}", String::from_utf8_lossy(&java.stderr));

    let answers = String::from_utf8(java.stdout).unwrap();
    assert_eq!(answers.lines().count(), texts.len());
    for (text, answer) in texts.iter().zip(answers.lines()) {
        assert_eq!(transcript(text), answer, "{text:?}");
    }
}

/// Both sides leave out the empty key, which the JDK also makes out of a lone backslash at the very end.
fn transcript(text: &str) -> String {
    let Ok(properties) = Properties::parse(text, "f") else { return "malformed".to_owned() };
    let hex = |text: &str| text.bytes().map(|byte| format!("{byte:02x}")).collect::<String>();
    let pairs = properties.iter().map(|(key, value)| format!("{}={}", hex(key), hex(value)));
    let mut pairs: Vec<_> = pairs.filter(|pair| !pair.starts_with('=')).collect();
    pairs.sort();
    pairs.join(" ")
}
