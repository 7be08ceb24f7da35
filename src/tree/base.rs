//! Where a tree's own work begins.

use anyhow::Result;
use bstr::{BString, ByteSlice};

use crate::git::refs::{branch_ref, is_branch_name};
use crate::git::{Head, Oid, Repo};
use crate::name::BranchName;
use crate::state::Record;

pub struct Start {
    pub commit: Oid,
    /// The revision that was named for it, which may be a branch.
    named: Option<BString>,
}

/// Where the tree's branch was made, unless it goes on from a remote's branch of its name.
pub fn start_of(
    repo: &Repo,
    record: Option<&Record>,
    branch: Option<&BranchName>,
) -> Result<Option<Start>> {
    if let Some(record) = record
        && let Some(commit) = record.began_at
    {
        let named = record.began_on.clone().map(|name| name.0);
        return Ok(repo.has_object(commit)?.then_some(Start { commit, named }));
    }
    let Some(branch) = branch else {
        return Ok(None);
    };
    if repo.branch_tip(branch)?.is_none() {
        return Ok(None);
    }
    let Some((commit, action)) = repo.git.reflog_with_actions(&branch_ref(branch))?.pop() else {
        return Ok(None);
    };
    let named = action.strip_prefix(b"branch: Created from ");
    let named = named.filter(|name| !is_a_name_for(name, branch));
    Ok(named.map(|name| Start {
        commit,
        named: Some(name.into()),
    }))
}

/// The newest commit under `head` that comes from where the tree began, or from the default branch. So a rebase or
/// a merge of either adds nothing to the tree's own work. With neither, it is the commit of `head`.
pub fn base_of(repo: &Repo, record: Option<&Record>, head: &Head) -> Result<Option<Oid>> {
    let Some(own) = head.commit else {
        return Ok(None);
    };
    let branch = head.branch.as_ref();
    let mut sources = Vec::new();
    if let Some(start) = start_of(repo, record, branch)? {
        sources.push(start.commit);
        let is_another =
            |name: &BString| branch.is_none_or(|own| *name != own.0 && !is_a_name_for(name, own));
        if let Some(name) = start.named.filter(is_another) {
            sources.extend(tips_of(repo, &name)?);
        }
    }
    let default = repo.default_branch();
    if branch.is_some_and(|branch| default.is(branch)) {
        sources.extend(default.remote_tip(repo)?);
    } else {
        sources.extend(default.tips(repo)?);
    }

    let mut newest = None;
    for source in sources {
        if let Some(shared) = repo.merge_base(source, own)?
            && newest.map_or(Ok(true), |known| repo.is_ancestor(known, shared))?
        {
            newest = Some(shared);
        }
    }
    Ok(newest.or(Some(own)))
}

fn is_a_name_for(name: &[u8], branch: &[u8]) -> bool {
    name.strip_suffix(branch)
        .is_some_and(|start| start.ends_with(b"/"))
}

/// Of the branch with that name, here and on the remotes.
fn tips_of(repo: &Repo, name: &BString) -> Result<Vec<Oid>> {
    if !is_branch_name(name) {
        return Ok(Vec::new());
    }
    let mut folders = vec![BString::from("refs/heads/"), "refs/remotes/".into()];
    for remote in repo.remotes() {
        folders.push([b"refs/remotes/", remote.as_bytes(), b"/"].concat().into());
    }
    if name.starts_with(b"refs/") {
        folders.push(BString::default());
    }
    let mut tips = Vec::new();
    for folder in folders {
        tips.extend(repo.resolve([folder.as_slice(), name].concat())?);
    }
    Ok(tips)
}
