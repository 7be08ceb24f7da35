//! Whatever goes wrong, the cause is named, the earlier backup stays good, and local saving goes on.

use std::io::{Read, Write};
use std::net::TcpListener;

use super::push_and_pull::{assert_arrives, backed_up, sealed_refs};
use crate::lab::*;

/// A server on loopback that answers every request with this, or else never.
fn server(answer: Option<&'static str>) -> u16 {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = listener.local_addr().unwrap().port();
    std::thread::spawn(move || {
        let mut open = Vec::new();
        for mut client in listener.incoming().flatten() {
            let _ = client.read(&mut [0; 4096]);
            match answer {
                Some(answer) => drop(client.write_all(answer.as_bytes())),
                None => open.push(client),
            }
        }
    });
    port
}

const WANTS_A_PASSWORD: &str = "HTTP/1.1 401 No\r\nWWW-Authenticate: Basic realm=\"x\"\r\nContent-Length: 0\r\nConnection: close\r\n\r\n";

fn a_push_that_fails(fault: &str, cause: &str) {
    let (lab, tree, state) = backed_up("");
    let desktop = lab.second_machine();
    lab.sh(fault);

    tree.try_sh("echo newer > a.txt; wt backup push")
        .code(2)
        .stderr(contains(cause).and(contains("hint:")));

    assert!(lab.holds("newer\n"));
    lab.wt("doctor").stdout(contains("the last backup failed"));
    desktop.wt("backup pull").success();
    assert_arrives(&desktop, "login", &state);
}
cases!(a_push_that_fails {
    no_such_place: (
        "git remote set-url origin /nowhere.git",
        "cannot reach origin"
    ),
    a_remote_that_hangs: (
        &format!(
            "git remote set-url origin http://127.0.0.1:{}/x",
            server(None)
        ),
        "no answer"
    ),
    a_password: (
        &format!(
            "git remote set-url origin http://127.0.0.1:{}/x",
            server(Some(WANTS_A_PASSWORD))
        ),
        "never asks"
    ),
    a_refused_ref: (
        "cd ../origin.git; mkdir hooks; printf '#!/bin/sh\\nexit 1' > hooks/pre-receive; chmod +x hooks/*",
        "--branch"
    ),
    cut_off_halfway: (
        "git config remote.origin.receivepack 'f() { dd bs=1 count=600 2>/dev/null | git-receive-pack \"$1\"; }; f'",
        "origin"
    ),
    no_key: ("rm ~/.config/wt/backup-key", "no backup key"),
    a_key_that_is_none: ("echo junk > ~/.config/wt/backup-key", "never overwrites"),
});

#[test]
fn a_urls_password_is_never_printed_or_logged() {
    let (lab, tree, _) = backed_up("");
    let url = format!(
        "http://me:hunter2@127.0.0.1:{}/x",
        server(Some(WANTS_A_PASSWORD))
    );

    let said = lab.sh(&format!(
        "export WT_LOG=debug; set +e; exec 2>&1; wt backup on {url}; git config wt.backup {url}
        wt backup status --json; wt backup pull; wt doctor; true"
    ));
    lab.work_and_close(&tree, "echo 1 > a.txt");

    assert!(
        said.contains("cannot log in") && !said.contains("hunter2"),
        "{said}"
    );
    assert_eq!(lab.sh("grep -rl hunter2 .git ~"), ".git/config");
}

#[test]
fn a_backup_that_keeps_failing_is_reported_once() {
    let (lab, tree, _) = backed_up("");
    lab.git("remote set-url origin /nowhere.git");

    for n in 1..=3 {
        lab.work_and_close(&tree, &format!("echo {n} > a.txt"));
    }

    let notices = lab.home.read(".local/state/wt/keeper.log");
    assert_eq!(
        notices.matches("The backup keeps failing").count(),
        1,
        "{notices}"
    );
}

#[test]
fn a_key_is_read_as_people_save_it_and_never_overwritten() {
    let (lab, ..) = backed_up("");
    let key = lab.sh("grep AGE-SECRET ~/.config/wt/backup-key");
    let pasted = format!("\u{feff}  {key} \r\n\r\n");
    lab.home.write(".config/wt/backup-key", &pasted);

    lab.sh("wt backup status; wt backup on");

    assert_eq!(
        (
            lab.home.read(".config/wt/backup-key"),
            sealed_refs(&lab).len()
        ),
        (pasted, 1)
    );
}

#[test]
fn the_wrong_key_is_named_and_a_colleagues_backup_is_passed_over() {
    let (lab, _, state) = backed_up("");
    let (desktop, colleague) = (lab.second_machine(), lab.second_machine());
    colleague.sh("rm ~/.config/wt/backup-key; age-keygen -o ~/.config/wt/backup-key");

    colleague
        .wt("backup pull")
        .code(2)
        .stderr(contains("none for the key"));
    colleague
        .wt("backup on")
        .success()
        .stderr(contains("another key"));

    desktop.wt("backup pull").success();
    assert_arrives(&desktop, "login", &state);
}

