//! Reading what an inspection found into git objects and the store.

use std::collections::HashSet;
use std::path::Path;
use std::time::Duration;

use anyhow::Result;
use bstr::{BStr, BString, ByteSlice};

use super::Contents;
use super::autosave::Limits;
use super::fingerprints::{Fingerprint, Fingerprints};
use super::manifest::{Held, Manifest, STAGES};
use super::wip::OwnWip;
use crate::git::convert::{Converter, Rule};
use crate::git::locate::linked_git_dir;
use crate::git::pack::{Pack, Writes};
use crate::git::trees::{self, Edits, Entry, Lookup};
use crate::git::{Checkout, Head, Oid};
use crate::inspect::{Class, Inspection, Item, Kind, Problems};
use crate::os::files::{self, Stat};
use crate::os::{self, path};
use crate::state::Project;
use crate::state::store::Intake;

pub struct Capture<'a> {
    project: &'a Project,
    checkout: &'a Checkout<'a>,
    inspection: &'a Inspection,
    known: &'a Fingerprints,
    is_dry: bool,
    manifest: Manifest,
    pub pack: Pack<'a>,
    pub intake: Intake,
    pub limits: Option<Limits>,
    pub seen: Fingerprints,
    pub problems: Problems,
    /// From the index to the files that git holds.
    pub unstaged: Edits,
}

impl<'a> Capture<'a> {
    /// A dry one works out ids and writes nothing.
    pub fn new(
        project: &'a Project,
        checkout: &'a Checkout<'a>,
        inspection: &'a Inspection,
        known: &'a Fingerprints,
        is_dry: bool,
    ) -> Self {
        Self {
            project,
            checkout,
            inspection,
            known,
            is_dry,
            manifest: Manifest::default(),
            pack: if is_dry { Pack::dry(&project.repo) } else { Pack::new(&project.repo) },
            intake: Intake::new(project.store(), is_dry),
            limits: None,
            seen: Fingerprints::new(),
            problems: Problems::default(),
            unstaged: Edits::new(),
        }
    }

    /// With `wip`, the state as if that commit had never been made.
    pub fn contents(&mut self, wip: Option<&OwnWip>) -> Result<Contents> {
        let (repo, inspection) = (self.checkout.repo, self.inspection);
        let head = Head { commit: wip.map(|wip| wip.parent).or(inspection.head.commit), ..inspection.head.clone() };
        let base = repo.tree_of(head.commit)?;
        let (mut staged, mut files) = (Edits::new(), Edits::new());
        if let Some(wip) = wip {
            staged = repo.diff(base, wip.snapshot.index_tree(repo)?)?;
            files = repo.diff(base, repo.tree_of(Some(wip.commit))?)?;
            let earlier = wip.snapshot.manifest(self.project).unwrap_or_default();
            self.manifest.0.extend(
                earlier.all(Held::IntentToAdd).filter(|line| !inspection.staged.contains_key(&line.path)).cloned(),
            );
        }
        staged.extend(inspection.staged.clone());
        files.extend(inspection.staged.clone());
        self.read_files(&files)?;
        files.extend(self.unstaged.clone());
        self.note_private_folders(&files);
        self.read_git_folder();
        self.note_index();
        let (mut manifest, mut committed) = (std::mem::take(&mut self.manifest), Lookup::new(repo, base));
        manifest.0.sort();
        manifest.0.dedup();
        Ok(Contents { head, staged: committed.effective(staged)?, files: committed.effective(files)?, manifest })
    }

