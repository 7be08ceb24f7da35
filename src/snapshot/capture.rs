//! Reading what an inspection found into the store.

use std::collections::{BTreeMap, HashSet};
use std::time::Duration;

use anyhow::Result;
use bstr::{BStr, ByteSlice};

use super::fingerprints::{Fingerprint, Fingerprints};
use super::large::Unread;
use super::limits::{TRIFLE, Wanted};
use super::manifest::{Held, STAGES};
use super::reader::{DATABASE_ATTEMPTS, Need, Reader, STORED};
use super::things::is_a_repository_to_copy;
use super::wip::OwnWip;
use super::{Blobs, Contents};
use crate::git::files::convert::{Converter, Rule};
use crate::git::objects::pack::Writes;
use crate::git::objects::trees::{self, Edits, Lookup, TreeEntry};
use crate::git::{Checkout, Head, Oid};
use crate::inspect::database::{self, Moment};
use crate::inspect::{Class, Inspection, Item, WorkKind};
use crate::name::RepoPath;
use crate::os::files::{self, Stat};
use crate::os::path;
use crate::state::{FileKind, Project};
use crate::vault::StoreKey;

pub struct Capture<'a> {
    project: &'a Project,
    checkout: &'a Checkout<'a>,
    inspection: &'a Inspection,
    /// Of what was read, and of earlier snapshots.
    pub blobs: Blobs,
    pub reader: Reader<'a>,
    /// From the index to the files that git holds.
    pub unstaged: Edits,
    pub unread: Unread,
}

impl<'a> Capture<'a> {
    pub fn new(
        project: &'a Project,
        checkout: &'a Checkout<'a>,
        inspection: &'a Inspection,
        known: &'a Fingerprints,
        writes: Writes,
    ) -> Result<Self> {
        let reader = Reader {
            root: &checkout.worktree.path,
            began: inspection.began,
            writes,
            known,
            writer: project.store_writer(writes)?,
            limits: None,
            manifest: Default::default(),
            seen: Default::default(),
            problems: Default::default(),
            busy: Vec::new(),
            room: u64::MAX,
            no_room: Vec::new(),
            passed_over: HashSet::new(),
        };
        Ok(Self {
            project,
            checkout,
            inspection,
            blobs: Blobs::new(),
            reader,
            unstaged: Edits::new(),
            unread: Unread::default(),
        })
    }

    /// With `wip`, the state as if that commit had never been made. The output that was read is still among its files.
    pub fn contents(&mut self, wip: Option<&OwnWip>) -> Result<Contents> {
        let repo = self.checkout.repo;
        let inspection = self.inspection;
        let head = Head {
            commit: wip.map(|wip| wip.parent).or(inspection.head.commit),
            ..inspection.head.clone()
        };
        let base = repo.tree_of(head.commit)?;
        let mut staged = Edits::new();
        let mut files = Edits::new();
        if let Some(wip) = wip {
            staged = wip.staged(repo)?;
            files = wip.changes(repo)?;
            self.blobs.extend(wip.snapshot.blobs(&self.project.store()));
            let earlier = wip.snapshot.manifest(self.project).unwrap_or_default();
            self.reader.manifest.0.extend(
                earlier
                    .all(Held::IntentToAdd)
                    .filter(|line| !inspection.staged.contains_key(&line.path))
                    .cloned(),
            );
        }
        staged.extend(inspection.staged.clone());
        files.extend(inspection.staged.clone());
        self.read_files(&files)?;
        files.extend(self.unstaged.clone());
        self.note_private_folders(&files);
        self.read_git_folder();
        self.note_index();
        self.note_outdated();
        self.note_unseen();
        self.note_submodules();
        self.reader.manifest.0.append(&mut self.unread.caught_up);
        let mut manifest = std::mem::take(&mut self.reader.manifest);
        let mut committed = Lookup::new(repo, base);
        manifest.0.sort();
        manifest.0.dedup();
        let mut contents = Contents {
            head,
            staged: committed.effective(staged)?,
            files: committed.effective(files)?,
            manifest,
            outputs: Vec::new(),
            blobs: std::mem::take(&mut self.blobs),
        };
        contents.store_blobs(repo, &mut self.reader.writer, &self.project.store())?;
        Ok(contents)
    }

