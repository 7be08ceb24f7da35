//! What a git command line would make of parked work, going by its words alone.

use bstr::{BString, ByteSlice};

use super::flags::{Flags, Grammar};
use super::grammar;
use super::line::CommandLine;
use crate::tree::Resumes;

#[derive(Debug, Default, PartialEq, Eq)]
pub struct UseOfParked {
    /// What is to be resumed in the checkout where the command runs.
    pub here: Option<Resumes>,
    /// The revisions that it takes in, as they were typed.
    pub revisions: Vec<BString>,
    pub purpose: Purpose,
    /// A revision that is counted from HEAD as it is now.
    pub pinned: Option<BString>,
}

/// What the command does with those revisions.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Purpose {
    #[default]
    StartThere,
    Merge,
    Pick,
    /// It takes their files, as `git checkout BRANCH -- .` does.
    Files,
}

/// Flags with which a command goes on with an operation, or only looks.
const NOTHING_NEW: &str = "abort quit continue skip edit-todo show-current-patch dry-run";

impl UseOfParked {
    pub fn of(line: &CommandLine) -> Self {
        let command = line.command.as_slice();
        let args = line.args.as_slice();
        let read = |grammar: Grammar, args, judge: &dyn Fn(Flags) -> Self| match grammar
            .read_skipping_unknown(args)
        {
            Ok(flags) if !flags.any(NOTHING_NEW) => judge(flags),
            _ => Self::default(),
        };
        match command {
            b"commit" => read(grammar::COMMIT, args, &commit),
            b"merge" => read(grammar::HISTORY, args, &|flags| {
                builds(Purpose::Merge, flags.operands)
            }),
            b"pull" => read(grammar::HISTORY, args, &pull),
            b"rebase" => read(grammar::REBASE, args, &rebase),
            b"cherry-pick" => read(grammar::CHERRY_PICK, args, &|flags| {
                builds(Purpose::Pick, flags.operands)
            }),
            b"revert" | b"am" => read(grammar::CHERRY_PICK, args, &|_| {
                builds(Purpose::Pick, Vec::new())
            }),
            b"reset" => read(grammar::RESET, args, &reset),
            b"checkout" => read(grammar::CHECKOUT, args, &checkout),
            b"switch" => read(grammar::SWITCH, args, &switch),
            b"restore" => read(grammar::RESTORE, args, &|flags| {
                takes_files(flags.values("source").last().map(Into::into))
            }),
            b"branch" => read(grammar::BRANCH, args, &branch),
            b"worktree" if args.first().is_some_and(|action| action == "add") => {
                read(grammar::WORKTREE_ADD, &args[1..], &add_tree)
            }
            b"add" | b"stage" | b"apply" | b"clean" | b"mv" | b"rm" => {
                read(grammar::FILES, args, &|flags| {
                    if flags.any("check stat numstat summary") {
                        Self::default()
                    } else {
                        takes_files(None)
                    }
                })
            }
            b"stash"
                if args.first().is_none_or(|word| {
                    word.starts_with(b"-") || word == "push" || word == "save"
                }) =>
            {
                read(Grammar("m|message="), args, &|_| takes_files(None))
            }
            _ => Self::default(),
        }
    }

    pub fn is_none(&self) -> bool {
        self.here.is_none() && self.revisions.is_empty()
    }
}

fn builds(purpose: Purpose, revisions: Vec<BString>) -> UseOfParked {
    UseOfParked {
        here: Some(Resumes::AnyCommit),
        revisions,
        purpose,
        pinned: None,
    }
}

/// A command that works on the files or the index, which must be as the user left them.
fn takes_files(from: Option<BString>) -> UseOfParked {
    // A user who writes `HEAD~` has seen the `wip:` commit, and means what came before it.
    let here = if from.as_ref().is_some_and(|revision| is_relative(revision)) {
        None
    } else {
        Some(Resumes::Automatic)
    };
    UseOfParked {
        here,
        revisions: from.into_iter().collect(),
        purpose: Purpose::Files,
        pinned: None,
    }
}

fn starts_at(start: Option<&BString>) -> UseOfParked {
    UseOfParked {
        revisions: vec![start.cloned().unwrap_or("HEAD".into())],
        ..UseOfParked::default()
    }
}

fn is_relative(revision: &[u8]) -> bool {
    revision.find_byteset("~^").is_some() || revision.starts_with(b"HEAD@{")
}

fn commit(flags: Flags) -> UseOfParked {
    if flags.any("amend short porcelain long") {
        UseOfParked::default()
    } else {
        builds(Purpose::Pick, Vec::new())
    }
}

