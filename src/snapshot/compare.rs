//! What differs between two states of a checkout, whichever commits they stand on.
//! Output, large data and databases do not count.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use bstr::{BStr, ByteSlice};

use super::manifest::{Held, IN_THE_INDEX, ManifestLine};
use super::{Contents, Version, View};
use crate::git::objects::trees::{Edits, SUBMODULE};
use crate::git::{Head, Oid, Repo};
use crate::inspect::operation;
use crate::name::RepoPath;
use crate::os::files::{Stat, are_usual_permissions};
use crate::os::path;
use crate::state::Project;
use crate::vault::StoreKey;

#[derive(Clone, Debug, PartialEq)]
pub struct Changed {
    pub path: RepoPath,
    pub before: Option<Version>,
    pub after: Option<Version>,
    pub place: ChangeSite,
    /// Where the store has the bytes of the two versions, if git may lack them.
    keys: [Option<StoreKey>; 2],
}

impl Changed {
    pub fn new(path: RepoPath, before: Option<Version>, after: Option<Version>) -> Self {
        Self {
            path,
            before,
            after,
            place: ChangeSite::Plain,
            keys: [None; 2],
        }
    }

    pub fn of_submodule(path: RepoPath) -> Self {
        Self {
            place: ChangeSite::Submodule,
            ..Self::new(path, None, None)
        }
    }

    /// The change that takes it back.
    pub fn reversed(&self) -> Self {
        Self {
            before: self.after,
            after: self.before,
            keys: [self.keys[1], self.keys[0]],
            ..self.clone()
        }
    }

