//! What a backup leaves out of a snapshot.

use std::collections::{BTreeSet, HashSet};

use anyhow::Result;
use bstr::BString;

use crate::git::Repo;
use crate::git::trees::SUBMODULE;
use crate::inspect::database;
use crate::os::{files, path};
use crate::snapshot::Contents;
use crate::state::{Project, TreeId, ignored};
use crate::vault::StoreKey;

#[derive(Clone, Default)]
pub struct LeftOut {
    /// Or what else they are left out of.
    pub checkout: BString,
    pub output: BTreeSet<BString>,
    pub too_large: BTreeSet<BString>,
    /// Submodules that may have unpushed commits.
    pub submodules: BTreeSet<BString>,
}

impl LeftOut {
    pub fn for_their_size(of: &str, too_large: BTreeSet<BString>) -> Self {
        Self {
            checkout: of.into(),
            too_large,
            ..Self::default()
        }
    }

    pub fn is_empty(&self) -> bool {
        self.output.is_empty() && self.too_large.is_empty() && self.submodules.is_empty()
    }
}

/// Takes out of `contents` what is not to be sent, and returns that.
pub fn leave_out(project: &Project, id: TreeId, contents: &mut Contents) -> Result<LeftOut> {
    take_in_large_new_files(project, id, contents)?;
    let mut left_out = LeftOut {
        output: take_out_output(contents),
        too_large: take_out_large_files(project, contents),
        ..LeftOut::default()
    };
    if id == TreeId::Main {
        left_out.submodules = moved_submodules(&project.repo, contents)?;
    }
    Ok(left_out)
}

/// A new file that is output for its size alone may be work, so only `wt.backupMaxSize` leaves it out.
fn take_in_large_new_files(project: &Project, id: TreeId, contents: &mut Contents) -> Result<()> {
    let ignored = ignored::seen_by_snapshots(&project.repo.common, id)?;
    for output in std::mem::take(&mut contents.outputs) {
        let root = output.root.as_slice();
        let is_ignored = path::folders_above(root)
            .chain([root])
            .any(|place| ignored.contains(place));
        let is_a_large_new_file =
            !is_ignored && output.files == 1 && output.bytes > project.settings.max_file_size;
        let stored = if is_a_large_new_file {
            output.stored_files(&project.store())
        } else {
            None
        };
        match stored {
            Some(files) if files.0.iter().any(|line| line.path == root) => {
                contents.manifest.0.extend(files.0)
            }
            _ => contents.outputs.push(output),
        }
    }
    contents.manifest.0.sort();
    contents.manifest.0.dedup();
    Ok(())
}

fn take_out_output(contents: &mut Contents) -> BTreeSet<BString> {
    let mut lines = std::mem::take(&mut contents.manifest.0);
    lines.retain(|line| !line.is_a_stored_file() || !contents.has_output_at(&line.path));
    contents.manifest.0 = lines;
    contents
        .outputs
        .drain(..)
        .map(|output| output.root)
        .collect()
}

fn take_out_large_files(project: &Project, contents: &mut Contents) -> BTreeSet<BString> {
    let store = project.store();
    let is_large = |key: &StoreKey| store.size_of(*key) > Some(project.settings.backup_max_size);
    let lines = &mut contents.manifest.0;
    let mut large = BTreeSet::new();
    for line in lines.iter().filter(|line| line.key.iter().any(is_large)) {
        large.insert(line.path.clone());
    }
    for (path, entry) in contents.files.iter().chain(&contents.staged) {
        if entry
            .and_then(|entry| contents.blobs.get(&entry.id))
            .is_some_and(is_large)
        {
            large.insert(path.clone());
        }
    }
    // A database goes whole or not at all.
    let mains: HashSet<&[u8]> = large.iter().map(|path| database::main_of(path)).collect();
    lines.retain(|line| !mains.contains(database::main_of(&line.path)));
    contents.files.retain(|path, _| !large.contains(path));
    contents.staged.retain(|path, _| !large.contains(path));

    let entries = contents.files.values().chain(contents.staged.values());
    let mut in_use: HashSet<_> = entries.flatten().map(|entry| entry.id).collect();
    in_use.extend(lines.iter().filter_map(|line| line.id));
    contents.blobs.retain(|id, _| in_use.contains(id));
    large
}

/// The submodules that were moved to another commit. Only a tree's snapshot has its submodules' git folders.
fn moved_submodules(repo: &Repo, contents: &Contents) -> Result<BTreeSet<BString>> {
    if !files::exists(&repo.common.join("modules")) {
        return Ok(BTreeSet::new());
    }
    let head = contents.head.commit;
    let base = match head.zip(repo.default_branch().remote_tip(repo)?) {
        Some((head, published)) => repo.merge_base(head, published)?,
        None => None,
    };
    let committed = repo.diff(repo.tree_of(base)?, repo.tree_of(head)?)?;
    Ok(committed
        .into_iter()
        .chain(contents.staged.clone())
        .filter(|(_, entry)| entry.is_some_and(|it| it.mode == SUBMODULE))
        .map(|(path, _)| path)
        .collect())
}
