//! Two states as two trees that git can compare. They are written aside, so looking adds no object to the
//! repository, and no ignored file ever becomes one.

use std::collections::{BTreeSet, HashSet};
use std::path::Path;
use std::process::Command;

use anyhow::Result;
use bstr::ByteSlice;

use crate::git::Oid;
use crate::git::as_user::porcelain;
use crate::git::as_user::porcelain::Reader;
use crate::git::objects::commit::Commit;
use crate::git::objects::pack::{Aside, ObjectKind, Pack};
use crate::git::objects::trees::{self, Edits, TreeEntry};
use crate::name::RepoPath;
use crate::os::files::Stat;
use crate::os::path;
use crate::os::time::Time;
use crate::snapshot::{Contents, Version, View, compare};
use crate::state::Project;

#[derive(Clone, Copy)]
pub struct PatchSide<'a> {
    pub contents: &'a Contents,
    /// For the present state, which is saved nowhere: the checkout's folder.
    pub folder: Option<&'a Path>,
}

impl<'a> PatchSide<'a> {
    pub fn saved(contents: &'a Contents) -> Self {
        Self {
            contents,
            folder: None,
        }
    }
}

/// What becomes of the files that are kept outside git. They may be secrets.
#[derive(Clone, Copy, PartialEq)]
pub enum Stored {
    Shown,
    Named,
}

pub struct Patch<'p> {
    project: &'p Project,
    objects: Aside,
    trees: [Oid; 2],
    /// Files that differ, and are not in it.
    pub named: Vec<RepoPath>,
}

impl<'p> Patch<'p> {
    /// Of the files at or below `places`, or of all if there are none.
    pub fn between(
        project: &'p Project,
        sides: [PatchSide; 2],
        places: &[RepoPath],
        stored: Stored,
    ) -> Result<Self> {
        let mut draft = PatchDraft::new(project, stored);
        draft.add(sides, places)?;
        let trees = draft.take_trees()?;
        Ok(Self {
            project,
            objects: draft.pack.write_aside()?,
            trees,
            named: draft.named,
        })
    }

    pub fn is_empty(&self) -> bool {
        self.trees[0] == self.trees[1]
    }

    pub fn text(&self) -> Result<Vec<u8>> {
        porcelain::patch_text(&self.project.repo, &self.objects, self.trees)
    }

    /// A command that prints it, for as long as this lives.
    pub fn command(&self, reader: Reader, flags: &[&str]) -> Result<Command> {
        porcelain::patch_command(&self.project.repo, &self.objects, self.trees, reader, flags)
    }
}

/// For a patch whose files come from several pairs of states.
pub struct PatchDraft<'p> {
    project: &'p Project,
    stored: Stored,
    pack: Pack<'p>,
    edits: [Edits; 2],
    /// Files that differ, and are not in it.
    pub named: Vec<RepoPath>,
}

impl<'p> PatchDraft<'p> {
    pub fn new(project: &'p Project, stored: Stored) -> Self {
        Self {
            project,
            stored,
            pack: Pack::new(&project.repo),
            edits: [Edits::new(), Edits::new()],
            named: Vec::new(),
        }
    }

