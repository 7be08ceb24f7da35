//! The commands of git's that wt runs much as the user would.

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};
use bstr::{BString, ByteSlice};

use crate::git::locate::Location;
use crate::git::objects::pack::Aside;
use crate::git::refs::branch_ref;
use crate::git::run::program;
use crate::git::{Checkout, Config, GitCall, Oid, Repo};
use crate::name::BranchName;
use crate::os::{files, path};

/// What `git worktree add` is to check out.
pub enum Start {
    NewBranchAt(Oid),
    NewBranchTracking(BString),
    ExistingBranch,
}

/// Whether git's hooks run. They may be files of the very code that is checked out.
#[derive(Clone, Copy, PartialEq)]
pub enum Hooks {
    Run,
    Skip,
}

impl Hooks {
    fn for_call(self, repo: &Repo, mut call: GitCall) -> GitCall {
        if repo.config.get("checkout.workers").is_none() {
            call = call.set("checkout.workers", "0");
        }
        if self == Self::Skip {
            call = call
                .set("core.hooksPath", "/dev/null")
                .set("core.fsmonitor", "false");
            for hook in repo.config.subsections("hook") {
                call = call.set(Config::key("hook", hook, "enabled"), "false");
            }
        }
        call.in_foreground()
    }
}

const GIT_CRYPT: &str = "git-crypt";

/// Who reads a patch.
pub enum Reader {
    /// With git's pager and the user's settings.
    Person,
    Program,
}

pub fn add_worktree(
    repo: &Repo,
    folder: &Path,
    branch: &[u8],
    start: &Start,
    hooks: Hooks,
) -> Result<()> {
    let mut call = hooks.for_call(
        repo,
        GitCall::in_folder(repo.anchor(), ["worktree", "add", "--quiet"]),
    );
    if repo.main.is_none() {
        call = call.env("GIT_DIR", &repo.common);
    }
    let needs_keys = repo.common.join(GIT_CRYPT).is_dir();
    call = call.args(needs_keys.then_some("--no-checkout"));
    let branch = path::os(branch);
    let call = match start {
        Start::NewBranchAt(commit) => call
            .args(["--no-track", "-b"])
            .arg(branch)
            .arg("--")
            .arg(folder)
            .arg(commit.to_string()),
        Start::NewBranchTracking(upstream) => call
            .arg("-b")
            .arg(branch)
            .arg("--")
            .arg(folder)
            .arg(path::os(upstream)),
        Start::ExistingBranch => call.arg("--").arg(folder).arg(branch),
    };
    call.run()?;
    if needs_keys {
        check_out_with_keys(repo, folder, hooks)
    } else {
        Ok(())
    }
}

/// Does the rest of `git worktree add`.
fn check_out_with_keys(repo: &Repo, folder: &Path, hooks: Hooks) -> Result<()> {
    let git_dir = Location::at(folder).context("git made no tree")?.git_dir;
    share_keys_with(repo, &git_dir)?;
    let git = |args: &[&str]| hooks.for_call(repo, GitCall::in_folder(folder, args));
    git(&["reset", "--quiet", "--hard", "--no-recurse-submodules"]).run()?;
    let [before, head] = [None, repo.head_of(&git_dir)?.commit]
        .map(|id| id.unwrap_or(Oid::null(repo.algorithm)).to_string());
    git(&[
        "hook",
        "run",
        "--ignore-missing",
        "post-checkout",
        "--",
        &before,
        &head,
        "1",
    ])
    .run()
}

/// git-crypt looks for its keys in each tree's own git folder. A link lets `git-crypt lock` reach them all.
pub fn share_keys_with(repo: &Repo, git_dir: &Path) -> Result<()> {
    if repo.common.join(GIT_CRYPT).is_dir() && !files::exists(&git_dir.join(GIT_CRYPT)) {
        files::make_link(
            format!("../../{GIT_CRYPT}").as_bytes(),
            &git_dir.join(GIT_CRYPT),
        )?;
    }
    Ok(())
}

/// Its reflog, its settings, and any HEAD that is on it follow the new name.
/// `git_dir` is that of the tree on the branch, whose HEAD git locks too.
pub fn rename_branch(repo: &Repo, git_dir: &Path, from: &[u8], to: &[u8]) -> Result<()> {
    let _note = repo.git.with_git_dir(git_dir).note_locks(&[
        &branch_ref(from),
        &branch_ref(to),
        b"packed-refs",
        b"config",
    ]);
    repo.git
        .call(["branch", "--move", "--"])
        .args([path::os(from), path::os(to)])
        .run()
}

/// Makes a branch of a remote's ref. It may take long, or prompt.
pub fn fetch_as_branch(repo: &Repo, remote: &[u8], source: &[u8], branch: &[u8]) -> Result<()> {
    let call = repo.git.with_work_tree(repo.anchor()).bare_call([
        "fetch",
        "--quiet",
        "--no-tags",
        "--no-prune",
    ]);
    let call = call
        .args([
            "--no-write-fetch-head",
            "--no-recurse-submodules",
            "--refmap=",
            "--",
        ])
        .arg(path::os(remote));
    call.arg(path::os(&[source, b":", &branch_ref(branch)].concat()))
        .env("LC_ALL", "C")
        .in_foreground()
        .run()
}

