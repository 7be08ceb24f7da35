//! `.worktreeinclude`: ignored files that a new tree gets from the main checkout.

use anyhow::{Result, ensure};
use bstr::ByteSlice;

use super::CreateNote;
use crate::git::Worktree;
use crate::git::files::ignore;
use crate::os::{durable, files, path};
use crate::state::Project;

pub fn copy_included(
    project: &Project,
    tree: &Worktree,
    notes: &mut Vec<CreateNote>,
) -> Result<()> {
    let Some(main) = project.repo.main_worktree() else {
        return Ok(());
    };
    let patterns = main.path.join(".worktreeinclude");
    let Some(text) = files::read(&patterns)? else {
        notes.extend(is_first_without_env(project, &main)?.then_some(CreateNote::LacksEnv));
        return Ok(());
    };
    ensure!(
        !text.contains(&0),
        "it has NUL bytes, as UTF-16 does; save it as UTF-8"
    );
    // Git would take a carriage return alone, or a tab at the end of a line, for part of a name.
    let plain = tempfile::NamedTempFile::new()?;
    std::fs::write(plain.path(), text.replace("\r", "\n").replace("\t\n", "\n"))?;
    let checkout = project.repo.checkout(&main)?;
    let mut matches = checkout.untracked_matching(plain.path())?;
    // A name that ends in a slash is another repository or worktree.
    matches.retain(|file| !file.ends_with(b"/"));
    let mut included: Vec<_> = checkout.ignored(&matches)?.into_iter().collect();
    included.retain(|file| !files::exists(&path::under(&tree.path, file)));
    let copied = included
        .iter()
        .try_for_each(|file| files::copy_between(&main.path, &tree.path, file));
    // The rule that hides a secret may not be in the tree's commit yet, and a `wip:` commit would take it.
    included.retain(|file| files::exists(&path::under(&tree.path, file)));
    let hidden = project.repo.checkout(tree)?.ignored(&included)?;
    included.retain(|file| !hidden.contains(file));
    if !included.is_empty() {
        ignore::exclude(&project.repo, &included)?;
        notes.push(CreateNote::Excluded(included));
    }
    copied
}

/// It is true once in a repository.
fn is_first_without_env(project: &Project, main: &Worktree) -> Result<bool> {
    let told = project.state().join("told-of-include");
    let is_due = project.settings.setup.is_empty()
        && files::exists(&main.path.join(".env"))
        && !files::exists(&told)
        && !project
            .repo
            .checkout(main)?
            .ignored(&[".env".into()])?
            .is_empty();
    if is_due {
        durable::write_unsynced(&told, b"")?;
    }
    Ok(is_due)
}
