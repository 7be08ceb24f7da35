//! With wt making its trees, Claude Code keeps its own features.

use assert_cmd::assert::Assert;
use serde_json::{Value, json};

use crate::lab::*;

fn lab() -> Lab {
    let lab = Lab::new();
    lab.git("config wt.autosave false");
    lab
}

/// The hook's own folder is not the agent's.
fn fire(lab: &Lab, action: &str, cwd: &Folder, mut message: Value) -> Assert {
    message["cwd"] = cwd.to_string().into();
    let hook = format!("wt __hook {action} claude");
    lab.home.pipe(message.to_string(), &hook)
}

fn create(lab: &Lab, cwd: &Folder, name: &str) -> Folder {
    let made = fire(lab, "tree-create", cwd, json!({"name": name}));
    lab.at(made.success().out())
}

fn a_requests_name_gives_its_code_and_no_trust(refs: &str) {
    let lab = lab();
    lab.sh(&format!(
        "git commit -q --allow-empty -m theirs; git push -q origin HEAD:refs/{refs}/7/head; git reset -q HEAD~
        git config wt.setup 'touch ran'"
    ));

    let tree = create(&lab, &lab, "pr-7");

    assert_eq!(tree.subjects("-1"), ["theirs"]);
    assert!(!tree.has("ran"));
    assert_eq!(create(&lab, &lab, "pr-7").path, tree.path);
    fire(&lab, "tree-create", &lab, json!({"name": "pr-8"}))
        .failure()
        .stderr(contains("refs/pull/8/head"));
}
cases!(a_requests_name_gives_its_code_and_no_trust {
    on_github: ("pull"),
    on_gitlab: ("merge-requests"),
});

#[test]
fn the_nearest_base_ref_decides_where_a_tree_starts() {
    let lab = lab();
    let feature = lab.new_tree("feature");
    feature.git("commit -q --allow-empty -m mine");
    let setting = |value: &str| json!({"worktree": {"baseRef": value}}).to_string();
    let start_of = |name: &str| create(&lab, &feature, name).subjects("-1");

    assert_eq!(start_of("unset"), ["first"]);
    lab.home.write(".claude/settings.json", setting("head"));
    assert_eq!(start_of("users"), ["mine"]);
    feature.write(".claude/settings.json", setting("fresh"));
    assert_eq!(start_of("shared"), ["first"]);
    lab.write(".claude/settings.local.json", setting("head"));
    assert_eq!(start_of("local"), ["mine"]);
}

#[test]
fn a_subagents_tree_stays_until_its_session_ends_and_its_work_is_merged() {
    let lab = lab();
    let subagent = |id: &str, work: &str| {
        let tree = create(&lab, &lab, &format!("agent-{id}"));
        tree.sh(work);
        let message = json!({"session_id": "own", "agent_id": id});
        fire(&lab, "subagent-end", &tree, message).success();
        tree
    };
    let end = |session: &str| {
        fire(&lab, "session-end", &lab, json!({"session_id": session})).success();
    };
    let idle = subagent("1", "true");
    let committed = subagent("2", "echo done > a.txt; git commit -qam done");
    let unfinished = subagent("3", "echo half > b.txt");
    let running = lab.new_tree("agent-4");

    end("other");
    assert!(idle.exists());

    end("own");
    assert!(!idle.exists() && !lab.has_branch("agent-1") && committed.exists());

    lab.git("merge -q agent-2");
    end("later");
    assert!(!committed.exists() && !lab.has_branch("agent-2"));
    assert!(unfinished.exists() && running.exists());
}
