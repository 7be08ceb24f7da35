//! The one planner: which files are written, which stay, and which stand in the way.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use bstr::{BStr, ByteSlice};

use super::fate::{Fate, PathVersions, Side};
use super::job::{FileChange, HeadChange, Job};
use super::materialise::git_dir_around;
use super::{Extent, Newer, WriteRequest, index};
use crate::git::Oid;
use crate::git::objects::trees::{Edits, SUBMODULE, TreeEntry, mode_of};
use crate::inspect::database;
use crate::name::RepoPath;
use crate::os::files::{self, Stat};
use crate::os::path;
use crate::snapshot::manifest::{Held, Manifest};
use crate::snapshot::{Contents, Version, View, compare};
use crate::state::LockedTree;

pub struct WritePlan<'a> {
    pub(super) wanted: &'a Contents,
    pub(super) job: Job,
    /// Files that differ from the wanted state, and stay as they are.
    pub kept: BTreeSet<RepoPath>,
    /// With any of these, the plan must not be carried out.
    pub clashes: Vec<RepoPath>,
}

impl WritePlan<'_> {
    pub fn changes_nothing(&self) -> bool {
        let Job {
            files,
            index,
            head,
            old_git_files,
            new_git_files,
            ..
        } = &self.job;
        // Flags are set whether or not they are set already.
        let only_flags = index.marks.0.iter().all(|line| line.held.is_a_flag());
        files.is_empty()
            && index.entries.is_empty()
            && only_flags
            && head.is_none()
            && old_git_files.0.is_empty()
            && new_git_files.0.is_empty()
    }

    /// The files that it writes, without those that it deletes.
    pub fn written(&self) -> impl Iterator<Item = &RepoPath> {
        let written = self.job.files.iter().filter(|change| !change.is_deletion);
        written.map(|change| &change.path)
    }
}

pub fn plan<'a>(tree: &LockedTree, request: &WriteRequest<'a>) -> Result<WritePlan<'a>> {
    let repo = &tree.project.repo;
    let mut planner = WritePlanner {
        tree,
        request,
        now: request.now.view(repo)?,
        wanted: request.wanted.view(repo)?,
        permissions: [request.now, request.wanted].map(compare::unusual_permissions),
        plan: WritePlan {
            wanted: request.wanted,
            job: Job::default(),
            kept: BTreeSet::new(),
            clashes: Vec::new(),
        },
    };
    let entries = planner.decide_files()?;
    if request.newer != Newer::Replace {
        planner.find_other_newer_work()?;
    }
    let mut plan = planner.plan;
    if request.extent != Extent::FilesAlone {
        plan.job.index = index::change(repo, request, entries, &plan.job.files)?;
    }
    plan_the_rest(request, &mut plan.job);
    Ok(plan)
}

/// Folders, HEAD and the git folder.
fn plan_the_rest(request: &WriteRequest, job: &mut Job) {
    let WriteRequest { now, wanted, .. } = request;
    job.start = now.head.commit;
    job.folders = wanted.manifest.only(&[Held::Folder, Held::Fifo]);
    if let Extent::Checkout(moves) = &request.extent
        && (now.head != wanted.head || !moves.is_empty())
    {
        let branch = wanted.head.branch.clone();
        job.head = Some(HeadChange {
            commit: wanted.head.commit,
            branch,
            moves: moves.clone(),
        });
    }
    if !request.is_for_the_whole() {
        return;
    }
    let operation = |state| Manifest(compare::operation_of(state).into_iter().cloned().collect());
    if request.newer == Newer::Replace {
        job.old_folders = Some(now.manifest.only(&[Held::Folder]));
        if operation(now) != operation(wanted) {
            job.old_git_files = operation(now);
            job.new_git_files = operation(wanted);
        }
    } else {
        job.old_folders = Some(Manifest::default());
        let git_files = |state: &Contents| state.manifest.only(&[Held::GitFile, Held::Ref]).0.len();
        if request.is_same_start()
            && operation(now).0.is_empty()
            && git_files(wanted) > git_files(now)
        {
            job.new_git_files = wanted
                .manifest
                .only(&[Held::GitFolder, Held::GitFile, Held::Ref]);
        }
    }
}

type Fates = BTreeMap<RepoPath, (PathVersions, Fate)>;

