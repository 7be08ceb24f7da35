//! `wt forget`: drop saved work for good.

use std::collections::BTreeSet;
use std::ffi::OsString;

use anyhow::Result;

use super::completions::{Offer, offering};
use super::subject::Subject;
use super::{deleted, in_project, log};
use crate::backup;
use crate::error::{failure, refusal};
use crate::history::{self, Left, Part};
use crate::report::Progress;
use crate::report::terminal::{self, print_line, say};
use crate::snapshot::{self, Holder, Snapshot};
use crate::state::{Access, Owner, Project, TrashDir};
use crate::text::{count, show, size, some_of};
use crate::tree::{self, Target};

/// Drop saved work for good: a failed experiment, a leaked secret
///
/// It lists what would go, and asks. For a tree, that is its snapshots, wt's wip: commit or stash,
/// and what the trash holds of it. Commits on a branch stay. So do the files of a tree that is still
/// there, which is resumed first.
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  wt forget spike\n  wt forget 3f9a1c0e --yes\n  wt forget login --output"
)]
pub struct Args {
    /// A tree, a snapshot's id from `wt log`, or a deleted repository's path
    #[arg(value_name = "TREE|ID", add = offering(&[Offer::RemovedTrees, Offer::Trees, Offer::Snapshots]))]
    subject: OsString,
    /// Only the tree's output, such as builds, logs and databases: wt's copies, and what is in the trash
    #[arg(long)]
    output: bool,
    /// Do not ask
    #[arg(short, long)]
    yes: bool,
}

impl Args {
    pub fn run(self) -> Result<u8> {
        if !self.output
            && let Some(place) = deleted::path_meant(Some(&self.subject))
            && let vaults @ [_, ..] = history::vaults_left_at(&place)?.as_slice()
        {
            return deleted::forget(vaults, |what| self.confirm(what));
        }
        in_project(Access::Trusting, |project| {
            match Subject::find(project, Some(self.subject.as_encoded_bytes()))? {
                Subject::Tree(target) if self.output => self.forget_output(project, &target),
                Subject::Snapshot(_) if self.output => Err(failure(
                    "--output is for a tree",
                    "name one; `wt doctor` lists them",
                )),
                Subject::Tree(target) => self.forget_tree(project, &target),
                Subject::Snapshot(snapshot) => self.forget_snapshot(project, *snapshot),
            }
        })
    }

    fn forget_tree(&self, project: &Project, target: &Target) -> Result<u8> {
        let name = show(self.subject.as_encoded_bytes());
        let Some(owner) = target.owner(project)? else {
            say(format!("Nothing was saved of {name}."));
            return Ok(0);
        };
        let is_there = matches!(target, Target::Live(tree) if tree.is_present());
        list(project, &owner, target)?;
        self.confirm(&format!("all that was saved of {name}"))?;
        let left = forget(project, &owner, Part::Everything)?;
        say(format!("Forgot what was saved of {name}."));
        if is_there {
            say("Its uncommitted work is in the tree, so the next save takes that in again.");
        }
        if !tree::namesakes(project, owner.name())?
            .iter()
            .all(|other| other.id() == owner.id())
        {
            say(format!(
                "An earlier tree was called {name} too, and what was saved of that one stays."
            ));
        }
        tell_what_is_left(project, &left);
        Ok(0)
    }

    fn forget_output(&self, project: &Project, target: &Target) -> Result<u8> {
        let (name, mut roots) = (show(target.name(project)), BTreeSet::new());
        let owner = target.owner(project)?;
        for snapshot in owner.as_ref().map_or(Ok(Vec::new()), |owner| {
            snapshot::history(project, owner.id())
        })? {
            let outputs = snapshot.outputs(project)?.into_iter();
            roots.extend(
                outputs
                    .filter(|output| output.holder != Holder::TrashForLackOfRoom)
                    .map(|output| output.root),
            );
        }
        let (Some(owner), false) = (owner, roots.is_empty()) else {
            say(format!("No output of {name} was saved."));
            return Ok(0);
        };
        roots.iter().for_each(|root| print_line(show(root)));
        self.confirm(&format!("what wt keeps of this output of {name}"))?;
        let left = forget(project, &owner, Part::Output)?;
        say(format!("Forgot the output of {name}."));
        if matches!(target, Target::Live(tree) if tree.is_present()) {
            say(
                "The tree still has it, so the next save copies it again, unless wt.cache names it.",
            );
        }
        tell_what_is_left(project, &left);
        Ok(0)
    }

