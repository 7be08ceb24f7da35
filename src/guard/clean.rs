//! `git clean`, which discards files in a tree, and can delete whole trees from the folder above.

use std::path::{Path, PathBuf};

use anyhow::Result;
use bstr::ByteSlice;

use super::Query;
use super::discard::{self, Ignored};
use super::risk::Clean;
use crate::git::Worktree;
use crate::git::worktree::Link;
use crate::os::{files, path};
use crate::report::Progress;
use crate::snapshot::Reason;
use crate::state::{Access, Project, notices};
use crate::text::word;
use crate::tree::{self, Proof};

pub fn save(query: &Query, clean: &Clean) -> Result<()> {
    let Some(location) = query.location()? else { return Ok(()) };
    let Some(top) = &location.top else { return Ok(()) };
    for (project, tree) in discard::trees_at(&location)? {
        let ignored = if clean.takes_ignored { Ignored::AtRisk } else { Ignored::Safe };
        discard::take_snapshot(query, &project, &tree, ignored)?;
    }
    if !files::exists(&location.common.join("worktrees")) {
        return Ok(());
    }
    let project = Project::open(&location, Access::Reading)?;
    let mut exposed = project.repo.linked_worktrees()?;
    exposed.retain(|tree| tree.path.starts_with(top) && tree.path != *top && tree.link != Link::Absent);
    exposed.retain(|tree| clean.takes_repositories || tree.link != Link::Sound);
    if !exposed.is_empty()
        && let Some(doomed) = rehearse(query, clean, top)?
    {
        exposed.retain(|tree| doomed.iter().any(|gone| tree.path.starts_with(gone) || gone.starts_with(&tree.path)));
    }
    for tree in &exposed {
        prove(&project, tree)?;
        announce(query, &project, &project.name_of(tree));
    }
    Ok(())
}

/// What the command would delete, or `None` if git's list cannot be read with certainty.
fn rehearse(query: &Query, clean: &Clean, top: &Path) -> Result<Option<Vec<PathBuf>>> {
    let args = ["-c", "core.quotePath=false", "clean"].map(AsRef::as_ref).into_iter();
    let Some(listing) = query.ask(args.chain(clean.rehearsal.iter().map(|arg| path::os(arg))))? else {
        return Ok(None);
    };
    let here = Some(query.resolve(b"")).filter(|here| here.starts_with(top)).unwrap_or_else(|| top.to_owned());
    let lines = listing.lines().filter(|line| !line.starts_with(b"Would skip "));
    let names = lines.map(|line| line.strip_prefix(b"Would remove ").filter(|name| !name.starts_with(b"\"")));
    Ok(names.map(|name| Some(path::resolve(&path::under(&here, name?)))).collect())
}

/// Saves a tree that git itself may be about to delete.
pub fn prove(project: &Project, tree: &Worktree) -> Result<()> {
    let _progress = Progress::start(format!("wt is saving {} first", project.shown(&tree.path)));
    Proof::of(tree::lock(project, tree)?, Reason::Guard).map(drop)
}

pub fn announce(query: &Query, project: &Project, tree_name: &[u8]) {
    let (name, command) = (word(tree_name), query.title());
    notices::post(
        &project.repo.common,
        format!("Saved {name} before {command} could delete it. To bring it back: wt restore {name}"),
    );
}