    /// Its two versions, each by the store's copy if there is one.
    pub fn as_stored(&self) -> [Option<Version>; 2] {
        let stored = |version: Option<Version>, key: Option<StoreKey>| match key {
            Some(key) => Some(Version::Stored {
                key,
                is_link: false,
                is_executable: false,
            }),
            None => version,
        };
        [
            stored(self.before, self.keys[0]),
            stored(self.after, self.keys[1]),
        ]
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum ChangeSite {
    Plain,
    /// In the git folder of a nested repository, which git rewrites at a mere look.
    InnerGit,
    /// It stands for the submodule at this path, and all that is in it. In a step, it may be one of its files.
    Submodule,
}

/// What differs between the commits of two heads.
pub fn commits(repo: &Repo, before: &Head, after: &Head) -> Result<Edits> {
    repo.diff(repo.tree_of(before.commit)?, repo.tree_of(after.commit)?)
}

/// In the order of their paths.
pub fn files(project: &Project, before: &Contents, after: &Contents) -> Result<Vec<Changed>> {
    let repo = &project.repo;
    let [before, after] = &Contents::with_small_data(&project.store(), [before, after]);
    let mut old = before.view(repo)?;
    let mut new = after.view(repo)?;
    let old_modes = unusual_permissions(before);
    let new_modes = unusual_permissions(after);
    let mut paths: BTreeSet<RepoPath> = commits(repo, &before.head, &after.head)?
        .into_keys()
        .collect();
    let has_the_same_rest =
        old.overlay == new.overlay && old_modes == new_modes && before.outputs == after.outputs;
    let candidates = if has_the_same_rest {
        listed_differently(before, after)
    } else {
        old.paths().into_iter().chain(new.paths()).collect()
    };
    for file in candidates {
        let is_unknown = !old.has_seen(file)? && new.in_index(file)?.is_none()
            || !new.has_seen(file)? && old.in_index(file)?.is_none();
        if !is_unknown {
            paths.insert(file.into());
        }
    }

    let mut changed: BTreeMap<RepoPath, Changed> = BTreeMap::new();
    let (in_output, paths): (Vec<RepoPath>, Vec<RepoPath>) = paths
        .into_iter()
        .partition(|file| before.has_output_at(file) || after.has_output_at(file));
    for (file, plain, output) in across_output(project, before, after, &in_output)? {
        changed.insert(file.clone(), Changed::new(file, Some(plain), output));
    }
    // Without a copy of the output, there is nothing to change the file to.
    changed.retain(|file, change| {
        change.after.is_some() || after.output_at(file).is_some_and(|it| !it.is_left_out())
    });
    for (file, plain, output) in across_output(project, after, before, &in_output)? {
        changed.insert(file.clone(), Changed::new(file, output, Some(plain)));
    }
    for file in paths {
        // Of a file that is as HEAD has it, no permissions are saved.
        let are_both_known = old.has_its_own(&file) && new.has_its_own(&file);
        let has_other_permissions =
            are_both_known && old_modes.get(file.as_bstr()) != new_modes.get(file.as_bstr());
        if is_the_same(project, &mut old, &mut new, &file)? && !has_other_permissions {
            continue;
        }
        let change = match submodule_around(&mut old, &file)?.or(submodule_around(&mut new, &file)?)
        {
            Some(path) => Changed::of_submodule(path),
            None => {
                let is_inner = file.split_str("/").any(|part| part == b".git");
                let place = if is_inner {
                    ChangeSite::InnerGit
                } else {
                    ChangeSite::Plain
                };
                Changed {
                    before: old.version(&file)?,
                    after: new.version(&file)?,
                    path: file,
                    place,
                    keys: [None; 2],
                }
            }
        };
        changed.insert(change.path.clone(), change);
    }
    let key = |state: &Contents, version| match version {
        Some(Version::Git(entry)) => state.blobs.get(&entry.id).copied(),
        _ => None,
    };
    for change in changed.values_mut() {
        change.keys = [key(before, change.before), key(after, change.after)];
    }
    Ok(changed.into_values().collect())
}

/// The paths at which their lists of changed files differ.
fn listed_differently<'c>(one: &'c Contents, other: &'c Contents) -> Vec<&'c BStr> {
    let mut paths = Vec::new();
    let mut others = other.files.iter().peekable();
    for (path, entry) in &one.files {
        while let Some((earlier, _)) = others.next_if(|(it, _)| *it < path) {
            paths.push(earlier.as_bstr());
        }
        if others.next_if(|(it, _)| *it == path) != Some((path, entry)) {
            paths.push(path.as_bstr());
        }
    }
    paths.extend(others.map(|(path, _)| path.as_bstr()));
    paths
}

/// The files that are source or precious in `plain`, and in `other` are output and differ: each with its two
/// versions. The second is none if no copy is kept.
fn across_output(
    project: &Project,
    plain: &Contents,
    other: &Contents,
    paths: &[RepoPath],
) -> Result<Vec<(RepoPath, Version, Option<Version>)>> {
    let paths: Vec<&RepoPath> = paths
        .iter()
        .filter(|file| !plain.has_output_at(file))
        .collect();
    if paths.is_empty() {
        return Ok(Vec::new());
    }
    let mut whole = other.clone();
    let uncopied = whole.add_current_output(&project.store());
    let mut one = plain.view(&project.repo)?;
    let mut two = whole.view(&project.repo)?;
    let mut found = Vec::new();
    for file in paths {
        let Some(version) = one.version(file)? else {
            continue;
        };
        if let Some(output) = uncopied
            .iter()
            .find(|output| path::is_within(&output.root, file))
        {
            // A file by itself may be left out once it has grown. In a folder, it may be just as it was.
            if output.root == *file && output.is_left_out() {
                found.push((file.clone(), version, None));
            }
        } else if !is_the_same(project, &mut one, &mut two, file)? {
            found.push((file.clone(), version, two.version(file)?));
        }
    }
    Ok(found)
}

/// Whether anything differs that a user would call their work: a file, the index, HEAD or an operation.
pub fn differ(project: &Project, before: &Contents, after: &Contents) -> Result<bool> {
    Ok(before.head != after.head
        || index_differs(before, after)
        || operation_of(before) != operation_of(after)
        || files(project, before, after)?
            .iter()
            .any(|changed| changed.place != ChangeSite::InnerGit))
}

/// Each is counted from its own HEAD.
pub fn index_differs(before: &Contents, after: &Contents) -> bool {
    before.staged != after.staged
        || IN_THE_INDEX
            .into_iter()
            .any(|held| !before.manifest.all(held).eq(after.manifest.all(held)))
}

/// The files and refs of a merge, a rebase or the like that is under way.
pub fn operation_of(contents: &Contents) -> Vec<&ManifestLine> {
    let in_git_folder = contents
        .manifest
        .0
        .iter()
        .filter(|line| matches!(line.held, Held::GitFile | Held::GitFolder | Held::Ref));
    in_git_folder
        .filter(|line| operation::is_part_of_one(&line.path))
        .collect()
}

pub fn is_the_same(
    project: &Project,
    old: &mut View,
    new: &mut View,
    file: &RepoPath,
) -> Result<bool> {
    let was = old.version(file)?;
    let is = new.version(file)?;
    Ok(was == is || is_twin(project, old, file, is)? || is_twin(project, new, file, was)?)
}

pub fn unusual_permissions(contents: &Contents) -> BTreeMap<&BStr, u32> {
    let lines = contents
        .manifest
        .all(Held::File)
        .chain(contents.manifest.all(Held::Permissions));
    let unusual = lines.filter(|line| !are_usual_permissions(line.mode));
    unusual
        .map(|line| (line.path.as_bstr(), line.mode))
        .collect()
}

/// Whether the store holds a file of `view` that git holds as `other`. The same file passes from one to the
/// other when it is committed or comes to be ignored.
fn is_twin(
    project: &Project,
    view: &mut View,
    file: &RepoPath,
    other: Option<Version>,
) -> Result<bool> {
    let (Some(own @ Version::Stored { key, .. }), Some(Version::Git(entry))) =
        (view.version(file)?, other)
    else {
        return Ok(false);
    };
    if view.contents.files.get(file) == Some(&Some(entry)) {
        return Ok(true);
    }
    let stored = project.store().file(key);
    match Stat::of(&stored)? {
        Some(stat) if own.mode() == entry.mode => {
            Ok(Oid::of_file(project.repo.algorithm, &stored, &stat)? == entry.id)
        }
        _ => Ok(false),
    }
}

fn submodule_around(view: &mut View, file: &[u8]) -> Result<Option<RepoPath>> {
    for place in std::iter::once(file).chain(path::folders_above(file)) {
        if view
            .in_index(place)?
            .is_some_and(|entry| entry.mode == SUBMODULE)
        {
            return Ok(Some(place.into()));
        }
    }
    Ok(None)
}
