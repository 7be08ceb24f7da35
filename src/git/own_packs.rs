//! Packs of wt's own objects, which a `.keep` file hides from `git gc` for a while.
//!
//! An object that gc has packed with the user's, and that is then thinned, comes out loose at the next
//! gc and lies there for two weeks. wt deletes no pack: it hands each back to git, which drops what is
//! unreachable by its own rules.

use std::time::{Duration, UNIX_EPOCH};

use anyhow::Result;
use bstr::ByteSlice;

use super::{Oid, Repo};
use crate::os::files::{self, Stat};
use crate::os::{self, path};

const MARK: &[u8] = b"wt: snapshots that may yet be thinned\n";
/// A larger object stays loose, where wt can delete it as soon as the budget asks.
const LARGEST: u64 = 16 << 10;
/// Git touches a pack when it reuses one of its objects. This many seconds later, it has written the ref to that.
const AT_REST: u64 = 3600;

impl Repo {
    /// Packs those of `objects` that are loose and small.
    pub fn pack_as_own(&self, objects: &[Oid]) -> Result<()> {
        let is_small = |id: &&Oid| {
            Stat::of(&self.loose_file(**id))
                .is_ok_and(|stat| stat.is_some_and(|it| it.size <= LARGEST))
        };
        let ids: Vec<String> = objects
            .iter()
            .filter(is_small)
            .map(Oid::to_string)
            .collect();
        if ids.is_empty() {
            return Ok(());
        }
        let folder = self.common.join("objects/pack");
        let call = self
            .git
            .call(["pack-objects", "-q", "--threads=1"])
            .arg(folder.join("pack"))
            .offline();
        for name in call.input_list(ids, b'\n').ids()? {
            std::fs::write(folder.join(format!("pack-{name}.keep")), MARK)?;
        }
        self.git.call(["prune-packed", "-q"]).run()
    }

    /// Hands back the packs that have rested for `age` seconds.
    pub fn release_own_packs(&self, age: u64) -> Result<()> {
        let folder = self.common.join("objects/pack");
        for name in files::names_in(&folder)?
            .iter()
            .filter(|name| name.ends_with_str(".keep"))
        {
            let keep = path::under(&folder, name);
            if files::read(&keep)?.as_deref() != Some(MARK) {
                continue;
            }
            let pack = keep.with_extension("pack");
            let rested = Stat::of(&pack)?
                .map(|stat| os::now().saturating_sub(stat.modified.0.unsigned_abs()));
            // From an old pack, gc drops unreachable objects instead of leaving them loose.
            if rested >= Some(age.max(AT_REST)) {
                files::open(&pack)?.set_modified(UNIX_EPOCH + Duration::from_secs(1))?;
            }
            if rested.is_none_or(|rested| rested >= age) {
                files::remove_file(&keep)?;
            }
        }
        Ok(())
    }
}
