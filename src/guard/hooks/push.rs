//! The check before a push: nothing that wt saved is published until somebody has looked at it.

use anyhow::{Context, Result};
use bstr::{BString, ByteSlice};

use crate::error::{Hint, OR, refusal};
use crate::git::objects::commit::WT_IDENTITY;
use crate::git::{Checkout, Oid, Repo, Worktree};
use crate::git_hooks::GitHooks;
use crate::name::BranchName;
use crate::os::path;
use crate::snapshot::wip::{self, is_wip};
use crate::text::{show, some_of, word};
use crate::tree::stray::Suspects;
use crate::ui::words::{git_in, way_past_strays};

const AS_IT_IS: &str = "to publish it as it is, push again with --no-verify";

/// One ref that is about to be pushed.
struct Update {
    /// A full ref, `HEAD`, or whatever else the user typed.
    source: BString,
    tip: Oid,
    target: BString,
}

struct PushCheck<'a> {
    repo: &'a Repo,
    /// The tree that git pushes from; none in a bare repository.
    here: Option<Worktree>,
    remote: Option<&'a [u8]>,
    updates: Vec<Update>,
    /// Arguments to `git rev-list` for the commits that this push would not be the first to publish.
    published: Vec<BString>,
    remote_tips: Vec<Oid>,
}

/// Answers git's `pre-push`, whose `input` has a line for each ref.
pub fn check(repo: &Repo, here: Option<Worktree>, remote: &[u8], input: &[u8]) -> Result<()> {
    let mut updates = Vec::new();
    let mut remote_tips = Vec::new();
    for line in input.lines().filter(|line| !line.is_empty()) {
        // From the right, since a source such as `HEAD@{1 day ago}` has spaces.
        let fields = <[&[u8]; 4]>::try_from(line.rsplitn_str(4, " ").collect::<Vec<_>>());
        let [old, target, tip, source] = fields
            .ok()
            .with_context(|| format!("git sent a line that wt cannot read: {}", show(line)))?;
        remote_tips.push(Oid::parse(old)?);
        let tip = Oid::parse(tip)?;
        if tip != Oid::null(repo.algorithm) {
            updates.push(Update {
                source: source.into(),
                tip,
                target: target.into(),
            });
        }
    }
    // What went to a private remote is still new to a public one, unless it was merged there.
    let mut published = vec![BString::from("--remotes=*/HEAD")];
    if repo
        .config
        .subsections("remote")
        .contains(&remote.as_bstr())
    {
        published.push([b"--remotes=", remote, b"/*"].concat().into());
    }
    PushCheck {
        repo,
        here,
        remote: Some(remote),
        updates,
        published,
        remote_tips,
    }
    .check()
    .hint(AS_IT_IS)
}

/// For the guard: the same check on these refs, unless git is about to run `pre-push` for them.
pub fn check_if_no_hook_will(here: &Checkout, sources: Vec<(BString, Oid)>) -> Result<()> {
    let hooks = GitHooks::of(here.repo);
    let updates = sources
        .into_iter()
        .map(|(source, tip)| Update {
            source,
            tip,
            target: BString::default(),
        })
        .collect();
    let push = PushCheck {
        repo: here.repo,
        here: Some(here.worktree.clone()),
        remote: None,
        updates,
        published: vec!["--remotes".into()],
        remote_tips: Vec::new(),
    };
    // Most pushes pass, and the check is quicker than finding out whether the hook would run.
    match push.check() {
        Err(_) if matches!(hooks.hindrance_to_push_check(here), Ok(None)) => Ok(()),
        verdict => verdict.hint(AS_IT_IS),
    }
}

/// The remote with a space before it. A URL may hold a password, which is not to be printed.
fn remote_word(remote: Option<&[u8]>) -> String {
    match remote {
        Some(url) if url.contains_str("://") && url.contains(&b'@') => " URL".into(),
        Some(remote) => format!(" {}", word(remote)),
        None => String::new(),
    }
}

