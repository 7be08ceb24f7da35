//! `wt merge`: a tree's commits onto the default branch. All is worked out first, and then one ref moves.

use std::collections::BTreeSet;

use anyhow::{Result, anyhow};
use bstr::{BString, ByteSlice};

use super::remove::{self, RemoveOptions};
use super::{park, reconcile, setup};
use crate::error::{OR, OrLog, failure, refusal};
use crate::git::refs::{Transaction, branch_ref};
use crate::git::replay::Merged;
use crate::git::{Checkout, Oid, Worktree};
use crate::history;
use crate::inspect::{self, Options, operation};
use crate::os::path;
use crate::snapshot::wip::{self, users_commit};
use crate::snapshot::{self, Reason};
use crate::state::{About, Label, Project};
use crate::text::{show, show_path, some_of, word};

#[derive(Clone, Default)]
pub struct LandOptions {
    pub squash: bool,
    pub message: Option<BString>,
    pub keep: bool,
}

pub struct Landed {
    pub branch: BString,
    pub tip: Oid,
    pub commits: usize,
    /// What the branch has gained from its remote.
    pub fetched: usize,
    /// Why the remote could not be asked.
    pub not_fetched: Option<anyhow::Error>,
    /// The remote has commits that the branch lacks, and the other way round.
    pub has_diverged: bool,
    /// What `wt.check` saw was not just the commits.
    pub was_checked_with_changes: bool,
    /// Why a tree that is kept is still at its old commits.
    pub stays_behind: Option<anyhow::Error>,
}

struct Plan {
    branch: BString,
    /// Where the default branch is, where it first goes by a fast-forward, and where it ends.
    from: Option<Oid>,
    onto: Oid,
    to: Oid,
    /// The tree's last commit of the user's.
    own: Oid,
}

/// The removal is left to the caller.
pub fn land(project: &Project, tree: &Worktree, options: &LandOptions) -> Result<Landed> {
    let (repo, checkout) = (&project.repo, project.repo.checkout(tree)?);
    refuse_early(project, tree, options)?;
    let not_fetched = match &repo.default_branch().remote {
        Some(remote) if project.settings.sync => repo.fetch_default(remote, None).err(),
        _ => None,
    };
    let plan = plan(project, &checkout, options)?;
    let was_checked_with_changes = !project.settings.check.is_empty()
        && (checkout.head()?.commit != Some(plan.own)
            || inspect::inspect(&checkout, &project.settings, &Options::default())?
                .has_uncommitted_work());
    setup::check(project, tree)?;
    if users_commit(repo, &checkout.head()?)? != Some(plan.own)
        || repo.branch_tip(&plan.branch)? != plan.from
    {
        return Err(refusal(
            "a commit was made while wt.check ran",
            "nothing was merged; run the command again",
        ));
    }
    advance(project, tree, &plan)?;

    let stays_behind = if options.keep && plan.to != plan.own {
        follow(project, tree, plan.to).err()
    } else {
        None
    };
    let published = repo.default_branch().remote_tip(repo)?;
    Ok(Landed {
        tip: plan.to,
        commits: repo.git.count_between(Some(plan.to), Some(plan.onto))?,
        fetched: if plan.from.is_some() {
            repo.git.count_between(Some(plan.onto), plan.from)?
        } else {
            0
        },
        has_diverged: repo.git.count_between(published, Some(plan.to))? > 0,
        branch: plan.branch,
        not_fetched,
        was_checked_with_changes,
        stays_behind,
    })
}

fn refuse_early(project: &Project, worktree: &Worktree, options: &LandOptions) -> Result<()> {
    if worktree.is_main {
        return Err(refusal(
            "the main checkout is no tree to merge",
            "name one; `wt list` shows them",
        ));
    }
    let tree = reconcile::lock(project, worktree)?;
    tree.ensure_present()?;
    if let Some(operation) = operation::State::of(&tree.checkout)?.name {
        return Err(refusal(
            format!("a {operation} is under way in {}", tree.name()),
            "finish or abort it first",
        ));
    }
    if options.keep {
        return Ok(());
    }
    let may_go = remove::refuse_early(project, worktree, RemoveOptions::default())
        .and_then(|()| remove::refuse_if_in_use(&tree));
    let keep = format!(
        "nothing was merged; to merge it and keep the tree: wt merge --keep {}",
        word(&tree.record.name)
    );
    may_go.map_err(|error| refusal(format!("{error:#}"), keep))
}

