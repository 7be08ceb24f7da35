//! Which vault a repository's work goes to, whatever becomes of the repository or the vault.

use crate::lab::*;

const SHELF: &str = ".local/share/wt";

fn save(checkout: &Folder, file: &str, text: &str) {
    checkout.write(file, text);
    checkout.wt("save --mode snapshot").success();
}

fn vaults(lab: &Lab) -> Vec<Folder> {
    let found = lab.root.sh("find \"$LAB\" -name repository.json | sort");
    let folders = found
        .lines()
        .map(|file| file.trim_end_matches("/repository.json"));
    folders.map(|folder| lab.at(folder)).collect()
}

fn has_a_copy(folder: &Folder, text: &str) -> bool {
    !folder
        .pipe(text, "grep -rlF -D skip -f - .")
        .out()
        .is_empty()
}

/// Whether a snapshot that `wt log` lists there has the text.
fn lists(checkout: &Folder, text: &str) -> bool {
    checkout
        .wt(&format!("log --json -S {text}"))
        .out()
        .contains("\"id\"")
}

#[test]
fn work_is_saved_in_a_private_folder_outside_the_project() {
    let lab = Lab::new();

    save(&lab, ".env", "hunter2");

    assert!(has_a_copy(&lab.home.at(SHELF), "hunter2"));
    assert!(!has_a_copy(&lab.at(".git"), "hunter2"));
    assert!(vaults(&lab)[0].sh("ls -ld .").starts_with("drwx------"));
}

#[test]
fn a_question_starts_no_vault() {
    let lab = Lab::new();

    lab.wt("list").success();

    assert!(vaults(&lab).is_empty());
}

#[test]
fn only_the_users_own_config_names_a_folder() {
    let lab = Lab::new();
    lab.sh("git config --global wt.vault $LAB/mine; git config wt.vault $LAB/theirs");

    lab.wt("save").code(2).stderr(contains("wt.vault"));
    lab.git("config --unset wt.vault");
    save(&lab, ".env", "hunter2");

    assert!(has_a_copy(&lab.root.at("mine"), "hunter2"));
    assert!(!lab.root.has("theirs"));
}

#[test]
fn a_process_with_another_home_uses_the_same_vault() {
    let lab = Lab::new();
    save(&lab, "a.txt", "earlier");

    lab.guarded("mkdir ~/x; echo hunter2 > a.txt; HOME=~/x git checkout -q -- a.txt; rm -r ~/x")
        .success();

    assert!(has_a_copy(&vaults(&lab)[0], "hunter2"));
}

#[test]
fn a_guarded_git_chooses_no_vault() {
    let lab = Lab::new();
    save(&lab, "a.txt", "earlier");
    lab.wait_until_idle();

    lab.guarded("rm -r ~/.local/share/wt; echo hunter2 > a.txt; git checkout -q -- a.txt")
        .success();

    lab.wait_until_idle();
    assert!(vaults(&lab).is_empty());
    assert!(lists(&lab, "hunter2"));
}

fn history_follows(how: &str) {
    let lab = Lab::new();
    save(&lab, "notes.md", "hunter2");
    lab.wait_until_idle();

    lab.root.sh(how);

    assert!(lists(&lab.root.at("moved"), "hunter2"));
    assert_eq!(vaults(&lab).len(), 1);
    assert!(
        vaults(&lab)[0]
            .read("repository.json")
            .contains("/moved/.git")
    );
}

cases!(history_follows {
    a_rename: ("mv repo moved"),
    a_move_to_another_disk: ("cp -Rp repo moved; rm -rf repo"),
    a_lost_pointer: ("mv repo moved; rm -r moved/.git/wt-state/vaults"),
    a_damaged_nameplate: ("mv repo moved; echo torn > $(echo home/.local/share/wt/*/repository.json)"),
    a_vault_that_was_moved_too: ("mv repo moved; mv home/.local/share/wt big; git config --global wt.vault $LAB/big"),
});

#[test]
fn a_copy_starts_with_the_same_history_and_takes_nothing() {
    let lab = Lab::new();
    save(&lab, "notes.md", "shared");
    lab.wait_until_idle();
    lab.root.sh("cp -Rp repo copy");
    let copy = lab.root.at("copy");

    assert!(lists(&copy, "shared"));
    save(&copy, "notes.md", "theirs");
    assert!(!lists(&lab, "theirs"));
    copy.wt("forget main --yes").success();

    assert!(lists(&lab, "shared"));
}

