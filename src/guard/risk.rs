//! What a git command line could destroy, going by its words alone.

use bstr::{BString, ByteSlice};

use super::flags::{Flags, Grammar, Unread};
use super::grammar;
use super::line::CommandLine;
use super::shim::words::{UNGUARDED, is_among};

/// The commands that [`Risk::guess`] looks for in a line that wt cannot read.
pub const DESTRUCTIVE: &str = "branch checkout clean reset restore switch worktree";

#[derive(Debug, PartialEq, Eq)]
pub enum Risk {
    None,
    /// An alias, another program or a typo: only git's config can tell.
    NotBuiltIn,
    Discard(Discard),
    /// The same for a command that is guarded only in a repository that is in use.
    DiscardInUse(Discard),
    /// One entry, or else all.
    DropStash(Option<BString>),
    PopStash,
    Clean(Clean),
    DropBranches(Doomed),
    /// Of these local ones, git does not ask whether they are merged. It deletes any others only if they are.
    DeleteBranches {
        forced: Vec<BString>,
    },
    RemoveTree {
        tree: BString,
        force: usize,
    },
    AddTree,
    MoveTree,
    Push(Push),
    Unclear(Suspicion),
}

#[derive(Debug, PartialEq, Eq)]
pub enum Discard {
    Files(Selection),
    /// Versions that only the index has.
    Staged,
    /// Ignored files in the way of this commit's.
    SwitchTo(BString),
    /// `git checkout WORD`, where the word may be a commit or a path.
    SwitchOrFiles(BString),
    /// Ignored files in the way of these commits' files.
    Merge(Vec<BString>),
    /// The same, of commits that are not here yet.
    Pull,
    /// The same, of a rebase's new base and of the commits that it replays.
    Rebase(Rebase),
    /// What is in the place to which `git mv` moves files.
    Move {
        sources: Vec<BString>,
        destination: BString,
    },
    /// Ignored files in folders that leave a sparse checkout. The folders given here stay.
    Sparse(Vec<BString>),
}

#[derive(Debug, PartialEq, Eq)]
pub struct Rebase {
    pub onto: Option<BString>,
    /// None if all of the branch's history is replayed.
    pub upstream: Option<BString>,
    pub branch: BString,
}

/// The files that a command writes over.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Selection {
    /// The commit that they come from, or else HEAD or the index.
    pub source: Option<BString>,
    /// Empty for all files.
    pub paths: Vec<BString>,
}

#[derive(Debug, PartialEq, Eq)]
pub struct Clean {
    /// Forced twice, which deletes repositories and worktrees too.
    pub takes_repositories: bool,
    pub takes_ignored: bool,
    /// Arguments with which git only lists what would go.
    pub rehearsal: Vec<BString>,
}

#[derive(Debug, PartialEq, Eq)]
pub struct Doomed {
    pub names: Vec<BString>,
    pub are_remote: bool,
}

#[derive(Debug, PartialEq, Eq)]
pub struct Push {
    pub refspecs: Vec<BString>,
    pub is_dry_run: bool,
}

/// What a command line that wt cannot read might destroy.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Suspicion {
    pub this_tree: bool,
    pub other_trees: bool,
    pub branches: bool,
}

