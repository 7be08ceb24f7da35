//! The files that differ inside submodules, as far as their commits are the same.

use std::collections::BTreeSet;

use anyhow::Result;
use bstr::{BStr, ByteSlice};

use crate::git::Oid;
use crate::git::objects::trees::SUBMODULE;
use crate::inspect::kind;
use crate::name::RepoPath;
use crate::os::path;
use crate::snapshot::compare::{ChangeSite, Changed};
use crate::snapshot::manifest::Held;
use crate::snapshot::{Contents, Version, View};
use crate::state::Project;

/// The commits that a submodule and the moved ones in it stand on. Empty if the state does not tell.
pub fn heads(view: &mut View, top: &BStr) -> Result<Vec<(RepoPath, Oid)>> {
    let Some(gitlink) = view.in_index(top)?.filter(|it| it.mode == SUBMODULE) else {
        return Ok(Vec::new());
    };
    let marks = view.contents.manifest.all(Held::SubmoduleHead);
    let marks = marks.filter(|line| path::is_within(top, &line.path));
    let mut heads: Vec<_> = marks
        .filter_map(|line| Some((line.path.clone(), line.id?)))
        .collect();
    let has_files = view.overlay.keys().any(|file| path::is_within(top, file));
    if heads.is_empty() && !has_files && view.version(top)? == Some(Version::Git(gitlink)) {
        heads.push((top.into(), gitlink.id));
    }
    Ok(heads)
}

/// Puts the files of each submodule in the place of the change that stands for all of it.
pub fn open(
    project: &Project,
    before: &Contents,
    after: &Contents,
    files: &mut Vec<Changed>,
) -> Result<()> {
    let states = [before, after];
    let marked = |held| {
        states
            .iter()
            .flat_map(move |state| state.manifest.all(held))
    };
    let dirty: BTreeSet<&BStr> = marked(Held::SubmoduleHead)
        .map(|it| it.path.as_bstr())
        .collect();
    let is_topmost =
        |top: &&&BStr| path::folders_above(top).all(|it| !dirty.contains(it.as_bstr()));
    for &top in dirty.iter().filter(is_topmost) {
        let mut old = before.view(&project.repo)?;
        let mut new = after.view(&project.repo)?;
        files.retain(|it| it.place != ChangeSite::Submodule || it.path != top);
        if heads(&mut old, top)? != heads(&mut new, top)? {
            files.push(Changed::of_submodule(top.into()));
            continue;
        }
        let inside = marked(Held::InSubmodule).map(|line| line.path.as_bstr());
        let inside: BTreeSet<&BStr> = inside.filter(|it| path::is_within(top, it)).collect();
        for file in inside {
            if saved(&old, file) != saved(&new, file) && !kind::is_editor_state(file) {
                files.push(Changed::of_submodule(file.into()));
            }
        }
    }
    files.sort_by(|a, b| a.path.cmp(&b.path));
    Ok(())
}

/// What a state has of a file in a submodule. None if it is as the submodule's commit has it.
pub fn saved(view: &View, file: &BStr) -> Option<Option<Version>> {
    if let Some(line) = view.overlay.get(file) {
        return Some(line.version());
    }
    let lines = &view.contents.manifest.0;
    let mark = lines
        .binary_search_by(|line| (line.held, line.path.as_bstr()).cmp(&(Held::InSubmodule, file)));
    mark.ok().map(|_| None)
}

/// The topmost submodule that a file is in.
pub fn around<'f>(view: &mut View, file: &'f [u8]) -> Result<Option<&'f BStr>> {
    for folder in path::folders_above(file) {
        if view
            .in_index(folder)?
            .is_some_and(|it| it.mode == SUBMODULE)
        {
            return Ok(Some(folder.as_bstr()));
        }
    }
    Ok(None)
}