struct WritePlanner<'p, 'a> {
    tree: &'p LockedTree<'p>,
    request: &'p WriteRequest<'a>,
    now: View<'p>,
    wanted: View<'p>,
    /// The unusual ones, now and wanted.
    permissions: [BTreeMap<&'p BStr, u32>; 2],
    plan: WritePlan<'a>,
}

impl WritePlanner<'_, '_> {
    /// Returns the entries of the index that are to be written.
    fn decide_files(&mut self) -> Result<Edits> {
        let newer = self.request.newer;
        let mut fates = Fates::new();
        for file in &self.request.paths {
            let versions = self.versions(file)?;
            if let Some(folder) = self
                .inner_repository(file, &versions)
                .or_else(|| self.left_out_around(file))
            {
                self.plan.kept.insert(folder);
            } else {
                fates.insert(file.clone(), (versions, versions.file_fate(newer)));
            }
        }
        if newer != Newer::Replace {
            self.hold_databases_together(&mut fates)?;
        }

        let mut entries = Edits::new();
        for (file, (versions, fate)) in fates {
            let wanted_blob = self
                .wanted
                .committed
                .after(&self.request.wanted.files, &file)?;
            let in_index = versions.index_fate(newer, fate, wanted_blob);
            if fate == Fate::Write {
                let is_deletion = versions.wanted.file.is_none();
                self.plan.job.files.push(FileChange {
                    path: RepoPath::of(&file),
                    before: versions.now.file,
                    is_deletion,
                });
            }
            // Git takes a file for changed if the index has another size for it.
            if in_index == Fate::Write || fate == Fate::Write && versions.has_other_attributes {
                entries.insert(file.clone(), versions.wanted.staged);
            }
            if [fate, in_index].contains(&Fate::Clash) {
                self.plan.clashes.push(file);
            } else if [fate, in_index].contains(&Fate::Keep) {
                self.plan.kept.insert(file);
            }
        }
        Ok(entries)
    }

    fn versions(&mut self, file: &RepoPath) -> Result<PathVersions> {
        let side = |view: &mut View| -> Result<Side> {
            Ok(Side {
                file: view.version(file)?,
                staged: view.in_index(file)?,
                committed: view.committed.get(file)?,
            })
        };
        let mut now = side(&mut self.now)?;
        let wanted = side(&mut self.wanted)?;
        // No snapshot has such a file, but the submodule's own commit does.
        if now.file.is_none() && self.is_as_its_submodule_has_it(file) {
            now.committed = self.on_disk(file)?;
            now.file = now.committed.map(Version::Git);
        }
        // Of a file that is as HEAD has it, no permissions are saved.
        let are_both_known = self.now.has_its_own(file) && self.wanted.has_its_own(file);
        let [old, new] = self
            .permissions
            .each_ref()
            .map(|all| all.get(file.as_bstr()));
        let has_other_permissions = are_both_known && old != new;
        if !has_other_permissions && self.is_stored_twin(file, now.file, wanted.file)? {
            now.file = wanted.file;
        }
        Ok(PathVersions {
            now,
            wanted,
            is_same_start: self.request.is_same_start(),
            is_in_git: self.request.wanted.files.contains_key(file),
            has_other_permissions,
            has_other_attributes: self.request.newer == Newer::Replace
                && now.file == wanted.file
                && self.has_other_attributes(file)?,
        })
    }

    /// Whether a checkout of the wanted commit may convert the file otherwise than the one that wrote it.
    fn has_other_attributes(&mut self, file: &RepoPath) -> Result<bool> {
        if self.wanted.has_its_own(file) || !files::is_file_at(self.tree.path(), file)? {
            return Ok(false);
        }
        for folder in path::folders_above(file).chain([&b""[..]]) {
            let rules = path::join(folder, b".gitattributes");
            if self.now.in_index(&rules)? != self.wanted.in_index(&rules)? {
                return Ok(true);
            }
        }
        Ok(false)
    }

    fn is_as_its_submodule_has_it(&self, file: &[u8]) -> bool {
        let manifest = &self.request.now.manifest;
        let mut submodules = manifest
            .all(Held::CleanSubmodule)
            .chain(manifest.all(Held::SubmoduleHead));
        submodules.any(|line| line.path != file && path::is_within(&line.path, file))
            && manifest
                .all(Held::InSubmodule)
                .all(|line| line.path != file)
    }

