//! Git's configuration, read once through git so that every include and scope counts.

use std::path::Path;

use anyhow::Result;
use bstr::{BStr, BString, ByteSlice};

use super::run::command::{GitCall, fields};
use super::{Git, GitError};
use crate::error::Hint;

const LIST: [&str; 4] = ["config", "--list", "--show-scope", "-z"];

#[derive(Clone, Debug)]
struct Setting {
    key: BString,
    /// A key with no `=` is true.
    value: BString,
    is_the_repositorys: bool,
}

/// Keys are as git lists them: section and name in lower case.
#[derive(Clone, Debug, Default)]
pub struct Config(Vec<Setting>);

impl Config {
    pub fn read(git: &Git) -> Result<Self> {
        Self::from_call(&git.bare_call(LIST))
    }

    pub fn outside_any_repository() -> Result<Self> {
        Self::from_call(&GitCall::in_folder(Path::new("/"), LIST))
    }

    fn from_call(call: &GitCall) -> Result<Self> {
        let listing = call.output().or_explain(GitError::Config)?;
        let mut fields = fields(&listing);
        let mut settings = Vec::new();
        while let (Some(scope), Some(setting)) = (fields.next(), fields.next()) {
            let (key, value) = setting.split_once_str("\n").unwrap_or((setting, b"true"));
            let is_the_repositorys = matches!(scope, b"local" | b"worktree");
            settings.push(Setting {
                key: key.into(),
                value: value.into(),
                is_the_repositorys,
            });
        }
        Ok(Self(settings))
    }

    pub fn all(&self, key: impl AsRef<[u8]>) -> impl Iterator<Item = &BStr> {
        self.0
            .iter()
            .filter(move |setting| setting.key == key.as_ref())
            .map(|setting| setting.value.as_bstr())
    }

    pub fn get(&self, key: impl AsRef<[u8]>) -> Option<&BStr> {
        self.all(key).last()
    }

    /// The last value that does not come from the repository.
    pub fn users_own(&self, key: &str) -> Option<&BStr> {
        let is_it = |setting: &&Setting| setting.key == key && !setting.is_the_repositorys;
        self.0.iter().rfind(is_it).map(|it| it.value.as_bstr())
    }

    pub fn parse_flag(value: &[u8]) -> Option<bool> {
        match value.to_ascii_lowercase().as_slice() {
            b"true" | b"yes" | b"on" => Some(true),
            b"false" | b"no" | b"off" | b"" => Some(false),
            number => Some(number.to_str().ok()?.parse::<i64>().ok()? != 0),
        }
    }

    /// For git's own keys, whose values git checks.
    pub fn flag(&self, key: impl AsRef<[u8]>) -> Option<bool> {
        Self::parse_flag(self.get(key)?)
    }

    /// Keys and values of the repository's own config that start with `prefix`.
    pub fn local(&self, prefix: impl AsRef<[u8]>) -> impl Iterator<Item = (&BStr, &BStr)> {
        let settings = self.0.iter().filter(move |setting| {
            setting.is_the_repositorys && setting.key.starts_with(prefix.as_ref())
        });
        settings.map(|setting| (setting.key.as_bstr(), setting.value.as_bstr()))
    }

    /// Each NAME for which some `section.NAME.key` is set.
    pub fn subsections(&self, section: &str) -> Vec<&BStr> {
        let rests = self.0.iter().filter_map(|setting| {
            setting
                .key
                .strip_prefix(section.as_bytes())?
                .strip_prefix(b".")
        });
        let mut names: Vec<&BStr> = rests
            .filter_map(|rest| Some(rest.rsplit_once_str(".")?.0.as_bstr()))
            .collect();
        names.sort();
        names.dedup();
        names
    }

    /// Where a push to this URL goes, by the longest `pushInsteadOf` that fits.
    pub fn for_pushing(&self, url: &[u8]) -> BString {
        let mut rules = Vec::new();
        for base in self.subsections("url") {
            let starts = self.all(Self::key("url", base, "pushinsteadof"));
            rules.extend(
                starts.filter_map(|start| Some((base, url.strip_prefix(start.as_bytes())?))),
            );
        }
        match rules.into_iter().min_by_key(|(_, rest)| rest.len()) {
            Some((base, rest)) => [base.as_bytes(), rest].concat().into(),
            None => url.into(),
        }
    }

    /// Without the repository's own settings.
    pub fn of_the_user(&self) -> Self {
        let settings = self.0.iter().filter(|setting| !setting.is_the_repositorys);
        Self(settings.cloned().collect())
    }

    pub fn key(section: &str, subsection: &[u8], name: &str) -> BString {
        [section.as_bytes(), subsection, name.as_bytes()]
            .join(&b'.')
            .into()
    }

    /// Whether another worktree of the repository could see other values.
    pub fn varies_by_worktree(&self) -> bool {
        self.flag("extensions.worktreeconfig") == Some(true)
            || self.subsections("includeif").iter().any(|condition| {
                condition.starts_with(b"onbranch") || condition.contains_str("worktree")
            })
    }
}
