//! Which commits other refs reach. wt's own refs never count.

use std::collections::HashSet;

use anyhow::Result;
use bstr::{BString, ByteSlice};

use super::{Call, Git, Oid, Repo};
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

impl Repo {
    /// The objects that `commits` reach and neither `others` nor any branch, tag or remote does.
    pub fn objects_only_in(&self, commits: &[Oid], others: &[Oid]) -> Result<Vec<Oid>> {
        if commits.is_empty() {
            return Ok(Vec::new());
        }
        let revisions = commits.iter().map(Oid::to_string).chain(others.iter().map(|commit| format!("^{commit}")));
        let args = [
            "rev-list",
            "--objects",
            "--no-object-names",
            "--missing=allow-any",
            "--stdin",
            "--not",
            "--branches",
            "--tags",
            "--remotes",
        ];
        self.git.call(args).offline().input_list(revisions, b'\n').ids()
    }

    /// The room that objects take, in whole blocks.
    pub fn disk_usage(&self, objects: &[Oid]) -> Result<u64> {
        let call = self.git.call(["cat-file", "--buffer", "--batch-check=%(objectsize:disk)"]).offline();
        let sizes = call.input_list(objects.iter().map(Oid::to_string), b'\n').lines()?;
        Ok(sizes
            .iter()
            .filter_map(|size| size.to_str().ok()?.parse::<u64>().ok())
            .map(|size| size.next_multiple_of(4096))
            .sum())
    }

    /// Deletes those of `objects` that are loose, that git finds unreachable, and that nothing has
    /// written since `time`. Git would keep them for two more weeks.
    pub fn prune(&self, objects: &[Oid], time: u64) -> Result<()> {
        if objects.is_empty() || self.config.flag("extensions.preciousobjects") == Some(true) {
            return Ok(());
        }
        let listing = self.git.call(["prune", "--dry-run", &format!("--expire=@{time} +0000")]).offline().lines()?;
        let unreachable: HashSet<Oid> =
            listing.iter().filter_map(|line| Oid::parse(line.fields().next()?).ok()).collect();
        for name in objects.iter().filter(|id| unreachable.contains(id)).map(Oid::to_string) {
            let folder = self.common.join("objects").join(&name[..2]);
            let (file, doomed) = (folder.join(&name[2..]), folder.join(format!("tmp_obj_wt{}", &name[2..])));
            // Git touches an object that it wants again, or writes it anew if it is gone. Looking
            // only after the rename leaves no moment in which a `git add` could lose it.
            if std::fs::rename(&file, &doomed).is_ok() {
                match crate::os::files::Stat::of(&doomed)? {
                    Some(stat) if stat.modified.0 > time as i64 => std::fs::rename(&doomed, &file)?,
                    _ => crate::os::files::remove_file(&doomed)?,
                }
            }
        }
        Ok(())
    }
}
