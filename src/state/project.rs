//! A repository together with wt's state in it.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use bstr::{BString, ByteSlice};

use super::{FORMAT, Raw, Record, Settings, user};
use crate::error::{Hint, failure};
use crate::git::locate::Location;
use crate::git::{Programs, Repo, Worktree};
use crate::os::lock::Lock;
use crate::os::{self, durable, files, path};
use crate::text::{show, show_path};

const STATE: &str = "wt-state";
/// In a tree's git folder, so that it goes wherever that goes.
const ID_FILE: &str = "wt-id";
/// The main checkout's id.
const MAIN: &str = "main";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Access {
    /// The user makes, saves or removes a tree, and so trusts the repository from now on.
    Trusting,
    /// The user asks a question: filters run, as in `git status`.
    Reading,
    /// Nothing runs that an untrusted repository names, and a bad setting stops nothing.
    Automatic,
}

pub struct Project {
    pub repo: Repo,
    pub settings: Settings,
    /// A bad setting that `Access::Automatic` went past.
    pub complaint: Option<anyhow::Error>,
    /// Whether the first write records the user's trust.
    grants_trust: bool,
}

fn is_trusted(common: &Path) -> bool {
    let token = files::read(&common.join(STATE).join("token")).ok().flatten();
    token.is_some_and(|token| !token.is_empty() && user::token_of(common) == Some(token))
}

fn random_hex() -> String {
    format!("{:016x}", std::hash::BuildHasher::hash_one(&std::hash::RandomState::new(), std::process::id()))
}

fn is_id(text: &[u8]) -> bool {
    text == MAIN.as_bytes() || text.len() == 16 && text.iter().all(u8::is_ascii_hexdigit)
}

fn from_a_newer_wt(file: &Path) -> anyhow::Error {
    failure(format!("{} was written by a newer wt", show_path(file)), "upgrade wt; nothing was changed")
}

impl Project {
    /// The project around the working directory, for a command: a bad setting is an error.
    pub fn here(access: Access) -> Result<Self> {
        let folder = std::env::current_dir().context("the current folder is gone").hint("change to one that exists")?;
        let mut project = Self::open(&Location::around(&folder)?, access)?;
        project.complaint.take().map_or(Ok(project), Err)
    }

    /// By its common git folder.
    pub fn at(common: &Path, access: Access) -> Result<Self> {
        Self::open(&Location { top: None, git_dir: common.to_owned(), common: common.to_owned() }, access)
    }

    pub fn open(location: &Location, access: Access) -> Result<Self> {
        let was_trusted = is_trusted(&location.common);
        let programs = if was_trusted || access != Access::Automatic { Programs::All } else { Programs::UsersOwn };
        let repo = Repo::open(location, programs)?;
        let (settings, checked) = Settings::read(&repo);
        let project =
            Self { repo, settings, complaint: checked.err(), grants_trust: access == Access::Trusting && !was_trusted };
        project.check_format()?;
        Ok(project)
    }

    fn check_format(&self) -> Result<()> {
        let file = self.state().join("format");
        match files::read(&file)?.map(|content| content.trim().to_str_lossy().parse::<u32>()) {
            None | Some(Ok(FORMAT)) => Ok(()),
            Some(Ok(newer)) if newer > FORMAT => Err(from_a_newer_wt(&file)),
            Some(_) => {
                Err(failure(format!("{} is damaged", show_path(&file)), "delete that one file, and wt writes it anew"))
            }
        }
    }

    pub fn is_trusted(&self) -> bool {
        self.repo.programs == Programs::All
    }

    /// The state's folder, which may not exist.
    pub fn state(&self) -> PathBuf {
        self.repo.common.join(STATE)
    }

    /// A folder of the state, made if need be. All writing starts here.
    pub fn folder(&self, name: &str) -> Result<PathBuf> {
        let (state, folder) = (self.state(), self.state().join(name));
        if !files::exists(&state.join("format")) {
            durable::private_folder(&state)?;
            durable::write(&state.join("format"), format!("{FORMAT}\n").as_bytes())?;
        }
        durable::private_folder(&folder)?;
        Ok(folder)
    }

    /// Notes the repository in the user's state, and the user's trust in it if that is given.
    /// Without a writable home, saving must go on.
    pub fn register(&self) {
        let common = &self.repo.common;
        let register = || -> Result<()> {
            if !self.grants_trust {
                return if user::token_of(common).is_none() { user::register(common, b"") } else { Ok(()) };
            }
            let _lock = self.lock("trust")?;
            if !is_trusted(common) {
                let token = random_hex();
                durable::write(&self.state().join("token"), token.as_bytes())?;
                user::register(common, token.as_bytes())?;
            }
            Ok(())
        };
        let _ = register();
    }

    pub fn lock_file(&self, name: &str) -> Result<PathBuf> {
        Ok(self.folder("locks")?.join(name))
    }

    pub fn lock(&self, name: &str) -> Result<Lock> {
        Lock::exclusive(&self.lock_file(name)?)
    }

    /// The id that a tree has been given, if any.
    pub fn id_of(&self, tree: &Worktree) -> Result<Option<String>> {
        if tree.is_main { Ok(Some(MAIN.into())) } else { Self::id_in(&tree.git_dir) }
    }

    pub fn id_in(git_dir: &Path) -> Result<Option<String>> {
        let file = git_dir.join(ID_FILE);
        match files::read(&file)? {
            None => Ok(None),
            Some(id) if is_id(id.trim()) => Ok(Some(id.trim().to_str_lossy().into())),
            Some(_) => Err(failure(
                format!("{} is damaged", show_path(&file)),
                "delete that one file; `wt log` still lists what was saved",
            )),
        }
    }