fn plan(project: &Project, checkout: &Checkout, options: &LandOptions) -> Result<Plan> {
    let (repo, head, default) = (
        &project.repo,
        checkout.head()?,
        project.repo.default_branch(),
    );
    let name = project.name_of(&checkout.worktree);
    let no_default = || {
        failure(
            "there is no default branch to merge into",
            "set one: git remote set-head origin --auto",
        )
    };
    let branch = default.name.clone().ok_or_else(no_default)?;
    let (from, published) = (repo.branch_tip(&branch)?, default.remote_tip(repo)?);
    let onto = match (from, published) {
        (Some(local), Some(remote)) if !repo.is_ancestor(local, remote)? => local,
        _ => published.or(from).ok_or_else(no_default)?,
    };
    let nothing = || {
        let hint = format!(
            "uncommitted work is never merged, so commit it first{OR}to remove the tree: wt rm {}",
            word(&name)
        );
        refusal(
            format!("{} has no commit that {} lacks", show(&name), show(&branch)),
            hint,
        )
    };
    let own = users_commit(repo, &head)?.ok_or_else(nothing)?;
    match repo.merge_base(own, onto)? {
        None => {
            return Err(refusal(
                format!("{} shares no commit with {}", show(&name), show(&branch)),
                "merge it with git",
            ));
        }
        Some(base) if base == own || head.branch.as_ref().is_some_and(|own| default.is(own)) => {
            return Err(nothing());
        }
        Some(_) => {}
    }
    if !wip::search(
        repo,
        &[],
        &[own.to_string(), format!("^{onto}")],
        &wip::published(),
    )?
    .is_empty()
    {
        let cause = format!("{} has a wip: commit of wt's under later ones", show(&name));
        return Err(refusal(
            cause,
            format!(
                "take it out first: wt lift {}",
                word(head.branch.as_ref().unwrap_or(&name))
            ),
        ));
    }
    let to = new_tip(project, checkout, own, onto, &branch, options)?;
    if to == onto {
        return Err(nothing());
    }
    Ok(Plan {
        branch,
        from,
        onto,
        to,
        own,
    })
}

fn new_tip(
    project: &Project,
    checkout: &Checkout,
    own: Oid,
    onto: Oid,
    branch: &[u8],
    options: &LandOptions,
) -> Result<Oid> {
    let (repo, name) = (&project.repo, project.name_of(&checkout.worktree));
    let cleanly = |merged| match merged {
        Merged::Cleanly(id) => Ok(id),
        Merged::Conflicts(files) => {
            let cause = format!(
                "{} conflicts with {} in {}",
                show(&name),
                show(branch),
                some_of(files.iter().map(show))
            );
            let rebase = format!(
                "git -C {} rebase --autostash {}",
                word(path::bytes(&checkout.worktree.path)),
                onto.short()
            );
            Err(refusal(
                cause,
                format!("nothing was changed; to resolve that first: {rebase}"),
            ))
        }
    };
    let range = [own.to_string(), format!("^{onto}")];
    if options.squash || options.message.is_some() {
        let tree = cleanly(checkout.merge_trees(onto, own)?)?;
        if tree == repo.tree_of(Some(onto))? {
            return Ok(onto);
        }
        let commits = repo
            .git
            .search(&["--no-merges", "--reverse"], &range, &[])?;
        let messages = commits
            .iter()
            .map(|id| Ok(repo.commit(*id)?.message.trim().to_vec()))
            .collect::<Result<Vec<_>>>()?;
        let mut message = options
            .message
            .clone()
            .unwrap_or_else(|| bstr::join("\n\n", messages).into());
        credit_other_authors(checkout, &commits, &mut message)?;
        return checkout.commit_as_user(tree, onto, &message);
    }
    if repo.is_ancestor(onto, own)? {
        return Ok(own);
    }
    let tip = cleanly(checkout.rebase(own, onto)?)?;
    // A rebase drops merge commits, with all that was changed in them.
    let has_merges = !repo
        .git
        .search(&["--merges", "-1"], &range, &[])?
        .is_empty();
    if has_merges && cleanly(checkout.merge_trees(onto, own)?)? != repo.tree_of(Some(tip))? {
        let cause = format!(
            "a merge commit in {} has changes that a rebase would drop",
            show(&name)
        );
        return Err(refusal(
            cause,
            format!(
                "to keep them, in one commit: wt merge --squash {}",
                word(&name)
            ),
        ));
    }
    Ok(tip)
}