impl PushCheck<'_> {
    fn check(&self) -> Result<()> {
        let repo = self.repo;
        // One walk clears them all, however many they are.
        if self.unreviewed(&self.updates)?.is_empty() {
            return self.check_strays();
        }
        for update in &self.updates {
            let found = self.unreviewed(std::slice::from_ref(update))?;
            let Some(&oldest) = found.last() else {
                continue;
            };
            let (kind, way_on) = match is_wip(&repo.commit(oldest)?) {
                true => ("a wip: commit", self.way_past_wip(update, oldest)?),
                false => (
                    "a snapshot",
                    Some(format!(
                        "to publish every branch and nothing else: git push --all{}",
                        remote_word(self.remote)
                    )),
                ),
            };
            let cause = format!(
                "wt stopped this push: {} holds {kind} of wt's that nobody has reviewed",
                show(short_name(&update.source))
            );
            let hints = [
                Some(format!(
                    "to see what is in it: git show --stat {}",
                    oldest.short()
                )),
                way_on,
                Some(AS_IT_IS.into()),
            ];
            return Err(refusal(
                cause,
                hints.into_iter().flatten().collect::<Vec<_>>().join(OR),
            ));
        }
        Ok(())
    }

    /// The stash entries of wt's that these updates would publish, or else the `wip:` commits; newest first.
    fn unreviewed(&self, updates: &[Update]) -> Result<Vec<Oid>> {
        if updates.is_empty() {
            return Ok(Vec::new());
        }
        let repo = self.repo;
        let revisions = self.revisions(updates);
        let mut snapshots = Vec::new();
        for id in repo.git.search(
            &[&format!("--committer={WT_IDENTITY}")],
            &revisions,
            &self.published,
        )? {
            if !is_wip(&repo.commit(id)?) {
                snapshots.push(id);
            }
        }
        if snapshots.is_empty() {
            wip::search(repo, &[], &revisions, &self.published)
        } else {
            Ok(snapshots)
        }
    }

    fn revisions(&self, updates: &[Update]) -> Vec<String> {
        let tips = updates.iter().map(|update| update.tip.to_string());
        tips.chain(self.remote_tips.iter().map(|tip| format!("^{tip}")))
            .collect()
    }

    /// Stops the files that a commit has from a `wip:` commit, and that nobody ever added.
    fn check_strays(&self) -> Result<()> {
        let repo = self.repo;
        let suspects = Suspects::of(self.repo)?;
        let Some(bounds) = suspects.bounds()? else {
            return Ok(());
        };
        for update in &self.updates {
            let branch = self.branch_of(update)?;
            let mut revisions = self.revisions(std::slice::from_ref(update));
            revisions.extend_from_slice(&bounds);
            for commit in repo.git.search(&[], &revisions, &self.published)? {
                let files = suspects.added_by(commit, branch.as_ref())?;
                if files.is_empty() {
                    continue;
                }
                let source = show(short_name(&update.source));
                let names = some_of(files.iter().map(show));
                let mut hints = vec![format!(
                    "to see the commit: git show --stat {}",
                    commit.short()
                )];
                if let Some(tree) = self.tree_at(update)? {
                    hints.push(format!(
                        "to leave that out: {}",
                        way_past_strays(&tree, &files, commit, update.tip)
                    ));
                }
                hints.push(AS_IT_IS.into());
                let cause = format!(
                    "wt stopped this push: {source} has {names} from a wip: commit, and nobody added that"
                );
                return Err(refusal(cause, hints.join(OR)));
            }
        }
        Ok(())
    }

    fn branch_of(&self, update: &Update) -> Result<Option<BranchName>> {
        match &self.here {
            Some(here) if update.source == "HEAD" => self.repo.branch_of(&here.git_dir),
            _ => Ok(update
                .source
                .strip_prefix(b"refs/heads/")
                .map(BranchName::from)),
        }
    }

    /// The tree whose HEAD is being pushed. In the middle of a rebase or bisect, that is none.
    fn tree_at(&self, update: &Update) -> Result<Option<Worktree>> {
        let tree = match update.source.strip_prefix(b"refs/heads/") {
            Some(branch) => self
                .repo
                .worktree_on(branch)?
                .filter(|tree| tree.is_present()),
            None if update.source == "HEAD" => self.here.clone(),
            None => None,
        };
        Ok(tree.filter(|tree| {
            self.repo
                .head_of(&tree.git_dir)
                .is_ok_and(|head| head.commit == Some(update.tip))
        }))
    }

    /// A command after which the push goes through, with no file lost.
    fn way_past_wip(&self, update: &Update, wip: Oid) -> Result<Option<String>> {
        let repo = self.repo;
        let before = repo.commit(wip)?.parents.first().map(Oid::short);
        let Some(tree) = self.tree_at(update)? else {
            if !update.target.starts_with(b"refs/heads/") {
                return Ok(None);
            }
            let refspec =
                before.map(|before| word([before.as_bytes(), b":", &update.target].concat()));
            return Ok(refspec.map(|refspec| {
                format!(
                    "to publish only what came before it: git push{} {refspec}",
                    remote_word(self.remote)
                )
            }));
        };
        let git = git_in(&tree.path);
        Ok(Some(match before {
            Some(before) if wip == update.tip => {
                format!("to take it back into uncommitted changes: {git} reset {before}")
            }
            // `-i.bak` is the one spelling that both GNU and BSD sed take.
            _ => format!(
                "to take it out, and leave its work uncommitted: wt lift {}{OR}\
                 to keep it under a message of your own: \
                 GIT_SEQUENCE_EDITOR=\"sed -i.bak '/ wip:/s/^p[ick]* /reword /'\" {git} rebase -ir --autostash {}",
                word(path::bytes(&tree.path)),
                before.as_deref().unwrap_or("--root")
            ),
        }))
    }
}

fn short_name(name: &[u8]) -> &[u8] {
    name.strip_prefix(b"refs/heads/").unwrap_or(name)
}
