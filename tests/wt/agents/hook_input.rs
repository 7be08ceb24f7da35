//! What agents send to their hooks: recorded sessions of the real ones, odd tools, and broken messages.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use crate::lab::*;

fn with_hooks_of(agent: &str) -> Lab {
    let lab = Lab::new();
    lab.sh(&format!(
        "git config wt.autosave false; wt hooks install --agent {agent}"
    ));
    lab
}

/// The command that the agent's settings have for an event.
fn installed(lab: &Lab, agent: &str, event: &str) -> Option<String> {
    let hook = |file: &str| {
        let settings: Value = serde_json::from_str(&lab.home.read(file)).unwrap();
        settings["hooks"][event][0].clone()
    };
    let command = match agent {
        // What was recorded is what wt's plugin sends.
        "opencode" => format!("~/.config/opencode/wt-hook {event} opencode").into(),
        "hermes" => {
            let settings = lab.home.read(".hermes/config.yaml");
            let (_, below) = settings.split_once(&format!(" {event}:\n"))?;
            below.split('"').nth(1).into()
        }
        "copilot" => hook(".copilot/hooks/wt.json")["bash"].clone(),
        "codex" => hook(".codex/hooks.json")["hooks"][0]["command"].clone(),
        _ => hook(&format!(".{agent}/settings.json"))["hooks"][0]["command"].clone(),
    };
    command.as_str().map(Into::into)
}

fn send(lab: &Lab, agent: &str, action: &str, message: impl AsRef<[u8]>) {
    lab.pipe(message, &format!("wt __hook {action} {agent}"))
        .success()
        .stderr("");
}

fn recorded_calls(lab: &Lab) -> Vec<Value> {
    let files = lab.in_vaults("logs/*.calls");
    let text: String = files
        .iter()
        .map(|file| std::fs::read_to_string(file).unwrap())
        .collect();
    let lines = text.lines().filter(|line| !line.is_empty());
    lines.map(|it| serde_json::from_str(it).unwrap()).collect()
}

fn replay(lab: &Lab, agent: &str) {
    let fixture = format!(
        "{}/tests/fixtures/agents/{agent}.jsonl",
        env!("CARGO_MANIFEST_DIR")
    );
    let fixture = std::fs::read_to_string(fixture).unwrap();
    for line in fixture.replace("@REPO@", &lab.to_string()).lines() {
        let line: Value = serde_json::from_str(line).unwrap();
        for (file, text) in line["written"].as_object().unwrap() {
            lab.write(file, text.as_str().unwrap());
        }
        if let Some(command) = installed(lab, agent, line["event"].as_str().unwrap()) {
            lab.pipe(line["message"].to_string(), &command)
                .success()
                .stderr("");
        }
    }
}

/// `tests/fixtures/agents/README.md` tells what happens in the session.
fn a_real_session_is_three_turns(agent: &str, title: &str) {
    let lab = with_hooks_of(agent);

    replay(&lab, agent);

    let snapshots = lab.snapshots("");
    let label_of_the_first_with = |file: &str| {
        let list = format!("log --json -- {file}");
        let rows = lab.wt(&list).success().rows();
        rows.last().expect(file)["label"].clone()
    };
    for file in ["edit.txt", "failed.txt", "helped.txt", "last.txt"] {
        let label = label_of_the_first_with(file);
        assert_eq!(label, format!("{title}: Tidy the notes"), "{file}");
    }
    assert_eq!(snapshots[0]["label"], format!("{title}: Hit an error"));
    assert_eq!(snapshots.len(), 6, "{snapshots:?}");
    // Copilot CLI says nothing when it is interrupted.
    if agent != "copilot" {
        let label = label_of_the_first_with("slow.txt");
        assert_eq!(label, format!("{title}: Take your time"));
    }

    let calls = recorded_calls(&lab);
    let distinct = |field: &str| {
        let values = calls.iter().map(|call| call[field].to_string());
        values.collect::<BTreeSet<_>>().len()
    };
    assert_eq!(distinct("session"), 1);
    assert_eq!(distinct("turn"), 3);
    let sides_and_files: Vec<_> = calls
        .iter()
        .map(|call| json!([call["side"], call["files"]]))
        .collect();
    let edit_and_failure = json!([
        ["before", ["edit.txt"]],
        ["after", ["edit.txt"]],
        ["before", null],
        ["after", null]
    ]);
    assert_eq!(json!(sides_and_files[..4]), edit_and_failure);
    assert_eq!(calls[0]["call"], calls[1]["call"]);
    let has_ids = !["gemini", "copilot"].contains(&agent);
    assert_eq!(calls[0]["call"].is_string(), has_ids);
    assert!(calls[0]["subagent"].is_null());
    let helps = |call: &&Value| call["files"] == json!(["helped.txt"]);
    let help = calls.iter().find(helps).unwrap();
    assert_eq!(help["turn"], calls[0]["turn"]);
    assert_eq!(help["subagent"].is_string(), agent != "gemini");

    // Codex says nothing after an error of its model's.
    if agent != "codex" {
        lab.wt("undo")
            .success()
            .stderr(contains("Hit an error").and(contains("running").not()));
    }
}
cases!(a_real_session_is_three_turns {
    claude: ("claude", "Claude"),
    codex: ("codex", "Codex"),
    gemini: ("gemini", "Gemini"),
    copilot: ("copilot", "Copilot"),
    opencode: ("opencode", "opencode"),
    hermes: ("hermes", "Hermes"),
});

