//! The vault's git packs. `NAME.json` says what `NAME.pack` has, and is written after it.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};

use super::store::Store;
use super::{StoreKey, lfs, place};
use crate::error::OrLog;
use crate::git::objects::packing;
use crate::git::objects::packing::Object;
use crate::git::{Oid, Repo};
use crate::os::{durable, files, path};
use crate::state::Project;
use crate::state::usage;
use crate::text::show_path;

pub const FOLDER: &str = "commits";

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct VaultPack {
    /// Without an ending.
    #[serde(skip)]
    pub file: PathBuf,
    /// What it was made for.
    pub tips: Vec<Oid>,
    pub commits: Vec<Oid>,
    /// The commits that it builds on.
    pub needs: Vec<Oid>,
    /// False if only the repository has some of those, or it was found damaged.
    pub stands_alone: bool,
    /// The stored files that its LFS pointers name.
    pub lfs: Vec<StoreKey>,
}

/// Of one vault. A description that cannot be read, or whose pack is gone, counts for nothing.
pub fn in_vault(vault: &Path) -> Result<Vec<VaultPack>> {
    let folder = vault.join(FOLDER);
    let names: HashSet<_> = files::names_in(&folder)?.into_iter().collect();
    let mut packs = Vec::new();
    for name in names.iter().filter_map(|name| name.strip_suffix(b".pack")) {
        let file = path::under(&folder, name);
        let description = files::read(&file.with_extension("json"))?.unwrap_or_default();
        if let Ok(pack) = serde_json::from_slice(&description) {
            packs.push(VaultPack { file, ..pack });
        }
    }
    Ok(packs)
}

/// Those that count for nothing.
pub fn useless_descriptions(vault: &Path) -> Result<Vec<PathBuf>> {
    let folder = vault.join(FOLDER);
    let mut names = files::names_in(&folder)?;
    names.retain(|name| name.ends_with(b".json") && !name.starts_with(b"."));
    let mut useless: HashSet<_> = names.iter().map(|it| path::under(&folder, it)).collect();
    for pack in in_vault(vault)? {
        useless.remove(&pack.file.with_extension("json"));
    }
    Ok(useless.into_iter().collect())
}

pub fn in_vaults(vaults: &[PathBuf]) -> Result<Vec<VaultPack>> {
    let mut packs = Vec::new();
    for vault in vaults {
        packs.extend(in_vault(vault)?);
    }
    Ok(packs)
}

pub fn all(repo: &Repo) -> Result<Vec<VaultPack>> {
    in_vaults(&place::to_read(repo))
}

/// Those that build only on each other, and on what `is_at_hand`.
pub fn well_founded(mut packs: Vec<VaultPack>, is_at_hand: impl Fn(Oid) -> bool) -> Vec<VaultPack> {
    packs.retain(|pack| pack.stands_alone);
    let bases: HashSet<Oid> = packs.iter().flat_map(|it| &it.needs).copied().collect();
    let mut there: HashSet<Oid> = bases.into_iter().filter(|id| is_at_hand(*id)).collect();
    let mut founded = Vec::new();
    let is_ready =
        |pack: &VaultPack, there: &HashSet<Oid>| pack.needs.iter().all(|id| there.contains(id));
    while let Some(next) = packs.iter().position(|pack| is_ready(pack, &there)) {
        let pack = packs.swap_remove(next);
        there.extend(&pack.commits);
        founded.push(pack);
    }
    founded
}

/// The packs that have one of `ids`, and those that they build on, each after what it needs.
/// Nothing is looked for that `is_at_hand`.
pub fn needed_for<'p>(
    packs: &'p [VaultPack],
    ids: &[Oid],
    is_at_hand: impl Fn(Oid) -> bool,
) -> Vec<&'p VaultPack> {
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

impl VaultPack {
    pub fn write(mut self, project: &Project, source: &Repo, objects: &[Object]) -> Result<()> {
        let folder = project.vault_folder(FOLDER)?;
        let drafts = files::temporary_folder_in(&folder, "tmp-")?;
        let draft = drafts.path().join("pack");
        let mut out =
            std::fs::File::create(&draft).with_context(|| files::cannot_write(&folder))?;
        packing::pack_objects(source, &objects.iter().collect::<Vec<_>>(), &mut out)?;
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
        usage::change(project, |usage| {
            usage.history = usage.history.saturating_add(size)
        })
        .or_log("the budget is checked later");
        // One of that name may be there, damaged or without its description.
        std::fs::rename(&draft, self.file.with_extension("pack"))
            .with_context(|| files::cannot_write(&folder))?;
        self.describe()
    }

    pub fn describe(&self) -> Result<()> {
        durable::write(
            &self.file.with_extension("json"),
            &serde_json::to_vec(self)?,
        )
    }

    /// Whether it was written to after its description.
    pub fn has_changed(&self) -> bool {
        let written = |ending| self.file.with_extension(ending).metadata()?.modified();
        written("pack").ok() > written("json").ok()
    }

    fn fits_its_name(&self) -> bool {
        let found = StoreKey::of_file(&self.file.with_extension("pack"));
        found.is_ok_and(|key| key.hex().as_bytes() == path::file_name(&self.file))
    }

    /// Reads all of it, and its LFS files.
    pub fn is_sound(&self, store: &Store) -> bool {
        self.fits_its_name() && self.lfs.iter().all(|key| store.verify(*key).is_ok())
    }

    pub fn put_back_large_files(&self, repo: &Repo, store: &Store) {
        for key in &self.lfs {
            lfs::put_back(repo, store, *key).or_log("LFS has to fetch that file");
        }
    }

    pub fn unpack_into(&self, repo: &Repo) -> Result<()> {
        let file = self.file.with_extension("pack");
        // Part of it would leave git with a commit that lacks its files.
        ensure!(self.fits_its_name(), "{} is damaged", show_path(&file));
        let pack = files::open(&file)?;
        let length = pack.metadata()?.len();
        packing::unpack(repo, pack, length)
    }

    pub fn delete(&self) -> Result<()> {
        files::remove_file(&self.file.with_extension("json"))?;
        files::remove_file(&self.file.with_extension("pack"))
    }
}