    fn read_files(&mut self, in_index: &Edits) -> Result<()> {
        let mut for_git = Vec::new();
        let mut for_store = Vec::new();
        for item in &self.inspection.items {
            match item.stat {
                _ if self.unread.has(item) => {}
                None if item.belongs_in_git() => {
                    self.unstaged.insert(item.path.clone(), None);
                }
                None => self.reader.manifest.add(Held::Absent, &item.path, 0, None),
                Some(stat) if item.belongs_in_git() && git_takes(&item.path, &stat) => {
                    for_git.push(plain(&item.path, stat))
                }
                Some(stat) => for_store.extend(self.files_for_store(item, stat)),
            }
        }
        let databases = self.read_databases(&mut for_git, &mut for_store);
        for file in &for_store {
            self.reader.store(file);
        }
        // These equal their entry, as far as git can tell, but the entry may not be their bytes.
        let inspection = self.inspection;
        let is_item = |path: &RepoPath| databases.contains(path) || inspection.item(path).is_some();
        let settled: Vec<_> = in_index
            .iter()
            .filter_map(|(path, entry)| {
                Some((
                    path,
                    entry.filter(|entry| entry.is_file() && !is_item(path))?,
                ))
            })
            .collect();
        // What a closer look once found in a file stays true while the file is untouched.
        for (path, earlier) in self
            .reader
            .known
            .iter()
            .filter(|(_, earlier)| earlier.rule == STORED)
        {
            let is_overlooked = !is_item(path)
                && !in_index.contains_key(path)
                && self.inspection.index.get(path).is_some();
            if self.reader.writes == Writes::Nothing
                && is_overlooked
                && Stat::of(&self.checkout.file(path))? == Some(earlier.stat)
            {
                self.reader.store(&plain(path, earlier.stat));
            }
        }
        let converter = Converter::new(self.checkout, self.inspection.index.attribute_files());
        let paths: Vec<&BStr> = for_git
            .iter()
            .map(|file| file.path.as_bstr())
            .chain(settled.iter().map(|(path, _)| path.as_bstr()))
            .collect();
        let mut rules = converter.rules(&paths)?.into_iter();
        self.read_for_git(
            &converter,
            for_git.into_iter().zip(rules.by_ref()).collect(),
        );
        for ((path, entry), rule) in settled.into_iter().zip(rules) {
            let outcome = self.keep_exact(path, entry, &rule);
            self.reader.problems.or_note(outcome);
        }
        Ok(())
    }

    fn files_for_store(&mut self, item: &Item, stat: Stat) -> Vec<Wanted> {
        match item.class {
            Class::Cache => {}
            Class::CleanSubmodule => {
                self.reader
                    .manifest
                    .add(Held::CleanSubmodule, &item.path, 0, None)
            }
            Class::Work(WorkKind::Submodule) if self.unread.submodules.contains(&item.path) => {
                let work = self.inspection.in_submodules.get(&item.path);
                let changed = work.into_iter().flat_map(|work| &work.files);
                return changed.map(|(path, stat)| plain(path, *stat)).collect();
            }
            Class::Work(WorkKind::NestedRepository | WorkKind::Submodule)
            | Class::IgnoredRepository => {
                if is_a_repository_to_copy(self.checkout, item) {
                    let inside = self
                        .reader
                        .problems
                        .or_note(files::everything(self.reader.root, &item.path));
                    return inside
                        .iter()
                        .flatten()
                        .map(|(path, stat)| plain(path, *stat))
                        .collect();
                }
            }
            _ => {
                let is_a_trifle = item.kind == FileKind::Data && stat.size < TRIFLE;
                return vec![Wanted {
                    path: item.path.clone(),
                    stat,
                    gives_way: item.is_in_a_piece && !is_a_trifle,
                }];
            }
        }
        Vec::new()
    }

