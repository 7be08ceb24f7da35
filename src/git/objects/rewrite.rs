//! Making a user's commit anew, with other files and parents.

use anyhow::{Context, Result};
use bstr::ByteSlice;
use gix_object::{CommitRef, WriteTo};

use super::pack::{ObjectKind, Pack};
use super::trees::Edits;
use crate::git::{Oid, Repo};
use crate::os::path;

/// The message, the author and the committer stay as they are. A signed commit is signed again.
pub fn commit(repo: &Repo, id: Oid, edits: &Edits, parents: &[Oid]) -> Result<Oid> {
    let object = repo.read(id)?;
    let mut pack = Pack::new(repo);
    let old = CommitRef::from_bytes(&object, repo.algorithm)
        .ok()
        .with_context(|| format!("{id} is no commit"))?;
    let tree = pack.edit_tree(Oid(old.tree()), edits)?.to_string();
    let parents: Vec<String> = parents.iter().map(Oid::to_string).collect();
    let new = CommitRef {
        tree: tree.as_str().into(),
        parents: parents
            .iter()
            .map(|parent| parent.as_str().into())
            .collect(),
        ..old
    };
    if new
        .extra_headers
        .iter()
        .any(|(name, _)| name.starts_with(b"gpgsig"))
    {
        pack.write()?;
        return sign(repo, &new)
            .with_context(|| format!("{} is signed, and cannot be signed again", id.short()));
    }
    let mut object = Vec::new();
    new.write_to(&mut object)?;
    let id = pack.add(ObjectKind::Commit, &object)?;
    pack.write().map(|_| id)
}

/// With the user's own settings and terminal, as the key may need a passphrase.
fn sign(repo: &Repo, commit: &CommitRef) -> Result<Oid> {
    let git = repo.git.with_work_tree(repo.anchor());
    let mut call = git
        .bare_call(["commit-tree", "-S"])
        .arg(path::os(commit.tree))
        .in_foreground();
    for parent in &commit.parents {
        call = call.arg("-p").arg(path::os(parent));
    }
    for (person, [name, email, date]) in [
        (
            commit.author(),
            ["GIT_AUTHOR_NAME", "GIT_AUTHOR_EMAIL", "GIT_AUTHOR_DATE"],
        ),
        (
            commit.committer(),
            [
                "GIT_COMMITTER_NAME",
                "GIT_COMMITTER_EMAIL",
                "GIT_COMMITTER_DATE",
            ],
        ),
    ] {
        let person = person
            .ok()
            .context("its author or committer cannot be read")?;
        call = call
            .env(name, path::os(person.name))
            .env(email, path::os(person.email));
        call = call.env(date, format!("@{}", person.time));
    }
    let call = call.set(
        "i18n.commitEncoding",
        commit.encoding.unwrap_or("UTF-8".into()),
    );
    Oid::parse(call.input(commit.message.to_vec()).output()?.trim())
}