    fn read_files(&mut self, in_index: &Edits) -> Result<()> {
        let mut for_git = Vec::new();
        for item in &self.inspection.items {
            match item.stat {
                None if item.belongs_in_git() => drop(self.unstaged.insert(item.path.clone(), None)),
                Some(stat) if item.belongs_in_git() && git_takes(&item.path, &stat) => {
                    for_git.push((item.path.as_bstr(), stat))
                }
                _ => self.read_for_store(item),
            }
        }
        // These equal their entry, as far as git can tell, but the entry may not be their bytes.
        let items = &self.inspection.items;
        let is_item = |path: &BString| items.binary_search_by(|item| item.path.cmp(path)).is_ok();
        let settled: Vec<_> = in_index
            .iter()
            .filter_map(|(path, entry)| Some((path, entry.filter(|entry| entry.is_file() && !is_item(path))?)))
            .collect();
        // What a closer look once found in a file stays true while the file is untouched.
        for (path, earlier) in self.known.iter().filter(|(_, earlier)| earlier.rule == "store") {
            let is_overlooked =
                !is_item(path) && !in_index.contains_key(path) && self.inspection.index.get(path).is_some();
            if self.is_dry && is_overlooked && Stat::of(&self.checkout.file(path))? == Some(earlier.stat) {
                self.store(&self.checkout.tree.path, path, earlier.stat, false);
            }
        }
        let converter = Converter::new(self.checkout, self.inspection.index.attribute_files());
        let paths: Vec<&BStr> =
            for_git.iter().map(|(path, _)| *path).chain(settled.iter().map(|(path, _)| path.as_bstr())).collect();
        let mut rules = converter.rules(&paths)?.into_iter();
        self.read_for_git(&converter, for_git.into_iter().zip(rules.by_ref()).collect());
        for ((path, entry), rule) in settled.into_iter().zip(rules) {
            let outcome = self.keep_exact(path, entry, &rule);
            self.problems.or_note(outcome);
        }
        Ok(())
    }

    fn read_for_store(&mut self, item: &Item) {
        let root = &self.checkout.tree.path;
        match (item.class, item.stat) {
            (Class::Cache, _) => {}
            (_, None) => self.manifest.add(Held::Absent, &item.path, 0, None),
            (Class::CleanSubmodule, _) => self.manifest.add(Held::CleanSubmodule, &item.path, 0, None),
            (Class::Work(Kind::NestedRepository | Kind::Submodule), _) => {
                let git_dir = linked_git_dir(&self.checkout.file(&item.path));
                // Another tree of this repository has snapshots of its own.
                if git_dir.is_none_or(|git_dir| git_dir.parent() != Some(&self.checkout.repo.common.join("worktrees")))
                {
                    for (path, stat) in self.problems.or_note(files::everything(root, &item.path)).unwrap_or_default() {
                        self.store(root, &path, stat, false);
                    }
                }
            }
            (class, Some(stat)) => {
                self.store(root, &item.path, stat, matches!(class, Class::Shared | Class::Work(Kind::Ignored)))
            }
        }
    }

    fn fingerprint(&self, path: &[u8], stat: Stat, rule: &str) -> Fingerprint {
        let tick = if stat.changed.1 == 0 { Duration::from_secs(3) } else { Duration::from_millis(20) };
        let earlier = self.known.get(path.as_bstr()).filter(|earlier| os::now() < earlier.saved_at + 600);
        let churn = earlier.map_or(0, |earlier| earlier.churn + u32::from(earlier.stat != stat));
        Fingerprint {
            stat,
            is_settled: stat.changed_at() + tick < self.inspection.began,
            rule: rule.into(),
            blob: None,
            key: None,
            saved_at: os::now(),
            churn,
        }
    }

    /// The last snapshot's reading of a file, if it still holds or the file is not to be read now.
    /// `Some(None)` leaves the file out.
    fn reuse(&mut self, path: &[u8], stat: &Stat, rule: &str, is_ignored: bool) -> Option<Option<Fingerprint>> {
        let earlier = self.known.get(path.as_bstr()).filter(|earlier| {
            earlier.rule == rule && earlier.key.is_none_or(|key| self.intake.has(key, earlier.stat.size))
        });
        let holds = earlier.is_some_and(|earlier| earlier.is_settled && earlier.stat == *stat);
        (holds || self.limits.as_mut().is_some_and(|limits| limits.hold_back(path, stat, earlier, is_ignored)))
            .then(|| earlier.cloned())
    }

