//! An agent's turn is one step, and no hook ever fails the agent's call.

use assert_cmd::assert::Assert;
use serde_json::{Value, json};

use crate::lab::*;

/// An agent's settings, and its events for the start of a turn, a shell command and the end.
struct Agent(&'static str, &'static str, [&'static str; 3]);

const CLAUDE: Agent = Agent(
    "claude",
    ".claude/settings.json",
    ["UserPromptSubmit", "PreToolUse", "Stop"],
);
const CODEX: Agent = Agent(
    "codex",
    ".codex/hooks.json",
    ["UserPromptSubmit", "PreToolUse", "Stop"],
);
const GEMINI: Agent = Agent(
    "gemini",
    ".gemini/settings.json",
    ["BeforeAgent", "BeforeTool", "AfterAgent"],
);
const COPILOT: Agent = Agent(
    "copilot",
    ".copilot/hooks/wt.json",
    ["userPromptSubmitted", "preToolUse", "agentStop"],
);

impl Agent {
    fn install(&self) -> Lab {
        let lab = Lab::new();
        lab.install_a_copy_of_wt();
        lab.sh(&format!(
            "git config wt.autosave false; wt hooks install --agent {}",
            self.0
        ));
        lab
    }

    fn fire(&self, lab: &Lab, event: &str, message: Value) -> Assert {
        let settings: Value = serde_json::from_str(&lab.home.read(self.1)).unwrap();
        let entry = &settings["hooks"][event][0];
        let command = entry["bash"]
            .as_str()
            .or(entry["hooks"][0]["command"].as_str())
            .unwrap();
        lab.home.pipe(message.to_string(), command).success()
    }

    fn start(&self, lab: &Lab, prompt: &str) {
        self.fire(
            lab,
            self.2[0],
            json!({"cwd": lab.to_string(), "session_id": "1", "prompt": prompt}),
        );
    }

    fn run(&self, lab: &Lab, command: &str) {
        self.fire(
            lab,
            self.2[1],
            json!({"cwd": lab.to_string(), "session_id": "1"}),
        );
        lab.sh(command);
    }

    fn end(&self, lab: &Lab) {
        self.fire(
            lab,
            self.2[2],
            json!({"cwd": lab.to_string(), "session_id": "1"}),
        );
    }
}

fn a_turn_is_one_step(agent: Agent, title: &str) {
    let lab = agent.install();
    let clean = lab.state();
    agent.start(&lab, "Begin");
    agent.run(&lab, "git commit -q --allow-empty -m one");
    agent.end(&lab);
    let committed = lab.state();
    lab.sh(WORK);
    let mine = lab.state();

    agent.start(&lab, "\nTidy the \x1b[2J zebra\nand more");
    for command in [
        "echo draft > draft",
        "rm -rf draft docs src",
        "wt guard -- git reset -q --hard",
    ] {
        agent.run(&lab, command);
    }
    agent.end(&lab);

    assert!(
        lab.holds("draft\n")
            && !lab
                .sh("git cat-file --batch-all-objects --batch | tr -d '\\0'")
                .contains("zebra")
    );
    lab.wt("log").stdout(
        contains(format!("{title}: Tidy the \\u{{1b}}[2J zebra")).and(contains("and more").not()),
    );
    lab.wt("undo").success().stderr(
        contains(format!("Took back {title}'s turn \"Tidy")).and(contains("running").not()),
    );
    lab.assert_is(&mine);
    for earlier in [committed, clean] {
        lab.wt("undo").success();
        lab.assert_is(&earlier);
    }
}
cases!(a_turn_is_one_step {
    claude: (CLAUDE, "Claude"),
    codex: (CODEX, "Codex"),
    gemini: (GEMINI, "Gemini"),
    copilot: (COPILOT, "Copilot"),
});

#[test]
fn an_undo_during_a_turn_says_so_and_takes_back_all_of_it() {
    let lab = CLAUDE.install();
    let before = lab.state();
    CLAUDE.start(&lab, "Go");
    CLAUDE.run(&lab, "echo 1 > a.txt");
    CLAUDE.run(&lab, "echo 2 > b.txt");
    CLAUDE.run(&lab, "true");

    lab.wt("undo --dry-run")
        .success()
        .stderr(contains("2 files changed"));
    lab.wt("undo")
        .success()
        .stderr(contains("Claude's turn may still be running"));

    lab.assert_is(&before);
}

#[test]
fn an_interrupted_turn_ends_with_the_next_prompt() {
    let lab = CLAUDE.install();
    CLAUDE.start(&lab, "First");
    CLAUDE.run(&lab, "echo 1 > a.txt");
    CLAUDE.run(&lab, "true");
    CLAUDE.start(&lab, "Second");
    CLAUDE.run(&lab, "echo 2 > a.txt");
    CLAUDE.end(&lab);

    lab.wt("undo").success().stderr(contains("Second"));
    lab.wt("undo").success().stderr(contains("First"));
}

#[test]
fn cursors_input_is_understood() {
    let lab = CLAUDE.install();
    let message = json!({"cwd": "", "workspace_roots": [lab.to_string()], "conversation_id": "1", "prompt": "Go"});

    CLAUDE.fire(&lab, "UserPromptSubmit", message.clone());
    CLAUDE.fire(&lab, "PreToolUse", message.clone());
    lab.write("a.txt", "changed\n");
    CLAUDE.fire(&lab, "Stop", message);

    assert_eq!(lab.snapshots("")[0]["label"], "Cursor: Go");
}

#[test]
fn forgetting_a_checkout_forgets_its_prompts() {
    let lab = CLAUDE.install();
    CLAUDE.start(&lab, "okapi");
    CLAUDE.run(&lab, "echo 1 > a.txt");
    CLAUDE.start(&lab, "okapi again");

    lab.wt("forget main --yes").success();

    assert!(!lab.has_on_disk("okapi"));
}

fn no_call_fails(damage: &str) {
    for agent in [CLAUDE, CODEX, GEMINI, COPILOT] {
        let lab = agent.install();
        lab.sh(&format!("{WORK} wt save; {damage}"));
        for event in agent.2 {
            for message in [
                json!({"cwd": lab.to_string()}),
                json!([1]),
                json!({"cwd": "/nowhere", "prompt": 7}),
            ] {
                assert!(["", "{}"].contains(&&*agent.fire(&lab, event, message).out()));
            }
        }
    }
}
cases!(no_call_fails {
    with_damaged_state: ("echo junk > .git/wt-state/trees/main.json"),
    with_a_wt_that_crashes: (r#"wt=$(command -v wt); rm $wt; echo 'echo wt answers hooks; test $2 = probe || exit 2' > $wt; chmod +x $wt"#),
    without_wt: ("rm $(command -v wt)"),
    without_the_script: ("rm ~/.*/wt-hook"),
});

fn a_file_of_wts_own_comes_and_goes(agent: &str, file: &str) {
    let lab = Lab::empty();
    lab.wt(&format!("hooks status --agent {agent}")).code(1);

    lab.sh(&format!("wt hooks install --agent {agent}; wt hooks status --agent {agent}; test -s ~/{file}; wt hooks uninstall --agent {agent}"));
    assert!(!lab.home.has(file));

    lab.home.write(file, "mine");
    lab.wt(&format!("hooks install --agent {agent}")).code(2);
    lab.wt(&format!("hooks uninstall --agent {agent}"))
        .success();
    assert_eq!(lab.home.read(file), "mine");
}
cases!(a_file_of_wts_own_comes_and_goes {
    copilot: ("copilot", ".copilot/hooks/wt.json"),
    opencode: ("opencode", ".config/opencode/plugins/wt.js"),
});

#[test]
fn doctor_names_an_agent_that_lacks_some_hooks_and_installing_again_adds_them() {
    let lab = CLAUDE.install();
    lab.home.write_script("agents/claude", "true");
    let released = json!({"hooks": {"Stop": [{"hooks": [{"type": "command", "command": "~/.claude/wt-hook turn-end claude"}]}]}});
    lab.home.write(CLAUDE.1, released.to_string());
    let doctor = || lab.sh("PATH=~/agents:$PATH wt doctor");

    assert!(
        doctor().contains("fix: wt hooks install --agent claude") && !doctor().contains("Codex")
    );
    assert!(doctor().contains("they miss its edit tools"));
    lab.sh("wt hooks install --agent claude");

    assert!(doctor().contains("Claude Code runs wt's hooks"));
    assert!(!lab.home.read(CLAUDE.1).contains("turn-end claude\""));
}

#[test]
fn a_turn_goes_on_while_the_agent_stands_in_a_submodule() {
    let lab = CLAUDE.install();
    lab.sh(SUBMODULE);
    let from_inside = json!({"cwd": format!("{}/lib", *lab), "session_id": "1"});
    CLAUDE.start(&lab, "Tidy up");
    lab.write("draft", "short-lived\n");

    CLAUDE.fire(&lab, "PreToolUse", from_inside.clone());
    lab.sh("rm draft; echo bad > a.txt");
    CLAUDE.fire(&lab, "Stop", from_inside);

    assert!(lab.holds("short-lived\n"));
    lab.wt("undo")
        .success()
        .stderr(contains("Tidy up").and(contains("running").not()));
}

#[test]
fn around_a_tool_call_wt_is_asked_who_it_is_only_after_it_has_changed() {
    let lab = CLAUDE.install();
    let stand_in = r#"echo "$2" >> ~/ran; echo 'wt answers hooks'"#;
    let call = "~/.claude/wt-hook before-tool claude < /dev/null";
    lab.sh("rm $LAB/bin/wt");
    lab.root.write_script("bin/wt", stand_in);

    lab.sh(&format!(
        "for day in 1 2; do touch -t 20200${{day}}010000 $LAB/bin/wt; {call}; {call}; done"
    ));

    let after_each_change = "probe\nbefore-tool\nbefore-tool\n";
    assert_eq!(lab.home.read("ran"), after_each_change.repeat(2));
}