/// `edit` changes the listing of the newest push's tree, as a host could.
fn tampering_is_found_and_mended(edit: &str) {
    let (lab, _, state) = backed_up("");
    let (name, desktop) = (&sealed_refs(&lab)[0], lab.second_machine());
    lab.root.at("origin.git").sh(&format!(
        "junk=$(echo junk | git hash-object -w --stdin); store=$(git rev-parse {name}:store-00000.age)
        git update-ref {name} $(git commit-tree -m x $(git ls-tree {name} | sed -E \"{edit}\" | git mktree))"
    ));

    desktop
        .wt("backup pull")
        .code(2)
        .stderr(contains("damaged"));
    assert_eq!(desktop.snapshots("").len(), 0);
    lab.wt("backup status").code(1).stderr(contains("damaged"));

    lab.sh("wt backup push; wt backup status");
    desktop.wt("backup pull").success();
    assert_arrives(&desktop, "login", &state);
}
cases!(tampering_is_found_and_mended {
    a_damaged_index: ("/index/s/[0-9a-f]{40}/$junk/"),
    a_damaged_piece: ("/objects/s/[0-9a-f]{40}/$junk/"),
    a_swapped_piece: ("/objects/s/[0-9a-f]{40}/$store/"),
    a_missing_piece: ("/store/d"),
});

#[test]
fn status_reads_back_what_the_host_has_lost() {
    for loss in [
        "git update-ref -d $ref",
        "rm -f objects/$(git rev-parse $ref:objects-00000.age | sed 's|..|&/|')",
    ] {
        let (lab, ..) = backed_up("");
        lab.root
            .at("origin.git")
            .sh(&format!("ref={}; {loss}", sealed_refs(&lab)[0]));

        assert_eq!(
            lab.wt("backup status --json").code(1).json()["current"],
            false
        );

        lab.sh("wt backup push; wt backup status");
    }
}

#[test]
fn a_disk_that_was_put_back_to_an_earlier_day_does_not_overwrite_the_newer_backup() {
    let (lab, tree, _) = backed_up("");
    lab.sh("cp -a .git/wt-state/backup ~/earlier");
    tree.sh("echo newer > a.txt; wt backup push");
    let newer = lab.root.at("origin.git").rev(&sealed_refs(&lab)[0]);

    tree.sh("cp ~/earlier/* $LAB/repo/.git/wt-state/backup; echo other > a.txt; wt backup push");

    assert!(lab.git("ls-remote origin").contains(&newer) && sealed_refs(&lab).len() == 2);
}

#[test]
fn a_base_that_this_clone_has_yet_to_fetch_is_fetched() {
    let (lab, tree, _) = backed_up("");
    let desktop = lab.second_machine();
    tree.sh("git push -q origin HEAD:main; wt backup push");

    desktop.wt("backup pull").success();

    assert_arrives(&desktop, "login", &tree.state());
}

#[test]
fn a_base_that_the_remote_no_longer_has_is_named_and_a_deleted_branch_does_no_harm() {
    let (lab, tree, state) = backed_up("");
    let other = lab.new_tree("other");
    tree.sh("git push -q origin login");
    other.sh("git commit -q --allow-empty -m base; git push -q origin HEAD:main; echo work > a.txt; wt backup push");
    lab.root
        .at("origin.git")
        .sh("git branch -D login; git update-ref refs/heads/main main~; git gc -q --prune=now");
    let desktop = lab.second_machine();

    desktop
        .wt("backup pull")
        .code(2)
        .stderr(contains(other.rev("HEAD")).and(contains("hint: fetch")));

    assert_arrives(&desktop, "login", &state);
    desktop.sh(&format!("git fetch -q {} other; wt backup pull", *lab));
    assert_arrives(&desktop, "other", &other.state());
}

fn work_that_cannot_be_read_here_stays_in_the_backup_and_comes_back_from_it(lost: &str) {
    let (lab, _, state) = backed_up("");
    lab.sh("rm -rf .worktrees/login; git worktree prune; wt list");
    lab.wait_until_idle();
    lab.sh(&format!(
        "rm -r ~/.local/share/wt/*/{lost}; echo more > a.txt"
    ));

    lab.wt("backup push")
        .code(2)
        .stderr(contains("stays as it was"));

    let pulled = lab.wt("backup pull").success();
    lab.at(lab.sh(&pulled.hinted("To go there")))
        .assert_is(&state);
    lab.sh("wt backup push; wt backup status");
}
cases!(
    work_that_cannot_be_read_here_stays_in_the_backup_and_comes_back_from_it {
        the_store: ("store/*"),
        the_whole_vault: ("")
    }
);

#[test]
fn a_slip_in_the_destination_changes_nothing() {
    let (lab, ..) = backed_up("");
    for (typed, cause) in [
        ("orign", "no remote"),
        ("./inside", "inside the repository"),
        ("--branch a..b", "name of a branch"),
    ] {
        lab.wt(&format!("backup on {typed}"))
            .code(2)
            .stderr(contains(cause));
    }
    assert_eq!(lab.git("config wt.backup"), "origin");
}

#[test]
fn a_drive_that_is_not_mounted_is_not_made_up() {
    let (lab, ..) = backed_up("../drive");
    lab.root.sh("mv drive away");

    lab.wt("backup push").code(2).stderr(contains("mount"));

    assert!(!lab.root.has("drive"));
}

#[test]
fn status_knows_once_it_is_fetched_that_a_base_has_left_the_remote() {
    let (lab, _, state) = backed_up("");
    lab.sh(
        "git push -qf origin $(git commit-tree -m rewritten HEAD^{tree}):main; git -C ../origin.git gc -q --prune=now",
    );

    lab.wt("backup status").code(1);

    lab.sh("wt backup push; wt backup status");
    let desktop = lab.second_machine();
    desktop.wt("backup pull").success();
    assert_arrives(&desktop, "login", &state);
}

#[test]
fn the_way_round_a_refused_ref_leads_to_the_same_place() {
    let lab = Lab::new();
    lab.root.sh("git init -q --bare private.git");
    lab.root.write_script(
        "private.git/hooks/update",
        "case $1 in refs/heads/*) ;; *) exit 1 ;; esac",
    );

    lab.sh(&lab
        .try_sh("wt backup on file://$LAB/private.git")
        .code(2)
        .hinted("if it takes only"));

    assert!(
        lab.root.at("private.git").has_branch("wt-backup")
            && !lab.root.at("origin.git").has_branch("wt-backup")
    );
}
