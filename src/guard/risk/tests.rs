use super::*;

fn risk(line: &str) -> Risk {
    Risk::of(&Line::read(line.split_whitespace().map(BString::from).collect()))
}

#[test]
fn these_go_straight_to_git() {
    for line in [
        "",
        "-C",
        "--version reset --hard",
        "-C reset --namespace clean status",
        "log --grep reset -- clean",
        "branch --contains HEAD --no-merged main",
        "branch -d side",
        "checkout -b fresh",
        "checkout -bforce",
        "switch -f --no-force -c fresh",
        "clean -fdn",
        "clean -f --dry",
        "reset --soft HEAD~",
        "reset --hard -h",
        "push --no-verify",
        "worktree list",
    ] {
        assert_eq!(risk(line), Risk::None, "{line}");
    }
}

#[test]
fn these_discard_files() {
    for line in ["reset --ha", "-P --git-dir=x reset HEAD --keep", "checkout -qfb x", "checkout -- a", "restore -SW a"]
    {
        assert_eq!(risk(line), Risk::Discard(Discard::Files), "{line}");
    }
}

#[test]
fn a_dry_run_that_is_a_value_a_path_or_taken_back_is_none() {
    for line in ["clean -f -e -n", "clean -fen", "clean -f -- -n", "clean -nf --no-dry"] {
        assert!(matches!(risk(line), Risk::Clean(_)), "{line}");
    }
}

#[test]
fn force_is_counted_since_it_was_last_taken_back() {
    assert_eq!(risk("worktree remove -ff --no-force x --f"), Risk::RemoveTree { tree: "x".into(), force: 1 });
}

#[test]
fn the_branch_that_is_overwritten_is_the_one_at_risk() {
    for line in ["branch -M old x", "branch -cf old x", "branch -f x start", "branch x --del --forc"] {
        assert_eq!(risk(line), Risk::DropBranches(Doomed { names: vec!["x".into()], are_remote: false }), "{line}");
    }
}

#[test]
fn what_cannot_be_read_is_suspect_only_if_it_names_a_destructive_command() {
    assert!(matches!(risk("--from-the-future x reset"), Risk::Unclear(Suspicion { this_tree: true, .. })));
    assert!(matches!(risk("worktree remove --gently x"), Risk::Unclear(Suspicion { other_trees: true, .. })));
    assert_eq!(risk("--from-the-future status"), Risk::None);
}
