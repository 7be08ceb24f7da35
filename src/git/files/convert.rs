//! Files whose bytes git changes on the way in or out: line endings, encodings and filters.

use std::collections::{HashMap, HashSet};
use std::io::BufRead;
use std::path::Path;

use anyhow::{Context, Result};
use bstr::{BStr, BString, ByteSlice};

use super::ignore::config_home;
use crate::git::index::Index;
use crate::git::index::scratch::Scratch;
use crate::git::objects::pack::Writes;
use crate::git::objects::trees::TreeEntry;
use crate::git::run::command::fields;
use crate::git::run::program::real_git;
use crate::git::{Checkout, Config, Git, Hasher, Oid};
use crate::name::RepoPath;
use crate::os::{files, path};

const ATTRIBUTES: [&str; 6] = [
    "filter",
    "text",
    "crlf",
    "eol",
    "ident",
    "working-tree-encoding",
];

/// How git treats one path. It errs toward "converted", which only costs time.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Rule {
    /// The name of a filter that has a command.
    pub filter: Option<BString>,
    strips_carriage_returns: bool,
    adds_carriage_returns: bool,
    is_recoded: bool,
}

impl Rule {
    /// Differs between rules that convert differently.
    pub fn label(&self) -> String {
        if *self == Self::default() {
            String::new()
        } else {
            format!("{self:?}")
        }
    }

    /// Whether a checkout may differ from the blob.
    pub fn changes_checkout(&self) -> bool {
        self.filter.is_some() || self.adds_carriage_returns || self.is_recoded
    }

    /// Whether the blob may differ from this file.
    pub fn changes(&self, file: &Path) -> Result<bool> {
        Ok(self.filter.is_some()
            || self.is_recoded
            || self.strips_carriage_returns && has_carriage_return(file)?)
    }

    pub fn is_lfs(&self) -> bool {
        self.filter.as_ref().is_some_and(|name| name == "lfs")
    }
}

fn has_carriage_return(file: &Path) -> Result<bool> {
    let mut reader = std::io::BufReader::new(files::open(file)?);
    loop {
        let chunk = reader
            .fill_buf()
            .with_context(|| files::cannot_read(file))?;
        let length = chunk.len();
        if length == 0 || chunk.contains(&b'\r') {
            return Ok(length > 0);
        }
        reader.consume(length);
    }
}

impl Config {
    fn has_filter_command(&self, name: &[u8], keys: &[&str]) -> bool {
        keys.iter().any(|key| {
            self.get(Config::key("filter", name, key))
                .is_some_and(|command| !command.is_empty())
        })
    }

    /// Whether any filter could drop part of a file. LFS keeps all of it.
    pub fn may_filter_lossily(&self) -> bool {
        self.subsections("filter").iter().any(|name| *name != "lfs")
    }
}

impl Checkout<'_> {
    /// Whether any attribute or setting of the repository or the user could convert a file.
    pub fn may_convert(&self, attribute_files: &[(RepoPath, TreeEntry)]) -> bool {
        !attribute_files.is_empty()
            || self.config.get("core.attributesfile").is_some()
            || self
                .config
                .get("core.autocrlf")
                .is_some_and(|value| Config::parse_flag(value) != Some(false))
            || [
                self.file(b".gitattributes"),
                self.repo.common.join("info/attributes"),
            ]
            .iter()
            .any(|file| files::exists(file))
            || config_home().is_some_and(|home| files::exists(&home.join("git/attributes")))
    }
}

pub struct Converter<'c> {
    checkout: &'c Checkout<'c>,
    /// Git falls back on these where the files are missing, and prefers them in a checkout.
    attribute_files: Vec<(RepoPath, TreeEntry)>,
}

impl<'c> Converter<'c> {
    pub fn new(checkout: &'c Checkout<'c>, attribute_files: Vec<(RepoPath, TreeEntry)>) -> Self {
        Self {
            checkout,
            attribute_files,
        }
    }

    /// A small index with just what converting these entries needs.
    fn scratch<'a>(
        &'a self,
        git: &Git,
        entries: impl Iterator<Item = (&'a RepoPath, TreeEntry)>,
    ) -> Result<Scratch> {
        Scratch::with_entries(
            git,
            self.attribute_files
                .iter()
                .map(|(path, entry)| (path, *entry))
                .chain(entries),
        )
    }

