//! `wt save`: save now.

use std::ffi::OsString;

use anyhow::{Context, Result};

use super::{in_project_at, status_of};
use crate::git::Worktree;
use crate::snapshot::Reason;
use crate::state::{Access, Mode, Project};
use crate::text::{show, size, without_passwords};
use crate::ui::Progress;
use crate::ui::arguments::{Offer, offering, paths, subject};
use crate::ui::terminal::{say, say_any, warn};
use crate::vault::commits;
use crate::{history, tree};

/// Save a tree's work now
///
/// It takes a snapshot, and then does what wt.mode says: by default, one wip: commit, which
/// `wt switch` or `wt restore` turns back into uncommitted changes. The main checkout gets only
/// the snapshot.
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  wt save\n  wt save --mode snapshot -m 'tests pass'\n  wt save --all --mode snapshot"
)]
pub struct Args {
    /// A name, a branch or a path [default: the current tree]
    #[arg(add = offering(&[Offer::Trees]))]
    tree: Option<OsString>,
    /// Every tree of this repository but the main checkout
    #[arg(long, conflicts_with = "tree")]
    all: bool,
    /// How to save [default: wt.mode]
    #[arg(long)]
    mode: Option<Mode>,
    /// Name the snapshot, which is then never thinned
    #[arg(short, long = "message", value_name = "LABEL", allow_hyphen_values = true, value_parser = label)]
    message: Option<String>,
}

impl Args {
    pub fn run(self) -> Result<u8> {
        let location = paths::locate(&self.tree, &[])?;
        in_project_at(&location, Access::Trusting, |project| {
            let mode = self.mode.unwrap_or(project.settings.mode);
            let mut trees = if self.all {
                project.repo.linked_worktrees()?
            } else {
                vec![tree::find_live(project, subject::bytes(&self.tree))?]
            };
            trees.retain(|tree| !self.all || tree.is_present());
            let mut status = 0;
            let mut had_work = false;
            for tree in &trees {
                let name = show(tree::label(project, tree));
                let saved = save(project, tree, &name, mode, self.message.as_deref())
                    .inspect(|saved| had_work |= saved);
                status = status.max(status_of(
                    saved
                        .map(|_| 0)
                        .with_context(|| format!("cannot save {name}")),
                ));
            }
            if status == 0 && !had_work {
                say("There are no uncommitted changes to save.");
            }
            Ok(status)
        })
    }
}

fn label(text: &str) -> Result<String, &'static str> {
    if text.trim().is_empty() {
        Err("write a word or two")
    } else {
        Ok(without_passwords(text.trim()))
    }
}

/// Returns whether there was anything to save.
fn save(
    project: &Project,
    worktree: &Worktree,
    name: &str,
    mode: Mode,
    label: Option<&str>,
) -> Result<bool> {
    let progress = Progress::start(format!("Saving {name}"));
    let mut tree = tree::lock(project, worktree)?;
    tree.ensure_present()?;
    let named = label
        .map(|label| history::name_the_present(&mut tree, label))
        .transpose()?;
    let saved = tree::save(&mut tree, mode, Reason::Save)?;
    history::keep_within_budget(&mut tree);
    drop((tree, progress));
    say_any(crate::ui::words::saved(&saved));
    if let Some(hindrance) = &saved.unchecked {
        warn(format!(
            "an editor could push that commit, with files that you never added, since {hindrance}"
        ));
    }
    if let Some(bytes) =
        commits::lacking(project).filter(|bytes| *bytes > project.settings.autosave_budget)
    {
        warn(format!(
            "only .git has the {} of history that no remote has, since that is more than wt.autosaveBudget; push it, or raise the budget",
            size(bytes)
        ));
    }
    if let Some((id, label)) = named.map(|id| id.short()).zip(label) {
        say(format!(
            "Named snapshot {id} \"{}\". To come back to it: wt undo {id}",
            show(label)
        ));
    }
    Ok(saved.had_work() || named.is_some())
}
