//! Tests of editing agents' settings, in JSON and YAML.

use super::Syntax::{Json, Yaml};
use super::*;

fn hook(syntax: Syntax) -> Value {
    match syntax {
        Json => json!({"hooks": [{"command": "~/wt-hook x"}]}),
        Yaml => json!({"command": "~/wt-hook x", "timeout": 9}),
    }
}

fn add(text: &str, syntax: Syntax, events: &[&str]) -> Result<String> {
    let add_one = |settings: AgentSettings, event: &&str| settings.with(event, hook(syntax));
    Ok(events
        .iter()
        .try_fold(AgentSettings::parse(text, syntax)?, add_one)?
        .text())
}

fn remove(text: &str, syntax: Syntax) -> String {
    AgentSettings::parse(text, syntax)
        .and_then(AgentSettings::without_ours)
        .unwrap()
        .text()
}

/// The text as it is, and as Windows saves it.
fn spellings(text: &str) -> [String; 2] {
    [
        text.to_owned(),
        format!("\u{feff}{}", text.replace('\n', "\r\n")),
    ]
}

#[test]
fn taking_the_hooks_out_gives_back_the_same_bytes() {
    let samples = [
        (Json, r#"{"model":"x"}"#),
        (
            Json,
            r#"{ "hooks": {"Stop": [{"hooks": [{"command": "true"}]}]}, "é": "ü" }"#,
        ),
        (
            Json,
            "{\n\t\"b\": 1.50, // why\n\t\"a\": [] /* , */ // more, \n}\n",
        ),
        (
            Json,
            "// top\n{\n    \"hooks\": {\n        \"Stop\": [\n            {\"hooks\": []}\n        ]\n    }\n}",
        ),
        (Json, "{\"hooks\": 1, \"hooks\": {\"Other\": [1]\n}}\n"),
        (Json, "{\n\n  \"a\": 1\n}\n"),
        (Json, "{\n  \"a\": 1\n\n}\n"),
        (Json, "{\n  \"a\": 1  \n}\n"),
        (Yaml, ""),
        (Yaml, "# only a comment\n"),
        (
            Yaml,
            "---\nname: é # ü\nprompt: |\n  hooks:\n\n# end\n...\n",
        ),
        (
            Yaml,
            "hooks: # mine\n    # first\n    Stop:\n    - command: 'a' # b\n      timeout: 1\nlast: 1\n",
        ),
        (
            Yaml,
            "a: &x 1\nhooks:\n  Stop:\n    -\n      command: >\n        long\n        text\nb: *x\n",
        ),
        (
            Yaml,
            "hooks: {Stop: [{command: 'a'} ], Other: \"b\" } # flow\n",
        ),
        (Yaml, "{a: 'b' # c\n}\n"),
        (Yaml, "hooks: {\n  Stop: [\n    a,\n  ],\n}\n"),
        (Yaml, "  indented: 1\n"),
    ];
    for (syntax, sample) in samples {
        for before in spellings(sample) {
            let after = add(&before, syntax, &["Stop", "End"])
                .unwrap_or_else(|error| panic!("{before:?}: {error}"));
            assert_eq!(remove(&after, syntax), before, "by way of {after:?}");
            assert!(
                !before.contains("\r\n") || !after.replace("\r\n", "").contains('\n'),
                "{after:?}"
            );
        }
    }
}

#[test]
fn empty_places_are_filled() {
    let json = [
        "",
        "{}",
        "{\n}",
        r#"{"hooks": null}"#,
        r#"{"hooks": {}}"#,
        "{\"hooks\": {\"Stop\": [ // none\n]}}",
    ];
    let yaml = [
        "a: 1",
        "---\n",
        "hooks:",
        "hooks:\nb: 1",
        "hooks: ~",
        "hooks: {} # c\nb: 1",
        "hooks:\n  Stop: []\n",
        "hooks:\n  Stop:\n  End: null\n",
    ];
    for (syntax, sample) in json
        .map(|text| (Json, text))
        .into_iter()
        .chain(yaml.map(|text| (Yaml, text)))
    {
        for before in spellings(sample) {
            let after = add(&before, syntax, &["Stop", "End"])
                .unwrap_or_else(|error| panic!("{before:?}: {error}"));
            assert_eq!(after.matches(LAUNCHER).count(), 2, "{after:?}");
            assert!(!remove(&after, syntax).contains(LAUNCHER), "{after:?}");
        }
    }
}

#[test]
fn new_lines_follow_the_indentation_of_the_file() {
    let json = add("{\n\t\"a\": 1 // one\n}\n", Json, &["Stop"]).unwrap();
    assert!(
        json.starts_with("{\n\t\"a\": 1, // one\n\t\"hooks\": {\n\t\t\"Stop\": [\n\t\t\t{\n"),
        "{json}"
    );
    assert_eq!(
        add("a:\n    b: 1\nhooks: {} # c\nd: 2\n", Yaml, &["Stop"]).unwrap(),
        "a:\n    b: 1\nhooks: # c\n    Stop:\n        - command: \"~/wt-hook x\"\n          timeout: 9\nd: 2\n"
    );
}

#[test]
fn what_the_user_put_beside_our_hooks_stays() {
    assert_eq!(
        remove(
            r#"{"hooks": {"Stop": [{"hooks": [{"command": "/a/wt-hook x"},{"command": "echo wt-hook"}]}]}}"#,
            Json
        ),
        r#"{"hooks": {"Stop": [{"hooks": [{"command": "echo wt-hook"}]}]}}"#
    );
    assert_eq!(
        remove(
            "hooks:\n  Stop:\n  - timeout: 1\n    # mine\n    command: ~/wt-hook\n      x\n  - command: b\n",
            Yaml
        ),
        "hooks:\n  Stop:\n    # mine\n  - command: b\n"
    );
}

/// The undo files of earlier releases apply to exactly these bytes.
#[test]
fn hooks_of_earlier_releases_leave_the_same_bytes() {
    let hooks = r#""hooks": {"Stop":[{"hooks":[{"command":"~/wt-hook x"}]}]}"#;
    assert_eq!(remove(&format!("{{\n  {hooks}\n}}\n"), Json), "{\n}\n");
    assert_eq!(remove(&format!("{{\"a\":1, {hooks}}}"), Json), r#"{"a":1}"#);
    assert_eq!(
        remove(&format!("{{a: 1, # c\n  {hooks}\n}}"), Yaml),
        "{a: 1 # c\n}"
    );
}

#[test]
fn what_cannot_be_edited_safely_is_refused() {
    let json = [
        "{",
        "[]",
        r#"{"a": 1,}"#,
        "{a: 1}",
        r#"{"a": 1 "b": 2}"#,
        "{} {}",
        r#"{"hooks": []}"#,
        r#"{"hooks": {"Stop": {}}}"#,
    ];
    let yaml = [
        "a: [",
        "- a",
        "a: 1\n---\nb: 2",
        "a: &h {}\nhooks: *h",
        "a: &h {}\n<<: *h",
        "a: 1\0b",
        "a:\n\t- b: 1\n c",
    ];
    for (syntax, sample) in json
        .map(|text| (Json, text))
        .into_iter()
        .chain(yaml.map(|text| (Yaml, text)))
    {
        assert!(add(sample, syntax, &["Stop"]).is_err(), "{sample:?}");
    }
    assert!(add(&"[".repeat(100_000), Json, &["Stop"]).is_err());
    assert!(add(&"- ".repeat(100_000), Yaml, &["Stop"]).is_err());
}