    /// One rule for each path, in order.
    pub fn rules(&self, paths: &[&BStr]) -> Result<Vec<Rule>> {
        if paths.is_empty() {
            return Ok(Vec::new());
        }
        if !self.may_have_attributes(paths) {
            return Ok(vec![self.rule([b"unspecified"; 6]); paths.len()]);
        }
        let git = &self.checkout.git;
        let is_any_missing = self
            .attribute_files
            .iter()
            .any(|(path, _)| !files::exists(&self.checkout.file(path)));
        let scratch = is_any_missing
            .then(|| self.scratch(git, std::iter::empty()))
            .transpose()?;
        let index = scratch
            .as_ref()
            .map_or_else(|| git.no_index(), Scratch::file);
        let call = git
            .call(["check-attr", "-z", "--stdin"])
            .args(ATTRIBUTES)
            .index(&index)
            .env("GIT_FLUSH", "0");
        let output = call.input_list(paths, 0).output()?;
        let values: Vec<&[u8]> = fields(&output).skip(2).step_by(3).collect();
        anyhow::ensure!(
            values.len() == paths.len() * ATTRIBUTES.len(),
            "git check-attr left paths out"
        );
        let mut known = HashMap::new();
        Ok(values
            .as_chunks()
            .0
            .iter()
            .map(|values| {
                known
                    .entry(values)
                    .or_insert_with(|| self.rule(*values))
                    .clone()
            })
            .collect())
    }

    /// False if no file of attributes that git would read for these paths exists, which spares asking git.
    fn may_have_attributes(&self, paths: &[&BStr]) -> bool {
        let checkout = self.checkout;
        let config = &self.checkout.config;
        // Where the system's own file is depends on how git was built. Apple's git has one elsewhere.
        let beside_git = real_git()
            .ok()
            .and_then(|git| Some(path::resolve(git).parent()?.parent()?.join("etc")));
        let system_files = beside_git
            .into_iter()
            .chain(["/etc".into()])
            .map(|folder| folder.join("gitattributes"));
        let folders: HashSet<&[u8]> = paths
            .iter()
            .flat_map(|file| path::folders_above(file))
            .collect();
        let own_files = folders
            .into_iter()
            .map(|folder| checkout.file(folder).join(".gitattributes"));
        !cfg!(target_os = "linux")
            || checkout.may_convert(&self.attribute_files)
            || config.may_filter_lossily()
            || config.get("attr.tree").is_some()
            || system_files
                .chain(own_files)
                .any(|file| files::exists(&file))
    }

    fn rule(&self, [filter, text, crlf, eol, ident, encoding]: [&[u8]; 6]) -> Rule {
        let config = &self.checkout.config;
        let is_set = |value: &[u8]| !matches!(value, b"unspecified" | b"unset");
        let is = |key: &str, value: &str| {
            config
                .get(key)
                .is_some_and(|found| found.eq_ignore_ascii_case(value.as_bytes()))
        };
        let auto = config.flag("core.autocrlf") == Some(true);
        let is_text = text != b"unset"
            && (is_set(text)
                || is_set(crlf)
                || is_set(eol)
                || auto
                || is("core.autocrlf", "input"));
        Rule {
            filter: config
                .has_filter_command(filter, &["clean", "smudge", "process"])
                .then(|| filter.into()),
            strips_carriage_returns: is_text,
            adds_carriage_returns: is_text
                && eol != b"lf"
                && (eol == b"crlf" || auto || is("core.eol", "crlf")),
            is_recoded: is_set(ident) || is_set(encoding),
        }
    }

    pub fn may_run(&self, rule: &Rule) -> bool {
        rule.filter
            .as_ref()
            .is_none_or(|name| self.checkout.may_run_filter(name))
    }