/// Only `git pull . BRANCH` names a local branch, which may end in a `wip:` commit.
fn pull(flags: Flags) -> UseOfParked {
    let is_local = flags
        .operands
        .first()
        .is_some_and(|repository| repository == ".");
    builds(
        Purpose::Merge,
        if is_local {
            flags.operands[1..].to_vec()
        } else {
            Vec::new()
        },
    )
}

fn rebase(flags: Flags) -> UseOfParked {
    builds(
        Purpose::StartThere,
        flags
            .values("onto")
            .map(BString::from)
            .chain(flags.operands.clone())
            .collect(),
    )
}

fn first_revision(flags: &Flags) -> Option<BString> {
    if flags.before_dashes == Some(0) {
        None
    } else {
        flags.operands.first().cloned()
    }
}

fn reset(flags: Flags) -> UseOfParked {
    let revision = first_revision(&flags);
    if !flags.any("soft") {
        return takes_files(revision);
    }
    match revision {
        Some(revision) if is_relative(&revision) => UseOfParked {
            pinned: Some(revision),
            ..builds(Purpose::Files, Vec::new())
        },
        revision => builds(Purpose::Files, revision.into_iter().collect()),
    }
}

fn checkout(flags: Flags) -> UseOfParked {
    let has_paths = flags.operands.len() > flags.before_dashes.unwrap_or(1);
    if has_paths || flags.any("patch pathspec-from-file") {
        return takes_files(first_revision(&flags));
    }
    if flags.operands.is_empty() && !flags.any("b B orphan detach force") {
        UseOfParked::default()
    } else {
        switch(flags)
    }
}

fn switch(flags: Flags) -> UseOfParked {
    let target = flags.operands.first();
    let here = takes_files(target.cloned()).here;
    if flags.any("b B create force-create orphan detach") {
        UseOfParked {
            here,
            ..starts_at(target)
        }
    } else {
        UseOfParked {
            here,
            ..UseOfParked::default()
        }
    }
}

fn branch(flags: Flags) -> UseOfParked {
    let makes_none = "delete D move M list all remotes contains merged points-at show-current edit-description \
                      set-upstream-to unset-upstream verbose";
    match &flags.operands[..] {
        _ if flags.any(makes_none) => UseOfParked::default(),
        [_] => starts_at(None),
        [old, _] if flags.any("copy C") => starts_at(Some(old)),
        [_, start] => starts_at(Some(start)),
        _ => UseOfParked::default(),
    }
}

/// A tree for a branch that is there already is no new start: its work is resumed there.
fn add_tree(flags: Flags) -> UseOfParked {
    match &flags.operands[..] {
        _ if flags.any("orphan") => UseOfParked::default(),
        [_] => starts_at(None),
        [_, start] if flags.any("b B detach") => starts_at(Some(start)),
        _ => UseOfParked::default(),
    }
}

#[cfg(test)]
mod tests {
    use super::Resumes::*;
    use super::*;

    #[test]
    fn only_what_builds_on_parked_work_or_changes_its_tree_takes_it_up() {
        for (line, here, revisions) in [
            ("commit -am x", Some(AnyCommit), ""),
            ("commit -m --amend", Some(AnyCommit), ""),
            ("commit -a --amen", None, ""),
            ("commit --dry-run", None, ""),
            ("merge --no-ff -m login task", Some(AnyCommit), "task"),
            ("merge --abort", None, ""),
            ("pull --rebase origin task", Some(AnyCommit), ""),
            ("pull . task", Some(AnyCommit), "task"),
            ("rebase -i --onto=task main", Some(AnyCommit), "task main"),
            ("rebase --continue", None, ""),
            ("cherry-pick -xs task", Some(AnyCommit), "task"),
            ("reset --soft main", Some(AnyCommit), "main"),
            ("reset HEAD~", None, "HEAD~"),
            ("reset --hard task", Some(Automatic), "task"),
            ("reset -- task", Some(Automatic), ""),
            ("checkout task -- .", Some(Automatic), "task"),
            ("checkout task", Some(Automatic), ""),
            ("checkout -b new", Some(Automatic), "HEAD"),
            ("switch -c new task", Some(Automatic), "task"),
            ("restore -s task .", Some(Automatic), "task"),
            ("branch new", None, "HEAD"),
            ("branch --contains task", None, ""),
            ("branch -D task", None, ""),
            ("worktree add -b new ../new task", None, "task"),
            ("worktree add ../new task", None, ""),
            ("add -A", Some(Automatic), ""),
            ("add -n .", None, ""),
            ("stash -u", Some(Automatic), ""),
            ("stash pop", None, ""),
            ("log task", None, ""),
        ] {
            let found = UseOfParked::of(&CommandLine::read(
                line.split(' ').map(BString::from).collect(),
            ));
            assert_eq!(
                (found.here, bstr::join(" ", &found.revisions)),
                (here, revisions.into()),
                "{line}"
            );
        }
    }
}