    /// Adds the files at or below `places`, or all if there are none.
    pub fn add(&mut self, sides: [PatchSide; 2], places: &[RepoPath]) -> Result<()> {
        let project = self.project;
        let repo = &project.repo;
        let [before, after] =
            &Contents::with_small_data(&project.store(), sides.map(|side| side.contents));
        let mut views = [before.view(repo)?, after.view(repo)?];
        let mut paths: BTreeSet<RepoPath> = compare::commits(repo, &before.head, &after.head)?
            .into_keys()
            .collect();
        paths.extend(views.iter().flat_map(View::paths).map(RepoPath::from));
        let wanted: HashSet<&[u8]> = places.iter().map(|place| place.as_slice()).collect();
        let is_wanted = |file: &[u8]| {
            [file, b""]
                .into_iter()
                .chain(path::folders_above(file))
                .any(|it| wanted.contains(it))
        };
        // Output is compared only where it is asked for.
        let is_output = |file: &[u8]| before.has_output_at(file) || after.has_output_at(file);
        paths.retain(|file| {
            if places.is_empty() {
                !is_output(file)
            } else {
                is_wanted(file)
            }
        });

        for file in paths
            .into_iter()
            .filter(|file| !file.split_str("/").any(|part| part == b".git"))
        {
            let versions = [views[0].version(&file)?, views[1].version(&file)?];
            let is_only_stored = |n: usize| {
                matches!(versions[n], Some(Version::Stored { .. }))
                    && !sides[n].contents.files.contains_key(&file)
            };
            if versions[0] == versions[1] {
                continue;
            }
            if self.stored == Stored::Named && (is_only_stored(0) || is_only_stored(1)) {
                self.named.push(file.clone());
            }
            for n in 0..2 {
                let in_git = views[n].committed.after(&sides[n].contents.files, &file)?;
                let entry = match (versions[n], sides[n].folder) {
                    _ if is_only_stored(n) && self.stored == Stored::Named => in_git,
                    (Some(_), Some(folder)) if views[n].has_its_own(&file) => {
                        from_disk(&mut self.pack, folder, &file)?.or(in_git)
                    }
                    (Some(version), _) if is_only_stored(n) => {
                        from_store(&mut self.pack, project, version)?
                    }
                    _ => in_git,
                };
                if let Some(entry) = entry.filter(|_| sides[n].folder.is_none()) {
                    // The store comes first: to be sure that git lacks an object takes long.
                    let contents = sides[n].contents;
                    let added = contents.add_blob(&mut self.pack, &project.store(), entry.id);
                    if added.is_err() && !repo.has_object(entry.id).unwrap_or(false) {
                        return added;
                    }
                }
                self.edits[n].extend(entry.map(|entry| (file.clone(), Some(entry))));
            }
        }
        Ok(())
    }

    /// The two trees of what has been added since the last call.
    pub fn take_trees(&mut self) -> Result<[Oid; 2]> {
        let empty = Oid::empty_tree(self.project.repo.algorithm);
        let [before, after] = std::mem::take(&mut self.edits);
        Ok([
            self.pack.edit_tree(empty, &before)?,
            self.pack.edit_tree(empty, &after)?,
        ])
    }

    /// Makes a commit of each heading and its two trees, so that one run of git's pager can show them all.
    pub fn into_commits(mut self, sections: Vec<(String, [Oid; 2])>) -> Result<(Aside, Vec<Oid>)> {
        let mut commits = Vec::new();
        for (heading, [before, after]) in sections {
            let mut commit = Commit {
                tree: before,
                parents: Vec::new(),
                time: Time(0),
                message: heading.trim_end().into(),
            };
            commit.parents = vec![self.pack.add_commit(&commit)?];
            commit.tree = after;
            commits.push(self.pack.add_commit(&commit)?);
        }
        Ok((self.pack.write_aside()?, commits))
    }
}

fn from_disk(pack: &mut Pack, folder: &Path, file: &[u8]) -> Result<Option<TreeEntry>> {
    let full = path::under(folder, file);
    let Some(stat) = Stat::of(&full)?.filter(Stat::has_content) else {
        return Ok(None);
    };
    Ok(Some(TreeEntry {
        mode: trees::mode_of(&stat),
        id: pack.add_file(&full, &stat)?,
    }))
}

fn from_store(pack: &mut Pack, project: &Project, version: Version) -> Result<Option<TreeEntry>> {
    let Version::Stored { key, .. } = version else {
        return Ok(None);
    };
    Ok(Some(TreeEntry {
        mode: version.mode(),
        id: pack.add(ObjectKind::Blob, &project.store().read(key)?)?,
    }))
}