    /// Puts a path of the tree, or of its git folder, into the store and the manifest.
    fn store(&mut self, root: &Path, path: &[u8], stat: Stat, is_ignored: bool) {
        let is_in_tree = root == self.checkout.tree.path;
        if stat.is_folder() || stat.is_fifo() && is_in_tree {
            let held = if stat.is_fifo() {
                Held::Fifo
            } else if is_in_tree {
                Held::Folder
            } else {
                Held::GitFolder
            };
            return self.manifest.add(held, path, stat.permissions(), None);
        }
        if !(stat.is_file() || stat.is_link() && is_in_tree) {
            return;
        }
        // No path in a tree starts with a slash.
        let name = if is_in_tree { BString::from(path) } else { [b"/", path].concat().into() };
        let fingerprint = self.reuse(&name, &stat, "store", is_ignored).unwrap_or_else(|| {
            let key = self.intake.add_file(&path::under(root, path), &stat);
            Some(Fingerprint { key: Some(self.problems.or_note(key)?), ..self.fingerprint(&name, stat, "store") })
        });
        if let Some(fingerprint) = fingerprint {
            let held = if !is_in_tree {
                Held::GitFile
            } else if fingerprint.stat.is_link() {
                Held::Link
            } else {
                Held::File
            };
            self.manifest.add(held, path, fingerprint.stat.permissions(), fingerprint.key);
            self.seen.insert(name, fingerprint);
        }
    }

    fn read_for_git(&mut self, converter: &Converter, files: Vec<((&BStr, Stat), Rule)>) {
        let (root, mut to_clean) = (&self.checkout.tree.path, Vec::new());
        for ((path, stat), rule) in files {
            let (file, label) = (self.checkout.file(path), rule.label());
            if stat.is_file() && !converter.may_run(&rule) {
                self.store(root, path, stat, false);
            } else if let Some(earlier) = self.reuse(path, &stat, &label, false) {
                earlier.into_iter().for_each(|earlier| self.accept(path, earlier));
            } else if stat.is_file() && rule.changes(&file).unwrap_or(true) {
                to_clean.push((path, self.fingerprint(path, stat, &label)));
            } else {
                let blob = self.pack.add_file(&file, &stat);
                if let blob @ Some(_) = self.problems.or_note(blob) {
                    self.accept(path, Fingerprint { blob, ..self.fingerprint(path, stat, &label) });
                }
            }
        }
        let entries: Vec<_> = to_clean
            .iter()
            .map(|(path, _)| (BString::from(*path), self.inspection.index.get(path).map(|tracked| tracked.entry())))
            .collect();
        for ((path, fingerprint), blob) in to_clean
            .into_iter()
            .zip(converter.clean(&entries, if self.is_dry { Writes::Nothing } else { Writes::ToDisk }))
        {
            let is_written = |blob| {
                if self.is_dry {
                    Ok(blob)
                } else {
                    self.checkout.repo.stream(blob, &mut std::io::sink()).map(|()| blob)
                }
            };
            let (blob, key) =
                (blob.and_then(is_written), self.intake.add_file(&self.checkout.file(path), &fingerprint.stat));
            match (self.problems.or_note(blob), self.problems.or_note(key)) {
                (blob @ Some(_), key @ Some(_)) => self.accept(path, Fingerprint { blob, key, ..fingerprint }),
                _ => self.store(root, path, fingerprint.stat, false),
            }
        }
    }

