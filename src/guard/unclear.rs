//! A command line that may destroy work in a way that wt cannot read, such as a shell alias.

use std::ffi::OsString;

use anyhow::Result;

use super::at_risk::AtRisk;
use super::deletion::Deletion;
use super::risk::Suspicion;
use super::{OpenSteps, Query, Then, branch, clean, discard, project, run_git_in};
use crate::git::{Oid, Worktree};
use crate::os::{child, files};
use crate::state::{Access, Project, notices};

pub fn save(query: &Query, suspicion: Suspicion, args: &[OsString]) -> Result<Then> {
    let Some(location) = query.location()? else {
        return Ok(Then::RunGit);
    };
    let mut steps = Vec::new();
    if suspicion.this_tree {
        steps = discard::save_all(query, &location, &AtRisk::Unknown)?;
    }
    if !suspicion.other_trees && !suspicion.branches {
        return Ok(run_git_in(steps));
    }
    let project = project::open(&location, Access::Reading)?;
    let mut trees = Vec::new();
    for tree in project
        .repo
        .linked_worktrees()?
        .iter()
        .filter(|tree| suspicion.other_trees && tree.is_present())
    {
        clean::prove(&project, tree)?;
        trees.push((project.name_of(tree), Worktree::clone(tree)));
    }
    let branches = if suspicion.branches {
        project.repo.git.refs(&["refs/heads"])?
    } else {
        Vec::new()
    };

    // Only afterwards is it known what went. A deleted branch's commits last until the next `gc`.
    let deletion = suspicion.branches.then(|| Deletion::begin(query)).flatten();
    let status = child::stand_in_for(query.git.command().args(args))?;
    for (name, _) in trees.iter().filter(|(_, tree)| !files::exists(&tree.path)) {
        clean::announce(query, &project, name);
    }
    for (name, tip) in branches {
        if let Err(error) = pin_if_gone(query, &project, &name, tip) {
            notices::post(
                &project.repo.common,
                format!(
                    "Could not keep commit {tip} from {}: {error:#}",
                    query.title()
                ),
            );
        }
    }
    let steps = OpenSteps {
        commands: steps,
        deletion: deletion.map(Box::new),
    };
    steps.end();
    Ok(Then::Exit(child::end_like(status)))
}

fn pin_if_gone(query: &Query, project: &Project, branch_ref: &[u8], tip: Oid) -> Result<()> {
    if project.repo.resolve(branch_ref)?.is_some() {
        return Ok(());
    }
    let name = branch_ref
        .strip_prefix(b"refs/heads/")
        .unwrap_or(branch_ref);
    branch::pin_commits(
        query,
        project,
        name,
        tip,
        &project.repo.git.commits_only_in(&[tip], &[], &[])?,
    )
}
