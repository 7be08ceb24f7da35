//! The hooks of coding agents: their settings files, and what each event does.

use assert_cmd::assert::Assert;
use serde_json::{Value, json};

use crate::lab::*;

const CLAUDE: &str = ".claude/settings.json";
const HERMES: &str = ".hermes/config.yaml";

fn with_claude() -> Lab {
    let lab = Lab::new();
    lab.install_a_copy_of_wt();
    lab.sh("git config wt.autosave false; wt hooks install --agent claude");
    lab
}

/// Runs an event's hook as Claude Code does, with no wt on PATH.
fn claude(lab: &Lab, event: &str, cwd: &Folder, mut message: Value) -> Assert {
    let settings: Value = serde_json::from_str(&lab.home.read(CLAUDE)).unwrap();
    let command = settings["hooks"][event][0]["hooks"][0]["command"]
        .as_str()
        .unwrap();
    message["cwd"] = cwd.to_string().into();
    message["hook_event_name"] = event.into();
    cwd.pipe(
        message.to_string(),
        &format!("PATH=$(git --exec-path):/usr/bin:/bin; {command}"),
    )
}

fn settings_come_back_byte_for_byte(agent: &str, file: &str, before: &str) {
    let lab = Lab::empty();
    lab.home.write("dotfiles/settings", before);
    lab.home.sh(&format!(
        "chmod 640 dotfiles/settings; mkdir .{agent}; ln -s ../dotfiles/settings {file}"
    ));

    lab.wt(&format!("hooks install --agent {agent}")).success();
    let installed = lab.home.read("dotfiles/settings");
    assert!(installed.contains("wt-hook turn-end"), "{installed}");
    lab.wt(&format!("hooks install --agent {agent}")).success();
    assert_eq!(lab.home.read(file), installed);

    lab.wt(&format!("hooks uninstall --agent {agent}"))
        .success();
    assert_eq!(lab.home.read(file), before);
    assert_eq!(
        lab.home.sh(&format!(
            "test -L {file}; ls -l dotfiles/settings | cut -c1-10"
        )),
        "-rw-r-----"
    );
    assert_eq!(lab.home.sh(&format!("ls -A .{agent}")).lines().count(), 1);
}
cases!(settings_come_back_byte_for_byte {
    claude_from_windows: (
        "claude",
        CLAUDE,
        "\u{feff}{\r\n\t\"z\": 1, // mine\r\n\t\"a\": 2\r\n}"
    ),
    claude_with_empty_lists: (
        "claude",
        CLAUDE,
        r#"{"hooks": {"Stop": [ ], "SessionEnd": []}}"#
    ),
    claude_empty: ("claude", CLAUDE, ""),
    hermes_as_it_writes_it: (
        "hermes",
        HERMES,
        "model: x\nhooks: {}\nhooks_auto_accept: false\n"
    ),
    hermes_without_a_last_newline: ("hermes", HERMES, "\u{feff}# mine\r\nmodel: {default: x}"),
});

#[test]
fn uninstalling_keeps_what_was_changed_since() {
    let lab = Lab::empty();
    lab.wt("hooks install --agent hermes").success();
    lab.home.sh(&format!("echo 'model: new' >> {HERMES}"));

    lab.wt("hooks uninstall --agent hermes").success();

    assert_eq!(lab.home.read(HERMES), "model: new\n");
}

#[test]
fn settings_that_wt_made_go_away_with_its_hooks() {
    let lab = Lab::empty();
    lab.sh(
        "export CLAUDE_CONFIG_DIR=\"$HOME/it's here\"; wt hooks install --agent claude; wt hooks status --agent claude
        test -s \"$CLAUDE_CONFIG_DIR/settings.json\"; wt hooks uninstall --agent claude",
    );
    assert!(!lab.home.has("it's here") && !lab.home.has(".claude"));
}

fn settings_that_do_not_parse_are_untouched(agent: &str, file: &str, content: &[u8]) {
    let lab = Lab::empty();
    lab.home.write(file, content);
    for action in ["install", "status", "uninstall"] {
        lab.wt(&format!("hooks {action} --agent {agent}"))
            .code(2)
            .stderr(contains(file).and(contains("hint:")));
    }
    assert_eq!(std::fs::read(lab.home.path.join(file)).unwrap(), content);
    assert_eq!(lab.home.sh(&format!("ls -A .{agent}")).lines().count(), 1);
}
cases!(settings_that_do_not_parse_are_untouched {
    json: ("claude", CLAUDE, b"{\"model\": "),
    utf_16: ("claude", CLAUDE, b"\xff\xfe{\0}\0"),
    yaml: ("hermes", HERMES, b"model: [x\nother: 1\n"),
});

