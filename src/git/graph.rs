//! Questions about commits, above all which of them other refs reach. wt's own refs never count.

use std::collections::{HashMap, HashSet};

use anyhow::Result;
use bstr::{BString, ByteSlice};

use super::{Call, Git, Oid};
use crate::os::path;

/// The size of a change.
#[derive(Clone, Copy, Default)]
pub struct LineCounts {
    pub files: usize,
    pub added: usize,
    pub deleted: usize,
}

impl Git {
    /// The commits that `tips` reach and no tag, branch or remote-tracking ref does, leaving out
    /// of account the branches and the remote-tracking refs named.
    pub fn commits_only_in(&self, tips: &[Oid], branches: &[BString], remote_branches: &[BString]) -> Result<Vec<Oid>> {
        if tips.is_empty() {
            return Ok(Vec::new());
        }
        // A ref's name cannot hold a glob character.
        let excluding = |call: Call, names: &[BString]| {
            names.iter().fold(call, |call, name| call.arg("--exclude").arg(path::os(name)))
        };
        let call =
            self.call(["rev-list", "--ignore-missing"]).args(tips.iter().map(Oid::to_string)).args(["--not", "--tags"]);
        excluding(excluding(call, branches).arg("--branches"), remote_branches).args(["--remotes", "--"]).ids()
    }

    /// The fewest of `commits` that reach all of them, without those that `reached` covers.
    pub fn outermost(&self, commits: &HashSet<Oid>, reached: Option<Oid>) -> Result<Vec<Oid>> {
        if commits.iter().all(|commit| Some(*commit) == reached) {
            return Ok(Vec::new());
        }
        let revisions = commits.iter().map(Oid::to_string).chain(reached.map(|commit| format!("^{commit}")));
        let lines =
            self.call(["rev-list", "--ignore-missing", "--parents", "--stdin"]).input_list(revisions, b'\n').lines()?;
        let parents: HashSet<&[u8]> = lines.iter().flat_map(|line| line.fields().skip(1)).collect();
        lines
            .iter()
            .filter_map(|line| line.fields().next())
            .filter(|id| !parents.contains(id))
            .map(Oid::parse)
            .collect()
    }

    /// Whether these arguments of `git rev-list` name a commit that no remote has.
    pub fn finds_unpushed(&self, tips: &[&str]) -> Result<bool> {
        Ok(!self.call(["rev-list", "-1"]).args(tips).args(["--not", "--remotes"]).offline().output()?.is_empty())
    }

    /// The commits among `revisions`, and not among `except`, that `git rev-list` shows with these options. Newest first.
    pub fn search(&self, options: &[&str], revisions: &[String], except: &[BString]) -> Result<Vec<Oid>> {
        let call = self.call(["rev-list", "--topo-order", "--ignore-missing", "--fixed-strings"]);
        let call = call.args(options).arg("--stdin");
        call.arg("--not").args(except.iter().map(|name| path::os(name))).offline().input_list(revisions, b'\n').ids()
    }

    /// The commits that lead from one, which is left out, up to `tip`. Each comes after its parents.
    pub fn commits_on_top(&self, of: Oid, tip: Oid) -> Result<Vec<Oid>> {
        self.call(["rev-list", "--ancestry-path", "--topo-order", "--reverse", &format!("{of}..{tip}"), "--"]).ids()
    }

    pub fn branches_with(&self, commit: Oid) -> Result<Vec<BString>> {
        let call = self.call(["for-each-ref", "--format=%(refname:lstrip=2)", "--contains", &commit.to_string()]);
        call.arg("refs/heads").lines()
    }

    /// For each commit, the size of its change from the other, or else from its parent. One process serves any number.
    pub fn line_counts(&self, pairs: &[(Oid, Option<Oid>)]) -> Result<HashMap<Oid, LineCounts>> {
        let requests = pairs.iter().map(|(to, from)| from.map_or(to.to_string(), |from| format!("{to} {from}")));
        let call = self.call(["diff-tree", "--stdin", "-r", "--root", "--numstat"]).offline();
        let mut counted: Vec<(Oid, LineCounts)> = Vec::new();
        for line in call.input_list(requests, b'\n').lines()? {
            let mut numbers = line.split_str("\t").map(|number| number.to_str_lossy().parse().unwrap_or(0));
            if let Ok(commit) = Oid::parse(&line) {
                counted.push((commit, LineCounts::default()));
            } else if let Some((_, counts)) = counted.last_mut() {
                counts.files += 1;
                counts.added += numbers.next().unwrap_or(0);
                counts.deleted += numbers.next().unwrap_or(0);
            }
        }
        Ok(counted.into_iter().collect())
    }

    pub fn objects_starting_with(&self, hex: &str) -> Result<Vec<Oid>> {
        self.call(["rev-parse", &format!("--disambiguate={}", hex.to_lowercase())]).ids()
    }

    /// The id and kind of the object that each name stands for here.
    pub fn look_up<T: AsRef<[u8]>>(&self, names: &[T]) -> Result<Vec<Option<(Oid, BString)>>> {
        if names.is_empty() {
            return Ok(Vec::new());
        }
        let lines = self.call(["cat-file", "--batch-check"]).offline().input_list(names, b'\n').lines()?;
        let found = |line: &BString| match line.fields().collect::<Vec<_>>()[..] {
            [id, kind, _size] => Some((Oid::parse(id).ok()?, kind.into())),
            _ => None,
        };
        Ok(lines.iter().map(found).collect())
    }
}
