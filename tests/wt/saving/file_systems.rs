//! Bind mounts, and file systems that lack events or hard links.

use crate::lab::*;

fn a_process_is_in_a_tree_under_any_path(launcher: &str, mounted: &str, then: &str) {
    let Some(disk) = small_disk(50) else { return };
    let lab = Lab::empty_in(&disk).with_the_usual_repository();
    let tree = lab.new_tree("login");
    lab.root.write_script(
        "work",
        &format!("mount --bind {tree}/{mounted} 'my app'; {then}; touch ~/up; exec sleep 600"),
    );
    lab.root.sh(&format!(
        "mkdir 'my app'; {launcher} ./work > /dev/null 2>&1 &"
    ));
    wait_until("it is at work", || lab.home.has("up"));

    lab.wt("rm login").code(1).stderr(contains("in use"));

    lab.kill_everything();
    lab.root.sh("umount -l 'my app' || true");
}
cases!(a_process_is_in_a_tree_under_any_path {
    in_a_container: ("unshare -m", ".", "cd 'my app'"),
    writing_to_a_part_of_it: ("unshare -m", "src", "exec 3>> 'my app/lib.txt'"),
    through_a_bind_mount: ("", ".", "cd 'my app/src'"),
});

#[test]
fn a_containers_own_folder_at_the_same_path_is_not_the_tree() {
    let Some(disk) = small_disk(50) else { return };
    let lab = Lab::empty_in(&disk).with_the_usual_repository();
    let tree = lab.new_tree("login");
    let work = format!("mount -t tmpfs own {tree}; cd {tree}; touch ~/up; exec sleep 600");
    lab.root
        .sh(&format!("unshare -m sh -ec '{work}' > /dev/null 2>&1 &"));
    wait_until("it is at work", || lab.home.has("up"));

    lab.wt("rm login").success();
}

/// ramfs stands in for a network's file system, and a hard link from outside for another machine.
#[test]
fn the_keeper_polls_where_a_write_may_send_no_event() {
    let Some(disk) = small_disk(1) else { return };
    let mounted = std::process::Command::new("mount")
        .args(["-t", "ramfs", "shared"])
        .arg(&disk)
        .status();
    assert!(mounted.unwrap().success());
    let lab = Lab::empty_in(&disk).with_the_usual_repository();
    lab.sh("echo before > a.txt; ln a.txt ~/far");
    let _terminal = lab.terminal(Shell::Bash);
    lab.wait_until_saved("before\n");

    for content in ["from afar\n", "and again\n"] {
        lab.home.write("far", content);
        lab.wait_until_saved(content);
    }
}

#[test]
fn work_is_parked_and_resumed_without_hard_links() {
    let lab = Lab::new();
    let (tree, before) = lab.tree_with_work("login");
    let without_links = "strace -f -o /dev/null -e trace=/^link -e inject=/^link:error=EPERM";

    lab.sh(&format!("{without_links} wt save login"));
    assert!(lab.has_wip("login") && tree.status().is_empty());
    lab.sh(&format!("{without_links} wt restore login"));

    tree.assert_is(&before);
    assert!(!lab.has(".git/worktrees/login/index.lock"));
}