pub fn patch_text(repo: &Repo, objects: &Aside, trees: [Oid; 2]) -> Result<Vec<u8>> {
    objects
        .for_call(repo.git.call(["diff-tree", "--patch"]))
        .args(trees.map(String::from))
        .output()
}

/// A command that prints the message and the patch of each commit.
pub fn show_command(
    repo: &Repo,
    objects: &Aside,
    commits: &[Oid],
    reader: Reader,
    flags: &[&str],
) -> Result<Command> {
    const FOR_A_PROGRAM: [&str; 6] = [
        "--no-color",
        "--no-textconv",
        "--no-renames",
        "--src-prefix=a/",
        "--dst-prefix=b/",
        "--encoding=none",
    ];
    let call = match reader {
        Reader::Person => repo.git.bare_call(["show", "--ext-diff"]),
        Reader::Program => repo.git.call(["show"]).args(FOR_A_PROGRAM),
    };
    objects
        .for_call(call)
        .args(["--format=%B", "--no-show-signature"])
        .args(flags)
        .args(commits.iter().map(Oid::to_string))
        .arg("--")
        .in_foreground()
        .command()
}

/// A command that prints the patch between two trees.
pub fn patch_command(
    repo: &Repo,
    objects: &Aside,
    trees: [Oid; 2],
    reader: Reader,
    flags: &[&str],
) -> Result<Command> {
    let call = match reader {
        Reader::Person => repo.git.bare_call(["diff"]),
        Reader::Program => repo.git.call(["diff-tree", "-r"]),
    };
    objects
        .for_call(call)
        .args(flags)
        .args(trees.map(String::from))
        .in_foreground()
        .command()
}

impl Checkout<'_> {
    /// Goes to a branch and takes the uncommitted work along. Git refuses where it would lose any.
    pub fn switch_to(&self, branch: &[u8]) -> Result<()> {
        let _note = self.git.note_locks(&[b"HEAD", b"index"]);
        let call = self.git.call(["checkout", "-q", "--no-overwrite-ignore"]);
        call.arg(path::os(branch))
            .arg("--")
            .without_terminal()
            .run()
    }

    /// Like [`Self::switch_to`], but moves `branch`, or else a detached HEAD, to a commit.
    pub fn move_branch_to(&self, branch: Option<&BranchName>, commit: Oid) -> Result<()> {
        let _note = self.note_its_locks()?;
        let call = self.git.call([
            "checkout",
            "-q",
            "--no-overwrite-ignore",
            "--no-recurse-submodules",
        ]);
        let call = match branch {
            Some(branch) => call.arg("-B").arg(path::os(branch)),
            None => call.arg("--detach"),
        };
        call.args([&commit.to_string(), "--"])
            .without_terminal()
            .run()
    }
}

pub fn check_out_submodules(top: &Path, submodules: &[&[u8]]) -> Result<()> {
    let call = GitCall::in_folder(
        top,
        [
            "submodule",
            "--quiet",
            "update",
            "--init",
            "--recursive",
            "--checkout",
            "--",
        ],
    );
    call.args(submodules.iter().map(|name| path::os(name)))
        .env("GIT_LITERAL_PATHSPECS", "1")
        .in_foreground()
        .run()
}

pub fn version() -> Result<String> {
    let said = GitCall::in_folder(Path::new("/"), ["version"]).output()?;
    Ok(said
        .fields()
        .nth(2)
        .unwrap_or_default()
        .to_str_lossy()
        .into())
}

/// Whether there is a `/usr/bin/git`, and it is older than 2.54.
pub fn system_git_lacks_config_hooks() -> bool {
    let Ok(said) = Command::new("/usr/bin/git").arg("version").output() else {
        return false;
    };
    let version = said
        .stdout
        .fields()
        .nth(2)
        .unwrap_or_default()
        .to_str_lossy();
    let numbers: Vec<u32> = version
        .split('.')
        .map_while(|part| part.parse().ok())
        .collect();
    // On a Mac without the command line tools, it is a stub that fails.
    said.status.success() && numbers < vec![2, 54]
}

/// The repository of the git whose hook this is, which may have been given a `--git-dir`.
pub fn repository_of_the_hook() -> Result<Location> {
    let ask = |question| -> Result<PathBuf> {
        let answer = Command::new(program::real_git()?)
            .args(["rev-parse", "--path-format=absolute", question])
            .output()?;
        let named = answer
            .stdout
            .strip_suffix(b"\n")
            .context("git names no repository here")?;
        Ok(path::resolve(path::os(named).as_ref()))
    };
    Ok(Location {
        top: None,
        git_dir: ask("--git-dir")?,
        common: ask("--git-common-dir")?,
    })
}
