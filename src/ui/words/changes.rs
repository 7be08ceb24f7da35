//! What a snapshot or a step has changed, as a row of `wt log` names it.

use std::cmp::Ordering;
use std::collections::BTreeSet;

use anyhow::Result;

use crate::git::Head;
use crate::history::Search;
use crate::name::RepoPath;
use crate::snapshot::compare::{self, ChangeSite, Changed};
use crate::snapshot::{Contents, Output};
use crate::state::Project;
use crate::steps::{self, Step};
use crate::text::{show, some_of};
use crate::ui::arguments::paths;
use crate::vault::notes::Deleted;

/// From one state to a later one.
pub struct SnapshotChange {
    pub before: Contents,
    pub after: Contents,
    pub files: Vec<Changed>,
    /// The roots of the output that came, went or changed.
    pub output: Vec<RepoPath>,
    /// The files in which a text that was searched for came, and those from which it went.
    pub came: Vec<RepoPath>,
    pub went: Vec<RepoPath>,
}

impl SnapshotChange {
    pub fn between(project: &Project, before: Contents, after: Contents) -> Result<Self> {
        let mut files = compare::files(project, &before, &after)?;
        files.retain(|file| file.place != ChangeSite::InnerGit);
        let store = project.store();
        let differs = |output: &&Output| {
            let old = Output::find(&before.outputs, &output.root);
            let new = Output::find(&after.outputs, &output.root);
            // Small data is among the files, unless a copy of it is missing.
            let is_compared = |piece: &Output| {
                piece.is_small_data() && !piece.is_left_out() && piece.is_in(&store)
            };
            !old.zip(new).is_some_and(|(old, new)| old.is_as(new))
                && !old.into_iter().chain(new).all(is_compared)
        };
        let mut output: Vec<RepoPath> = before
            .outputs
            .iter()
            .chain(&after.outputs)
            .filter(differs)
            .map(|it| it.root.clone())
            .collect();
        output.sort();
        output.dedup();
        Ok(Self {
            before,
            after,
            files,
            output,
            came: Vec::new(),
            went: Vec::new(),
        })
    }

    /// Keeps the files at `places` in which the text of `search` came or went. Returns whether any is left.
    pub fn narrow(
        &mut self,
        project: &Project,
        places: &[RepoPath],
        search: Option<&mut Search>,
    ) -> Result<bool> {
        self.files.retain(|file| paths::include(places, &file.path));
        self.output.retain(|root| paths::are_near(places, root));
        if let Some(search) = search {
            self.output.clear();
            for file in std::mem::take(&mut self.files) {
                match search.compare(project, &file)? {
                    Ordering::Greater => self.came.push(file.path.clone()),
                    Ordering::Less => self.went.push(file.path.clone()),
                    Ordering::Equal => continue,
                }
                self.files.push(file);
            }
        }
        Ok(!self.files.is_empty() || !self.output.is_empty())
    }

    /// "came in a.txt; went from b.txt". None unless it was narrowed to a text.
    pub fn fate_of_text(&self) -> Option<String> {
        let mut words = Vec::new();
        for (fate, files) in [("came in", &self.came), ("went from", &self.went)] {
            if !files.is_empty() {
                words.push(format!("{fate} {}", some_of(files.iter().map(show))));
            }
        }
        (!words.is_empty()).then(|| words.join("; "))
    }

    pub fn in_words(&self) -> String {
        if let Some(fate) = self.fate_of_text() {
            return fate;
        }
        let names = self.files.iter().map(|file| &file.path).chain(&self.output);
        let mut words = vec![
            some_of(names.map(show)),
            head_in_words(&self.before.head, &self.after.head),
        ];
        if words.concat().is_empty() {
            words.push(git_state_in_words(&self.before, &self.after).into());
        }
        joined(words)
    }
}

/// The same for a step.
pub fn step_in_words(step: &Step, change: &steps::StepChange) -> String {
    let parts = change.parts.iter();
    let files = parts.clone().flat_map(|part| &part.files);
    let files = files.filter(|file| file.place != ChangeSite::InnerGit);
    let files: BTreeSet<&RepoPath> = files.map(|file| &file.path).collect();
    let ignored = parts.clone().flat_map(|part| &part.ignored);
    let ignored: BTreeSet<&RepoPath> = ignored.map(|it| &it.place).collect();

    let mut words = vec![some_of(files.iter().chain(&ignored).map(show))];
    if let Some([before, after]) = change.git_states() {
        words.push(head_in_words(&before.head, &after.head));
        if words.concat().is_empty() {
            words.push(git_state_in_words(before, after).into());
        }
    }
    if !step.deleted.is_empty() {
        words.push(format!(
            "deleted {}",
            some_of(step.deleted.iter().map(deleted_in_words))
        ));
    }
    joined(words)
}

pub fn deleted_in_words(deleted: &Deleted) -> String {
    match &deleted.branch {
        Some(branch) => format!("the branch {}", show(branch)),
        None => "a stash entry".into(),
    }
}

/// For two states that differ in neither files nor HEAD.
fn git_state_in_words(before: &Contents, after: &Contents) -> &'static str {
    if compare::index_differs(before, after) {
        "what is staged"
    } else if compare::operation_of(before) != compare::operation_of(after) {
        "an operation under way"
    } else {
        ""
    }
}

fn head_in_words(old: &Head, new: &Head) -> String {
    match (&new.branch, new.commit) {
        (Some(branch), _) if old.branch != new.branch => format!("on {}", show(branch)),
        (_, Some(commit)) if old != new => format!("at commit {}", commit.short()),
        _ => String::new(),
    }
}

fn joined(mut words: Vec<String>) -> String {
    words.retain(|word| !word.is_empty());
    if words.is_empty() {
        "none".into()
    } else {
        words.join("; ")
    }
}