    /// Stores the databases among these files, takes them off the lists, and returns their paths. One
    /// with side files stays out of git, where a stash or a commit would part it from them.
    fn read_databases(
        &mut self,
        for_git: &mut Vec<Wanted>,
        for_store: &mut Vec<Wanted>,
    ) -> HashSet<RepoPath> {
        let sides = for_git
            .iter()
            .chain(&*for_store)
            .filter(|file| database::main_of(&file.path) != file.path);
        let is_as_last_read = |file: &Wanted| {
            let earlier = self.reader.known.get(&file.path);
            earlier.is_some_and(|earlier| earlier.holds_for(&file.stat))
        };
        let alone = for_store.iter().filter(|file| {
            database::is_named_like_one(&file.path)
                || database::has_the_size_of_one(&file.stat) && !is_as_last_read(file)
        });
        let mut mains: HashSet<RepoPath> = sides
            .chain(alone)
            .map(|file| database::main_of(&file.path).into())
            .collect();
        mains.retain(|main| database::is_at(self.reader.root, main));
        let is_member = |file: &mut Wanted| {
            file.stat.has_content() && mains.contains(database::main_of(&file.path).as_bstr())
        };
        let mut databases: BTreeMap<RepoPath, Vec<Wanted>> = BTreeMap::new();
        for file in for_git
            .extract_if(.., is_member)
            .chain(for_store.extract_if(.., is_member))
        {
            databases
                .entry(database::main_of(&file.path).into())
                .or_default()
                .push(file);
        }
        for (main, found) in &databases {
            self.reader.store_database(main, found);
        }
        mains
            .iter()
            .flat_map(|main| database::family(main))
            .collect()
    }

    fn read_for_git(&mut self, converter: &Converter, files: Vec<(Wanted, Rule)>) {
        for (file, rule) in files {
            // No commit of wt's could have it as git wants it.
            if file.stat.is_file() && !converter.may_run(&rule) {
                self.reader.store(&file);
                continue;
            }
            let fingerprint = match self.reader.need(&file, &rule.label()) {
                Need::Reuse(earlier) => earlier,
                Need::Read if self.is_a_database_to_copy(&file) => {
                    let read = self.read_at_one_moment(&file, &rule);
                    self.reader.problems.or_note(read).flatten()
                }
                Need::Read => {
                    let read = self.read_plain_bytes(&file, &rule);
                    self.reader.problems.or_note(read)
                }
            };
            if let Some(fingerprint) = fingerprint {
                self.accept(&file.path, fingerprint);
            }
        }
    }

    fn is_a_database_to_copy(&self, file: &Wanted) -> bool {
        self.reader.writes == Writes::ToDisk
            && database::has_the_size_of_one(&file.stat)
            && database::is_at(self.reader.root, &file.path)
    }

    /// For a database with no side file. If it never holds still, this is its earlier reading.
    fn read_at_one_moment(&mut self, file: &Wanted, rule: &Rule) -> Result<Option<Fingerprint>> {
        let drafts_before = self.reader.writer.drafts();
        for _ in 0..DATABASE_ATTEMPTS {
            let before = Moment::of(self.reader.root, &file.path)?;
            if !before.stands_alone() {
                std::thread::sleep(Duration::from_millis(10));
                continue;
            }
            let fingerprint = self.read_plain_bytes(file, rule)?;
            if before.still_holds()? {
                return Ok(Some(fingerprint));
            }
            self.reader.writer.keep_only_first(drafts_before);
        }
        self.reader.note_as_busy(&file.path);
        Ok(self.reader.earlier(&file.path, &rule.label()).cloned())
    }

