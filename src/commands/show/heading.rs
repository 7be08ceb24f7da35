//! What `wt show` says of a step above its patch.

use std::collections::BTreeSet;

use anyhow::Result;

use crate::git::Oid;
use crate::name::RepoPath;
use crate::snapshot::compare::{self, ChangeSite};
use crate::snapshot::{Contents, Snapshot};
use crate::state::{Project, Stamp};
use crate::steps::{Step, StepChange};
use crate::text::{ago, show};
use crate::ui::words::{changes, labels};

const MOST_LISTED: usize = 20;

/// `snapshot` is the one that stands for the step.
pub fn of(
    project: &Project,
    tree: &str,
    step: &Step,
    snapshot: Option<&Snapshot>,
    change: &StepChange,
) -> Result<String> {
    let is_unsaved = change.parts.iter().any(|part| part.end.is_none());
    let age = ago(Stamp::now().0.saturating_sub(step.ended.0) / 1000);
    let mut about = Vec::from_iter(snapshot.map(|snapshot| snapshot.id.short()));
    about.push(format!("in {tree}"));
    about.push(if is_unsaved {
        "not saved yet".into()
    } else {
        age
    });
    about.extend(step.is_undone.then(|| "undone".into()));

    let mut text = line("Step", about.join(", "));
    text += &line("Author", show(labels::title(&step.author)));
    for part in change.parts.iter().rev().filter(|part| part.in_git) {
        text += &of_git(project, &part.before, &part.after)?;
    }
    for deleted in &step.deleted {
        let name = changes::deleted_in_words(deleted);
        text += &line(
            "Deleted",
            format!("{name}, at {}", described(project, deleted.commit)),
        );
    }
    text += &of_unshown(change);
    if !change.shared.is_empty() {
        let names = names(&change.shared);
        text += &line(
            "Note",
            format!("{names} changed while another agent's command ran too."),
        );
    }
    if !step.is_whole {
        text += &line(
            "Note",
            "Some of its snapshots have gone, so this may have others' changes, or lack some.",
        );
    } else if step.is_the_first() {
        text += &line(
            "Note",
            "wt knows no earlier state, so this is all that differed from the commit.",
        );
    } else if change.is_empty() {
        text += &line("Note", "It left nothing changed.");
    }
    Ok(text)
}

pub fn line(name: &str, text: impl AsRef<str>) -> String {
    format!("{:11}{}\n", format!("{name}:"), text.as_ref())
}

pub fn names<'n>(paths: impl IntoIterator<Item = &'n RepoPath>) -> String {
    let mut paths = paths.into_iter();
    let listed: Vec<String> = paths.by_ref().take(MOST_LISTED).map(show).collect();
    match paths.count() {
        0 => listed.join(", "),
        more => format!("{} and {more} more", listed.join(", ")),
    }
}

/// What no patch can show.
fn of_unshown(change: &StepChange) -> String {
    let mut changed = BTreeSet::new();
    let mut deleted = BTreeSet::new();
    let mut submodules = BTreeSet::new();
    for part in &change.parts {
        for ignored in &part.ignored {
            let set = if ignored.is_deleted() {
                &mut deleted
            } else {
                &mut changed
            };
            set.insert(&ignored.place);
        }
        let inner = part
            .files
            .iter()
            .filter(|it| it.place == ChangeSite::Submodule);
        submodules.extend(inner.map(|it| &it.path));
    }
    let groups = [
        ("Data", changed),
        ("Deleted", deleted),
        ("Submodule", submodules),
    ];
    let groups = groups.into_iter().filter(|(_, paths)| !paths.is_empty());
    groups
        .map(|(name, paths)| line(name, names(paths)))
        .collect()
}

fn of_git(project: &Project, before: &Contents, after: &Contents) -> Result<String> {
    let mut text = String::new();
    if before.head.branch != after.head.branch {
        let [from, to] = [before, after].map(|state| {
            state
                .head
                .branch
                .as_ref()
                .map_or("a detached HEAD".into(), show)
        });
        text += &line("Branch", format!("from {from} to {to}"));
    } else {
        text += &commits(project, "Took off", before.head.commit, after.head.commit)?;
    }
    text += &commits(project, "Commit", after.head.commit, before.head.commit)?;
    if before.head == after.head && compare::index_differs(before, after) {
        text += &line("Index", "It changed what is staged.");
    }
    if compare::operation_of(before) != compare::operation_of(after) {
        text += &line(
            "Git",
            "It began, continued or ended a merge, a rebase or the like.",
        );
    }
    Ok(text)
}

/// A line for each commit that `tip` has and `other` lacks, oldest first.
fn commits(project: &Project, name: &str, tip: Option<Oid>, other: Option<Oid>) -> Result<String> {
    let Some(tip) = tip.filter(|tip| Some(*tip) != other) else {
        return Ok(String::new());
    };
    let mut range = vec![tip.to_string()];
    range.extend(other.map(|other| format!("^{other}")));
    let all = project.repo.git.search(&[], &range, &[])?;
    let mut text = String::new();
    if all.len() > MOST_LISTED {
        text += &line(
            name,
            format!("{} earlier ones, and", all.len() - MOST_LISTED),
        );
    }
    for commit in all.iter().take(MOST_LISTED).rev() {
        text += &line(name, described(project, *commit));
    }
    Ok(text)
}

fn described(project: &Project, id: Oid) -> String {
    match project.repo.commit(id) {
        Ok(commit) => format!("{} {}", id.short(), show(commit.subject())),
        Err(_) => id.short(),
    }
}