    fn forget_snapshot(&self, project: &Project, snapshot: Snapshot) -> Result<u8> {
        let id = snapshot.id;
        let orphan = || {
            let hint = "`wt log` lists what is left";
            failure(
                format!("snapshot {} is forgotten already", id.short()),
                hint,
            )
        };
        let owner = project.owner(snapshot.tree_id)?.ok_or_else(orphan)?;
        log::print(project, &[(&owner, snapshot)])?;
        if let Some(record) = owner.record()
            && history::stashes(project, record)?
                .iter()
                .any(|stash| stash.snapshot == id)
        {
            print_line(
                "and its entry in git's stash, which may be the only other copy of that work",
            );
        }
        self.confirm("this snapshot")?;
        let left = forget(project, &owner, Part::Snapshots([id].into()))?;
        say(format!("Forgot snapshot {}.", id.short()));
        tell_what_is_left(project, &left);
        Ok(0)
    }

    fn confirm(&self, what: &str) -> Result<()> {
        if self.yes || terminal::can_ask() && terminal::confirm(&format!("Drop {what}, for good?"))
        {
            return Ok(());
        }
        Err(refusal(
            "nothing was dropped",
            "to drop it, answer y or pass --yes",
        ))
    }
}

fn forget(project: &Project, owner: &Owner, part: Part) -> Result<Left> {
    let _progress = Progress::start("Forgetting");
    tree::forget(project, owner.id(), part)
}

fn list(project: &Project, owner: &Owner, target: &Target) -> Result<()> {
    let snapshots: Vec<_> = snapshot::history(project, owner.id())?
        .into_iter()
        .map(|one| (owner, one))
        .collect();
    if !snapshots.is_empty() {
        log::print(project, &snapshots)?;
    }
    let Some(record) = owner.record() else {
        return Ok(());
    };
    if let Some((branch, _)) = history::abandoned_wip(project, record)? {
        print_line(format!("and the wip: commit on {}", show(branch)));
    }
    let base = record.removal().and_then(|removal| removal.base);
    let own = project
        .repo
        .git
        .commits_only_in(base.as_slice(), &[], &[])?;
    if let Some(tip) = own.first() {
        print_line(format!(
            "and {} of yours that no branch has: git log {}",
            count(own.len(), "commit"),
            tip.short()
        ));
    }
    let (stashes, trash) = (
        history::stashes(project, record)?.len(),
        TrashDir::of(project, record).size(),
    );
    if stashes > 0 && !matches!(target, Target::Live(tree) if tree.is_present()) {
        print_line(format!(
            "and {} in git's stash",
            count(stashes, "change set")
        ));
    }
    if trash > 0 {
        print_line(format!("and {} in the trash", size(trash)));
    }
    Ok(())
}

fn tell_what_is_left(project: &Project, left: &Left) {
    if backup::has_been_sent(project) {
        say(match project.settings.backup {
            Some(_) => "The next backup leaves it out, but the host may keep old ciphertext.",
            None => "An earlier backup may still hold it, and the host may keep old ciphertext.",
        });
    }
    if let Some(wip) = left.wip {
        say(format!(
            "The wip: commit stays, since a branch, tag or remote has it: git branch -a --contains {}",
            wip.short()
        ));
    }
    if !left.shared_files.is_empty() {
        say(format!(
            "Other snapshots hold the same {}, so that stays on disk.",
            some_of(left.shared_files.iter().map(show))
        ));
    }
    if left.blobs > 0 {
        let files = count(left.blobs, "file");
        let first = if left.is_registered {
            "git worktree prune && "
        } else {
            ""
        };
        say(format!(
            "Git still has {files} of it. To delete what nothing else holds: {first}git gc --prune=now"
        ));
    }
    for folder in &left.set_aside {
        say(format!(
            "Files that a restore set aside stay in {}, and may hold it too.",
            project.shown(folder)
        ));
    }
}