    pub fn write_id(git_dir: &Path, id: &str) -> Result<()> {
        durable::write(&git_dir.join(ID_FILE), format!("{id}\n").as_bytes())
    }

    /// The tree's id, given now if it has none.
    pub fn identify(&self, tree: &Worktree) -> Result<String> {
        if let Some(id) = self.id_of(tree)? {
            return Ok(id);
        }
        let _lock = self.lock("ids")?;
        if self.id_of(tree)?.is_none() {
            Self::write_id(&tree.git_dir, &random_hex())?;
        }
        self.id_of(tree)?.context("the tree is gone")
    }

    /// The worktree that has this id, even if its folder is absent.
    pub fn worktree_with(&self, id: &str) -> Result<Option<Worktree>> {
        if id == MAIN {
            return Ok(self.repo.main_worktree());
        }
        let folder = self.repo.common.join("worktrees");
        let mut git_dirs = files::names_in(&folder)?.into_iter().map(|name| path::under(&folder, &name));
        let found = git_dirs.find(|git_dir| Self::id_in(git_dir).is_ok_and(|found| found.as_deref() == Some(id)));
        Ok(found.and_then(|git_dir| self.repo.worktree_of(&git_dir)))
    }

    pub fn new_record(&self, name: &[u8]) -> Record {
        Record {
            format: FORMAT,
            id: random_hex(),
            name: Raw::of(name),
            path: Raw::default(),
            git_name: Raw::default(),
            created: os::now(),
            slot: None,
            wips: Vec::new(),
            stashes: Vec::new(),
            claimed: Vec::new(),
            step: None,
            awaits_parking: false,
            watched_since: None,
            removal: None,
        }
    }

    fn record_file(&self, id: &str) -> PathBuf {
        self.state().join("trees").join(format!("{id}.json"))
    }

    pub fn record(&self, id: &str) -> Result<Option<Record>> {
        #[derive(serde::Deserialize)]
        struct Version {
            format: u32,
        }
        let file = self.record_file(id);
        let Some(content) = files::read(&file)?.filter(|_| is_id(id.as_bytes())) else { return Ok(None) };
        match serde_json::from_slice::<Record>(&content) {
            Ok(record) if record.format == FORMAT && record.id == id => Ok(Some(record)),
            _ if serde_json::from_slice::<Version>(&content).is_ok_and(|version| version.format > FORMAT) => {
                Err(from_a_newer_wt(&file))
            }
            _ => {
                let hint = format!("move that file away; the tree's snapshots stay under refs/wt/{id}/");
                Err(failure(format!("{} is damaged", show_path(&file)), hint))
            }
        }
    }

    pub fn record_of(&self, tree: &Worktree) -> Result<Option<Record>> {
        self.id_of(tree)?.map_or(Ok(None), |id| self.record(&id))
    }

    fn ids_in(&self, folder: &str, ending: &str) -> Result<Vec<String>> {
        let names = files::names_in(&self.state().join(folder))?;
        let ids = names.iter().filter_map(|name| name.strip_suffix(ending.as_bytes())).filter(|id| is_id(id));
        Ok(ids.map(|id| id.to_str_lossy().into()).collect())
    }

    /// Every record, with an error in place of each damaged one.
    pub fn records_or_errors(&self) -> Result<Vec<Result<Record>>> {
        Ok(self.ids_in("trees", ".json")?.iter().filter_map(|id| self.record(id).transpose()).collect())
    }

    /// Every record that can be read, of removed trees too.
    pub fn records(&self) -> Result<Vec<Record>> {
        Ok(self.records_or_errors()?.into_iter().flatten().collect())
    }

    /// The records for which a keeper has something to do.
    pub fn pending_records(&self) -> Result<Vec<Record>> {
        let records = self.ids_in("pending", "")?.into_iter().filter_map(|id| self.record(&id).ok()?);
        Ok(records.filter(Record::is_pending).collect())
    }

    /// Only for the holder of the record's lock.
    pub fn save_record(&self, record: &Record) -> Result<()> {
        self.folder("trees")?;
        let marker = self.folder("pending")?.join(&record.id);
        let mark = || std::fs::write(&marker, "").with_context(|| files::cannot_write(&marker));
        if record.is_pending() {
            mark()?;
        }
        durable::write(&self.record_file(&record.id), &serde_json::to_vec_pretty(record)?)?;
        // Marking again wakes a keeper that looked before the record was there.
        if record.is_pending() { mark() } else { files::remove_file(&marker) }
    }

    pub fn delete_record(&self, record: &Record) -> Result<()> {
        files::remove_file(&self.fingerprints_file(record))?;
        files::remove_file(&self.record_file(&record.id))?;
        files::remove_file(&self.state().join("pending").join(&record.id))
    }

    pub fn fingerprints_file(&self, record: &Record) -> PathBuf {
        self.record_file(&record.id).with_extension("seen")
    }

    /// Where a record's tree is or was.
    pub fn path_of(&self, record: &Record) -> PathBuf {
        path::resolve(&path::under(self.repo.anchor(), &record.path))
    }

    /// The name that wt gave a tree, or else its folder's.
    pub fn name_of(&self, tree: &Worktree) -> BString {
        let record = self.record_of(tree).ok().flatten().filter(|record| tree.path.ends_with(path::os(&record.name)));
        record.map_or_else(|| path::file_name(&tree.path).into(), |record| record.name.0)
    }

    /// A path as messages show it: short where it is inside the main checkout.
    pub fn shown(&self, path: &Path) -> String {
        let inside = path.strip_prefix(self.repo.anchor()).ok().filter(|rest| !rest.as_os_str().is_empty());
        show(path::bytes(inside.unwrap_or(path)))
    }
}
