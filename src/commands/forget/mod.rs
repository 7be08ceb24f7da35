//! `wt forget`: drop saved work for good.

mod deleted;
mod files;

use std::collections::BTreeSet;
use std::ffi::OsString;

use anyhow::Result;

use super::{in_project_at, log};
use crate::error::{OrLog, failure, refusal};
use crate::history::{self, ForgetPart, Remains};
use crate::snapshot::{self, Snapshot};
use crate::state::{Access, FileKind, Owner, Project, TrashDir, TreeId};
use crate::text::{count, show, size, some_of};
use crate::tree::{self, Target};
use crate::ui::Progress;
use crate::ui::arguments::subject::{self, Subject};
use crate::ui::arguments::{Offer, offering, paths};
use crate::ui::terminal::{self, print_line, say};
use crate::{backup, vault};
use files::Meant;

/// Drop saved work for good: a failed experiment, a leaked secret
///
/// It lists what would go, and asks. For a tree, that is its snapshots, wt's wip: commit or stash,
/// and what the trash holds of it. Commits on a branch stay. So do the files of a tree that is still
/// there, which is resumed first.
///
/// With paths or -S, only those files go, from the snapshots of all trees unless you name one. The rest
/// of each snapshot stays.
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  wt forget spike\n  wt forget 3f9a1c0e --yes\n  wt forget login --output\n  wt forget -- config/keys.json\n  wt forget -S sk-live-4f9a"
)]
pub struct Args {
    /// A tree, a snapshot's id from `wt log`, or a deleted repository's path
    #[arg(value_name = "TREE|ID", required_unless_present_any = ["paths", "text"], add = offering(&[Offer::RemovedTrees, Offer::Trees, Offer::Snapshots]))]
    subject: Option<OsString>,
    /// Only these files or folders, in every version
    #[arg(last = true, value_name = "PATH", value_hint = clap::ValueHint::AnyPath)]
    paths: Vec<OsString>,
    /// Only the versions of files that hold this text
    #[arg(short = 'S', value_name = "TEXT", allow_hyphen_values = true, value_hint = clap::ValueHint::Other)]
    text: Option<OsString>,
    /// Only the tree's output, such as builds and logs: wt's copies, and what is in the trash
    #[arg(long)]
    output: bool,
    /// Do not ask
    #[arg(short, long)]
    yes: bool,
}

impl Args {
    pub fn run(mut self) -> Result<u8> {
        let is_of_some_files = self.output || self.text.is_some() || !self.paths.is_empty();
        if !is_of_some_files
            && let Some(place) = paths::of_a_repository(self.subject.as_deref())
            && let vaults @ [_, ..] = history::vaults_left_at(&place)?.as_slice()
        {
            return deleted::forget(vaults, |what| self.confirm(what));
        }

        in_project_at(
            &paths::locate(&self.subject, &self.paths)?,
            Access::Trusting,
            |project| {
                paths::take_subject(project, &mut self.subject, &mut self.paths);
                if let Some(meant) = self.meant_files(project)? {
                    return self.forget_files(project, &meant);
                }
                match Subject::find(project, Some(self.subject()))? {
                    Subject::Tree(target) if self.output => self.forget_output(project, &target),
                    Subject::Snapshot(_) if self.output => Err(failure(
                        "--output is for a tree",
                        "name one; `wt doctor` lists them",
                    )),
                    Subject::Tree(target) => self.forget_tree(project, &target),
                    Subject::Snapshot(snapshot) => self.forget_snapshot(project, *snapshot),
                }
            },
        )
    }

    fn subject(&self) -> &[u8] {
        subject::bytes(&self.subject).unwrap_or_default()
    }

    fn meant_files(&self, project: &Project) -> Result<Option<Meant>> {
        let has_paths = !self.paths.is_empty();
        match &self.text {
            text if usize::from(text.is_some())
                + usize::from(has_paths)
                + usize::from(self.output)
                > 1 =>
            {
                Err(failure(
                    "paths, -S and --output each say which files go",
                    "give one of them",
                ))
            }
            Some(text) if text.is_empty() => Err(failure(
                "every file holds the empty text",
                "give -S the text that is to go",
            )),
            Some(text) => Ok(Some(Meant::Text(text.as_encoded_bytes().into()))),
            None if has_paths => Ok(Some(Meant::Places(paths::resolve(project, &self.paths)?))),
            None => Ok(None),
        }
    }