    fn accept(&mut self, path: &[u8], fingerprint: Fingerprint) {
        let (stat, config) = (fingerprint.stat, &self.checkout.config);
        let tracked = self.inspection.index.get(path).map(|tracked| tracked.entry());
        let mode = match tracked {
            _ if stat.is_link() => trees::LINK,
            Some(entry) if entry.mode == trees::LINK && config.flag("core.symlinks") == Some(false) => trees::LINK,
            _ if config.flag("core.filemode") == Some(false) => {
                tracked.filter(Entry::is_file).map_or(trees::FILE, |entry| entry.mode)
            }
            _ => trees::mode_of(&stat),
        };
        if let Some(id) = fingerprint.blob {
            self.unstaged.insert(path.into(), Some(Entry { mode, id }));
            self.note_exact(path, &stat, mode, fingerprint.key);
            self.seen.insert(path.into(), fingerprint);
        }
    }

    /// Notes what the entry does not say of a file that git holds.
    fn note_exact(&mut self, path: &[u8], stat: &Stat, mode: u32, key: Option<Oid>) {
        if key.is_some() {
            self.manifest.add(Held::File, path, stat.permissions(), key);
        } else if stat.is_file() && (!stat.has_usual_permissions() || mode != trees::mode_of(stat)) {
            self.manifest.add(Held::Permissions, path, stat.permissions(), None);
        }
    }

    fn keep_exact(&mut self, path: &BString, entry: Entry, rule: &Rule) -> Result<()> {
        let file = self.checkout.file(path);
        match Stat::of(&file)?.filter(Stat::is_file) {
            Some(stat) if rule.changes(&file)? => self.store(&self.checkout.tree.path, path, stat, false),
            Some(stat) => self.note_exact(path, &stat, entry.mode, None),
            None => {}
        }
        Ok(())
    }

    fn note_private_folders(&mut self, changed: &Edits) {
        let paths = changed.keys().chain(self.manifest.stored_files().map(|line| &line.path));
        let folders: HashSet<&[u8]> = paths.flat_map(|path| path::folders_above(path)).collect();
        for folder in folders.into_iter().map(BString::from).collect::<Vec<_>>() {
            let stat = Stat::of(&self.checkout.file(&folder)).ok().flatten();
            if let Some(stat) = stat.filter(|stat| stat.is_folder() && !stat.has_usual_permissions()) {
                self.manifest.add(Held::Folder, folder, stat.permissions(), None);
            }
        }
    }

    fn read_git_folder(&mut self) {
        let (git_dir, inspection) = (&self.checkout.tree.git_dir, self.inspection);
        for kept in inspection.operation.files.iter().chain(&inspection.submodule_git_dirs).collect::<HashSet<_>>() {
            for (path, stat) in self.problems.or_note(files::everything(git_dir, kept)).unwrap_or_default() {
                self.store(git_dir, &path, stat, false);
            }
        }
        for (name, id) in &inspection.operation.refs {
            self.manifest.add(Held::Ref, name, 0, Some(*id));
        }
    }

    fn note_index(&mut self) {
        for tracked in self.inspection.index.all().iter() {
            let entry = tracked.entry();
            if let Some(held) = STAGES.get((tracked.stage() as usize).wrapping_sub(1)) {
                self.manifest.add(*held, tracked.path(), entry.mode, Some(entry.id));
            }
            if tracked.is_intent_to_add() {
                self.manifest.add(Held::IntentToAdd, tracked.path(), entry.mode, None);
            }
            for (is_set, held) in [
                (tracked.is_assumed_unchanged(), Held::AssumeUnchanged),
                (tracked.skips_worktree(), Held::SkipWorktree),
            ] {
                if is_set {
                    self.manifest.add(held, tracked.path(), 0, None);
                }
            }
        }
    }
}

/// Git refuses names that some file system would take for `.git`, and a linked `.gitmodules`.
fn git_takes(path: &[u8], stat: &Stat) -> bool {
    use gix_index::validate::path::component;
    use gix_index::validate::path::component::Mode;
    let options = component::Options { protect_windows: false, ..Default::default() };
    path.split(|byte| matches!(byte, b'/' | b'\\'))
        .filter(|part| !part.is_empty())
        .all(|part| component(part.as_bstr(), stat.is_link().then_some(Mode::Symlink), options).is_ok())
}
