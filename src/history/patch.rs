//! Two states as two trees that git can compare. They are written aside, so looking adds no object to the
//! repository, and no ignored file ever becomes one.

use std::collections::{BTreeSet, HashSet};
use std::path::Path;
use std::process::Command;

use anyhow::Result;
use bstr::{BStr, BString, ByteSlice};

use crate::git::Oid;
use crate::git::pack::{Aside, Kind, Pack};
use crate::git::porcelain::Reader;
use crate::git::trees::{self, Edits, Entry};
use crate::os::files::Stat;
use crate::os::path;
use crate::snapshot::{Contents, Version, View};
use crate::state::Project;

#[derive(Clone, Copy)]
pub struct Side<'a> {
    pub contents: &'a Contents,
    /// For the present state, which is saved nowhere: the checkout's folder.
    pub folder: Option<&'a Path>,
}

impl<'a> Side<'a> {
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
    pub named: Vec<BString>,
}

impl<'p> Patch<'p> {
    /// Of the files at or below `places`, or of all if there are none.
    pub fn between(
        project: &'p Project,
        sides: [Side; 2],
        places: &[BString],
        stored: Stored,
    ) -> Result<Self> {
        let repo = &project.repo;
        let [before, after] =
            &Contents::with_small_data(&project.store(), sides.map(|side| side.contents));
        let mut views = [before.view(repo)?, after.view(repo)?];
        let mut paths: BTreeSet<BString> = repo
            .diff(
                repo.tree_of(before.head.commit)?,
                repo.tree_of(after.head.commit)?,
            )?
            .into_keys()
            .collect();
        paths.extend(views.iter().flat_map(View::paths).map(BStr::to_owned));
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

        let (mut pack, mut edits, mut named) =
            (Pack::new(repo), [Edits::new(), Edits::new()], Vec::new());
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
            if stored == Stored::Named && (is_only_stored(0) || is_only_stored(1)) {
                named.push(file.clone());
            }
            for n in 0..2 {
                let in_git = views[n].committed.after(&sides[n].contents.files, &file)?;
                let entry = match (versions[n], sides[n].folder) {
                    _ if is_only_stored(n) && stored == Stored::Named => in_git,
                    (Some(_), Some(folder)) if views[n].has_its_own(&file) => {
                        from_disk(&mut pack, folder, &file)?.or(in_git)
                    }
                    (Some(version), _) if is_only_stored(n) => {
                        from_store(&mut pack, project, version)?
                    }
                    _ => in_git,
                };
                if let Some(entry) = entry.filter(|entry| {
                    sides[n].folder.is_none() && !repo.has_object(entry.id).unwrap_or(false)
                }) {
                    sides[n]
                        .contents
                        .add_blob(&mut pack, &project.store(), entry.id)?;
                }
                edits[n].extend(entry.map(|entry| (file.clone(), Some(entry))));
            }
        }
        let empty = Oid::empty_tree(repo.algorithm);
        let trees = [
            pack.edit_tree(empty, &edits[0])?,
            pack.edit_tree(empty, &edits[1])?,
        ];
        Ok(Self {
            project,
            objects: pack.write_aside()?,
            trees,
            named,
        })
    }

    pub fn is_empty(&self) -> bool {
        self.trees[0] == self.trees[1]
    }

    pub fn text(&self) -> Result<Vec<u8>> {
        self.project.repo.patch_text(&self.objects, self.trees)
    }

    /// A command that prints it, for as long as this lives.
    pub fn command(&self, reader: Reader, flags: &[&str]) -> Result<Command> {
        self.project
            .repo
            .patch_command(&self.objects, self.trees, reader, flags)
    }
}

fn from_disk(pack: &mut Pack, folder: &Path, file: &[u8]) -> Result<Option<Entry>> {
    let full = path::under(folder, file);
    let Some(stat) = Stat::of(&full)?.filter(Stat::has_content) else {
        return Ok(None);
    };
    Ok(Some(Entry {
        mode: trees::mode_of(&stat),
        id: pack.add_file(&full, &stat)?,
    }))
}

fn from_store(pack: &mut Pack, project: &Project, version: Version) -> Result<Option<Entry>> {
    let Version::Stored { key, .. } = version else {
        return Ok(None);
    };
    Ok(Some(Entry {
        mode: version.mode(),
        id: pack.add(Kind::Blob, &project.store().read(key)?)?,
    }))
}