impl Risk {
    pub fn of(line: &CommandLine) -> Self {
        let args = line.args.as_slice();
        let read = |grammar: Grammar, args, judge: fn(Flags) -> Self| match grammar.read(args) {
            Ok(flags) => judge(flags),
            Err(Unread::Help) => Self::None,
            Err(Unread::Unknown) => Self::guess(line, Vec::new()),
        };
        let read_some = |grammar: Grammar, judge: fn(Flags) -> Self| {
            grammar
                .read_skipping_unknown(args)
                .map_or(Self::None, judge)
        };
        match line.command.as_slice() {
            b"branch" => read(grammar::BRANCH, args, branch),
            b"checkout" => read(grammar::CHECKOUT, args, checkout),
            b"clean" => read(grammar::CLEAN, args, clean),
            b"push" => read(grammar::PUSH, args, push),
            b"reset" => read(grammar::RESET, args, reset),
            b"restore" => read(grammar::RESTORE, args, restore),
            b"switch" => read(grammar::SWITCH, args, switch),
            b"rm" => read_some(grammar::RM, remove_files),
            b"merge" => read_some(grammar::HISTORY, merge),
            b"pull" => read_some(grammar::HISTORY, |flags| {
                if flags.any("dry-run") {
                    Self::None
                } else {
                    Self::DiscardInUse(Discard::Pull)
                }
            }),
            b"rebase" => read_some(grammar::REBASE, rebase),
            b"mv" => read_some(grammar::MV, move_files),
            b"read-tree" => read_some(grammar::READ_TREE, read_tree),
            b"sparse-checkout" => read_some(grammar::SPARSE_CHECKOUT, sparse_checkout),
            b"submodule" => read_some(grammar::SUBMODULE, submodule),
            b"cherry-pick" | b"revert" | b"am" => read_some(grammar::CHERRY_PICK, gives_up),
            b"stash" => read_some(Grammar("m|message="), stash),
            b"worktree" => match args {
                [action, args @ ..] if action == "remove" => {
                    read(grammar::WORKTREE_REMOVE, args, remove_tree)
                }
                [action, ..] if action == "add" => Self::AddTree,
                [action, ..] if action == "move" => Self::MoveTree,
                _ => Self::None,
            },
            [b'-', ..] => Self::guess(line, Vec::new()),
            command if command.is_empty() || is_among(UNGUARDED, command) => Self::None,
            _ => Self::NotBuiltIn,
        }
    }

    /// Goes by which words occur at all, in the line or among `more`.
    pub fn guess(line: &CommandLine, more: Vec<BString>) -> Self {
        let words: Vec<&BString> = line
            .args
            .iter()
            .chain([&line.command])
            .chain(&more)
            .collect();
        let has = |list| words.iter().any(|word| is_among(list, word));
        let has_flag = |letters: &str| {
            words
                .iter()
                .any(|word| word.starts_with(b"-") && word.find_byteset(letters).is_some())
        };
        let suspicion = Suspicion {
            this_tree: has("checkout clean reset restore rm switch --abort --skip")
                || has("read-tree sparse-checkout")
                || has("mv submodule") && has_flag("f"),
            other_trees: has("worktree") && has("remove") || has("clean"),
            branches: has("branch") && has_flag("dDfMC"),
        };
        if suspicion == Suspicion::default() {
            Self::None
        } else {
            Self::Unclear(suspicion)
        }
    }
}

/// For a command whose first operand may be a commit, and whose others are paths.
fn discards_files(flags: &Flags) -> Risk {
    let mut words = flags.operands.iter().cloned();
    let source = if flags.before_dashes == Some(0) {
        None
    } else {
        words.next()
    };
    Risk::Discard(Discard::Files(Selection {
        source,
        paths: words.collect(),
    }))
}

fn branch(flags: Flags) -> Risk {
    let is_forced = flags.any("force D M C");
    let deletes = flags.any("delete D");
    // Git deletes a remote-tracking branch without asking whether it is merged.
    let are_remote = deletes && flags.any("remotes");
    if deletes && !are_remote {
        let forced = if is_forced {
            flags.operands
        } else {
            Vec::new()
        };
        return Risk::DeleteBranches { forced };
    }
    let overwritten = if flags.any("move M copy C") {
        flags.operands.last()
    } else {
        flags.operands.first()
    };
    let names = if deletes {
        flags.operands.clone()
    } else {
        overwritten.into_iter().cloned().collect()
    };
    if names.is_empty() || !(is_forced || are_remote) {
        Risk::None
    } else {
        Risk::DropBranches(Doomed { names, are_remote })
    }
}

fn checkout(flags: Flags) -> Risk {
    let has_paths = flags
        .before_dashes
        .is_some_and(|count| count < flags.operands.len());
    match flags.operands.as_slice() {
        _ if has_paths || flags.any("force merge conflict patch pathspec-from-file") => {
            discards_files(&flags)
        }
        [] => Risk::None,
        [word] => Risk::Discard(Discard::SwitchOrFiles(word.clone())),
        _ => discards_files(&flags),
    }
}

fn switch(flags: Flags) -> Risk {
    match flags.operands.first() {
        _ if flags.any("force discard-changes merge conflict") => discards_files(&flags),
        Some(target) => Risk::Discard(Discard::SwitchTo(target.clone())),
        None => Risk::None,
    }
}

