//! Weighing and deleting the objects that only some commits reach.

use std::collections::HashSet;

use anyhow::Result;
use bstr::ByteSlice;

use super::{Oid, Repo};
use crate::os::files;
use crate::os::files::Stat;

impl Repo {
    /// The objects that `commits` reach and neither `others` nor any branch, tag or remote does.
    pub fn objects_only_in(&self, commits: &[Oid], others: &[Oid]) -> Result<Vec<Oid>> {
        if commits.is_empty() {
            return Ok(Vec::new());
        }
        let revisions = commits.iter().map(Oid::to_string).chain(others.iter().map(|commit| format!("^{commit}")));
        let call =
            self.git.call(["rev-list", "--objects", "--no-object-names", "--missing=allow-any", "--ignore-missing"]);
        call.args(["--stdin", "--not", "--branches", "--tags", "--remotes"])
            .offline()
            .input_list(revisions, b'\n')
            .ids()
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
                match Stat::of(&doomed)? {
                    Some(stat) if stat.modified.0 > time as i64 => std::fs::rename(&doomed, &file)?,
                    _ => files::remove_file(&doomed)?,
                }
            }
        }
        Ok(())
    }
}
