//! Deleting or overwriting branches: the commits that only they reach are pinned.

use anyhow::Result;
use bstr::{BString, ByteSlice};

use super::risk::Doomed;
use super::{Query, project};
use crate::git::Oid;
use crate::git::refs::is_branch_name;
use crate::name::BranchName;
use crate::os::path;
use crate::session::deferred::DeferredJob;
use crate::snapshot;
use crate::state::{Access, Project, notices};
use crate::text::{count, word};

pub fn pin(query: &Query, doomed: &Doomed) -> Result<()> {
    let Some(location) = query.location()? else {
        return Ok(());
    };
    let project = project::open(&location, Access::Reading)?;
    let folder = if doomed.are_remote {
        "refs/remotes/"
    } else {
        "refs/heads/"
    };
    let mut branches = Vec::new();
    for typed in &doomed.names {
        let name = spelled_out(query, typed, folder)?;
        // Git refuses to touch a branch that is checked out, unless it is given in another case.
        let ignores_case = project.repo.config.flag("core.ignorecase") == Some(true);
        if is_branch_name(&name)
            && (doomed.are_remote || ignores_case || project.repo.worktree_on(&name)?.is_none())
        {
            branches.extend(
                project
                    .repo
                    .resolve([folder.as_bytes(), &name].concat())?
                    .map(|tip| (name, tip)),
            );
        }
    }
    // Branches that go together cannot vouch for each other.
    let names: Vec<BString> = branches.iter().map(|(name, _)| name.clone()).collect();
    let (local, remote) = if doomed.are_remote {
        (Vec::new(), names)
    } else {
        (names.into_iter().map(BranchName).collect(), Vec::new())
    };
    for (name, tip) in &branches {
        pin_commits(
            query,
            &project,
            name,
            *tip,
            &project.repo.git.commits_only_in(&[*tip], &local, &remote)?,
        )?;
    }
    Ok(())
}

/// The name behind a form such as `@{-1}`.
fn spelled_out(query: &Query, typed: &BString, folder: &str) -> Result<BString> {
    if !typed.contains_str("@{") {
        return Ok(typed.clone());
    }
    let args = [
        "rev-parse",
        "--symbolic-full-name",
        "--verify",
        "--end-of-options",
    ]
    .map(AsRef::as_ref);
    let full = query
        .ask(args.into_iter().chain([path::os(typed)]))?
        .unwrap_or_default();
    Ok(full
        .strip_prefix(folder.as_bytes())
        .unwrap_or_default()
        .into())
}

/// `own` are the commits that nothing but this branch reaches.
pub fn pin_commits(
    query: &Query,
    project: &Project,
    name: &[u8],
    tip: Oid,
    own: &[Oid],
) -> Result<()> {
    if !own.is_empty() && snapshot::pins::pin_branch(project, name, tip)?.is_some() {
        let commits = count(own.len(), "commit");
        let name = word(name);
        let command = query.title();
        project::follow_up(project, DeferredJob::Register);
        notices::post_save(
            &project.repo.common,
            None,
            format!(
                "Kept {commits} of {name} from {command}. To bring the branch back: wt restore {name}"
            ),
        );
    }
    Ok(())
}