    /// The tree that was named, or else all that have saved work.
    fn owners(&self, project: &Project) -> Result<Vec<TreeId>> {
        if self.subject.is_none() {
            let mut all = vault::log::owners(&project.repo)?;
            all.extend(project.owners()?.iter().map(Owner::id));
            return Ok(all.into_iter().collect());
        }
        match Subject::find(project, Some(self.subject()))? {
            Subject::Tree(target) => Ok(target.owner(project)?.iter().map(Owner::id).collect()),
            Subject::Snapshot(_) => Err(failure(
                "files are forgotten in all snapshots of a tree",
                "name the tree, or leave the id out",
            )),
        }
    }

    fn forget_files(&self, project: &Project, meant: &Meant) -> Result<u8> {
        let survey = meant.survey(project, &self.owners(project)?)?;
        let mut left = Remains::default();
        if survey.found.is_empty() {
            say("No saved work has it.");
        } else {
            survey.list(project);
            self.confirm("these saved versions")?;
            // One tree's refusal is no reason to leave a secret with the others.
            let mut refusal = None;
            for (id, _) in &survey.found {
                match forget(project, *id, ForgetPart::Versions(survey.versions.clone())) {
                    Ok(mut more) => {
                        files::tell_of_a_wip(project, *id, &mut more);
                        left.add(more);
                    }
                    Err(error) => refusal = refusal.or(Some(error)),
                }
            }
            history::sweep_if_due(project)?;
            if let Some(error) = refusal {
                return Err(error);
            }
            say(format!(
                "Forgot those versions of {}.",
                count(survey.files().len(), "file")
            ));
            say("Whatever a checkout still has, the next save takes in again.");
        }
        if meant
            .name_commits(project)
            .or_log("git cannot tell which commits have it")
            == Some(true)
        {
            // No `git gc` takes a file from them.
            left.blobs = 0;
        }
        if !survey.found.is_empty() {
            tell_what_is_left(project, &left);
        }
        Ok(0)
    }

    fn forget_tree(&self, project: &Project, target: &Target) -> Result<u8> {
        let name = show(self.subject());
        let Some(owner) = target.owner(project)? else {
            say(format!("Nothing was saved of {name}."));
            return Ok(0);
        };
        let is_there = matches!(target, Target::Live(tree) if tree.is_present());
        list(project, &owner, target)?;
        self.confirm(&format!("all that was saved of {name}"))?;
        let left = forget(project, owner.id(), ForgetPart::Everything)?;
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
        let name = show(target.name(project));
        let mut roots = BTreeSet::new();
        let owner = target.owner(project)?;
        for snapshot in owner.as_ref().map_or(Ok(Vec::new()), |owner| {
            snapshot::history(project, owner.id())
        })? {
            let outputs = snapshot.outputs(project)?.into_iter();
            roots.extend(
                outputs
                    .filter(|output| output.kind == FileKind::Output)
                    .map(|output| output.root),
            );
        }
        let (Some(owner), false) = (owner, roots.is_empty()) else {
            say(format!("No output of {name} was saved."));
            return Ok(0);
        };
        roots.iter().for_each(|root| print_line(show(root)));
        self.confirm(&format!("what wt keeps of this output of {name}"))?;
        let left = forget(project, owner.id(), ForgetPart::Output)?;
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
        log::print(project, &owner, &[snapshot])?;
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
        let left = forget(project, owner.id(), ForgetPart::Snapshots([id].into()))?;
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

fn forget(project: &Project, id: TreeId, part: ForgetPart) -> Result<Remains> {
    let _progress = Progress::start("Forgetting");
    tree::forget(project, id, part)
}

fn list(project: &Project, owner: &Owner, target: &Target) -> Result<()> {
    let snapshots = snapshot::history(project, owner.id())?;
    if !snapshots.is_empty() {
        log::print(project, owner, &snapshots)?;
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
    let stashes = history::stashes(project, record)?.len();
    let trash = TrashDir::of(project, record).size();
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

fn tell_what_is_left(project: &Project, left: &Remains) {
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
    let shared = left.shared_files(project);
    if !shared.is_empty() {
        say(format!(
            "Other snapshots hold the same {}, so that stays on disk.",
            some_of(shared.iter().map(show))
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