#[test]
fn another_machine_on_the_same_home_takes_no_vault_of_its_own_repository() {
    let lab = Lab::new();
    save(&lab, "notes.md", "hunter2");
    lab.wait_until_idle();
    let theirs = vaults(&lab).remove(0);
    theirs.sh(r#"sed -i.bak 's/"machine": "/&other/' repository.json; rm *.bak"#);
    let before = theirs.files();

    lab.root
        .sh("mv repo elsewhere; git clone -q origin.git repo");
    save(&lab, "notes.md", "here");

    assert!(!lists(&lab, "hunter2"));
    assert_eq!(theirs.files(), before);
}

#[test]
fn a_vault_that_is_gone_is_named_once_and_another_is_started() {
    let lab = Lab::new();
    save(&lab, "notes.md", "first");
    lab.wait_until_idle();
    lab.home.sh("rm -r .local/share/wt");

    lab.wt("log")
        .stderr(contains("is gone, so wt has started another"));

    lab.wt("save").success().stderr(contains("is gone").not());
    assert!(has_a_copy(&vaults(&lab)[0], "first"));
}

#[test]
fn a_vault_of_a_newer_format_is_left_alone_and_saving_goes_on() {
    let lab = Lab::new();
    save(&lab, "notes.md", "first");
    lab.wait_until_idle();
    let vault = vaults(&lab).remove(0);
    vault.write("format", "99\n");
    let before = vault.files();

    lab.write("notes.md", "hunter2");
    lab.wt("save").success().stderr(contains("upgrade wt"));

    assert!(lists(&lab, "hunter2"));
    assert_eq!(vault.files(), before);
}

#[test]
fn a_pointer_to_somebody_elses_folder_is_not_followed() {
    let lab = Lab::new();
    save(&lab, "notes.md", "first");
    lab.wait_until_idle();
    let other = vaults(&lab).remove(0);
    let before = other.files();
    lab.root.sh(
        r#"git clone -q origin.git unpacked; mkdir unpacked/.git/wt-state
        cp -R repo/.git/wt-state/vaults unpacked/.git/wt-state
        cd unpacked/.git/wt-state/vaults; sed -i.bak 's/"id": "/&x/' *.json; rm *.bak"#,
    );
    let unpacked = lab.root.at("unpacked");

    save(&unpacked, "notes.md", "second");

    assert!(lists(&unpacked, "second") && !lists(&unpacked, "first"));
    assert_eq!(other.files(), before);
}

#[test]
fn the_keeper_moves_inner_work_out() {
    let lab = Lab::new();
    lab.git("config wt.vault inside");
    save(&lab, ".env", "hunter2");
    assert!(!has_a_copy(&lab.home, "hunter2"));

    lab.sh("rm .env; git config --unset wt.vault");
    let _terminal = lab.terminal(Shell::Bash);

    wait_until("it has left", || !lab.has(".git/wt-state/vault"));
    assert!(lists(&lab, "hunter2"));
}

#[cfg(target_os = "linux")]
#[test]
fn a_vault_that_would_not_outlast_the_repository_is_not_started() {
    let Some(disk) = small_disk(20) else { return };
    let lab = Lab::new();
    lab.set_env("XDG_DATA_HOME", disk.to_str().unwrap());

    save(&lab, ".env", "hunter2");

    assert!(has_a_copy(&lab.at(".git"), "hunter2"));
    assert_eq!(lab.at(&disk).sh("ls -A"), "");
}

/// A lab whose vault is on this disk.
#[cfg(target_os = "linux")]
fn with_the_vault_on(disk: &std::path::Path) -> Lab {
    let lab = Lab::new();
    lab.sh(&format!(
        "git config --global wt.vault {}/vaults",
        disk.display()
    ));
    save(&lab, "notes.md", "first");
    assert!(has_a_copy(&lab.at(disk), "first"));
    lab.wait_until_idle();
    lab
}

#[cfg(target_os = "linux")]
#[test]
fn work_waits_inside_while_the_vaults_disk_is_full() {
    let Some(disk) = small_disk(20) else { return };
    let lab = with_the_vault_on(&disk);
    lab.at(&disk).try_sh("cat /dev/zero > filler");

    lab.write("notes.md", "hunter2");
    lab.wt("save").success().stderr(contains("is full"));

    assert!(lists(&lab, "first") && lists(&lab, "hunter2"));
}

#[cfg(target_os = "linux")]
#[test]
fn work_goes_inside_when_the_vaults_disk_fills_during_a_save() {
    let Some(disk) = small_disk(3) else { return };
    let lab = with_the_vault_on(&disk);

    lab.sh("head -c 4000000 /dev/zero > large; echo hunter2 > notes.md");
    let before = lab.state();
    lab.wt("save --mode snapshot").success();

    lab.sh("grep -q 'is full' $(find ~ -name notices)");
    lab.sh("rm large notes.md; wt restore");
    lab.assert_is(&before);
}

#[cfg(target_os = "linux")]
#[test]
fn work_waits_inside_while_the_vaults_drive_is_not_mounted() {
    let Some(disk) = small_disk(20) else { return };
    let lab = with_the_vault_on(&disk);
    lab.sh(&format!("umount {}", disk.display()));

    lab.write("notes.md", "hunter2");
    lab.wt("save").success().stderr(contains("is not mounted"));

    assert!(lists(&lab, "hunter2"));
    assert_eq!(lab.at(&disk).sh("ls -A"), "");
}

#[test]
fn uninstalling_deletes_the_vaults_only_when_told_and_confirmed() {
    let lab = Lab::new();
    save(&lab, ".env", "hunter2");
    lab.git("config wt.vault inside");
    save(&lab, ".env", "hunter2 inside");
    lab.sh("rm .env");

    lab.wt("uninstall")
        .success()
        .stdout(contains(SHELF).and(contains("--purge")));
    lab.wt("uninstall --purge").code(1);
    assert!(lists(&lab, "hunter2"));
    lab.wt("uninstall --purge --yes").success();

    assert!(!lab.has_on_disk("hunter2"));
    assert!(!lab.home.has(SHELF));
}

/// Leaves a fresh clone where a repository with work was, which has moved to `old`.
fn replaced_by_a_clone(lab: &Lab) {
    lab.wait_until_idle();
    lab.root
        .sh("mv repo old; git clone -q --no-local origin.git repo");
}

#[test]
fn a_fresh_clone_reads_the_earlier_work_and_no_bare_undo_goes_there() {
    let lab = Lab::new();
    lab.sh("git switch -qc side; git commit -q --allow-empty -m aside; git switch -q main");
    lab.sh(&format!("git commit -q --allow-empty -m mine; {WORK}"));
    save(&lab, ".env", "hunter2");
    let before = lab.state();
    let id = lab.last_snapshot("main");
    replaced_by_a_clone(&lab);

    assert!(lists(&lab, "hunter2"));
    lab.wt("undo").code(1).stderr(contains(&id[..7]));
    lab.wt("restore main").success();
    lab.wt("restore side").success();

    lab.assert_is(&before);
    assert_eq!(lab.subjects("side")[0], "aside");
}

#[test]
fn earlier_work_goes_with_its_repository_except_for_a_tree_that_was_restored() {
    let lab = Lab::new();
    let (tree, before) = lab.tree_with_work("login");
    save(&lab, "notes.md", "hunter2");
    tree.wt("save --mode snapshot").success();
    replaced_by_a_clone(&lab);
    lab.assert_restores(&tree, &before);

    assert!(lists(&lab.root.at("old"), "hunter2"));

    assert!(!lists(&lab, "hunter2"));
    assert!(lists(&lab, "unstaged"));
}

#[test]
fn an_earlier_vault_is_forgotten_as_a_whole() {
    let lab = Lab::new();
    save(&lab, "notes.md", "hunter2");
    let id = lab.last_snapshot("main");
    let earlier = vaults(&lab).remove(0);
    replaced_by_a_clone(&lab);

    let hint = format!("wt forget {earlier}");
    lab.wt(&format!("forget --yes {id}"))
        .code(1)
        .stderr(contains(hint));
    lab.wt(&format!("forget --yes {earlier}")).success();

    assert!(!lab.has_on_disk("hunter2"));
    assert!(lab.snapshots("main").is_empty());
}

#[test]
fn no_backup_sends_earlier_work() {
    let lab = Lab::new();
    save(&lab, "notes.md", "hunter2");
    replaced_by_a_clone(&lab);
    save(&lab, "mine.md", "present");

    lab.sh("wt backup on $LAB/drive");

    let other = lab.second_machine();
    other
        .wt(&format!("backup pull {}/drive", lab.root))
        .success();
    assert!(lists(&other, "present") && !lists(&other, "hunter2"));
}

/// As `rm -rf` does, though slowly enough for a keeper to get in between.
fn nothing_comes_back_into_a_repository_that_is_being_deleted(shell: Shell) {
    let lab = Lab::new();
    let terminal = lab.terminal(shell);
    lab.write("notes.md", NOTES);
    lab.wait_until_saved(NOTES);
    let delete = "cd repo/.git/wt-state; rm -r ../../notes.md questions trees locks; cd $LAB";

    terminal.press(&format!(
        "cd ..; sh -c '{delete}; touch deleted; sleep 600'\n"
    ));

    wait_until("it is deleted", || lab.root.has("deleted"));
    wait_until("the keeper has left", || lab.keepers().is_empty());
    for folder in ["questions", "trees", "locks"] {
        assert!(!lab.at(".git/wt-state").has(folder), "{folder} is back");
    }
}

in_every_shell!(nothing_comes_back_into_a_repository_that_is_being_deleted);

#[test]
fn the_snapshot_after_the_last_shell_has_left_creates_no_file_in_the_repository() {
    let lab = Lab::new();
    let terminal = lab.terminal(Shell::Bash);
    lab.write("notes.md", NOTES);
    lab.wait_until_saved(NOTES);
    let state = lab.at(".git/wt-state");
    let listing = "ls -i usage.json trees/main.json trees/main.read";
    lab.wt("save --mode snapshot").success();
    let before = state.sh(listing);

    terminal.run("cd ..; echo last > repo/notes.md");

    lab.wait_until_saved("last\n");
    wait_until("the keeper has left", || lab.keepers().is_empty());
    assert_eq!(state.sh(listing), before);
}

#[cfg(target_os = "linux")]
#[test]
fn a_sandbox_saves_inside_without_a_word() {
    let Some(disk) = small_disk(20) else { return };
    let lab = with_the_vault_on(&disk);
    lab.sh(&format!("mount -o remount,bind,ro {}", disk.display()));

    lab.guarded("echo hunter2 > a.txt; git checkout -q -- a.txt")
        .success();
    lab.wt("undo").success().stderr(contains("vault").not());

    assert_eq!(lab.read("a.txt"), "hunter2\n");
    assert!(lists(&lab, "first"));
}

#[test]
fn the_inner_vault_stays_while_a_containers_session_is_open() {
    let lab = Lab::new();
    lab.git("config wt.vault inside");
    let terminal = lab.terminal(Shell::Bash);
    save(&lab, ".env", "hunter2");
    let sessions = lab.at(".git/wt-state/sessions");
    sessions.sh(r#"sed 's/"namespace":"/&other/' *.json > ../guest; mv ../guest guest.json"#);

    terminal.run("rm .env; git config --unset wt.vault; wt save");

    wait_until("it is copied", || has_a_copy(&lab.home, "hunter2"));
    assert!(has_a_copy(&lab.at(".git"), "hunter2"));
    sessions.sh("rm guest.json");
    wait_until("it has left", || !lab.has(".git/wt-state/vault"));
    assert!(lists(&lab, "hunter2"));
}

#[test]
fn nothing_expires_while_the_vault_cannot_be_read() {
    let lab = Lab::new();
    let (tree, before) = lab.tree_with_work("login");
    lab.wt("rm login").success();
    lab.wait_until_idle();
    let vault = vaults(&lab).remove(0);
    let format = vault.read("format");
    vault.write("format", "99\n");

    lab.wt("prune --expire 0s").success();

    vault.write("format", format);
    lab.assert_restores(&tree, &before);
}
