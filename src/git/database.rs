//! The hot reads of refs, objects and the graph: through libgit2 where it can open the
//! repository, and through git where it cannot (reftable, SHA-256, very many packs) or finds nothing.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::path::{Path, PathBuf};
use std::process::{Child, ChildStdout};
use std::sync::{Mutex, MutexGuard, Once, OnceLock};

use anyhow::{Context, Result, bail, ensure};
use bstr::{BString, ByteSlice};

use super::{Algorithm, Git, Hasher, ObjectError, Oid};
use crate::name::BranchName;
use crate::os::{files, path};
use crate::text::show;

/// libgit2 holds an object in memory whole, so git streams the larger ones.
const LARGEST_IN_MEMORY: usize = 1 << 20;

pub struct Database {
    pub common: PathBuf,
    pub git: Git,
    pub algorithm: Algorithm,
    library: OnceLock<Option<Mutex<git2::Repository>>>,
    batch: Mutex<Option<Batch>>,
}

impl Database {
    pub fn open(common: &Path, git: &Git, algorithm: Algorithm) -> Self {
        Self {
            common: common.to_owned(),
            git: git.clone(),
            algorithm,
            library: OnceLock::new(),
            batch: Mutex::new(None),
        }
    }

    fn library(&self) -> Option<MutexGuard<'_, git2::Repository>> {
        static OPTIONS: Once = Once::new();
        let open = || {
            // wt hashes what it needs to be sure of, and much faster.
            OPTIONS.call_once(|| git2::opts::strict_hash_verification(false));
            git2::Repository::open_bare(&self.common)
                .ok()
                .map(Mutex::new)
        };
        let can_serve = || self.algorithm == Algorithm::Sha1 && !self.has_too_many_packs();
        self.library
            .get_or_init(|| if can_serve() { open() } else { None })
            .as_ref()?
            .lock()
            .ok()
    }

    /// libgit2 keeps every pack open, whatever limit it is given, and a Mac allows 256 files.
    fn has_too_many_packs(&self) -> bool {
        let allowed = rustix::process::getrlimit(rustix::process::Resource::Nofile)
            .current
            .unwrap_or(u64::MAX);
        let names = files::names_in(&self.common.join("objects/pack")).unwrap_or_default();
        names.iter().filter(|name| name.ends_with(b".pack")).count() as u64 > allowed / 2
    }

    fn with_batch<T>(&self, ask: impl FnOnce(&mut Batch) -> Result<T>) -> Result<T> {
        let mut slot = self
            .batch
            .lock()
            .unwrap_or_else(|poisoned| poisoned.into_inner());
        // After an error the stream may be in mid-object, so that process is not used again.
        let mut batch = slot.take().map_or_else(|| Batch::start(&self.git), Ok)?;
        let answer = ask(&mut batch)?;
        *slot = Some(batch);
        Ok(answer)
    }
}

/// A running `git cat-file`.
struct Batch {
    child: Child,
    output: BufReader<ChildStdout>,
}

impl Batch {
    fn start(git: &Git) -> Result<Self> {
        let mut command = git.call(["cat-file", "--batch-command"]).command()?;
        command
            .stdin(std::process::Stdio::piped())
            .stdout(std::process::Stdio::piped())
            .stderr(std::process::Stdio::null());
        let mut child = command.spawn().context("cannot run git")?;
        let output = BufReader::new(child.stdout.take().context("git has no output")?);
        Ok(Self { child, output })
    }

    /// The id, kind and size of what `name` names.
    fn ask(&mut self, verb: &str, name: &[u8]) -> Result<Option<(Oid, String, u64)>> {
        self.child
            .stdin
            .as_mut()
            .context("git has no input")?
            .write_all(&[verb.as_bytes(), b" ", name, b"\n"].concat())?;
        let mut line = Vec::new();
        self.output.read_until(b'\n', &mut line)?;
        match line.fields().collect::<Vec<_>>()[..] {
            [.., b"missing" | b"ambiguous"] => Ok(None),
            [id, kind, size] => Ok(Some((
                Oid::parse(id)?,
                kind.to_str()?.into(),
                size.to_str()?.parse()?,
            ))),
            _ => bail!("git cannot read {}; `git fsck` may say why", show(name)),
        }
    }
}

