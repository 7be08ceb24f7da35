//! The refs of formats 1 and 2, `refs/wt/ID/ROLE`, and the shelves that stood in for those of trees long gone.

use std::collections::BTreeMap;

use anyhow::{Context, Result};
use bstr::{BString, ByteSlice};

use crate::git::Oid;
use crate::os::files;
use crate::state::{Project, TreeId};
use crate::text::show_path;

pub const SHELF: &str = ".shelf";
/// It reached all that the shelves name.
const ATTIC: &str = "refs/wt/attic";

/// What each role points at.
pub type Roles = BTreeMap<String, Oid>;

#[derive(Default)]
pub struct OldRefs {
    pub by_owner: BTreeMap<TreeId, Roles>,
    pub names: Vec<BString>,
}

pub fn read(project: &Project) -> Result<OldRefs> {
    let repo = &project.repo;
    let mut refs = OldRefs::default();
    for id in project.ids_with(".json")? {
        refs.by_owner.insert(id, Roles::new());
    }
    for id in project.ids_with(SHELF)? {
        let file = project.file_of(id, SHELF);
        let content = files::read(&file)?.unwrap_or_default();
        let mut roles: Roles = serde_json::from_slice(&content)
            .with_context(|| format!("{} is damaged", show_path(&file)))?;
        // A mirror's `fetch --prune` deletes the attic.
        roles.retain(|_, id| repo.has_object(*id).unwrap_or(true));
        refs.by_owner.insert(id, roles);
    }
    for (name, target) in repo.git.refs(&["refs/wt/"])? {
        let parts: Vec<&[u8]> = name.split_str("/").collect();
        if let [_, _, owner, role] = parts[..]
            && let Some(owner) = TreeId::parse(owner)
        {
            refs.by_owner
                .entry(owner)
                .or_default()
                .insert(role.to_str_lossy().into(), target);
        } else if name != ATTIC {
            continue;
        }
        refs.names.push(name);
    }
    Ok(refs)
}

/// The commits that may be snapshots of the owner, newest first.
pub fn listed(project: &Project, id: TreeId, roles: &Roles) -> Result<Vec<Oid>> {
    let name = format!("refs/wt/{id}/snapshot");
    let mut commits: Vec<Oid> = roles.get("snapshot").copied().into_iter().collect();
    if project.repo.resolve(&name)?.is_some() {
        commits.extend(project.repo.git.reflog(&name)?);
    }
    Ok(commits)
}
