//! Files with one line of JSON for each record. A line that a crash has torn, or that a newer wt wrote, is passed over.

use std::fs::File;
use std::os::unix::fs::FileExt;
use std::path::Path;

use anyhow::{Context, Result};
use bstr::ByteSlice;
use serde::de::DeserializeOwned;

use crate::os::{durable, files};

pub fn parse<T: DeserializeOwned>(line: &[u8]) -> Option<T> {
    serde_json::from_str(str::from_utf8(line).ok()?).ok()
}

/// The records as they stand in the file.
pub fn read<T: DeserializeOwned>(file: &Path) -> Result<Vec<T>> {
    read_those(file, |_| true)
}

/// The same for the lines that `fits` picks. It sees the last line first.
pub fn read_those<T: DeserializeOwned>(
    file: &Path,
    mut fits: impl FnMut(&[u8]) -> bool,
) -> Result<Vec<T>> {
    let mut records = Vec::new();
    find_from_the_end(file, |line| {
        if fits(line) {
            records.extend(parse(line));
        }
        None::<()>
    })?;
    records.reverse();
    Ok(records)
}

/// Goes back through the lines until `find` has an answer, and reads no further.
pub fn find_from_the_end<T>(
    path: &Path,
    mut find: impl FnMut(&[u8]) -> Option<T>,
) -> Result<Option<T>> {
    const FIRST_READ: u64 = 8 << 10;
    const USUAL_READ: u64 = 64 << 10;
    let cannot_read = || files::cannot_read(path);
    let Some(file) = files::optional(File::open(path)).with_context(cannot_read)? else {
        return Ok(None);
    };
    let mut end = file.metadata().with_context(cannot_read)?.len();
    let mut size = FIRST_READ;
    let mut buffer = Vec::new();
    while end > 0 {
        let start = end.saturating_sub(size);
        buffer.resize((end - start) as usize, 0);
        file.read_exact_at(&mut buffer, start)
            .with_context(cannot_read)?;
        // What comes before the first newline is the end of a line that began earlier.
        let first = match buffer.find_byte(b'\n') {
            _ if start == 0 => 0,
            Some(newline) => newline,
            None => {
                size *= 2;
                continue;
            }
        };
        let lines = buffer[first..].rsplit_str("\n");
        if let Some(found) = lines.filter(|line| !line.is_empty()).find_map(&mut find) {
            return Ok(Some(found));
        }
        end = start + first as u64;
        size = USUAL_READ;
    }
    Ok(None)
}

/// A file with no line is deleted.
pub fn write(file: &Path, lines: Vec<Vec<u8>>) -> Result<()> {
    if lines.is_empty() {
        return files::remove_file(file);
    }
    let mut content = lines.join(&b'\n');
    content.push(b'\n');
    durable::write(file, &content)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reading_from_the_end_gives_every_whole_line() {
        let folder = tempfile::tempdir().unwrap();
        let file = folder.path().join("lines");
        for seed in 0..60 {
            let mut random = fastrand::Rng::with_seed(seed);
            let mut content = String::new();
            for number in 0..random.usize(..40) {
                let longest = [10, 9_000, 150_000][random.usize(..5) / 2];
                content += &format!("\"{number}{}", "x".repeat(random.usize(..longest)));
                content += ["\"\n", "\"\n", "\"\n\n", "\n", "\""][random.usize(..5)];
            }
            std::fs::write(&file, &content).unwrap();

            let lines = content.lines().filter_map(|line| parse(line.as_bytes()));
            let whole: Vec<String> = lines.collect();
            assert!(read::<String>(&file).unwrap() == whole, "seed {seed}");
        }
    }
}