impl Drop for Batch {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

fn to_library(id: Oid) -> Option<git2::Oid> {
    git2::Oid::from_bytes(id.as_bytes()).ok()
}

fn from_library(id: git2::Oid) -> Oid {
    Oid(gix_hash::ObjectId::from_bytes_or_panic(id.as_bytes()))
}

impl Database {
    /// What a ref, given by its full name, points at.
    pub fn resolve(&self, name: impl AsRef<[u8]>) -> Result<Option<Oid>> {
        let name = name.as_ref();
        match self
            .library()
            .zip(name.to_str().ok())
            .map(|(library, name)| library.refname_to_id(name))
        {
            Some(Ok(id)) => Ok(Some(from_library(id))),
            Some(Err(error)) if error.code() == git2::ErrorCode::NotFound => Ok(None),
            // Git would read anything else as a revision with operators.
            _ if gix_index::validate::reference::name(name.as_bstr()).is_err() => Ok(None),
            _ => Ok(self
                .with_batch(|batch| batch.ask("info", name))?
                .map(|(id, ..)| id)),
        }
    }

    /// The local branches with their tips, in the order of their names.
    pub fn branches(&self) -> Result<Vec<(BranchName, Oid)>> {
        let listed = self.library().and_then(|library| {
            let mut refs = Vec::new();
            for found in library.references_glob("refs/heads/*").ok()? {
                let found = found.ok()?;
                let tip = from_library(found.resolve().ok()?.target()?);
                refs.push((BString::from(found.name_bytes()), tip));
            }
            Some(refs)
        });
        let refs = listed.map_or_else(|| self.git.refs(&["refs/heads/"]), Ok)?;
        let mut branches: Vec<(BranchName, Oid)> = refs
            .iter()
            .filter_map(|(name, tip)| Some((name.strip_prefix(b"refs/heads/")?.into(), *tip)))
            .collect();
        branches.sort();
        Ok(branches)
    }

    /// Whether git has these commits with their files and history.
    pub fn has_all_under(&self, commits: &[Oid]) -> Result<bool> {
        // With `--missing`, a newer git passes over an argument that it does not have.
        for commit in commits {
            if !self.has_object(*commit)? {
                return Ok(false);
            }
        }
        let options = [
            "--objects",
            "--quiet",
            "--missing=allow-promisor",
            "--stdin",
        ];
        let call = self.git.call(["rev-list"]).args(options);
        let call = call.args(["--not", "--branches", "--remotes"]).offline();
        let ids = commits.iter().map(Oid::to_string);
        Ok(call.input_list(ids, b'\n').attempt()?.status.success())
    }

    /// The ref that a symbolic ref names.
    pub fn symbolic_target(&self, name: &[u8]) -> Result<Option<BString>> {
        if let Some((library, name)) = self.library().zip(name.to_str().ok()) {
            return Ok(library
                .find_reference(name)
                .ok()
                .and_then(|found| found.symbolic_target_bytes().map(BString::from)));
        }
        Ok(self
            .git
            .call(["symbolic-ref", "-q"])
            .arg(path::os(name))
            .answer()?
            .map(|target| target.trim().into()))
    }

    /// A quick look, which may miss an object.
    pub fn is_known(&self, id: Oid) -> bool {
        let Some((library, id)) = self.library().zip(to_library(id)) else {
            return false;
        };
        library
            .odb()
            .is_ok_and(|objects| objects.exists_ext(id, git2::OdbLookupFlags::NO_REFRESH))
    }

    pub fn has_object(&self, id: Oid) -> Result<bool> {
        if self
            .library()
            .zip(to_library(id))
            .is_some_and(|(library, id)| library.odb().is_ok_and(|objects| objects.exists(id)))
        {
            return Ok(true);
        }
        Ok(self
            .ask_patiently(|batch| batch.ask("info", id.to_string().as_bytes()))?
            .is_some())
    }

    /// The length of an object's content.
    pub fn size_of(&self, id: Oid) -> Result<u64> {
        if let Some(size) = self.size_in_library(id) {
            return Ok(size as u64);
        }
        let found = self.ask_patiently(|batch| batch.ask("info", id.to_string().as_bytes()))?;
        Ok(found.ok_or(ObjectError::Missing(id))?.2)
    }

