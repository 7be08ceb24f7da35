//! `.worktreeinclude`: ignored files that a new tree gets from the main checkout.

use anyhow::Result;
use bstr::ByteSlice;

use crate::git::Worktree;
use crate::os::terminal::say;
use crate::os::{files, path};
use crate::state::Project;
use crate::text::{show, some_of};

pub fn copy_included(project: &Project, tree: &Worktree) -> Result<()> {
    let Some(main) = project.repo.main_worktree() else { return Ok(()) };
    let Some(patterns) = files::read(&main.path.join(".worktreeinclude"))? else { return Ok(()) };
    let plain = tempfile::NamedTempFile::new()?;
    std::fs::write(plain.path(), as_git_reads_it(&patterns))?;
    let checkout = project.repo.checkout(&main)?;
    let mut matches = checkout.untracked_matching(plain.path())?;
    // A name that ends in a slash is another repository or worktree.
    matches.retain(|file| !file.ends_with(b"/"));
    let mut included: Vec<_> = checkout.ignored(&matches)?.into_iter().collect();
    included.retain(|file| !files::exists(&path::under(&tree.path, file)));
    let copied = included.iter().try_for_each(|file| files::copy_between(&main.path, &tree.path, file));
    // The rule that hides a secret may not be in the tree's commit yet, and a `wip:` commit would take it.
    included.retain(|file| files::exists(&path::under(&tree.path, file)));
    let hidden = project.repo.checkout(tree)?.ignored(&included)?;
    included.retain(|file| !hidden.contains(file));
    if !included.is_empty() {
        project.repo.exclude(&included)?;
        let names = some_of(included.iter().map(show));
        say(format!("Added {names} to .git/info/exclude, since the new tree's own rules do not ignore that."));
    }
    copied
}

/// Windows editors also save UTF-16, and old Macs ended lines with a carriage return alone.
fn as_git_reads_it(text: &[u8]) -> Vec<u8> {
    let decode = |units: &[u8], unit: fn([u8; 2]) -> u16| {
        String::from_utf16_lossy(&units.as_chunks().0.iter().map(|pair| unit(*pair)).collect::<Vec<_>>()).into_bytes()
    };
    let text = match text {
        [0xff, 0xfe, units @ ..] => decode(units, u16::from_le_bytes),
        [0xfe, 0xff, units @ ..] => decode(units, u16::from_be_bytes),
        _ => text.to_vec(),
    };
    text.replace("\r", "\n").replace("\t\n", "\n")
}
