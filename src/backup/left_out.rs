//! What a backup leaves out of a snapshot.

use std::collections::{BTreeSet, HashSet};

use anyhow::Result;
use bstr::BString;

use crate::git::Repo;
use crate::git::objects::trees::SUBMODULE;
use crate::inspect::database;
use crate::name::RepoPath;
use crate::os::files;
use crate::snapshot::Contents;
use crate::state::{FileKind, Project, TreeId};
use crate::vault::StoreKey;

#[derive(Clone, Default)]
pub struct LeftOut {
    /// Or what else they are left out of.
    pub checkout: BString,
    pub output: BTreeSet<RepoPath>,
    pub large_data: BTreeSet<RepoPath>,
    /// Source and small data of which the vault has no copy.
    pub not_saved: BTreeSet<RepoPath>,
    pub too_large: BTreeSet<RepoPath>,
    /// Submodules that may have unpushed commits.
    pub submodules: BTreeSet<RepoPath>,
}

impl LeftOut {
    pub fn for_their_size(of: &str, too_large: BTreeSet<RepoPath>) -> Self {
        Self {
            checkout: of.into(),
            too_large,
            ..Self::default()
        }
    }

    pub fn is_empty(&self) -> bool {
        let all = [
            &self.output,
            &self.large_data,
            &self.not_saved,
            &self.too_large,
            &self.submodules,
        ];
        all.iter().all(|paths| paths.is_empty())
    }
}

/// Takes out of `contents` what is not to be sent, and returns that.
pub fn leave_out(project: &Project, id: TreeId, contents: &mut Contents) -> Result<LeftOut> {
    let mut left_out = take_apart_pieces(project, contents);
    left_out.too_large = take_out_large_files(project, contents);
    if id == TreeId::Main {
        left_out.submodules = moved_submodules(&project.repo, contents)?;
    }
    Ok(left_out)
}

/// Source and small data become plain files of the manifest, and the other pieces go.
fn take_apart_pieces(project: &Project, contents: &mut Contents) -> LeftOut {
    let mut left_out = LeftOut::default();
    let mut lines = BTreeSet::from_iter(std::mem::take(&mut contents.manifest.0));
    for piece in std::mem::take(&mut contents.outputs) {
        let files = piece.stored_files(&project.store());
        let named_among = match piece.kind {
            FileKind::Output => &mut left_out.output,
            FileKind::Data if piece.is_large() => &mut left_out.large_data,
            _ if files.is_none() => &mut left_out.not_saved,
            _ => {
                lines.extend(files.unwrap_or_default().0);
                continue;
            }
        };
        named_among.insert(piece.root);
        for line in files.unwrap_or_default().0 {
            lines.remove(&line);
        }
    }
    contents.manifest.0 = lines.into_iter().collect();
    left_out
}

fn take_out_large_files(project: &Project, contents: &mut Contents) -> BTreeSet<RepoPath> {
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
fn moved_submodules(repo: &Repo, contents: &Contents) -> Result<BTreeSet<RepoPath>> {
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
