//! Questions about commits, above all which of them other refs reach. wt's own refs never count.

use std::collections::HashSet;

use anyhow::Result;
use bstr::{BString, ByteSlice};

use crate::git::{Git, GitCall, Oid};
use crate::name::BranchName;
use crate::os::path;

impl Git {
    /// The commits that `tips` reach and no tag, branch or remote-tracking ref does, leaving out
    /// of account the branches and the remote-tracking refs named.
    pub fn commits_only_in(
        &self,
        tips: &[Oid],
        branches: &[BranchName],
        remote_branches: &[BString],
    ) -> Result<Vec<Oid>> {
        if tips.is_empty() {
            return Ok(Vec::new());
        }
        // A ref's name cannot hold a glob character.
        let excluding = |call: GitCall, name: &BString| {
            call.arg("--exclude").arg(path::os(&self.pattern_for(name)))
        };
        let call = self
            .call(["rev-list", "--ignore-missing"])
            .args(tips.iter().map(Oid::to_string))
            .args(["--not", "--tags"]);
        let call = branches.iter().fold(call, |call, it| excluding(call, it));
        remote_branches
            .iter()
            .fold(call.arg("--branches"), excluding)
            .args(["--remotes", "--"])
            .ids()
    }

    /// Git lists a ref as the disk spells it, which may not be as HEAD or the user does.
    fn pattern_for(&self, name: &BString) -> BString {
        let Some(text) = name.to_str().ok().filter(|_| self.ignores_case) else {
            return name.clone();
        };
        let in_any_case = |c: char| match c {
            _ if c.is_ascii_alphabetic() => {
                format!("[{}{}]", c.to_ascii_lowercase(), c.to_ascii_uppercase())
            }
            _ if c.is_lowercase() || c.is_uppercase() => "*".into(),
            _ => c.into(),
        };
        text.chars().map(in_any_case).collect::<String>().into()
    }

    /// The fewest of `commits` that reach all of them, without those that `reached` covers.
    pub fn outermost(&self, commits: &HashSet<Oid>, reached: Option<Oid>) -> Result<Vec<Oid>> {
        if commits.iter().all(|commit| Some(*commit) == reached) {
            return Ok(Vec::new());
        }
        let revisions = commits
            .iter()
            .map(Oid::to_string)
            .chain(reached.map(|commit| format!("^{commit}")));
        let lines = self
            .call(["rev-list", "--ignore-missing", "--parents", "--stdin"])
            .input_list(revisions, b'\n')
            .lines()?;
        let parents: HashSet<&[u8]> = lines
            .iter()
            .flat_map(|line| line.fields().skip(1))
            .collect();
        lines
            .iter()
            .filter_map(|line| line.fields().next())
            .filter(|id| !parents.contains(id))
            .map(Oid::parse)
            .collect()
    }

    /// Whether these arguments of `git rev-list` name a commit that no remote has.
    pub fn finds_unpushed(&self, tips: &[&str]) -> Result<bool> {
        Ok(!self
            .call(["rev-list", "-1"])
            .args(tips)
            .args(["--not", "--remotes"])
            .offline()
            .output()?
            .is_empty())
    }

    /// The commits among `revisions`, and not among `except`, that `git rev-list` shows with these options. Newest first.
    pub fn search(
        &self,
        options: &[&str],
        revisions: &[String],
        except: &[BString],
    ) -> Result<Vec<Oid>> {
        let call = self.call([
            "rev-list",
            "--topo-order",
            "--ignore-missing",
            "--fixed-strings",
        ]);
        let call = call.args(options).arg("--stdin");
        call.arg("--not")
            .args(except.iter().map(|name| path::os(name)))
            .offline()
            .input_list(revisions, b'\n')
            .ids()
    }

    /// How many commits `tip` has that `other` lacks.
    pub fn count_between(&self, tip: Option<Oid>, other: Option<Oid>) -> Result<usize> {
        self.count_between_except(tip, other, &[])
    }

    /// How many of those a remote has.
    pub fn published_between(&self, tip: Option<Oid>, other: Option<Oid>) -> Result<usize> {
        Ok(self
            .count_between(tip, other)?
            .saturating_sub(self.count_between_except(tip, other, &["--remotes".into()])?))
    }

    fn count_between_except(
        &self,
        tip: Option<Oid>,
        other: Option<Oid>,
        except: &[BString],
    ) -> Result<usize> {
        let Some(tip) = tip else { return Ok(0) };
        let revisions: Vec<String> = [tip.to_string()]
            .into_iter()
            .chain(other.map(|other| format!("^{other}")))
            .collect();
        Ok(self.search(&[], &revisions, except)?.len())
    }

    /// The commits that lead from one, which is left out, up to `tip`. Each comes after its parents.
    pub fn commits_on_top(&self, of: Oid, tip: Oid) -> Result<Vec<Oid>> {
        self.call([
            "rev-list",
            "--ancestry-path",
            "--topo-order",
            "--reverse",
            &format!("{of}..{tip}"),
            "--",
        ])
        .ids()
    }

    pub fn branches_with(&self, commit: Oid) -> Result<Vec<BranchName>> {
        let call = self.call([
            "for-each-ref",
            "--format=%(refname:lstrip=2)",
            "--contains",
            &commit.to_string(),
        ]);
        let names = call.arg("refs/heads").lines()?;
        Ok(names.into_iter().map(BranchName).collect())
    }

    /// The names of the local and remote branches that have a commit, the one with the oldest tip first.
    pub fn nearest_branches_with(&self, commit: Oid) -> Result<Vec<BranchName>> {
        let format = "--format=%(if)%(symref)%(then)%(else)%(refname)%(end)";
        let call = self.call([
            "for-each-ref",
            "--sort=committerdate",
            format,
            "--contains",
            &commit.to_string(),
        ]);
        let refs = call.args(["refs/heads", "refs/remotes"]).lines()?;
        let name_of = |name: &BString| match name.strip_prefix(b"refs/remotes/") {
            Some(rest) => Some(rest.split_once_str("/")?.1.into()),
            None => name.strip_prefix(b"refs/heads/").map(BranchName::from),
        };
        Ok(refs.iter().filter_map(name_of).collect())
    }

    /// The id and kind of the object that each name stands for here.
    pub fn look_up<T: AsRef<[u8]>>(&self, names: &[T]) -> Result<Vec<Option<(Oid, BString)>>> {
        if names.is_empty() {
            return Ok(Vec::new());
        }
        let lines = self
            .call(["cat-file", "--batch-check"])
            .offline()
            .input_list(names, b'\n')
            .lines()?;
        let found = |line: &BString| match line.fields().collect::<Vec<_>>()[..] {
            [id, kind, _size] => Some((Oid::parse(id).ok()?, kind.into())),
            _ => None,
        };
        Ok(lines.iter().map(found).collect())
    }
}
