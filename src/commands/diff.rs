//! `wt diff`: a snapshot, or the way from one to another, as a patch.

use std::ffi::OsString;
use std::path::PathBuf;

use anyhow::Result;

use super::in_project_at;
use crate::error::{OrLog, failure};
use crate::git::Head;
use crate::history::{self, Patch, PatchSide};
use crate::name::RepoPath;
use crate::snapshot::wip::users_commit;
use crate::snapshot::{self, Contents};
use crate::state::{Access, Owner, Project};
use crate::text::{count, show, some_of, word};
use crate::tree::{self, Target};
use crate::ui::arguments::subject::{self, Subject};
use crate::ui::arguments::{Offer, offering, paths};
use crate::ui::pager;
use crate::ui::terminal::{say, say_any};
use crate::ui::words::restored;

const NOW: &str = "now";

/// Show a snapshot as a patch, or what changed between two
///
/// Alone, a snapshot is compared with its commit, new files included; for a tree, it is its last
/// work. `now` stands for the present state. A terminal gets git's pager and colours; a pipe gets a
/// patch for `git apply`. Files kept outside git may be secrets, and are shown only if PATH is given.
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  wt diff login\n  wt diff login --base\n  wt diff 3f9a1c0e | git apply\n  wt diff 3f9a1c0e now -- .env"
)]
pub struct Args {
    /// A tree, or a snapshot's id from `wt log` [default: the current tree]
    #[arg(value_name = "A", add = offering(&[Offer::Trees, Offer::RemovedTrees, Offer::Snapshots]))]
    first: Option<OsString>,
    /// Another, or `now`
    #[arg(value_name = "B", add = offering(&[Offer::Now, Offer::Snapshots]))]
    second: Option<OsString>,
    /// All that the tree has done since it left its base: its commits and its uncommitted work
    #[arg(long, conflicts_with = "second")]
    base: bool,
    /// Only the size of each file's change
    #[arg(long)]
    stat: bool,
    /// Only these files or folders
    #[arg(last = true, value_name = "PATH")]
    paths: Vec<OsString>,
}

/// One end of a patch.
struct End {
    contents: Contents,
    /// For the present state.
    folder: Option<PathBuf>,
}

impl Args {
    pub fn run(mut self) -> Result<u8> {
        in_project_at(
            &paths::locate(&self.first, &self.paths)?,
            Access::Reading,
            |project| {
                paths::take_subject(project, &mut self.first, &mut self.paths);
                let places = paths::resolve(project, &self.paths)?;
                // Alone, it may be the name of a tree.
                let is_now =
                    |typed: &Option<OsString>| typed.as_ref().is_some_and(|typed| typed == NOW);
                match (is_now(&self.first), &self.second) {
                    _ if self.base => self.show_since_base(project, &places)?,
                    (true, None) if Subject::find(project, Some(NOW.as_bytes())).is_err() => {
                        let now = present(project, &None)?;
                        let committed = End {
                            contents: Contents::clean(now.contents.head.clone()),
                            folder: None,
                        };
                        self.show_between(project, [committed, now], &places)?
                    }
                    (_, None) => self.show_one(project, &places)?,
                    (_, Some(_)) => {
                        let end = |typed, other: &Option<OsString>| match is_now(typed) {
                            true => present(project, if is_now(other) { &None } else { other }),
                            false => Ok(End {
                                contents: Subject::with_work(project, subject::bytes(typed))?
                                    .work(project)?
                                    .contents,
                                folder: None,
                            }),
                        };
                        self.show_between(
                            project,
                            [
                                end(&self.first, &self.second)?,
                                end(&self.second, &self.first)?,
                            ],
                            &places,
                        )?
                    }
                }
                Ok(0)
            },
        )
    }

    fn show_since_base(&self, project: &Project, places: &[RepoPath]) -> Result<()> {
        let subject = Subject::find(project, subject::bytes(&self.first))?;
        let target = subject.target(project)?;
        let owner = target.owner(project)?;
        let record = owner.as_ref().and_then(Owner::record);
        let is_stashed = record.map_or(Ok(false), |record| history::is_stashed(project, record))?;
        let saved = |contents| End {
            contents,
            folder: None,
        };
        let end = match &subject {
            Subject::Tree(Target::Live(checkout)) if checkout.is_present() && !is_stashed => {
                present(project, &self.first)?
            }
            _ if has_snapshots(project, &target)? => saved(subject.work(project)?.contents),
            _ => saved(Contents::clean(head_of(project, &target)?)),
        };
        let base = Contents::clean(Head {
            commit: tree::base_of(&project.repo, record, &end.contents.head)?,
            branch: None,
        });
        self.show_between(project, [saved(base), end], places)
    }