fn credit_other_authors(checkout: &Checkout, commits: &[Oid], message: &mut BString) -> Result<()> {
    let (mut authors, own) = (BTreeSet::new(), checkout.own_author()?);
    for id in commits {
        authors.insert(checkout.repo.author_of(*id)?.identity);
    }
    authors.retain(|author| *author != own && !message.contains_str(author));
    if !authors.is_empty() {
        let lines = authors
            .iter()
            .map(|author| [b"Co-authored-by: ", author.as_slice()].concat());
        *message = [message.trim(), b"\n\n", &bstr::join("\n", lines)]
            .concat()
            .into();
    }
    Ok(())
}

/// Git's complaint, without its advice.
fn first_complaint(error: &anyhow::Error) -> String {
    let cause = format!("{error:#}")
        .replace("git merge failed: ", "")
        .replace("; \\t", " ");
    cause
        .split("; Please")
        .next()
        .unwrap_or_default()
        .to_owned()
}

/// Moves the default branch, as one step for `wt undo` where it is checked out.
fn advance(project: &Project, tree: &Worktree, plan: &Plan) -> Result<()> {
    let (repo, command) = (
        &project.repo,
        format!("wt merge {}", word(project.name_of(tree))),
    );
    let Some(home) = repo.worktree_on(&plan.branch)? else {
        return Transaction::default()
            .swap(branch_ref(&plan.branch), plan.from, Some(plan.to))
            .commit(&repo.git, &command);
    };
    let (checkout, place) = (repo.checkout(&home)?, show_path(&home.path));
    if !home.is_present() || operation::State::of(&checkout)?.name.is_some() {
        let cause = format!(
            "{} is checked out in {place}, which is missing or in the middle of an operation",
            show(&plan.branch)
        );
        return Err(refusal(cause, "nothing was merged; finish that first"));
    }
    let is_saved = project.protects(&home);
    let before = if is_saved {
        Some(snapshot::take(&mut reconcile::lock(project, &home)?, Reason::Autosave)?.snapshot)
    } else {
        None
    };
    if let Err(error) = checkout.fast_forward(plan.to, &command)
        && repo.branch_tip(&plan.branch)? != Some(plan.to)
    {
        return Err(refusal(
            format!("cannot update {place}: {}", first_complaint(&error)),
            "nothing was merged; commit or move that work, and run the command again",
        ));
    }
    let Some(before) = before else { return Ok(()) };
    let label = || {
        let mut locked = reconcile::lock(project, &home)?;
        let upto = snapshot::take(&mut locked, Reason::Autosave)?
            .snapshot
            .stamp;
        history::hide_if_committed(&locked);
        locked.add_label(Label {
            after: before.stamp,
            upto,
            about: About::Git(command),
        })
    };
    label().or_log("the merge is a step without a name");
    Ok(())
}

/// Takes a tree that is kept to the new commits, with its uncommitted work.
fn follow(project: &Project, worktree: &Worktree, tip: Oid) -> Result<()> {
    let mut tree = reconcile::lock(project, worktree)?;
    park::resume(&mut tree)?;
    snapshot::take(&mut tree, Reason::Guard)?.complete()?;
    let head = tree.checkout.head()?;
    let moved = tree.checkout.move_branch_to(head.branch.as_ref(), tip);
    moved.map_err(|error| {
        anyhow!(
            "its uncommitted work is in the way: {}",
            first_complaint(&error)
        )
    })
}