#[test]
fn a_tool_is_a_command_unless_it_is_known_to_name_its_files() {
    let lab = with_hooks_of("claude");
    let patch = "*** Begin Patch\r\n*** Update File: a.txt\r\n*** Move to: new/é.txt\n+*** Add File: no\n*** Delete File: docs/../b.txt\n*** End Patch";
    let patched = json!(["a.txt", "b.txt", "new/é.txt"]);
    let tool = |name: &str, input: Value| json!({"tool_name": name, "tool_input": input});
    let cases = [
        (
            "codex",
            tool("apply_patch", json!({"command": patch})),
            patched.clone(),
        ),
        (
            "codex",
            tool("Bash", json!({"command": patch})),
            Value::Null,
        ),
        (
            "opencode",
            tool("apply_patch", json!({"patchText": patch})),
            patched.clone(),
        ),
        (
            "copilot",
            json!({"toolName": "apply_patch", "toolArgs": patch}),
            patched,
        ),
        (
            "copilot",
            json!({"toolName": "edit", "toolArgs": r#"{"path": "a.txt"}"#}),
            json!(["a.txt"]),
        ),
        (
            "hermes",
            tool("patch", json!({"patch": "***Move File: a.txt -> c d"})),
            json!(["a.txt", "c d"]),
        ),
        (
            "claude",
            tool("NotebookEdit", json!({"notebook_path": "n.ipynb"})),
            json!(["n.ipynb"]),
        ),
        (
            "claude",
            tool("mcp__files__write", json!({"file_path": "a.txt"})),
            Value::Null,
        ),
        (
            "claude",
            tool("Write", json!({"more": {"file_path": "a.txt"}})),
            Value::Null,
        ),
    ];
    lab.sh("mkdir -p docs");

    for (agent, message, _) in &cases {
        send(&lab, agent, "before-tool", message.to_string());
    }

    let files: Vec<Value> = recorded_calls(&lab)
        .iter()
        .map(|call| call["files"].clone())
        .collect();
    assert_eq!(files, cases.map(|(_, _, files)| files));
}

#[test]
fn a_command_saves_the_checkout_that_it_runs_in() {
    let lab = with_hooks_of("gemini");
    let (tree, _) = lab.tree_with_work("task");

    let message = json!({"tool_name": "run_shell_command", "tool_input": {"dir_path": tree.path}});
    send(&lab, "gemini", "before-tool", message.to_string());

    assert!(lab.holds(NOTES));
}

#[test]
fn a_broken_message_still_saves() {
    let lab = with_hooks_of("claude");
    let deep = format!(r#"{{"a":{}"#, "[".repeat(100_000));
    let messages: [&[u8]; 4] = [
        b"",
        br#"{"tool_name":"Write","tool_input":{"file_path":"a.t"#,
        b"{\"tool_name\":\"\xff\\u12\",\"cwd\":\"/nowh",
        deep.as_bytes(),
    ];
    for (number, message) in messages.into_iter().enumerate() {
        let work = format!("work {number}\n");
        lab.write("a.txt", &work);

        send(&lab, "claude", "before-tool", message);

        assert!(lab.holds(&work), "{number}");
    }
}

#[test]
fn broken_text_in_a_prompt_is_replaced() {
    let lab = with_hooks_of("claude");

    let message = b"{\"prompt\":\"\\ud83d\\ude00 \\\"half\\\" \\ud83d \xff\\ud83d\"}";
    send(&lab, "claude", "prompt", message);
    send(&lab, "claude", "before-tool", "{}");
    lab.write("a.txt", "changed\n");
    send(&lab, "claude", "turn-end", "{}");

    let label = "Claude: 😀 \"half\" \u{fffd} \u{fffd}\u{fffd}";
    assert_eq!(lab.snapshots("")[0]["label"], label);
}

#[test]
fn the_names_at_the_end_of_a_huge_patch_count() {
    let lab = with_hooks_of("codex");
    let lines = "+line\n".repeat(50_000);
    let patch = format!("*** Add File: first\n{lines}*** Delete File: last\n");
    let input = json!({"a": [[[{"command": "*** Add File: no"}]]], "command": patch});

    let message = json!({"tool_input": input, "tool_name": "apply_patch"});
    send(&lab, "codex", "before-tool", message.to_string());

    assert_eq!(recorded_calls(&lab)[0]["files"], json!(["first", "last"]));
}

#[test]
fn without_wt_a_hook_still_reads_all_of_its_message() {
    let lab = Lab::empty();
    lab.install_a_copy_of_wt();
    lab.sh("wt hooks install --agent claude; rm $(command -v wt)");

    lab.sh("set -o pipefail; PATH=/usr/bin:/bin; head -c 1000000 /dev/zero | ~/.claude/wt-hook before-tool claude");
}

#[test]
fn no_tree_is_made_for_a_message_that_is_cut_off() {
    let lab = with_hooks_of("claude");

    lab.pipe(r#"{"name":"ta"#, "~/.claude/wt-hook tree-create claude")
        .code(1);

    assert!(!lab.has(".worktrees"));
}

#[test]
fn under_the_hooks_of_an_earlier_wt_a_turn_is_still_one_step() {
    let lab = with_hooks_of("claude");
    let before = lab.state();

    send(&lab, "claude", "turn-start", r#"{"prompt": "Go"}"#);
    lab.write("draft", "short-lived\n");
    send(&lab, "claude", "before-command", r#"{"tool_name": "Bash"}"#);
    lab.sh("rm draft; echo bad > a.txt");
    send(&lab, "claude", "turn-end", "{}");

    assert!(lab.holds("short-lived\n"));
    lab.wt("undo").success().stderr(contains("Claude's turn"));
    lab.assert_is(&before);
}
