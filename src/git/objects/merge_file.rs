//! Merging one file by line, as git does.

use anyhow::Result;
use git2::MergeFileInput;

/// None if the two sides have changed the same lines, or lines next to each other.
pub fn merge_lines(base: &[u8], ours: &[u8], theirs: &[u8]) -> Result<Option<Vec<u8>>> {
    // `merge_file` does not start libgit2 by itself, and this does.
    drop(git2::Buf::new());
    let [base, ours, theirs] = [base, ours, theirs].map(|content| {
        let mut input = MergeFileInput::new();
        input.content(content);
        input
    });
    let merged = git2::merge_file(&base, &ours, &theirs, None)?;
    Ok(merged.is_automergeable().then(|| merged.content().to_vec()))
}
