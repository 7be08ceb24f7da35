//! Rebasing and squashing among objects alone. No ref, index or file changes.

use anyhow::Result;
use bstr::{BString, ByteSlice};

use super::command::fields;
use super::commit::Commit;
use super::pack::Pack;
use super::{Checkout, Oid};

pub enum Merged {
    Cleanly(Oid),
    /// In these files.
    Conflicts(Vec<BString>),
}

impl Checkout<'_> {
    /// The tree of a merge of two commits, by the user's merge drivers.
    pub fn merge_trees(&self, ours: Oid, theirs: Oid) -> Result<Merged> {
        let call = self.git.call([
            "merge-tree",
            "--write-tree",
            "--name-only",
            "--no-messages",
            "-z",
        ]);
        let call = call
            .args([ours.to_string(), theirs.to_string()])
            .without_terminal();
        let output = call.attempt()?;
        if output.status.code() == Some(1) && !output.stdout.is_empty() {
            let files = fields(&output.stdout)
                .skip(1)
                .filter(|file| !file.is_empty());
            return Ok(Merged::Conflicts(files.map(BString::from).collect()));
        }
        Ok(Merged::Cleanly(Oid::parse(
            fields(&call.check(output)?).next().unwrap_or_default(),
        )?))
    }

    /// The commit that `git rebase` would end at. As there, merges and what `onto` has already are left out.
    pub fn rebase(&self, tip: Oid, onto: Oid) -> Result<Merged> {
        let (repo, mut top) = (self.repo, onto);
        let options = [
            "rev-list",
            "--no-merges",
            "--topo-order",
            "--reverse",
            "--cherry-pick",
            "--right-only",
        ];
        for id in self
            .git
            .call(options)
            .args([&format!("{onto}...{tip}"), "--"])
            .ids()?
        {
            let (commit, before) = (repo.commit(id)?, repo.tree_of(Some(top))?);
            let parent = commit.parents.first().copied();
            // Git 2.39 cannot be told the merge base, so it gets a commit that makes the right one obvious.
            let mut pack = Pack::new(repo);
            let parents = parent.into_iter().collect();
            let stand_in = pack.add_commit(&Commit {
                tree: before,
                parents,
                time: commit.time,
                message: "wt\n".into(),
            })?;
            pack.write()?;
            let tree = match self.merge_trees(stand_in, id)? {
                Merged::Cleanly(tree) => tree,
                conflicts => return Ok(conflicts),
            };
            let was_empty = commit.tree == repo.tree_of(parent)?;
            if tree != before || was_empty {
                top = repo.rewrite_commit(id, &repo.diff(commit.tree, tree)?, &[top])?;
            }
        }
        Ok(Merged::Cleanly(top))
    }

    /// The name and address that a new commit would get.
    pub fn own_author(&self) -> Result<BString> {
        let line = self.git.bare_call(["var", "GIT_AUTHOR_IDENT"]).output()?;
        Ok(line[..line.rfind_byte(b'>').map_or(0, |end| end + 1)].into())
    }

    /// A new commit of the user's, signed if their commits are.
    pub fn commit_as_user(&self, tree: Oid, parent: Oid, message: &[u8]) -> Result<Oid> {
        let signs = self.config.flag("commit.gpgsign") == Some(true);
        let call = self
            .git
            .bare_call(["commit-tree", &tree.to_string(), "-p", &parent.to_string()])
            .args(signs.then_some("-S"));
        Oid::parse(
            call.in_foreground()
                .input([message.trim(), b"\n"].concat())
                .output()?
                .trim(),
        )
    }
}