fn reset(flags: Flags) -> Risk {
    if flags.any("hard merge keep") {
        discards_files(&flags)
    } else if flags.any("soft") && !flags.any("mixed") {
        Risk::None
    } else {
        Risk::Discard(Discard::Staged)
    }
}

fn restore(flags: Flags) -> Risk {
    if flags.any("staged") && !flags.any("worktree") {
        return Risk::Discard(Discard::Staged);
    }
    let source = flags.values("source").last().map(BString::from);
    Risk::Discard(Discard::Files(Selection {
        source,
        paths: flags.operands,
    }))
}

fn clean(flags: Flags) -> Risk {
    if flags.any("dry-run") {
        return Risk::None;
    }
    let takes_repositories = flags.count("force") > 1;
    let mut rehearsal = vec![BString::from(if takes_repositories {
        "-nff"
    } else {
        "-n"
    })];
    rehearsal.extend(
        ["d", "x", "X"]
            .into_iter()
            .filter(|flag| flags.any(flag))
            .map(|flag| format!("-{flag}").into()),
    );
    rehearsal.extend(
        flags
            .values("exclude")
            .flat_map(|pattern| ["-e".into(), pattern.into()]),
    );
    rehearsal.push("--".into());
    rehearsal.extend(flags.operands.iter().cloned());
    Risk::Clean(Clean {
        takes_repositories,
        takes_ignored: flags.any("x X exclude"),
        rehearsal,
    })
}

fn remove_files(flags: Flags) -> Risk {
    if flags.any("dry-run") {
        Risk::None
    } else if flags.any("cached") {
        Risk::DiscardInUse(Discard::Staged)
    } else {
        Risk::DiscardInUse(Discard::Files(Selection {
            source: None,
            paths: flags.operands,
        }))
    }
}

/// `--abort` and `--skip` reset the files, with every conflict that was resolved in them.
fn gives_up(flags: Flags) -> Risk {
    if flags.any("abort skip") {
        Risk::DiscardInUse(Discard::Files(Selection::default()))
    } else {
        Risk::None
    }
}

fn rebase(flags: Flags) -> Risk {
    if flags.any("abort skip quit edit-todo show-current-patch") {
        return gives_up(flags);
    }
    if flags.any("continue") {
        return Risk::DiscardInUse(Discard::Rebase(Rebase {
            onto: None,
            upstream: Some("HEAD".into()),
            branch: "ORIG_HEAD".into(),
        }));
    }
    let mut words = flags.operands.iter().cloned();
    let upstream = if flags.any("root") {
        None
    } else {
        Some(words.next().unwrap_or("@{upstream}".into()))
    };
    Risk::DiscardInUse(Discard::Rebase(Rebase {
        onto: flags.values("onto").last().map(BString::from),
        upstream,
        branch: words.next().unwrap_or("HEAD".into()),
    }))
}

fn move_files(flags: Flags) -> Risk {
    match flags.operands.split_last() {
        Some((destination, sources)) if flags.any("force") && !flags.any("dry-run") => {
            Risk::DiscardInUse(Discard::Move {
                sources: sources.to_vec(),
                destination: destination.clone(),
            })
        }
        _ => Risk::None,
    }
}

fn read_tree(flags: Flags) -> Risk {
    if !flags.any("u") || flags.any("dry-run") {
        return Risk::None;
    }
    Risk::DiscardInUse(Discard::Files(Selection {
        source: flags.operands.last().cloned(),
        paths: Vec::new(),
    }))
}

fn sparse_checkout(flags: Flags) -> Risk {
    match flags.operands.split_first() {
        Some((action, kept)) if !is_among("list check-rules", action) && !flags.any("dry-run") => {
            Risk::DiscardInUse(Discard::Sparse(kept.to_vec()))
        }
        _ => Risk::None,
    }
}

fn submodule(flags: Flags) -> Risk {
    match flags.operands.split_first() {
        Some((action, paths)) if is_among("update deinit", action) && flags.any("force") => {
            Risk::DiscardInUse(Discard::Files(Selection {
                source: None,
                paths: paths.to_vec(),
            }))
        }
        _ => Risk::None,
    }
}

