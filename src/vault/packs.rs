//! The vault's git packs. `NAME.json` says what `NAME.pack` has, and is written after it.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

use super::{StoreKey, place};
use crate::error::OrLog;
use crate::git::packing::Object;
use crate::git::{Oid, Repo};
use crate::os::{durable, files, path};
use crate::state::Project;
use crate::text::show_path;

pub const FOLDER: &str = "commits";

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Pack {
    /// Without an ending.
    #[serde(skip)]
    pub file: PathBuf,
    /// What it was made for.
    pub tips: Vec<Oid>,
    pub commits: Vec<Oid>,
    /// The commits that it builds on.
    pub needs: Vec<Oid>,
    /// False if only the repository has some of those.
    pub stands_alone: bool,
    /// The stored files that its LFS pointers name.
    pub lfs: Vec<StoreKey>,
}

/// Of one vault. A description that cannot be read, or whose pack is gone, counts for nothing.
pub fn in_vault(vault: &Path) -> Result<Vec<Pack>> {
    let folder = vault.join(FOLDER);
    let names: HashSet<_> = files::names_in(&folder)?.into_iter().collect();
    let mut packs = Vec::new();
    for name in names.iter().filter_map(|name| name.strip_suffix(b".pack")) {
        let file = path::under(&folder, name);
        let description = files::read(&file.with_extension("json"))?.unwrap_or_default();
        if let Ok(pack) = serde_json::from_slice(&description) {
            packs.push(Pack { file, ..pack });
        }
    }
    Ok(packs)
}

pub fn all(repo: &Repo) -> Result<Vec<Pack>> {
    let mut packs = Vec::new();
    for vault in place::to_read(repo) {
        packs.extend(in_vault(&vault)?);
    }
    Ok(packs)
}

/// The packs that have one of `ids`, and those that they build on, each after what it needs.
/// Nothing is looked for that `is_at_hand`.
pub fn needed_for<'p>(
    packs: &'p [Pack],
    ids: &[Oid],
    is_at_hand: impl Fn(Oid) -> bool,
) -> Vec<&'p Pack> {
    let mut holders: HashMap<Oid, Vec<usize>> = HashMap::new();
    for (n, pack) in packs.iter().enumerate() {
        for id in pack.tips.iter().chain(&pack.commits) {
            holders.entry(*id).or_default().push(n);
        }
    }
    let holders_of = |ids: &[Oid]| -> Vec<(usize, bool)> {
        let held = ids.iter().filter_map(|id| holders.get_key_value(id));
        let wanted = held.filter(|(id, _)| !is_at_hand(**id));
        wanted
            .flat_map(|(_, all)| all)
            .map(|n| (*n, false))
            .collect()
    };
    let mut stack = holders_of(ids);
    let mut seen = HashSet::new();
    let mut order = Vec::new();
    while let Some((n, has_its_needs)) = stack.pop() {
        if has_its_needs {
            order.push(&packs[n]);
        } else if seen.insert(n) {
            stack.push((n, true));
            stack.extend(holders_of(&packs[n].needs));
        }
    }
    order
}

impl Pack {
    pub fn write(mut self, project: &Project, source: &Repo, objects: &[Object]) -> Result<()> {
        let folder = project.vault_folder(FOLDER)?;
        let drafts = files::temporary_folder_in(&folder, "tmp-")?;
        let draft = drafts.path().join("pack");
        let mut out =
            std::fs::File::create(&draft).with_context(|| files::cannot_write(&folder))?;
        source.pack_objects(&objects.iter().collect::<Vec<_>>(), &mut out)?;
        durable::flush(&out).with_context(|| files::cannot_write(&folder))?;
        files::set_permissions(&draft, 0o600)?;
        self.file = folder.join(StoreKey::of_file(&draft)?.hex());
        // The same objects may have been packed for another tip.
        let earlier = files::read(&self.file.with_extension("json"))?.unwrap_or_default();
        if let Ok(earlier) = serde_json::from_slice::<Self>(&earlier) {
            self.tips.extend(earlier.tips);
        }
        self.tips.sort();
        self.tips.dedup();
        let size = files::disk_usage(&draft);
        project
            .change_usage(|usage| usage.history = usage.history.saturating_add(size))
            .or_log("the budget is checked later");
        durable::rename(&draft, &self.file.with_extension("pack"))?;
        durable::write(
            &self.file.with_extension("json"),
            &serde_json::to_vec(&self)?,
        )
    }

    pub fn unpack_into(&self, repo: &Repo) -> Result<()> {
        let file = self.file.with_extension("pack");
        let pack = files::open(&file)?;
        let length = pack.metadata()?.len();
        repo.unpack(pack, length)
            .with_context(|| format!("{} is damaged", show_path(&file)))
    }

    pub fn delete(&self) -> Result<()> {
        files::remove_file(&self.file.with_extension("json"))?;
        files::remove_file(&self.file.with_extension("pack"))
    }
}
