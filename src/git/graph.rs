//! Which commits other refs reach. wt's own refs never count.

use std::collections::HashSet;

use anyhow::Result;
use bstr::{BString, ByteSlice};

use super::{Call, Git, Oid};
use crate::os::path;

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
