//! `wt diff`: a snapshot, or the way from one to another, as a patch.

use std::ffi::OsString;
use std::io::IsTerminal;
use std::os::unix::process::ExitStatusExt;
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use bstr::BString;

use super::completions::{Offer, offering};
use super::subject::{self, Subject};
use super::{in_project_at, places, restored};
use crate::error::failure;
use crate::git::porcelain::Reader;
use crate::history::{Patch, Side, Stored};
use crate::os::child;
use crate::report::terminal::say;
use crate::snapshot::{self, Contents};
use crate::state::{Access, Project};
use crate::text::{show, some_of};
use crate::tree::{self, Target};

const NOW: &str = "now";

/// Show a snapshot as a patch, or what changed between two
///
/// Alone, a snapshot is compared with its commit, new files included; for a tree, it is its last
/// work. `now` stands for the present state. A terminal gets git's pager and colours; a pipe gets a
/// patch for `git apply`. Files kept outside git may be secrets, and are shown only if PATH is given.
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  wt diff login\n  wt diff 3f9a1c0e | git apply\n  wt diff 3f9a1c0e now -- .env"
)]
pub struct Args {
    /// A tree, or a snapshot's id from `wt log` [default: the current tree]
    #[arg(value_name = "A", add = offering(&[Offer::Trees, Offer::RemovedTrees, Offer::Snapshots]))]
    first: Option<OsString>,
    /// Another, or `now`
    #[arg(value_name = "B", add = offering(&[Offer::Now, Offer::Snapshots]))]
    second: Option<OsString>,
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
            &places::locate(&self.first, &self.paths)?,
            Access::Reading,
            |project| {
                places::take_subject(project, &mut self.first, &mut self.paths);
                let places = places::resolve(project, &self.paths)?;
                // Alone, it may be the name of a tree.
                let is_now =
                    |word: &Option<OsString>| word.as_ref().is_some_and(|word| word == NOW);
                match (is_now(&self.first), &self.second) {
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
                        let end = |word, other: &Option<OsString>| match is_now(word) {
                            true => present(project, if is_now(other) { &None } else { other }),
                            false => Ok(End {
                                contents: Subject::with_work(project, subject::bytes(word))?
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

    fn show_one(&self, project: &Project, places: &[BString]) -> Result<()> {
        let work = Subject::with_work(project, subject::bytes(&self.first))?.work(project)?;
        let committed = Contents::clean(work.contents.head.clone());
        let patch = self.show(
            project,
            [Side::saved(&committed), Side::saved(&work.contents)],
            places,
        )?;
        let (id, stored) = (
            work.snapshot.id,
            some_of(work.outside_git().iter().map(show)),
        );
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

    fn show_between(&self, project: &Project, ends: [End; 2], places: &[BString]) -> Result<()> {
        let sides = ends.each_ref().map(|end| Side {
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
        sides: [Side; 2],
        places: &[BString],
    ) -> Result<Patch<'p>> {
        let patch = Patch::between(
            project,
            sides,
            places,
            if places.is_empty() {
                Stored::Named
            } else {
                Stored::Shown
            },
        )?;
        for place in places {
            let has_it = |side: &Side| {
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
        let (reader, mut flags) = match (std::io::stdout().is_terminal(), self.stat) {
            (true, false) => (Reader::Person, vec![]),
            (true, true) => (Reader::Person, vec!["--stat"]),
            (false, false) => (Reader::Program, vec!["--patch", "--binary"]),
            (false, true) => (Reader::Program, vec!["--stat"]),
        };
        if !console::colors_enabled() {
            flags.push("--no-color");
        }
        let status =
            child::stand_in_for(&mut patch.command(reader, &flags)?).context("cannot run git")?;
        let was_cut_short = matches!(status.signal(), Some(libc::SIGPIPE | libc::SIGINT));
        ensure!(
            status.success() || was_cut_short,
            "git could not show the patch"
        );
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