    /// The blob that `git add` would make of each file, given with its entry in the index.
    pub fn clean(
        &self,
        files: &[(RepoPath, Option<TreeEntry>)],
        write: Writes,
    ) -> Vec<Result<Oid>> {
        match self.clean_together(files, write) {
            Ok(ids) => ids.into_iter().map(Ok).collect(),
            Err(error) if files.len() == 1 => {
                vec![Err(error.context(files::Trouble {
                    verb: "convert",
                    path: self.checkout.file(&files[0].0),
                }))]
            }
            // One failure stops git, so halve the list until the others get through.
            Err(_) => files
                .chunks(files.len().div_ceil(2))
                .flat_map(|half| self.clean(half, write))
                .collect(),
        }
    }

    fn clean_together(
        &self,
        files: &[(RepoPath, Option<TreeEntry>)],
        write: Writes,
    ) -> Result<Vec<Oid>> {
        if files.is_empty() {
            return Ok(Vec::new());
        }
        let scratch = self.scratch(
            &self.checkout.git,
            files
                .iter()
                .filter_map(|(path, entry)| Some((path, (*entry)?))),
        )?;
        let mut call = scratch
            .call(&["update-index", "--add", "--replace"])
            .args((write == Writes::Nothing).then_some("--info-only"))
            .args(["-z", "--stdin"]);
        let config = &self.checkout.config;
        for name in config.subsections("filter") {
            // Otherwise git takes a file as it is when its filter fails: a secret, unencrypted.
            if self.checkout.may_run_filter(name)
                && config.has_filter_command(name, &["clean", "process"])
            {
                call = call.set(Config::key("filter", name, "required"), "true");
            }
        }
        call.input_list(files.iter().map(|(path, _)| path), 0)
            .without_terminal()
            .run()?;
        let index = Index::read(&scratch.file(), self.checkout.repo.algorithm)?;
        files
            .iter()
            .map(|(path, _)| Ok(index.get(path).context("git would not add it")?.entry().id))
            .collect()
    }

    /// Writes entries into a folder as a checkout would.
    pub fn check_out(&self, entries: &[(RepoPath, TreeEntry)], into: &Path) -> Result<()> {
        if entries.is_empty() {
            return Ok(());
        }
        let scratch = self.scratch(
            &self.checkout.git.with_work_tree(into),
            entries.iter().map(|(path, entry)| (path, *entry)),
        )?;
        // As in git's own checkout, the later of two spellings wins where they are one file.
        let call = scratch
            .call(&["checkout-index", "--force", "-z", "--stdin"])
            .set("checkout.workers", "0");
        call.input_list(entries.iter().map(|(path, _)| path), 0)
            .without_terminal()
            .run()
    }

    /// For each file, whether a checkout of its entry gives the same bytes. False after any error.
    pub fn reproduces(&self, files: &[(RepoPath, TreeEntry, Rule)]) -> Vec<bool> {
        const AT_ONCE: usize = 2000;
        let of_batch = |batch: &[(RepoPath, TreeEntry, Rule)]| -> Result<Vec<bool>> {
            let folder = files::temporary_folder()?;
            let wanted = batch
                .iter()
                .filter(|(.., rule)| !rule.is_lfs() && self.may_run(rule));
            self.check_out(
                &wanted
                    .map(|(path, entry, _)| (path.clone(), *entry))
                    .collect::<Vec<_>>(),
                folder.path(),
            )?;
            let matches = batch.iter().map(|(path, entry, rule)| match rule.is_lfs() {
                true => self.is_lfs_content(*entry, path),
                false => files::same_content(
                    &self.checkout.file(path),
                    &path::under(folder.path(), path),
                ),
            });
            Ok(matches.map(|same| same.unwrap_or(false)).collect())
        };
        files
            .chunks(AT_ONCE)
            .flat_map(|batch| of_batch(batch).unwrap_or_else(|_| vec![false; batch.len()]))
            .collect()
    }

    /// An LFS pointer names its content's hash, which saves a download and a copy.
    fn is_lfs_content(&self, pointer: TreeEntry, path: &[u8]) -> Result<bool> {
        let line = format!(
            "oid sha256:{}",
            Hasher::digest_file(&self.checkout.file(path))?
        );
        let mut room = [0; 1024];
        self.checkout
            .repo
            .stream(pointer.id, &mut room.as_mut_slice())?;
        Ok(room.lines().any(|found| found == line.as_bytes()))
    }
}