    fn on_disk(&self, file: &[u8]) -> Result<Option<TreeEntry>> {
        let file = self.tree.checkout.file(file);
        let Some(stat) = Stat::of(&file)?.filter(Stat::has_content) else {
            return Ok(None);
        };
        let id = Oid::of_file(self.tree.project.repo.algorithm, &file, &stat)?;
        Ok(Some(TreeEntry {
            mode: mode_of(&stat),
            id,
        }))
    }

    /// Whether a stored file has the wanted blob's bytes. A large file is in git while staged, and else in the store.
    fn is_stored_twin(
        &self,
        file: &[u8],
        now: Option<Version>,
        wanted: Option<Version>,
    ) -> Result<bool> {
        match (now, wanted) {
            (Some(Version::Stored { .. }), Some(Version::Git(entry))) => {
                Ok(self.on_disk(file)? == Some(entry))
            }
            _ => Ok(false),
        }
    }

    /// The git folder of an inner repository that has changed, and must stay whole.
    fn inner_repository(&self, file: &[u8], versions: &PathVersions) -> Option<RepoPath> {
        if versions.now.file == versions.wanted.file || versions.is_in_git {
            return None;
        }
        git_dir_around(self.tree.path(), file).map(RepoPath::from)
    }

    /// No snapshot has what is there now, so it may not be replaced, nor a database be given another side file.
    fn left_out_around(&self, file: &[u8]) -> Option<RepoPath> {
        if self.request.now.is_outdated(file) {
            return Some(database::unit_of(file).into());
        }
        let piece = self
            .request
            .now
            .output_at(file)
            .filter(|piece| piece.is_left_out())?;
        let is_there = |member: &RepoPath| files::exists(&self.tree.checkout.file(member));
        let family = database::family(database::main_of(file));
        family.iter().any(is_there).then(|| piece.root.clone())
    }

    /// Writes no part of a database beside a part that is newer.
    fn hold_databases_together(&mut self, fates: &mut Fates) -> Result<()> {
        let written = fates.iter().filter(|(_, (_, fate))| *fate == Fate::Write);
        let mains: BTreeSet<RepoPath> = written
            .map(|(file, _)| database::main_of(file).into())
            .collect();
        for main in mains {
            let versions = [self.now.version(&main)?, self.wanted.version(&main)?];
            let is_stored = versions
                .iter()
                .any(|version| matches!(version, Some(Version::Stored { .. })));
            if !database::is_named_like_one(&main) && !is_stored {
                continue;
            }
            let family = database::family(&main);
            let mut has_a_newer_part = false;
            for member in &family[..family.len() - 1] {
                has_a_newer_part |= match fates.get(member) {
                    Some((versions, fate)) => {
                        *fate != Fate::Write && versions.now.file != versions.wanted.file
                    }
                    None => self.now.version(member)? != self.wanted.version(member)?,
                };
            }
            for member in &family {
                if has_a_newer_part && let Some((_, fate @ Fate::Write)) = fates.get_mut(member) {
                    *fate = if self.request.newer == Newer::Refuse {
                        Fate::Clash
                    } else {
                        Fate::Keep
                    };
                }
            }
        }
        Ok(())
    }

    /// Outside the paths that were asked for. It clashes where it stands in the place of a wanted
    /// folder, or inside what is wanted as a file.
    fn find_other_newer_work(&mut self) -> Result<()> {
        let written: BTreeSet<&[u8]> = self
            .plan
            .job
            .files
            .iter()
            .map(|change| &change.path[..])
            .collect();
        let is_a_leaf =
            |version: Option<Version>| version.is_some_and(|version| version.mode() != SUBMODULE);
        for file in &written {
            for above in path::folders_above(file).filter(|above| !written.contains(above)) {
                if self.wanted.version(file)?.is_some() && is_a_leaf(self.now.version(above)?) {
                    self.plan.clashes.push(above.into());
                }
            }
        }
        for file in self
            .now
            .paths()
            .into_iter()
            .filter(|file| !written.contains(file.as_bytes()))
        {
            let version = self.now.version(file)?;
            for above in path::folders_above(file).filter(|above| written.contains(above)) {
                if version.is_some() && is_a_leaf(self.wanted.version(above)?) {
                    self.plan.clashes.push(file.into());
                }
            }
            if !self.request.paths.contains(file)
                && git_dir_around(self.tree.path(), file).is_none()
                && version != self.wanted.version(file)?
            {
                self.plan.kept.insert(file.into());
            }
        }
        Ok(())
    }
}
