//! Going back to a snapshot that was taken before wt was told of some file.

use anyhow::Result;
use bstr::BStr;

use super::manifest::{Held, ManifestLine};
use super::{Contents, Snapshot, history};
use crate::name::RepoPath;
use crate::state::Project;

impl Snapshot {
    /// Its contents, with each file of `now` that it did not look at as wt first saw that afterwards.
    pub fn contents_beside(&self, project: &Project, now: &Contents) -> Result<Contents> {
        let repo = &project.repo;
        let mut contents = self.contents(project)?;
        let mut unseen = Vec::new();
        let mut view = contents.view(repo)?;
        for file in now.view(repo)?.paths() {
            if !view.has_seen(file)? {
                unseen.push(file);
            }
        }
        if unseen.is_empty() {
            return Ok(contents);
        }
        let history = history(project, self.tree_id)?;
        for later in history.iter().rev().filter(|it| it.stamp > self.stamp) {
            if unseen.is_empty() {
                break;
            }
            unseen = contents.take_from(project, &later.contents(project)?, unseen)?;
        }
        contents.manifest.0.sort();
        Ok(contents)
    }
}

impl Contents {
    /// Returns those of the files that `later` has not seen either. They are in order.
    fn take_from<'f>(
        &mut self,
        project: &Project,
        later: &Contents,
        files: Vec<&'f BStr>,
    ) -> Result<Vec<&'f BStr>> {
        let mut view = later.view(&project.repo)?;
        let mut taken = Vec::new();
        let mut unseen = Vec::new();
        for file in files {
            if !view.has_seen(file)? {
                unseen.push(file);
            } else if view.version(file)?.is_none() && !later.has_output_at(file) {
                self.manifest.add(Held::Absent, file, 0, None);
            } else {
                taken.push(file);
                if let Some(entry) = later.files.get(file) {
                    self.files.insert(RepoPath::from(file), *entry);
                }
            }
        }
        let is_taken = |line: &ManifestLine| taken.binary_search(&BStr::new(&line.path)).is_ok();
        let lines = later
            .manifest
            .only(&[Held::File, Held::Link, Held::Permissions]);
        self.manifest.0.extend(lines.0.into_iter().filter(is_taken));
        self.blobs.extend(later.blobs.clone());
        Ok(unseen)
    }
}
