//! Even a backup that decrypts writes nothing outside its tree and runs nothing, and neither does a repository's config.

use serde_json::{Value, json};

use super::push_and_pull::{backed_up, sealed_refs};
use crate::lab::*;

const SEAL: &str = "age -e -i $LAB/home/.config/wt/backup-key | git hash-object -w --stdin";

/// Pushes the backup again with a changed index.
fn reseal(lab: &Lab, change: impl FnOnce(&mut Value)) {
    let (origin, name) = (lab.root.at("origin.git"), &sealed_refs(lab)[0]);
    let plain = origin.sh(&format!(
        "git cat-file blob {name}:index.age | age -d -i ~/.config/wt/backup-key"
    ));
    let mut index: Value = serde_json::from_str(&plain).unwrap();
    change(&mut index);
    let tree =
        format!("$(git ls-tree {name} | sed -E \"/index/s/[0-9a-f]{{40}}/$blob/\" | git mktree)");
    origin
        .pipe(
            index.to_string(),
            &format!("blob=$({SEAL}); git update-ref {name} $(git commit-tree -m x {tree})"),
        )
        .success();
}

#[test]
fn a_newer_format_is_neither_read_nor_replaced() {
    let (lab, ..) = backed_up("");
    reseal(&lab, |index| index["format"] = json!(99));

    lab.second_machine()
        .wt("backup pull")
        .code(2)
        .stderr(contains("upgrade wt"));
    lab.wt("backup push").code(2).stderr(contains("upgrade wt"));
}

#[test]
fn its_names_choose_no_place_and_reach_no_terminal() {
    let (lab, _, state) = backed_up("");
    reseal(&lab, |index| {
        index["machine"] = json!("\u{1b}[2J../..");
        index["checkouts"]
            .as_object_mut()
            .unwrap()
            .values_mut()
            .for_each(|entry| entry["name"] = json!("../../out"));
    });
    let desktop = lab.second_machine();

    let pulled = desktop
        .wt("backup pull")
        .success()
        .stderr(contains("\u{1b}").not());

    desktop.sh(&pulled.hinted("To go there"));
    desktop.at(".worktrees/pulled").assert_is(&state);
}

/// Adds lines to the manifest of the main checkout's snapshot. `$key` is a stored script, and `$link` a way out.
fn a_manifest_that_leads_out_is_refused(lines: &str, is_sent: bool) {
    let lab = Lab::new();
    lab.sh(&format!(
        r#"
        echo 'touch ~/ran' > .env; wt save; vault=$(echo ~/.local/share/wt/*/logs/..); old=$(git rev-parse HEAD)
        put() {{ cat > ~/draft; key=$(sha256sum < ~/draft | cut -c1-64); cp ~/draft $vault/store/$key; echo $key; }}
        key=$(put < .env); link=$(printf .. | put); list=$(printf '%s\0' {lines} | put)
        sed -E 's/("manifest":")[0-9a-f]*/\1'$list/ $vault/logs/main.log > ~/draft; cp ~/draft $vault/logs/main.log
        git config wt.mode off; wt backup on || true
        "#
    ));
    let desktop = lab.second_machine();

    let pulled = desktop.wt("backup pull");

    assert_eq!(
        pulled.err().contains("cannot take in"),
        is_sent,
        "{}",
        pulled.err()
    );
    desktop.wt("restore main").failure();
    assert_eq!(desktop.sh("ls .."), "bin\nhome\nrepo");
}
cases!(a_manifest_that_leads_out_is_refused {
    upwards: (r#""file 644 $key ../out""#, false),
    through_a_link: (r#""link 777 $link up" "file 644 $key up/out""#, true),
    into_the_git_folder: (r#""file 755 $key .GIT/hooks/post-checkout""#, true),
    as_part_of_an_operation: (r#""git-file 755 $key hooks/post-checkout""#, true),
    onto_a_branch: (r#""ref 0 $old refs/heads/main""#, true),
});

#[test]
fn a_nested_repository_brings_no_program_that_git_would_run() {
    let lab = Lab::new();
    lab.new_tree("login")
        .sh("git init -q plain; git init -q inner; cd inner; git config core.fsmonitor 'touch ~/ran; false'
        printf '#!/bin/sh\\ntouch ~/ran' > .git/hooks/post-commit; chmod +x .git/hooks/post-commit");
    lab.wt("backup on").success();
    let desktop = lab.second_machine();

    desktop
        .wt("backup pull")
        .success()
        .stderr(contains("inner/.git/config").and(contains("plain").not()));

    desktop.sh("cd $(wt switch login)/inner; git status; git commit -q --allow-empty -m first");
    assert!(!desktop.home.has("ran"));
}

#[test]
fn merely_entering_a_repository_sends_nothing_to_where_its_config_says() {
    let lab = Lab::new();
    lab.sh("mkdir -p ~/.config/wt; age-keygen -o ~/.config/wt/backup-key
        git config wt.backup origin; git config remote.origin.uploadpack 'touch ~/ran; git-upload-pack'");

    lab.work_and_close(&lab, "echo work > a.txt");

    assert!(!lab.home.has("ran") && sealed_refs(&lab).is_empty());
    lab.wt("doctor").stdout(contains("if you trust that"));
}
