//! What a Mac does differently, as far as Linux can show it. A link stands in for a second spelling of a name.

use crate::lab::*;

#[test]
fn a_branch_that_git_lists_in_another_case_keeps_its_commits() {
    let lab = Lab::new();
    lab.sh("git config core.ignoreCase true; git branch feature/old");
    let tree = lab.new_tree("feature/login");
    tree.sh("echo w > w; git add w; git commit -qm work; git branch Feature/login; git symbolic-ref HEAD refs/heads/Feature/login");

    lab.wt("rm .worktrees/feature/login").success();

    assert!(lab.has_branch("Feature/login"));
}

#[test]
fn a_file_that_is_tracked_in_another_spelling_is_not_untracked() {
    let lab = Lab::new();
    let tree = lab.new_tree("login");
    tree.sh("mkdir Src; echo other > Src/other.txt; git add Src; git commit -qm linux; git push -q origin HEAD:main
        git config core.ignoreCase true; ln src/lib.txt Src/lib.txt; ln Src/other.txt src/other.txt; echo new > src/new");

    assert_eq!(tree.findings(), ["untracked src/new"]);
}

#[test]
fn a_name_is_composed_as_git_composes_it() {
    let lab = Lab::new();
    let tree = lab.new_tree("login");
    tree.sh(
        "git config core.precomposeUnicode true; mkdir new; echo 1 > new/cafe\u{301}; ln new/cafe\u{301} new/caf\u{e9}
        echo 2 > new/only-the\u{301}",
    );

    let mut findings = tree.findings();

    findings.dedup();
    assert_eq!(
        findings,
        ["untracked new/caf\u{e9}", "untracked new/only-the\u{301}"]
    );
}

#[test]
fn what_finder_leaves_is_no_work_and_in_nobodys_way() {
    let lab = Lab::new();
    let tree = lab.new_tree("login");
    tree.write("src/.DS_Store", "view");
    assert_eq!(tree.findings(), [""; 0]);

    tree.sh("echo n > n; cd ../..; wt rm login; mkdir .worktrees/login; echo view > .worktrees/login/.DS_Store");

    lab.wt("restore login").success();
    assert_eq!(tree.read("n"), "n\n");
}

#[test]
fn many_packs_fit_in_256_open_files() {
    let lab = Lab::new();
    lab.sh(r"for n in $(seq 300); do
            printf 'commit refs/heads/main\ncommitter a <a@b> 1700000000 +0000\ndata 1\nx\n'
            [ $n != 1 ] || echo 'from refs/heads/main^0'; printf 'M 644 inline d%s/f\ndata <<E\n%s\nE\ncheckpoint\n' $n $n
        done | git -c fastimport.unpackLimit=0 fast-import --quiet; git reset -q --hard");

    lab.sh("ulimit -n 256; wt new login --from main; echo n > .worktrees/login/n; wt rm login");
    lab.wait_until_idle();

    assert!(!lab.has_on_disk("Too many open files"));
    lab.sh("ulimit -n 256; wt restore login");
}

#[test]
fn bash_3_completes_the_value_after_an_equals_sign() {
    let completed = Lab::new().sh(
        r#"eval "$(wt completions bash)"; COMP_WORDS=(wt save --mode=sn) COMP_CWORD=2; __wt_complete; echo "${COMPREPLY[*]}""#,
    );
    assert_eq!(completed, "snapshot");
}