    fn size_in_library(&self, id: Oid) -> Option<usize> {
        Some(
            self.library()?
                .odb()
                .ok()?
                .read_header(to_library(id)?)
                .ok()?
                .0,
        )
    }

    /// Git can miss an object that a `git gc` is moving into a pack, so a new git is asked again.
    fn ask_patiently<T>(
        &self,
        mut ask: impl FnMut(&mut Batch) -> Result<Option<T>>,
    ) -> Result<Option<T>> {
        for pause in [0, 20, 200] {
            std::thread::sleep(std::time::Duration::from_millis(pause));
            if let Some(answer) = self.with_batch(&mut ask)? {
                return Ok(Some(answer));
            }
            *self
                .batch
                .lock()
                .unwrap_or_else(|poisoned| poisoned.into_inner()) = None;
        }
        Ok(None)
    }

    /// Writes an object's content to `out`, and fails unless it hashes to its id.
    pub fn stream(&self, id: Oid, out: &mut dyn Write) -> Result<()> {
        match self.size_in_library(id) {
            Some(..=LARGEST_IN_MEMORY) => Ok(out.write_all(&self.read(id)?)?),
            _ => self.stream_through_git(id, out),
        }
    }

    /// An object's content. It too must hash to its id.
    pub fn read(&self, id: Oid) -> Result<Vec<u8>> {
        let found = self
            .library()
            .zip(to_library(id))
            .and_then(|(library, id)| {
                library
                    .odb()
                    .ok()?
                    .read(id)
                    .ok()
                    .map(|object| (object.kind().str(), object.data().to_vec()))
            });
        let Some((kind, content)) = found else {
            let mut content = Vec::new();
            return self.stream_through_git(id, &mut content).map(|()| content);
        };
        ensure!(
            Oid::of_object(self.algorithm, kind, &content) == id,
            "git's object {id} is damaged"
        );
        Ok(content)
    }

    fn stream_through_git(&self, id: Oid, out: &mut dyn Write) -> Result<()> {
        let found = self.ask_patiently(|batch| {
            let Some((_, kind, size)) = batch.ask("contents", id.to_string().as_bytes())? else {
                return Ok(None);
            };
            let mut hasher = Hasher::for_object(self.algorithm, &kind, size);
            io::copy(
                &mut batch.output.by_ref().take(size),
                &mut hasher.tee(&mut *out),
            )?;
            batch.output.read_exact(&mut [0])?;
            Ok(Some(hasher.finish()))
        })?;
        ensure!(
            found.ok_or(ObjectError::Missing(id))? == id,
            "git's object {id} is damaged"
        );
        Ok(())
    }

    /// How many commits each has that the other lacks.
    pub fn ahead_behind(&self, ours: Oid, theirs: Oid) -> Result<(usize, usize)> {
        if ours == theirs {
            return Ok((0, 0));
        }
        if let Some(counts) = self.library().and_then(|library| {
            library
                .graph_ahead_behind(to_library(ours)?, to_library(theirs)?)
                .ok()
        }) {
            return Ok(counts);
        }
        let output = self
            .git
            .call([
                "rev-list",
                "--count",
                "--left-right",
                &format!("{ours}...{theirs}"),
            ])
            .output()?;
        let (ahead, behind) = output
            .trim()
            .to_str()?
            .split_once('\t')
            .context("git gave no counts")?;
        Ok((ahead.parse()?, behind.parse()?))
    }

    pub fn merge_base(&self, a: Oid, b: Oid) -> Result<Option<Oid>> {
        if let Some(base) = self
            .library()
            .and_then(|library| library.merge_base(to_library(a)?, to_library(b)?).ok())
        {
            return Ok(Some(from_library(base)));
        }
        let answer = self
            .git
            .call(["merge-base", &a.to_string(), &b.to_string()])
            .answer()?;
        answer.map(|base| Oid::parse(base.trim())).transpose()
    }

    pub fn is_ancestor(&self, ancestor: Oid, of: Oid) -> Result<bool> {
        Ok(ancestor == of || self.merge_base(ancestor, of)? == Some(ancestor))
    }
}