    fn read_plain_bytes(&mut self, file: &Wanted, rule: &Rule) -> Result<Fingerprint> {
        let location = self.checkout.file(&file.path);
        let key = self.reader.writer.add_file(&location, &file.stat)?;
        // The file may have changed again, and its copy cannot.
        let (bytes, stat) = match self.reader.writes {
            Writes::Nothing => (location, file.stat),
            Writes::ToDisk => {
                let copy = self.reader.writer.location(key);
                let stat = Stat::of_open(&files::open(&copy)?)?;
                (copy, stat)
            }
        };
        Ok(Fingerprint {
            key: Some(key),
            blob: Some(Oid::of_file(self.checkout.repo.algorithm, &bytes, &stat)?),
            is_converted: file.stat.is_file() && rule.changes(&bytes)?,
            ..self
                .reader
                .fingerprint(&file.path, file.stat, &rule.label())
        })
    }

    fn accept(&mut self, path: &[u8], fingerprint: Fingerprint) {
        let stat = fingerprint.stat;
        let config = &self.checkout.config;
        let tracked = self
            .inspection
            .index
            .get(path)
            .map(|tracked| tracked.entry());
        let mode = match tracked {
            _ if stat.is_link() => trees::LINK,
            Some(entry)
                if entry.mode == trees::LINK && config.flag("core.symlinks") == Some(false) =>
            {
                trees::LINK
            }
            _ if config.flag("core.filemode") == Some(false) => tracked
                .filter(TreeEntry::is_file)
                .map_or(trees::FILE, |entry| entry.mode),
            _ => trees::mode_of(&stat),
        };
        if let Some(id) = fingerprint.blob {
            self.unstaged
                .insert(path.into(), Some(TreeEntry { mode, id }));
            self.blobs.extend(fingerprint.key.map(|key| (id, key)));
            self.note_exact(
                path,
                &stat,
                mode,
                fingerprint.key.filter(|_| fingerprint.is_converted),
            );
            self.reader.seen.insert(path.into(), fingerprint);
        }
    }

    /// Notes what the entry does not say of a file that git holds.
    fn note_exact(&mut self, path: &[u8], stat: &Stat, mode: u32, key: Option<StoreKey>) {
        if key.is_some() {
            self.reader
                .manifest
                .add_stored(Held::File, path, stat.permissions(), key);
        } else if stat.is_file() && (!stat.has_usual_permissions() || mode != trees::mode_of(stat))
        {
            self.reader
                .manifest
                .add(Held::Permissions, path, stat.permissions(), None);
        }
    }

    fn keep_exact(&mut self, path: &RepoPath, entry: TreeEntry, rule: &Rule) -> Result<()> {
        let file = self.checkout.file(path);
        match Stat::of(&file)?.filter(Stat::is_file) {
            Some(stat) if rule.changes(&file)? => self.reader.store(&plain(path, stat)),
            Some(stat) => self.note_exact(path, &stat, entry.mode, None),
            None => {}
        }
        Ok(())
    }

    /// An undo must not take a file for new that was only unreadable, or not looked for.
    fn note_unseen(&mut self) {
        let reader = &mut self.reader;
        let problems = self.inspection.problems.0.iter().chain(&reader.problems.0);
        let unreadable = problems
            .filter_map(|problem| problem.path.as_ref())
            .filter(|file| !file.starts_with(&self.checkout.repo.common))
            .filter_map(|file| Some(path::bytes(file.strip_prefix(reader.root).ok()?)))
            .filter(|file| path::is_confined(file));
        let unseen = self.inspection.unseen.iter().map(|folder| folder.as_bstr());
        for place in unseen.chain(unreadable) {
            reader.manifest.add(Held::Unseen, place, 0, None);
        }
    }