#[test]
fn status_knows_when_claude_code_would_run_no_hook() {
    for (settings, code) in [
        ("{}", 0),
        (r#"{"disableAllHooks": true}"#, 1),
        ("// mine\n{}", 1),
    ] {
        let lab = Lab::empty();
        lab.home.write(CLAUDE, settings);
        lab.wt("hooks status --agent claude").code(1);
        lab.wt("hooks install --agent claude").success();
        lab.wt("hooks status --agent claude").code(code);
    }
}

fn status_sees_hooks_that_are_switched_off(agent: &str, switch_off: &str, named: &str) {
    let lab = Lab::new();
    lab.sh(&format!("wt hooks install --agent {agent}"));
    if agent == "codex" {
        let events = "session_start user_prompt_submit pre_tool_use post_tool_use interrupt session_end stop";
        let trust =
            |event| format!("[hooks.state.\"/h/hooks.json:{event}:0:0\"]\ntrusted_hash = \"1\"\n");
        lab.home.write(
            ".codex/config.toml",
            events.split(' ').map(trust).collect::<String>(),
        );
    }
    let status = format!("wt hooks status --agent {agent}");
    lab.sh(&status);

    lab.try_sh(&format!("{switch_off}\n{status}"))
        .code(1)
        .stderr(contains(named));
}
cases!(status_sees_hooks_that_are_switched_off {
    claude_in_the_project: (
        "claude",
        r#"mkdir .claude; echo '{"disableAllHooks": true}' > .claude/settings.local.json"#,
        "settings.local.json"
    ),
    codex: (
        "codex",
        r"printf '[features]\nhooks = false # no\n' >> ~/.codex/config.toml",
        "features.hooks"
    ),
    codex_one_hook: (
        "codex",
        "echo 'enabled = false' >> ~/.codex/config.toml",
        "Stop"
    ),
    gemini: (
        "gemini",
        r#"mkdir .gemini; echo '{"hooksConfig": {"enabled": false}}' > .gemini/settings.json"#,
        "hooksConfig.enabled"
    ),
    gemini_one_hook: (
        "gemini",
        r#"mkdir .gemini; echo '{"hooksConfig": {"disabled": ["~/.gemini/wt-hook prompt gemini || true"]}}' > .gemini/settings.json"#,
        "hooksConfig.disabled"
    ),
    copilot: (
        "copilot",
        r#"echo '{"disableAllHooks": true}' > ~/.copilot/settings.json"#,
        "disableAllHooks"
    ),
    opencode: ("opencode", "export OPENCODE_PURE=1", "OPENCODE_PURE"),
});

#[test]
fn status_waits_for_the_consent_that_hermes_asks_for() {
    let lab = Lab::empty();
    lab.wt("hooks install --agent hermes")
        .success()
        .stderr(contains("consent"));
    lab.wt("hooks status --agent hermes").code(1);

    let events = [
        ("on_session_start", "session-start"),
        ("pre_llm_call", "prompt"),
        ("pre_tool_call", "before-tool"),
        ("post_tool_call", "after-tool"),
        ("subagent_start", "subagent-start"),
        ("api_request_error", "turn-end"),
        ("on_session_end", "turn-end"),
        ("on_session_finalize", "session-end"),
    ];
    let approvals =
        events.map(|(event, action)| json!({"event": event, "command": format!("~/.hermes/wt-hook {action} hermes")}));
    lab.home.write(
        ".hermes/shell-hooks-allowlist.json",
        json!({"approvals": approvals}).to_string(),
    );

    lab.wt("hooks status --agent hermes").success();
}

#[test]
fn claude_code_makes_saves_and_removes_a_tree_through_wt() {
    let lab = with_claude();
    let create = || {
        claude(&lab, "WorktreeCreate", &lab, json!({"name": "task"}))
            .success()
            .out()
    };
    let tree = lab.at(create());
    tree.sh(WORK);
    let state = tree.state();
    assert_eq!(create(), tree.to_string());

    claude(&lab, "Stop", &tree.at("docs"), json!({}))
        .success()
        .stdout("");
    assert_eq!(lab.snapshots("task")[0]["reason"], "agent");
    assert_eq!(tree.state(), state);

    for _ in 0..2 {
        claude(
            &lab,
            "WorktreeRemove",
            &lab.home,
            json!({"worktree_path": tree.path}),
        )
        .success();
        assert!(!tree.exists());
    }
    assert_eq!(create(), tree.to_string());
    assert_eq!(tree.state(), state);
}

#[test]
fn a_session_starts_with_the_work_as_it_was_left() {
    let lab = with_claude();
    let (tree, state) = lab.tree_with_work("task");
    lab.wt("save task").success();

    claude(&lab, "SessionStart", &tree, json!({})).success();

    assert_eq!(tree.state(), state);
}

#[test]
fn outside_a_checkout_that_wt_looks_after_the_hooks_do_nothing() {
    let lab = with_claude();
    lab.sh(&format!("{WORK} git config wt.main false"));
    for event in ["SessionStart", "Stop", "SessionEnd"] {
        for folder in [&*lab, &lab.home] {
            claude(&lab, event, folder, json!({}))
                .success()
                .stdout("")
                .stderr("");
        }
    }
    assert!(!lab.holds(NOTES));
}

#[test]
fn the_removal_hook_removes_nothing_but_a_whole_tree() {
    let lab = with_claude();
    let (tree, state) = lab.tree_with_work("task");
    for path in [
        json!(lab.path),
        json!(tree.path.join("docs")),
        json!(lab.home.path),
        json!(""),
        json!(null),
    ] {
        claude(
            &lab,
            "WorktreeRemove",
            &tree,
            json!({"worktree_path": path}),
        )
        .code(1);
    }
    assert_eq!(tree.state(), state);
}

#[test]
fn a_failure_never_tells_claude_code_to_keep_working() {
    let lab = with_claude();
    let (tree, _) = lab.tree_with_work("task");
    lab.write(".git/worktrees/task/index", "damaged");

    claude(&lab, "Stop", &tree, json!({}))
        .success()
        .stderr(contains("index"));
}

#[test]
fn once_wt_is_gone_claude_code_still_gets_its_trees_and_loses_none() {
    let lab = with_claude();
    lab.root.sh("rm bin/wt");

    let tree = lab.at(
        claude(&lab, "WorktreeCreate", &lab, json!({"name": "task"}))
            .success()
            .out(),
    );
    tree.sh(WORK);
    claude(&lab, "Stop", &tree, json!({})).success().stderr("");
    claude(
        &lab,
        "WorktreeRemove",
        &lab,
        json!({"worktree_path": tree.path}),
    )
    .code(1);

    assert_eq!(tree.read("docs/notes.md"), NOTES);
}

#[test]
fn the_last_hook_of_hermes_saves_what_its_cleanup_destroys() {
    let lab = Lab::new();
    lab.sh("git config wt.autosave false; wt hooks install --agent hermes; git worktree add -q --lock ../hermes-1");
    let tree = lab.root.at("hermes-1");
    tree.sh(&format!("{WORK} echo KEY=1 > .env"));
    let state = tree.state();

    // Hermes stays in the main checkout, and names the tree in its environment.
    let message = json!({"hook_event_name": "on_session_finalize", "cwd": lab.path});
    lab.pipe(
        message.to_string(),
        "TERMINAL_CWD=$LAB/hermes-1 ~/.hermes/wt-hook session-end hermes",
    )
    .success();
    lab.sh("git worktree remove -ff ../hermes-1; git branch -D hermes-1");
    lab.collect_garbage();

    lab.wt("restore hermes-1").success();
    assert_eq!(tree.state(), state);
}

#[test]
fn the_active_profile_of_hermes_gets_the_hooks_and_every_profile_loses_them() {
    let lab = Lab::empty();
    lab.home.sh("wt hooks install --agent hermes; mkdir -p .hermes/profiles/coder; printf 'coder\\r\\n' > .hermes/active_profile");

    lab.wt("hooks status --agent hermes")
        .code(1)
        .stderr(contains("profiles/coder"));
    lab.wt("hooks install --agent hermes").success();

    assert!(
        lab.home
            .read(".hermes/profiles/coder/config.yaml")
            .contains("coder/wt-hook")
    );
    lab.wt("hooks uninstall --agent hermes").success();
    assert_eq!(lab.home.sh("grep -rl wt-hook .hermes || true"), "");
}