    /// None for a tree that has no commits of its own.
    fn pointer_to_base(&self, project: &Project, target: &Target) -> Result<Option<String>> {
        let owner = target.owner(project)?;
        let head = head_of(project, target)?;
        let base = tree::base_of(&project.repo, owner.as_ref().and_then(Owner::record), &head)?;
        if base == head.commit {
            return Ok(None);
        }
        let commits = count(project.repo.git.count_between(head.commit, base)?, "commit");
        let name = show(target.name(project));
        let argument = subject::bytes(&self.first).map(|typed| word(typed) + " ");
        Ok(Some(format!(
            "This leaves out {commits} of {name}. To see all that it has done: wt diff {}--base",
            argument.unwrap_or_default()
        )))
    }

    fn show_one(&self, project: &Project, places: &[RepoPath]) -> Result<()> {
        let subject = Subject::with_work(project, subject::bytes(&self.first))?;
        let Subject::Tree(target) = &subject else {
            return self.show_work(project, subject, places);
        };
        let pointer = self.pointer_to_base(project, target);
        let pointer = pointer.or_log("its commits are not mentioned").flatten();
        if pointer.is_none() || has_snapshots(project, target)? {
            self.show_work(project, subject, places)?;
        }
        say_any(pointer);
        Ok(())
    }

    fn show_work(&self, project: &Project, subject: Subject, places: &[RepoPath]) -> Result<()> {
        let work = subject.work(project)?;
        let committed = Contents::clean(work.contents.head.clone());
        let patch = self.show(
            project,
            [
                PatchSide::saved(&committed),
                PatchSide::saved(&work.contents),
            ],
            places,
        )?;
        let id = work.snapshot.id;
        let stored = some_of(work.outside_git().iter().map(show));
        if !stored.is_empty() && places.is_empty() {
            say(format!(
                "Also saved, outside git: {stored}. To look: {}",
                restored::copy_command(project, id)
            ));
        } else if patch.is_empty() {
            say(format!(
                "In snapshot {}, the files are as in the last commit.",
                id.short()
            ));
        }
        work.doubts(project)?
            .iter()
            .for_each(|doubt| say(restored::doubt(doubt)));
        Ok(())
    }

    fn show_between(&self, project: &Project, ends: [End; 2], places: &[RepoPath]) -> Result<()> {
        let sides = ends.each_ref().map(|end| PatchSide {
            contents: &end.contents,
            folder: end.folder.as_deref(),
        });
        let patch = self.show(project, sides, places)?;
        if !patch.named.is_empty() {
            say(format!(
                "Also changed, outside git: {}. To see that, name it after --",
                some_of(patch.named.iter().map(show))
            ));
        } else if patch.is_empty() {
            say("The files are the same in both.");
        }
        Ok(())
    }

    fn show<'p>(
        &self,
        project: &'p Project,
        sides: [PatchSide; 2],
        places: &[RepoPath],
    ) -> Result<Patch<'p>> {
        let patch = Patch::between(project, sides, places, paths::stored_in_a_patch(places))?;
        for place in places {
            let has_it = |side: &PatchSide| {
                side.contents
                    .view(&project.repo)
                    .and_then(|mut view| view.files_at(place))
            };
            if patch.is_empty() && has_it(&sides[0])?.is_empty() && has_it(&sides[1])?.is_empty() {
                return Err(failure(
                    format!("neither state has {}", show(place)),
                    "check its spelling; `wt log` names the files",
                ));
            }
        }
        pager::run(self.stat, |reader, flags| patch.command(reader, flags))?;
        Ok(patch)
    }
}

/// Of the checkout that the other end belongs to, or else of the current one.
fn present(project: &Project, other: &Option<OsString>) -> Result<End> {
    let checkout = match Subject::find(project, subject::bytes(other))?.target(project)? {
        Target::Live(checkout) if checkout.is_present() => checkout,
        _ => tree::find_live(project, None)?,
    };
    let (_, contents) = snapshot::glance(&tree::lock(project, &checkout)?)?;
    Ok(End {
        contents,
        folder: Some(checkout.path),
    })
}

fn has_snapshots(project: &Project, target: &Target) -> Result<bool> {
    match target.owner(project)? {
        Some(owner) => Ok(snapshot::latest(project, owner.id())?.is_some()),
        None => Ok(false),
    }
}

/// Where a tree stands, or last stood. A `wip:` commit does not count.
fn head_of(project: &Project, target: &Target) -> Result<Head> {
    let repo = &project.repo;
    match target {
        Target::Live(checkout) => {
            let mut head = repo.head_of(&checkout.git_dir)?;
            head.commit = users_commit(repo, &head)?;
            Ok(head)
        }
        Target::Gone(record) => match (snapshot::latest(project, record.id)?, record.removal()) {
            (Some(newest), _) => Ok(newest.head),
            (None, Some(removal)) => Ok(Head {
                commit: removal.base,
                branch: removal.branch.clone(),
            }),
            (None, None) => Err(history::nothing_saved(&record.name)),
        },
        Target::Branch(branch) => Ok(Head {
            commit: Some(branch.tip),
            branch: None,
        }),
    }
}