    /// With these marks and a submodule's commit, each file in it is known.
    fn note_submodules(&mut self) {
        let manifest = &mut self.reader.manifest;
        for top in self.inspection.paths_of(Class::Work(WorkKind::Submodule)) {
            let Some(work) = self.inspection.in_submodules.get(top) else {
                continue;
            };
            for (submodule, commit) in &work.heads {
                manifest.add(Held::SubmoduleHead, submodule, 0, Some(*commit));
            }
            for file in &work.changed {
                manifest.add(Held::InSubmodule, file, 0, None);
            }
        }
    }

    /// Marks the changed source that was not read. A piece says that of itself.
    fn note_outdated(&mut self) {
        let reader = &mut self.reader;
        for file in &reader.passed_over {
            let is_in_a_piece = self
                .inspection
                .item(file)
                .is_some_and(|it| it.is_in_a_piece);
            // The names of the files in the git folder start with a slash.
            if !is_in_a_piece && path::is_confined(file) {
                let saved_at = reader.seen.get(file).map(|earlier| earlier.saved_at);
                reader.manifest.add_outdated(file, saved_at);
            }
        }
    }

    fn note_private_folders(&mut self, changed: &Edits) {
        let output = self
            .inspection
            .items
            .iter()
            .filter(|item| item.output_root().is_some())
            .map(|item| &item.path);
        let paths = changed
            .keys()
            .chain(self.reader.manifest.stored_files().map(|line| &line.path))
            .chain(output);
        let folders: HashSet<&[u8]> = paths.flat_map(|path| path::folders_above(path)).collect();
        for folder in folders.into_iter().map(RepoPath::from).collect::<Vec<_>>() {
            let stat = Stat::of(&self.checkout.file(&folder)).ok().flatten();
            if let Some(stat) =
                stat.filter(|stat| stat.is_folder() && !stat.has_usual_permissions())
            {
                self.reader
                    .manifest
                    .add(Held::Folder, folder, stat.permissions(), None);
            }
        }
    }

    fn read_git_folder(&mut self) {
        let git_dir = &self.checkout.worktree.git_dir;
        let inspection = self.inspection;
        for kept in inspection
            .operation
            .files
            .iter()
            .chain(&inspection.submodule_git_dirs)
            .collect::<HashSet<_>>()
        {
            for (path, stat) in self
                .reader
                .problems
                .or_note(files::everything(git_dir, kept))
                .unwrap_or_default()
            {
                self.reader.store_from_git_dir(git_dir, &path, stat);
            }
        }
        for (name, id) in &inspection.operation.refs {
            self.reader.manifest.add(Held::Ref, name, 0, Some(*id));
        }
    }

    fn note_index(&mut self) {
        let manifest = &mut self.reader.manifest;
        for tracked in self.inspection.index.flagged() {
            let entry = tracked.entry();
            if let Some(held) = STAGES.get((tracked.stage() as usize).wrapping_sub(1)) {
                manifest.add(*held, tracked.path(), entry.mode, Some(entry.id));
            }
            if tracked.is_intent_to_add() {
                manifest.add(Held::IntentToAdd, tracked.path(), entry.mode, None);
            }
            if tracked.is_assumed_unchanged() {
                manifest.add(Held::AssumeUnchanged, tracked.path(), 0, None);
            }
            if tracked.skips_worktree() {
                manifest.add(Held::SkipWorktree, tracked.path(), 0, None);
            }
        }
    }
}

fn plain(path: &RepoPath, stat: Stat) -> Wanted {
    Wanted {
        path: path.clone(),
        stat,
        gives_way: false,
    }
}

/// Git refuses names that some file system would take for `.git`, and a linked `.gitmodules`.
fn git_takes(path: &[u8], stat: &Stat) -> bool {
    use gix_index::validate::path::component;
    use gix_index::validate::path::component::Mode;
    let options = component::Options {
        protect_windows: false,
        ..Default::default()
    };
    path.split(|byte| matches!(byte, b'/' | b'\\'))
        .filter(|part| !part.is_empty())
        .all(|part| {
            component(
                part.as_bstr(),
                stat.is_link().then_some(Mode::Symlink),
                options,
            )
            .is_ok()
        })
}
