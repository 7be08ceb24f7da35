//! Comparing many pairs of trees at once, which git does faster than wt can read them.

use std::collections::HashSet;

use anyhow::Result;
use bstr::{BString, ByteSlice};
use rayon::prelude::*;

use super::{Git, Oid};
use crate::os::path;

/// Fewer are not worth a process of their own.
const SMALLEST_SHARE: usize = 1000;

impl Git {
    /// The pairs in which no file at `places` differs, or with `text`, none in how often it has that.
    /// With no places, all files count.
    pub fn alike_trees(
        &self,
        pairs: &[[Oid; 2]],
        places: &[BString],
        text: Option<&[u8]>,
    ) -> Result<HashSet<[Oid; 2]>> {
        let share = pairs
            .len()
            .div_ceil(rayon::current_num_threads())
            .max(SMALLEST_SHARE);
        let found = pairs
            .par_chunks(share)
            .map(|pairs| alike_in(&self.differences(pairs, places, text)?));
        Ok(found
            .collect::<Result<Vec<_>>>()?
            .into_iter()
            .flatten()
            .collect())
    }

    fn differences(
        &self,
        pairs: &[[Oid; 2]],
        places: &[BString],
        text: Option<&[u8]>,
    ) -> Result<Vec<u8>> {
        let mut call = self.call([
            "diff-tree",
            "--stdin",
            "-r",
            "--raw",
            "--no-renames",
            "--ignore-submodules=none",
        ]);
        if let Some(text) = text {
            call = call.arg("-S").arg(path::os(text));
        }
        // The empty path is the top folder.
        if !places.iter().any(|place| place.is_empty()) {
            call = call
                .arg("--")
                .args(places.iter().map(|place| path::os(place)));
        }
        let lines = pairs.iter().map(|[old, new]| format!("{old} {new}"));
        let call = call
            .index(&self.no_index())
            .env("GIT_LITERAL_PATHSPECS", "1")
            .env("GIT_FLUSH", "0");
        call.input_list(lines, b'\n').output()
    }
}

/// Git repeats each pair that it could read, and then gives a line that starts with a colon for each file.
fn alike_in(output: &[u8]) -> Result<Vec<[Oid; 2]>> {
    let (mut alike, mut lines) = (Vec::new(), output.lines().peekable());
    let is_a_file = |line: &&[u8]| line.starts_with(b":");
    while let Some(line) = lines.next() {
        if !is_a_file(&line)
            && !lines.peek().is_some_and(is_a_file)
            && let Some((old, new)) = line.split_once_str(" ")
        {
            alike.push([Oid::parse(old)?, Oid::parse(new)?]);
        }
    }
    Ok(alike)
}
