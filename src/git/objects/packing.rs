//! Moving objects between repositories as packs, without git's transport.

use std::io::{self, Read, Seek, Write};

use anyhow::Result;
use bstr::{BStr, BString, ByteSlice};

use crate::git::{Config, GitCall, ObjectError, Oid, Repo};

/// Past this many commits, those that any remote branch has are not copied.
pub const LONGEST_HISTORY: usize = 500;

pub struct Object {
    pub id: Oid,
    /// Git's line for it, whose path helps to find deltas.
    line: BString,
}

impl Object {
    /// Git gives every other object a name, if only an empty one.
    pub fn is_a_commit(&self) -> bool {
        !self.line.contains(&b' ')
    }

    /// Where git first met it.
    pub fn path(&self) -> &[u8] {
        self.line.split_once_str(" ").unwrap_or_default().1
    }
}

#[derive(Default)]
pub struct Reached {
    pub objects: Vec<Object>,
    /// The commits that those build on.
    pub bases: Vec<Oid>,
}

fn revisions(tips: &[Oid], except: &[Oid]) -> Vec<String> {
    tips.iter()
        .map(Oid::to_string)
        .chain(except.iter().map(|id| format!("^{id}")))
        .collect()
}

/// Git otherwise maps whole packs, and holds large files to look for deltas.
pub fn in_little_memory(call: GitCall) -> GitCall {
    let call = call
        .set("core.packedGitWindowSize", "8m")
        .set("core.packedGitLimit", "32m");
    call.set("pack.windowMemory", "16m")
        .set("pack.threads", "1")
}

/// All that `tips` reach and `except` does not, or a few objects more.
pub fn reached_from(repo: &Repo, tips: &[Oid], except: &[Oid]) -> Result<Reached> {
    list_objects(repo, "--missing=error", tips, except)
        .map_err(|cause| ObjectError::of_a_walk(cause).into())
}

/// The same, without what a partial clone has never fetched.
pub fn present_under(repo: &Repo, tips: &[Oid], except: &[Oid]) -> Result<Reached> {
    list_objects(repo, "--missing=allow-promisor", tips, except)
}

fn list_objects(repo: &Repo, missing: &str, tips: &[Oid], except: &[Oid]) -> Result<Reached> {
    let mut reached = Reached::default();
    if tips.is_empty() {
        return Ok(reached);
    }
    let call = repo
        .git
        .call(["rev-list", "--objects-edge", missing, "--stdin"])
        .offline();
    for line in call.input_list(revisions(tips, except), b'\n').lines()? {
        match line.strip_prefix(b"-") {
            Some(base) => reached.bases.push(Oid::parse(base)?),
            None => reached.objects.push(Object {
                id: Oid::parse(line.fields().next().unwrap_or_default())?,
                line,
            }),
        }
    }
    reached.bases.sort();
    Ok(reached)
}

pub fn remote_tips(repo: &Repo) -> Result<Vec<Oid>> {
    let refs = repo.git.refs(&["refs/remotes/"])?;
    Ok(refs.into_iter().map(|(_, id)| id).collect())
}

/// Whether it is a shallow or a partial clone.
pub fn lacks_history(repo: &Repo) -> bool {
    let is_a_promisor =
        |remote: &&BStr| repo.config.flag(Config::key("remote", remote, "promisor")) == Some(true);
    repo.common.join("shallow").exists() || repo.remotes().iter().any(is_a_promisor)
}

/// Whether `tips` reach more than so many commits that `except` does not.
pub fn has_more_commits_than(
    repo: &Repo,
    most: usize,
    tips: &[Oid],
    except: &[Oid],
) -> Result<bool> {
    Ok(!repo
        .git
        .search(
            &["-1", &format!("--skip={most}")],
            &revisions(tips, except),
            &[],
        )?
        .is_empty())
}

/// Where the line of first parents begins.
pub fn first_commit_under(repo: &Repo, tip: Oid) -> Result<Option<Oid>> {
    Ok(repo
        .git
        .search(
            &["--max-parents=0", "--first-parent"],
            &[tip.to_string()],
            &[],
        )?
        .pop())
}

/// Writes a pack that needs no other object to be read.
pub fn pack_objects(repo: &Repo, objects: &[&Object], out: &mut dyn Write) -> Result<()> {
    let call = repo
        .git
        .call(["pack-objects", "-q", "--stdout", "--delta-base-offset"])
        .offline();
    in_little_memory(call)
        .input_list(objects.iter().map(|object| &object.line), b'\n')
        .stream_to(out)
}

/// Takes in the objects of a pack of about this length.
pub fn unpack(repo: &Repo, mut pack: impl Read + Send, length: u64) -> Result<()> {
    const LARGEST_LOOSE: u64 = 256 << 10;
    let args = if length > LARGEST_LOOSE {
        ["index-pack", "--stdin"]
    } else {
        ["unpack-objects", "-q"]
    };
    repo.git
        .call(args)
        .offline()
        .run_with(|input| io::copy(&mut pack, input).map(drop))
}

pub fn copy_objects_from(repo: &Repo, other: &Repo, objects: &[Object]) -> Result<()> {
    let mut pack = tempfile::tempfile_in(&other.common)?;
    pack_objects(other, &objects.iter().collect::<Vec<_>>(), &mut pack)?;
    let length = pack.stream_position()?;
    pack.rewind()?;
    unpack(repo, pack, length)
}