fn merge(flags: Flags) -> Risk {
    if flags.any("abort quit continue") {
        return gives_up(flags);
    }
    Risk::DiscardInUse(Discard::Merge(if flags.operands.is_empty() {
        vec!["@{upstream}".into()]
    } else {
        flags.operands
    }))
}

fn stash(flags: Flags) -> Risk {
    match &flags.operands[..] {
        _ if flags.before_dashes == Some(0) => Risk::None,
        [action, ..] if action == "pop" => Risk::PopStash,
        [action] if action == "clear" => Risk::DropStash(None),
        [action] if action == "drop" => Risk::DropStash(Some("0".into())),
        [action, entry] if action == "drop" => Risk::DropStash(Some(entry.clone())),
        _ => Risk::None,
    }
}

fn push(flags: Flags) -> Risk {
    let mut refspecs: Vec<BString> = flags.operands.iter().skip(1).cloned().collect();
    if flags.any("all branches mirror") {
        refspecs.push("refs/heads/*".into());
    }

    let only_tags = flags.any("tags") && refspecs.is_empty();
    if only_tags || flags.any("no-verify delete") {
        Risk::None
    } else {
        Risk::Push(Push {
            refspecs,
            is_dry_run: flags.any("dry-run"),
        })
    }
}

fn remove_tree(flags: Flags) -> Risk {
    match flags.operands.as_slice() {
        [tree] => Risk::RemoveTree {
            tree: tree.clone(),
            force: flags.count("force"),
        },
        _ => Risk::None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn risk(line: &str) -> Risk {
        Risk::of(&CommandLine::read(
            line.split_whitespace().map(BString::from).collect(),
        ))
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
            "checkout -b fresh",
            "checkout -bforce",
            "switch -f --no-force -c fresh",
            "clean -fdn",
            "clean -f --dry",
            "reset --soft HEAD~",
            "reset --hard -h",
            "push --no-verify",
            "worktree list",
            "mv a b",
            "mv -fn a b",
            "read-tree -m HEAD",
            "sparse-checkout list",
            "submodule update --init --filter blob:none",
            "rebase --edit-todo",
        ] {
            assert_eq!(risk(line), Risk::None, "{line}");
        }
    }

    #[test]
    fn these_discard_files() {
        for line in [
            "reset --ha",
            "-P --git-dir=x reset HEAD --keep",
            "checkout -qfb x",
            "checkout -- a",
            "restore -SW a",
        ] {
            assert!(
                matches!(risk(line), Risk::Discard(Discard::Files(_))),
                "{line}"
            );
        }
    }

    #[test]
    fn a_dry_run_that_is_a_value_a_path_or_taken_back_is_none() {
        for line in [
            "clean -f -e -n",
            "clean -fen",
            "clean -f -- -n",
            "clean -nf --no-dry",
        ] {
            assert!(matches!(risk(line), Risk::Clean(_)), "{line}");
        }
    }

    #[test]
    fn force_is_counted_since_it_was_last_taken_back() {
        assert_eq!(
            risk("worktree remove -ff --no-force x --f"),
            Risk::RemoveTree {
                tree: "x".into(),
                force: 1
            }
        );
    }

    #[test]
    fn the_branch_that_is_overwritten_is_the_one_at_risk() {
        for line in ["branch -M old x", "branch -cf old x", "branch -f x start"] {
            assert_eq!(
                risk(line),
                Risk::DropBranches(Doomed {
                    names: vec!["x".into()],
                    are_remote: false
                }),
                "{line}"
            );
        }
    }

    #[test]
    fn only_a_forced_deletion_can_lose_commits() {
        let deletes = |forced| Risk::DeleteBranches { forced };
        assert_eq!(risk("branch x --del --forc"), deletes(vec!["x".into()]));
        assert_eq!(risk("branch -d x"), deletes(Vec::new()));
    }

    #[test]
    fn what_cannot_be_read_is_suspect_only_if_it_names_a_destructive_command() {
        assert!(matches!(
            risk("--from-the-future x reset"),
            Risk::Unclear(Suspicion {
                this_tree: true,
                ..
            })
        ));
        assert!(matches!(
            risk("worktree remove --gently x"),
            Risk::Unclear(Suspicion {
                other_trees: true,
                ..
            })
        ));
        assert_eq!(risk("--from-the-future status"), Risk::None);
    }
}
