//! `wt forget -- PATH…` and `wt forget -S TEXT`: what they list, and what they say is left.

use std::collections::BTreeSet;

use anyhow::Result;
use bstr::BString;

use crate::history::{FoundVersions, Remains, Versions};
use crate::name::RepoPath;
use crate::state::{Project, TreeId};
use crate::text::{count, show, some_of, word};
use crate::ui::Progress;
use crate::ui::terminal::{print_line, say};
use crate::vault::commits;

/// Which files the user means.
pub enum Meant {
    Places(Vec<RepoPath>),
    Text(BString),
}

pub struct Survey {
    pub versions: Versions,
    /// Only the owners that have any.
    pub found: Vec<(TreeId, FoundVersions)>,
}

impl Meant {
    pub fn survey(&self, project: &Project, owners: &[TreeId]) -> Result<Survey> {
        let _progress = Progress::start("Searching");
        let _store = project.hold_store()?;
        let versions = match self {
            Self::Places(places) => Versions::at(places),
            Self::Text(text) => Versions::with_text(project, owners, text)?,
        };
        let mut found = Vec::new();
        for id in owners {
            found.push((*id, versions.find(project, *id)?));
        }
        found.retain(|(_, found)| !found.is_empty());
        Ok(Survey { versions, found })
    }

    /// Returns whether there are any.
    pub fn name_commits(&self, project: &Project) -> Result<bool> {
        let git = &project.repo.git;
        let in_the_vault = commits::all_in_use(project)?;
        let commits = match self {
            Self::Places(places) => git.commits_that_write(places, &in_the_vault)?,
            Self::Text(text) => git.commits_that_add(text, &in_the_vault)?,
        };
        let Some(oldest) = commits.last() else {
            return Ok(false);
        };
        say(format!(
            "Commits still have it, and wt changes none: {}. To see where: git branch -a --contains {}",
            some_of(commits.iter().map(|commit| commit.short().to_string())),
            oldest.short()
        ));
        Ok(true)
    }
}

fn name_of(project: &Project, id: TreeId) -> BString {
    let owner = project.owner(id).ok().flatten();
    owner.map_or_else(|| id.to_string().into(), |owner| owner.name().0.clone())
}

impl Survey {
    pub fn files(&self) -> BTreeSet<&RepoPath> {
        self.found
            .iter()
            .flat_map(|(_, found)| &found.files)
            .collect()
    }

    pub fn list(&self, project: &Project) {
        self.files().iter().for_each(|file| print_line(show(file)));
        for (id, found) in &self.found {
            let snapshots = found.snapshots.len();
            let places = [
                (snapshots > 0).then(|| count(snapshots, "snapshot")),
                found.is_in_the_trash.then(|| "the trash".into()),
                found
                    .is_in_a_label
                    .then(|| "the names, prompts or commands".into()),
            ];
            let places: Vec<String> = places.into_iter().flatten().collect();
            let name = show(name_of(project, *id));
            print_line(format!("in {} of {name}", places.join(" and ")));
        }
    }
}

/// The way to be rid of a removed tree's `wip:` commit, and to keep the rest of its work.
pub fn tell_of_a_wip(project: &Project, id: TreeId, left: &mut Remains) {
    let is_gone = project
        .record(id)
        .is_ok_and(|record| record.is_some_and(|record| record.gone_since().is_some()));
    if is_gone && left.wip.take().is_some() {
        let name = word(name_of(project, id));
        say(format!(
            "The wip: commit of {name} stays. To be rid of it: wt restore {name}, and then this command again."
        ));
    }
}
